/*
 * dispatch.c
 *	  The node under a write that the coordinator runs itself.
 *
 * The table access method sends each row to its partition.  This node shows
 * that in EXPLAIN, and has the rows to be updated or deleted locked a batch at
 * a time (lock_ahead.c).
 */
#include "postgres.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"

typedef struct DispatchState
{
	CustomScanState base;
	LockAhead *ahead;	 /* NULL if the rows go one by one */
	const Traffic *sent; /* to the table, by this backend */
	Traffic sent_before;
} DispatchState;

static const DistTable *
target_table(const CustomScanState *node)
{
	return placed_table(
		exec_rt_fetch(plan_int(node->ss.ps.plan, DISPATCH_TARGET), node->ss.ps.state)->relid);
}

static TupleTableSlot *
dispatch_exec(CustomScanState *node)
{
	LockAhead *ahead = ((DispatchState *) node)->ahead;
	TupleTableSlot *row =
		ahead != NULL ? lock_ahead_next(ahead) : ExecProcNode(outerPlanState(node));

	if (TupIsNull(row))
		return NULL;
	if (boolVal(plan_field(node->ss.ps.plan, DISPATCH_PROJECTS)))
		return filter_and_project(node, row);
	return slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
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
	if (plan_field(plan, DISPATCH_LOCKS) != NIL && estate->es_epq_active == NULL)
		dispatch->ahead = lock_ahead_of_write(&node->ss.ps, plan_field(plan, DISPATCH_LOCKS));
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
