/*
 * colocate.c
 *	  Loads the extension: each part registers its settings, requests, tasks and shared memory.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/catalog/internal.h"
#include "base/grammar/internal.h"
#include "cluster/compute/internal.h"
#include "cluster/etcd/internal.h"
#include "cluster/failover/internal.h"
#include "cluster/http/internal.h"
#include "cluster/monitor/internal.h"
#include "cluster/move/internal.h"
#include "cluster/verify/internal.h"
#include "ddl/guard/internal.h"
#include "ddl/renew/internal.h"
#include "ddl/schema/internal.h"
#include "ddl/sequence/internal.h"
#include "ddl/share/internal.h"
#include "ddl/statement/internal.h"
#include "ddl/table/internal.h"
#include "hooks.h"
#include "network/dial/internal.h"
#include "network/link/internal.h"
#include "network/protocol/internal.h"
#include "network/serve/internal.h"
#include "network/settings/internal.h"
#include "query/executor/internal.h"
#include "query/maintenance/internal.h"
#include "query/planner/internal.h"
#include "storage/directory/internal.h"
#include "storage/foreign_key/internal.h"
#include "storage/leaf/internal.h"
#include "storage/shell/internal.h"
#include "storage/write/internal.h"
#include "transaction/advisory/internal.h"
#include "transaction/commit/internal.h"
#include "transaction/daemon/internal.h"
#include "transaction/deadlock/internal.h"
#include "transaction/membership/internal.h"
#include "transaction/notify/internal.h"
#include "transaction/snapshot/internal.h"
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

	timeline_init();
	dial_init();
	slots_init();
	settings_init();
	serve_init();
	link_idle_init();
	link_queue_init();
	command_init();

	shared_init();
	incarnation_init();
	participant_init();
	standing_init();
	epoch_init();
	node_snapshot_init();
	late_cut_init();
	local_reads_init();
	serializable_init();
	vote_init();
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
	sole_copy_init();
	primary_init();
	precheck_init();
	referring_writers_init();
	changes_init();
	directory_init();
	row_search_init();
	reclaim_init();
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
	concurrent_detach_init();
	table_layout_init();

	maintenance_lock_init();
	vacuum_leaves_init();
	stats_init();
	vacuum_chains_init();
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

	stat_exchanges_init();
	stat_activity_init();
	lock_waits_view_init();
	sizes_init();

	listener_init();
	grammar_init();

	hooks_install();
	MarkGUCPrefixReserved("colocate");
}
