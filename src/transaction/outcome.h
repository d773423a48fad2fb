/*
 * outcome.h
 *	  Asks nodes what has become of two-phase commits there.
 */
#ifndef COLOCATE_OUTCOME_H
#define COLOCATE_OUTCOME_H

#include "transaction/branch.h"

/* A node that has answered and is in neither other set has no trace of the transaction. */
typedef struct Outcome
{
	NodeSet answered;
	NodeSet committed;
	NodeSet running;
} Outcome;

extern void outcome_init(void);

/* An Outcome for each GlobalXact, from those of the nodes that take part in it. */
extern Outcome *outcomes_ask(NodeSet nodes, List *globals);

#endif
