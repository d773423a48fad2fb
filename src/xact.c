/*
 * xact.c
 *	  All that happens when a transaction or subtransaction ends, in order.
 *
 * These are the extension's only transaction callbacks.  They run in every backend: a session's,
 * which coordinates, and a link's, which ends its part of the transaction when it is told to.
 * Each step returns at once if the transaction has given it nothing to do.
 *
 * A new step before the commit belongs in finish_local_work() or finish_writes(), where it may
 * still raise an error and, except in a link backend, send requests.  A static variable that lasts
 * for a transaction is reset from reset_local_state(), which runs however the transaction ends.
 * Only what lives in the memory of a statement or a scan is left to go with that memory.
 *
 * PostgreSQL calls the callback that was registered last first.  So that of a library listed after
 * ours in shared_preload_libraries runs before all of this, and that of an earlier one after it.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"

#include "base/util/transaction_hash.h"
#include "cluster/compute/internal.h"
#include "cluster/dump/internal.h"
#include "cluster/move/internal.h"
#include "ddl/guard/internal.h"
#include "ddl/schema/internal.h"
#include "ddl/sequence/internal.h"
#include "ddl/share/internal.h"
#include "ddl/table/internal.h"
#include "network/dial/internal.h"
#include "network/link/internal.h"
#include "query/executor/internal.h"
#include "query/maintenance/internal.h"
#include "storage/batch/internal.h"
#include "storage/foreign_key/internal.h"
#include "storage/leaf/internal.h"
#include "storage/shell/internal.h"
#include "storage/write/internal.h"
#include "transaction/advisory/internal.h"
#include "transaction/commit/internal.h"
#include "transaction/daemon/internal.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/internal.h"
#include "transaction/snapshot/internal.h"
#include "xact.h"

/* Before COMMIT or PREPARE TRANSACTION.  An error in any of these steps aborts. */

static void
finish_local_work(void)
{
	/* Before cuts_release(), or another session could import a cut whose snapshots are gone. */
	exported_cut_remove();
	labels_refresh();
	report_check_fetched();
	local_keys_check();
}

static void
finish_writes(void)
{
	schema_stamp_store();

	/* Before release_snapshots(), since an open run still scans with one of them. */
	fragment_runs_close();
	primary_release_conflict();

	/*
	 * Buffered rows are written now, and their changes go to the backups.  This precedes the
	 * checks below, which would miss what it locks and writes, and commit_prepare_nodes(), which
	 * would commit without those rows.
	 */
	writes_finish();
	rewritten_rows_check_taken();
	changes_check_sent();
	partition_locks_recheck();
	dirty_blocks_unwatch();
	copy_violation_refuse_commit();
	missing_values_restore();
}

/*
 * After all that reads rows.  It cannot wait for the commit itself, where ResourceOwnerRelease()
 * warns of each snapshot that is still registered.
 */
static void
release_snapshots(void)
{
	node_snapshots_release();
	cuts_release();
	snapshots_reset();
}

static void
secure_local_commit(void)
{
	/* The lease may run out during this wait, so it is checked afterwards. */
	exposure_await_locked();
	commit_check_lease();
	commit_force_flush();
}

static void
pre_commit(void)
{
	/*
	 * Before commit_prepare_nodes() enters the gate.  The maker of a restore point waits for the
	 * committers inside the gates, so none of them may wait for the restore point.
	 */
	restore_point_await();
	finish_local_work();
	sequence_guard_check();
	ddl_lock_check_members();
	finish_writes();

	/*
	 * After writes_finish(), whose requests may bring back notifications.  Before
	 * commit_prepare_nodes(), because it assigns a transaction id, which makes this node the one
	 * that decides the commit.
	 */
	notify_announce();
	notify_stop_collecting();
	release_snapshots();
	secure_local_commit();

	/*
	 * No step that can fail may follow.  If only one other node wrote, it commits here, and an
	 * error in a later step would report the failure of a transaction that has committed.
	 */
	commit_prepare_nodes();
	commit_announce();
}

/* A user's PREPARE TRANSACTION, or a link backend's vote in a two-phase commit. */
static void
pre_prepare(void)
{
	finish_local_work();
	advisory_locks_check_prepare();
	sequence_guard_check();
	finish_writes();
	notify_check_prepare();
	notify_stop_collecting();
	release_snapshots();
	secure_local_commit();
	commit_check_prepare();
	vote_cast();
	commit_announce_prepare();
}

/*
 * After the outcome is decided.  These steps must raise no error and read no catalog.  The
 * transaction still has its locks and its memory.
 */

/* Drops what a subtransaction knew of its writes, or with level 0 what the transaction did. */
static void
discard_writes(int nest_level)
{
	/* Before writes_forget_rows(), which does nothing while the workspace counts as entered. */
	workspace_abort(nest_level);
	changes_abort(nest_level);
	rewritten_rows_abort(nest_level);
	shell_index_reset(nest_level);
	trigger_rows_abort(nest_level);
	check_timing_abort(nest_level);
	copy_violation_abort(nest_level);
	writes_forget_rows();
}

/* These are independent of each other. */
static void
reset_local_state(void)
{
	slots_end_login();
	exported_cut_remove();
	labels_reset();
	report_reset();
	table_changes_reset();
	local_keys_reset();
	config_tables_reset();
	advisory_locks_reset();
	ddl_lock_reset();
	schema_stamp_reset();
	fragment_runs_reset();
	primary_release_conflict();
	discard_writes(0);
	statement_reset();
	partition_locks_reset();
	dirty_blocks_unwatch();
	missing_values_reset();
	backup_reset();
	copy_out_reset();
	copy_in_reset();
	transaction_hashes_reset();
}

/* Before the other nodes are told the outcome, which can take long and needs none of this. */
static void
stop_using_cluster(void)
{
	notify_stop_collecting();

	/* Before commit_reset(), after which it cannot tell that the transaction has used links. */
	origin_withdraw();
	node_snapshots_reset();
	cuts_reset();
	snapshots_reset();
	transaction_snapshot_reset();
	vote_reset();
	epoch_unpin();
}

static void
conclude(CommitOutcome outcome)
{
	/*
	 * After the other nodes have the outcome, or a listener could be told of rows that it cannot
	 * see yet.  Before commit_reset(), which takes the links away from the transaction.
	 */
	notify_conclude(outcome);
	commit_reset();
	links_rest();

	/* After commit_advance_progress(), which asks it whether the transaction wrote leaves. */
	exposure_reset();
}

static void
at_commit(void)
{
	timeline_end_commit();
	if (!IsParallelWorker())
		vote_after_commit();
	shuffle_delete_outputs();
	reset_local_state();
	stop_using_cluster();
	commit_advance_progress();
	requests_reset();
	conclude(commit_finish_nodes());
}

static void
at_prepare(void)
{
	shuffle_delete_outputs();
	reset_local_state();
	stop_using_cluster();
	requests_reset();
	conclude(commit_finish_nodes());
}

static void
at_abort(void)
{
	timeline_end_commit();
	vacuum_restore_user();

	/*
	 * A link backend keeps its files until the coordinator knows of the error.  Their readers
	 * would otherwise fail too, and might be heard first.
	 */
	if (!serving_link())
		shuffle_delete_outputs();
	reset_local_state();

	/* Before commit_roll_back_nodes(), which may close a link whose node awaits the outcome. */
	delivery_withdraw();
	gate_leave();
	stop_using_cluster();
	requests_reset();
	commit_roll_back_nodes(1);
	conclude(COMMIT_UNDONE);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			pre_commit();
			break;
		case XACT_EVENT_PRE_PREPARE:
			pre_prepare();
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			/* A parallel worker writes nothing and has no links, but may have taken a cut. */
			cuts_release();
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
			at_commit();
			break;
		case XACT_EVENT_PREPARE:
			at_prepare();
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			at_abort();
			break;
	}
}

/* Subtransactions */

static void
pre_commit_subtransaction(int nest_level)
{
	/* The first posts rows and the second awaits them, so that their errors abort this level. */
	statement_finish_level(nest_level);
	commit_finish_level(nest_level);
}

static void
at_commit_subtransaction(int nest_level)
{
	report_end_level(nest_level, true);
	fragment_runs_end_level(nest_level, true);
	notifications_end_level(nest_level, true);
	commit_release_level(nest_level);
}

static void
at_abort_subtransaction(int nest_level, SubTransactionId id)
{
	report_end_level(nest_level, false);
	table_changes_abort(id);
	ddl_lock_abort_level();
	schema_stamp_abort(id);
	config_tables_abort(id);
	fragment_runs_end_level(nest_level, false);
	discard_writes(nest_level);
	partition_locks_abort_level();
	notifications_end_level(nest_level, false);
	channels_abort_subtransaction(id);

	/* Before the wait for the other nodes, during which a closed gate would hold up commits. */
	gate_leave();
	commit_roll_back_nodes(nest_level);
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	int nest_level = GetCurrentTransactionNestLevel();

	switch (event)
	{
		case SUBXACT_EVENT_START_SUB:
			report_begin_level();
			break;
		case SUBXACT_EVENT_PRE_COMMIT_SUB:
			pre_commit_subtransaction(nest_level);
			break;
		case SUBXACT_EVENT_COMMIT_SUB:
			at_commit_subtransaction(nest_level);
			break;
		case SUBXACT_EVENT_ABORT_SUB:
			at_abort_subtransaction(nest_level, id);
			break;
	}
}

void
xact_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
