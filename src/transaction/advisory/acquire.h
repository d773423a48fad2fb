/*
 * acquire.h
 *	  Takes and releases advisory locks for the session, wherever its code runs.
 */
#ifndef COLOCATE_ACQUIRE_H
#define COLOCATE_ACQUIRE_H

#include "transaction/daemon/lock_holders.h"

/* These behave as PostgreSQL's functions do, and are just those where there are no other nodes. */
extern bool advisory_acquire(const AdvisoryLock *lock, bool for_session, bool waits);
extern bool advisory_release(const AdvisoryLock *lock);
extern void advisory_release_all(void);

#endif
