/*
 * local_reads.c
 *	  Makes a statement read this node's ordinary tables in the same state as the distributed ones.
 *
 * PostgreSQL has taken the statement's snapshot before it is known that a cut is needed, and a cut
 * cannot be taken for an earlier time.  So the cut is taken before anything is read, and its
 * snapshot of this node is written over PostgreSQL's.  That is needed whenever a statement that
 * reads an ordinary table may also read a distributed one, be it in a STABLE function.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "replication/walsender.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/internal.h"

typedef struct Reads
{
	bool ordinary;
	bool distributed;
	bool locks;		   /* rows of ordinary tables, or writes them */
	BucketSet buckets; /* of the ordinary tables */
} Reads;

static uint64 function_changes = 1;

bool
relation_is_ordinary(Oid relid)
{
	HeapTuple tuple;
	Form_pg_class form;
	bool ordinary;

	if (relid < FirstNormalObjectId || dist_table(relid) != NULL ||
		(tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid))) == NULL)
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	ordinary = (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_MATVIEW) &&
			   form->relpersistence != RELPERSISTENCE_TEMP &&
			   form->relnamespace != catalog_namespace();
	ReleaseSysCache(tuple);
	return ordinary;
}

static void
add_relation(Reads *reads, Oid relid, bool is_read)
{
	if (relid >= FirstNormalObjectId && dist_table(relid) != NULL)
		reads->distributed |= is_read;
	else if (relation_is_ordinary(relid))
	{
		reads->ordinary |= is_read;
		buckets_add_ordinary(&reads->buckets, relid);
	}
}

static Reads
reads_of(const PlannedStmt *plan)
{
	Reads reads = {.locks = plan->commandType != CMD_SELECT || plan->hasModifyingCTE ||
							plan->rowMarks != NIL};
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_COMPOSITE_TYPE)
			add_relation(
				&reads, entry->relid,
				plan->commandType != CMD_INSERT || plan->hasModifyingCTE ||
					!list_member_int(plan->resultRelations, foreach_current_index(cell) + 1));
	}
	return reads;
}

/* Functions */

/* Those in C hardly ever run queries, and include the operators of many extensions. */
static bool
shares_snapshot(Form_pg_proc function)
{
	return function->provolatile == PROVOLATILE_STABLE && function->prolang != ClanguageId &&
		   function->prolang != INTERNALlanguageId;
}

static void
count_function_change(Datum arg, int cache, uint32 hash)
{
	function_changes++;
}

/* A plan knows its functions only by these hashes. */
static List *
sharing_function_hashes(void)
{
	static List *hashes;
	static uint64 listed_at;
	uint64 before = function_changes;
	List *found = NIL;
	MemoryContext caller;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (listed_at == function_changes)
		return hashes;
	catalog = table_open(ProcedureRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan = systable_beginscan(catalog, ProcedureOidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

		if (shares_snapshot(function))
			found =
				lappend_oid(found, GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function->oid)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	caller = MemoryContextSwitchTo(TopMemoryContext);
	found = list_copy(found);
	MemoryContextSwitchTo(caller);
	list_free(hashes);
	hashes = found;
	listed_at = before;
	return hashes;
}

static bool
calls_sharing_function(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);

		if (item->cacheId == PROCOID && list_member_oid(sharing_function_hashes(), item->hashValue))
			return true;
	}
	return false;
}

/* Watching a function in SQL would keep it from being inlined. */
bool
function_shares_snapshot(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool shares;

	if (tuple == NULL)
		return false;
	shares = shares_snapshot((Form_pg_proc) GETSTRUCT(tuple)) &&
			 ((Form_pg_proc) GETSTRUCT(tuple))->prolang != SQLlanguageId;
	ReleaseSysCache(tuple);
	return shares;
}

/* It may have been called from no plan at all, as from an expression of PL/pgSQL. */
void
local_reads_before_function(FmgrInfo *function)
{
	if (ActiveSnapshotSet() && snapshot_marks(GetActiveSnapshot()) == 0 &&
		function_shares_snapshot(function->fn_oid))
		snapshot_marks(GetActiveSnapshot()) = MARK_SHARED;
}

/* Statements */

/* A replication connection has the snapshot of its slot, which must stay just as it is. */
static bool
is_coordinating(void)
{
	return !serving_link() && !am_walsender && !IsParallelWorker() && cluster_has_peers();
}

/* A node that may not serve has only its ordinary tables to offer. */
static void
prepare_first_read(Snapshot snapshot, const Reads *reads)
{
	if (reads->distributed || ((snapshot_marks(snapshot) & MARK_SHARED) && standing_is_good()))
		cut_replace_snapshot(snapshot, NULL);
	else if (ordinary_tables_were_in_commit())
		cut_replace_snapshot(snapshot, &reads->buckets);
	snapshot_marks(snapshot) |= MARK_READ;
}

/* "plan" is NULL for COPY. */
static void
prepare_snapshot(Snapshot snapshot, const Reads *reads, const PlannedStmt *plan)
{
	if (IsolationUsesXactSnapshot())
	{
		if (reads->ordinary || IsTransactionBlock())
			cut_take_for_transaction();
		transaction_snapshot_update_copy(snapshot);
	}
	else if (!(snapshot_marks(snapshot) & MARK_READ) && !IsInParallelMode())
	{
		if (plan != NULL && calls_sharing_function(plan))
			snapshot_marks(snapshot) |= MARK_SHARED;
		if (reads->ordinary)
			prepare_first_read(snapshot, reads);
	}
	if (reads->ordinary && snapshot_is_incomplete(snapshot) && standing_is_good())
		exposure_check_passed_over(&reads->buckets);

	/* It may come upon rows that no snapshot has shown, and must then commit after their writer. */
	if (reads->locks && !buckets_are_empty(&reads->buckets))
		exposure_add_locked(&reads->buckets);
}

void
local_reads_before_start(QueryDesc *query, int flags)
{
	Reads reads = {0};

	if (query->snapshot == NULL || !IsMVCCSnapshot(query->snapshot) || !is_coordinating())
		return;
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		reads = reads_of(query->plannedstmt);
	prepare_snapshot(query->snapshot, &reads, query->plannedstmt);
}

/* COPY reads a table without the executor. */
void
local_reads_utility(UtilityCall *call)
{
	const CopyStmt *copy = (CopyStmt *) call->statement->utilityStmt;

	if (IsA(copy, CopyStmt) && copy->relation != NULL && ActiveSnapshotSet() && is_coordinating())
	{
		Reads reads = {.locks = copy->is_from};

		add_relation(&reads, RangeVarGetRelid(copy->relation, NoLock, true), !copy->is_from);
		prepare_snapshot(GetActiveSnapshot(), &reads, NULL);
	}
	utility_call_continue(call);
}

void
local_reads_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, count_function_change, 0);
}
