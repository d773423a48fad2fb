/*
 * worker.h
 *	  The background worker of a database that has the extension.
 */
#ifndef COLOCATE_WORKER_H
#define COLOCATE_WORKER_H

extern void worker_init(void);

/*
 * Called at load time.  The task runs as a superuser in a transaction of its
 * own, and may send requests.  Its errors are logged.  Recovery waits for it,
 * so it must be brief.
 */
extern void worker_register_task(void (*task)(void), int interval_ms);

/*
 * Called at load time.  A service is a process for a task that cannot wait for the
 * worker's, or would hold them up.  It runs while "wanted" says so, which must be
 * cheap.  It rests between two runs of the task unless that returns true.
 */
extern void worker_register_service(const char *name, bool (*wanted)(void), bool (*task)(void),
									int rest_ms);

/* Starts this database's worker unless it runs. */
extern void worker_ensure(void);

/* Makes it look for orphans at once.  Raises no error. */
extern void worker_wake(void);

/* Cuts short the rest of those that run. */
extern void worker_wake_services(void);

/* For a task: ends the worker, which is not started again until it is woken. */
extern void worker_retire(void);

/* Keeps the launcher from starting a database's worker, until it is woken. */
extern void worker_unwant(Oid database);

#endif
