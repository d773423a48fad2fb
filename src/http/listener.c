/*
 * listener.c
 *	  The background worker that holds the management API's port.
 *
 * It is connected to no database and reads no catalog, so nothing there can make
 * it miss a deadline, and no client can make it hold anything there.
 */
#include "postgres.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "http/lane.h"
#include "http/listener.h"
#include "http/server.h"
#include "http/settings.h"
#include "transaction/process.h"
#include "transaction/standing.h"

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

static Lane lanes[LANE_COUNT];

/* Only the first of a lane can have been sent.  A lane works on when that one's time is up. */
static List *waiters[LANE_COUNT];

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
patience(const HttpRoute *route, LaneId id)
{
	if (id == LANE_LOCAL)
		return LOCAL_MS;
	return forms_cluster(route) ? FORMATION_MS : REMOTE_MS;
}

static int
waiting_probes(void)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, waiters[LANE_LOCAL])
		count += route_is_probe(((Waiter *) lfirst(cell))->request->route);
	return count;
}

static void
enqueue(HttpRequest *request, LaneId id)
{
	if ((request->route->flags & ROUTE_ALWAYS_UP) != 0)
		server_answer(request, &(Response){.status = HTTP_OK, .body = makeStringInfo()});
	else if (route_is_probe(request->route) && waiting_probes() == MAX_WAITING_PROBES)
		refuse(request, HTTP_UNAVAILABLE, "Too many requests are waiting for the database.");
	else if (forms_cluster(lanes[LANE_REMOTE].running) &&
			 !(request->route->flags & ROUTE_ALWAYS_OPEN))
		refuse(request, HTTP_CONFLICT, "The cluster is being initialized.");
	else if (id == LANE_REMOTE && list_length(waiters[id]) == MAX_REMOTE_WAITERS)
		refuse(request, HTTP_UNAVAILABLE, "Too many requests are waiting for other nodes.");
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		Waiter *waiter = palloc(sizeof(Waiter));

		*waiter = (Waiter){request, steady_clock() + patience(request->route, id)};
		waiters[id] = lappend(waiters[id], waiter);
		MemoryContextSwitchTo(caller);
	}
}

static HttpRequest *
dequeue(LaneId id, Waiter *waiter)
{
	HttpRequest *request = waiter->request;

	waiters[id] = list_delete_ptr(waiters[id], waiter);
	pfree(waiter);
	return request;
}

static void
collect_reply(LaneId id)
{
	Waiter *first = waiters[id] != NIL ? linitial(waiters[id]) : NULL;
	Response response = {.body = makeStringInfo()};

	if (!lane_poll(&lanes[id], &response) || first == NULL || !first->sent)
		return;
	if (response.status == HTTP_UNANSWERED && id == LANE_LOCAL)
		enqueue(dequeue(id, first), LANE_REMOTE);
	else
		server_answer(dequeue(id, first), &response);
}

static void
give_up_on_overdue(LaneId id)
{
	ListCell *cell;

	foreach (cell, list_copy(waiters[id]))
		if (((Waiter *) lfirst(cell))->deadline <= steady_clock())
			refuse(dequeue(id, lfirst(cell)), HTTP_UNAVAILABLE,
				   "The database did not answer in time.");
}

static void
send_next(LaneId id)
{
	while (waiters[id] != NIL && lanes[id].running == NULL)
	{
		Waiter *first = linitial(waiters[id]);
		const HttpRequest *request = first->request;

		first->sent = lane_send(&lanes[id], id, request->route, request->body, request->length);
		if (!first->sent)
			refuse(dequeue(id, first), HTTP_UNAVAILABLE,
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
		enqueue(request, LANE_LOCAL);
	for (LaneId id = 0; id < LANE_COUNT; id++)
	{
		collect_reply(id);
		give_up_on_overdue(id);
		send_next(id);
		busy |= waiters[id] != NIL;
	}
	return busy;
}

static bool
is_guarded(void)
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
	if (!is_guarded())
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

	while (is_guarded())
	{
		MemoryContextSwitchTo(scratch);
		server_run(queue_advance() ? BUSY_MS : IDLE_MS);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
		process_catch_up();
	}

	/* A reload has taken the token away.  This closes every connection, and the successor waits. */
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
