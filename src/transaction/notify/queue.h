/*
 * queue.h
 *	  Puts notifications into PostgreSQL's own queue.
 */
#ifndef COLOCATE_QUEUE_H
#define COLOCATE_QUEUE_H

#include "nodes/pg_list.h"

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
