/*
 * dial.h
 *	  Reaching a server without blocking, for links and plain connections alike.
 */
#ifndef COLOCATE_DIAL_H
#define COLOCATE_DIAL_H

#include "lib/stringinfo.h"
#include "libpq-fe.h"

#include "base/util/clock.h"
#include "network/dial/slots.h"

/* colocate.node_timeout, in milliseconds. */
extern int node_timeout;

extern void dial_init(void);

/* A connection, or the attempts to make it.  It lasts until dial_finish(), even after an error. */
typedef struct Dial Dial;

typedef enum DialState
{
	DIAL_PENDING,
	DIAL_CONNECTED,
	DIAL_FAILED
} DialState;

/* Logs in as the connection string says. */
extern Dial *dial_start(const char *conninfo);

/* Logs in as the link role, which the cluster must have, and passes over standbys. */
extern Dial *dial_start_link(const char *conninfo, SlotClass class);

/* Does what can be done without waiting. */
extern DialState dial_continue(Dial *dial);

/*
 * Waits until a pending dial can continue, a connected one has input, or the
 * latch is set.  Then it takes interrupts.
 */
extern void dials_await(Dial *const *dials, int count, long timeout);

/* Continues and waits, until the dial is no longer pending or the deadline has passed. */
extern DialState dial_complete(Dial *dial, Moment deadline);

/* Whether a server is in the middle of the login, or beyond it. */
extern bool dial_is_answered(const Dial *dial);

/* NULL unless it is connected.  The connection is in nonblocking mode. */
extern PGconn *dial_connection(const Dial *dial);

/* Why each host has failed, or else why it is still pending. */
extern const char *dial_problem(const Dial *dial);

/* Says that the server is the right one, so that later dials try it before those that hung. */
extern void dial_approve(const Dial *dial);

extern void dial_finish(Dial *dial);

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
