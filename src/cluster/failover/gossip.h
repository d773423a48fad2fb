/*
 * gossip.h
 *	  Spreads the news that a node's term has ended, and records it.
 */
#ifndef COLOCATE_GOSSIP_H
#define COLOCATE_GOSSIP_H

#include "base/util/clock.h"
#include "base/util/node_set.h"

/* What one round has shown.  Each set is part of the first. */
typedef struct Gossip
{
	NodeSet answered;
	NodeSet in_step;  /* have recorded every fence that this node has */
	NodeSet in_term;  /* are in a term that neither they nor this node know to have ended */
	NodeSet fit;	  /* serve, and have room to write */
	NodeSet in_doubt; /* have a branch that they must ask about before anyone is taken back */
	NodeSet promised;
	NodeSet gone_back;
	NodeSet ready; /* are fenced, and could come back now */
	Moment asked;
	int promise_ms; /* the shortest of those that were given */
} Gossip;

extern void gossip_init(void);

/*
 * Exchanges news with those of the members that answer in time.  Unless
 * "promise_ms" is zero, asks each not to record a fence of this node for that long, or
 * for its own colocate.lease_timeout if that is less, which is all it waits after a restart.
 */
extern Gossip gossip(NodeSet members, int promise_ms);

#endif
