/*
 * dial.h
 *	  Reaching a server without blocking, for links and plain connections alike.
 */
#ifndef COLOCATE_DIAL_H
#define COLOCATE_DIAL_H

#include "lib/stringinfo.h"
#include "libpq-fe.h"

#include "remote/clock.h"

/* colocate.node_timeout, in milliseconds. */
extern int node_timeout;

extern void dial_init(void);

/* Starts connecting.  A user and password, unless NULL, replace those of conninfo. */
extern PGconn *dial_start(const char *conninfo, const char *user, const char *password);

/*
 * Takes a connection one step further, once its socket is ready.  Returns the
 * socket event to wait for next, or zero if it has succeeded or failed.
 */
extern int dial_continue(PGconn *conn);

extern void dial_finish(PGconn *conn);

/*
 * Opens a bare connection to the server, sends the packet if there is one, and
 * waits for the server to hang up.  That takes no connection slot.  Returns
 * false if the server stays silent for that long, or until "hopeless", which may
 * be NULL, says so.
 */
extern bool dial_knock(PGconn *conn, StringInfo packet, int timeout, bool (*hopeless)(void *),
					   void *arg);

/* The message points into the result. */
extern ErrorData result_to_error(const PGresult *result, int elevel);

#endif
