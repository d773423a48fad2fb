/*
 * internal.h
 *	  The management API, health and metrics.  No other folder calls this one.
 *
 * listener.c is the process that holds the port, and speaks HTTP through server.c.  It looks each
 * request up in routes.c, and passes it to a process of handler.c.  There status.c, metrics.c or
 * formation.c writes the answer.
 */
#ifndef COLOCATE_HTTP_INTERNAL_H
#define COLOCATE_HTTP_INTERNAL_H

#include "lib/stringinfo.h"
#include "postmaster/bgworker.h"
#include "storage/shm_mq.h"

#include "base/util/json_string.h"
#include "cluster/members/members.h"

/* --- response.c: The answer to a request, and the JSON in it. */

#define JSON_TYPE "application/json"
#define PROBLEM_TYPE "application/problem+json"

typedef enum HttpStatus
{
	HTTP_UNANSWERED = 0,
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_CONFLICT = 409,
	HTTP_CONTENT_TOO_LARGE = 413,
	HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
	HTTP_INTERNAL_ERROR = 500,
	HTTP_UNAVAILABLE = 503
} HttpStatus;

typedef struct Response
{
	HttpStatus status;
	StringInfo body;

	/* What an error is answered with, and which field of the request it is blamed on, if any. */
	HttpStatus error_status;
	const char *error_field;
} Response;

extern const char *http_reason(HttpStatus status);

/* Writes a problem document.  Any of the strings but the title may be NULL. */
extern void respond_problem(Response *response, HttpStatus status, const char *title,
							const char *detail, const char *code);

extern void respond_error(Response *response, const ErrorData *error);

/* Writes a whole body of JSON. */
extern void respond_json(Response *response, const char *json);

/* --- formation.c: Forms a cluster of the seed nodes. */

/* Leaves the request unanswered unless there is a cluster to compare it with. */
extern void answer_repeated_init(const StringInfoData *body, Response *response);

extern void answer_init(const StringInfoData *body, Response *response);

/* --- routes.c: The paths of the management API, and the function that answers each. */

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

/* --- handler.c
 * The listener's end of a process that answers requests, one at a time.
 *
 * Neither function waits.
 */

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

/* --- listener.c: The background worker that holds the management API's port. */

extern void listener_init(void);

/* --- metrics.c: The cluster as this node sees it, in Prometheus's text format. */

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

extern void answer_metrics(const StringInfoData *request, Response *response);

/* --- seeds.c: The servers that are to become a cluster. */

typedef struct Seed
{
	char *name;
	char *conninfo;			/* may hold a password */
	Connection *connection; /* a superuser's; NULL if the server cannot be reached */
	char *obstacle;			/* why not */
} Seed;

/* This server's. */
extern const char *seed_name(void);

/* Reads colocate.seed_nodes, and tries to connect to each.  They come in order of name. */
extern List *seeds_connect(void);

extern Seed *seed_find(List *seeds, const char *name); /* or NULL */

/* --- server.c: HTTP itself, by libmicrohttpd: reads whole requests, and sends answers. */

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

/* --- settings.c: Where the management API listens, and which servers it makes a cluster of. */

/* No string is NULL. */
typedef struct HttpSettings
{
	int port;
	char *address;
	char *database;
	const char *token;
	char *seed_name;
	const char *seed_nodes;
} HttpSettings;

extern HttpSettings http_settings;

extern void http_settings_init(void);

/* False for anything but a numeric address. */
extern bool address_is_loopback(const char *address);

/* --- status.c: What the management API tells of this node and its cluster. */

/* False without the extension too. */
extern bool cluster_is_formed(void);

/* One word for why clients should go elsewhere, or NULL. */
extern const char *why_unhealthy(void);

extern void answer_health(const StringInfoData *request, Response *response);
extern void answer_node_state(const StringInfoData *request, Response *response);
extern void answer_node_info(const StringInfoData *request, Response *response);
extern void answer_node_version(const StringInfoData *request, Response *response);
extern void answer_cluster_state(const StringInfoData *request, Response *response);
extern void answer_physical_topology(const StringInfoData *request, Response *response);
extern void answer_logical_topology(const StringInfoData *request, Response *response);

#endif
