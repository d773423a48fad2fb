/*
 * process.h
 *	  What the extension's background processes have in common.
 */
#ifndef COLOCATE_PROCESS_H
#define COLOCATE_PROCESS_H

#include "postmaster/bgworker.h"

extern BackgroundWorker process_describe(const char *name, const char *function);

/* Connects as a superuser; for InvalidOid, to no database. */
extern void process_start(Oid database);
extern void process_start_in(const char *database);

/* Runs a function in a transaction of its own.  Logs its error, and then returns false. */
extern bool process_run_transaction(void (*work)(void *), void *arg);

/*
 * For a transaction that only keeps books, and writes nobody's rows.  A synchronous
 * standby that is away would otherwise stop the worker, and with it every failover.
 */
extern void process_commit_without_standby(void);

/* Keeps up with invalidations and settings.  Called between transactions. */
extern void process_catch_up(void);

/* Sleeps, or less if the latch is set, and catches up. */
extern void process_nap(long milliseconds);

/* Whether to make way for something, such as DROP DATABASE, that wants the database to itself. */
extern bool database_is_claimed(Oid database);

#endif
