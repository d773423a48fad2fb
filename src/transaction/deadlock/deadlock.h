/*
 * deadlock.h
 *	  Lock waits and deadlocks across nodes.
 */
#ifndef COLOCATE_DEADLOCK_H
#define COLOCATE_DEADLOCK_H

#include "nodes/pg_list.h"
#include "storage/lock.h"

#include "network/link/link.h"

/* What holds the lock, or is ahead in its queue: a backend or a prepared transaction. */
typedef struct Blocker
{
	int pid;
	TransactionId prepared;
	Origin origin; /* its pid is zero for a prepared transaction that no session is going to end */
} Blocker;

/* The waiter is one of the locks, and is not granted. */
extern List *blockers_of(const LockInstanceData *waiter, const LockData *locks);

#endif
