/*
 * link.h
 *	  The coordinator's end of its connections to other nodes.
 *
 * Only link_raise() raises an error.  The other functions note a lost connection
 * in the link, so they may run while a transaction ends.
 */
#ifndef COLOCATE_LINK_H
#define COLOCATE_LINK_H

#include "lib/ilist.h"
#include "libpq-fe.h"

#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/link/protocol.h"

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

#endif
