/*
 * gossip.h
 *	  Spreads the news that a node's term has ended, and records it.
 */
#ifndef COLOCATE_GOSSIP_H
#define COLOCATE_GOSSIP_H

#include "catalog/node_set.h"

/* What one round has shown.  Each set is part of the first. */
typedef struct Gossip
{
	NodeSet answered;
	NodeSet in_step; /* have recorded every fence that this node has */
	NodeSet current; /* have reached this node's epoch */
	NodeSet serving;
	NodeSet promised;
	NodeSet ready; /* are fenced, and could come back now */
} Gossip;

/* colocate.lease_timeout, in seconds. */
extern int lease_timeout;

extern void gossip_init(void);

/*
 * Exchanges news with those of the members that answer in time.  Unless
 * "promise_ms" is zero, asks each not to record a fence of this node for that long.
 */
extern Gossip gossip(NodeSet members, int promise_ms);

#endif
