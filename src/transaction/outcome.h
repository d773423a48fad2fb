/*
 * outcome.h
 *	  Asks nodes what has become of two-phase commits there.
 */
#ifndef COLOCATE_OUTCOME_H
#define COLOCATE_OUTCOME_H

#include "transaction/branch.h"

/* A node that has answered, and is neither committed nor running, has no trace of it. */
typedef struct Outcome
{
	NodeSet answered;
	NodeSet committed;
	NodeSet running;
	NodeSet given_up; /* will not commit it on its coordinator's word, whatever happens */
} Outcome;

extern void outcome_init(void);

/* An Outcome for each GlobalXact, from those of the nodes that take part in it. */
extern Outcome *outcomes_ask(NodeSet nodes, List *globals);

#endif
