/*
 * serve.h
 *	  The node's end of a link, as the commit protocol and cuts need to see it.
 */
#ifndef COLOCATE_SERVE_H
#define COLOCATE_SERVE_H

#include "remote/protocol.h"

/* Called after each handler that ran in a transaction and succeeded. */
extern void (*request_end_hook)(void);

/* Called before each handler without HANDLER_ANY_EPOCH, and may refuse the request. */
extern void (*request_admit_hook)(const RequestTrailer *request);
/* Called between transactions, but after an error only once the coordinator has rolled back. */
extern void (*serve_idle_hook)(void);

extern void serve_init(void);

/* Whether the request being served came by request_send_apart(). */
extern bool serving_apart(void);

extern const Origin *serve_origin(void);

/* Calls the function if no request arrives for that long. */
extern void serve_when_idle(void (*function)(void), int milliseconds);

/* For control handlers.  The first two do nothing if there is nothing to end. */
extern void serve_commit(void);
extern void serve_rollback(int level);
extern void serve_prepare(const char *gid);

#endif
