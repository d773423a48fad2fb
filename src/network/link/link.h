/*
 * link.h
 *	  The coordinator's end of links: sending requests to other nodes, and awaiting their replies.
 *
 * Most code needs only request.c and command.c.  Beneath them, link_open.c opens a session's link
 * to a node when it is first needed, and link.c sends and receives on the open ones.  Those two are
 * public for the sake of commit and rollback, which steer each node's transaction themselves.
 * link_idle.c gives up links that are not in use, and link_queue.c orders the sessions that want
 * one to a crowded node.
 *
 * The kinds of request, and the steps for adding one, are in protocol.h.  This includes that and
 * serve.h, since a file that sends a request usually has its handler too.
 */
#ifndef COLOCATE_LINK_H
#define COLOCATE_LINK_H

#include <signal.h>

#include "lib/ilist.h"
#include "libpq-fe.h"
#include "nodes/pg_list.h"

#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/protocol/protocol.h"
#include "network/serve/serve.h"

/* --- request.c
 * A node serves a session's requests in the order sent, inside the session's transaction and
 * savepoint, as its current user and with its settings.
 */

typedef struct Request Request;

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

/* The same only if its slot is wanted, now or before its next use. */
extern void request_rest_autonomous(int node);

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

/*
 * Sends a request to several nodes and waits for all.  After EFFECT_WRITES it calls
 * requests_catch_up().  "replies" is indexed by node, and may be NULL.
 */
extern void fan_out(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo body,
					StringInfo *replies);

/* The same with a body for each node. */
extern void fan_out_each(NodeSet nodes, RequestKind kind, RequestEffect effect,
						 StringInfo const *bodies, StringInfo *replies);

/* Joins the replies to a bodiless read, and returns the nodes that were down or failed. */
extern NodeSet fan_out_gather(NodeSet nodes, RequestKind kind, StringInfo out);

/* Queues a HANDLER_CONTROL request.  Raises an error if the link cannot be opened. */
extern Request *request_send_control(int node, RequestKind kind, StringInfo body);

/* Continues a handler that waits in serve_converse(). */
extern Request *request_resume(int node, StringInfo body);

/*
 * A link backend that runs a job coordinates for a while, but may open no links: a second backend
 * on a node would not see what the transaction has written there.  So the job's requests are
 * relayed, as a rule by the session's backend, which has the links.  These functions then take the
 * place of the links, except for request_send_autonomous().  One that is NULL changes nothing.
 */
typedef struct RequestRelay
{
	StringInfo (*send)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	void (*post)(int node, RequestKind kind, RequestEffect effect, StringInfo body);
	NodeSet (*reachable)(NodeSet nodes);
} RequestRelay;

extern RequestRelay request_relay;

/* --- command.c: The extension's own SQL, run on several nodes at once. */

typedef struct CommandRow
{
	int node;
	int nvalues;
	char **values; /* NULL for SQL's NULL */
} CommandRow;

/*
 * Runs one statement as a superuser with a fixed search_path, on this node
 * too if it is in the set.  Arguments are text, or NULL.  Returns CommandRows.
 */
extern List *command_run(NodeSet nodes, RequestEffect effect, const char *sql, int nargs,
						 const char *const *args);

/* The same as the owner of a table, whose code it may run, but without triggers and policies. */
extern List *command_run_as_owner(const char *table, NodeSet nodes, RequestEffect effect,
								  const char *sql, int nargs, const char *const *args);

/* --- latency.c */

/* Microseconds of a round trip to the farthest node to which this process has a link. */
extern int links_latency(void);

/* --- link_open.c: Opens links, and keeps track of their use by a transaction. */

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

/* Those that are running, but take no link from this node, as when their versions differ. */
extern NodeSet nodes_refusing(NodeSet nodes);

/* The transaction that is using links, or NULL if none has since links_reset(). */
extern const Origin *links_origin(void);

/* Forgets a transaction that has ended, and closes the links that it left in disorder. */
extern void links_reset(void);

/* --- link.c
 * Only link_raise() and link_finish_work() raise errors.  The other functions note a lost
 * connection in the link, so they may run while a transaction ends.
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
	int64 term;			/* of the node, as of the last use */
	uint64 incarnation; /* of the node's database, as its challenge gave it */

	LinkStage stage;
	Dial *dial;
	PGconn *conn;	/* the dial's, once it has logged in */
	char *conninfo; /* with the secret, what it was opened by */
	char *secret;
	StringInfoData cancel_packet;
	char reason[512];	 /* why it is closed */
	bool refused;		 /* the node was running, but would not do */
	bool found_no_slot;	 /* at the last attempt */
	bool waited_in_vain; /* for a slot, in this transaction */
	bool mismatch_logged;
	Moment retry_after;		 /* after a timeout: until when nodes_reachable() does not wait */
	Dial *probe;			 /* and watches this attempt instead */
	Moment silent_since;	 /* zero unless a wait has found it silent */
	int event;				 /* its place in the wait set */
	size_t unsent;			 /* bytes queued since the queue was last empty */
	uint64 settings_version; /* that the node has been sent */

	/* For link_idle.c, whose signal handler uses the volatile ones. */
	bool slot_wanted;	 /* see ReplyTrailer */
	bool dismissed_busy; /* the node may still be at a request that nobody waits for */
	bool has_run_job;	 /* so its backend may have state that no other could get */
	volatile sig_atomic_t resting;
	volatile sig_atomic_t hung_up;
	volatile Moment resting_since;
	volatile pgsocket socket;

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
	uint32 row_locks;	  /* see WriteFacts */
	CommitTime committed; /* see ReplyTrailer */
	int levels; /* the nest level of the last request, less those that have ended here since */
	StringInfo failure; /* an error, after which the node skips all but a rollback */
} Link;

/* NULL-terminated.  Every link that this backend has ever tried to open. */
extern Link *links[];

#define foreach_link(link) for (Link **place_ = links, *link; (link = *place_) != NULL; place_++)

extern void link_close(Link *link, const char *reason);

/* Raises the link's failure, or else the loss of its connection. */
extern void link_raise(Link *link);
extern void link_clear_failure(Link *link);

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

/* Queues a HANDLER_CONTROL request.  Its reply only sets "answered", or "failure". */
extern void link_control(Link *link, RequestKind kind, StringInfo body);

/* Sends one that wants no reply, and ignores the replies to what was sent before. */
extern void link_dismiss(Link *link, RequestKind kind, StringInfo body);

/* Asks for a reply if the last thing sent was a post. */
extern void link_ask_for_answer(Link *link);

/* Waits until all that was sent has been done.  Raises its error, if any. */
extern void link_finish_work(Link *link);

#endif
