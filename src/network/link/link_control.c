/*
 * link_control.c
 *	  Numbers the messages of a link, and sends those that steer the node's transaction.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "network/link/link.h"

StringInfo
link_message_begin(StringInfo body)
{
	static StringInfoData message;

	if (message.maxlen > 4 * MAX_UNSENT_BYTES)
	{
		pfree(message.data);
		message = (StringInfoData){0};
	}
	if (message.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(&message);
		MemoryContextSwitchTo(caller);
	}
	resetStringInfo(&message);
	if (body != NULL)
		appendBinaryStringInfo(&message, body->data, body->len);
	return &message;
}

void
link_message_put(Link *link, StringInfo message, RequestTrailer *trailer)
{
	trailer->number = link->sent + 1;
	appendBinaryStringInfo(message, (char *) trailer, sizeof(*trailer));
	link->sent++;
	if (trailer->wants_reply)
		link->asked = link->sent;
	if (trailer->kind == REQUEST_ROLLBACK)
		link->rolled_back = link->sent;
	link_put(link, message);
}

static void
put_control(Link *link, RequestKind kind, StringInfo body, bool wants_reply)
{
	StringInfo message = link_message_begin(body);
	RequestTrailer trailer = {0};

	trailer.body_length = message->len;
	trailer.kind = kind;
	trailer.wants_reply = wants_reply;
	link_message_put(link, message, &trailer);
}

void
link_control(Link *link, RequestKind kind, StringInfo body)
{
	put_control(link, kind, body, true);
}

void
link_dismiss(Link *link, RequestKind kind, StringInfo body)
{
	put_control(link, kind, body, false);
	link->answered = link->sent;
	link_flush(link);
}

void
link_ask_for_answer(Link *link)
{
	if (link_is_busy(link) && link->asked < link->sent)
		link_control(link, REQUEST_SYNC, NULL);
}

void
link_finish_work(Link *link)
{
	link_ask_for_answer(link);
	while (link_is_busy(link))
	{
		CHECK_FOR_INTERRUPTS();
		links_await();
	}
	if (link->failure != NULL || link->stage != LINK_OPEN)
		link_raise(link);
}
