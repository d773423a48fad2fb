/*
 * partition_loop.c
 *	  The node that runs a plan for one partition after another.
 *
 * Usually there is one instance of the plan.  Changing the loop's parameter
 * makes the nodes that depend on the partition start over, while a hash table
 * or sort of replicated rows is kept.  To return rows in order, the loop runs
 * an instance per partition side by side and merges them.
 */
#include "postgres.h"

#include "executor/hashjoin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

/* Each holds its leaves' locks. */
#define MAX_PROBE_INSTANCES 32

typedef struct Instance
{
	PlanState *plan;
	List *scans;
	ParamExecData *params;
	int partition;
} Instance;

typedef struct LoopState
{
	CustomScanState base;
	int eflags;
	const Zone *zone;
	Pruner *pruner;
	bool same_width; /* the input has no extra columns to sort by */

	List *instances;
	MemoryContext scan_context; /* reset at each rescan */
	bool started;
	Bitmapset *partitions;
	Instance *running; /* the one that is in the middle of a partition, if any */
	int position;
	Merge *merge;
} LoopState;

/*
 * Nested loops in instances that run side by side must not overwrite each
 * other's parameters, so later instances get an array of their own.
 */
static Instance *
instance_add(LoopState *loop)
{
	EState *estate = loop->base.ss.ps.state;
	ParamExecData *shared = estate->es_param_exec_vals;
	Instance *instance = palloc0(sizeof(Instance));

	instance->params =
		loop->instances == NIL
			? shared
			: palloc0(sizeof(ParamExecData) * list_length(estate->es_plannedstmt->paramExecTypes));
	estate->es_param_exec_vals = instance->params;
	instance->plan = ExecInitNode(outerPlan(loop->base.ss.ps.plan), estate, loop->eflags);
	estate->es_param_exec_vals = shared;

	instance->scans = leaf_scans_find(instance->plan);
	instance->partition = -1;
	if (loop->instances == NIL)
		outerPlanState(loop) = instance->plan;
	else
		loop->base.custom_ps = lappend(loop->base.custom_ps, instance->plan);
	loop->instances = lappend(loop->instances, instance);
	return instance;
}

/*
 * A hash join skips its outer side if the table that it has just built is empty, but not if it has
 * kept an empty one.  So that is built again, where this is cheaper than a partition's outer rows.
 */
static bool
drop_empty_hash_tables(PlanState *state, LoopState *loop)
{
	HashJoinState *join = (HashJoinState *) state;

	if (IsA(state, HashJoinState) && join->hj_HashTable != NULL &&
		join->hj_HashTable->totalTuples == 0 && join->hj_NullInnerTupleSlot == NULL &&
		innerPlan(state->plan)->total_cost * loop->zone->npartitions <
			outerPlan(state->plan)->total_cost)
		innerPlanState(state)->chgParam = bms_add_member(
			innerPlanState(state)->chgParam, plan_int(loop->base.ss.ps.plan, LOOP_PARAM));
	return !plan_is(state->plan, &partition_loop_methods) &&
		   planstate_tree_walker(state, drop_empty_hash_tables, loop);
}

/*
 * The scans are pointed at the leaves before ExecReScan(), which restarts them on whatever relation
 * they have.  chgParam tells a hash table or sort above them that its rows are outdated.
 */
static void
instance_start(LoopState *loop, Instance *instance, int partition)
{
	const Plan *plan = loop->base.ss.ps.plan;
	const ParamExecData *shared = ((Instance *) linitial(loop->instances))->params;
	int param = plan_int(plan, LOOP_PARAM);
	int id = -1;

	/* These are set outside the loop, as a probe's are. */
	while (instance->params != shared && (id = bms_next_member(plan->extParam, id)) >= 0)
		instance->params[id] = shared[id];
	instance->params[param].value = Int32GetDatum(partition);
	instance->params[param].isnull = false;
	if (instance->partition != partition)
	{
		if (instance->partition >= 0)
			(void) drop_empty_hash_tables(instance->plan, loop);
		leaf_scans_point(instance->scans, partition);
		instance->partition = partition;
		instance->plan->chgParam = bms_add_member(instance->plan->chgParam, param);
	}
	ExecReScan(instance->plan);
}

static TupleTableSlot *
instance_read(void *instances, int number)
{
	return ExecProcNode(((Instance *) list_nth(instances, number))->plan);
}

static Bitmapset *
choose_partitions(LoopState *loop)
{
	Plan *plan = loop->base.ss.ps.plan;
	EState *estate = loop->base.ss.ps.state;

	switch ((LoopKind) plan_int(plan, LOOP_KIND))
	{
		case LOOP_ASSIGNED:
			return fragment_call(estate)->partitions;
		case LOOP_FOLLOWING:
			return bms_make_singleton(
				DatumGetInt32(estate->es_param_exec_vals[plan_int(plan, LOOP_LEADER_PARAM)].value));
		case LOOP_ALL:
			break;
	}
	if (scope_partition_in(loop->zone->id) != NO_SCOPE)
		return bms_make_singleton(scope_partition());
	ResetExprContext(loop->base.ss.ps.ps_ExprContext);
	return pruner_select(loop->pruner, loop->zone, NULL);
}

static void
start_merge(LoopState *loop, const Sort *order)
{
	MemoryContext caller;
	int count = 0;

	for (int partition = bms_next_member(loop->partitions, -1); partition >= 0;
		 partition = bms_next_member(loop->partitions, partition))
	{
		if (count == list_length(loop->instances))
			(void) instance_add(loop);
		instance_start(loop, list_nth(loop->instances, count++), partition);
	}
	caller = MemoryContextSwitchTo(loop->scan_context);
	loop->merge = merge_create(order, count, instance_read, loop->instances);
	MemoryContextSwitchTo(caller);
}

static void
start(LoopState *loop)
{
	Plan *plan = loop->base.ss.ps.plan;
	MemoryContext caller;

	loop->started = true;
	loop->position = -1;
	loop->partitions = NULL;
	loop->merge = NULL;
	loop->running = NULL;

	/* EvalPlanQual hands the scans their one row, wherever it came from. */
	if (plan_is_rechecked(plan, loop->base.ss.ps.state))
	{
		loop->running = linitial(loop->instances);
		ExecReScan(outerPlanState(loop));
		return;
	}

	MemoryContextReset(loop->scan_context);
	caller = MemoryContextSwitchTo(loop->scan_context);
	loop->partitions = choose_partitions(loop);
	MemoryContextSwitchTo(caller);

	if (plan_field(plan, LOOP_ORDER) != NULL && bms_membership(loop->partitions) == BMS_MULTIPLE)
		start_merge(loop, plan_field(plan, LOOP_ORDER));
}

/*
 * Probes come back to the same partitions again and again, and changing leaves costs more than a
 * search of an index.  So such a search gets an instance for each, unless they would share
 * subplans.
 */
static Instance *
instance_for(LoopState *loop, int partition)
{
	EState *estate = loop->base.ss.ps.state;
	const Plan *input = outerPlan(loop->base.ss.ps.plan);
	ListCell *cell;

	if (plan_int(loop->base.ss.ps.plan, LOOP_KIND) != LOOP_ASSIGNED ||
		fragment_call(estate)->probes == NULL ||
		!(IsA(input, IndexScan) || IsA(input, IndexOnlyScan)))
		return linitial(loop->instances);
	foreach (cell, estate->es_subplanstates)
	{
		if (lfirst(cell) != NULL)
			return linitial(loop->instances);
	}
	foreach (cell, loop->instances)
	{
		Instance *instance = lfirst(cell);

		if (instance->partition == partition || instance->partition < 0)
			return instance;
	}
	return list_length(loop->instances) < MAX_PROBE_INSTANCES ? instance_add(loop)
															  : llast(loop->instances);
}

static TupleTableSlot *
next_in_turn(LoopState *loop)
{
	for (;;)
	{
		int next;

		if (loop->running != NULL)
		{
			TupleTableSlot *row = ExecProcNode(loop->running->plan);

			if (!TupIsNull(row))
				return row;
			loop->running = NULL;
		}

		next = bms_next_member(loop->partitions, loop->position);
		if (next < 0)
			return NULL;
		loop->position = next;
		loop->running = instance_for(loop, next);
		instance_start(loop, loop->running, next);
	}
}

static TupleTableSlot *
loop_exec(CustomScanState *node)
{
	LoopState *loop = (LoopState *) node;
	TupleTableSlot *row;

	if (!loop->started)
		start(loop);
	row = loop->merge != NULL ? merge_next(loop->merge) : next_in_turn(loop);
	if (row == NULL || loop->same_width)
		return row;
	return slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
}

static void
loop_begin(CustomScanState *node, EState *estate, int eflags)
{
	LoopState *loop = (LoopState *) node;
	PlanState *state = &node->ss.ps;
	CustomScan *plan = (CustomScan *) state->plan;

	loop->eflags = eflags & ~EXEC_FLAG_REWIND;
	loop->zone = zone_by_id(plan_int(plan, LOOP_ZONE));
	loop->pruner = pruner_create(plan->custom_exprs, state);
	loop->scan_context =
		AllocSetContextCreate(CurrentMemoryContext, "partition loop", ALLOCSET_SMALL_SIZES);
	(void) instance_add(loop);

	loop->same_width =
		list_length(plan->scan.plan.targetlist) == list_length(outerPlan(plan)->targetlist);
	state->resultopsset = true;
	state->resultopsfixed = true;
	state->resultops = loop->same_width
						   ? ExecGetResultSlotOps(outerPlanState(state), &state->resultopsfixed)
						   : &TTSOpsVirtual;

	/* A row of a table is deformed by the table's descriptor, and only the slot knows it. */
	if (state->resultops != &TTSOpsVirtual)
		state->resultopsfixed = false;
}

/* ExecReScan() has told only the first instance which parameters have changed. */
static void
loop_rescan(CustomScanState *node)
{
	LoopState *loop = (LoopState *) node;
	ListCell *cell;

	loop->started = false;
	for_each_from (cell, loop->instances, 1)
	{
		if (node->ss.ps.chgParam != NULL)
			UpdateChangedParamSet(((Instance *) lfirst(cell))->plan, node->ss.ps.chgParam);
	}
}

/* The leaves are closed after ExecEndNode(), which ends the scans that are open on them. */
static void
loop_end(CustomScanState *node)
{
	ListCell *cell;

	foreach (cell, ((LoopState *) node)->instances)
	{
		Instance *instance = lfirst(cell);

		ExecEndNode(instance->plan);
		leaf_scans_close(instance->scans);
	}
}

DEFINE_CUSTOM_SCAN(partition_loop_methods, "Partition Loop", LoopState,
				   .BeginCustomScan = loop_begin, .ExecCustomScan = loop_exec,
				   .ReScanCustomScan = loop_rescan, .EndCustomScan = loop_end);
