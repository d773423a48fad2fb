/*
 * handler.c
 *	  The background workers that answer the listener's requests from the database.
 *
 * The listener runs the first part of this file, and a handler the second.  A
 * request is its route's index in one byte, and its body.  A reply is an
 * HttpStatus and a body.
 *
 * Between requests a handler has no transaction and no connection to another
 * node, and it leaves when something wants the database to itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "cluster/http/internal.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

/* A segment holds the queue of requests and then that of replies. */
#define QUEUE_SIZE (2 * MAX_REQUEST_BODY)

/* An idle handler stays this long, so that regular polling never has to find a free worker slot. */
#define LINGER_MS 120000

#define NAP_MS 500

/* A node that hangs must not use up the time that a scrape has. */
#define MAX_NODE_TIMEOUT_MS 2000

PGDLLEXPORT void colocate_http_handler_main(Datum arg);

/* The process leaves when it finds the queues abandoned. */
static void
handler_stop(HttpHandler *handler)
{
	shm_mq_detach(handler->requests);
	shm_mq_detach(handler->replies);
	dsm_detach(handler->segment);
	pfree(handler->process);
	*handler = (HttpHandler){0};
}

static bool
handler_start(HttpHandler *handler, HandlerKind kind)
{
	BackgroundWorker process =
		process_describe("colocate http handler", "colocate_http_handler_main");
	dsm_segment *segment = dsm_create(2 * QUEUE_SIZE, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	MemoryContext caller;
	shm_mq *requests;
	shm_mq *replies;

	if (segment == NULL)
		return false;
	requests = shm_mq_create(dsm_segment_address(segment), QUEUE_SIZE);
	replies = shm_mq_create((char *) requests + QUEUE_SIZE, QUEUE_SIZE);
	shm_mq_set_sender(requests, MyProc);
	shm_mq_set_receiver(replies, MyProc);

	process.bgw_restart_time = BGW_NEVER_RESTART;
	process.bgw_notify_pid = MyProcPid;
	process.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	process.bgw_extra[0] = (char) kind;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	if (RegisterDynamicBackgroundWorker(&process, &handler->process))
	{
		handler->segment = segment;
		handler->requests = shm_mq_attach(requests, segment, handler->process);
		handler->replies = shm_mq_attach(replies, segment, handler->process);
	}
	else
		dsm_detach(segment);
	MemoryContextSwitchTo(caller);
	return handler->segment != NULL;
}

bool
handler_send(HttpHandler *handler, HandlerKind kind, const HttpRoute *route, const char *body,
			 size_t length)
{
	char index = (char) (route - http_routes);
	shm_mq_iovec parts[] = {{&index, 1}, {body, length}};

	/* The queue is empty and has room for any request, so the send below never has to wait. */
	Assert(handler->running == NULL && length <= MAX_REQUEST_BODY);
	if (handler->segment == NULL && !handler_start(handler, kind))
		return false;

	/* If the process has just gone, handler_poll() finds out. */
	(void) shm_mq_sendv(handler->requests, parts, lengthof(parts), true, true);
	handler->running = route;
	return true;
}

bool
handler_poll(HttpHandler *handler, Response *response)
{
	bool was_running = handler->running != NULL;
	shm_mq_result result;
	Size length;
	void *reply;

	if (handler->segment == NULL)
		return false;
	result = shm_mq_receive(handler->replies, &length, &reply, true);
	if (result == SHM_MQ_WOULD_BLOCK)
	{
		if (!was_running && steady_clock() - handler->last_used > LINGER_MS)
			handler_stop(handler);
		return false;
	}
	if (result == SHM_MQ_DETACHED)
	{
		handler_stop(handler);
		respond_problem(
			response, HTTP_UNAVAILABLE, http_reason(HTTP_UNAVAILABLE),
			"The database did not answer. See colocate.http_database and the server's log.", NULL);
		return was_running;
	}

	memcpy(&response->status, reply, sizeof(HttpStatus));
	appendBinaryStringInfo(response->body, (char *) reply + sizeof(HttpStatus),
						   length - sizeof(HttpStatus));
	handler->running = NULL;
	handler->last_used = steady_clock();
	return true;
}

static void
run_route(const HttpRoute *route, HandlerKind kind, const StringInfoData *request,
		  Response *response)
{
	if ((route->flags & ROUTE_FORMS_CLUSTER) == 0 && node_timeout > MAX_NODE_TIMEOUT_MS)
		set_config_option("colocate.node_timeout", CppAsString2(MAX_NODE_TIMEOUT_MS), PGC_SUSET,
						  PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
	if ((route->flags & ROUTE_NEEDS_CLUSTER) != 0 && !cluster_is_formed())
		respond_problem(response, HTTP_CONFLICT, "Cluster is not initialized",
						"Form it with POST /management/v1/cluster/init.", NULL);
	else if (route->answers[kind] != NULL)
		route->answers[kind](request, response);
}

static void
answer(const HttpRoute *route, HandlerKind kind, const StringInfoData *request, Response *response)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		PushActiveSnapshot(GetTransactionSnapshot());
		run_route(route, kind, request, response);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		ErrorData *error;

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (response->error_status != HTTP_BAD_REQUEST)
			EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		MemoryContextSwitchTo(context);
		respond_error(response, error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);

	foreach_link (link)
		link_close(link, "It was idle.");
}

/* The text of another server's error may be in any encoding, and so may any name in SQL_ASCII. */
static char *
as_utf8(StringInfo text)
{
	int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
	int valid = 0;

	while ((valid += pg_encoding_verifymbstr(encoding, text->data + valid, text->len - valid)) <
		   text->len)
		text->data[valid] = '?';
	return pg_server_to_any(text->data, text->len, PG_UTF8);
}

static void
serve(const char *message, Size length, HandlerKind kind, shm_mq_handle *replies)
{
	Response response = {.body = makeStringInfo(), .error_status = HTTP_UNAVAILABLE};
	StringInfo request = makeStringInfo();
	shm_mq_iovec parts[2] = {{(char *) &response.status, sizeof(HttpStatus)}};

	appendBinaryStringInfo(request, message + 1, length - 1);
	answer(&http_routes[(unsigned char) message[0]], kind, request, &response);
	parts[1].data = as_utf8(response.body);
	parts[1].len = strlen(parts[1].data);
	(void) shm_mq_sendv(replies, parts, lengthof(parts), false, true);
}

/* Outside a transaction, this is the only encoding to which text can be converted. */
static void
prepare_for_utf8(void)
{
	StartTransactionCommand();
	SetConfigOption("client_encoding", "UTF8", PGC_USERSET, PGC_S_OVERRIDE);
	CommitTransactionCommand();
}

void
colocate_http_handler_main(Datum arg)
{
	HandlerKind kind = (unsigned char) MyBgworkerEntry->bgw_extra[0];
	dsm_segment *segment = dsm_attach(DatumGetUInt32(arg));
	MemoryContext context;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	char *queues;

	if (segment == NULL)
		return;
	queues = dsm_segment_address(segment);
	shm_mq_set_receiver((shm_mq *) queues, MyProc);
	shm_mq_set_sender((shm_mq *) (queues + QUEUE_SIZE), MyProc);
	MemoryContextSwitchTo(TopMemoryContext);
	requests = shm_mq_attach((shm_mq *) queues, segment, NULL);
	replies = shm_mq_attach((shm_mq *) (queues + QUEUE_SIZE), segment, NULL);

	process_start_in(http_settings.database);
	prepare_for_utf8();

	/* The estimates for the views would have them compiled, which takes seconds. */
	SetConfigOption("jit", "off", PGC_USERSET, PGC_S_OVERRIDE);
	context =
		AllocSetContextCreate(TopMemoryContext, "colocate http request", ALLOCSET_DEFAULT_SIZES);

	while (!database_is_locked(MyDatabaseId))
	{
		Size length;
		void *message;
		shm_mq_result result = shm_mq_receive(requests, &length, &message, true);

		if (result == SHM_MQ_DETACHED)
			return;
		if (result == SHM_MQ_SUCCESS)
		{
			MemoryContextSwitchTo(context);
			serve(message, length, kind, replies);
			MemoryContextReset(context);
		}
		pgstat_report_stat(false);
		process_nap(result == SHM_MQ_SUCCESS ? 0 : NAP_MS);
	}
}
