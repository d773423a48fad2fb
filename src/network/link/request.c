/*
 * request.c
 *	  Sends requests, and waits for their replies.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/codec/codec.h"
#include "network/link/internal.h"
#include "network/settings/settings.h"

/* The link to a node, ready for a request at the current transaction level. */
static Link *
ready_link(int node, bool autonomous, RequestKind kind)
{
	Link *link;

	if (node_set_has(cluster_get()->fenced, node) &&
		!(request_handler(kind)->flags & HANDLER_ANY_EPOCH))
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" is fenced", cluster_get()->members[node].name),
				errhint("A partition that has no other copy is unavailable until it is back."));
	link = link_use(node, autonomous, kind);

	/*
	 * What an outer level has sent is finished before an inner one sends anything.  Otherwise the
	 * failure of an earlier post could be raised inside an exception block, which would catch it
	 * and go on, though the node has rolled back the outer level.
	 */
	if (link->levels < GetCurrentTransactionNestLevel())
		link_finish_work(link);

	while (link->unsent > MAX_UNSENT_BYTES)
	{
		CHECK_FOR_INTERRUPTS();
		links_await();
	}
	if (link->failure != NULL || link->stage != LINK_OPEN)
		link_raise(link);
	return link;
}

static void
put_request(Link *link, RequestKind kind, RequestEffect effect, StringInfo body, bool wants_reply)
{
	RequestTrailer trailer = {0};
	uint64 version = settings_version();
	char *user_name = NULL;
	StringInfo message;
	Oid user;

	/* Every level that has ended since the last request has lowered link->levels. */
	Assert(link->levels <= GetCurrentTransactionNestLevel());
	Assert(link->stage == LINK_OPEN && link->failure == NULL);

	/* Each server has its own name for its first superuser. */
	GetUserIdAndSecContext(&user, &trailer.security_context);
	if (user != BOOTSTRAP_SUPERUSERID && !(request_handler(kind)->flags & HANDLER_ANY_USER))
		user_name = GetUserNameFromId(user, false);

	trailer.body_length = body ? body->len : 0;
	trailer.kind = kind;
	trailer.wants_reply = wants_reply;
	trailer.effect = effect;
	trailer.autonomous = link->autonomous;

	/* After LOCK TABLE, which takes no snapshot, SET TRANSACTION may still change the level. */
	trailer.isolation = FirstSnapshotSet ? XactIsoLevel : XACT_READ_COMMITTED;
	trailer.read_only = XactReadOnly;
	trailer.has_settings = version != link->settings_version;
	trailer.kept_levels = link->levels;
	trailer.level = GetCurrentTransactionNestLevel();
	trailer.command = GetCurrentCommandId(false);
	trailer.epoch = cluster_get()->epoch;
	trailer.pinned = pinned_epoch != 0 ? pinned_epoch : trailer.epoch;
	trailer.statement_start = GetCurrentStatementStartTimestamp();
	trailer.origin = *links_origin();

	message = link_message_begin(body);
	string_write(message, user_name);
	if (trailer.has_settings)
		settings_write(message, link->settings_version);
	link_message_put(link, message, &trailer);

	link->settings_version = version;
	link->term = cluster_get()->members[link->node].term;
	link->levels = trailer.level;
	link->has_run_job |= kind == REQUEST_JOB;

	/*
	 * This cannot wait for the reply.  A post has none, and if the link is lost first, link_use()
	 * and the commit must know that work was lost with it.
	 */
	if (!link->autonomous)
		link->holds = Max(link->holds, effect_holding(effect));
	if (!link->autonomous && may_leave_predicate_locks(request_handler(kind)))
		link->holds = Max(link->holds, HOLDS_LOCKS);
	if (user_name != NULL)
		pfree(user_name);
}

static Request *
await_last_sent(Request *request)
{
	Link *link = request->link;

	if (link->stage == LINK_OPEN)
	{
		request->number = link->sent;
		request->state = REQUEST_AWAITED;
		dlist_push_tail(&link->awaited, &request->in_link);
	}
	return request;
}

static Request *
send_remote(Link *link, RequestKind kind, RequestEffect effect, StringInfo body)
{
	Request *request = pending_create(link);

	put_request(link, kind, effect, body, true);
	return await_last_sent(request);
}

Request *
request_send_control(int node, RequestKind kind, StringInfo body)
{
	Request *request = pending_create(link_use(node, false, kind));

	link_control(request->link, kind, body);
	return await_last_sent(request);
}

Request *
request_resume(int node, StringInfo body)
{
	return request_send_control(node, REQUEST_RESUME, body);
}

static Request *
serve_locally(RequestKind kind, StringInfo body)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "colocate request", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StringInfo copy = makeStringInfo();
	StringInfo reply = makeStringInfo();
	Request *request;

	/* The other nodes work while this one does. */
	requests_flush();
	if (body != NULL)
		appendBinaryStringInfo(copy, body->data, body->len);
	request_handler(kind)->run(copy, reply);

	request = pending_create(NULL);
	pending_settle(request, REQUEST_ANSWERED, reply);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return request;
}

static Request *
send_relayed(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	StringInfo reply = request_relay.send(node, kind, effect, body);
	Request *request = pending_create(NULL);

	pending_settle(request, REQUEST_ANSWERED, reply);
	destroy_string(reply);
	return request;
}

Request *
request_send(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	if (node == cluster_get()->self)
		return serve_locally(kind, body);
	if (request_relay.send != NULL)
		return send_relayed(node, kind, effect, body);
	return send_remote(ready_link(node, false, kind), kind, effect, body);
}

Request *
request_send_autonomous(int node, RequestKind kind, StringInfo body)
{
	return send_remote(ready_link(node, true, kind), kind, EFFECT_WRITES, body);
}

void
request_disconnect_autonomous(int node)
{
	foreach_link (link)
		if (link->autonomous && link->node == node)
			link_close(link, "It was no longer needed.");
}

void
request_rest_autonomous(int node)
{
	foreach_link (link)
		if (link->autonomous && link->node == node)
			link_rest(link);
	links_watch_resting();
}

void
request_post(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	if (node == cluster_get()->self)
		request_discard(serve_locally(kind, body));
	else if (request_relay.post != NULL)
		request_relay.post(node, kind, effect, body);
	else
		put_request(ready_link(node, false, kind), kind, effect, body, false);
}

void
requests_flush(void)
{
	foreach_link (link)
		link_flush(link);
}

/* Waits, frees the request, and returns a copy of its data. */
static StringInfo
take_data(Request *request, RequestState *state)
{
	StringInfo data = palloc0(sizeof(StringInfoData));

	requests_flush();
	while (request->state == REQUEST_AWAITED)
	{
		CHECK_FOR_INTERRUPTS();
		links_await();
	}
	*state = request->state;
	data->len = request->length;
	data->maxlen = request->length + 1;
	data->data = palloc(data->maxlen);
	if (data->len > 0)
		memcpy(data->data, request->data, data->len);
	data->data[data->len] = '\0';
	request_discard(request);
	return data;
}

StringInfo
request_wait(Request *request)
{
	Link *link = request->link;
	RequestState state;
	StringInfo data = take_data(request, &state);

	if (state == REQUEST_FAILED)
		error_raise(data);
	if (state == REQUEST_LOST)
		link_raise(link);
	return data;
}

StringInfo
request_try_wait(Request *request)
{
	RequestState state;
	StringInfo data = take_data(request, &state);

	return state == REQUEST_ANSWERED ? data : NULL;
}

StringInfo
request_try_wait_until(Request *request, Moment deadline)
{
	while (request->state == REQUEST_AWAITED)
	{
		long timeout = milliseconds_until(deadline);

		CHECK_FOR_INTERRUPTS();
		links_poll(timeout);
		if (timeout == 0 && request->state == REQUEST_AWAITED)
			link_give_up(request->link);
	}
	return request_try_wait(request);
}

void
requests_catch_up(void)
{
	advance_command_counter(links_next_command);
}

void
requests_reset(void)
{
	pending_discard_all();
	links_next_command = 0;
	write_facts = (WriteFacts){0};
}

/* One request to several nodes */

void
fan_out_each(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo const *bodies,
			 StringInfo *replies)
{
	int self = cluster_get()->self;
	Request *requests[MAX_NODES];

	/* This node goes last, so that the others work meanwhile. */
	foreach_node_id (node, nodes & ~NODE_SET(self))
		requests[node] = request_send(node, kind, effect, bodies[node]);
	if (node_set_has(nodes, self))
		requests[self] = request_send(self, kind, effect, bodies[self]);

	foreach_node_id (node, nodes)
	{
		StringInfo reply = request_wait(requests[node]);

		if (replies != NULL)
			replies[node] = reply;
	}
	if (effect == EFFECT_WRITES)
		requests_catch_up();
}

void
fan_out(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo body, StringInfo *replies)
{
	StringInfo bodies[MAX_NODES];

	foreach_node_id (node, nodes)
		bodies[node] = body;
	fan_out_each(nodes, kind, effect, bodies, replies);
}

NodeSet
fan_out_gather(NodeSet nodes, RequestKind kind, StringInfo out)
{
	NodeSet reachable = members_reachable(nodes);
	Request *requests[MAX_NODES];

	foreach_node_id (node, reachable)
		requests[node] = request_send(node, kind, EFFECT_READS, NULL);
	foreach_node_id (node, reachable)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply == NULL)
			continue;
		appendBinaryStringInfo(out, reply->data, reply->len);
		nodes &= ~NODE_SET(node);
	}
	return nodes;
}
