/*
 * launcher.c
 *	  The process that starts the worker of each database that belongs to a cluster.
 *
 * It waits for no other node, so it also watches the leases for lock_holders.c.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "transaction/daemon/internal.h"

#define LAUNCHER_NAP_MS 1000

PGDLLEXPORT void colocate_launcher_main(Datum arg);

static bool
worker_runs(Oid database)
{
	DatabaseState *state = shared_find_database(database);

	return state != NULL && state->worker_latch != NULL;
}

/*
 * Returns when the worker has registered itself, or has found nothing to do.  Otherwise the
 * launcher's next round could start another.
 */
static void
launch_worker(Oid database)
{
	static bool warned;
	BackgroundWorker worker = process_describe("colocate worker", "colocate_worker_main");
	BackgroundWorkerHandle *handle;
	pid_t pid;

	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = ObjectIdGetDatum(database);
	if (!RegisterDynamicBackgroundWorker(&worker, &handle))
	{
		if (!warned)
			ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("could not start the colocate worker of database %u", database),
					errhint("Raise max_worker_processes."));
		warned = true;
		return;
	}
	warned = false;
	while (!worker_runs(database) && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
	{
		(void) lock_holders_end_unleased();
		process_nap(10);
	}
	pfree(handle);
}

/* The databases that accept connections, in the current memory context. */
static List *
list_databases(bool with_templates)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	TableScanDesc scan;
	HeapTuple row;
	Relation rel;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	rel = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(rel, 0, NULL);
	MemoryContextSwitchTo(caller);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(row);

		if (form->datallowconn && !database_is_invalid_form(form) &&
			(with_templates || !form->datistemplate))
			databases = lappend_oid(databases, form->oid);
	}
	table_endscan(scan);
	table_close(rel, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static void
launch_wanted_workers(void)
{
	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Oid database = shared->databases[i].database;
		List *databases;

		if (!shared->databases[i].worker_wanted || worker_runs(database) ||
			database_is_locked(database))
			continue;
		databases = list_databases(true);
		if (list_member_oid(databases, database))
			launch_worker(database);
		else
			worker_unwant(database);
		list_free(databases);
	}
}

void
colocate_launcher_main(Datum arg)
{
	List *databases;
	ListCell *cell;

	process_start(InvalidOid);
	shared->launcher_latch = MyLatch;
	MemoryContextSwitchTo(TopMemoryContext);

	/* Only a process that is connected to a database can tell whether it is in a cluster. */
	databases = list_databases(false);
	foreach (cell, databases)
		if (!database_is_locked(lfirst_oid(cell)))
			launch_worker(lfirst_oid(cell));

	for (;;)
	{
		long until_lapse;

		launch_wanted_workers();
		until_lapse = milliseconds_until(lock_holders_end_unleased());
		process_nap(Min(until_lapse, LAUNCHER_NAP_MS));
	}
}

void
launcher_init(void)
{
	BackgroundWorker launcher = process_describe("colocate launcher", "colocate_launcher_main");

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}
