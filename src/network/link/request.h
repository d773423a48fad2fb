/*
 * request.h
 *	  Calls from the coordinating backend to its counterpart on another node.
 *
 * A node serves a session's requests in the order sent, inside the session's
 * transaction and savepoint, as its current user and with its settings.
 * Bodies and replies are written and read with libpq/pqformat.h, and their
 * strings with codec/message.h.
 *
 * A node accepts links once its catalog has the cluster's name, link role and
 * secret, and its own id.
 */
#ifndef COLOCATE_REQUEST_H
#define COLOCATE_REQUEST_H

#include "lib/stringinfo.h"

#include "base/util/clock.h"
#include "base/util/node_set.h"

/*
 * The numbers are part of the protocol: none ever changes, and none is reused
 * after its request is gone.  A new kind takes the number after the highest
 * that there has been, in whichever group it stands.
 */
typedef enum RequestKind
{
	/* remote/ and transaction/ */
	REQUEST_COMMAND = 0,
	REQUEST_SYNC = 1,
	REQUEST_RESUME = 2,
	REQUEST_ROLLBACK = 3,
	REQUEST_RELEASE = 4,
	REQUEST_COMMIT = 5,
	REQUEST_PREPARE = 6,
	REQUEST_COMMIT_PREPARED = 7,
	REQUEST_CUT_TAKE = 8,
	REQUEST_CUT_OFFER = 9,
	REQUEST_CUT_CHECK = 10,
	REQUEST_CUT_EXPORT = 11,
	REQUEST_CUT_IMPORT = 12,
	REQUEST_GATE = 13,
	REQUEST_OUTCOMES = 14,
	REQUEST_UNFINISHED = 15,
	REQUEST_NOTE_COMMITTED = 16,
	REQUEST_LOCK_WAITS = 17,
	REQUEST_HORIZON = 18,
	REQUEST_FINAL = 70,
	REQUEST_NOTES = 71,
	REQUEST_HOLD_DECISIONS = 80,

	/* storage/ */
	REQUEST_WRITE_ROWS = 19,
	REQUEST_FETCH_CHANGES = 20,
	REQUEST_APPLY_CHANGES = 21,
	REQUEST_SEARCH_ROWS = 22,
	REQUEST_LOCK_REFERENCED = 23,
	REQUEST_AWAIT_WRITERS = 24,
	REQUEST_SCAN_LEAF = 25,
	REQUEST_LEAVES = 26,
	REQUEST_PAUSE_PARTITION = 27,
	REQUEST_COPY_OUT = 28,
	REQUEST_COPY_IN = 29,

	/* executor/ */
	REQUEST_FRAGMENT_START = 30,
	REQUEST_FRAGMENT_FETCH = 31,
	REQUEST_FRAGMENT_CLOSE = 32,
	REQUEST_SHUFFLE_READ = 33,
	REQUEST_SHUFFLE_DROP = 34,
	REQUEST_TRANSACTION_ID = 88,

	/* schema/, sequence/ and ddl/ */
	REQUEST_DDL_LOCK = 35,
	REQUEST_BUILD_OBJECTS = 36,
	REQUEST_REPLAY_DDL = 37,
	REQUEST_SEQUENCE = 38,
	REQUEST_MATVIEW_ROWS = 39,
	REQUEST_DIRECTORY_DDL = 40,
	REQUEST_INDEX_DEFINITION = 41,
	REQUEST_INDEX_PHASE = 42,
	REQUEST_RENEW_BEGIN = 91,
	REQUEST_RENEW_FINISH = 92,

	/* notify/ */
	REQUEST_NOTIFY = 81,
	REQUEST_ANNOUNCE = 82,
	REQUEST_TURN = 83,
	REQUEST_GREET = 84,

	/* maintenance/ */
	REQUEST_MAINTENANCE_LOCK = 43,
	REQUEST_VACUUM = 44,
	REQUEST_REWRITE_LEAVES = 45,
	REQUEST_MEASURE = 46,
	REQUEST_SAMPLE = 47,
	REQUEST_STORE_STATISTICS = 48,
	REQUEST_COUNT_CHANGES = 49,

	/* advisory/ */
	REQUEST_ADVISORY_STEP = 77,
	REQUEST_ADVISORY_MARKS = 78,
	REQUEST_ADVISORY_CLOSE = 79,

	/* verify/ */
	REQUEST_PING = 50,
	REQUEST_DESCRIBE_CATALOG = 51,
	REQUEST_CHECK_LEAVES = 52,
	REQUEST_READ_KEYS = 53,

	/* cluster/ */
	REQUEST_GOSSIP = 54,
	REQUEST_REJOIN = 55,
	REQUEST_MOVE = 56,
	REQUEST_HOLD_TABLES = 57,
	REQUEST_DROP_REPLICA = 58,
	REQUEST_COPY_PROGRESS = 59,
	REQUEST_LEAF_SIZES = 60,
	REQUEST_COMPARE_SCHEMA = 90,

	/* compute/ */
	REQUEST_JOB = 61,
	REQUEST_JOB_FETCH = 62,

	/* monitor/ */
	REQUEST_READ_STATEMENTS = 63,
	REQUEST_RESET_STATEMENTS = 64,
	REQUEST_READ_ACTIVITY = 65,
	REQUEST_SIGNAL = 66,
	REQUEST_READ_LOCK_WAITS = 67,
	REQUEST_READ_LEAF_ROWS = 68,
	REQUEST_READ_LEAF_SIZES = 69,
} RequestKind;

/* Every kind is below this.  It travels as one byte. */
#define REQUEST_KIND_LIMIT 256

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
extern Request *request_send_autonomous(int node, RequestKind kind, StringInfo body);

/* Closes the second connection to a node, which must be idle. */
extern void request_disconnect_autonomous(int node);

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

/* The same for one lock that others can notice, so that a rollback is awaited meanwhile. */
extern void serve_hold_lock(bool held);

/* A handler's notices and warnings reach the client, unless it calls this. */
extern void serve_mute_notices(void);

#endif
