/*
 * commit.c
 *	  Ends the session's transaction and savepoints on every node that it used.
 *
 * If one node wrote, it commits by itself.  If several did, the others prepare,
 * and this node's own flushed commit is the decision.  Nodes that only hold
 * locks let go of them last.  A lone writer prepares too if there are any.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "catalog/catalog_cache.h"
#include "remote/dial.h"
#include "remote/link.h"
#include "remote/link_control.h"
#include "remote/link_open.h"
#include "remote/message.h"
#include "transaction/branch.h"
#include "transaction/commit.h"
#include "transaction/fault.h"
#include "transaction/gate.h"
#include "transaction/rollback.h"
#include "transaction/standing.h"

/* The two-phase commit in progress. */
static GlobalXact global;
static bool two_phase;

bool (*wrote_sole_copy_hook)(void);

static bool changes_placement;
static int64 new_epoch; /* which it brings, from just before the decision */

void
commit_declare_placement(void)
{
	changes_placement = true;
}

static bool
is_participant(const Link *link)
{
	return two_phase && !link->apart && node_set_has(global.nodes, link->node);
}

/* Whether the transaction must fail if the link's work does. */
static bool
matters(const Link *link)
{
	return link->holds >= HOLDS_LOCKS || (link->apart && link_is_busy(link));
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

/* A node counts until it has answered that it changed nothing. */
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
 * Should this node fail, a third node's locks would go while a lone writer is
 * still committing.  A writer that has prepared can be waited for.
 */
static bool
writer_needs_others_locks(void)
{
	foreach_link (link)
		if (link->holds == HOLDS_LOCKS)
			return remote_writers() != 0;
	return false;
}

static void
commit_alone(Link *link)
{
	StringInfo body = makeStringInfo();

	/* It may have been set since the last request. */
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

static void
prepare_participants(void)
{
	StringInfoData body;

	global.coordinator = cluster_get()->self;
	global.nodes = remote_writers() | NODE_SET(global.coordinator);
	global.term = cluster_get()->members[global.coordinator].term;
	global.stake = changes_placement		? STAKE_PLACEMENT
				   : wrote_sole_copy_hook() ? STAKE_SOLE_COPY
											: STAKE_REPLICATED;
	if (!pg_strong_random(&global.id, sizeof(global.id)))
		elog(ERROR, "could not generate a transaction identifier");

	/* While the branch exists, recovery leaves the prepared transactions alone. */
	branch_begin(&global, links_origin(), true);
	two_phase = true;
	ForceSyncCommit();
	fault_point("before-prepares");

	initStringInfo(&body);
	global_xact_write(&body, &global);
	foreach_link (link)
		if (is_participant(link))
		{
			if (link->failure != NULL)
				link_raise(link);
			link_control(link, REQUEST_PREPARE, &body);
		}
	finish_work();

	/* Locks that were lost before the last writer had prepared may have let a rival through. */
	if (writer_needs_others_locks())
		finish_work();

	fault_point("before-decision");
	gate_pass();
	if (changes_placement)
	{
		new_epoch = cluster_get()->epoch;
		standing_set_lone_epoch(new_epoch);
	}
}

static void
pre_commit(void)
{
	if (!needs_two_phases())
		finish_work();
	if (needs_two_phases() || writer_needs_others_locks())
		prepare_participants();
	else
		foreach_link (link)
			if (link->holds == HOLDS_WRITES)
				commit_alone(link);
}

static void
send_error_field(StringInfo out, char field, const char *value)
{
	pq_sendbyte(out, field);
	pq_sendstring(out, value);
}

/*
 * The commit must not be acknowledged while this node alone knows of it.  An
 * error cannot be raised any more, so, as a wait for a synchronous standby
 * does, this ends the session before anything else is sent.
 */
static void
withhold_acknowledgement(const Link *link)
{
	const char *message = "the outcome of the commit is unknown";
	char *detail = psprintf("The decision to commit has reached no other node.  It takes effect "
							"when node \"%s\" and this one meet again.",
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
	whereToSendOutput = DestNone;
	ProcDiePending = InterruptPending = true;
}

static void
commit_participants(void)
{
	Moment earliest = after_milliseconds(ACKNOWLEDGE_DELAY_MS);
	Link *missing = NULL;
	bool confirmed = false;

	fault_point("after-decision");
	foreach_link (link)
		if (is_participant(link))
			link_control(link, REQUEST_COMMIT_PREPARED, NULL);
	await_answers();
	fault_point("after-commits");
	branch_forget(global.id, true);
	gate_leave();

	foreach_link (link)
		if (is_participant(link))
		{
			if (link->holds == HOLDS_NOTHING)
				confirmed = true;
			else
			{
				link_close(link, "It could not commit its prepared transaction.");
				missing = link;
			}
		}

	if (confirmed && new_epoch != 0)
		standing_clear_lone_epoch(new_epoch);
	if (!confirmed)
		withhold_acknowledgement(missing);
	else if (missing != NULL)
		while (steady_clock() < earliest)
			links_poll(milliseconds_until(earliest));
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
		if (link->holds == HOLDS_READS)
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

static void
forget_transaction(void)
{
	two_phase = false;
	new_epoch = 0;
	links_reset();
}

static void
refuse_prepare(void)
{
	foreach_link (link)
		if (matters(link))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has written or locked on node \"%s\"",
						   link->name),
					errhint("COMMIT is atomic across the nodes of the cluster."));
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		requests_reset();
		changes_placement = false;
	}
	if (links_origin() == NULL)
		return;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			pre_commit();
			break;
		case XACT_EVENT_PRE_PREPARE:
			refuse_prepare();
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PREPARE:
			if (two_phase)
				commit_participants();
			release_others();
			forget_transaction();
			break;
		default:
			if (two_phase)
				branch_forget(global.id, false);
			if (new_epoch != 0)
				standing_clear_lone_epoch(new_epoch);

			/* The nodes notice an exit by themselves. */
			if (!proc_exit_inprogress)
				links_roll_back(1);
			forget_transaction();
			break;
	}
}

/* A node hears of a savepoint, and of its release, with the next request. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	int level = GetCurrentTransactionNestLevel();

	if (links_origin() == NULL)
		return;
	if (event == SUBXACT_EVENT_ABORT_SUB && !proc_exit_inprogress)
		links_roll_back(level);

	foreach_link (link)
	{
		if (link->levels < level)
			continue;
		if (event == SUBXACT_EVENT_PRE_COMMIT_SUB && (link_is_busy(link) || link->failure != NULL))
			link_finish_work(link);
		if (event == SUBXACT_EVENT_COMMIT_SUB)
			link->levels = level - 1;
	}
}

void
commit_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
