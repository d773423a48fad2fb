/*
 * failover.h
 *	  Fencing a lost node, and taking it back.
 *
 * A member serves in a *term*, and fencing it ends that term.  The steps are these:
 *
 * 1. Somebody ends the term.  With etcd that is the lease keeper (lease_keeper.c) of a node whose
 *    heartbeat process (heartbeat.c) finds it silent.  An operator can too (fence_node.c).
 *
 * 2. The nodes tell each other, and each records the fence once the fenced node must have stopped
 *    serving (gossip.c).
 *
 * 3. When all have recorded it, backups take over (failover.c).
 *
 * 4. When the node answers again, it gets a new term (rejoin.c) and the DDL that it has missed
 *    (catch_up.c).  Ordinary moves then copy its stale replicas.
 *
 * problems.c tells the operator what is in the way.  docs/protocols.md has the argument for the
 * whole.
 */
#ifndef COLOCATE_FAILOVER_H
#define COLOCATE_FAILOVER_H

#include "base/catalog/catalog.h"
#include "base/util/clock.h"
#include "base/util/node_set.h"

/* --- failover.c: Goes on without fenced nodes. */

/* Whether a fence has yet to take effect on the replicas.  No move starts meanwhile. */
extern bool failover_is_due(void);

/* Whether a fenced node, after the failover, is still the only one with some rows of the zone. */
extern bool has_last_copy(const Zone *zone, int node);

/* The name of a fenced node's transaction that keeps the DDL lock here, or NULL. */
extern const char *lost_ddl_transaction(void);

/* --- gossip.c: Spreads the news that a node's term has ended, and records it. */

/* What one round has shown.  Each set is part of the first. */
typedef struct Gossip
{
	NodeSet answered;
	NodeSet in_step;   /* have recorded every fence that this node has */
	NodeSet in_term;   /* are in a term that neither they nor this node know to have ended */
	NodeSet fit;	   /* serve, and have room to write */
	NodeSet in_doubt;  /* have a branch that they must ask about before anyone is taken back */
	NodeSet promised;  /* have given the promise that was asked for */
	NodeSet gone_back; /* have been put back from an older copy of their data */
	NodeSet ready;	   /* are fenced, and could come back now */
	Moment asked;	   /* a moment before any promise was given */
	int promise_ms;	   /* the shortest of those that were given */
} Gossip;

/*
 * Exchanges a message with those of the members that answer in time.  Unless
 * "promise_ms" is zero, asks each not to record a fence of this node for that long, or
 * for its own colocate.lease_timeout if that is less, which is all it waits after a restart.
 */
extern Gossip gossip(NodeSet members, int promise_ms);

/* --- problems.c: What keeps a node from serving, or failover from working. */

/* Returns a sentence for the operator, or NULL.  For another node it is what that has last said. */
extern const char *node_problem(int node);

/* --- rejoin.c: Takes a fenced node back, for a new term. */

/*
 * Tells the fenced nodes that they are, and takes one back if it can.  Returns whether
 * it has.  One that has gone back with the last copy of a partition must be named.
 */
extern bool rejoin_step(NodeSet loss_accepted);

/* For an operator, when all members are fenced: gives this one a new term, with what it has. */
extern void rejoin_alone(void);

#endif
