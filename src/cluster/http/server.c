/*
 * server.c
 *	  HTTP itself, by libmicrohttpd: reads whole requests, and sends answers.
 *
 * The library runs without threads, from our event loop.  Its callbacks only fill
 * slots that exist already, so no error can unwind through it.  A connection
 * carries one request, and is suspended while that awaits its answer.
 */
#include "postgres.h"

#include "cluster/http/internal.h"

#ifdef COLOCATE_LIBMICROHTTPD

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "transaction/membership/membership.h"

#define MAX_CLIENTS 128

/* Beyond this many, the slowest make room, so that they cannot shut out the rest. */
#define MAX_TRANSFERS 64

/* For the request line and the headers. */
#define CLIENT_MEMORY 16384

/* For a whole request to arrive, and again for its answer to leave. */
#define TRANSFER_MS 3000

#define REFUSAL_SIZE 512

typedef enum Stage
{
	STAGE_VACANT,
	STAGE_READING,
	STAGE_READ,
	STAGE_TAKEN,
	STAGE_WRITING,
	STAGE_HUNG_UP
} Stage;

typedef struct Client
{
	HttpRequest request; /* first, so that it leads back here */
	Stage stage;
	int64 since; /* when it entered that stage */
	struct MHD_Connection *connection;
	HttpStatus status;
	struct MHD_Response *response; /* until it is queued */
} Client;

typedef struct Refusal
{
	HttpStatus status;
	const char *detail; /* needs no escapes in JSON */
} Refusal;

#define BEARER "Bearer "

static const Refusal body_too_large = {
	HTTP_CONTENT_TOO_LARGE, "The body may have " CppAsString2(MAX_REQUEST_BODY) " bytes at most."};

static struct MHD_Daemon *library;
static Client *clients;

#define foreach_client(client)                                                                     \
	for (Client *client = clients; client < clients + MAX_CLIENTS; client++)

static void
enter_stage(Client *client, Stage stage)
{
	client->stage = stage;
	client->since = steady_clock();
}

static void
format_refusal(char body[REFUSAL_SIZE], Refusal refusal)
{
	snprintf(body, REFUSAL_SIZE, "{\"title\":\"%s\",\"status\":%d,\"detail\":\"%s\"}",
			 http_reason(refusal.status), refusal.status, refusal.detail);
}

/* The library cannot answer in the middle of a request, so this writes to the socket. */
static void
hang_up(Client *client, Refusal refusal)
{
	pgsocket socket =
		MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	char body[REFUSAL_SIZE];
	char message[2 * REFUSAL_SIZE];

	if (client->stage == STAGE_READING)
	{
		format_refusal(body, refusal);
		snprintf(message, sizeof(message),
				 "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: " PROBLEM_TYPE "\r\n"
				 "Content-Length: %zu\r\n\r\n%s",
				 refusal.status, http_reason(refusal.status), strlen(body), body);
		(void) send(socket, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	(void) shutdown(socket, SHUT_RDWR);
	enter_stage(client, STAGE_HUNG_UP);
}

/* Returns how long the next in line still has. */
static long
drop_slow_clients(void)
{
	for (;;)
	{
		Client *slowest = NULL;
		int transfers = 0;
		long remaining;

		foreach_client (client)
		{
			if (client->stage != STAGE_READING && client->stage != STAGE_WRITING)
				continue;
			transfers++;
			if (slowest == NULL || client->since < slowest->since)
				slowest = client;
		}
		if (slowest == NULL)
			return TRANSFER_MS;
		remaining = slowest->since + TRANSFER_MS - steady_clock();
		if (remaining > 0 && transfers <= MAX_TRANSFERS)
			return remaining;
		hang_up(slowest, (Refusal){HTTP_REQUEST_TIMEOUT, "The request did not arrive in time."});
	}
}

/* Without memory for the response, the connection will be closed. */
static void
prepare_response(Client *client, HttpStatus status, const char *type, char *body, size_t length)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_COPY);
	const HttpRoute *route = client->request.route;

	enter_stage(client, STAGE_WRITING);
	client->status = status;
	client->response = response;
	if (response == NULL)
		return;
	MHD_add_response_header(response, "Connection", "close");
	MHD_add_response_header(response, "Cache-Control", "no-store");
	if (length > 0)
		MHD_add_response_header(response, "Content-Type", type);
	if (status == HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	if (status == HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow",
								strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method);
}

static enum MHD_Result
queue_response(Client *client)
{
	enum MHD_Result result;

	if (client->response == NULL)
		return MHD_NO;
	result = MHD_queue_response(client->connection, client->status, client->response);
	MHD_destroy_response(client->response);
	client->response = NULL;
	return result;
}

/* NULL if the request has no such header. */
static const char *
header(const Client *client, const char *name)
{
	return MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND, name);
}

static bool
host_is_loopback(const char *host)
{
	bool bracketed = host[0] == '[';
	size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
	char name[INET6_ADDRSTRLEN];

	if (length >= sizeof(name))
		return false;
	strlcpy(name, host + bracketed, length + 1);
	return pg_strcasecmp(name, "localhost") == 0 || address_is_loopback(name);
}

/* Its time depends on the length of what was offered, and not on how much of that is right. */
static bool
bears_token(const char *authorization)
{
	const char *token = http_settings.token;
	size_t token_length = strlen(token);
	volatile unsigned char difference;
	const char *offered;
	size_t length;

	if (authorization == NULL || pg_strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
		return false;
	offered = authorization + strlen(BEARER);
	length = strlen(offered);
	difference = length != token_length;
	for (size_t i = 0; i < length; i++)
		difference |= offered[i] ^ token[i % token_length];
	return difference == 0;
}

static bool
is_json(const char *content_type)
{
	return content_type != NULL && strcspn(content_type, "; \t") == strlen(JSON_TYPE) &&
		   pg_strncasecmp(content_type, JSON_TYPE, strlen(JSON_TYPE)) == 0;
}

/*
 * Refuses a request for its head alone, or returns the status HTTP_UNANSWERED.
 *
 * Without a token, whoever reaches the loopback address may do anything, and a
 * web page can make the user's browser go there.  A browser gives itself away by
 * Origin or, if the page's own name has been pointed at this machine, by Host.
 */
static Refusal
check_head(const Client *client, const char *verb, const HttpRoute *route)
{
	const char *method = strcmp(verb, "HEAD") == 0 ? "GET" : verb;
	const char *host = header(client, "Host");
	const char *content_length = header(client, "Content-Length");

	if (http_settings.token[0] != '\0')
	{
		if (!route_is_probe(route) && !bears_token(header(client, "Authorization")))
			return (Refusal){HTTP_UNAUTHORIZED,
							 "Send colocate.http_token in the header Authorization: Bearer."};
	}
	else if (header(client, "Origin") != NULL || (host != NULL && !host_is_loopback(host)))
		return (Refusal){HTTP_FORBIDDEN,
						 "Without colocate.http_token, a request must have no "
						 "Origin, and a Host that is localhost or a loopback address."};

	if (route == NULL)
		return (Refusal){HTTP_NOT_FOUND, "There is no such path."};
	if (strcmp(method, route->method) != 0)
		return (Refusal){HTTP_METHOD_NOT_ALLOWED, "See the header Allow."};
	if (content_length != NULL && strtou64(content_length, NULL, 10) > MAX_REQUEST_BODY)
		return body_too_large;
	if (strcmp(method, "POST") == 0 && !is_json(header(client, "Content-Type")))
		return (Refusal){HTTP_UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: " JSON_TYPE "."};
	return (Refusal){HTTP_UNANSWERED};
}

static enum MHD_Result
take_head(Client *client, const char *method, const char *path)
{
	const HttpRoute *route = http_route(path);
	Refusal refusal = check_head(client, method, route);
	char body[REFUSAL_SIZE];

	client->request.route = route;
	client->request.length = 0;
	if (refusal.status == HTTP_UNANSWERED)
		return MHD_YES;
	format_refusal(body, refusal);
	prepare_response(client, refusal.status, PROBLEM_TYPE, body, strlen(body));
	return queue_response(client);
}

static enum MHD_Result
take_body(Client *client, const char *data, size_t *size)
{
	HttpRequest *request = &client->request;

	if (*size > MAX_REQUEST_BODY - request->length)
	{
		hang_up(client, body_too_large);
		return MHD_NO;
	}
	memcpy(request->body + request->length, data, *size);
	request->length += *size;
	*size = 0;
	return MHD_YES;
}

/* Called for the head, for each piece of the body, at its end, and again when resumed. */
static enum MHD_Result
on_request(void *arg, struct MHD_Connection *connection, const char *path, const char *method,
		   const char *version, const char *data, size_t *size, void **seen)
{
	Client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

	if (client != NULL && client->stage == STAGE_WRITING)
		return queue_response(client);
	if (client == NULL || client->stage != STAGE_READING)
		return MHD_NO;
	if (*seen == NULL)
	{
		*seen = client;
		return take_head(client, method, path);
	}
	if (*size > 0)
		return take_body(client, data, size);
	enter_stage(client, STAGE_READ);
	MHD_suspend_connection(connection);
	return MHD_YES;
}

static void
on_connection(void *arg, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode event)
{
	Client *known = *slot;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED && known != NULL)
	{
		if (known->response != NULL)
			MHD_destroy_response(known->response);
		known->response = NULL;
		known->stage = STAGE_VACANT;
	}
	if (event != MHD_CONNECTION_NOTIFY_STARTED)
		return;
	foreach_client (client)
	{
		if (client->stage != STAGE_VACANT)
			continue;
		client->connection = connection;
		enter_stage(client, STAGE_READING);
		*slot = client;
		return;
	}
}

/* No path has anything to escape, and %00 would cut one short. */
static size_t
keep_escapes(void *arg, struct MHD_Connection *connection, char *text)
{
	return strlen(text);
}

/* The library would abort, which restarts the whole server. */
static void
on_panic(void *arg, const char *file, unsigned int line, const char *reason)
{
	elog(FATAL, "libmicrohttpd failed at line %u: %s", line, reason ? reason : "no reason given");
}

bool
server_available(void)
{
	return true;
}

void
server_start(pgsocket socket)
{
	clients = MemoryContextAlloc(TopMemoryContext, MAX_CLIENTS * sizeof(Client));
	foreach_client (client)
	{
		client->stage = STAGE_VACANT;
		client->response = NULL;
	}

	MHD_set_panic_func(on_panic, NULL);
	/* clang-format off */
	library = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, NULL,
							   MHD_OPTION_LISTEN_SOCKET, socket,
							   MHD_OPTION_CONNECTION_LIMIT, (unsigned int) MAX_CLIENTS,
							   MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t) CLIENT_MEMORY,
							   MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int) (2 * TRANSFER_MS / 1000),
							   MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
							   MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
							   MHD_OPTION_END);
	/* clang-format on */
	if (library == NULL)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not start libmicrohttpd: %m"));
}

void
server_run(long timeout)
{
	MHD_UNSIGNED_LONG_LONG wanted;
	long remaining;

	/* Resumed connections are not watched until the library has run. */
	MHD_run(library);
	remaining = drop_slow_clients();
	timeout = Min(timeout, remaining);
	if (MHD_get_timeout(library, &wanted) == MHD_YES && wanted < (unsigned long) timeout)
		timeout = (long) wanted;
	foreach_client (client)
		if (client->stage == STAGE_READ)
			return;

	(void) WaitLatchOrSocket(MyLatch,
							 WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							 MHD_get_daemon_info(library, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
							 timeout, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}

HttpRequest *
server_next_request(void)
{
	Client *oldest = NULL;

	foreach_client (client)
		if (client->stage == STAGE_READ && (oldest == NULL || client->since < oldest->since))
			oldest = client;
	if (oldest == NULL)
		return NULL;
	enter_stage(oldest, STAGE_TAKEN);
	return &oldest->request;
}

void
server_answer(HttpRequest *request, const Response *response)
{
	Client *client = (Client *) request;
	const HttpRoute *route = request->route;
	bool ok = response->status == HTTP_OK;

	/* The library does not close a suspended connection, so the slot is still this request's. */
	Assert(client->stage == STAGE_TAKEN);

	/*
	 * A probe needs no token, and an error from any earlier step may name a
	 * database, a node or a lock.  So its body is replaced here, at the last one.
	 */
	if (route_is_probe(route))
	{
		char *body = ok ? "{\"status\":\"UP\"}" : "{\"status\":\"DOWN\"}";

		prepare_response(client, ok ? HTTP_OK : HTTP_UNAVAILABLE, route->content_type, body,
						 strlen(body));
	}
	else
		prepare_response(client, response->status, ok ? route->content_type : PROBLEM_TYPE,
						 response->body->data, response->body->len);
	MHD_resume_connection(client->connection);
}

#else

bool
server_available(void)
{
	return false;
}

void
server_start(pgsocket socket)
{
}

void
server_run(long timeout)
{
}

HttpRequest *
server_next_request(void)
{
	return NULL;
}

void
server_answer(HttpRequest *request, const Response *response)
{
}

#endif
