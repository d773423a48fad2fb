/*
 * exchange_stop.c
 *	  Ending an Exchange's run, and the totals that EXPLAIN and the statistics read.
 */
#include "postgres.h"

#include "query/executor/internal.h"

static void
add_report(FragmentReport *total, const FragmentReport *report)
{
	if (total->nnodes == 0 && report->nnodes > 0)
	{
		total->nnodes = report->nnodes;
		total->nodes = palloc0(sizeof(Instrumentation) * report->nnodes);
	}
	for (int i = 0; i < Min(total->nnodes, report->nnodes); i++)
		InstrAggNode(&total->nodes[i], &report->nodes[i]);
}

/* Without timing, the node that returned most rows counts as the slowest. */
static double
report_effort(const FragmentReport *report, int top)
{
	if (top >= report->nnodes)
		return -1;
	return report->nodes[top].total > 0 ? report->nodes[top].total : report->nodes[top].ntuples;
}

/* A shuffle's rows are counted by those who fetch them. */
static void
count_traffic(ExchangeState *exchange, const Stream *stream)
{
	ListCell *shuffle;
	ListCell *input;

	exchange->totals.traffic.rows += stream->rows_received;
	exchange->totals.traffic.bytes += stream->bytes_received;
	forboth (shuffle, exchange->shuffles, input, stream->report.inputs)
	{
		Traffic *traffic = &((ExchangeState *) lfirst(shuffle))->totals.traffic;

		traffic->rows += ((ShuffleInput *) lfirst(input))->rows_received;
		traffic->bytes += ((ShuffleInput *) lfirst(input))->bytes_received;
	}
}

static void
add_to_totals(ExchangeState *exchange)
{
	ExchangeTotals *totals = &exchange->totals;
	int top = exchange->source.call.fragment->planTree->plan_node_id;
	MemoryContext caller = MemoryContextSwitchTo(exchange->base.ss.ps.state->es_query_cxt);
	const FragmentReport *slowest = NULL;
	ListCell *cell;

	foreach (cell, exchange->streams)
	{
		const Stream *stream = lfirst(cell);

		totals->partitions = bms_add_members(totals->partitions, stream->partitions);
		totals->nodes |= NODE_SET(stream->node);
		if (slowest == NULL || report_effort(&stream->report, top) > report_effort(slowest, top))
			slowest = &stream->report;
	}
	if (slowest != NULL)
		add_report(&totals->slowest, slowest);
	MemoryContextSwitchTo(caller);
}

void
exchange_add_totals(ExchangeState *exchange, const ExchangeState *other)
{
	ExchangeTotals *totals = &exchange->totals;
	MemoryContext caller = MemoryContextSwitchTo(exchange->base.ss.ps.state->es_query_cxt);
	ListCell *own;
	ListCell *others;

	exchange->runs += other->runs;
	totals->partitions = bms_add_members(totals->partitions, other->totals.partitions);
	totals->nodes |= other->totals.nodes;
	totals->traffic.rows += other->totals.traffic.rows;
	totals->traffic.bytes += other->totals.traffic.bytes;
	add_report(&totals->slowest, &other->totals.slowest);
	MemoryContextSwitchTo(caller);
	forboth (own, exchange->shuffles, others, other->shuffles)
		exchange_add_totals(lfirst(own), lfirst(others));
}

static void
drop_inputs(ExchangeState *exchange)
{
	ListCell *cell;
	ListCell *output;

	foreach (cell, exchange->source.call.inputs)
	{
		foreach (output, ((ShuffleInput *) lfirst(cell))->outputs)
			shuffle_drop(lfirst(output));
	}
	exchange->source.call.inputs = NIL;
}

void
exchange_stop(ExchangeState *exchange)
{
	ListCell *cell;

	foreach (cell, exchange->streams)
		stream_begin_close(lfirst(cell));
	foreach (cell, exchange->streams)
	{
		Stream *stream = lfirst(cell);

		stream_close(stream);
		count_traffic(exchange, stream);
		if (!exchange->source.call.fragment->hasReturning)
			exchange->base.ss.ps.state->es_processed += stream->report.rows_written;
	}
	add_to_totals(exchange);

	/*
	 * Only now that every stream is closed.  A node fetches a shuffle's files when its Receive node
	 * is first read, which may be in any batch, and would fail if a sender had deleted them.
	 */
	drop_inputs(exchange);
	if (exchange->cut_offered)
		cut_withdraw(exchange->source.cut);

	exchange->cut_offered = false;
	exchange->streams = NIL;
	exchange->unfinished = NIL;
	exchange->merge = NULL;
}
