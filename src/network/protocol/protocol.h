/*
 * protocol.h
 *	  What both ends of a link share: the kinds of request, the messages and the handshake.
 *
 * A link is a libpq connection from a coordinating backend (link/) to a backend on another node
 * (serve/).  It opens with a handshake (handshake.c), which checks that the caller has the
 * cluster's secret, that the two builds understand each other (protocol_version.c), that the
 * caller is no copy of a member (incarnation.c), and that neither has lost commits (progress.c).
 * From then on it carries requests one way and replies the other.
 *
 * To add a request:
 * 1. Add its kind to RequestKind.
 * 2. Write its RequestHandler, beside the code that sends it with request_send() or fan_out().
 * 3. Call request_register() from an init function that _PG_init() in colocate.c calls.
 * 4. If a release has shipped with the present protocol version, raise both versions below.
 */
#ifndef COLOCATE_PROTOCOL_H
#define COLOCATE_PROTOCOL_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "storage/spin.h"

#include "base/util/node_set.h"

/* --- timeline.c: The clock that orders the commits of all nodes, and this server's recent ones. */

/* Zero is before all commits. */
typedef uint64 CommitTime;

/* A cut is taken again if a node commits more than this between its two rounds. */
#define RECENT_COMMITS 16384

typedef uint8 RowKinds;
#define ROWS_OF_LEAVES 0x01
#define ROWS_ORDINARY 0x02
#define ROWS_ANY (ROWS_OF_LEAVES | ROWS_ORDINARY)

typedef struct TimedCommit
{
	TransactionId xid;
	bool has_subxids;
	RowKinds wrote;
	CommitTime time;
} TimedCommit;

/* For a message: no earlier than any commit that is visible here.  These three raise no error. */
extern CommitTime timeline_now(void);
extern void timeline_advance(CommitTime time);

/* A time later than all before. */
extern CommitTime timeline_tick(void);

/*
 * These go around whatever makes a commit visible, and the second follows an abort too.  A commit
 * that is not "recorded" awaits its time from other nodes, and timeline_record() with that.
 */
extern void timeline_begin_commit(TimedCommit commit, bool recorded);
extern void timeline_end_commit(void);
extern void timeline_record(TimedCommit commit);

/* For a prepared transaction that is committed without a word to us. */
extern void timeline_watch(TransactionId xid);

/* The time at which this backend's last commit became visible here. */
extern CommitTime timeline_own_commit(void);

/* How many commits have been recorded, and optionally the latest of their times. */
extern uint64 timeline_position(CommitTime *latest);

/* Appends the TimedCommits from that position on.  Returns false if some are forgotten. */
extern bool timeline_read(uint64 position, StringInfo commits);

/* --- protocol.c: Requests, their handlers, and the part that this backend plays. */

/*
 * The versions of the protocol that this library speaks.  A release that adds a kind of request,
 * or changes the form or the meaning of a message, raises both.  It may leave the first only if
 * it also keeps the version that each link has agreed on, and speaks the older one there.
 */
#define OLDEST_PROTOCOL_VERSION 1
#define NEWEST_PROTOCOL_VERSION 1

/*
 * The numbers are part of the protocol: none ever changes, and none is reused
 * after its request is gone.  A new kind takes the number after the highest
 * that there has been, in whichever group it stands, and must be below 256.
 */
typedef enum RequestKind
{
	/* Links themselves */
	REQUEST_COMMAND = 0,
	REQUEST_SYNC = 1,
	REQUEST_RESUME = 2,

	/* Commit, rollback and recovery */
	REQUEST_ROLLBACK = 3,
	REQUEST_RELEASE = 4,
	REQUEST_COMMIT = 5,
	REQUEST_PREPARE = 6,
	REQUEST_COMMIT_PREPARED = 7,
	REQUEST_GATE = 13,
	REQUEST_OUTCOMES = 14,
	REQUEST_UNFINISHED = 15,
	REQUEST_TELL_COMMITTED = 16,
	REQUEST_FINAL = 70,
	REQUEST_NOTES = 71,
	REQUEST_CONFIRM_VOTE = 95,

	/* Snapshots */
	REQUEST_CUT_TAKE = 8,
	REQUEST_CUT_OFFER = 9,
	REQUEST_CUT_EXPORT = 11,
	REQUEST_CUT_IMPORT = 12,
	REQUEST_CUT_ADVANCE = 93,
	REQUEST_CUT_SAFETY = 94,
	REQUEST_CUT_CHECK = 98,

	/* Locks and deadlocks */
	REQUEST_LOCK_WAITS = 17,
	REQUEST_ADVISORY_STEP = 77,
	REQUEST_ADVISORY_COMMIT_LOCKS = 78,
	REQUEST_ADVISORY_CLOSE = 79,

	/* Notifications */
	REQUEST_NOTIFY = 81,
	REQUEST_ANNOUNCE = 82,
	REQUEST_TURN = 83,
	REQUEST_GREET = 84,

	/* Rows and leaves */
	REQUEST_WRITE_ROWS = 19,
	REQUEST_FETCH_CHANGES = 20,
	REQUEST_APPLY_CHANGES = 21,
	REQUEST_SEARCH_ROWS = 22,
	REQUEST_LOCK_REFERENCED = 23,
	REQUEST_AWAIT_WRITERS = 24,
	REQUEST_SCAN_LEAF = 25,
	REQUEST_LEAVES = 26,

	/* Queries */
	REQUEST_FRAGMENT_START = 30,
	REQUEST_FRAGMENT_FETCH = 31,
	REQUEST_FRAGMENT_CLOSE = 32,
	REQUEST_SHUFFLE_READ = 33,
	REQUEST_SHUFFLE_DROP = 34,
	REQUEST_TRANSACTION_ID = 88,

	/* VACUUM and ANALYZE */
	REQUEST_MAINTENANCE_LOCK = 43,
	REQUEST_VACUUM = 44,
	REQUEST_REWRITE_LEAVES = 45,
	REQUEST_MEASURE = 46,
	REQUEST_SAMPLE = 47,
	REQUEST_STORE_STATISTICS = 48,
	REQUEST_STORE_INHERITED_STATISTICS = 97,
	REQUEST_LIST_ENTRIES = 101,
	REQUEST_OUTWAIT_BRANCHES = 102,
	REQUEST_COUNT_ENTRIES = 103,
	REQUEST_COUNT_CHANGES = 49,

	/* DDL and sequences */
	REQUEST_DDL_LOCK = 35,
	REQUEST_BUILD_OBJECTS = 36,
	REQUEST_REPLAY_DDL = 37,
	REQUEST_SEQUENCE = 38,
	REQUEST_MATVIEW_ROWS = 39,
	REQUEST_DIRECTORY_DDL = 40,
	REQUEST_INDEX_DEFINITION = 41,
	REQUEST_INDEX_PHASE = 42,
	REQUEST_DETACH_PARTITION = 96,
	REQUEST_LOCK_MATVIEW = 104,
	REQUEST_RENEW_BEGIN = 91,
	REQUEST_RENEW_FINISH = 92,

	/* Membership and failover */
	REQUEST_HORIZON = 18,
	REQUEST_GOSSIP = 54,
	REQUEST_REJOIN = 55,
	REQUEST_HOLD_DECISIONS = 80,
	REQUEST_COMPARE_SCHEMA = 90,

	/* Moving replicas */
	REQUEST_PAUSE_PARTITION = 27,
	REQUEST_COPY_OUT = 28,
	REQUEST_COPY_IN = 29,
	REQUEST_MOVE = 56,
	REQUEST_HOLD_TABLES = 57,
	REQUEST_DROP_REPLICA = 58,
	REQUEST_COPY_PROGRESS = 59,

	/* colocate.verify() */
	REQUEST_PING = 50,
	REQUEST_DESCRIBE_CATALOG = 51,
	REQUEST_CHECK_LEAVES = 52,
	REQUEST_READ_KEYS = 53,

	/* Jobs */
	REQUEST_JOB = 61,
	REQUEST_JOB_FETCH = 62,

	/* Monitoring */
	REQUEST_LEAF_SIZES = 60,
	REQUEST_READ_STATEMENTS = 63,
	REQUEST_RESET_STATEMENTS = 64,
	REQUEST_READ_ACTIVITY = 65,
	REQUEST_SIGNAL = 66,
	REQUEST_READ_LOCK_WAITS = 67,
	REQUEST_READ_LEAF_ROWS = 68,
	REQUEST_READ_LEAF_SIZES = 69,
} RequestKind;

/* What a request leaves on its node, which decides the node's part in the commit. */
typedef enum RequestEffect
{
	EFFECT_READS, /* nothing, unless its handler calls serve_hold() */
	EFFECT_LOCKS, /* locks, kept until the transaction has ended everywhere */
	EFFECT_WRITES
} RequestEffect;

/* Both are read and written with libpq/pqformat.h and codec.h.  An error goes to the sender. */
typedef void (*RequestHandler)(StringInfo body, StringInfo reply);

/*
 * Called at load time.  A handler runs in a memory context that is reset after
 * it.  On another node it has an active snapshot, and now() is the session's.
 */
extern void request_register(RequestKind kind, RequestHandler handler);

/* How a handler differs from those of request_register(). */
#define HANDLER_CONTROL 0x01   /* ends transactions, so none is set up for it */
#define HANDLER_ANY_USER 0x02  /* the session's user need not exist on the node */
#define HANDLER_ANY_EPOCH 0x04 /* works while nodes disagree about placement, or are fenced */
#define HANDLER_PRELUDE 0x08   /* its reply is not flushed, and may leave with the next */
#define HANDLER_COMMITS 0x10   /* what it writes commits before the reply, by itself */
#define HANDLER_NO_ROWS 0x20   /* reads no user's table, so it needs no vote */
#define HANDLER_BRIEF 0x40	   /* autonomous, and waits for nobody, so it may have a spare slot */

typedef struct Handler
{
	RequestHandler run;
	int flags;
} Handler;

extern void request_register_special(RequestKind kind, RequestHandler handler, int flags);
extern const Handler *request_handler(int kind);

#define may_leave_predicate_locks(handler)                                                         \
	(IsolationIsSerializable() && !((handler)->flags & HANDLER_NO_ROWS))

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
extern bool serving_link(void);

/* Uses up command ids until the current one is at least this. */
extern void advance_command_counter(CommandId command);

/* The epoch at which this transaction first used a zone or table, or zero. */
extern int64 pinned_epoch;

/*
 * The messages
 *
 * Each is one CopyData.  It begins with its body, which is thus aligned, and ends with a trailer,
 * which is sent as it lies in memory.  The handshake has shown that both ends have the same ABI.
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
	CommitTime time;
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
	bool overtaken;	  /* SERIALIZABLE: what it read has been written by one that voted before it */
	uint32 row_locks; /* taken on this node, but not for foreign keys; a link keeps its node's */
} WriteFacts;

/* As far as this backend has seen them, or has been told in replies. */
extern WriteFacts write_facts;

/*
 * A post is a request that wants no reply.  The next reply shows that it has been done, since a
 * post that fails gets a reply of its own.
 */
typedef struct ReplyTrailer
{
	uint64 number;
	CommitTime time;
	CommitTime committed; /* of the backend's last commit */
	XLogRecPtr progress;  /* the position of the node's Progress */
	WriteFacts facts;
	CommandId next_command; /* not yet used on the node; zero if it is not ahead */
	uint8 holds;
	uint8 crowding;	  /* the server's Crowding */
	bool slot_wanted; /* the link is to be closed when its transaction has ended */
	bool failed;	  /* the body is an error */
} ReplyTrailer;

/* --- handshake.c: The node's challenge, the caller's answer, and the node's welcome. */

/* The node's part.  The second ends the backend if the caller may not have a link. */
extern void handshake_write_challenge(StringInfo out);
extern void handshake_check_answer(StringInfo challenge, StringInfo answer);

/* The welcome ends with the packet that makes the node's postmaster cancel this backend's work. */
extern void handshake_write_welcome(StringInfo out);

/* Ends the backend if either end is no longer the member that it was when the link opened. */
extern void handshake_recheck(void);

/* The caller's part.  The first returns the node's incarnation.  The second leaves that packet. */
extern uint64 handshake_write_answer(StringInfo out, StringInfo challenge, int node);
extern void handshake_read_welcome(StringInfo welcome);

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

/* A database's share of memory, for incarnation.c and progress.c. */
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

extern void identities_forget(Identities *identities);

extern uint64 own_incarnation(void);

extern Whereabouts own_whereabouts(void);

/* Connects to this node's own address.  Returns why it has found nobody there, or NULL. */
extern const char *incarnation_find_self(void);

/* Why this database may not act as its node, if it is a standby or a known copy, or else NULL. */
extern const char *impostor_reason(void);

/* Raises an error that says so, and what to do. */
extern void refuse_if_impostor(void);

/* The incarnation that was last found at a member's address, or zero. */
extern uint64 incarnation_at_address(int node);
extern void incarnation_note(int node, uint64 incarnation);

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

/* Whether this node has lost commits of its present term, and the last term of which it has. */
extern bool has_gone_back(void);
extern int64 gone_back_term(void);

/* The worker's tasks.  The first returns whether it must be called again at once. */
extern bool progress_enroll(void);
extern void progress_save(void);

#endif
