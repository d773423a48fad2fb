/*
 * job_server.c
 *	  A link backend's side of a job, during which it is the coordinator.
 *
 * Its rows, and whatever it wants of other nodes, go into its report.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"

#include "cluster/compute/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "network/settings/settings.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"
#include "storage/write/write.h"
#include "transaction/snapshot/snapshot.h"

/* settings_version() as the job began, when the session's backend had the same settings. */
static uint64 shared_settings;

/* The nest level of what the job sets. */
static int job_settings;

/*
 * Sends the report so far, ended by this item, and waits for the answer of the session's backend.
 * The answer's first byte says whether it is an error.
 */
static StringInfo
ask(ItemKind kind, StringInfo body)
{
	StringInfo message = makeStringInfo();
	StringInfo answer;

	report_take(message, kind, body);
	answer = serve_converse(message);
	destroy_string(message);
	if (pq_getmsgbyte(answer))
		error_raise(answer);

	memmove(answer->data, answer->data + 1, --answer->len);
	answer->cursor = 0;
	return answer;
}

static void
add_item(ItemKind kind, StringInfo body)
{
	report_add(kind, body);
	destroy_string(body);
	if (report_is_full())
		destroy_string(ask(ITEM_PAUSE, NULL));
}

static void
report_row(const Job *job, const Datum *values, const bool *nulls, void *arg)
{
	StringInfo body = makeStringInfo();

	for (int i = 0; i < list_length(job->columns); i++)
		value_write(body, list_nth_oid(job->columns, i), values[i], nulls[i]);
	add_item(ITEM_ROW, body);
}

/* pass_on() in call.c reads this. */
static StringInfo
wrap_request(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	StringInfo item = makeStringInfo();
	bool has_settings = settings_version() != shared_settings;
	int security_context;
	Oid user;

	GetUserIdAndSecContext(&user, &security_context);
	pq_sendbyte(item, node);
	pq_sendbyte(item, kind);
	pq_sendbyte(item, effect);
	pq_sendint32(item, GetCurrentCommandId(false));
	pq_sendint64(item, cluster_get()->epoch);
	object_write(item, AuthIdRelationId, user);
	pq_sendint32(item, security_context);
	pq_sendbyte(item, has_settings);
	if (has_settings)
		changed_settings_lend(item, job_settings);
	if (body != NULL)
		appendBinaryStringInfo(item, body->data, body->len);
	return item;
}

static StringInfo
send_through_session(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	StringInfo item = wrap_request(node, kind, effect, body);
	StringInfo reply = ask(ITEM_REQUEST, item);

	destroy_string(item);
	return reply;
}

static void
post_through_session(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	add_item(ITEM_POST, wrap_request(node, kind, effect, body));
}

static NodeSet
reachable_through_session(NodeSet nodes)
{
	StringInfo body = makeStringInfo();

	pq_sendint64(body, nodes);
	return pq_getmsgint64(ask(ITEM_REACHABLE, body));
}

/*
 * Cursors and deferred triggers may need other nodes, which this backend can reach only while the
 * session's backend listens to its report.  So they cannot wait for the commit, and are closed and
 * fired now.
 */
static void
finish_job(void)
{
	StringInfo moved = makeStringInfo();
	StringInfo settings = makeStringInfo();

	PortalHashTableDeleteAll();
	AfterTriggerFireDeferred();
	writes_hand_over();
	CommandCounterIncrement();

	relocated_rows_write(moved);
	if (moved->len > 0)
		report_add(ITEM_RELOCATED_ROWS, moved);
	changed_settings_return(settings, job_settings);
	if (settings->len > 1)
		report_add(ITEM_SETTINGS, settings);
}

static void
serve_job(StringInfo body, StringInfo reply)
{
	const Job *job = job_read(body);
	bool watched = pq_getmsgbyte(body);
	Snapshot snapshot = cut_adopt(body);
	int settings = NewGUCNestLevel();
	BackendRole outer_role;

	exposure_await_records();
	session_roles_read(body);
	job_settings = NewGUCNestLevel();
	shared_settings = settings_version();
	writes_hand_over();
	report_open(job->concurrent);

	request_relay =
		(RequestRelay){send_through_session, post_through_session, reachable_through_session};
	outer_role = backend_swap_role();
	relocated_rows_begin_job(watched);
	PG_TRY();
	{
		if (snapshot != NULL)
			PushActiveSnapshot(snapshot);
		job_run(job, report_row, NULL, finish_job);
		if (snapshot != NULL)
			PopActiveSnapshot();
	}
	PG_FINALLY();
	{
		backend_role = outer_role;
		relocated_rows_end_job();
		request_relay = (RequestRelay){0};
	}
	PG_END_TRY();

	/*
	 * AtEOXact_GUC() resets the role, which SetOuterUserId() allows only outside a SECURITY DEFINER
	 * function.  The next request sets the user anew.
	 */
	SetUserIdAndSecContext(GetOuterUserId(), 0);
	AtEOXact_GUC(false, settings);
	if (wrote_sole_copy())
		write_facts.sole |= NODE_SET(cluster_get()->self);
	report_take_rest(reply);
}

static void
serve_fetch(StringInfo body, StringInfo reply)
{
	report_take_rest(reply);
}

void
job_server_init(void)
{
	request_register(REQUEST_JOB, serve_job);
	request_register(REQUEST_JOB_FETCH, serve_fetch);
}
