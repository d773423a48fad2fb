/*
 * explain_mapping.h
 *	  EXPLAIN (MAPPING): which nodes run each fragment, and on which partitions.
 */
#ifndef COLOCATE_EXPLAIN_MAPPING_H
#define COLOCATE_EXPLAIN_MAPPING_H

#include "base/util/utility_call.h"
#include "query/executor/exchange.h"

struct ExplainState;

/* Does nothing unless the EXPLAIN that is running has the option. */
extern void explain_mapping(ExchangeState *exchange, struct ExplainState *es);

/* For hooks.c. */
extern void explain_mapping_utility(UtilityCall *call);

#endif
