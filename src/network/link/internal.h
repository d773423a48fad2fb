/*
 * internal.h
 *	  What the files of link/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_LINK_INTERNAL_H
#define COLOCATE_LINK_INTERNAL_H

#include "network/link/link.h"

/* --- link.c: Requests whose replies have not been taken yet, and open links. */

typedef enum RequestState
{
	REQUEST_AWAITED,
	REQUEST_ANSWERED,
	REQUEST_FAILED, /* the data is an error */
	REQUEST_LOST
} RequestState;

struct Request
{
	dlist_node in_transaction;
	dlist_node in_link;
	Link *link; /* NULL if it was served here, or relayed */
	uint64 number;
	RequestState state;
	bool from_libpq; /* which then has to free the data */
	char *data;
	int length;
};

/* It counts as lost until it is awaited or settled, and lasts until it is discarded. */
extern Request *pending_create(Link *link);

/* Gives it a copy of the data. */
extern void pending_settle(Request *request, RequestState state, StringInfo data);

extern void pending_discard_all(void);

/* The highest of the nodes' ReplyTrailer.next_command in this transaction. */
extern CommandId links_next_command;

/* Nobody waits longer for a fenced node than this share of colocate.node_timeout. */
#define FENCED_TIMEOUT (node_timeout / 5)

/* How often a wait looks whether its node has been fenced. */
#define FENCE_CHECK_MS 250

#define link_is_fenced(link) upcalls.term_has_ended((link)->node, (link)->term)

extern void link_opened(Link *link);

/* Closes the link of a silent node, and remembers not to wait for that again soon. */
extern void link_give_up(Link *link);

/* Why libpq gave up a connection. */
extern const char *link_trouble(Link *link);

extern void link_flush(Link *link);

/* A sender waits rather than queue more than this for one node. */
#define MAX_UNSENT_BYTES (256 * 1024)

/* A buffer with a copy of the body, which may be NULL.  The next call uses it again. */
extern StringInfo link_message_begin(StringInfo body);

/* Adds the trailer with the next number, and queues the message. */
extern void link_message_put(Link *link, StringInfo message, RequestTrailer *trailer);

/* --- link_open.c */

/* Opens the link if need be, unless it was lost while holding something. */
extern Link *link_use(int node, bool autonomous, RequestKind kind);

/* --- link_idle.c: Gives up the links that a session is not using. */

extern void link_idle_init(void);

/* Lets a link be given up from now on, if it is open and its node has nothing to do or to keep. */
extern void link_rest(Link *link);

/* Ends that, and must precede any request.  The link may turn out to be closed. */
extern void link_wake(Link *link);

/* Rests all links, as a transaction ends. */
extern void links_rest(void);

/* Sets the timer for resting links again, as PostgresMain() stops all timers after an error. */
extern void links_watch_resting(void);

/* --- link_queue.c: Which nodes are short of slots, and whose turn it is to ask for one. */

extern void link_queue_init(void);

/* What any process of this server has lately heard.  A signal handler may call the second. */
extern void crowding_note(int node, Crowding crowding);
extern Crowding crowding_of(int node);

/* A process is in one queue at most. */
extern void slot_queue_join(int node, SlotNeed need);

/* When to give up.  It moves while others get slots. */
extern Moment slot_queue_deadline(void);

/* Also returns at the deadline. */
extern void slot_queue_await_turn(void);

/* Has the form of an exit callback. */
extern void slot_queue_leave(int code, Datum got_slot);

/* --- request.c */

/* Frees all requests as their transaction ends. */
extern void requests_reset(void);

/* --- command.c */

extern void command_init(void);

#endif
