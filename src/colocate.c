/*
 * colocate.c
 *	  Loads the extension: each part registers its settings, requests, tasks and shared memory.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/catalog/catalog_cache.h"
#include "base/grammar/grammar.h"
#include "cluster/compute/job_server.h"
#include "cluster/etcd/etcd_settings.h"
#include "cluster/failover/catch_up.h"
#include "cluster/failover/failover.h"
#include "cluster/failover/gossip.h"
#include "cluster/failover/heartbeat.h"
#include "cluster/failover/lease_keeper.h"
#include "cluster/failover/problems.h"
#include "cluster/failover/rejoin.h"
#include "cluster/http/listener.h"
#include "cluster/monitor/leaf_sizes.h"
#include "cluster/monitor/size_functions.h"
#include "cluster/monitor/statements.h"
#include "cluster/monitor/views.h"
#include "cluster/move/leaf_copy.h"
#include "cluster/move/moves.h"
#include "cluster/move/partition_copy.h"
#include "cluster/move/partition_pause.h"
#include "cluster/move/rebalance.h"
#include "cluster/verify/verify.h"
#include "ddl/guard/server_objects.h"
#include "ddl/renew/renew.h"
#include "ddl/schema/ddl_lock.h"
#include "ddl/sequence/sequence.h"
#include "ddl/sequence/sequence_calls.h"
#include "ddl/sequence/sequence_marks.h"
#include "ddl/share/matview.h"
#include "ddl/statement/build.h"
#include "ddl/statement/concurrent_index.h"
#include "ddl/statement/replay.h"
#include "ddl/table/directory_ddl.h"
#include "ddl/table/table_layout.h"
#include "hooks.h"
#include "network/dial/dial.h"
#include "network/dial/slots.h"
#include "network/link/command.h"
#include "network/link/incarnation.h"
#include "network/link/serve_loop.h"
#include "query/executor/fragment_server.h"
#include "query/executor/row_xid.h"
#include "query/executor/shuffle.h"
#include "query/maintenance/maintenance_lock.h"
#include "query/maintenance/stats.h"
#include "query/maintenance/stats_auto.h"
#include "query/maintenance/vacuum_leaves.h"
#include "query/planner/hidden_calls.h"
#include "query/planner/hidden_objects.h"
#include "query/planner/random_seed.h"
#include "query/planner/shuffle_paths.h"
#include "query/planner/xid_rewrite.h"
#include "storage/directory/directory.h"
#include "storage/directory/row_search.h"
#include "storage/foreign_key/referenced_rows.h"
#include "storage/shell/leaf_request.h"
#include "storage/shell/table_access.h"
#include "storage/write/changes.h"
#include "storage/write/dirty_blocks.h"
#include "storage/write/primary.h"
#include "storage/write/referring_writers.h"
#include "transaction/advisory/advisory_calls.h"
#include "transaction/commit/finality.h"
#include "transaction/commit/gate.h"
#include "transaction/commit/outcome.h"
#include "transaction/commit/participant.h"
#include "transaction/commit/recovery.h"
#include "transaction/daemon/launcher.h"
#include "transaction/daemon/shared.h"
#include "transaction/daemon/worker.h"
#include "transaction/deadlock/deadlock.h"
#include "transaction/membership/epoch.h"
#include "transaction/membership/standing.h"
#include "transaction/notify/notify.h"
#include "transaction/snapshot/node_snapshot.h"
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
