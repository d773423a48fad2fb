/*
 * handover.h
 *	  What lets a link backend coordinate for a while, in place of the session's own.
 *
 * A transaction has one backend per node, so the link backend opens no links.
 * Its requests take a detour through the session's backend.
 */
#ifndef COLOCATE_HANDOVER_H
#define COLOCATE_HANDOVER_H

#include "remote/request.h"

/* Takes the place of the links, but not of the connections of request_send_apart(). */
typedef struct Detour
{
	StringInfo (*send)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	void (*post)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	NodeSet (*reachable)(NodeSet nodes);
} Detour;

/* A member that is NULL changes nothing. */
extern Detour detour;

/* While this is set, serving_link() says the opposite of is_link_backend(). */
extern bool roles_swapped;

extern bool is_link_backend(void);

/*
 * A handler's reply before its last.  Returns the body of request_resume(), or
 * raises an error if the coordinator has given up.  Until its last reply the
 * coordinator must send the node nothing else.
 */
extern StringInfo serve_converse(StringInfo reply);
extern Request *request_resume(int node, StringInfo body);

#endif
