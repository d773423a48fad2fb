/*
 * read_ahead.c
 *	  Keeps the next outer rows at hand, so that an inner Exchange can ask the nodes about them all.
 *
 * Rows pass straight through until such an Exchange wants to see more of them (probe.c).  It finds
 * us through a parameter, as the readers of a CTE find each other.  The planner has made sure that
 * reading early cannot be noticed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/executor/internal.h"

/* In es_top_eflags, far above PostgreSQL's own. */
#define EXEC_FLAG_ROW_LIMIT (1 << 30)

struct ReadAhead
{
	PlanState *node;
	ReadAheadSource source;
	bool only_to_end;
	TupleTableSlot *current;
	TupleTableSlot *peeked;
	int wanted; /* rows to read at a time */

	MemoryContext context; /* of the rows; NULL until the first are kept */
	MinimalTuple *rows;
	int count;
	int next;
	bool ended; /* the source has no more */

	List *forecast; /* MinimalTuples */
	int forecast_next;
};

void
read_ahead_note_run(EState *estate, uint64 count)
{
	if (count != 0)
		estate->es_top_eflags |= EXEC_FLAG_ROW_LIMIT;
}

bool
statement_may_pause(const EState *estate)
{
	return (estate->es_top_eflags & EXEC_FLAG_ROW_LIMIT) != 0;
}

ReadAhead *
read_ahead_create(ScanState *node, List *fields, ReadAheadSource source)
{
	EState *estate = node->ps.state;
	TupleDesc row_type = node->ss_ScanTupleSlot->tts_tupleDescriptor;
	ReadAhead *ahead = palloc0(sizeof(ReadAhead));

	ahead->node = &node->ps;
	ahead->source = source;
	ahead->only_to_end = boolVal(list_nth(fields, READ_AHEAD_ONLY_TO_END));
	ahead->current = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsMinimalTuple);
	ahead->peeked = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsMinimalTuple);
	estate->es_param_exec_vals[intVal(list_nth(fields, READ_AHEAD_PARAM))].value =
		PointerGetDatum(ahead);
	return ahead;
}

void
read_ahead_want(ReadAhead *ahead, int rows)
{
	if (!ahead->only_to_end || !statement_may_pause(ahead->node->state))
		ahead->wanted = Max(ahead->wanted, Min(rows, MAX_PROBES));
}

static void
fill(ReadAhead *ahead)
{
	TupleTableSlot *scan_slot = ((ScanState *) ahead->node)->ss_ScanTupleSlot;
	Size bytes = 0;

	if (ahead->context == NULL)
		ahead->context = AllocSetContextCreate(ahead->node->state->es_query_cxt, "Read Ahead",
											   ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(ahead->context);
	ahead->rows = MemoryContextAlloc(ahead->context, sizeof(MinimalTuple) * MAX_PROBES);
	ahead->count = ahead->next = 0;
	while (ahead->count < ahead->wanted && bytes < (Size) work_mem * 1024)
	{
		TupleTableSlot *row = ahead->source(ahead->node);
		MemoryContext caller;

		ahead->ended = TupIsNull(row);
		if (ahead->ended)
			break;
		row = slot_borrow(scan_slot, row);
		caller = MemoryContextSwitchTo(ahead->context);
		ahead->rows[ahead->count] = ExecCopySlotMinimalTuple(row);
		MemoryContextSwitchTo(caller);
		bytes += ahead->rows[ahead->count++]->t_len;
	}
}

TupleTableSlot *
read_ahead_next(ReadAhead *ahead)
{
	if (ahead->wanted == 0)
		return ahead->source(ahead->node);
	CHECK_FOR_INTERRUPTS();
	if (ahead->next == ahead->count && !ahead->ended)
		fill(ahead);
	if (ahead->next == ahead->count)
		return NULL;
	return ExecStoreMinimalTuple(ahead->rows[ahead->next++], ahead->current, false);
}

TupleTableSlot *
read_ahead_peek(ReadAhead *ahead, int distance)
{
	int beyond = ahead->next + distance - ahead->count;

	if (beyond < 0)
		return ExecStoreMinimalTuple(ahead->rows[ahead->next + distance], ahead->peeked, false);
	if (!ahead->ended || ahead->forecast_next + beyond >= list_length(ahead->forecast))
		return NULL;
	return ExecStoreMinimalTuple(list_nth(ahead->forecast, ahead->forecast_next + beyond),
								 ahead->peeked, false);
}

void
read_ahead_clear_forecast(ReadAhead *ahead)
{
	ahead->forecast = NIL;
}

int
read_ahead_add_forecast(ReadAhead *ahead, TupleTableSlot *row)
{
	TupleTableSlot *scan_slot = ((ScanState *) ahead->node)->ss_ScanTupleSlot;

	ahead->forecast =
		lappend(ahead->forecast, ExecCopySlotMinimalTuple(slot_borrow(scan_slot, row)));
	return list_length(ahead->forecast);
}

void
read_ahead_seek_forecast(ReadAhead *ahead, int position)
{
	ahead->forecast_next = position;
}

void
read_ahead_restart(ReadAhead *ahead)
{
	ahead->count = ahead->next = 0;
	ahead->ended = false;
}

/* The plan node */

typedef struct ReadAheadState
{
	CustomScanState base;
	ReadAhead *ahead;
} ReadAheadState;

static TupleTableSlot *
read_input(PlanState *node)
{
	return ExecProcNode(outerPlanState(node));
}

static TupleTableSlot *
ahead_exec(CustomScanState *node)
{
	TupleTableSlot *row = read_ahead_next(((ReadAheadState *) node)->ahead);

	return TupIsNull(row) ? NULL : slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
}

static void
ahead_begin(CustomScanState *node, EState *estate, int eflags)
{
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, eflags);
	((ReadAheadState *) node)->ahead =
		read_ahead_create(&node->ss, plan->custom_private, read_input);
}

static void
ahead_rescan(CustomScanState *node)
{
	read_ahead_restart(((ReadAheadState *) node)->ahead);
	input_rescan(outerPlanState(node));
}

static void
ahead_end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

DEFINE_CUSTOM_SCAN(read_ahead_methods, "Read Ahead", ReadAheadState, .BeginCustomScan = ahead_begin,
				   .ExecCustomScan = ahead_exec, .ReScanCustomScan = ahead_rescan,
				   .EndCustomScan = ahead_end);
