/*
 * internal.h
 *	  What the files of advisory/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_ADVISORY_INTERNAL_H
#define COLOCATE_ADVISORY_INTERNAL_H

#include "transaction/advisory/advisory.h"
#include "transaction/daemon/daemon.h"

/* --- acquire.c: Takes and releases advisory locks for the session, wherever its code runs. */

/* These behave as PostgreSQL's functions do, and are just those where there are no other nodes. */
extern bool advisory_acquire(const AdvisoryLock *lock, bool for_session, bool waits);
extern bool advisory_release(const AdvisoryLock *lock);
extern void advisory_release_all(void);

/* --- advisory_calls.c: Stands in for PostgreSQL's functions for advisory locks. */

extern void advisory_init(void);

#endif
