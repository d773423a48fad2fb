/*
 * colocate.c
 *	  Loads the extension: each part registers its settings, requests, tasks and shared memory.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "advisory/advisory_calls.h"
#include "catalog/catalog_cache.h"
#include "cluster/catch_up.h"
#include "cluster/etcd_settings.h"
#include "cluster/failover.h"
#include "cluster/gossip.h"
#include "cluster/heartbeat.h"
#include "cluster/moves.h"
#include "cluster/partition_copy.h"
#include "cluster/problems.h"
#include "cluster/rebalance.h"
#include "cluster/rejoin.h"
#include "cluster/lease_keeper.h"
#include "compute/job_server.h"
#include "ddl/build.h"
#include "ddl/concurrent_index.h"
#include "ddl/directory_ddl.h"
#include "ddl/matview.h"
#include "ddl/renew.h"
#include "ddl/replay.h"
#include "ddl/server_objects.h"
#include "ddl/table_layout.h"
#include "executor/fragment_server.h"
#include "executor/row_xid.h"
#include "executor/shuffle.h"
#include "grammar/grammar.h"
#include "hooks.h"
#include "http/listener.h"
#include "maintenance/maintenance_lock.h"
#include "maintenance/stats.h"
#include "maintenance/stats_auto.h"
#include "maintenance/vacuum_leaves.h"
#include "monitor/leaf_sizes.h"
#include "monitor/size_functions.h"
#include "monitor/statements.h"
#include "monitor/views.h"
#include "notify/notify.h"
#include "planner/hidden_calls.h"
#include "planner/hidden_objects.h"
#include "planner/random_seed.h"
#include "planner/shuffle_paths.h"
#include "planner/xid_rewrite.h"
#include "remote/command.h"
#include "remote/dial.h"
#include "remote/incarnation.h"
#include "remote/serve_loop.h"
#include "remote/slots.h"
#include "schema/ddl_lock.h"
#include "sequence/sequence.h"
#include "sequence/sequence_calls.h"
#include "sequence/sequence_marks.h"
#include "storage/changes.h"
#include "storage/directory.h"
#include "storage/dirty_blocks.h"
#include "storage/leaf_copy.h"
#include "storage/leaf_request.h"
#include "storage/partition_pause.h"
#include "storage/primary.h"
#include "storage/referenced_rows.h"
#include "storage/referring_writers.h"
#include "storage/row_search.h"
#include "storage/table_access.h"
#include "transaction/deadlock.h"
#include "transaction/epoch.h"
#include "transaction/finality.h"
#include "transaction/gate.h"
#include "transaction/launcher.h"
#include "transaction/node_snapshot.h"
#include "transaction/outcome.h"
#include "transaction/participant.h"
#include "transaction/recovery.h"
#include "transaction/shared.h"
#include "transaction/standing.h"
#include "transaction/worker.h"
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

	/* The worker runs its tasks in the order in which they are registered here. */
	xact_init();
	catalog_init();

	dial_init();
	slots_init();
	serve_init();
	command_init();

	shared_init();
	incarnation_init();
	participant_init();
	standing_init();
	epoch_init();
	node_snapshot_init();
	gate_init();
	outcome_init();
	worker_init();
	worker_register_task(slots_follow_cluster, 0);
	recovery_init();
	finality_init();
	deadlock_init();
	launcher_init();

	notify_init();

	table_access_init();
	leaf_request_init();
	primary_init();
	referenced_rows_init();
	referring_writers_init();
	changes_register();
	directory_init();
	row_search_init();
	dirty_blocks_init();
	copy_in_init();
	copy_out_init();
	partition_pause_init();

	fragment_server_init();
	shuffle_init();
	row_xid_init();

	hidden_calls_init();
	hidden_objects_init();
	shuffle_paths_init();
	random_seed_init();
	xid_rewrite_init();

	ddl_lock_init();

	sequence_marks_init();
	sequence_functions_init();
	sequence_calls_init();

	advisory_init();

	matview_init();
	build_init();
	replay_init();
	renew_init();
	server_objects_init();
	directory_ddl_init();
	concurrent_index_init();
	table_layout_init();

	maintenance_lock_init();
	vacuum_leaves_init();
	stats_init();
	auto_analyze_init();

	etcd_settings_init();
	gossip_init();
	failover_init();
	rejoin_init();
	catch_up_init();
	problems_init();
	lease_keeper_init();
	heartbeat_init();
	moves_init();
	partition_copy_init();
	rebalance_init();

	verify_init();

	job_server_init();

	statements_init();
	stat_activity_init();
	signals_init();
	lock_waits_view_init();
	partition_sizes_init();
	leaf_sizes_init();
	size_functions_init();

	listener_init();
	grammar_init();

	hooks_install();
	MarkGUCPrefixReserved("colocate");
}
