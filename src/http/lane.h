/*
 * lane.h
 *	  The listener's end of a process that answers requests, one at a time.
 *
 * A request is its route's index in one byte, and its body.  A reply is an
 * HttpStatus and a body.  None of these functions waits.
 */
#ifndef COLOCATE_HTTP_LANE_H
#define COLOCATE_HTTP_LANE_H

#include "postmaster/bgworker.h"
#include "storage/shm_mq.h"

#include "http/routes.h"

/* A segment holds the queue of requests and then that of replies.  A request always fits. */
#define LANE_QUEUE_SIZE (2 * MAX_REQUEST_BODY)

typedef struct Lane
{
	dsm_segment *segment; /* NULL while it has no process */
	BackgroundWorkerHandle *process;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	const HttpRoute *running; /* NULL while it is idle */
	int64 last_used;
} Lane;

/* Starts the process if need be.  False if the server has no room for it. */
extern bool lane_send(Lane *lane, LaneId id, const HttpRoute *route, const char *body,
					  size_t length);

/* True once the request has ended, which it also does with its process.  Also ends an idle process.
 */
extern bool lane_poll(Lane *lane, Response *response);

#endif
