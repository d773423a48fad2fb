/*
 * lock_holders.h
 *	  Ends the sessions that hold advisory locks, before the cluster can go on without their node.
 */
#ifndef COLOCATE_LOCK_HOLDERS_H
#define COLOCATE_LOCK_HOLDERS_H

#include "nodes/pg_list.h"
#include "storage/lock.h"

#include "base/util/clock.h"

/* The last field of an advisory lock's tag tells the form of its key. */
#define ADVISORY_KEY_INT8 1
#define ADVISORY_KEY_INT4_PAIR 2

/* Is added to that for a lock of one node alone, which then conflicts with no user's. */
#define ADVISORY_KEY_LOCAL 4

/* The same on every node.  It has no padding, so it can be sent as bytes. */
typedef struct AdvisoryLock
{
	uint32 high;
	uint32 low;
	uint16 form;
	uint16 mode; /* ShareLock or ExclusiveLock */
} AdvisoryLock;

static inline bool
advisory_lock_spans_cluster(const AdvisoryLock *lock)
{
	return lock->form == ADVISORY_KEY_INT8 || lock->form == ADVISORY_KEY_INT4_PAIR;
}

/* Reads an entry of the lock table.  Returns whether it is a held lock that spans the cluster. */
extern bool advisory_lock_from_tag(const LOCKTAG *tag, LOCKMASK held, AdvisoryLock *lock);

/* The AdvisoryLocks that a process holds across the cluster, each in its stronger mode. */
extern List *advisory_locks_of(PGPROC *process);

extern bool lock_holders_exist(Oid database);

/* When this returns, no holder in the database will begin another statement.  Raises no error. */
extern void lock_holders_end(Oid database);

/* Does that in each database whose lease has run out.  Returns when the next one may. */
extern Moment lock_holders_end_unleased(void);

/* Ends this session if it is a holder and the lease has run out. */
extern void lock_holder_check_lease(void);

#endif
