/*
 * local_reads.c
 *	  Makes a statement read this node's ordinary tables in the same state as the distributed ones.
 *
 * PostgreSQL has taken the statement's snapshot before it is known that a cut is needed, and a cut
 * cannot be taken for an earlier time.  So the snapshot is *settled* before anything on this node
 * is read by it.  If it may also be used for distributed tables, the cut is taken then, and its
 * snapshot of this node is written over PostgreSQL's.  A settled snapshot never changes.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/relation.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_largeobject.h"
#include "catalog/pg_largeobject_metadata.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "replication/walsender.h"
#include "rewrite/prs2lock.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/interpose.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/internal.h"

typedef struct Reads
{
	bool ordinary;
	bool catalog;
	bool distributed;
	bool may_call;	   /* a user's function, unannounced */
	bool locks;		   /* rows of ordinary tables, or writes them */
	bool has_rules;	   /* it may be one of several statements that a rule has made */
	BucketSet buckets; /* of the ordinary tables */
} Reads;

bool reads_are_for_planner;

/* What a plan reads */

static bool
is_ordinary(Form_pg_class form)
{
	return (form->relkind == RELKIND_RELATION || form->relkind == RELKIND_MATVIEW) &&
		   form->relpersistence != RELPERSISTENCE_TEMP &&
		   form->relnamespace != catalog_namespace() && dist_table(form->oid) == NULL;
}

bool
relation_is_ordinary(Oid relid)
{
	HeapTuple tuple;
	bool ordinary;

	if (relid < FirstNormalObjectId ||
		(tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid))) == NULL)
		return false;
	ordinary = is_ordinary((Form_pg_class) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return ordinary;
}

static bool
has_rules_for_writes(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	bool found = false;

	for (int i = 0; rel->rd_rules != NULL && i < rel->rd_rules->numLocks; i++)
		found |= rel->rd_rules->rules[i]->event != CMD_SELECT;
	relation_close(rel, NoLock);
	return found;
}

/* A plan does not list the partitions to which it may route rows. */
static void
add_relation(Reads *reads, Oid relid, bool is_read)
{
	HeapTuple tuple;
	Form_pg_class form;

	if (relid < FirstNormalObjectId)
	{
		/* A list of large objects leads to reading them, which takes a cut. */
		reads->may_call |= relid == LargeObjectMetadataRelationId || relid == LargeObjectRelationId;
		reads->catalog = true;
		return;
	}
	if ((tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid))) == NULL)
		return;
	form = (Form_pg_class) GETSTRUCT(tuple);
	if (placed_table(relid) != NULL)
		reads->distributed |= is_read;
	else if (is_ordinary(form))
	{
		reads->ordinary |= is_read;
		buckets_add_ordinary(&reads->buckets, relid);
	}
	else if (form->relkind == RELKIND_PARTITIONED_TABLE && reads->locks)
		buckets_add_all_ordinary(&reads->buckets);
	reads->has_rules |= reads->locks && form->relhasrules && has_rules_for_writes(relid);
	ReleaseSysCache(tuple);
}

static Reads
reads_of(const PlannedStmt *plan)
{
	Reads reads = {.locks = plan->commandType != CMD_SELECT || plan->hasModifyingCTE ||
							plan->rowMarks != NIL,
				   .has_rules = !plan->canSetTag};
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		/* From 16 on, a view that has been expanded is a subquery that keeps its OID. */
		if (OidIsValid(entry->relid) && entry->relkind != RELKIND_COMPOSITE_TYPE)
			add_relation(
				&reads, entry->relid,
				plan->commandType != CMD_INSERT || plan->hasModifyingCTE ||
					!list_member_int(plan->resultRelations, foreach_current_index(cell) + 1));

		/* The functions in a list of rows are announced only as each is reached. */
		reads.may_call |= entry->rtekind == RTE_VALUES && plan->invalItems != NIL;
	}
	if (reads.has_rules)
		buckets_add_all_ordinary(&reads.buckets);
	return reads;
}

/* Settling a snapshot */

/* A replication connection has the snapshot of its slot, which must stay just as it is. */
static bool
is_coordinating(void)
{
	return !reads_are_for_planner && !serving_link() && !am_walsender && !IsParallelWorker() &&
		   cluster_has_peers();
}

static bool
may_need_cut(Snapshot snapshot)
{
	return (snapshot_marks(snapshot) & (MARK_DISTRIBUTED | MARK_SHARED)) != 0;
}

/*
 * At READ COMMITTED.  A node that may not serve has only its ordinary tables to offer.  On a copy
 * of one, no commit ever becomes final.
 */
static void
settle(Snapshot snapshot, const Reads *reads)
{
	if ((snapshot_marks(snapshot) & MARK_SETTLED) || IsInParallelMode())
		return;
	if (reads->distributed || (may_need_cut(snapshot) && standing_is_good()))
		cut_replace_snapshot(snapshot, NULL);
	else if ((reads->ordinary || reads->has_rules) && ordinary_tables_were_in_commit() &&
			 impostor_reason() == NULL)
	{
		cut_replace_snapshot(snapshot, &reads->buckets);
		snapshot_marks(snapshot) |= MARK_UNCUT | MARK_PARTIAL;
	}
	else
		snapshot_marks(snapshot) |= MARK_UNCUT;
	snapshot_marks(snapshot) |= MARK_SETTLED;
}

static void
admit(Snapshot snapshot, const Reads *reads)
{
	if (reads->ordinary && snapshot_is_incomplete(snapshot) && impostor_reason() == NULL)
		exposure_check_passed_over(&reads->buckets);

	/* It may come upon rows that no snapshot has shown, and must then commit after their writer. */
	if (reads->locks && !buckets_are_empty(&reads->buckets))
		exposure_add_locked(&reads->buckets);
}

/* Above READ COMMITTED it is the transaction's snapshot that is settled, of which this is a copy.
 */
static void
settle_for_transaction(Snapshot snapshot)
{
	if (snapshot_marks(snapshot) & MARK_SETTLED)
		return;
	cut_take_for_transaction();
	transaction_snapshot_update_copy(snapshot);
}

/* Functions */

static bool
is_builtin_that_runs_queries(Oid function)
{
	return (function >= F_TABLE_TO_XML && function <= F_QUERY_TO_XML_AND_XMLSCHEMA) ||
		   (function >= F_SCHEMA_TO_XML && function <= F_DATABASE_TO_XML_AND_XMLSCHEMA) ||
		   function == F_TS_STAT_TEXT || function == F_TS_STAT_TEXT_TEXT ||
		   function == F_TS_REWRITE_TSQUERY_TEXT;
}

static bool
reads_large_object(Oid function)
{
	return function == F_LO_OPEN || function == F_LO_EXPORT || function == F_LO_GET_OID ||
		   function == F_LO_GET_OID_INT8_INT4;
}

/*
 * Whether it may run queries under its caller's snapshot.  Of those in C, which include the
 * operators of many extensions, hardly any do unless they return sets, and late_cut.c deals with
 * the rest.  Ours read only catalogs.
 */
static bool
shares_snapshot(Oid function)
{
	HeapTuple tuple;
	Form_pg_proc form;
	bool shares;

	if (function < FirstNormalObjectId)
		return is_builtin_that_runs_queries(function);
	if ((tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))) == NULL)
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	shares = form->provolatile == PROVOLATILE_STABLE && form->prolang != INTERNALlanguageId &&
			 (form->prolang != ClanguageId || form->proretset) && catalog_ready() &&
			 form->pronamespace != catalog_namespace();
	ReleaseSysCache(tuple);
	return shares;
}

/* The planner does not inline a function that is watched. */
bool
local_reads_watch_function(Oid function)
{
	return !reads_are_for_planner && shares_snapshot(function);
}

/*
 * PostgreSQL announces a function as it prepares an expression, and so before a plan has read
 * anything.  PL/pgSQL keeps its expressions for later snapshots, so calls are watched too.
 */
void
local_reads_before_function(Oid function)
{
	Snapshot snapshot;

	if (reads_are_for_planner || !ActiveSnapshotSet())
		return;
	snapshot = GetActiveSnapshot();
	if (!(snapshot_marks(snapshot) & MARK_SHARED) &&
		(reads_large_object(function) || shares_snapshot(function)))
		snapshot_marks(snapshot) |= MARK_SHARED;
}

/* This cannot go by the announcement, which PL/pgSQL makes once, and under its caller's snapshot.
 */
static void
before_large_object(void)
{
	Snapshot snapshot;

	if (!ActiveSnapshotSet() || !is_coordinating())
		return;
	snapshot = GetActiveSnapshot();

	/* The rest of an expression may have yet to announce its functions. */
	snapshot_marks(snapshot) |= MARK_DISTRIBUTED;
	if (IsolationUsesXactSnapshot())
		settle_for_transaction(snapshot);
	else
	{
		if ((snapshot_marks(snapshot) & MARK_PARTIAL) && !IsInParallelMode() && standing_is_good())
			late_cut_take(snapshot);
		settle(snapshot, &(Reads){0});
	}
}

#define LARGE_OBJECT_READER(stock)                                                                 \
	static Datum settled_##stock(PG_FUNCTION_ARGS)                                                 \
	{                                                                                              \
		before_large_object();                                                                     \
		return stock(fcinfo);                                                                      \
	}

LARGE_OBJECT_READER(be_lo_open)
LARGE_OBJECT_READER(be_lo_export)
LARGE_OBJECT_READER(be_lo_get)
LARGE_OBJECT_READER(be_lo_get_fragment)

void
local_reads_init(void)
{
	INTERPOSE(be_lo_open, settled_be_lo_open);
	INTERPOSE(be_lo_export, settled_be_lo_export);
	INTERPOSE(be_lo_get, settled_be_lo_get);
	INTERPOSE(be_lo_get_fragment, settled_be_lo_get_fragment);
}

/* Statements */

static bool
is_whole_statement(const PlannedStmt *plan)
{
	return ActivePortal != NULL && list_member_ptr(ActivePortal->stmts, plan);
}

static bool
is_opening_cursor(const PlannedStmt *plan)
{
	return is_whole_statement(plan) && (ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN) != 0;
}

/*
 * A query of catalogs that is the whole transaction need not wait for other nodes.  The cut comes
 * first if it can, since at SERIALIZABLE it may discard the predicate locks that there are.
 */
static void
start_in_transaction_snapshot(QueryDesc *query, int flags, ExecutorStart_hook_type next,
							  const Reads *reads)
{
	Snapshot snapshot = query->snapshot;

	if (reads->ordinary || reads->distributed || reads->has_rules || IsTransactionBlock() ||
		(reads->catalog && !is_whole_statement(query->plannedstmt)))
		settle_for_transaction(snapshot);
	else if (!(snapshot_marks(snapshot) & MARK_SETTLED))
		transaction_snapshot_update_copy(snapshot);
	next(query, flags);
	if (reads->catalog && (reads->may_call || may_need_cut(snapshot)))
		settle_for_transaction(snapshot);
	else if (reads->catalog && is_whole_statement(query->plannedstmt))
		snapshot_marks(snapshot) |= MARK_SETTLED;
}

/* An extension's IMMUTABLE functions may read its tables, which only DDL changes. */
static bool
reads_table_of_this_node(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->relationOids)
		if (relation_is_ordinary(lfirst_oid(cell)) &&
			!object_is_shared(RelationRelationId, lfirst_oid(cell)))
			return true;
	return false;
}

static void
start_in_own_snapshot(QueryDesc *query, int flags, ExecutorStart_hook_type next, const Reads *reads)
{
	Snapshot snapshot = query->snapshot;

	late_cut_foresee(snapshot, query->plannedstmt);
	if (reads->has_rules)
	{
		snapshot_give_number(snapshot);
		snapshot_marks(snapshot) |= MARK_RULES | MARK_SHARED;
	}
	cut_resume(snapshot);
	if (reads->distributed || (reads->ordinary && (snapshot_marks(snapshot) & MARK_PARTIAL) &&
							   standing_is_good() && reads_table_of_this_node(query->plannedstmt)))
		late_cut_take(snapshot);
	if (reads->distributed || reads->may_call)
		snapshot_marks(snapshot) |= MARK_DISTRIBUTED;

	/* This announces the plan's functions, and reads nothing but through them. */
	next(query, flags);
	if (reads->ordinary || reads->has_rules ||
		(may_need_cut(snapshot) && (reads->catalog || is_opening_cursor(query->plannedstmt))))
		settle(snapshot, reads);
}

void
local_reads_start(QueryDesc *query, int flags, ExecutorStart_hook_type next)
{
	Reads reads = {0};

	if (query->snapshot == NULL || !IsMVCCSnapshot(query->snapshot) || !is_coordinating())
	{
		next(query, flags);
		return;
	}
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		reads = reads_of(query->plannedstmt);
	if (reads.ordinary || reads.locks)
		branches_load();
	if (IsolationUsesXactSnapshot())
		start_in_transaction_snapshot(query, flags, next, &reads);
	else
		start_in_own_snapshot(query, flags, next, &reads);
	admit(query->snapshot, &reads);
}

/* It reads a table without the executor.  With FREEZE, it objects to any registered snapshot. */
static void
prepare_copy(const CopyStmt *copy, Snapshot snapshot)
{
	Oid relid = RangeVarGetRelid(copy->relation, NoLock, true);
	Reads reads = {.locks = copy->is_from};

	cuts_sweep();

	/* Policies make it a query, and may read other tables. */
	if (!copy->is_from && check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		return;
	add_relation(&reads, relid, !copy->is_from);
	branches_load();
	if (IsolationUsesXactSnapshot() && (reads.ordinary || IsTransactionBlock()))
		settle_for_transaction(snapshot);
	else if (reads.ordinary)
		settle(snapshot, &reads);
	admit(snapshot, &reads);
}

void
local_reads_utility(UtilityCall *call)
{
	const Node *node = call->statement->utilityStmt;
	bool is_lock = IsA(node, LockStmt);

	if (IsA(node, CopyStmt) && ((const CopyStmt *) node)->relation != NULL && ActiveSnapshotSet() &&
		is_coordinating())
		prepare_copy((const CopyStmt *) node, GetActiveSnapshot());
	else if (IsA(node, ExplainStmt) && ActiveSnapshotSet())
		snapshot_give_number(GetActiveSnapshot());
	PG_TRY();
	{
		utility_call_continue(call);
	}
	PG_FINALLY();
	{
		if (is_lock)
			serializable_after_lock();
	}
	PG_END_TRY();
}
