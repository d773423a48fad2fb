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

#include "utils/memutils.h"

#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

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
	bool running; /* the first instance is in the middle of a partition */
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
 * The scans are pointed at the leaves before ExecReScan(), which restarts them on whatever relation
 * they have.  chgParam tells a hash table or sort above them that its rows are outdated.
 */
static void
instance_start(LoopState *loop, Instance *instance, int partition)
{
	int param = plan_int(loop->base.ss.ps.plan, LOOP_PARAM);

	instance->params[param].value = Int32GetDatum(partition);
	instance->params[param].isnull = false;
	if (instance->partition != partition)
	{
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

	/* EvalPlanQual hands the scans their one row, wherever it came from. */
	loop->running = plan_is_rechecked(plan, loop->base.ss.ps.state);
	if (loop->running)
	{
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

static TupleTableSlot *
next_in_turn(LoopState *loop)
{
	for (;;)
	{
		int next;

		if (loop->running)
		{
			TupleTableSlot *row = ExecProcNode(outerPlanState(loop));

			if (!TupIsNull(row))
				return row;
			loop->running = false;
		}

		next = bms_next_member(loop->partitions, loop->position);
		if (next < 0)
			return NULL;
		loop->position = next;
		instance_start(loop, linitial(loop->instances), next);
		loop->running = true;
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

static void
loop_rescan(CustomScanState *node)
{
	((LoopState *) node)->started = false;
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
