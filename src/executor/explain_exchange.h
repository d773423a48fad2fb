/*
 * explain_exchange.h
 *	  What EXPLAIN shows of an Exchange, and beneath it.
 */
#ifndef COLOCATE_EXPLAIN_EXCHANGE_H
#define COLOCATE_EXPLAIN_EXCHANGE_H

#include "commands/explain.h"

#include "executor/exchange.h"

/* Gives the Exchange the fragment as its input, to be shown and never run. */
extern void exchange_prepare_explain(ExchangeState *exchange);

extern void exchange_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

extern const char *distribution_name(Distribution distribution);

extern void explain_reach(Distribution distribution, int partitions, int nodes,
						  struct ExplainState *es);
extern void explain_traffic(Traffic traffic, struct ExplainState *es);

#endif
