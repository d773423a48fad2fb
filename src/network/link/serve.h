/*
 * serve.h
 *	  The node's end of a link, as the commit protocol and cuts need to see it.
 */
#ifndef COLOCATE_SERVE_H
#define COLOCATE_SERVE_H

#include "network/link/protocol.h"

/* Makes this a link backend, outside any transaction. */
extern void serve_begin(void);

/* "reply" is an empty buffer to work in.  Cancels must be held off. */
extern void serve_request(StringInfo message, StringInfo reply);

/* Whether the request being served came by request_send_autonomous(). */
extern bool serving_autonomous(void);

extern const Origin *serve_origin(void);

/* For control handlers.  The first two do nothing if there is nothing to end. */
extern void serve_commit(void);
extern void serve_rollback(int level);
extern void serve_prepare(const char *gid);

#endif
