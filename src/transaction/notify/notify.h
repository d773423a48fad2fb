/*
 * notify.h
 *	  `LISTEN and NOTIFY across the cluster.
 */
#ifndef COLOCATE_NOTIFY_H
#define COLOCATE_NOTIFY_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "base/util/node_set.h"
#include "transaction/commit/commit.h"

/* --- delivery.c: Brings a transaction's notifications to the listeners of every node. */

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

/* --- gaps.c: Lets a node find out that notifications were committed without it. */

extern void gaps_init(void);

/* "self" is this node, since some callers have no transaction in which to look it up. */

/* Before a commit whose notifications these nodes will not get.  It is on disk at return. */
extern void gaps_begin(int self, NodeSet nodes);

/* When that transaction has ended.  Raises no error. */
extern void gaps_end(int self, NodeSet nodes);

/* Both at once, for a gap that shows only after the commit.  Raises no error. */
extern void gaps_add_late(int self, NodeSet nodes);

/* All that this node knows of gaps.  Reading of a new one here ends this node's listeners. */
extern void gaps_write(StringInfo out, int self);
extern void gaps_read(StringInfo in, int self);

/* The nodes that are not worth waiting for, as they have been silent and still are. */
extern NodeSet nodes_given_up(int self);

/* The node has shown a sign of life, which the heartbeat process may not have noticed yet. */
extern void gaps_note_alive(int self, int node);

/* --- listeners.c: Who listens on this server, and in which order transactions get to tell them. */

/* Channels are hashed to bits, so two sets may overlap without having a channel in common. */
#define CHANNEL_BITS 2048

typedef struct ChannelSet
{
	uint64 words[CHANNEL_BITS / 64];
} ChannelSet;

/* The backend of the session whose transaction notifies. */
typedef struct Sender
{
	int node;
	int pid;
} Sender;

/* Why a listener may have missed a notification. */
typedef enum MissReason
{
	MISS_NONE,
	MISS_UNFINISHED,
	MISS_UNREACHED,
	MISS_FENCE,
	MISS_CUT_OFF
} MissReason;

extern void listeners_init(void);

extern void channel_set_add(ChannelSet *set, const char *channel);

/* Enters this session as a listener to these channels, or withdraws it for NULL. */
extern void listener_publish(const ChannelSet *channels);

extern bool is_listener(int pid);
extern bool listeners_exist(void);

/* Ends the sessions of all listeners of this database.  Raises no error. */
extern void listeners_end(MissReason miss);

/* Ends those that the silence of other nodes may have cost a notification. */
extern void listeners_watch(void);

/*
 * Takes this backend's place in the order of delivery, for a transaction that is about to
 * commit.  Returns the number that this node proposes.
 */
extern uint64 turn_take(const ChannelSet *channels, Sender sender, bool own);

/* Another node has proposed a higher number. */
extern void turn_raise(uint64 number);

/* Waits for the earlier turns that a listener could hear too.  False if told to exit. */
extern bool turn_await(void);

/* Unless it is settled, by delivery or rollback, its listeners are ended.  Raises no error. */
extern void turn_end(bool settled);

/* How many turns on this server have ended without being settled. */
extern uint64 turns_lost(void);

/* After turn_end(), when the sender has also counted its last gap.  Raises no error. */
extern void sender_finish(void);

/* Waits until the senders on this node that have taken a turn by now have finished. */
extern void senders_await(void);

/* For hooks.c. */
extern void listeners_explain_ending(ErrorData *error);

#endif
