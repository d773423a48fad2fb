/*
 * pending.h
 *	  Requests whose replies have not been taken yet.
 */
#ifndef COLOCATE_PENDING_H
#define COLOCATE_PENDING_H

#include "lib/ilist.h"

#include "network/link/request.h"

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

#endif
