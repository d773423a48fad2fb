/*
 * request.c
 *	  Sends requests, and matches replies to them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/catalog_cache.h"
#include "remote/handover.h"
#include "remote/link.h"
#include "remote/message.h"
#include "remote/settings.h"

/* A sender waits rather than queue more than this for one node. */
#define MAX_UNSENT_BYTES (256 * 1024)

typedef enum RequestState
{
	REQUEST_AWAITED,
	REQUEST_ANSWERED,
	REQUEST_FAILED, /* the data is an error */
	REQUEST_LOST
} RequestState;

struct Request
{
	dlist_node in_transaction;
	dlist_node in_link;
	Link *link; /* NULL for this node */
	uint64 number;
	RequestState state;
	bool from_libpq; /* which then has to free the data */
	char *data;
	int length;
};

Detour detour;

static dlist_head requests = DLIST_STATIC_INIT(requests);
static CommandId next_command;

static Request *
new_request(Link *link)
{
	Request *request = MemoryContextAllocZero(TopMemoryContext, sizeof(Request));

	request->link = link;
	request->state = REQUEST_LOST;
	dlist_push_tail(&requests, &request->in_transaction);
	return request;
}

void
request_discard(Request *request)
{
	if (request->state == REQUEST_AWAITED)
		dlist_delete(&request->in_link);
	dlist_delete(&request->in_transaction);
	if (request->from_libpq)
		PQfreemem(request->data);
	else if (request->data != NULL)
		pfree(request->data);
	pfree(request);
}

void
requests_reset(void)
{
	while (!dlist_is_empty(&requests))
		request_discard(dlist_head_element(Request, in_transaction, &requests));
	next_command = 0;
}

/* Sending */

static StringInfo
begin_message(StringInfo body)
{
	static StringInfoData message;

	if (message.maxlen > 4 * MAX_UNSENT_BYTES)
	{
		pfree(message.data);
		message = (StringInfoData){0};
	}
	if (message.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(&message);
		MemoryContextSwitchTo(caller);
	}
	resetStringInfo(&message);
	if (body != NULL)
		appendBinaryStringInfo(&message, body->data, body->len);
	return &message;
}

static void
end_message(Link *link, StringInfo message, RequestTrailer *trailer)
{
	trailer->number = link->sent + 1;
	appendBinaryStringInfo(message, (char *) trailer, sizeof(*trailer));
	link->sent++;
	if (trailer->wants_reply)
		link->asked = link->sent;
	if (trailer->kind == REQUEST_ROLLBACK)
		link->rolled_back = link->sent;
	link_put(link, message);
}

static void
put_control(Link *link, RequestKind kind, StringInfo body, bool wants_reply)
{
	StringInfo message = begin_message(body);
	RequestTrailer trailer = {0};

	trailer.body_length = message->len;
	trailer.kind = kind;
	trailer.wants_reply = wants_reply;
	end_message(link, message, &trailer);
}

void
link_control(Link *link, RequestKind kind, StringInfo body)
{
	put_control(link, kind, body, true);
}

void
link_dismiss(Link *link, RequestKind kind, StringInfo body)
{
	put_control(link, kind, body, false);
	link->answered = link->sent;
	link_flush(link);
}

void
link_ask_for_answer(Link *link)
{
	if (link_is_busy(link) && link->asked < link->sent)
		link_control(link, REQUEST_SYNC, NULL);
}

void
link_finish_work(Link *link)
{
	link_ask_for_answer(link);
	while (link_is_busy(link))
	{
		CHECK_FOR_INTERRUPTS();
		links_await();
	}
	if (link->failure != NULL || link->stage != LINK_OPEN)
		link_raise(link);
}

/* The link to a node, ready for a request at the current transaction level. */
static Link *
ready_link(int node, bool apart, RequestKind kind)
{
	Link *link;

	if (node_set_has(cluster_get()->fenced, node) &&
		!(request_handler(kind)->flags & HANDLER_ANY_EPOCH))
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" is fenced", cluster_get()->members[node].name),
				errhint("A partition that has no other copy is unavailable until it is back."));
	link = link_use(node, apart);

	/* Otherwise an error of the outer level could be caught in the inner one. */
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

	/* A serializable read leaves predicate locks. */
	if (effect == EFFECT_READS && IsolationIsSerializable())
		effect = EFFECT_LOCKS;

	/* Each server has its own name for its first superuser. */
	GetUserIdAndSecContext(&user, &trailer.security_context);
	if (user != BOOTSTRAP_SUPERUSERID && !(request_handler(kind)->flags & HANDLER_ANY_USER))
		user_name = GetUserNameFromId(user, false);

	trailer.body_length = body ? body->len : 0;
	trailer.kind = kind;
	trailer.wants_reply = wants_reply;
	trailer.effect = effect;
	trailer.apart = link->apart;
	trailer.isolation = XactIsoLevel;
	trailer.read_only = XactReadOnly;
	trailer.has_settings = version != link->settings_version;
	trailer.kept_levels = link->levels;
	trailer.level = GetCurrentTransactionNestLevel();
	trailer.command = GetCurrentCommandId(false);
	trailer.epoch = cluster_get()->epoch;
	trailer.pinned = pinned_epoch != 0 ? pinned_epoch : trailer.epoch;
	trailer.statement_start = GetCurrentStatementStartTimestamp();
	trailer.origin = *links_origin();

	message = begin_message(body);
	string_write(message, user_name);
	if (trailer.has_settings)
		settings_write(message);
	end_message(link, message, &trailer);

	link->settings_version = version;
	link->term = cluster_get()->members[link->node].term;
	link->levels = trailer.level;
	if (!link->apart)
		link->holds = Max(link->holds, effect_holding(effect));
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
	Request *request = new_request(link);

	put_request(link, kind, effect, body, true);
	return await_last_sent(request);
}

Request *
request_resume(int node, StringInfo body)
{
	Request *request = new_request(link_use(node, false));

	link_control(request->link, REQUEST_RESUME, body);
	return await_last_sent(request);
}

static void
keep_data(Request *request, RequestState state, StringInfo data)
{
	request->data = MemoryContextAlloc(TopMemoryContext, data->len);
	request->length = data->len;
	request->state = state;
	memcpy(request->data, data->data, data->len);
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

	requests_flush();
	if (body != NULL)
		appendBinaryStringInfo(copy, body->data, body->len);
	request_handler(kind)->run(copy, reply);

	request = new_request(NULL);
	keep_data(request, REQUEST_ANSWERED, reply);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return request;
}

static Request *
send_by_detour(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	StringInfo reply = detour.send(node, kind, effect, body);
	Request *request = new_request(NULL);

	keep_data(request, REQUEST_ANSWERED, reply);
	destroy_string(reply);
	return request;
}

Request *
request_send(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	if (node == cluster_get()->self)
		return serve_locally(kind, body);
	if (detour.send != NULL)
		return send_by_detour(node, kind, effect, body);
	return send_remote(ready_link(node, false, kind), kind, effect, body);
}

Request *
request_send_apart(int node, RequestKind kind, StringInfo body)
{
	return send_remote(ready_link(node, true, kind), kind, EFFECT_WRITES, body);
}

void
request_disconnect_apart(int node)
{
	foreach_link (link)
		if (link->apart && link->node == node)
			link_close(link, "It was no longer needed.");
}

void
request_post(int node, RequestKind kind, RequestEffect effect, StringInfo body)
{
	if (node == cluster_get()->self)
		request_discard(serve_locally(kind, body));
	else if (detour.post != NULL)
		detour.post(node, kind, effect, body);
	else
		put_request(ready_link(node, false, kind), kind, effect, body, false);
}

void
requests_flush(void)
{
	foreach_link (link)
		link_flush(link);
}

/* Receiving */

void
link_fail_requests(Link *link)
{
	while (!dlist_is_empty(&link->awaited))
	{
		Request *request = dlist_container(Request, in_link, dlist_pop_head_node(&link->awaited));

		request->state = REQUEST_LOST;
		if (link->failure != NULL)
			keep_data(request, REQUEST_FAILED, link->failure);
	}
}

void
link_clear_failure(Link *link)
{
	if (link->failure == NULL)
		return;
	destroy_string(link->failure);
	link->failure = NULL;
}

static void
note_failure(Link *link, const char *error, int length)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	link_clear_failure(link);
	link->failure = makeStringInfo();
	appendBinaryStringInfo(link->failure, error, length);
	MemoryContextSwitchTo(caller);
	link_fail_requests(link);
}

void
link_deliver(Link *link, char *message, int length)
{
	ReplyTrailer trailer;
	Request *request = NULL;

	length -= sizeof(trailer);
	memcpy(&trailer, message + length, sizeof(trailer));
	if (!dlist_is_empty(&link->awaited))
		request = dlist_head_element(Request, in_link, &link->awaited);

	if (trailer.number <= link->answered)
		request = NULL; /* dismissed */
	else if (trailer.failed && !link->apart)
	{
		/* The node skips what follows, up to a rollback. */
		note_failure(link, message, length);
		link->answered = trailer.number < link->rolled_back ? link->rolled_back - 1 : link->sent;
		request = NULL;
	}
	else
	{
		link->answered = trailer.number;
		next_command = Max(next_command, trailer.next_command);
		if (trailer.number == link->rolled_back)
			link_clear_failure(link);
		if (trailer.number == link->sent)
			link->holds = trailer.holds;
	}

	if (request == NULL || request->number != trailer.number)
	{
		PQfreemem(message);
		return;
	}
	dlist_delete(&request->in_link);
	request->state = trailer.failed ? REQUEST_FAILED : REQUEST_ANSWERED;
	request->from_libpq = true;
	request->data = message;
	request->length = length;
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
request_try_wait_until(Request *request, TimestampTz deadline)
{
	while (request->state == REQUEST_AWAITED)
	{
		long timeout = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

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
	advance_command_counter(next_command);
}
