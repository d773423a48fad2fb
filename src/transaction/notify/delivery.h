/*
 * delivery.h
 *	  Brings a transaction's notifications to the listeners of every node.
 */
#ifndef COLOCATE_DELIVERY_H
#define COLOCATE_DELIVERY_H

#include "nodes/pg_list.h"

#include "transaction/commit/commit.h"

extern void delivery_init(void);

/* Whether this database is or was a node with peers.  Otherwise PostgreSQL does it all. */
extern bool delivery_is_needed(void);

/* Before the commit, completes the work on other nodes, which may yet send notifications. */
extern void delivery_finish_work(void);

/* Then tells all nodes of the Notifications. */
extern void delivery_announce(List *notifications);

/* Called as a transaction aborts, before its work on other nodes is rolled back. */
extern void delivery_withdraw(void);

/* Called as every transaction ends.  Raises no error. */
extern void delivery_conclude(CommitOutcome outcome);

/* Whether all that this transaction does is to deliver another node's notifications. */
extern bool delivering_for_peer(void);

/* For a LISTEN.  Waits for the senders on the other nodes, and reads the gaps that they left. */
extern void delivery_greet(void);

/* See upcalls.h. */
extern void delivery_note_unheard_commit(NodeSet nodes, bool done);

#endif
