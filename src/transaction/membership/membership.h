/*
 * membership.h
 *	  Whether this node may serve, and under which placement.
 *
 * The *epoch* is the version number of the members and the placement.  epoch.c keeps track of the
 * epochs that running transactions use, for the sake of moves and failovers.
 *
 * A node's *standing* is its right to serve.  cluster/failover/ finds out about leases and fences,
 * and stores the news through standing.c, where every statement reads it.
 *
 * A member's *term* begins when it joins or comes back, and a fence ends it.  A node is *condemned*
 * here as soon as this server has heard that its term has ended.  It is in Cluster.fenced only once
 * the fence is *recorded* in the catalog, which waits until its lease must have run out.
 */
#ifndef COLOCATE_MEMBERSHIP_H
#define COLOCATE_MEMBERSHIP_H

#include "base/util/node_set.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"

/* --- epoch.c
 * Lets transactions go on while placement changes under them, and ends those that a failover has
 * overtaken.
 */

/* Pins the present epoch, as the transaction's first lookup of a zone or table does by itself. */
extern void epoch_pin(void);

/* Pins the epoch of another transaction, which must keep its own pin until then. */
extern void epoch_adopt(int64 epoch);

/* Holds up every move until the transaction has ended, also once it is prepared. */
extern void epoch_pin_prepared(void);

/* For a caller that has no use any more for any zone, table or cut that it has had. */
extern void epoch_unpin(void);

/* Makes the next lookup see the latest placement. */
extern void epoch_begin_statement(void);

/* No statement on these nodes, now or later, works with an epoch older than the result. */
extern int64 epoch_horizon(NodeSet nodes);

/* Waits until a change that another node has committed has arrived here. */
extern void epoch_await(int64 epoch);

/* Raises an error if there has been a failover since this transaction began to use the cluster. */
extern void epoch_check(void);

/* The same before a commit, with the latest news. */
extern void epoch_recheck(void);

/*
 * Around the decision of a transaction that has row locks on other nodes.  The first raises
 * an error if they may be lost in a failover.  The second raises none.
 */
extern void epoch_begin_decision(void);
extern void epoch_end_decision(void);

/* For a failover: waits for such decisions, and refuses further ones until it has ended. */
extern void epoch_hold_decisions(NodeSet nodes);

/* --- standing.c
 * Whether this node may serve, and which nodes it takes to be fenced.
 *
 * These use shared memory, so every backend sees a change at once, with no invalidation.
 */

/* colocate.lease_timeout, in seconds. */
extern int lease_timeout;

#define LEASE_MS (lease_timeout * 1000)

/* Several waits must fit into one lease. */
#define LEASE_WAIT_MS (LEASE_MS / 5)

/* Why a node may not serve.  From VERDICT_UNCONFIRMED on, waiting may help. */
typedef enum Verdict
{
	VERDICT_GOOD,
	VERDICT_IMPOSTOR, /* a standby or a copy */
	VERDICT_GONE_BACK,
	VERDICT_FENCED,
	VERDICT_UNCONFIRMED,
	VERDICT_NO_LEASE
} Verdict;

extern Standing standing_get(void);

extern Verdict standing_verdict(void);
extern bool standing_is_good(void);

/* Raises an error unless this node may serve, now or after a short wait.  Cheap if it may. */
extern void standing_check(void);

/* The part of that which refuses a standby or a copy. */
extern void standing_check_identity(void);

/* Whether a node's present term has ended, as far as this node knows. */
extern bool node_is_condemned(int node);
extern NodeSet uncondemned_nodes(void);
extern void report_fenced(int node);

/* From now on, refuses the node's requests and makes it no promise. */
extern void standing_end_term(int node, int64 term);

/* The same for a node that is known, or vouched, to have stopped. */
extern void standing_force_fence(int node, int64 term);

/* Ends this server's backends that work for sessions of that node. */
extern void standing_evict_sessions(int node);

/* Promises not to record a fence of the node for that long, unless its term has ended. */
extern bool standing_promise(int node, int64 term, int milliseconds);

/* Lets this node serve until a little before start + milliseconds, or stops it at once. */
extern void standing_extend_lease(Moment start, int milliseconds);
extern void standing_drop_lease(void);

/* Lets it serve no longer than a lease that began now would. */
extern void standing_limit_lease(int milliseconds);

/*
 * Whether no fence can take effect without one of these nodes, in a cluster of that
 * many.  With etcd any node can be the only one left.
 */
extern bool is_in_every_majority(NodeSet nodes, int members);

/* What a peer has said of itself. */
extern void standing_store_peer(int node, EtcdUse etcd, int64 ended_term);

/* After each round of asking the peers whether this node has been fenced. */
extern void standing_store_round(int64 epoch, NodeSet heard, NodeSet silent, bool confirmed);

/* Whether a node's term is known to have ended.  Reads no catalog and raises no error. */
extern bool term_has_ended(int node, int64 term);

#endif
