/*
 * request.h
 *	  Calls from the coordinating backend to its counterpart on another node.
 *
 * A node serves a session's requests in the order sent, inside the session's
 * transaction and savepoint, as its current user and with its settings.
 * Bodies and replies are written and read with libpq/pqformat.h, and their
 * strings with remote/message.h.
 *
 * A node accepts links once its catalog has the cluster's name, link role and
 * secret, and its own id.
 */
#ifndef COLOCATE_REQUEST_H
#define COLOCATE_REQUEST_H

#include "lib/stringinfo.h"

#include "catalog/node_set.h"
#include "remote/clock.h"

typedef enum RequestKind
{
	/* remote/ and transaction/ */
	REQUEST_COMMAND,
	REQUEST_SYNC,
	REQUEST_RESUME,
	REQUEST_ROLLBACK,
	REQUEST_RELEASE,
	REQUEST_COMMIT,
	REQUEST_PREPARE,
	REQUEST_COMMIT_PREPARED,
	REQUEST_CUT_TAKE,
	REQUEST_CUT_OFFER,
	REQUEST_CUT_CHECK,
	REQUEST_CUT_EXPORT,
	REQUEST_CUT_IMPORT,
	REQUEST_GATE,
	REQUEST_OUTCOMES,
	REQUEST_UNFINISHED,
	REQUEST_NOTE_COMMITTED,
	REQUEST_LOCK_WAITS,
	REQUEST_HORIZON,

	/* storage/ */
	REQUEST_WRITE_ROWS,
	REQUEST_FETCH_CHANGES,
	REQUEST_APPLY_CHANGES,
	REQUEST_SEARCH_ROWS,
	REQUEST_LOCK_REFERENCED,
	REQUEST_AWAIT_WRITERS,
	REQUEST_SCAN_LEAF,
	REQUEST_LEAVES,
	REQUEST_PAUSE_PARTITION,
	REQUEST_COPY_OUT,
	REQUEST_COPY_IN,

	/* executor/ */
	REQUEST_FRAGMENT_START,
	REQUEST_FRAGMENT_FETCH,
	REQUEST_FRAGMENT_CLOSE,
	REQUEST_SHUFFLE_READ,
	REQUEST_SHUFFLE_DROP,

	/* schema/, sequence/ and ddl/ */
	REQUEST_DDL_LOCK,
	REQUEST_BUILD_OBJECTS,
	REQUEST_REPLAY_DDL,
	REQUEST_SEQUENCE,
	REQUEST_MATVIEW_ROWS,
	REQUEST_DIRECTORY_DDL,
	REQUEST_INDEX_DEFINITION,
	REQUEST_INDEX_PHASE,

	/* maintenance/ */
	REQUEST_MAINTENANCE_LOCK,
	REQUEST_VACUUM,
	REQUEST_REWRITE_LEAVES,
	REQUEST_MEASURE,
	REQUEST_SAMPLE,
	REQUEST_STORE_STATISTICS,
	REQUEST_COUNT_CHANGES,

	/* verify/ */
	REQUEST_PING,
	REQUEST_DESCRIBE_CATALOG,
	REQUEST_CHECK_LEAVES,
	REQUEST_READ_KEYS,

	/* cluster/ */
	REQUEST_GOSSIP,
	REQUEST_REJOIN,
	REQUEST_MOVE,
	REQUEST_HOLD_TABLES,
	REQUEST_DROP_REPLICA,
	REQUEST_COPY_PROGRESS,
	REQUEST_LEAF_SIZES,

	/* compute/ */
	REQUEST_JOB,
	REQUEST_JOB_FETCH,

	/* monitor/ */
	REQUEST_READ_STATEMENTS,
	REQUEST_RESET_STATEMENTS,
	REQUEST_READ_ACTIVITY,
	REQUEST_SIGNAL,
	REQUEST_READ_LOCK_WAITS,
	REQUEST_READ_LEAF_ROWS,
	REQUEST_READ_LEAF_SIZES,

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

/*
 * Called at load time.  A handler runs in a memory context that is reset after
 * it.  On another node it has an active snapshot, and now() is the session's.
 */
extern void request_register(RequestKind kind, RequestHandler handler);

/*
 * Queues a request, which leaves with the next flush or wait.  A request to
 * this node itself flushes the others and is served on the spot, so send it
 * last.  The body is copied, and may be NULL.  A request lasts no longer than
 * the transaction, and is cancelled if its subtransaction aborts.
 */
extern Request *request_send(int node, RequestKind kind, RequestEffect effect, StringInfo body);

/* The same with no reply.  If it fails, a later wait or the commit raises its error. */
extern void request_post(int node, RequestKind kind, RequestEffect effect, StringInfo body);

/*
 * Runs the handler on a second connection, even for this node, in a
 * transaction of its own that commits before the reply.  That is no
 * transaction block, so the handler may run VACUUM and its like, and it may
 * send requests itself.
 */
extern Request *request_send_apart(int node, RequestKind kind, StringInfo body);

/* Closes the second connection to a node, which must be idle. */
extern void request_disconnect_apart(int node);

extern void requests_flush(void);

/*
 * Advances the command counter past every node's.  Call it after requests
 * whose handlers run commands of their own, as DDL does.
 */
extern void requests_catch_up(void);

/*
 * Frees the request and returns its reply, or raises its error.  The reply is
 * in the current memory context, and its data is MAXALIGNed.
 */
extern StringInfo request_wait(Request *request);

/* The same, but gives NULL in place of an error.  Only for requests that read. */
extern StringInfo request_try_wait(Request *request);

/* The same, and gives up the link at the deadline. */
extern StringInfo request_try_wait_until(Request *request, Moment deadline);

/* Frees a request whose reply is not wanted.  It still runs, like a post. */
extern void request_discard(Request *request);

/* Frees all requests as their transaction ends. */
extern void requests_reset(void);

/*
 * Those of the nodes that this session has, or can now get, a live link to.
 * It does not wait again for a node that has just timed out, until that shows
 * a sign of life.
 */
extern NodeSet nodes_reachable(NodeSet nodes);

/* The same, but fenced nodes count too.  They take only HANDLER_ANY_EPOCH requests. */
extern NodeSet members_reachable(NodeSet members);

/* For an ereport(): why the lowest of these nodes could not be reached. */
extern int errdetail_unreachable(NodeSet nodes);

/* Whether this backend works for a coordinator on another node. */
extern bool serving_link(void);

/*
 * A node ends a transaction that has only read as soon as it has replied,
 * unless something such as an unfinished scan holds it open.
 */
extern void serve_hold(void);
extern void serve_release(void);

/* A handler's notices and warnings reach the client, unless it calls this. */
extern void serve_mute_notices(void);

#endif
