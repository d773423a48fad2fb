/*
 * notifications.h
 *	  The notifications of the current transaction, until it ends.
 */
#ifndef COLOCATE_NOTIFICATIONS_H
#define COLOCATE_NOTIFICATIONS_H

#include "nodes/pg_list.h"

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

#endif
