/*
 * routes.h
 *	  The paths of the management API, and the function that answers each.
 */
#ifndef COLOCATE_HTTP_ROUTES_H
#define COLOCATE_HTTP_ROUTES_H

#include "cluster/http/response.h"

#define MAX_REQUEST_BODY 16384

/*
 * A request goes to the handlers in this order until one answers it.  Each is a
 * process of its own, so that what waits for other nodes never delays the rest.
 */
typedef enum HandlerKind
{
	HANDLER_LOCAL,
	HANDLER_REMOTE,
	HANDLER_KINDS
} HandlerKind;

/* Runs in a transaction.  The request's body is unchecked bytes. */
typedef void (*Answer)(const StringInfoData *request, Response *response);

typedef enum RouteFlag
{
	ROUTE_NEEDS_CLUSTER = 1,
	ROUTE_FORMS_CLUSTER = 2, /* others are refused while it is in the remote handler */
	ROUTE_ALWAYS_OPEN = 4,	 /* but not this one */
	ROUTE_PROBE = 8,		 /* needs no token, and so says UP or DOWN and never why */
	ROUTE_ALWAYS_UP = 16	 /* the listener answers it, without a handler */
} RouteFlag;

typedef struct HttpRoute
{
	const char *method;
	const char *path;
	const char *content_type;
	int flags;
	Answer answers[HANDLER_KINDS];
} HttpRoute;

extern const HttpRoute http_routes[];

extern const HttpRoute *http_route(const char *path); /* or NULL */

static inline bool
route_is_probe(const HttpRoute *route)
{
	return route != NULL && (route->flags & ROUTE_PROBE) != 0;
}

#endif
