/*
 * explain_exchange.h
 *	  What EXPLAIN shows of an Exchange, and beneath it.
 */
#ifndef COLOCATE_EXPLAIN_EXCHANGE_H
#define COLOCATE_EXPLAIN_EXCHANGE_H

#include "commands/explain.h"

#include "query/executor/exchange.h"

/* Gives the Exchange the fragment as its input, to be shown and never run. */
extern void exchange_prepare_explain(ExchangeState *exchange);

/* If so, its totals are shown.  To predict its reach could raise an error that the run did not. */
#define exchange_was_executed(exchange)                                                            \
	(((exchange)->base.ss.ps.state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)

extern void exchange_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

extern const char *distribution_name(OutputDistribution distribution);

extern void explain_reach(OutputDistribution distribution, int partitions, int nodes,
						  struct ExplainState *es);
extern void explain_traffic(Traffic traffic, struct ExplainState *es);

#endif
