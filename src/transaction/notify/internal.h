/*
 * internal.h
 *	  What the files of notify/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_NOTIFY_INTERNAL_H
#define COLOCATE_NOTIFY_INTERNAL_H

#include "nodes/pg_list.h"

#include "base/util/utility_call.h"
#include "transaction/commit/commit.h"
#include "transaction/notify/notify.h"

/* --- channels.c
 * Follows which channels this session listens to, as PostgreSQL tells no other process.
 */

/* After a LISTEN or an UNLISTEN.  The channel of UNLISTEN * is NULL. */
extern void channels_note(bool listens, const char *channel);

/* The names, as of the last commit. */
extern List *channels_list(void);

extern void channels_abort_subtransaction(SubTransactionId id);

/* Before the commit, makes the session known as a listener to the new ones too. */
extern void channels_pre_commit(void);

/* Raises no error. */
extern void channels_end_transaction(bool committed);

/* --- notifications.c: The notifications of the current transaction, until it ends. */

typedef struct Notification
{
	int level; /* of the savepoint that would take it back */
	const char *channel;
	const char *payload;
} Notification;

/* Copies the strings, unless the transaction has that notification already. */
extern void notifications_add(int level, const char *channel, const char *payload);

/* The subtransaction at this level has ended. */
extern void notifications_end_level(int level, bool committed);

extern bool notifications_exist(void);

/* Returns all Notifications in order, and starts anew.  They last as long as the transaction. */
extern List *notifications_take(void);

/* Starts anew, as the transaction's memory is about to go. */
extern void notifications_forget(void);

/* --- notify.c: LISTEN and NOTIFY across the cluster. */

extern void notify_init(void);

/* Before the commit: has the other nodes keep the notifications until they hear the outcome. */
extern void notify_announce(void);
extern void notify_check_prepare(void);
extern void notify_stop_collecting(void);

/*
 * Delivers or drops them.  The outcome holds for the other nodes only if the transaction had an
 * id here.  Raises no error.
 */
extern void notify_conclude(CommitOutcome outcome);

/* For hooks.c. */
extern void notify_utility(UtilityCall *call);

/* The two ends of a link, which carries a request's notifications to the session's backend. */
extern void notify_end_request(void);
extern void notify_receive(int level, const char *channel, const char *payload);

/* --- queue.c: Puts notifications into PostgreSQL's own queue. */

/* Gives PostgreSQL these Notifications, as if the transaction had sent them just now. */
extern void queue_pass_on(List *notifications);

/* Raises PostgreSQL's error if its queue has no room for them. */
extern void queue_check_room(List *notifications);

/*
 * Puts them into the queue, as from that process, when this backend's transaction has just
 * committed.  It must have an id.  Raises no error, but logs it and returns false.
 */
extern bool queue_append(List *notifications, int pid);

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

/* For a LISTEN.  Waits for the senders on the other nodes, and reads the gaps that they left.
 * Returns the nodes for listener_doubt(). */
extern NodeSet delivery_greet(void);

/* See upcalls.h. */
extern void delivery_note_unheard_commit(NodeSet nodes, bool done);

/* --- gaps.c: Lets a node find out that notifications were committed without it. */

extern void gaps_init(void);

/* "self" is this node, since some callers have no transaction in which to look it up. */

/* Before a commit whose notifications these nodes will not get.  It is on disk at return. */
extern void gaps_begin(int self, NodeSet nodes);

/* When that transaction has ended.  Raises no error. */
extern void gaps_end(int self, NodeSet nodes);

/* This node's term and turns_lost(), as they were before a session greeted the other nodes. */
typedef struct Greeting
{
	int64 term;
	uint64 lost_turns;
} Greeting;

/* Returns those of the unanswered nodes on which a sender may commit unheard and leave no gap. */
extern NodeSet gaps_note_greeting(int self, Greeting greeting, NodeSet answered,
								  NodeSet unanswered);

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

extern void listeners_init(void);

extern void channel_set_add(ChannelSet *set, const char *channel);

/* Enters this session as a listener to these channels, or withdraws it for NULL. */
extern void listener_publish(const ChannelSet *channels);

/*
 * This listener may miss a commit on one of these nodes, and nothing would show it.  It hears the
 * other nodes while those are away, and is ended when one of them answers again or is fenced.
 */
extern void listener_doubt(NodeSet nodes);

extern bool is_listener(int pid);
extern bool listeners_exist(void);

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

/* After turn_end(), when the other nodes have delivered too.  Raises no error. */
extern void sender_finish(void);

/*
 * Waits until the senders on this node that have taken a turn by now have finished.  Returns false
 * if it has given up on one, which may still commit.
 */
extern bool senders_await(void);

/* For hooks.c. */
extern void listeners_explain_ending(ErrorData *error);

#endif
