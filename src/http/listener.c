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
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "http/listener.h"
#include "http/queue.h"
#include "http/screening.h"
#include "http/server.h"
#include "http/settings.h"
#include "transaction/process.h"

#define NOT_SERVED "the management API is not served"

#define IDLE_MS 1000
#define BUSY_MS 50
#define BACKLOG 256

PGDLLEXPORT void colocate_http_listener_main(Datum arg);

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
