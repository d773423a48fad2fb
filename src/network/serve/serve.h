/*
 * serve.h
 *	  The node's end of a link, as the handlers of requests see it.
 *
 * serve_loop.c turns a backend into a link backend, and loops.  serve_input.c reads the next
 * request, and serve.c runs its handler in the transaction and savepoint, as the user and with the
 * settings that the request names.  A node accepts links once its catalog has the cluster's name,
 * link role and secret, and its own id.
 */
#ifndef COLOCATE_SERVE_H
#define COLOCATE_SERVE_H

#include "network/protocol/protocol.h"

/* --- serve.c: The request being served, and its transaction. */

/*
 * A node ends a transaction that has only read as soon as it has replied,
 * unless something such as an unfinished scan holds it open.
 */
extern void serve_hold(void);
extern void serve_release(void);

/* The same for one lock that others can notice, so that a rollback is awaited meanwhile. */
extern void serve_hold_lock(bool held);

/* A handler's notices and warnings reach the client, unless it calls this. */
extern void serve_mute_notices(void);

/* Whether the request being served came by request_send_autonomous(). */
extern bool serving_autonomous(void);

/* The transaction for which this backend last started one of its own. */
extern const Origin *serve_origin(void);

/* For HANDLER_CONTROL.  The first two do nothing if there is nothing to end. */
extern void serve_commit(void);
extern void serve_rollback(int level);
extern void serve_prepare(const char *gid);

/*
 * A handler's reply before its last.  Returns the body of request_resume(), or
 * raises an error if the coordinator has given up.  Until its last reply the
 * coordinator must send the node nothing else.
 */
extern StringInfo serve_converse(StringInfo reply);

#endif
