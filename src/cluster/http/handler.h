/*
 * handler.h
 *	  The listener's end of a process that answers requests, one at a time.
 *
 * Neither function waits.
 */
#ifndef COLOCATE_HTTP_HANDLER_H
#define COLOCATE_HTTP_HANDLER_H

#include "postmaster/bgworker.h"
#include "storage/shm_mq.h"

#include "cluster/http/routes.h"

typedef struct HttpHandler
{
	dsm_segment *segment; /* NULL while it has no process */
	BackgroundWorkerHandle *process;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	const HttpRoute *running; /* NULL while it is idle */
	int64 last_used;
} HttpHandler;

/* Starts the process if need be.  False if the server has no room for it. */
extern bool handler_send(HttpHandler *handler, HandlerKind kind, const HttpRoute *route,
						 const char *body, size_t length);

/* True once the request is answered or its process has gone.  Also stops an idle process. */
extern bool handler_poll(HttpHandler *handler, Response *response);

#endif
