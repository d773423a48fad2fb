/*
 * serve.c
 *	  Runs each request that arrives on a link in the transaction, as the user
 *	  and with the settings that it calls for.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "jit/jit.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/upcalls.h"
#include "base/util/predicate_lists.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/serve/internal.h"
#include "network/settings/settings.h"

/* The one being served. */
static RequestTrailer request;

/* It is kept apart from the request, since control requests carry none. */
static Origin origin;

/*
 * After an error, requests are skipped until the coordinator has rolled back too.  It may have sent
 * more before it learned of the error.  Those would open the failed level anew, or a whole new
 * transaction, and a commit among them would commit without the work that was undone.
 */
static bool skipping;

/* What keeps the transaction open. */
static Holding holds;
static int hold_count;
static int lock_level; /* of serve_hold_lock(), or zero */

/* From PREPARE until that transaction has been committed or rolled back. */
static bool prepared;

bool
serving_autonomous(void)
{
	return request.autonomous;
}

const Origin *
serve_origin(void)
{
	return &origin;
}

void
serve_hold(void)
{
	if (serving_link())
		hold_count++;
}

void
serve_release(void)
{
	if (hold_count > 0)
		hold_count--;
}

void
serve_hold_lock(bool held)
{
	lock_level = held && is_link_backend() ? GetCurrentTransactionNestLevel() : 0;
}

void
serve_mute_notices(void)
{
	/* settings_apply() puts it back for the next request. */
	if (serving_link())
		SetConfigOption("client_min_messages", "error", PGC_USERSET, PGC_S_SESSION);
}

/* Transactions */

static int
open_levels(void)
{
	return IsTransactionOrTransactionBlock() ? GetCurrentTransactionNestLevel() : 0;
}

static void
release_levels_above(int level)
{
	while (open_levels() > level)
		ReleaseCurrentSubTransaction();
}

static void
forget_transaction(void)
{
	holds = HOLDS_NOTHING;
	hold_count = 0;
	lock_level = 0;
	prepared = false;
}

void
serve_commit(void)
{
	if (open_levels() > 0)
	{
		release_levels_above(1);
		if (IsTransactionBlock())
			EndTransactionBlock(false);
		CommitTransactionCommand();
	}
	forget_transaction();
}

void
serve_begin(void)
{
	backend_role = BACKEND_LINK;
	serve_commit();
}

void
serve_prepare(const char *gid)
{
	release_levels_above(1);
	if (!PrepareTransactionBlock(gid))
		elog(ERROR, "there is no transaction to prepare");
	CommitTransactionCommand();
	prepared = true;
}

void
serve_rollback(int level)
{
	if (level <= lock_level)
		lock_level = 0;
	if (level <= 1)
	{
		AbortOutOfAnyTransaction();
		forget_transaction();
	}
	else
		while (open_levels() >= level)
			RollbackAndReleaseCurrentSubTransaction();
}

/* So that now() in a column's default is the same on every node. */
static void
adopt_timestamps(void)
{
	/* PostgreSQL means this for parallel workers, and asserts so. */
	ParallelWorkerNumber = 0;
	SetParallelStartTimestamps(request.origin.start, request.statement_start);
	ParallelWorkerNumber = -1;
}

static void
start_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (!request.autonomous)
	{
		BeginTransactionBlock();
		CommitTransactionCommand();
	}
	XactIsoLevel = request.autonomous ? XACT_READ_COMMITTED : request.isolation;
	XactReadOnly = XactDeferrable = false;

	/* A link may stay idle while this node leaves its cluster, or the caller loses its address. */
	handshake_recheck();
	origin = request.origin;
	upcalls.publish_origin(&origin);
}

/*
 * Brings this backend's savepoints into line with the coordinator's.  That sends no message to open
 * or release one, so the request says how many of ours are still its own, and how deep it is now.
 *
 * This runs outside the PG_TRY of run_handler(), so an error in here ends the backend.  The two
 * ends would no longer agree on the levels.
 */
static void
enter_level(void)
{
	if (open_levels() == 0)
		start_transaction();
	if (request.autonomous)
		return;
	release_levels_above(Max(request.kept_levels, 1));
	while (open_levels() < request.level)
		BeginInternalSubTransaction(NULL);
	Assert(open_levels() == request.level);
	XactReadOnly = request.read_only;
}

/* Handlers */

/*
 * The user becomes the session's, so SET ROLE reaches only that user's roles.
 * Since a function or a rollback may have changed the role, this is checked for
 * every request.
 */
static void
become_user(const char *name)
{
	Oid user = name ? get_role_oid(name, true) : BOOTSTRAP_SUPERUSERID;

	if (!OidIsValid(user))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\" does not exist on node \"%s\"", name,
					   cluster_get()->members[cluster_get()->self].name));
	if (GetSessionUserId() != user || GetOuterUserId() != user || GetUserId() != user)
	{
		SetCurrentRoleId(InvalidOid, false);
		SetSessionAuthorization(user, superuser_arg(user));
	}
}

/* The coordinator says READ COMMITTED until it has a snapshot, so none of ours has been kept. */
static void
adopt_isolation(void)
{
	if (request.autonomous || request.isolation == XactIsoLevel)
		return;
	if (IsolationUsesXactSnapshot())
		elog(ERROR, "the isolation level has changed after the transaction's first snapshot");
	XactIsoLevel = request.isolation;
	FirstSnapshotSet = false;
	(void) GetTransactionSnapshot();
	predicate_register_early_xid();
}

static void
run_in_transaction(const Handler *handler, const char *user, StringInfo body, StringInfo reply)
{
	bool had_xid = TransactionIdIsValid(GetTopTransactionIdIfAny());

	adopt_isolation();

	/*
	 * This comes before the snapshot below.  It waits until this node has the coordinator's epoch,
	 * and an earlier snapshot would miss what the change of placement has committed here.
	 */
	if (!(handler->flags & HANDLER_ANY_EPOCH))
		upcalls.admit_request(&request);
	if (!(handler->flags & HANDLER_ANY_USER))
		become_user(user);
	settings_apply();
	adopt_timestamps();

	if (!request.autonomous)
	{
		/*
		 * Rows are written under the coordinator's command id, so that a snapshot's curcid means
		 * the same on every node.  A transaction that has not written here has no rows to tell
		 * apart.
		 */
		if (had_xid || request.effect != EFFECT_READS)
			advance_command_counter(request.command);
		SetUserIdAndSecContext(GetUserId(), request.security_context);
	}

	/* Predicate locks outlast an error that a savepoint catches. */
	if (may_leave_predicate_locks(handler))
		holds = Max(holds, HOLDS_LOCKS);
	PushActiveSnapshot(GetTransactionSnapshot());
	handler->run(body, reply);
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	SetUserIdAndSecContext(GetOuterUserId(), 0);
	upcalls.end_request();

	holds = Max(holds, effect_holding(request.effect));

	/* A function that a read calls may write, and then the commit must include this node. */
	if (request.effect == EFFECT_READS && !had_xid &&
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		holds = HOLDS_WRITES;
	if (request.autonomous || (handler->flags & HANDLER_COMMITS))
		serve_commit();
}

static void
recover_from_error(StringInfo reply, MemoryContext context)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	resetStringInfo(reply);
	error_write(reply, error);

	/* A control request's level is zero, so its failure undoes the whole transaction. */
	serve_rollback(request.autonomous ? 1 : request.level);
	if (open_levels() == 0)
		jit_reset_after_error();

	/* After an autonomous request or a release, no rollback may come to end the skipping. */
	skipping = !request.autonomous && request.kind != REQUEST_RELEASE;
	RESUME_INTERRUPTS();
}

/*
 * Returns false if it failed; the reply is then the error.
 *
 * Cancels are held off except inside an ordinary handler, so that none breaks into a commit, a
 * rollback or a half-read message.  An error zeroes QueryCancelHoldoffCount, so a control handler
 * that catches one must restore the count.
 */
static bool
run_handler(const Handler *handler, const char *user, StringInfo body, StringInfo reply)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool succeeded = false;

	if (!(handler->flags & HANDLER_CONTROL))
		enter_level();
	MemoryContextSwitchTo(context);

	PG_TRY();
	{
		if (handler->flags & HANDLER_CONTROL)
			handler->run(body, reply);
		else
		{
			/*
			 * A cancel travels through the postmaster, and may arrive after its request has ended.
			 * If it is meant for this one after all, the coordinator repeats it.
			 */
			QueryCancelPending = false;
			RESUME_CANCEL_INTERRUPTS();
			run_in_transaction(handler, user, body, reply);
			HOLD_CANCEL_INTERRUPTS();
		}
		succeeded = true;
	}
	PG_CATCH();
	{
		/* errfinish() has zeroed the count. */
		HOLD_CANCEL_INTERRUPTS();
		recover_from_error(reply, context);
	}
	PG_END_TRY();

	MemoryContextSwitchTo(context);
	return succeeded;
}

/* A write that found no row has no transaction id, and leaves only locks. */
static Holding
current_holding(void)
{
	if (prepared)
		return HOLDS_WRITES;
	if (lock_level != 0 && holds < HOLDS_LOCKS)
		return HOLDS_LOCKS;
	if (open_levels() == 0 || (holds <= HOLDS_READS && hold_count == 0))
		return HOLDS_NOTHING;
	if (holds == HOLDS_WRITES && !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return HOLDS_LOCKS;
	return Max(holds, HOLDS_READS);
}

static void
send_reply(StringInfo reply, bool failed, const Handler *handler)
{
	ReplyTrailer trailer = {0};

	trailer.number = request.number;
	trailer.time = timeline_now();
	trailer.committed = timeline_own_commit();
	trailer.progress = progress_position();
	trailer.facts = write_facts;
	trailer.holds = current_holding();
	trailer.crowding = slots_crowding();
	trailer.slot_wanted = slot_is_wanted();
	trailer.failed = failed;
	if (open_levels() > 0 && !(handler->flags & HANDLER_CONTROL) &&
		GetCurrentCommandId(false) > request.command)
		trailer.next_command = GetCurrentCommandId(false) + 1;
	appendBinaryStringInfo(reply, (char *) &trailer, sizeof(trailer));
	pq_putmessage('d', reply->data, reply->len);
	if (failed || !(handler->flags & HANDLER_PRELUDE))
		pq_flush();
}

StringInfo
serve_converse(StringInfo reply)
{
	ReplyTrailer trailer = {
		.number = request.number, .time = timeline_now(), .holds = HOLDS_WRITES};
	RequestTrailer next;
	StringInfo message;

	Assert(is_link_backend());
	appendBinaryStringInfo(reply, (char *) &trailer, sizeof(trailer));
	pq_putmessage('d', reply->data, reply->len);
	pq_flush();

	message = serve_read_ahead();
	if (message->len < sizeof(next))
		elog(ERROR, "request is too short");
	memcpy(&next, message->data + message->len - sizeof(next), sizeof(next));
	if (next.kind != REQUEST_RESUME)
	{
		/* It is the coordinator's rollback, which is served once this handler has failed. */
		serve_put_back(message);
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling statement because its caller has failed"));
	}
	request.number = next.number;
	timeline_advance(next.time);
	message->len = next.body_length;
	return message;
}

/* Leaves just the body in the message, and returns the user's name. */
static const char *
unpack_request(StringInfo message)
{
	const char *user = NULL;

	if (message->len < sizeof(request))
		elog(ERROR, "request is too short");
	message->len -= sizeof(request);
	memcpy(&request, message->data + message->len, sizeof(request));
	timeline_advance(request.time);

	message->cursor = request.body_length;
	if (message->cursor < message->len)
		user = string_read(message);
	if (request.has_settings)
		settings_read(message);
	message->len = request.body_length;
	message->cursor = 0;
	return user;
}

void
serve_request(StringInfo message, StringInfo reply)
{
	const char *user = unpack_request(message);
	const Handler *handler = request_handler(request.kind);
	bool succeeded;

	Assert(backend_role == BACKEND_LINK && QueryCancelHoldoffCount > 0);
	if (request.kind == REQUEST_ROLLBACK || request.kind == REQUEST_RELEASE)
		skipping = false;
	if (skipping)
		return;

	succeeded = run_handler(handler, user, message, reply);
	if (request.wants_reply || !succeeded)
		send_reply(reply, !succeeded, handler);

	/*
	 * The coordinator sends no commit to a node that holds nothing.  The transaction ends after the
	 * reply, which thus does not wait for that.
	 */
	if (current_holding() == HOLDS_NOTHING)
	{
		serve_commit();
		if (!skipping)
			upcalls.serve_idle();
	}
}
