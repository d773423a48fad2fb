/*
 * worker.c
 *	  The background worker of each database that belongs to a cluster, and its services.
 *
 * DROP DATABASE and its like lock the database, and then wait a few seconds for
 * other sessions to leave.  A worker leaves when it sees that lock, and closes
 * its links when it is idle, so it is in nobody's way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/daemon/internal.h"

#define MAX_TASKS 16
#define LINK_IDLE_MS 1500

/* After an error, a task rests this long, so that it cannot flood the log. */
#define ERROR_PAUSE_MS 1000

typedef struct Task
{
	void (*run)(void);
	int interval_ms;
	Moment due;
} Task;

typedef struct Service
{
	const char *name;
	bool (*wanted)(void);
	bool (*task)(void);
	int rest_ms;
} Service;

static Task tasks[MAX_TASKS];
static int task_count;

static Service services[MAX_SERVICES];
static int service_count;

static Moment links_last_used;
static bool retired;

PGDLLEXPORT void colocate_worker_main(Datum arg);
PGDLLEXPORT void colocate_service_main(Datum arg);

void
worker_register_task(void (*task)(void), int interval_ms)
{
	if (task_count == MAX_TASKS)
		elog(ERROR, "too many worker tasks");
	tasks[task_count++] = (Task){task, interval_ms};
}

void
worker_register_service(const char *name, bool (*wanted)(void), bool (*task)(void), int rest_ms)
{
	if (service_count == MAX_SERVICES)
		elog(ERROR, "too many services");
	services[service_count++] = (Service){name, wanted, task, rest_ms};
}

/*
 * The flag is set before the latch, so the launcher finds it when it wakes.  If the worker exits
 * for DROP DATABASE before it sees its latch, the flag remains, and the launcher's next round
 * starts another.  A latch is part of a PGPROC, so setting that of a process that has just exited
 * wakes its successor at worst.
 */
void
worker_wake(void)
{
	DatabaseState *state;
	Latch *latch = shared->launcher_latch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(MyDatabaseId);
	if (state != NULL)
	{
		state->worker_wanted = true;
		if (state->worker_latch != NULL)
			latch = state->worker_latch;
	}
	shared_unlock();
	if (latch != NULL)
		SetLatch(latch);
}

void
worker_wake_services(void)
{
	DatabaseState *state = shared_lock(LW_SHARED);

	for (int i = 0; i < MAX_SERVICES; i++)
		if (state->service_latches[i] != NULL)
			SetLatch(state->service_latches[i]);
	shared_unlock();
}

void
worker_retire(void)
{
	retired = true;
}

void
worker_ensure(void)
{
	/* Every transaction on a link comes here, so this reads without the lock. */
	DatabaseState *state = shared_find_database(MyDatabaseId);

	if (state != NULL && state->worker_latch != NULL)
		return;

	/* This makes the entry, which worker_wake() cannot, as it must raise no error. */
	shared_lock(LW_SHARED);
	shared_unlock();
	worker_wake();
}

void
worker_unwant(Oid database)
{
	DatabaseState *state;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(database);
	if (state != NULL)
		state->worker_wanted = state->standing.has_peers = false;
	shared_unlock();
	slots_release(database);
}

static bool
in_cluster(void)
{
	bool member;

	StartTransactionCommand();
	member = catalog_ready();
	CommitTransactionCommand();
	return member;
}

static void
unregister_worker(int code, Datum arg)
{
	shared_lock(LW_EXCLUSIVE)->worker_latch = NULL;
	shared_unlock();
}

/* Returns false if the database has a worker already.  Recovery relies on there being only one. */
static bool
register_worker(void)
{
	DatabaseState *state = shared_lock(LW_EXCLUSIVE);
	bool vacant = state->worker_latch == NULL;

	if (vacant)
	{
		state->worker_latch = MyLatch;
		state->worker_wanted = true;
		on_shmem_exit(unregister_worker, 0);
	}
	shared_unlock();
	return vacant;
}

/*
 * While the library and the extension differ in version, every task would fail.  This warns once
 * instead.
 */
static bool
can_work(void)
{
	static bool could = true;
	bool can = !catalog_ready() || versions_match();

	if (could && !can)
		report_version_mismatch(WARNING);
	could = can;
	return can;
}

static void
do_task(void *task)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);

	/*
	 * DROP EXTENSION locks the extension, and then the catalog's tables in an order of its own.  A
	 * task that began with one of the tables could deadlock with it.
	 */
	if (OidIsValid(extension))
		LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	if (can_work())
		((Task *) task)->run();
	if (links_origin() != NULL)
		links_last_used = steady_clock();
}

static void
run_task(Task *task)
{
	task->due = after_milliseconds(task->interval_ms);
	if (!process_run_transaction(do_task, task))
		task->due = after_milliseconds(Max(task->interval_ms, ERROR_PAUSE_MS));
}

void
colocate_worker_main(Datum arg)
{
	process_start(DatumGetObjectId(arg));
	if (in_cluster() && !register_worker())
		return;

	while (!retired && in_cluster())
	{
		if (database_is_locked(MyDatabaseId))
			return;
		for (Task *task = tasks; task < tasks + task_count; task++)
			if (!retired && task->due <= steady_clock())
				run_task(task);

		if (has_lasted(links_last_used, LINK_IDLE_MS))
			foreach_link (link)
				link_close(link, "It was idle.");
		pgstat_report_stat(false);
		process_nap(Min(Max(DeadlockTimeout / 5, 20), 200));
	}
	worker_unwant(MyDatabaseId);
}

/* Services */

static int my_service;
static bool service_is_wanted = true;
static bool service_has_more;

static void
launch_services(void)
{
	DatabaseState *state = shared_find_database(MyDatabaseId);

	for (int i = 0; i < service_count; i++)
	{
		BackgroundWorker process = process_describe(services[i].name, "colocate_service_main");

		if (state->service_latches[i] != NULL || !services[i].wanted())
			continue;
		process.bgw_restart_time = BGW_NEVER_RESTART;
		process.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
		process.bgw_extra[0] = (char) i;
		if (!RegisterDynamicBackgroundWorker(&process, NULL))
			ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("could not start the %s", services[i].name),
					errhint("Raise max_worker_processes."));
	}
}

/*
 * Returns whether it ran before.  The worker may start a service twice before the first has come
 * here.
 */
static bool
set_service_runs(bool runs)
{
	DatabaseState *state;
	bool before = runs;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(MyDatabaseId);
	if (state != NULL)
	{
		before = state->service_latches[my_service] != NULL;
		if (before != runs)
			state->service_latches[my_service] = runs ? MyLatch : NULL;
	}
	shared_unlock();
	return before;
}

static void
service_leaves(int code, Datum arg)
{
	set_service_runs(false);
}

static void
run_service_task(void)
{
	service_is_wanted = services[my_service].wanted();
	service_has_more = service_is_wanted && services[my_service].task();
}

void
colocate_service_main(Datum arg)
{
	Task task = {run_service_task};

	my_service = (unsigned char) MyBgworkerEntry->bgw_extra[0];
	process_start(DatumGetObjectId(arg));
	if (set_service_runs(true))
		return;
	on_shmem_exit(service_leaves, 0);

	while (service_is_wanted && in_cluster() && !database_is_locked(MyDatabaseId))
	{
		service_has_more = false;
		if (task.due <= steady_clock())
			run_task(&task);
		pgstat_report_stat(false);
		process_nap(service_has_more ? 0 : services[my_service].rest_ms);
	}
}

void
worker_init(void)
{
	worker_register_task(launch_services, 0);
}
