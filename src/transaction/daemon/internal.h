/*
 * internal.h
 *	  What the files of daemon/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DAEMON_INTERNAL_H
#define COLOCATE_DAEMON_INTERNAL_H

#include "transaction/daemon/daemon.h"

/* --- launcher.c: The process that starts the worker of each database that belongs to a cluster. */

extern void launcher_init(void);

/* --- lock_holders.c */

extern bool lock_holders_exist(Oid database);

/* Does that in each database whose lease has run out.  Returns when the next one may. */
extern Moment lock_holders_end_unleased(void);

/* --- origin.c */

/* Shows the other backends for which session this one works. */
extern void origin_publish(const Origin *origin);
extern void origin_withdraw(void);

/* --- shared.c */

extern void shared_init(void);

extern Identities *shared_identities(bool make);

/* --- worker.c */

extern void worker_init(void);

/* Keeps the launcher from starting a database's worker, until it is woken. */
extern void worker_unwant(Oid database);

#endif
