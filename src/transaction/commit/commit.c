/*
 * commit.c
 *	  Ends the session's transaction and savepoints on every node that it used.
 *
 * If one node wrote, it commits by itself.  If several did, this is a two-phase commit:
 *
 *	1. prepare_participants(), before PostgreSQL commits here, has the others prepare.
 *	2. PostgreSQL's own commit, which is flushed, is the decision.
 *	3. commit_participants(), after it, tells the others.  No error may be raised any more.
 *
 * Nodes that only hold locks let go of them last.  A lone writer prepares too if there are any.  So
 * does a node with the row locks of FOR UPDATE and its like, if any node wrote, and one on which a
 * SERIALIZABLE transaction has read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

/* The two-phase commit in progress. */
static GlobalXact global;
static bool two_phase;

/* The participants that wrote nothing, and prepare so as to keep their row locks. */
static NodeSet lockers;

/* The client gets no acknowledgement. */
static bool unconfirmed;

/* A round trip has gone to confirm_locks(). */
static bool locks_confirmed;

/* Here, by a commit in one phase. */
static RowKinds rows_written;

static bool changes_placement;
static bool notifies;
static NodeSet returning;

void
commit_declare_placement(void)
{
	changes_placement = true;
}

void
commit_declare_return(int node)
{
	Assert(changes_placement);
	returning |= NODE_SET(node);
}

void
commit_declare_notifications(void)
{
	notifies = true;
}

static bool
is_participant(const Link *link)
{
	return two_phase && !link->autonomous && node_set_has(global.nodes, link->node);
}

/* Whether the transaction must fail if the link's work does. */
static bool
matters(const Link *link)
{
	return link->holds >= HOLDS_LOCKS || (link->autonomous && link_is_busy(link));
}

static bool
any_awaited(void)
{
	foreach_link (link)
		if (matters(link) && link_is_busy(link))
			return true;
	return false;
}

/*
 * Waits for answers that no error may cut short.  A cancel is honoured late,
 * by closing the links that have not answered by then.
 */
static void
await_answers(void)
{
	Moment give_up = NEVER;

	HOLD_INTERRUPTS();
	while (any_awaited())
	{
		if (give_up == NEVER && (QueryCancelPending || ProcDiePending))
			give_up = after_milliseconds(node_timeout);
		if (give_up == NEVER || steady_clock() < give_up)
			links_await();
		else
			foreach_link (link)
				if (link_is_busy(link))
					link_close(link, "The wait for it was canceled.");
	}
	RESUME_INTERRUPTS();
}

/* Raises the error of any post, and the loss of any node whose locks are relied on. */
static void
finish_work(void)
{
	foreach_link (link)
		if (matters(link))
		{
			if (link_is_busy(link))
				link_ask_for_answer(link);
			else
				link_receive(link);
		}
	foreach_link (link)
		if (matters(link))
			link_finish_work(link);
}

/* A node that was sent a write counts until it has answered that it changed nothing. */
static NodeSet
remote_writers(void)
{
	NodeSet writers = 0;

	foreach_link (link)
		if (link->holds == HOLDS_WRITES)
			writers |= NODE_SET(link->node);
	return writers;
}

static bool
needs_two_phases(void)
{
	return node_set_size(remote_writers()) + TransactionIdIsValid(GetTopTransactionIdIfAny()) > 1;
}

/*
 * Should this node fail, a third node would release our locks while a lone writer is still
 * committing, and their next holder would miss its rows.  If the writer has prepared, that holder
 * can find it and wait.
 */
static bool
writer_needs_others_locks(void)
{
	foreach_link (link)
		if (link->holds == HOLDS_LOCKS)
			return remote_writers() != 0;
	return false;
}

/*
 * A row lock is lost with its link, and another transaction could then change the row before
 * this one's writes, which may rely on it, are decided.  A prepared lock cannot be lost.
 * Locks for foreign keys are too common for that, and have confirm_locks() instead.
 */
static NodeSet
find_lockers(void)
{
	NodeSet nodes = 0;

	foreach_link (link)
		if (link->holds == HOLDS_LOCKS && link->row_locks > 0)
			nodes |= NODE_SET(link->node);
	if (nodes != 0 && (remote_writers() != 0 || wrote_leaves() || upcalls.wrote_sole_copy()))
		return nodes;
	return 0;
}

/* The nodes that have only its predicate locks.  Each may find a conflict, and so has a vote. */
static NodeSet
serializable_readers(void)
{
	NodeSet nodes = 0;

	foreach_link (link)
		if (link->holds == HOLDS_LOCKS && IsolationIsSerializable())
			nodes |= NODE_SET(link->node);
	return nodes;
}

static bool
needs_votes(void)
{
	if (remote_writers() != 0)
		return has_predicate_locks() || serializable_readers() != 0;
	return TransactionIdIsValid(GetTopTransactionIdIfAny()) && serializable_readers() != 0;
}

/*
 * A transaction that only read needs no vote, but later writers must find its predicate locks.
 * Those stay if it commits, and are gone if its link was lost, so the commit is awaited.
 */
static void
commit_readers(void)
{
	NodeSet readers = serializable_readers();
	StringInfo body = makeStringInfo();

	pq_sendint32(body, SYNCHRONOUS_COMMIT_OFF);
	foreach_link (link)
		if (!link->autonomous && node_set_has(readers, link->node))
			link_control(link, REQUEST_COMMIT, body);
	finish_work();
}

static bool
any_remote_row_locks(void)
{
	foreach_link (link)
		if (link->row_locks > 0 && is_participant(link))
			return true;
	return false;
}

static void
commit_alone(Link *link)
{
	StringInfo body = makeStringInfo();

	Assert(!two_phase);

	/*
	 * This posts the commit locks of our advisory locks, and they must be in place before the
	 * commit is sent.  If this backend were lost with both on their way, the next holder could find
	 * that node free of conflicts, and read it before our commit arrives.
	 */
	upcalls.before_remote_commit(NODE_SET(link->node));
	if (link_is_busy(link))
		link_finish_work(link);

	/* The setting may have changed since the last request that carried settings. */
	pq_sendint32(body, synchronous_commit);
	link_control(link, REQUEST_COMMIT, body);
	await_answers();
	if (link->failure != NULL)
		link_raise(link);
	if (link->answered < link->sent)
		ereport(ERROR, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
				errmsg("the outcome of the commit is unknown"),
				errdetail("The connection to node \"%s\" was lost while it was committing: %s",
						  link->name, link->reason),
				errhint("Look for the transaction's changes before running it again."));

	/* It is too late for a cancel, which would report a failure. */
	QueryCancelPending = false;
}

/*
 * Our lock on a parent row is lost if its link is.  Another transaction could then delete the
 * parent, find no child because ours is not committed yet, and commit, and so would we.
 *
 * That remover first gets the row's lock, and then waits for the writers of children that are
 * prepared or are published as committing (references.c).  So we first become one of those
 * on each node where we wrote, and then ask whether we still have the lock.  If we have, the
 * remover gets it later, and finds us.  If not, we fail.
 *
 * The answer of a primary that a backup has replaced means nothing.  But a remover who uses its
 * successor has made this node learn of the failover before it searched here, so epoch_recheck()
 * fails if that search came too early to find us.
 */
static void
confirm_locks(void)
{
	origin_publish_committing();
	epoch_recheck();
	foreach_link (link)
		if (link->holds == HOLDS_LOCKS)
		{
			link_control(link, REQUEST_SYNC, NULL);
			locks_confirmed = true;
		}
	finish_work();
}

/*
 * Locks that no foreign key relies on get no round trip.  Only a loss that has been reported
 * already fails the commit.
 */
static void
check_locks(void)
{
	if (write_facts.refers)
		confirm_locks();
	else if (writer_needs_others_locks())
		finish_work();
}

static void
describe_transaction(void)
{
	const Cluster *cluster = cluster_get();
	NodeSet self = NODE_SET(cluster->self);

	global.coordinator = cluster->self;
	global.nodes = remote_writers() | lockers | serializable_readers() | self;
	global.term = cluster->members[cluster->self].term;
	global.placement = changes_placement;
	global.notifies = notifies;
	global.epoch = changes_placement || pinned_epoch == 0 ? cluster->epoch : pinned_epoch;
	global.sole = changes_placement
					  ? 0
					  : global.nodes & (write_facts.sole | (upcalls.wrote_sole_copy() ? self : 0));
	if (!pg_strong_random(&global.id, sizeof(global.id)))
		elog(ERROR, "could not generate a transaction identifier");
}

static void
confirm_votes(void)
{
	vote_confirm();
	foreach_link (link)
		if (is_participant(link))
			link_control(link, REQUEST_CONFIRM_VOTE, NULL);
	finish_work();
}

static void
prepare_participants(void)
{
	StringInfoData body;
	XLogRecPtr position;

	Assert(!two_phase);
	describe_transaction();
	upcalls.before_remote_commit(global.nodes & ~NODE_SET(global.coordinator));

	/*
	 * The branch must exist before any node prepares.  That node's worker may ask us about the
	 * transaction at any time, and rolls it back if we have no trace of it.
	 */
	position = branch_begin(&global, links_origin(), true);
	two_phase = true;

	/*
	 * RecordTransactionCommit() must flush the decision whatever synchronous_commit says.
	 * Otherwise a crash could take it back after a participant has committed.
	 */
	ForceSyncCommit();
	fault_point("before-prepares");

	/*
	 * After a failover, referring_writers_await_lockless() reads the barrier and then lists the
	 * older branches.  We add the branch and then read the barrier, so either it finds us or we
	 * fail.
	 */
	if (wrote_leaves())
		epoch_recheck();

	/* The rollback of the last transaction may have read a reply that said so. */
	write_facts.overtaken = false;

	/* The position is not flushed yet, but they store it only if we commit, which flushes it. */
	initStringInfo(&body);
	global_xact_write(&body, &global);
	progress_write(&body, position);
	foreach_link (link)
		if (is_participant(link))
		{
			if (link->failure != NULL)
				link_raise(link);
			link_control(link, REQUEST_PREPARE, &body);
		}
	requests_flush();
	vote_cast();
	finish_work();
	if (write_facts.overtaken || vote_was_overtaken())
		confirm_votes();
	foreach_link (link)
		if (is_participant(link))
			progress_store(link->node, progress_heard(link->node));
	check_locks();

	fault_point("before-decision");
	if (any_remote_row_locks())
		epoch_begin_decision();
	gate_pass();
	branch_expose(global.id);
}

static void
prepare_nodes(void)
{
	/* With several writers, the prepares queue behind this work, which saves a round trip. */
	if (!needs_two_phases())
		finish_work();
	lockers = find_lockers();
	if (lockers != 0 || needs_two_phases() || writer_needs_others_locks() || needs_votes())
		prepare_participants();
	else if (serializable_readers() != 0)
		commit_readers();
	else if (remote_writers() == 0 && wrote_leaves())
	{
		check_locks();
		fault_point("before-lone-commit");
	}
	else
		foreach_link (link)
			if (link->holds == HOLDS_WRITES)
				commit_alone(link);
}

void
commit_prepare_nodes(void)
{
	if (links_origin() != NULL)
		prepare_nodes();

	/* These cannot fail after another node has committed, as we have then written nothing here. */
	rows_written = 0;
	if (!two_phase && TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		shared_find_database(MyDatabaseId) != NULL)
	{
		BucketSet written = buckets_written(false);

		rows_written = buckets_rows(&written);
	}
	if (!two_phase)
		vote_cast();

	/*
	 * PostgreSQL keeps a reader's predicate locks for the writers that overlap it, which it tells
	 * by transaction ids.  On one server the pivot's writer would have used an id in between.
	 */
	if (has_predicate_locks() && cluster_has_peers())
		(void) GetTopTransactionId();
}

void
commit_announce(void)
{
	TimedCommit commit = {GetTopTransactionIdIfAny(),
						  MyProc->subxidStatus.count > 0 || MyProc->subxidStatus.overflowed,
						  rows_written};

	if (TransactionIdIsValid(commit.xid) && shared_find_database(MyDatabaseId) != NULL)
		timeline_begin_commit(commit, !two_phase);
}

/* A subscription commits what it has prepared without a statement, so no hook tells of that. */
void
commit_announce_prepare(void)
{
	if (IsLogicalWorker())
		timeline_watch(GetTopTransactionId());
}

static void
send_error_field(StringInfo out, char field, const char *value)
{
	pq_sendbyte(out, field);
	pq_sendstring(out, value);
}

/*
 * The commit must not be acknowledged while a node may serve reads without it.  An error cannot be
 * raised any more: AbortTransaction() would panic over a transaction that has committed.  So, like
 * SyncRepWaitForLSN(), this shuts off the output and ends the session, after writing the error
 * message by hand.
 */
static void
withhold_acknowledgement(const Link *link)
{
	const char *message = "the outcome of the commit is unknown";
	char *detail = psprintf("Node \"%s\" has neither confirmed the decision to commit nor been "
							"fenced.",
							link->name);

	ereport(LOG, errmsg_internal("%s", message), errdetail_internal("%s", detail));
	if (whereToSendOutput == DestRemote)
	{
		StringInfoData out;

		pq_beginmessage(&out, 'E');
		send_error_field(&out, PG_DIAG_SEVERITY, "FATAL");
		send_error_field(&out, PG_DIAG_SEVERITY_NONLOCALIZED, "FATAL");
		send_error_field(&out, PG_DIAG_SQLSTATE,
						 unpack_sql_state(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN));
		send_error_field(&out, PG_DIAG_MESSAGE_PRIMARY, message);
		send_error_field(&out, PG_DIAG_MESSAGE_DETAIL, detail);
		pq_sendbyte(&out, '\0');
		pq_endmessage(&out);
		pq_flush();
	}
	unconfirmed = true;
	whereToSendOutput = DestNone;
	ProcDiePending = InterruptPending = true;
}

/* With etcd a lost node is fenced without an operator, which is worth waiting for. */
static Moment
completion_deadline(void)
{
	return after_milliseconds(node_timeout + (upcalls.etcd_in_use() ? 2 * LEASE_MS : 0));
}

/* Returns whether all of these participants have committed. */
static bool
tell_to_commit(NodeSet nodes)
{
	bool all = true;

	foreach_link (link)
		if (is_participant(link) && node_set_has(nodes, link->node))
			link_control(link, REQUEST_COMMIT_PREPARED, NULL);
	await_answers();
	foreach_link (link)
		if (is_participant(link) && node_set_has(nodes, link->node))
			all &= link->holds == HOLDS_NOTHING;
	return all;
}

/*
 * The transaction's time is the latest at which it became visible on any node.  So a snapshot of a
 * node that still had it prepared is of an earlier time, and nobody need wait for a prepared
 * branch.
 */
static void
announce_completion(void)
{
	CommitTime time = timeline_own_commit();
	uint64 wire;
	StringInfoData body = {.data = (char *) &wire, .len = sizeof(wire)};

	foreach_link (link)
		if (is_participant(link))
			time = Max(time, link->committed);
	branch_complete(global.id, time);

	/* A lone participant knows that it was the last. */
	wire = pg_hton64(time);
	foreach_link (link)
		if (is_participant(link) && node_set_size(global.nodes) > 2)
			link_dismiss(link, REQUEST_FINAL, &body);
}

/*
 * Writers commit before the nodes that only hold row locks.  Otherwise the next holder of such a
 * lock could read a writer's node before our rows are visible there.
 *
 * A node that is taken back goes last, and only if all others have committed.  It takes a lease and
 * fences others as soon as it has committed, and so must never have a term that a fence can undo.
 */
static void
commit_participants(void)
{
	Link *missing = NULL;
	bool all;

	/*
	 * We have committed, and a failover must not wait while we wait for the node that it replaces.
	 */
	epoch_end_decision();
	fault_point("after-decision");
	all = tell_to_commit(~(lockers | returning));
	if (lockers != 0)
		all &= tell_to_commit(lockers & ~returning);
	if (all && returning != 0)
		(void) tell_to_commit(returning);
	fault_point("after-commits");

	foreach_link (link)
		if (is_participant(link) && link->holds != HOLDS_NOTHING)
		{
			link_close(link, "It could not commit its prepared transaction.");
			missing = link;
		}
	if (missing == NULL)
		announce_completion();

	/*
	 * Not earlier, or a restore point would find the commit half done.  Not later, or a missing
	 * node would hold that up until it is fenced.
	 */
	gate_leave();

	/* A change of placement has no client, and its locks are in the way of the next. */
	if (missing != NULL &&
		!branch_await_completion(&global, global.placement ? 0 : completion_deadline()) &&
		!global.placement)
		withhold_acknowledgement(missing);
}

static void
release_others(void)
{
	foreach_link (link)
	{
		/* A read that nobody waits for any more is stopped by the rollback below. */
		if (link->stage != LINK_OPEN || link->holds == HOLDS_NOTHING || link->failure != NULL ||
			link->asked > link->answered)
			continue;

		/* Confirming the locks has taken the round trip that awaiting their release would. */
		if (link->holds == HOLDS_READS || locks_confirmed)
		{
			link_dismiss(link, REQUEST_RELEASE, NULL);
			link->holds = HOLDS_NOTHING;
		}
		else
			link_control(link, REQUEST_RELEASE, NULL);
	}
	await_answers();
	links_roll_back(1);
}

void
commit_check_prepare(void)
{
	if (IsolationIsSerializable() && opened_leaves() && !is_link_backend())
		epoch_pin_prepared();
	if (links_origin() == NULL)
		return;
	foreach_link (link)
		if (matters(link))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has written or locked on node \"%s\"",
						   link->name),
					IsolationIsSerializable()
						? errdetail("At SERIALIZABLE, every read takes locks.")
						: 0,
					errhint("COMMIT is atomic across the nodes of the cluster."));
}

void
commit_check_lease(void)
{
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()) || links_origin() != NULL)
		lock_holder_check_lease();
}

/*
 * Another node can build on a commit as soon as it is visible, and a crash of this one would not
 * take that back.  ForceSyncCommit() makes RecordTransactionCommit() flush before
 * ProcArrayEndTransaction() shows the commit, whatever the session asks for.
 */
void
commit_force_flush(void)
{
	if (wrote_leaves() && cluster_has_peers())
		ForceSyncCommit();
}

void
commit_advance_progress(void)
{
	if (wrote_leaves() || two_phase)
		progress_advance(XactLastCommitEnd);
}

CommitOutcome
commit_finish_nodes(void)
{
	if (links_origin() == NULL)
		return COMMIT_DONE;
	if (two_phase)
		commit_participants();
	release_others();
	return unconfirmed ? COMMIT_UNCONFIRMED : COMMIT_DONE;
}

void
commit_roll_back_nodes(int nest_level)
{
	if (links_origin() == NULL)
		return;
	if (nest_level == 1 && two_phase)
		branch_forget(global.id, false);

	/* The nodes notice an exit by themselves. */
	if (!proc_exit_inprogress)
		links_roll_back(nest_level);
}

void
commit_reset(void)
{
	changes_placement = notifies = two_phase = unconfirmed = locks_confirmed = false;
	lockers = returning = 0;
	if (links_origin() != NULL)
		links_reset();
}

void
commit_finish_level(int nest_level)
{
	if (links_origin() == NULL)
		return;
	foreach_link (link)
		if (link->levels >= nest_level && (link_is_busy(link) || link->failure != NULL))
			link_finish_work(link);
}

/* A node hears of a savepoint, and of its release, with the next request. */
void
commit_release_level(int nest_level)
{
	if (links_origin() == NULL)
		return;
	foreach_link (link)
		if (link->levels >= nest_level)
			link->levels = nest_level - 1;
}
