/*
 * link.h
 *	  Links, and requests over them.
 */
#ifndef COLOCATE_LINK_H
#define COLOCATE_LINK_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "lib/ilist.h"
#include "lib/stringinfo.h"
#include "libpq-fe.h"
#include "nodes/pg_list.h"
#include "storage/spin.h"

#include "base/util/clock.h"
#include "base/util/node_set.h"
#include "base/util/upcalls.h"
#include "network/dial/dial.h"

/* --- request.c
 * Calls from the coordinating backend to its counterpart on another node.
 *
 * A node serves a session's requests in the order sent, inside the session's
 * transaction and savepoint, as its current user and with its settings.
 * Bodies and replies are written and read with libpq/pqformat.h, and their
 * strings with codec/codec.h.
 *
 * A node accepts links once its catalog has the cluster's name, link role and
 * secret, and its own id.
 */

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
	REQUEST_TELL_COMMITTED = 16,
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
	REQUEST_ADVISORY_COMMIT_LOCKS = 78,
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

/* --- protocol.c
 * The messages that a link carries, each as one CopyData.
 *
 * A message begins with its body, which is thus aligned, and ends with a
 * trailer.  The handshake has shown that both sides lay these out alike.
 */

/* The statement with which a connection becomes a link. */
#define LINK_VARIABLE "colocate.link"
#define LINK_STATEMENT "SHOW " LINK_VARIABLE

/* The client's transaction for which a backend works. */
typedef struct Origin
{
	int32 node;
	int32 pid;
	TimestampTz start;
} Origin;

/* What a node's transaction holds, from least to most. */
typedef enum Holding
{
	HOLDS_NOTHING,
	HOLDS_READS,
	HOLDS_LOCKS,
	HOLDS_WRITES
} Holding;

static inline Holding
effect_holding(RequestEffect effect)
{
	return effect == EFFECT_WRITES	? HOLDS_WRITES
		   : effect == EFFECT_LOCKS ? HOLDS_LOCKS
									: HOLDS_READS;
}

/* Between body and trailer stand the user's name and, if they changed, the settings. */
typedef struct RequestTrailer
{
	uint64 number;
	int32 body_length;
	uint8 kind;
	bool wants_reply;

	/* The rest is unused by control requests. */
	uint8 effect;
	bool autonomous;
	uint8 isolation;
	bool read_only;
	bool has_settings;
	int32 security_context;
	int32 kept_levels; /* of the node's open transaction levels; the others were released */
	int32 level;	   /* the one to run in; 1 is the top */
	CommandId command;
	int64 epoch;  /* the coordinator's latest */
	int64 pinned; /* the oldest that its transaction has used */
	TimestampTz statement_start;
	Origin origin;
} RequestTrailer;

/* What the commit must know of a transaction's writes.  Either may err towards more. */
typedef struct WriteFacts
{
	NodeSet sole;	  /* these nodes have the only copy of something that it wrote */
	bool refers;	  /* it wrote rows that rely on a lock on another row */
	uint32 row_locks; /* taken on this node, but not for foreign keys; a link keeps its node's */
} WriteFacts;

/* As far as this backend has seen them, or has been told in replies. */
extern WriteFacts write_facts;

/* A reply also answers for the posts before it.  A post that fails gets one of its own. */
typedef struct ReplyTrailer
{
	uint64 number;
	XLogRecPtr progress; /* see link/link.h */
	WriteFacts facts;
	CommandId next_command; /* not yet used on the node; zero if it is not ahead */
	uint8 holds;
	bool failed; /* the body is an error */
} ReplyTrailer;

/* How a handler differs from those of request_register(). */
#define HANDLER_CONTROL 0x01   /* ends transactions, so none is set up for it */
#define HANDLER_ANY_USER 0x02  /* the session's user need not exist on the node */
#define HANDLER_ANY_EPOCH 0x04 /* works while nodes disagree about placement, or are fenced */
#define HANDLER_PRELUDE 0x08   /* its reply may leave with that of the next request */
#define HANDLER_COMMITS 0x10   /* what it writes commits before the reply, by itself */
#define HANDLER_NO_ROWS 0x20   /* reads no table, and so leaves no predicate locks */

typedef struct Handler
{
	RequestHandler run;
	int flags;
} Handler;

extern void request_register_special(RequestKind kind, RequestHandler handler, int flags);
extern const Handler *request_handler(int kind);

extern void advance_command_counter(CommandId command);

/* The epoch at which this transaction first used a zone or table, or zero. */
extern int64 pinned_epoch;

/* --- link.c
 * The coordinator's end of its connections to other nodes.
 *
 * Only link_raise() raises an error.  The other functions note a lost connection
 * in the link, so they may run while a transaction ends.
 */

typedef enum LinkStage
{
	LINK_CLOSED,
	LINK_CONNECTING,
	LINK_ASKING, /* has sent LINK_STATEMENT */
	LINK_AWAITING_CHALLENGE,
	LINK_AWAITING_WELCOME,
	LINK_OPEN
} LinkStage;

typedef struct Link
{
	int node;
	bool autonomous; /* the second connection, for request_send_autonomous() */
	char name[NAMEDATALEN];
	int64 term; /* of the node, as of the last use */

	uint64 incarnation;

	LinkStage stage;
	Dial *dial;
	PGconn *conn;	/* the dial's, once it has logged in */
	char *conninfo; /* with the secret, what it was opened by */
	char *secret;
	StringInfoData cancel_packet;
	char reason[512]; /* why it is closed */
	bool refused;	  /* the node was running, but would not do */
	bool mismatch_logged;
	Moment retry_after;	 /* after a timeout: until when nodes_reachable() does not wait */
	Dial *probe;		 /* and watches this attempt instead */
	Moment silent_since; /* zero unless a wait has found it silent */
	int event;			 /* its place in the wait set */
	size_t unsent;		 /* bytes queued since the queue was last empty */
	uint64 settings_version;

	/* The numbers of the last request that was ... */
	uint64 sent;
	uint64 asked; /* sent wanting a reply */
	uint64 answered;
	uint64 rolled_back; /* a rollback */

	dlist_head awaited; /* Requests without a reply yet, oldest first */

	/*
	 * The state of the node's transaction.  Unanswered requests and a failure
	 * all belong to its innermost level.
	 */
	bool checked; /* found alive in this transaction */
	Holding holds;
	uint32 row_locks; /* see WriteFacts */
	int levels;
	StringInfo failure; /* an error, after which the node skips all but a rollback */
} Link;

/* NULL-terminated.  Every link that this backend has ever tried to open. */
extern Link *links[];

#define foreach_link(link) for (Link **place_ = links, *link; (link = *place_) != NULL; place_++)

/* The highest of the nodes' ReplyTrailer.next_command in this transaction. */
extern CommandId links_next_command;

/* Nobody waits longer for a fenced node than this share of colocate.node_timeout. */
#define FENCED_TIMEOUT (node_timeout / 5)

/* How often a wait looks whether its node has been fenced. */
#define FENCE_CHECK_MS 250

#define link_is_fenced(link) upcalls.term_has_ended((link)->node, (link)->term)

extern void link_opened(Link *link);
extern void link_close(Link *link, const char *reason);

/* Closes the link of a silent node, and remembers not to wait for that again soon. */
extern void link_give_up(Link *link);

/* Why libpq gave up a connection. */
extern const char *link_trouble(Link *link);

/* Raises the link's failure, or else the loss of its connection. */
extern void link_raise(Link *link);
extern void link_clear_failure(Link *link);

extern void link_put(Link *link, StringInfo message);
extern void link_flush(Link *link);

/* Takes in what has arrived, without waiting. */
extern void link_receive(Link *link);

/* Sends what is queued, and waits for the next event on any link or on the latch. */
extern void links_poll(long timeout);

/* The same, and closes the links of nodes that owe an answer and give no sign of life. */
extern void links_await(void);

static inline bool
link_is_busy(const Link *link)
{
	return link->stage == LINK_OPEN && link->answered < link->sent;
}

/* --- command.c: The extension's own SQL, run on several nodes at once. */

typedef struct CommandRow
{
	int node;
	int nvalues;
	char **values; /* NULL for SQL's NULL */
} CommandRow;

/*
 * Runs one statement as a superuser with a pinned search_path, on this node
 * too if it is in the set.  Arguments are text, or NULL.  Returns CommandRows.
 */
extern List *command_run(NodeSet nodes, RequestEffect effect, const char *sql, int nargs,
						 const char *const *args);

extern void command_init(void);

/* --- fan_out.c: One request to several nodes at once. */

/*
 * Waits for all, and after writes catches up with their commands.  "replies"
 * is indexed by node, and may be NULL.
 */
extern void fan_out(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo body,
					StringInfo *replies);

/* The same with a body for each node. */
extern void fan_out_each(NodeSet nodes, RequestKind kind, RequestEffect effect,
						 StringInfo const *bodies, StringInfo *replies);

/* Joins the replies to a bodiless read, and returns the nodes that were down or failed. */
extern NodeSet fan_out_gather(NodeSet nodes, RequestKind kind, StringInfo out);

/* ---
 * What lets a link backend coordinate for a while, in place of the session's own.
 *
 * A transaction has one backend per node, so the link backend opens no links.
 * Its requests take a detour through the session's backend.
 */

/* Takes the place of the links, but not of the connections of request_send_autonomous(). */
typedef struct Detour
{
	StringInfo (*send)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	void (*post)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	NodeSet (*reachable)(NodeSet nodes);
} Detour;

/* A member that is NULL changes nothing. */
extern Detour detour;

/*
 * Of the backends that work for a transaction, one coordinates and the others serve its requests.
 * is_link_backend() tells which kind of backend this is, and serving_link() whether it serves now.
 */
typedef enum BackendRole
{
	/* A client's backend or a background process, which coordinates its own transactions. */
	BACKEND_SESSION,

	/* Such a backend, while it serves a request of the link backend that runs its job. */
	BACKEND_SESSION_SERVING,

	/* The far end of a link, which serves. */
	BACKEND_LINK,

	/* A link backend, while it runs a session's job, or a transaction that is its own. */
	BACKEND_LINK_COORDINATING
} BackendRole;

extern BackendRole backend_role;

/* From coordinating to serving, or back.  Returns the former role, to restore in PG_FINALLY. */
extern BackendRole backend_swap_role(void);

extern bool is_link_backend(void);

/*
 * A handler's reply before its last.  Returns the body of request_resume(), or
 * raises an error if the coordinator has given up.  Until its last reply the
 * coordinator must send the node nothing else.
 */
extern StringInfo serve_converse(StringInfo reply);
extern Request *request_resume(int node, StringInfo body);

/* --- incarnation.c: Tells a member from a copy of it. */

/* What this database has found at its own address. */
typedef enum Whereabouts
{
	WHEREABOUTS_UNKNOWN, /* nothing yet */
	WHEREABOUTS_HOME,	 /* itself */
	WHEREABOUTS_COPY	 /* another */
} Whereabouts;

/* How far a node had got.  See progress.c. */
typedef struct Progress
{
	int64 term;
	uint64 incarnation;
	XLogRecPtr position; /* invalid if nothing is known */
} Progress;

/* A database's share of memory, for this file and progress.c. */
typedef struct Identities
{
	slock_t mutex;
	Whereabouts whereabouts;
	uint64 at_address[MAX_NODES]; /* the incarnation last found there */

	bool loaded;		  /* the next two include what is stored */
	int64 gone_back_term; /* the last in which a peer knew of more than this node has */
	Progress heard[MAX_NODES];
	XLogRecPtr position; /* its own; invalid while it has none to tell */
} Identities;

extern void incarnation_init(void);

extern void identities_forget(Identities *identities);

extern uint64 own_incarnation(void);

/* Where the WAL ended when this server started, or was promoted. */
extern XLogRecPtr position_at_start(void);

extern Whereabouts own_whereabouts(void);

/* Connects to this node's own address.  Returns why it has found nobody there, or NULL. */
extern const char *incarnation_find_self(void);

/* Why this database may not act as its node, if it is a standby or a known copy, or else NULL. */
extern const char *impostor_reason(void);

/* Raises an error that says so, and what to do. */
extern void refuse_if_impostor(void);

/* Zero if it is not known. */
extern uint64 incarnation_at_address(int node);
extern void incarnation_note(int node, uint64 incarnation);

/* Ends this link backend unless its caller is what answers at that member's address. */
extern void incarnation_admit(int node, uint64 incarnation);

/* --- link_control.c
 * Numbers the messages of a link, and sends those that steer the node's transaction.
 */

/* A sender waits rather than queue more than this for one node. */
#define MAX_UNSENT_BYTES (256 * 1024)

/* A buffer with a copy of the body, which may be NULL.  The next call uses it again. */
extern StringInfo link_message_begin(StringInfo body);

/* Adds the trailer with the next number, and queues the message. */
extern void link_message_put(Link *link, StringInfo message, RequestTrailer *trailer);

/* Queues a HANDLER_CONTROL request.  Its reply only sets "answered", or "failure". */
extern void link_control(Link *link, RequestKind kind, StringInfo body);

/* The same with a reply to wait for.  Raises an error if the link cannot be opened. */
extern Request *request_send_control(int node, RequestKind kind, StringInfo body);

/* Queues one so that neither it nor what was sent before is answered. */
extern void link_dismiss(Link *link, RequestKind kind, StringInfo body);

/* Asks for a reply if the last thing sent was a post. */
extern void link_ask_for_answer(Link *link);

/* Waits until all that was sent has been done.  Unlike the others, it raises errors. */
extern void link_finish_work(Link *link);

/* --- link_open.c: Opens links, and keeps track of their use by a transaction. */

/* Opens the link if need be, unless it was lost while holding something. */
extern Link *link_use(int node, bool autonomous);

/* Those that are running, but take no link from this node, as when their versions differ. */
extern NodeSet nodes_refusing(NodeSet nodes);

/* The transaction that is using links, or NULL if none has since links_reset(). */
extern const Origin *links_origin(void);

/* Forgets a transaction that has ended, and closes the links that it left in disorder. */
extern void links_reset(void);

/* --- progress.c: How far each node had got, by which one that has gone back is found out. */

/* This node's own.  "end" is that of a record in the WAL.  These two raise no error. */
extern void progress_advance(XLogRecPtr end);
extern XLogRecPtr progress_position(void);

/* Sends it with that position, which counts only if this node has one to tell. */
extern void progress_write(StringInfo out, XLogRecPtr position);
extern Progress progress_read(StringInfo in);

/* A peer's, in memory.  The first raises no error. */
extern void progress_note(int node, Progress progress);
extern Progress progress_heard(int node);

/* Stores it with the current transaction. */
extern void progress_store(int node, Progress progress);

/* When a link opens, each end shows the other what it remembers, and that checks itself. */
extern void progress_show(StringInfo out, int node);
extern void progress_check(StringInfo in);

/* Whether this node has lost commits of its present term, and the last term of which it has. */
extern bool has_gone_back(void);
extern int64 gone_back_term(void);

/* The worker's tasks.  The first returns whether it must be called again at once. */
extern bool progress_enroll(void);
extern void progress_save(void);

/* --- serve.c: The node's end of a link, as the commit protocol and cuts need to see it. */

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

/* Calls the function if no request arrives for that long. */
extern void serve_when_idle(void (*function)(void), int milliseconds);

#endif
