/*
 * internal.h
 *	  What the files of serve/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SERVE_INTERNAL_H
#define COLOCATE_SERVE_INTERNAL_H

#include "nodes/parsenodes.h"

#include "network/serve/serve.h"

/* --- serve_loop.c: Turns a backend into the node's end of a link. */

extern void serve_init(void);

/* For hooks.c. */
extern void serve_if_link(const Query *query);

/* --- serve.c */

/* Makes this a link backend, outside any transaction. */
extern void serve_begin(void);

/* "reply" is an empty buffer to work in.  Cancels must be held off. */
extern void serve_request(StringInfo message, StringInfo reply);

/* --- serve_input.c: How a link backend waits for its coordinator's messages. */

/* How often a working backend checks that its coordinator is still there. */
#define CONNECTION_CHECK_MS 200

/* Both end the backend when the coordinator has gone.  Cancels must be held off. */
extern void serve_read_message(StringInfo message, int max_length);
extern void serve_read_request(StringInfo message);

/* Follows the reading of a request. */
extern void serve_start_working(void);

/* Reads a message in the middle of a request.  Putting it back makes it the next request. */
extern StringInfo serve_read_ahead(void);
extern void serve_put_back(StringInfo message);

#endif
