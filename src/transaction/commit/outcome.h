/*
 * outcome.h
 *	  Asks nodes what has become of two-phase commits there.
 */
#ifndef COLOCATE_OUTCOME_H
#define COLOCATE_OUTCOME_H

#include "base/catalog/catalog_cache.h"
#include "transaction/commit/branch.h"

/* A node that has answered, and is neither committed nor running, has no trace of it. */
typedef struct Outcome
{
	NodeSet unheeded; /* by this node when it asked */
	NodeSet answered;
	NodeSet informed; /* have recorded every fence that this node has */
	NodeSet committed;
	NodeSet noted; /* and are not fenced */
	NodeSet running;
	NodeSet given_up; /* will never commit it on the word of a node that this one does not heed */
	bool written_off; /* the others do not heed this node about it */
	bool attended;	  /* the backend that began it still waits for its completion */
} Outcome;

extern void outcome_init(void);

/* Those of a transaction's nodes whose word about it does not count any more, and never will. */
extern NodeSet unheeded_nodes(const GlobalXact *global);

/* Rises with every fence that this node records, after which it heeds fewer notes. */
extern int64 recorded_fences(const Cluster *cluster);

/* An Outcome for each GlobalXact, from those of the nodes that can be reached. */
extern Outcome *outcomes_ask(NodeSet nodes, List *globals);

/*
 * Appends the ids of the branches that the nodes have, and returns the nodes that
 * have not said, as fenced ones never do.
 */
extern NodeSet unfinished_ask(NodeSet nodes, StringInfo ids);
extern bool is_unfinished(StringInfo ids, uint64 id);

#endif
