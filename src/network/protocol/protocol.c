/*
 * protocol.c
 *	  The handlers of requests, and what a backend knows of its part in the transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "network/protocol/protocol.h"

BackendRole backend_role = BACKEND_SESSION;
WriteFacts write_facts;
int64 pinned_epoch;

/* A kind travels as one byte. */
#define REQUEST_KIND_LIMIT 256

static Handler handlers[REQUEST_KIND_LIMIT];

void
request_register_special(RequestKind kind, RequestHandler handler, int flags)
{
	/* Every backend inherits the table from the postmaster. */
	Assert(process_shared_preload_libraries_in_progress);

	/* The compiler does not mind two kinds with one number. */
	if (kind >= REQUEST_KIND_LIMIT || handlers[kind].run != NULL)
		elog(ERROR, "request number %d is not free", kind);
	handlers[kind] = (Handler){handler, flags};
}

void
request_register(RequestKind kind, RequestHandler handler)
{
	request_register_special(kind, handler, 0);
}

const Handler *
request_handler(int kind)
{
	if (kind < 0 || kind >= REQUEST_KIND_LIMIT || handlers[kind].run == NULL)
		elog(ERROR, "unknown request %d", kind);
	return &handlers[kind];
}

BackendRole
backend_swap_role(void)
{
	static const BackendRole opposite[] = {
		[BACKEND_SESSION] = BACKEND_SESSION_SERVING,
		[BACKEND_SESSION_SERVING] = BACKEND_SESSION,
		[BACKEND_LINK] = BACKEND_LINK_COORDINATING,
		[BACKEND_LINK_COORDINATING] = BACKEND_LINK,
	};
	BackendRole former = backend_role;

	backend_role = opposite[former];
	return former;
}

bool
is_link_backend(void)
{
	return backend_role == BACKEND_LINK || backend_role == BACKEND_LINK_COORDINATING;
}

bool
serving_link(void)
{
	return backend_role == BACKEND_LINK || backend_role == BACKEND_SESSION_SERVING;
}

/* CommandCounterIncrement() does nothing unless the current id has been marked as used. */
void
advance_command_counter(CommandId command)
{
	while (GetCurrentCommandId(false) < command)
	{
		GetCurrentCommandId(true);
		CommandCounterIncrement();
	}
}
