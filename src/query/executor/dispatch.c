/*
 * dispatch.c
 *	  The node under a write that the coordinator runs itself.
 *
 * The table access method sends each row to its partition.  This node shows
 * that in EXPLAIN, and reads ahead so that the rows to be updated or deleted
 * are locked a batch at a time.
 */
#include "postgres.h"

#include "access/table.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"
#include "storage/shell/shell.h"

#define BATCH_ROWS 1000
#define BATCH_BYTES (1024 * 1024)

typedef struct DispatchState
{
	CustomScanState base;
	int lock_mode;
	AttrNumber tid_column;
	AttrNumber table_column; /* if the rows are of subtables */
	TupleTableSlot *batch_slot;
	List *batch; /* MinimalTuples */
	int position;
	bool exhausted;
	const Traffic *sent; /* to the table, by this backend */
	Traffic sent_before;
} DispatchState;

static const DistTable *
target_table(const CustomScanState *node)
{
	return placed_table(
		exec_rt_fetch(plan_int(node->ss.ps.plan, DISPATCH_TARGET), node->ss.ps.state)->relid);
}

static void
lock_rows(const DispatchState *dispatch, Oid relid, ItemPointer tids, int count)
{
	Relation rel;

	if (count == 0)
		return;
	rel = table_open(relid, NoLock);
	rows_lock_ahead(rel, tids, count, (LockTupleMode) dispatch->lock_mode,
					dispatch->base.ss.ps.state->es_output_cid);
	table_close(rel, NoLock);
}

static void
read_ahead(DispatchState *dispatch)
{
	Oid relid = target_table(&dispatch->base)->relid;
	ItemPointerData tids[BATCH_ROWS];
	int ntids = 0;
	Size bytes = 0;

	ExecClearTuple(dispatch->batch_slot);
	list_free_deep(dispatch->batch);
	dispatch->batch = NIL;
	dispatch->position = 0;

	while (!dispatch->exhausted && list_length(dispatch->batch) < BATCH_ROWS && bytes < BATCH_BYTES)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(dispatch));
		Datum tid;
		bool isnull;

		dispatch->exhausted = TupIsNull(row);
		if (dispatch->exhausted)
			break;
		tid = slot_getattr(row, dispatch->tid_column, &isnull);
		if (!isnull && dispatch->table_column != InvalidAttrNumber)
		{
			Oid subtable = DatumGetObjectId(slot_getattr(row, dispatch->table_column, &isnull));

			if (subtable != relid)
			{
				lock_rows(dispatch, relid, tids, ntids);
				ntids = 0;
				relid = subtable;
			}
		}
		if (!isnull)
			tids[ntids++] = *(ItemPointer) DatumGetPointer(tid);
		dispatch->batch = lappend(dispatch->batch, ExecCopySlotMinimalTuple(row));
		bytes += ((MinimalTuple) llast(dispatch->batch))->t_len;
	}
	lock_rows(dispatch, relid, tids, ntids);
}

static TupleTableSlot *
dispatch_exec(CustomScanState *node)
{
	DispatchState *dispatch = (DispatchState *) node;
	TupleTableSlot *row;

	if (dispatch->lock_mode == NO_LOCK_AHEAD)
		row = ExecProcNode(outerPlanState(node));
	else
	{
		if (dispatch->position == list_length(dispatch->batch))
			read_ahead(dispatch);
		if (dispatch->batch == NIL)
			return NULL;
		row = ExecStoreMinimalTuple(list_nth(dispatch->batch, dispatch->position++),
									dispatch->batch_slot, false);
	}
	return TupIsNull(row) ? NULL : slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
}

static void
dispatch_begin(CustomScanState *node, EState *estate, int eflags)
{
	DispatchState *dispatch = (DispatchState *) node;
	Plan *plan = node->ss.ps.plan;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, eflags);
	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		current_of_check(outerPlanState(node));

	/* The counter runs on across statements, so this one's share is a difference. */
	dispatch->sent = traffic_to_table(target_table(node));
	dispatch->sent_before = *dispatch->sent;

	/* EvalPlanQual runs the plan again for one row, which is locked already. */
	dispatch->lock_mode =
		estate->es_epq_active != NULL ? NO_LOCK_AHEAD : plan_int(plan, DISPATCH_LOCK_MODE);
	if (dispatch->lock_mode != NO_LOCK_AHEAD)
	{
		dispatch->tid_column = ExecFindJunkAttributeInTlist(plan->targetlist, "ctid");
		dispatch->table_column = ExecFindJunkAttributeInTlist(plan->targetlist, "tableoid");
		dispatch->batch_slot = ExecInitExtraTupleSlot(
			estate, ExecGetResultType(outerPlanState(node)), &TTSOpsMinimalTuple);
	}
}

static void
dispatch_rescan(CustomScanState *node)
{
	input_rescan(outerPlanState(node));
}

static void
dispatch_end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

Traffic
dispatch_traffic(const PlanState *node)
{
	const DispatchState *dispatch = (const DispatchState *) node;

	return (Traffic){dispatch->sent->rows - dispatch->sent_before.rows,
					 dispatch->sent->bytes - dispatch->sent_before.bytes};
}

static void
dispatch_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const Zone *zone = target_table(node)->zone;

	if (dispatch_distribution(zone) == DISTRIBUTION_BROADCAST)
		explain_reach(DISTRIBUTION_BROADCAST, 1, node_set_size(zone->partitions[0].copies), es);
	else if (boolVal(plan_field(node->ss.ps.plan, DISPATCH_TO_ONE)))
		explain_reach(DISTRIBUTION_HASH, 1, 1, es);
	else
		explain_reach(DISTRIBUTION_HASH, zone->npartitions, node_set_size(zone->primaries), es);
	explain_traffic(dispatch_traffic(&node->ss.ps), es);
}

DEFINE_CUSTOM_SCAN(dispatch_methods, "Exchange", DispatchState, .BeginCustomScan = dispatch_begin,
				   .ExecCustomScan = dispatch_exec, .ReScanCustomScan = dispatch_rescan,
				   .EndCustomScan = dispatch_end, .ExplainCustomScan = dispatch_explain);
