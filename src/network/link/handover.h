/*
 * handover.h
 *	  What lets a link backend coordinate for a while, in place of the session's own.
 *
 * A transaction has one backend per node, so the link backend opens no links.
 * Its requests take a detour through the session's backend.
 */
#ifndef COLOCATE_HANDOVER_H
#define COLOCATE_HANDOVER_H

#include "network/link/request.h"

/* Takes the place of the links, but not of the connections of request_send_autonomous(). */
typedef struct Detour
{
	StringInfo (*send)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	void (*post)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	NodeSet (*reachable)(NodeSet nodes);
} Detour;

/* A member that is NULL changes nothing. */
extern Detour detour;

/*
 * Of the backends that work for a transaction, one coordinates and the others serve its requests.
 * is_link_backend() tells which kind of backend this is, and serving_link() whether it serves now.
 */
typedef enum BackendRole
{
	/* A client's backend or a background process, which coordinates its own transactions. */
	BACKEND_SESSION,

	/* Such a backend, while it serves a request of the link backend that runs its job. */
	BACKEND_SESSION_SERVING,

	/* The far end of a link, which serves. */
	BACKEND_LINK,

	/* A link backend, while it runs a session's job, or a transaction that is its own. */
	BACKEND_LINK_COORDINATING
} BackendRole;

extern BackendRole backend_role;

/* From coordinating to serving, or back.  Returns the former role, to restore in PG_FINALLY. */
extern BackendRole backend_swap_role(void);

extern bool is_link_backend(void);

/*
 * A handler's reply before its last.  Returns the body of request_resume(), or
 * raises an error if the coordinator has given up.  Until its last reply the
 * coordinator must send the node nothing else.
 */
extern StringInfo serve_converse(StringInfo reply);
extern Request *request_resume(int node, StringInfo body);

#endif
