/*
 * listener.c
 *	  The background worker that holds the management API's port.
 *
 * It is connected to no database and reads no catalog, so nothing there can make
 * it miss a deadline, and no client can make it hold anything there.  It queues
 * each request for the handlers, and answers by its deadline in any case.
 */
#include "postgres.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "cluster/http/internal.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

#define LOCAL_MS 2000
#define REMOTE_MS 9000
#define FORMATION_MS 120000

/* Those that wait for other nodes must leave connections for the rest. */
#define MAX_REMOTE_WAITERS 16

/* So must those without a token, while the database hangs. */
#define MAX_WAITING_PROBES 32

#define NOT_SERVED "the management API is not served"

#define IDLE_MS 1000
#define BUSY_MS 50
#define BACKLOG 256

PGDLLEXPORT void colocate_http_listener_main(Datum arg);

typedef struct Waiter
{
	HttpRequest *request;
	int64 deadline;
	bool sent;
} Waiter;

static HttpHandler handlers[HANDLER_KINDS];

/*
 * Only the first of a list can have been sent.  If its deadline passes, it is
 * refused and removed while the handler works on.  The late reply must not go
 * to the next client, so collect_reply() drops it unless the first is "sent",
 * and send_next() sends nothing until it has come.
 */
static List *waiters[HANDLER_KINDS];

static void
refuse(HttpRequest *request, HttpStatus status, const char *detail)
{
	Response response = {.body = makeStringInfo()};

	respond_problem(&response, status, http_reason(status), detail, NULL);
	server_answer(request, &response);
}

static bool
forms_cluster(const HttpRoute *route)
{
	return route != NULL && (route->flags & ROUTE_FORMS_CLUSTER) != 0;
}

static int
time_limit(const HttpRoute *route, HandlerKind kind)
{
	if (kind == HANDLER_LOCAL)
		return LOCAL_MS;
	return forms_cluster(route) ? FORMATION_MS : REMOTE_MS;
}

static int
waiting_probes(void)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, waiters[HANDLER_LOCAL])
		count += route_is_probe(((Waiter *) lfirst(cell))->request->route);
	return count;
}

static void
enqueue(HttpRequest *request, HandlerKind kind)
{
	if ((request->route->flags & ROUTE_ALWAYS_UP) != 0)
		server_answer(request, &(Response){.status = HTTP_OK, .body = makeStringInfo()});
	else if (route_is_probe(request->route) && waiting_probes() == MAX_WAITING_PROBES)
		refuse(request, HTTP_UNAVAILABLE, "Too many requests are waiting for the database.");
	else if (forms_cluster(handlers[HANDLER_REMOTE].running) &&
			 !(request->route->flags & ROUTE_ALWAYS_OPEN))
		refuse(request, HTTP_CONFLICT, "The cluster is being initialized.");
	else if (kind == HANDLER_REMOTE && list_length(waiters[kind]) == MAX_REMOTE_WAITERS)
		refuse(request, HTTP_UNAVAILABLE, "Too many requests are waiting for other nodes.");
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Waiter *waiter = palloc(sizeof(Waiter));

		*waiter = (Waiter){request, steady_clock() + time_limit(request->route, kind)};
		waiters[kind] = lappend(waiters[kind], waiter);
		MemoryContextSwitchTo(caller);
	}
}

static HttpRequest *
dequeue(HandlerKind kind, Waiter *waiter)
{
	HttpRequest *request = waiter->request;

	waiters[kind] = list_delete_ptr(waiters[kind], waiter);
	pfree(waiter);
	return request;
}

static void
collect_reply(HandlerKind kind)
{
	Waiter *first = waiters[kind] != NIL ? linitial(waiters[kind]) : NULL;
	Response response = {.body = makeStringInfo()};

	if (!handler_poll(&handlers[kind], &response) || first == NULL || !first->sent)
		return;
	if (response.status == HTTP_UNANSWERED && kind == HANDLER_LOCAL)
		enqueue(dequeue(kind, first), HANDLER_REMOTE);
	else
		server_answer(dequeue(kind, first), &response);
}

static void
give_up_on_overdue(HandlerKind kind)
{
	ListCell *cell;

	foreach (cell, list_copy(waiters[kind]))
		if (((Waiter *) lfirst(cell))->deadline <= steady_clock())
			refuse(dequeue(kind, lfirst(cell)), HTTP_UNAVAILABLE,
				   "The database did not answer in time.");
}

static void
send_next(HandlerKind kind)
{
	while (waiters[kind] != NIL && handlers[kind].running == NULL)
	{
		Waiter *first = linitial(waiters[kind]);
		const HttpRequest *request = first->request;

		first->sent =
			handler_send(&handlers[kind], kind, request->route, request->body, request->length);
		if (!first->sent)
			refuse(dequeue(kind, first), HTTP_UNAVAILABLE,
				   "No background worker is free. Raise max_worker_processes.");
	}
}

/* Does what can be done without waiting.  Returns whether any request is left. */
static bool
queue_advance(void)
{
	HttpRequest *request;
	bool busy = false;

	while ((request = server_next_request()) != NULL)
		enqueue(request, HANDLER_LOCAL);
	for (HandlerKind kind = 0; kind < HANDLER_KINDS; kind++)
	{
		collect_reply(kind);
		give_up_on_overdue(kind);
		send_next(kind);
		busy |= waiters[kind] != NIL;
	}
	return busy;
}

static bool
may_listen(void)
{
	return http_settings.token[0] != '\0' || address_is_loopback(http_settings.address);
}

/* Returns why not, or NULL. */
static const char *
try_to_listen(pgsocket *result)
{
	struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_PASSIVE, .ai_socktype = SOCK_STREAM};
	const char *obstacle = NULL;
	struct addrinfo *address;
	int on = 1;

	if (getaddrinfo(http_settings.address, psprintf("%d", http_settings.port), &hints, &address) !=
		0)
		return "colocate.http_address must be one numeric IP address.";

	*result = PGINVALID_SOCKET;
	if (!may_listen())
		obstacle = "That is no loopback address, so colocate.http_token must be set.";
	else if ((*result = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) <
				 0 ||
			 setsockopt(*result, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
			 bind(*result, address->ai_addr, address->ai_addrlen) != 0 ||
			 listen(*result, BACKLOG) != 0)
		obstacle = psprintf("Could not listen there: %m.");

	if (obstacle != NULL && *result != PGINVALID_SOCKET)
		closesocket(*result);
	freeaddrinfo(address);
	return obstacle;
}

/* The port may become free, or a reload may bring the token. */
static pgsocket
await_socket(MemoryContext scratch)
{
	char logged[256] = "";
	const char *obstacle;
	pgsocket result;

	while ((obstacle = try_to_listen(&result)) != NULL)
	{
		if (strcmp(obstacle, logged) != 0)
			ereport(WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg(NOT_SERVED " on address \"%s\", port %d", http_settings.address,
						   http_settings.port),
					errdetail_internal("%s", obstacle));
		strlcpy(logged, obstacle, sizeof(logged));
		process_nap(IDLE_MS);
		MemoryContextSwitchTo(scratch);
		MemoryContextReset(scratch);
	}
	return result;
}

void
colocate_http_listener_main(Datum arg)
{
	MemoryContext scratch;

	process_start(InvalidOid);
	scratch =
		AllocSetContextCreate(TopMemoryContext, "colocate http listener", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	server_start(await_socket(scratch));
	ereport(LOG, errmsg("the management API listens on address \"%s\", port %d",
						http_settings.address, http_settings.port));

	while (may_listen())
	{
		MemoryContextSwitchTo(scratch);
		server_run(queue_advance() ? BUSY_MS : IDLE_MS);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
		process_catch_up();
	}

	/* A reload has taken the token away.  The restarted listener waits for it in await_socket(). */
	proc_exit(1);
}

void
listener_init(void)
{
	BackgroundWorker listener =
		process_describe("colocate http listener", "colocate_http_listener_main");

	http_settings_init();
	if (http_settings.port == 0)
		return;
	if (!server_available())
	{
		ereport(
			WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(NOT_SERVED ": colocate was built without libmicrohttpd"),
			errhint("Install libmicrohttpd's headers, run \"make clean\", and build it again."));
		return;
	}
	listener.bgw_restart_time = 1;
	RegisterBackgroundWorker(&listener);
}
