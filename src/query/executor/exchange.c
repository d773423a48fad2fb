/*
 * exchange.c
 *	  The node that gathers a fragment's rows from the nodes that run it.
 *
 * A run lasts from the first row that is asked for to the last one, or to a rescan.  It runs the
 * shuffles inside the fragment, and then starts a stream on each node (exchange_start.c).  The
 * streams are merged if their rows are sorted, and otherwise take turns.  exchange_stop.c ends the
 * run.
 *
 * A shuffle is an Exchange too.  It returns no rows: each of its nodes reports a file instead,
 * which the Exchange around it passes to its own nodes.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"

/* This node's turn lasts about as long as another's batch, so that none of them idles. */
#define LOCAL_TURN_ROWS 4096

static TupleTableSlot *
read_stream(void *streams, int number)
{
	return stream_next(list_nth(streams, number));
}

static bool
reads_node_by_node(const ExchangeState *exchange)
{
	return (exchange->flags & EXCHANGE_FIXED_ORDER) != 0 || exchange_runs_in_turn(exchange);
}

/*
 * This node comes first: its run advances only while we read it, and the others are at work
 * already.
 */
static List *
reading_order(const ExchangeState *exchange)
{
	List *streams = NIL;
	ListCell *cell;

	foreach (cell, exchange->streams)
	{
		Stream *stream = lfirst(cell);

		if (stream->node == cluster_get()->self && !reads_node_by_node(exchange))
			streams = lcons(stream, streams);
		else
			streams = lappend(streams, stream);
	}
	return streams;
}

static void start_run(ExchangeState *exchange);

/*
 * All are started before any is awaited, so that the nodes work on them at the same time.  All have
 * ended before the caller starts the fragment that reads them.  That needs no further
 * synchronization between nodes: each file is complete before any reader learns its name.
 */
static void
run_shuffles(ExchangeState *exchange)
{
	ListCell *cell;
	ListCell *stream;

	foreach (cell, exchange->shuffles)
		start_run(lfirst(cell));
	foreach (cell, exchange->shuffles)
	{
		ExchangeState *shuffle = lfirst(cell);
		ShuffleInput *input = palloc0(sizeof(ShuffleInput));

		input->plan_node_id = shuffle->base.ss.ps.plan->plan_node_id;
		foreach (stream, shuffle->unfinished)
		{
			Stream *sender = lfirst(stream);

			(void) stream_next(sender);
			Assert(!sender->open && sender->report.output != NULL);
			input->outputs = lappend(input->outputs, sender->report.output);
		}
		exchange->source.call.inputs = lappend(exchange->source.call.inputs, input);
		exchange_stop(shuffle);
	}
}

static void
start_run(ExchangeState *exchange)
{
	PlanState *state = &exchange->base.ss.ps;
	const Sort *order = plan_field(state->plan, EXCHANGE_ORDER);
	MemoryContext caller;

	/* The last run's streams were in the memory that is reset here. */
	Assert(exchange->streams == NIL && !exchange->cut_offered);
	if (exchange->run_context == NULL)
		exchange->run_context =
			AllocSetContextCreate(state->state->es_query_cxt, "Exchange", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(exchange->run_context);

	caller = MemoryContextSwitchTo(exchange->run_context);
	exchange->runs++;
	run_shuffles(exchange);
	if (exchange->prober == NULL || !prober_answer(exchange->prober))
		exchange_start(exchange);
	exchange_note_settings(exchange);
	exchange->unfinished = reading_order(exchange);
	exchange->turn_rows = 0;
	if (order != NULL && list_length(exchange->streams) > 1)
		exchange->merge = merge_create(order, list_length(exchange->unfinished), read_stream,
									   exchange->unfinished);
	MemoryContextSwitchTo(caller);
}

static PlanState *
input_state(ExchangeState *exchange, Plan *plan, PlanState **state)
{
	if (*state == NULL)
	{
		EState *estate = exchange->base.ss.ps.state;
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

		*state = ExecInitNode(plan, estate, exchange->eflags & ~EXEC_FLAG_REWIND);
		MemoryContextSwitchTo(caller);
	}
	return *state;
}

/*
 * Decides where this run's rows come from.  EvalPlanQual supplies the one row to recheck itself,
 * which only a plan in this executor can see.  After many rescans, the righttree saves their round
 * trips.
 */
static void
start(ExchangeState *exchange)
{
	PlanState *state = &exchange->base.ss.ps;
	Plan *plan = state->plan;
	int64 spared = exchange->prober != NULL ? prober_runs_spared(exchange->prober) : 0;

	exchange->running = true;
	if (plan_is_rechecked(outerPlan(plan), state->state))
		exchange->substitute = input_state(exchange, outerPlan(plan), &outerPlanState(state));
	else if (innerPlan(plan) != NULL &&
			 exchange->runs - spared >= plan_int(plan, EXCHANGE_FALLBACK_AFTER))
		exchange->substitute = input_state(exchange, innerPlan(plan), &innerPlanState(state));
	else
		start_run(exchange);
}

static bool
turn_is_over(const ExchangeState *exchange, const Stream *stream)
{
	if (list_length(exchange->unfinished) == 1 || exchange->turn_rows == 0 ||
		reads_node_by_node(exchange))
		return false;
	return stream->local_run != NULL ? exchange->turn_rows >= LOCAL_TURN_ROWS
									 : stream->rows_left == 0;
}

static TupleTableSlot *
next_in_turn(ExchangeState *exchange)
{
	while (exchange->unfinished != NIL)
	{
		Stream *stream = linitial(exchange->unfinished);
		bool goes_last = turn_is_over(exchange, stream);
		TupleTableSlot *row = goes_last ? NULL : stream_next(stream);

		if (row != NULL)
		{
			exchange->turn_rows++;
			return row;
		}
		exchange->unfinished = list_delete_first(exchange->unfinished);
		if (goes_last)
			exchange->unfinished = lappend(exchange->unfinished, stream);
		exchange->turn_rows = 0;
	}
	return NULL;
}

static TupleTableSlot *
next_row(PlanState *state)
{
	ExchangeState *exchange = (ExchangeState *) state;
	TupleTableSlot *row;

	CHECK_FOR_INTERRUPTS();
	if (exchange->substitute != NULL)
		return ExecProcNode(exchange->substitute);

	exchange_check_settings(exchange);
	row = exchange->merge != NULL ? merge_next(exchange->merge) : next_in_turn(exchange);
	if (row == NULL)
		exchange_stop(exchange);
	else if (exchange->source.call.fragment->hasReturning)
		exchange->base.ss.ps.state->es_processed++;
	return row;
}

static TupleTableSlot *
exchange_exec(CustomScanState *node)
{
	ExchangeState *exchange = (ExchangeState *) node;

	if (!exchange->running)
		start(exchange);

	for (;;)
	{
		TupleTableSlot *row = exchange->read_ahead != NULL ? read_ahead_next(exchange->read_ahead)
														   : next_row(&node->ss.ps);

		if (TupIsNull(row))
			return NULL;
		if ((exchange->flags & EXCHANGE_PROJECTS) == 0)
			return slot_borrow(node->ss.ps.ps_ResultTupleSlot, row);
		row = filter_and_project(node, row);
		if (row != NULL)
			return row;
	}
}

/* The outermost Exchanges beneath a node. */
static List *
find_shuffles(Plan *plan)
{
	List *found = NIL;
	ListCell *cell;

	if (plan_is(plan, &exchange_methods))
		return list_make1(plan);
	foreach (cell, plan_inputs(plan))
		found = list_concat(found, find_shuffles(*(Plan **) lfirst(cell)));
	return found;
}

static void
prepare_shuffles(ExchangeState *exchange, EState *estate)
{
	Plan *plan = exchange->base.ss.ps.plan;
	ListCell *cell;

	foreach (cell, (exchange->flags & EXCHANGE_HAS_SHUFFLES) ? find_shuffles(outerPlan(plan)) : NIL)
		exchange->shuffles = lappend(exchange->shuffles, ExecInitNode(lfirst(cell), estate, 0));
	if (exchange->flags & EXCHANGE_IS_SHUFFLE)
	{
		ShuffleSpec *spec = palloc(sizeof(ShuffleSpec));

		spec->zone = plan_int(plan, EXCHANGE_TARGET_ZONE);
		spec->columns = plan_field(plan, EXCHANGE_HASHED_COLUMNS);
		exchange->source.call.shuffle = spec;
	}
}

static void
check_tables_placed_before(EState *estate, Cut *cut)
{
	for (Index i = 1; i <= estate->es_range_table_size; i++)
	{
		const RangeTblEntry *entry = exec_rt_fetch(i, estate);

		if (entry->rtekind == RTE_RELATION && dist_table(entry->relid) != NULL)
			check_layout_change(dist_table(entry->relid), cut);
	}
}

static void
prepare_source(ExchangeState *exchange, EState *estate)
{
	Plan *plan = exchange->base.ss.ps.plan;
	StreamSource *source = &exchange->source;

	if (serving_link() || IsParallelWorker())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a function that runs %s cannot query a distributed table",
					   serving_link() ? "on the node of a row" : "in a parallel worker"),
				errhint("Declare the function %s.",
						serving_link() ? "STABLE or VOLATILE" : "PARALLEL UNSAFE"));

	/* The caller of a STABLE function shares its snapshot, and may go on to read other nodes. */
	if (snapshot_is_shared(estate->es_snapshot))
		exchange->flags &= ~EXCHANGE_SOLE;

	source->fragment_id =
		DatumGetInt64(castNode(Const, plan_field(plan, EXCHANGE_FRAGMENT_ID))->constvalue);
	source->call.command_id = estate->es_output_cid;
	if (fragment_writes(source->call.fragment))
		source->call.crosscheck = estate->es_crosscheck_snapshot;
	source->call.sample_seed = pg_prng_uint32(&pg_global_prng_state);
	source->call.defers_errors = (exchange->flags & EXCHANGE_DEFERS_ERRORS) != 0;
	source->call.few_wanted = (exchange->flags & EXCHANGE_FEW_WANTED) != 0;
	source->call.instrument_options = estate->es_instrument;
	source->row_type = exchange->base.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	if (source->row_type->natts != list_length(source->call.fragment->planTree->targetlist))
		source->row_type = ExecTypeFromTL(source->call.fragment->planTree->targetlist);
	source->subtransaction = GetCurrentSubTransactionId();
	source->nest_level = GetCurrentTransactionNestLevel();

	/*
	 * A foreign key's check asks for the latest state, and gives its own snapshot to
	 * cross-check.
	 */
	source->cut = cut_for(estate->es_snapshot, estate->es_crosscheck_snapshot != InvalidSnapshot);

	/*
	 * This is in ExecutorStart(), and not at the first row.  A cursor must not see what another
	 * session commits between DECLARE and the first FETCH.
	 */
	if ((exchange->flags & EXCHANGE_SOLE) == 0)
		cut_ensure(source->cut);
	if (IsolationUsesXactSnapshot() || cut_nodes(source->cut) != 0)
		check_tables_placed_before(estate, source->cut);
	prepare_shuffles(exchange, estate);
}

/*
 * A session must not alter a table that one of its own cursors is reading.  Locks do not prevent
 * that, so CheckTableNotInUse() looks whether the relation is open.  Our scans are on the nodes and
 * would leave it closed here.
 */
static void
hold_tables_open(EState *estate, int eflags)
{
	for (Index i = 1; i <= estate->es_range_table_size; i++)
	{
		const RangeTblEntry *entry = exec_rt_fetch(i, estate);

		if (entry->rtekind == RTE_RELATION && estate->es_relations[i - 1] == NULL &&
			!relation_is_pruned(estate, i) && relation_is_shell(entry->relid))
			(void) ExecOpenScanRelation(estate, i, eflags);
	}
}

static void
exchange_begin(CustomScanState *node, EState *estate, int eflags)
{
	ExchangeState *exchange = (ExchangeState *) node;
	PlanState *state = &node->ss.ps;
	CustomScan *plan = (CustomScan *) state->plan;
	int zone = plan_int(plan, EXCHANGE_ZONE);

	Assert(list_length(plan->custom_private) == EXCHANGE_FIELD_COUNT);
	exchange->flags = plan_int(plan, EXCHANGE_FLAGS);
	exchange->eflags = eflags;
	exchange->ran = exchange;
	GetUserIdAndSecContext(&exchange->user, &exchange->security_context);
	exchange->zone = zone == NO_ZONE ? NULL : zone_by_id(zone);
	exchange->with_copied_zones = exchange_nodes_with_copied_zones(exchange);
	exchange->pruner = pruner_create(plan->custom_exprs, state);
	exchange->arguments = ExecInitExprList(plan_field(plan, EXCHANGE_ARGUMENTS), state);
	exchange->source.call.fragment = plan_field(plan, EXCHANGE_FRAGMENT);

	/* EvalPlanQual has only one outer row. */
	if (plan_field(plan, EXCHANGE_PROBES) != NIL && estate->es_epq_active == NULL)
		exchange->prober = prober_create(exchange, plan_field(plan, EXCHANGE_PROBES));
	if (plan_field(plan, EXCHANGE_READ_AHEAD) != NIL)
		exchange->read_ahead =
			read_ahead_create(&node->ss, plan_field(plan, EXCHANGE_READ_AHEAD), next_row);

	hold_tables_open(estate, eflags);
	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		prepare_source(exchange, estate);
	if (estate->es_epq_active == NULL &&
		((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || estate->es_instrument != 0))
		exchange_prepare_explain(exchange);
}

static void
exchange_rescan(CustomScanState *node)
{
	ExchangeState *exchange = (ExchangeState *) node;

	exchange_stop(exchange);
	if (exchange->prober != NULL)
		prober_rescan(exchange->prober);
	if (exchange->read_ahead != NULL)
		read_ahead_restart(exchange->read_ahead);
	input_rescan(exchange->substitute);
	exchange->running = false;
}

static void
exchange_end(CustomScanState *node)
{
	ListCell *cell;

	exchange_stop((ExchangeState *) node);
	foreach (cell, ((ExchangeState *) node)->shuffles)
		ExecEndNode(lfirst(cell));
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

DEFINE_CUSTOM_SCAN(exchange_methods, "Exchange", ExchangeState, .BeginCustomScan = exchange_begin,
				   .ExecCustomScan = exchange_exec, .ReScanCustomScan = exchange_rescan,
				   .EndCustomScan = exchange_end, .ExplainCustomScan = exchange_explain);
