/*
 * lane.c
 *	  The listener's end of a process that answers requests, one at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "http/lane.h"
#include "transaction/process.h"
#include "transaction/standing.h"

/* A node that is polled keeps its place among the server's workers. */
#define LINGER_MS 120000

/* The process leaves when it finds the queues abandoned. */
static void
lane_close(Lane *lane)
{
	shm_mq_detach(lane->requests);
	shm_mq_detach(lane->replies);
	dsm_detach(lane->segment);
	pfree(lane->process);
	*lane = (Lane){0};
}

static bool
lane_open(Lane *lane, LaneId id)
{
	BackgroundWorker process =
		process_describe("colocate http handler", "colocate_http_handler_main");
	dsm_segment *segment = dsm_create(2 * LANE_QUEUE_SIZE, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	MemoryContext caller;
	shm_mq *requests;
	shm_mq *replies;

	if (segment == NULL)
		return false;
	requests = shm_mq_create(dsm_segment_address(segment), LANE_QUEUE_SIZE);
	replies = shm_mq_create((char *) requests + LANE_QUEUE_SIZE, LANE_QUEUE_SIZE);
	shm_mq_set_sender(requests, MyProc);
	shm_mq_set_receiver(replies, MyProc);

	process.bgw_restart_time = BGW_NEVER_RESTART;
	process.bgw_notify_pid = MyProcPid;
	process.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	process.bgw_extra[0] = (char) id;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	if (RegisterDynamicBackgroundWorker(&process, &lane->process))
	{
		lane->segment = segment;
		lane->requests = shm_mq_attach(requests, segment, lane->process);
		lane->replies = shm_mq_attach(replies, segment, lane->process);
	}
	else
		dsm_detach(segment);
	MemoryContextSwitchTo(caller);
	return lane->segment != NULL;
}

bool
lane_send(Lane *lane, LaneId id, const HttpRoute *route, const char *body, size_t length)
{
	char index = (char) (route - http_routes);
	shm_mq_iovec parts[] = {{&index, 1}, {body, length}};

	if (lane->segment == NULL && !lane_open(lane, id))
		return false;

	/* If the process has just gone, lane_poll() finds out. */
	(void) shm_mq_sendv(lane->requests, parts, lengthof(parts), true, true);
	lane->running = route;
	return true;
}

bool
lane_poll(Lane *lane, Response *response)
{
	bool was_running = lane->running != NULL;
	shm_mq_result result;
	Size length;
	void *reply;

	if (lane->segment == NULL)
		return false;
	result = shm_mq_receive(lane->replies, &length, &reply, true);
	if (result == SHM_MQ_WOULD_BLOCK)
	{
		if (!was_running && steady_clock() - lane->last_used > LINGER_MS)
			lane_close(lane);
		return false;
	}
	if (result == SHM_MQ_DETACHED)
	{
		lane_close(lane);
		respond_problem(
			response, HTTP_UNAVAILABLE, http_reason(HTTP_UNAVAILABLE),
			"The database did not answer. See colocate.http_database and the server's log.", NULL);
		return was_running;
	}

	memcpy(&response->status, reply, sizeof(HttpStatus));
	appendBinaryStringInfo(response->body, (char *) reply + sizeof(HttpStatus),
						   length - sizeof(HttpStatus));
	lane->running = NULL;
	lane->last_used = steady_clock();
	return true;
}
