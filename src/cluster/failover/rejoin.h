/*
 * rejoin.h
 *	  Takes a fenced node back, for a new term.
 */
#ifndef COLOCATE_REJOIN_H
#define COLOCATE_REJOIN_H

#include "base/catalog/catalog_cache.h"

extern void rejoin_init(void);

/*
 * Tells the fenced nodes that they are, and takes one back if it can.  Returns whether
 * it has.  One that has gone back with the last copy of a partition must be named.
 */
extern bool rejoin_step(NodeSet loss_accepted);

/* For an operator, when all members are fenced: gives this one a new term, with what it has. */
extern void rejoin_alone(void);

/* For a fenced node, after the failover. */
extern bool has_last_copy(const Zone *zone, int node);

#endif
