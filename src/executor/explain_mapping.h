/*
 * explain_mapping.h
 *	  EXPLAIN (MAPPING): which nodes run each fragment, and on which partitions.
 */
#ifndef COLOCATE_EXPLAIN_MAPPING_H
#define COLOCATE_EXPLAIN_MAPPING_H

#include "executor/exchange.h"

struct ExplainState;

extern void explain_mapping_init(void);

/* Does nothing unless the EXPLAIN that is running has the option. */
extern void explain_mapping(ExchangeState *exchange, struct ExplainState *es);

#endif
