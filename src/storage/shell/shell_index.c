/*
 * shell_index.c
 *	  Stands in for a shell's indexes, which stay empty.
 *
 * The executor maintains indexes itself, past the table access method.  But
 * it finds an index's functions through the relation cache, so a shell's index
 * is given others, which store nothing and repeat what the leaf has found.
 *
 * ON CONFLICT thus costs one round trip.  Its first look at the arbiters finds
 * nothing, and the insertion that follows is checked on the primary.  If a row
 * is in the way there, the executor is told that it lost a race, and finds that
 * row when it looks again.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "nodes/execnodes.h"
#include "replication/logicalworker.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "storage/shell/internal.h"
#include "storage/write/write.h"

typedef struct Script
{
	int nest_level;
	List *arbiters;
	HeapTuple conflict;
	List *suspects;

	Oid just_inserted;		   /* the exclusion constraint that is about to be checked... */
	HeapTuple excluded_by;	   /* ...and the row that it is to find */
	HeapTuple offered;		   /* what the running index scan has found */
	ItemPointerData rechecked; /* the row for which a deferred check has begun */
} Script;

/* A copy of an index's routine with our functions in it.  Other indexes may share the original. */
typedef struct StandIn
{
	IndexAmRoutine routine;
	IndexAmRoutine *original;
} StandIn;

static Script script;
static MemoryContext script_context;

/* Each use sets the level, so that only an abort which interrupts it ends it. */
static MemoryContext
script_use(void)
{
	if (script_context == NULL)
		script_context =
			AllocSetContextCreate(TopMemoryContext, "colocate shell index", ALLOCSET_SMALL_SIZES);
	script.nest_level = GetCurrentTransactionNestLevel();
	return MemoryContextSwitchTo(script_context);
}

void
shell_index_reset(int nest_level)
{
	if (script_context == NULL || script.nest_level < nest_level)
		return;
	memset(&script, 0, sizeof(script));
	MemoryContextReset(script_context);
}

List *
shell_index_arbiters(void)
{
	return script.arbiters;
}

void
shell_index_set_conflict(HeapTuple conflict)
{
	MemoryContext caller = script_use();

	script.conflict = heap_copytuple(conflict);
	MemoryContextSwitchTo(caller);
}

bool
shell_index_end_speculation(void)
{
	list_free(script.arbiters);
	script.arbiters = NIL;
	return script.conflict != NULL;
}

void
shell_index_set_suspect(TupleTableSlot *row)
{
	MemoryContext caller = script_use();
	HeapTuple suspect = ExecCopySlotHeapTuple(row);

	suspect->t_self = row->tts_tid;
	script.suspects = lappend(script.suspects, suspect);
	MemoryContextSwitchTo(caller);
}

/* A row to show the executor if it is to think that this index entry has a conflict. */
static HeapTuple
conflict_for(Relation index, ItemPointer tid)
{
	ListCell *cell;

	if (index->rd_index->indimmediate)
		return list_member_oid(script.arbiters, RelationGetRelid(index)) ? script.conflict : NULL;

	foreach (cell, script.suspects)
		if (ItemPointerEquals(&((HeapTuple) lfirst(cell))->t_self, tid))
			return lfirst(cell);
	return NULL;
}

static void
recheck(Relation shell, Relation index)
{
	ItemPointerData tid = script.rechecked;

	ItemPointerSetInvalid(&script.rechecked);
	if (ItemPointerIsValid(&tid))
		row_recheck(shell, tid, RelationGetRelid(index));
}

/*
 * An index that is new in the transaction keeps its cache entry, and so our
 * functions, when its table stops being a shell.  It then gets its own back.
 */
static bool
hand_back(Relation index)
{
	if (relation_is_shell(index->rd_index->indrelid))
		return false;
	index->rd_indam = ((StandIn *) index->rd_indam)->original;
	return true;
}

static bool
shell_index_insert(Relation index, Datum *values, bool *nulls, ItemPointer tid, Relation shell,
				   IndexUniqueCheck check, bool unchanged, IndexInfo *info)
{
	HeapTuple conflict;

	if (dist_table_of(shell) == NULL && hand_back(index))
		return index->rd_indam->aminsert(index, values, nulls, tid, shell, check, unchanged, info);

	conflict = conflict_for(index, tid);
	if (check == UNIQUE_CHECK_EXISTING)
		recheck(shell, index);

	/* The executor checks an exclusion constraint by a scan, unless the key has a NULL. */
	if (info->ii_ExclusionOps != NULL && memchr(nulls, true, info->ii_NumIndexKeyAttrs) == NULL)
	{
		MemoryContextSwitchTo(script_use());
		script.just_inserted = RelationGetRelid(index);
		script.excluded_by = conflict;
	}
	return conflict == NULL;
}

static void
refuse_scan(Relation index)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot scan index \"%s\" of a distributed table directly",
				   RelationGetRelationName(index)),
			errdetail("Its entries are spread over the nodes, and only a query reaches them."));
}

static bool
offer(IndexScanDesc scan, HeapTuple row, ItemPointerData tid)
{
	script.offered = row;
	scan->xs_heaptid = tid;
	scan->xs_recheck = false;
	return true;
}

static bool
shell_index_next(IndexScanDesc scan, ScanDirection direction)
{
	Relation index = scan->indexRelation;
	MemoryContext caller;

	if (hand_back(index))
		return index->rd_indam->amgettuple(scan, direction);

	/* The planner looks for a column's extremes, and can do without. */
	if (scan->xs_snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE)
		return false;
	if (scan->xs_snapshot->snapshot_type != SNAPSHOT_DIRTY || IsLogicalWorker())
		refuse_scan(index);

	if (script.just_inserted == RelationGetRelid(index))
	{
		ItemPointerData other;

		/* Any TID will do that is not the new row's. */
		script.just_inserted = InvalidOid;
		ItemPointerSet(&other, InvalidBlockNumber - 1, MaxOffsetNumber - 1);
		return script.excluded_by != NULL && offer(scan, script.excluded_by, other);
	}
	if (!index->rd_index->indimmediate)
	{
		recheck(scan->heapRelation, index);
		return false;
	}
	if (script.conflict != NULL)
	{
		HeapTuple conflict = script.conflict;

		script.conflict = NULL;
		return offer(scan, conflict, conflict->t_self);
	}

	caller = script_use();
	script.arbiters = list_append_unique_oid(script.arbiters, RelationGetRelid(index));
	MemoryContextSwitchTo(caller);
	return false;
}

static int64
shell_index_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	if (!hand_back(scan->indexRelation))
		refuse_scan(scan->indexRelation);
	return scan->indexRelation->rd_indam->amgetbitmap(scan, bitmap);
}

/* The relation cache keeps and frees rd_indam together with rd_indexcxt. */
static void
intercept(Relation index)
{
	StandIn *stand_in = MemoryContextAlloc(index->rd_indexcxt, sizeof(StandIn));

	*stand_in = (StandIn){*index->rd_indam, index->rd_indam};
	stand_in->routine.aminsert = shell_index_insert;
	if (stand_in->routine.amgettuple != NULL)
		stand_in->routine.amgettuple = shell_index_next;
	if (stand_in->routine.amgetbitmap != NULL)
		stand_in->routine.amgetbitmap = shell_index_bitmap;
	index->rd_indam = &stand_in->routine;
}

/* The change lasts while an index is open, and the caller's executor has them open. */
void
shell_indexes_intercept(Relation shell)
{
	List *indexes = RelationGetIndexList(shell);
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = RelationIdGetRelation(lfirst_oid(cell));

		if (index == NULL)
			continue;
		if (index->rd_indam->aminsert != shell_index_insert)
			intercept(index);
		RelationClose(index);
	}
	list_free(indexes);
}

void
shell_indexes_prepare(Relation shell)
{
	List *arbiters = list_copy(script.arbiters);

	shell_indexes_intercept(shell);
	shell_index_reset(0);
	if (arbiters != NIL)
	{
		MemoryContext caller = script_use();

		script.arbiters = list_copy(arbiters);
		MemoryContextSwitchTo(caller);
		list_free(arbiters);
	}
}

static IndexFetchTableData *
shell_index_fetch_begin(Relation shell)
{
	IndexFetchTableData *fetch = palloc(sizeof(IndexFetchTableData));

	shell_indexes_intercept(shell);
	fetch->rel = shell;
	return fetch;
}

static void
shell_index_fetch_reset(IndexFetchTableData *fetch)
{
}

static void
shell_index_fetch_end(IndexFetchTableData *fetch)
{
	pfree(fetch);
}

static bool
shell_index_fetch_tuple(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
						TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	HeapTuple offered = script.offered;

	*call_again = false;
	if (all_dead != NULL)
		*all_dead = false;

	/* No index scan leads here for a deferred check, which starts from the row. */
	if (offered == NULL)
	{
		ItemPointerData root = *tid;
		bool found = row_fetch_indexed(fetch->rel, &root, snapshot, slot);

		if (found)
			script.rechecked = root;
		return found;
	}

	script.offered = NULL;
	row_store(fetch->rel, offered, slot);
	slot->tts_tid = *tid;

	/* The primary has waited for the row's writers. */
	snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	snapshot->speculativeToken = 0;
	return true;
}

static TransactionId
shell_index_delete_tuples(Relation shell, TM_IndexDeleteOp *state)
{
	elog(ERROR, "an index of shell \"%s\" has entries", RelationGetRelationName(shell));
}

/*
 * A REINDEX or CLUSTER of many tables must be the client's own statement, since it commits before
 * each table.  That takes the portal's resource owner away.
 */
static bool
is_rebuilding_many_tables(void)
{
	const Node *statement = NULL;

	if (ActivePortal != NULL && ActivePortal->resowner == NULL && ActivePortal->stmts != NIL)
		statement = linitial_node(PlannedStmt, ActivePortal->stmts)->utilityStmt;
	return statement != NULL && (IsA(statement, ReindexStmt) || IsA(statement, ClusterStmt));
}

/* The result becomes the table's reltuples, which is not to change. */
static double
shell_index_build_scan(Relation shell, Relation index, IndexInfo *info, bool allow_sync,
					   bool any_visible, bool progress, BlockNumber start, BlockNumber nblocks,
					   IndexBuildCallback callback, void *callback_state, TableScanDesc scan)
{
	/* It would be valid before any leaf or directory has been built, and stay so if that fails. */
	if (!index->rd_index->indisvalid && is_rebuilding_many_tables())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cannot rebuild invalid index \"%s\" of a distributed table together with other tables",
				RelationGetRelationName(index)),
			errhint("Use REINDEX INDEX on it first, or drop it."));
	if (scan != NULL)
		table_endscan(scan);
	return IsParallelWorker() ? 0 : Max(shell->rd_rel->reltuples, 0);
}

static void
shell_index_validate_scan(Relation shell, Relation index, IndexInfo *info, Snapshot snapshot,
						  struct ValidateIndexState *state)
{
}

void
shell_index_set_methods(TableAmRoutine *methods)
{
	methods->index_fetch_begin = shell_index_fetch_begin;
	methods->index_fetch_reset = shell_index_fetch_reset;
	methods->index_fetch_end = shell_index_fetch_end;
	methods->index_fetch_tuple = shell_index_fetch_tuple;
	methods->index_delete_tuples = shell_index_delete_tuples;
	methods->index_build_range_scan = shell_index_build_scan;
	methods->index_validate_scan = shell_index_validate_scan;
}
