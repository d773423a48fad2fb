/*
 * internal.h
 *	  What the files of link/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_LINK_INTERNAL_H
#define COLOCATE_LINK_INTERNAL_H

#include "lib/ilist.h"
#include "lib/stringinfo.h"
#include "nodes/parsenodes.h"

#include "network/link/link.h"

/* --- handshake.c: The start of a link, in which the caller proves that it is a member. */

/* The node's part.  The challenge is followed by the answer, and that by the welcome. */
extern void handshake_write_challenge(StringInfo out);
extern void handshake_check_answer(StringInfo challenge, StringInfo answer);

/* The welcome ends with the packet that makes the node's postmaster cancel this backend's work. */
extern void handshake_write_welcome(StringInfo out);

/* Ends the backend if either end is no longer the member that it was when the link opened. */
extern void handshake_recheck(void);

/* The caller's part.  The first returns the node's incarnation, and the second leaves the packet.
 */
extern uint64 handshake_write_answer(StringInfo out, StringInfo challenge, int node);
extern void handshake_read_welcome(StringInfo welcome);

/* Goes only as far as the incarnation of whatever is at an address.  Returns why not, or NULL. */
extern const char *handshake_probe(const char *conninfo, uint64 *incarnation);

/* --- pending.c: Requests whose replies have not been taken yet. */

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
	struct Link *link; /* NULL for this node */
	uint64 number;
	RequestState state;
	bool from_libpq; /* which then has to free the data */
	char *data;
	int length;
};

/* It counts as lost until it is awaited or settled, and lasts until it is discarded. */
extern Request *pending_create(struct Link *link);

/* Gives it a copy of the data. */
extern void pending_settle(Request *request, RequestState state, StringInfo data);

/*
 * For a link's queue of awaited requests.  The first takes over a reply that
 * libpq allocated.  The second settles them all with an error, or if that is NULL as lost.
 */
extern void pending_deliver(dlist_head *awaited, uint64 number, RequestState state, char *message,
							int length);
extern void pending_fail(dlist_head *awaited, StringInfo failure);

extern void pending_discard_all(void);

/* --- protocol_version.c
 * The part of the handshake in which two nodes find out whether they understand each other.
 *
 * The node makes an offer, and the caller answers with its choice.  Every
 * release must be able to read both, so their form never changes.
 */

/*
 * The versions that this library speaks.  A release that changes the form or
 * the meaning of a message raises the second, and the first too unless it can
 * still speak as before.
 */
#define OLDEST_PROTOCOL_VERSION 1
#define NEWEST_PROTOCOL_VERSION 1

extern void protocol_write_offer(StringInfo out);

/* Returns the newest version that both speak, or 0, in which case the node will refuse. */
extern int protocol_write_choice(StringInfo out, StringInfo offer);

/* Returns the same version, or ends the backend with the reason why there can be no link. */
extern int protocol_accept_choice(StringInfo choice);

/* --- serve_loop.c: Turns a backend into the node's end of a link. */

extern void serve_init(void);

/* For hooks.c. */
extern void serve_if_link(const Query *query);

#endif
