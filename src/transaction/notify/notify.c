/*
 * notify.c
 *	  Collects a transaction's LISTEN, UNLISTEN and NOTIFY in the backend of its session.
 *
 * The statements are caught by a hook, and calls from SQL and from other libraries by standing
 * in for PostgreSQL's functions.
 *
 * A link backend passes on what it gets.  In a job, which has savepoints of its own, that is a
 * post in the report.  Otherwise it is a NotificationResponse on the link after the request.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "commands/async.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/interpose.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "transaction/notify/internal.h"

/* As in PostgreSQL's async.c. */
#define NOTIFY_PAYLOAD_MAX_LENGTH (BLCKSZ - NAMEDATALEN - 128)

typedef enum Action
{
	ACTION_NOTIFY,
	ACTION_LISTEN,
	ACTION_UNLISTEN,
	ACTION_LIST_CHANNELS
} Action;

/* The transaction is committing, and its notifications have been dealt with. */
static bool too_late;

/* PostgreSQL may have something pending for it, such as a LISTEN. */
static bool stock_has_pending;

/* It updates the extension, which each node does before it can reach the others. */
static bool updates_extension;

/* A request that runs apart is a transaction of its own. */
static bool
works_for_session(void)
{
	return is_link_backend() && !serving_autonomous();
}

static bool
runs_job_for_session(void)
{
	return works_for_session() && backend_role == BACKEND_LINK_COORDINATING;
}

static StringInfo
describe_action(Action action, const char *channel, const char *payload)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, action);
	string_write(body, channel);
	string_write(body, payload);
	return body;
}

static void
post_to_session(Action action, const char *channel, const char *payload)
{
	StringInfo body = describe_action(action, channel, payload);

	request_post(serve_origin()->node, REQUEST_NOTIFY, EFFECT_READS, body);
	destroy_string(body);
}

/* NOTIFY */

static void
check_notification(const char *channel, const char *payload)
{
	if (IsParallelWorker())
		elog(ERROR, "cannot send notifications from a parallel worker");
	if (channel == NULL || channel[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("channel name cannot be empty"));
	if (strlen(channel) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("channel name too long"));
	if (strlen(payload) >= NOTIFY_PAYLOAD_MAX_LENGTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("payload string too long"));
}

static void
refuse_late_notification(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot send a notification to the cluster while the transaction is committing"),
			errhint("Send it from a deferred trigger in the session, or list colocate before the "
					"sender's library in shared_preload_libraries."));
}

static void
collect(const char *channel, const char *payload)
{
	check_notification(channel, payload);
	if (runs_job_for_session())
		post_to_session(ACTION_NOTIFY, channel, payload);
	else
		notifications_add(GetCurrentTransactionNestLevel(), channel, payload);
}

static void
cluster_notify(const char *channel, const char *payload)
{
	if (IsTransactionState() && !too_late && catalog_ready())
		collect(channel, payload != NULL ? payload : "");
	else if (IsTransactionState() && delivery_is_needed())
		refuse_late_notification();
	else
	{
		stock_has_pending = true;
		Async_Notify(channel, payload);
	}
}

static Datum
cluster_pg_notify(PG_FUNCTION_ARGS)
{
	PreventCommandDuringRecovery("NOTIFY");
	cluster_notify(PG_ARGISNULL(0) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(0)),
				   PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_VOID();
}

/* The level travels in the place of the sender's pid. */
void
notify_end_request(void)
{
	ListCell *cell;

	if (likely(!notifications_exist()) || !works_for_session())
		return;
	foreach (cell, notifications_take())
	{
		const Notification *notification = lfirst(cell);

		NotifyMyFrontEnd(notification->channel, notification->payload, notification->level);
	}
}

/* What arrives while its level is being rolled back is dropped. */
void
notify_receive(int level, const char *channel, const char *payload)
{
	if (!too_late && level <= GetCurrentTransactionNestLevel() - !IsTransactionState())
		notifications_add(level, channel, payload);
}

/* LISTEN and UNLISTEN */

/* Returns false unless this is a link backend, which must never listen itself. */
static bool
pass_to_session(bool listens, const char *channel)
{
	if (!works_for_session())
		return false;
	if (!runs_job_for_session())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot run %s in work that was sent to this node",
					   listens ? "LISTEN" : "UNLISTEN"),
				errhint("Run the statement in the session itself."));
	post_to_session(listens ? ACTION_LISTEN : ACTION_UNLISTEN, channel, NULL);
	return true;
}

static void
note_change(bool listens, const char *channel)
{
	stock_has_pending = true;
	channels_note(listens, channel);
}

static void
cluster_listen(const char *channel)
{
	if (pass_to_session(true, channel))
		return;
	Async_Listen(channel);
	note_change(true, channel);
}

/* NULL stands for all channels. */
static void
cluster_unlisten(const char *channel)
{
	if (pass_to_session(false, channel))
		return;
	if (channel != NULL)
		Async_Unlisten(channel);
	else
		Async_UnlistenAll();
	note_change(false, channel);
}

static void
cluster_unlisten_all(void)
{
	cluster_unlisten(NULL);
}

static Datum
cluster_listening_channels(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	StringInfo reply;

	if (!runs_job_for_session())
		return pg_listening_channels(fcinfo);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	reply = request_wait(request_send(serve_origin()->node, REQUEST_NOTIFY, EFFECT_READS,
									  describe_action(ACTION_LIST_CHANNELS, NULL, NULL)));
	while (reply->cursor < reply->len)
	{
		Datum name = CStringGetTextDatum(string_read(reply));
		bool isnull = false;

		tuplestore_putvalues(result->setResult, result->setDesc, &name, &isnull);
	}
	return (Datum) 0;
}

/* By way of a statement, for the sake of PostgreSQL's checks. */
static void
listen_for_job(bool listens, const char *channel)
{
	ListenStmt listen = {T_ListenStmt, unconstify(char *, channel)};
	UnlistenStmt unlisten = {T_UnlistenStmt, unconstify(char *, channel)};
	PlannedStmt *statement = makeNode(PlannedStmt);

	statement->commandType = CMD_UTILITY;
	statement->utilityStmt = listens ? (Node *) &listen : (Node *) &unlisten;
	standard_ProcessUtility(statement, "", false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
							NULL);
	note_change(listens, channel);
}

/* In the session's backend. */
static void
handle_action(StringInfo body, StringInfo reply)
{
	Action action = pq_getmsgbyte(body);
	const char *channel = string_read(body);
	const char *payload = string_read(body);
	ListCell *cell;

	if (action == ACTION_NOTIFY)
		collect(channel, payload);
	else if (action == ACTION_LIST_CHANNELS)
		foreach (cell, channels_list())
			string_write(reply, lfirst(cell));
	else
		listen_for_job(action == ACTION_LISTEN, channel);
}

/* Statements */

/*
 * A NOTIFY goes down the chain of hooks, which may count or audit it, and is then taken back
 * from PostgreSQL.  That takes back all that is pending, so it is done only if nothing else is.
 */
void
notify_utility(UtilityCall *call)
{
	const Node *node = call->statement->utilityStmt;
	NodeTag tag = nodeTag(node); /* a procedure's COMMIT may free the statement */

	if ((tag == T_ListenStmt && pass_to_session(true, ((ListenStmt *) node)->conditionname)) ||
		(tag == T_UnlistenStmt && pass_to_session(false, ((UnlistenStmt *) node)->conditionname)))
		return;
	if (tag == T_NotifyStmt && stock_has_pending && catalog_ready())
	{
		PreventCommandIfParallelMode("NOTIFY");
		PreventCommandDuringRecovery("NOTIFY");
		cluster_notify(((NotifyStmt *) node)->conditionname, ((NotifyStmt *) node)->payload);
		return;
	}
	if (tag == T_AlterExtensionStmt)
		updates_extension |= strcmp(((AlterExtensionStmt *) node)->extname, EXTENSION_NAME) == 0;

	utility_call_continue(call);

	if (tag == T_NotifyStmt && catalog_ready())
	{
		AtAbort_Notify();
		cluster_notify(((NotifyStmt *) node)->conditionname, ((NotifyStmt *) node)->payload);
	}
	else if (tag == T_NotifyStmt)
		stock_has_pending = true;
	else if (tag == T_ListenStmt)
		note_change(true, ((ListenStmt *) node)->conditionname);
	else if (tag == T_UnlistenStmt)
		note_change(false, ((UnlistenStmt *) node)->conditionname);
	else if (tag == T_DiscardStmt && ((DiscardStmt *) node)->target == DISCARD_ALL)
		note_change(false, NULL);
}

/* The end of a transaction */

void
notify_announce(void)
{
	channels_pre_commit();
	if (likely(!notifications_exist()))
		return;
	if (works_for_session())
		refuse_late_notification();
	else if (updates_extension || !delivery_is_needed())
		queue_pass_on(notifications_take());
	else
	{
		delivery_finish_work();
		delivery_announce(notifications_take());
	}
}

/* PostgreSQL refuses to prepare a transaction that has notifications, once it knows of them. */
void
notify_check_prepare(void)
{
	if (notifications_exist())
		queue_pass_on(notifications_take());
}

void
notify_stop_collecting(void)
{
	too_late = stock_has_pending = true;
}

void
notify_conclude(CommitOutcome outcome)
{
	channels_end_transaction(outcome != COMMIT_UNDONE);
	delivery_conclude(outcome);
	notifications_forget();
	too_late = stock_has_pending = updates_extension = false;
}

void
notify_init(void)
{
	listeners_init();
	gaps_init();
	delivery_init();

	INTERPOSE(Async_Notify, cluster_notify);
	INTERPOSE(pg_notify, cluster_pg_notify);
	INTERPOSE(Async_Listen, cluster_listen);
	INTERPOSE(Async_Unlisten, cluster_unlisten);
	INTERPOSE(Async_UnlistenAll, cluster_unlisten_all);
	INTERPOSE(pg_listening_channels, cluster_listening_channels);

	request_register(REQUEST_NOTIFY, handle_action);
}
