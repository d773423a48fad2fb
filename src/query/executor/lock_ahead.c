/*
 * lock_ahead.c
 *	  Locks rows a batch at a time, before ModifyTable or LockRows comes to them one by one.
 *
 * The locked rows stay in the row cache, so that the access method needs no round trip for them.
 * Only rows that PostgreSQL is going to lock are locked, and the planner has made sure that reading
 * the input early cannot be noticed (lock_plans.c).
 */
#include "postgres.h"

#include "access/tableam.h"
#include "commands/trigger.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/subtransaction.h"
#include "query/executor/internal.h"
#include "storage/shell/shell.h"

#define BATCH_ROWS 1000
#define BATCH_BYTES (1024 * 1024)

/* Where the first rows go one by one, each batch is so many times the size of the last. */
#define BATCH_GROWTH 4

struct LockAhead
{
	PlanState *node;
	void (*next_batch)(LockAhead *ahead);
	int size; /* of the next batch, at most */

	List *batch; /* MinimalTuples */
	int position;
	bool exhausted;
	TupleTableSlot *slot;

	/* For a write. */
	List *fields;
	AttrNumber tid_column;
	AttrNumber table_column; /* if the rows are of subtables */
	uint64 statements;		 /* that had begun before its first row */

	/* For LockRows. */
	List *marks;   /* ExecAuxRowMarks */
	bool locked;   /* the whole batch */
	int64 assured; /* further rows that it is certain to ask for */
};

static uint64 statements_begun;

/* Batches */

static LockAhead *
lock_ahead_create(PlanState *node, void (*next_batch)(LockAhead *ahead))
{
	LockAhead *ahead = palloc(sizeof(LockAhead));

	*ahead = (LockAhead){node, next_batch, .size = 1};
	ahead->slot = ExecInitExtraTupleSlot(node->state, ExecGetResultType(outerPlanState(node)),
										 &TTSOpsMinimalTuple);
	return ahead;
}

static void
clear_batch(LockAhead *ahead)
{
	ExecClearTuple(ahead->slot);
	list_free_deep(ahead->batch);
	ahead->batch = NIL;
	ahead->position = 0;
}

static void
read_batch(LockAhead *ahead)
{
	Size bytes = 0;

	while (list_length(ahead->batch) < ahead->size && bytes < BATCH_BYTES)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(ahead->node));

		ahead->exhausted = TupIsNull(row);
		if (ahead->exhausted)
			break;
		ahead->batch = lappend(ahead->batch, ExecCopySlotMinimalTuple(row));
		bytes += ((MinimalTuple) llast(ahead->batch))->t_len;
	}
	ahead->size = Min(ahead->size * BATCH_GROWTH, BATCH_ROWS);
}

static TupleTableSlot *
batch_row(LockAhead *ahead, int position)
{
	return ExecStoreMinimalTuple(list_nth(ahead->batch, position), ahead->slot, false);
}

/* False for a row that an outer join has added. */
static bool
read_tid(TupleTableSlot *row, AttrNumber column, ItemPointer tid)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);

	if (!isnull)
		*tid = *(ItemPointer) DatumGetPointer(value);
	return !isnull;
}

static bool
is_of_table(TupleTableSlot *row, AttrNumber column, Relation table)
{
	bool isnull;

	return column == InvalidAttrNumber ||
		   DatumGetObjectId(slot_getattr(row, column, &isnull)) == RelationGetRelid(table);
}

TupleTableSlot *
lock_ahead_next(LockAhead *ahead)
{
	if (ahead->position == list_length(ahead->batch))
	{
		clear_batch(ahead);
		if (!ahead->exhausted)
			ahead->next_batch(ahead);
	}
	return ahead->batch != NIL ? batch_row(ahead, ahead->position++) : NULL;
}

/* Writes */

/* A row of the batch that ModifyTable will look for in its table. */
typedef struct TargetRow
{
	int position;
	ResultRelInfo *result_rel;
	ItemPointerData tid;
} TargetRow;

static ResultRelInfo *
result_rel_of(const LockAhead *ahead, TupleTableSlot *row, ResultRelInfo *likely)
{
	ListCell *cell;

	if (likely != NULL && is_of_table(row, ahead->table_column, likely->ri_RelationDesc))
		return likely;
	foreach (cell, (List *) list_nth(ahead->fields, WRITE_LOCKS_RESULT_RELATIONS))
	{
		ResultRelInfo *result_rel = ahead->node->state->es_result_relations[lfirst_int(cell) - 1];

		if (result_rel != NULL &&
			is_of_table(row, ahead->table_column, result_rel->ri_RelationDesc))
			return result_rel;
	}
	elog(ERROR, "a row to be written is of no result relation");
}

static int
find_target_rows(LockAhead *ahead, TargetRow *targets)
{
	ResultRelInfo *result_rel = NULL;
	int count = 0;

	for (int i = 0; i < list_length(ahead->batch); i++)
	{
		TupleTableSlot *row = batch_row(ahead, i);
		ItemPointerData tid;

		if (!read_tid(row, ahead->tid_column, &tid))
			continue;
		result_rel = result_rel_of(ahead, row, result_rel);
		targets[count++] = (TargetRow){i, result_rel, tid};
	}
	return count;
}

/* What a write does to any row of a table; CMD_UNKNOWN if it looks at the row first. */
static CmdType
fixed_operation(const LockAhead *ahead, const ResultRelInfo *result_rel)
{
	CmdType operation = intVal(list_nth(ahead->fields, WRITE_LOCKS_OPERATION));
	const MergeActionState *first;

	if (operation != CMD_MERGE)
		return operation;
	if (merge_join_test(result_rel) != NULL)
		return CMD_UNKNOWN;
	if (merge_actions_for(result_rel, true) == NIL)
		return CMD_NOTHING;
	first = linitial(merge_actions_for(result_rel, true));
	if (first->mas_whenqual != NULL || first->mas_action->commandType == CMD_NOTHING)
		return CMD_UNKNOWN;
	return first->mas_action->commandType;
}

/* ModifyTable too chooses the action by the version that the statement's snapshot shows. */
static CmdType
merge_operation(LockAhead *ahead, const TargetRow *target)
{
	ResultRelInfo *result_rel = target->result_rel;
	ExprContext *context = ahead->node->ps_ExprContext;
	ItemPointerData tid = target->tid;
	ListCell *cell;

	ResetExprContext(context);
	context->ecxt_innertuple = batch_row(ahead, target->position);
	context->ecxt_scantuple = ExecGetTriggerOldSlot(ahead->node->state, result_rel);
	if (!table_tuple_fetch_row_version(result_rel->ri_RelationDesc, &tid, SnapshotAny,
									   context->ecxt_scantuple))
		return CMD_NOTHING;
	foreach (cell, merge_actions_for(result_rel, ExecQual(merge_join_test(result_rel), context)))
	{
		MergeActionState *action = lfirst(cell);

		if (ExecQual(action->mas_whenqual, context))
			return action->mas_action->commandType;
	}
	return CMD_NOTHING;
}

/* An update takes the stronger lock only if it finds a key changed, unless it has to lock first. */
static LockTupleMode
mode_for_write(EState *estate, ResultRelInfo *result_rel, CmdType operation)
{
	if (operation == CMD_DELETE)
		return LockTupleExclusive;
	if (result_rel->ri_TrigDesc != NULL && result_rel->ri_TrigDesc->trig_update_before_row)
		return ExecUpdateLockMode(estate, result_rel);
	return LockTupleNoKeyExclusive;
}

static void
lock_for_write(LockAhead *ahead)
{
	EState *estate = ahead->node->state;
	bool tests = boolVal(list_nth(ahead->fields, WRITE_LOCKS_TEST_CONDITIONS));
	TargetRow *targets = palloc(list_length(ahead->batch) * sizeof(TargetRow));
	RowAhead *rows = palloc(list_length(ahead->batch) * sizeof(RowAhead));
	int ntargets = find_target_rows(ahead, targets);
	int count = 0;

	row_cache_begin_batch();
	for (int i = 0; i < ntargets; i++)
	{
		if (fixed_operation(ahead, targets[i].result_rel) == CMD_UNKNOWN)
			rows[count++] = (RowAhead){targets[i].result_rel->ri_RelationDesc, targets[i].tid};
	}
	rows_fetch_ahead(rows, count);
	row_cache_end_batch();

	count = 0;
	for (int i = 0; i < ntargets; i++)
	{
		ResultRelInfo *result_rel = targets[i].result_rel;
		CmdType operation = fixed_operation(ahead, result_rel);

		if (operation == CMD_UNKNOWN && tests)
			operation = merge_operation(ahead, &targets[i]);
		if (operation == CMD_UPDATE || operation == CMD_DELETE)
			rows[count++] = (RowAhead){result_rel->ri_RelationDesc, targets[i].tid,
									   mode_for_write(estate, result_rel, operation)};
	}
	rows_lock_ahead(rows, count, estate->es_output_cid);
	row_cache_end_batch();
	pfree(rows);
	pfree(targets);
}

void
lock_ahead_note_statement(void)
{
	statements_begun++;
}

/*
 * A function that is called for each row may run queries that take locks of their own, such as on
 * a counter, and other transactions may rely on PostgreSQL's order of all these locks.
 *
 * A trigger runs when its row is locked.  Whichever later row we hold by then, PostgreSQL might
 * have come to that one first.  But a volatile function runs before its row is locked.  So there
 * the first row goes PostgreSQL's way, and later ones are locked ahead only while no query has been
 * seen.
 */
static void
next_write_batch(LockAhead *ahead)
{
	bool may_lock = true;

	if (!boolVal(list_nth(ahead->fields, WRITE_LOCKS_AMID_CALLS)))
		ahead->size = BATCH_ROWS;
	else if (boolVal(list_nth(ahead->fields, WRITE_LOCKS_CALLS_FIRST)))
	{
		if (ahead->size == 1)
			ahead->statements = statements_begun;
		may_lock = ahead->size > 1 && ahead->statements == statements_begun;
	}

	read_batch(ahead);
	if (may_lock)
		lock_for_write(ahead);
}

/* The column of the node's input that it passes on under this name. */
static AttrNumber
junk_column(const Plan *plan, const char *name)
{
	AttrNumber position = ExecFindJunkAttributeInTlist(plan->targetlist, name);

	if (position == InvalidAttrNumber)
		return InvalidAttrNumber;
	return castNode(Var, list_nth_node(TargetEntry, plan->targetlist, position - 1)->expr)
		->varattno;
}

LockAhead *
lock_ahead_of_write(PlanState *node, List *fields)
{
	LockAhead *ahead = lock_ahead_create(node, next_write_batch);

	ahead->fields = fields;
	ahead->tid_column = junk_column(node->plan, "ctid");
	ahead->table_column = junk_column(node->plan, "tableoid");
	return ahead;
}

/* LockRows */

static const LockTupleMode mode_for_mark[] = {
	[ROW_MARK_EXCLUSIVE] = LockTupleExclusive,
	[ROW_MARK_NOKEYEXCLUSIVE] = LockTupleNoKeyExclusive,
	[ROW_MARK_SHARE] = LockTupleShare,
	[ROW_MARK_KEYSHARE] = LockTupleKeyShare,
};

static bool
try_to_lock_batch(void *arg)
{
	LockAhead *ahead = arg;
	StringInfoData wanted; /* RowAheads */
	ListCell *cell;

	initStringInfo(&wanted);
	for (int i = 0; i < list_length(ahead->batch); i++)
	{
		TupleTableSlot *row = batch_row(ahead, i);

		foreach (cell, ahead->marks)
		{
			const ExecAuxRowMark *mark = lfirst(cell);
			RowAhead one = {mark->rowmark->relation,
							.mode = mode_for_mark[mark->rowmark->markType]};

			if (is_of_table(row, mark->toidAttNo, one.table) &&
				read_tid(row, mark->ctidAttNo, &one.tid))
				appendBinaryStringInfo(&wanted, (char *) &one, sizeof(one));
		}
	}
	row_cache_begin_batch();
	ahead->locked = rows_try_lock((RowAhead *) wanted.data, (int) (wanted.len / sizeof(RowAhead)),
								  ahead->node->state->es_output_cid);
	row_cache_end_batch();
	pfree(wanted.data);
	return ahead->locked;
}

/*
 * Transactions that lock rows in the same order cannot deadlock, since none waits for a row while
 * it holds a later one.  The nodes lock a batch side by side, and so in no order.  Therefore they
 * do not wait, and unless they get every row as it is, all are released again by a rollback.
 * LockRows then takes them in order.
 */
static void
next_ordered_batch(LockAhead *ahead)
{
	ErrorData *error;

	if (statement_may_pause(ahead->node->state) || ahead->assured <= 0)
		ahead->size = 1;
	else
		ahead->size = (int) Min(ahead->size, ahead->assured);
	read_batch(ahead);
	ahead->assured -= list_length(ahead->batch);
	if (list_length(ahead->batch) < MIN_ORDERED_BATCH)
		return;

	/* The rollback would lose writes that were sent from inside the subtransaction. */
	writes_finish();
	error = subtransaction_run(try_to_lock_batch, ahead);
	if (error != NULL)
		ReThrowError(error);
	if (!ahead->locked)
		ahead->size = 1;
}

typedef struct LockAheadState
{
	CustomScanState base;
	LockAhead *ahead; /* NULL in EvalPlanQual, which runs the plan again for one locked row */
	ExprState *limit;
	bool started;
} LockAheadState;

/* The Limit above has refused a negative count by now. */
static void
start(LockAheadState *state)
{
	bool isnull = true;
	Datum count = 0;

	if (state->limit != NULL)
		count = ExecEvalExprSwitchContext(state->limit, state->base.ss.ps.ps_ExprContext, &isnull);
	clear_batch(state->ahead);
	state->ahead->exhausted = false;
	state->ahead->size = 1;
	state->ahead->assured = isnull ? PG_INT64_MAX : DatumGetInt64(count);
	state->started = true;
}

static TupleTableSlot *
ahead_exec(CustomScanState *node)
{
	LockAheadState *state = (LockAheadState *) node;
	TupleTableSlot *row;

	if (state->ahead != NULL && !state->started)
		start(state);
	row = state->ahead != NULL ? lock_ahead_next(state->ahead) : ExecProcNode(outerPlanState(node));
	return TupIsNull(row) ? NULL : slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
}

static void
ahead_begin(CustomScanState *node, EState *estate, int eflags)
{
	LockAheadState *state = (LockAheadState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	ListCell *cell;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, eflags);
	if (estate->es_epq_active != NULL)
		return;
	state->ahead = lock_ahead_create(&node->ss.ps, next_ordered_batch);
	if (plan->custom_exprs != NIL)
		state->limit = ExecInitExpr(linitial(plan->custom_exprs), &node->ss.ps);

	/* A subtable that was pruned at the start may have no mark. */
	foreach (cell, plan->custom_private)
	{
		ExecRowMark *mark = ExecFindRowMark(estate, intVal(lfirst(cell)), true);

		if (mark != NULL)
			state->ahead->marks =
				lappend(state->ahead->marks, ExecBuildAuxRowMark(mark, plan->scan.plan.targetlist));
	}
}

static void
ahead_rescan(CustomScanState *node)
{
	((LockAheadState *) node)->started = false;
	input_rescan(outerPlanState(node));
}

static void
ahead_end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

DEFINE_CUSTOM_SCAN(lock_ahead_methods, "Lock Ahead", LockAheadState, .BeginCustomScan = ahead_begin,
				   .ExecCustomScan = ahead_exec, .ReScanCustomScan = ahead_rescan,
				   .EndCustomScan = ahead_end);
