/*
 * serve.h
 *	  The node's end of a link, as the commit protocol and cuts need to see it.
 */
#ifndef COLOCATE_SERVE_H
#define COLOCATE_SERVE_H

#include "remote/protocol.h"

/* Called after each handler that ran in a transaction and succeeded. */
extern void (*request_end_hook)(void);

/* Called between transactions, but after an error only once the coordinator has rolled back. */
extern void (*serve_idle_hook)(void);

extern void serve_init(void);

/* Whether the request being served came by request_send_apart(). */
extern bool serving_apart(void);

extern const Origin *serve_origin(void);

/* Calls the function if no request arrives for that long. */
extern void serve_when_idle(void (*function)(void), int milliseconds);

/* Refuses to commit what was written for an earlier placement. */
extern void serve_recheck_epoch(void);

/* For control handlers.  The first two do nothing if there is nothing to end. */
extern void serve_commit(void);
extern void serve_rollback(int level);
extern void serve_prepare(const char *gid);

#endif
