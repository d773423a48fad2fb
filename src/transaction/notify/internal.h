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

#endif
