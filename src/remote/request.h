/*
 * request.h
 *	  Calls from the coordinating backend to its counterpart on another node.
 *
 * A node serves a session's requests in the order sent, inside the session's
 * transaction and savepoint, as its current user and with its settings.
 * Bodies and replies are written and read with libpq/pqformat.h.
 */
#ifndef COLOCATE_REQUEST_H
#define COLOCATE_REQUEST_H

#include "lib/stringinfo.h"

#include "catalog/node_set.h"

typedef enum RequestKind
{
	/* remote/ and transaction/ */
	REQUEST_COMMAND,

	/* storage/ */
	REQUEST_WRITE_ROWS,

	/* executor/ */
	REQUEST_FRAGMENT_START,
	REQUEST_FRAGMENT_FETCH,
	REQUEST_FRAGMENT_CLOSE,

	/* ddl/ */
	REQUEST_REPLAY_DDL,

	/* cluster/ */

	REQUEST_KIND_COUNT
} RequestKind;

/* What a request leaves on its node, which decides the node's part in the commit. */
typedef enum RequestEffect
{
	EFFECT_READS, /* nothing, unless its handler calls serve_hold() */
	EFFECT_LOCKS, /* locks, kept until the transaction has ended everywhere */
	EFFECT_WRITES
} RequestEffect;

typedef struct Request Request;
typedef void (*RequestHandler)(StringInfo body, StringInfo reply);

/* Called at load time.  A handler runs in a memory context that is reset after it. */
extern void request_register(RequestKind kind, RequestHandler handler);

/*
 * Queues a request, which leaves with the next flush or wait.  A request to
 * this node itself flushes the others and is served on the spot, so send it
 * last.  The body is copied.
 */
extern Request *request_send(int node, RequestKind kind, RequestEffect effect, StringInfo body);

/* The same with no reply.  If it fails, a later wait or the commit raises its error. */
extern void request_post(int node, RequestKind kind, RequestEffect effect, StringInfo body);

extern void requests_flush(void);

/*
 * Frees the request and returns its reply, or raises its error.  The reply is
 * in the current memory context, and its data is MAXALIGNed.
 */
extern StringInfo request_wait(Request *request);

/* The index of a request whose wait would not block.  NULL entries are skipped. */
extern int request_wait_any(Request *const *requests, int count);

/* Those of the nodes that this session has, or can now get, a live link to. */
extern NodeSet nodes_reachable(NodeSet nodes);

/* Whether this backend serves another node's session. */
extern bool serving_link(void);

/*
 * A node ends a transaction that has only read as soon as it has replied,
 * unless something such as an unfinished scan holds it open.
 */
extern void serve_hold(void);
extern void serve_release(void);

#endif
