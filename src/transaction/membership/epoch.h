/*
 * epoch.h
 *	  Lets transactions go on while placement changes under them, and ends those
 *	  that a failover has overtaken.
 */
#ifndef COLOCATE_EPOCH_H
#define COLOCATE_EPOCH_H

#include "base/util/node_set.h"
#include "network/link/protocol.h"

extern void epoch_init(void);

/* Happens by itself when a zone or table is first looked up. */
extern void epoch_pin(void);

/* Pins the epoch of another transaction, which must keep its own pin until then. */
extern void epoch_adopt(int64 epoch);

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

/* See upcalls.h. */
extern void epoch_use_placement(void);
extern void epoch_admit_request(const RequestTrailer *request);

#endif
