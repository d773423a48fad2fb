/*
 * colocate.c
 *	  Loads the extension: each subsystem installs its own hooks and settings.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "backup/init.h"
#include "catalog/catalog_cache.h"
#include "cluster/etcd.h"
#include "cluster/failover.h"
#include "cluster/gossip.h"
#include "cluster/leaf_sizes.h"
#include "cluster/moves.h"
#include "cluster/rebalance.h"
#include "cluster/sentinel.h"
#include "cluster/size_functions.h"
#include "cluster/verify.h"
#include "compute/compute.h"
#include "ddl/maintenance.h"
#include "ddl/sequence.h"
#include "ddl/table_ddl.h"
#include "ddl/utility.h"
#include "executor/executor_hooks.h"
#include "executor/explain_mapping.h"
#include "grammar/grammar.h"
#include "monitor/statements.h"
#include "planner/planner_hooks.h"
#include "storage/table_access.h"
#include "transaction/transaction.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("colocate must be loaded when the server starts"),
				errhint("Add colocate to shared_preload_libraries and restart the server."));

	catalog_init();
	transaction_init();
	storage_init();
	executor_init();
	explain_mapping_init();
	planner_init();
	utility_init();
	sequence_init();
	table_ddl_init();
	maintenance_init();
	verify_init();
	leaf_sizes_init();
	size_functions_init();
	etcd_init();
	gossip_init();
	failover_init();
	sentinel_init();
	moves_init();
	rebalance_init();
	compute_init();
	labels_init();
	restore_init();
	exported_cut_init();
	restore_point_init();
	statements_init();
	grammar_init();

	MarkGUCPrefixReserved("colocate");
}
