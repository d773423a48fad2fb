/*
 * server.h
 *	  HTTP itself, by libmicrohttpd: reads whole requests, and sends answers.
 */
#ifndef COLOCATE_HTTP_SERVER_H
#define COLOCATE_HTTP_SERVER_H

#include "cluster/http/routes.h"

/* A request that has passed check_head(), and awaits its answer. */
typedef struct HttpRequest
{
	const HttpRoute *route;
	size_t length;
	char body[MAX_REQUEST_BODY];
} HttpRequest;

/* False in a build without the library, in which the rest must not be called. */
extern bool server_available(void);

/* Takes over a listening socket. */
extern void server_start(pgsocket socket);

/* Reads and writes what it can.  Unless a request has come, waits for more or for the latch. */
extern void server_run(long timeout);

/* The oldest new request, or NULL.  It stays valid until it is answered, as each must be. */
extern HttpRequest *server_next_request(void);

extern void server_answer(HttpRequest *request, const Response *response);

#endif
