/*
 * colocate.c
 *	  Loads the extension: each subsystem installs its own hooks and settings.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "advisory/advisory_calls.h"
#include "catalog/catalog_cache.h"
#include "cluster/init.h"
#include "compute/init.h"
#include "ddl/init.h"
#include "executor/executor_hooks.h"
#include "grammar/grammar.h"
#include "hooks.h"
#include "http/listener.h"
#include "maintenance/maintenance.h"
#include "monitor/init.h"
#include "notify/notify.h"
#include "planner/planner_hooks.h"
#include "schema/ddl_lock.h"
#include "sequence/init.h"
#include "storage/table_access.h"
#include "transaction/transaction.h"
#include "verify/verify.h"
#include "xact.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("colocate must be loaded when the server starts"),
				errhint("Add colocate to shared_preload_libraries and restart the server."));

	xact_init();
	catalog_init();
	transaction_init();
	notify_init();
	storage_init();
	executor_init();
	planner_init();
	ddl_lock_init();
	sequence_init();
	advisory_init();
	ddl_init();
	maintenance_init();
	cluster_init();
	verify_init();
	compute_init();
	monitor_init();
	listener_init();
	grammar_init();
	hooks_install();

	MarkGUCPrefixReserved("colocate");
}
