/*
 * queue.c
 *	  Takes each request through the lanes, and answers it by its deadline.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "http/lane.h"
#include "http/queue.h"
#include "http/server.h"
#include "transaction/standing.h"

#define LOCAL_MS 2000
#define REMOTE_MS 9000
#define FORMATION_MS 120000

/* Those that wait for other nodes must leave connections for the rest. */
#define MAX_REMOTE_WAITERS 16

/* So must those without a token, while the database hangs. */
#define MAX_WAITING_PROBES 32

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

bool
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
