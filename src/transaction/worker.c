/*
 * worker.c
 *	  The background worker of each database that belongs to a cluster, and its aides.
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

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "remote/link.h"
#include "remote/link_open.h"
#include "remote/slots.h"
#include "transaction/process.h"
#include "transaction/shared.h"
#include "transaction/worker.h"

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

typedef struct Aide
{
	const char *name;
	bool (*wanted)(void);
	bool (*task)(void);
	int rest_ms;
} Aide;

static Task tasks[MAX_TASKS];
static int task_count;

static Aide aides[MAX_AIDES];
static int aide_count;

static Moment links_last_used;
static bool retired;

PGDLLEXPORT void colocate_worker_main(Datum arg);
PGDLLEXPORT void colocate_aide_main(Datum arg);

void
worker_register_task(void (*task)(void), int interval_ms)
{
	if (task_count == MAX_TASKS)
		elog(ERROR, "too many worker tasks");
	tasks[task_count++] = (Task){task, interval_ms};
}

void
worker_register_aide(const char *name, bool (*wanted)(void), bool (*task)(void), int rest_ms)
{
	if (aide_count == MAX_AIDES)
		elog(ERROR, "too many aides");
	aides[aide_count++] = (Aide){name, wanted, task, rest_ms};
}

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
worker_wake_aides(void)
{
	DatabaseState *state = shared_lock(LW_SHARED);

	for (int i = 0; i < MAX_AIDES; i++)
		if (state->aide_latches[i] != NULL)
			SetLatch(state->aide_latches[i]);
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
	/* Every transaction on a link comes here, so this looks without the lock. */
	DatabaseState *state = shared_find_database(MyDatabaseId);

	if (state != NULL && state->worker_latch != NULL)
		return;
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
leave_post(int code, Datum arg)
{
	shared_lock(LW_EXCLUSIVE)->worker_latch = NULL;
	shared_unlock();
}

static bool
take_post(void)
{
	DatabaseState *state = shared_lock(LW_EXCLUSIVE);
	bool vacant = state->worker_latch == NULL;

	if (vacant)
	{
		state->worker_latch = MyLatch;
		state->worker_wanted = true;
		on_shmem_exit(leave_post, 0);
	}
	shared_unlock();
	return vacant;
}

/* Says once why not, where every task would fail again and again. */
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

	/* DROP EXTENSION locks this first too, and then the catalog's tables in an order of its own. */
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
	if (in_cluster() && !take_post())
		return;

	while (!retired && in_cluster())
	{
		if (database_is_claimed(MyDatabaseId))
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

/* Aides */

static int my_aide;
static bool aide_is_wanted = true;
static bool aide_has_more;

static void
launch_aides(void)
{
	DatabaseState *state = shared_find_database(MyDatabaseId);

	for (int i = 0; i < aide_count; i++)
	{
		BackgroundWorker process = process_describe(aides[i].name, "colocate_aide_main");

		if (state->aide_latches[i] != NULL || !aides[i].wanted())
			continue;
		process.bgw_restart_time = BGW_NEVER_RESTART;
		process.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
		process.bgw_extra[0] = (char) i;
		if (!RegisterDynamicBackgroundWorker(&process, NULL))
			ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("could not start the %s", aides[i].name),
					errhint("Raise max_worker_processes."));
	}
}

/* Returns whether it was so before. */
static bool
set_aide_runs(bool runs)
{
	DatabaseState *state;
	bool before = runs;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(MyDatabaseId);
	if (state != NULL)
	{
		before = state->aide_latches[my_aide] != NULL;
		if (before != runs)
			state->aide_latches[my_aide] = runs ? MyLatch : NULL;
	}
	shared_unlock();
	return before;
}

static void
aide_leaves(int code, Datum arg)
{
	set_aide_runs(false);
}

static void
run_aide_task(void)
{
	aide_is_wanted = aides[my_aide].wanted();
	aide_has_more = aide_is_wanted && aides[my_aide].task();
}

void
colocate_aide_main(Datum arg)
{
	Task task = {run_aide_task};

	my_aide = (unsigned char) MyBgworkerEntry->bgw_extra[0];
	process_start(DatumGetObjectId(arg));
	if (set_aide_runs(true))
		return;
	on_shmem_exit(aide_leaves, 0);

	while (aide_is_wanted && in_cluster() && !database_is_claimed(MyDatabaseId))
	{
		aide_has_more = false;
		if (task.due <= steady_clock())
			run_task(&task);
		pgstat_report_stat(false);
		process_nap(aide_has_more ? 0 : aides[my_aide].rest_ms);
	}
}

void
worker_init(void)
{
	worker_register_task(launch_aides, 0);
}
