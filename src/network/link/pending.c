/*
 * pending.c
 *	  Requests whose replies have not been taken yet.
 */
#include "postgres.h"

#include "libpq-fe.h"
#include "utils/memutils.h"

#include "network/link/internal.h"

static dlist_head requests = DLIST_STATIC_INIT(requests);

Request *
pending_create(struct Link *link)
{
	Request *request = MemoryContextAllocZero(TopMemoryContext, sizeof(Request));

	request->link = link;
	request->state = REQUEST_LOST;
	dlist_push_tail(&requests, &request->in_transaction);
	return request;
}

void
pending_settle(Request *request, RequestState state, StringInfo data)
{
	request->data = MemoryContextAlloc(TopMemoryContext, data->len);
	request->length = data->len;
	request->state = state;
	memcpy(request->data, data->data, data->len);
}

void
request_discard(Request *request)
{
	if (request->state == REQUEST_AWAITED)
		dlist_delete(&request->in_link);
	dlist_delete(&request->in_transaction);
	if (request->from_libpq)
		PQfreemem(request->data);
	else if (request->data != NULL)
		pfree(request->data);
	pfree(request);
}

void
pending_discard_all(void)
{
	while (!dlist_is_empty(&requests))
		request_discard(dlist_head_element(Request, in_transaction, &requests));
}

void
pending_deliver(dlist_head *awaited, uint64 number, RequestState state, char *message, int length)
{
	Request *request =
		dlist_is_empty(awaited) ? NULL : dlist_head_element(Request, in_link, awaited);

	if (request == NULL || request->number != number)
	{
		PQfreemem(message);
		return;
	}
	dlist_delete(&request->in_link);
	request->state = state;
	request->from_libpq = true;
	request->data = message;
	request->length = length;
}

void
pending_fail(dlist_head *awaited, StringInfo failure)
{
	while (!dlist_is_empty(awaited))
	{
		Request *request = dlist_container(Request, in_link, dlist_pop_head_node(awaited));

		request->state = REQUEST_LOST;
		if (failure != NULL)
			pending_settle(request, REQUEST_FAILED, failure);
	}
}
