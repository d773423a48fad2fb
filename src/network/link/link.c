/*
 * link.c
 *	  Sends and receives the messages of open links.
 *
 * Requests are numbered, and a node serves them in order.  So a reply settles every request up to
 * its number, and a few counters in the Link say all that is outstanding.
 *
 * Every wait serves all links, reading as well as writing.  A node that is stuck sending a large
 * reply reads no requests, so a coordinator that only wrote would wait for it for ever.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/util/compat.h"
#include "base/util/upcalls.h"
#include "network/codec/codec.h"
#include "network/link/internal.h"

#define MAX_LINKS (2 * MAX_NODES)

/* libpq may leave decrypted bytes unread, which the socket does not announce. */
#define ENCRYPTED_POLL_MS 20

Link *links[MAX_LINKS + 1];
CommandId links_next_command;

/* Every Request of the transaction. */
static dlist_head requests = DLIST_STATIC_INIT(requests);

/* The latch, the postmaster and the open links.  Rebuilt when those change. */
static WaitEventSet *wait_set;

/* A round trip is the first answer after something has been sent, to however many nodes. */
static int64 round_trips;
static bool sent_since_answer;

/* Requests whose replies have not been taken yet */

Request *
pending_create(Link *link)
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

/* Takes over a reply that libpq allocated.  Its request may have been discarded. */
static void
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

/* Settles them all with an error, or if that is NULL as lost. */
static void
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

/* Opening and closing */

static void
drop_wait_set(void)
{
	if (wait_set != NULL)
		FreeWaitEventSet(wait_set);
	wait_set = NULL;
}

static void
build_wait_set(void)
{
	wait_set = create_lasting_wait_set(MAX_LINKS + 2);
	AddWaitEventToSet(wait_set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(wait_set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	foreach_link (link)
		if (link->stage == LINK_OPEN)
			link->event =
				AddWaitEventToSet(wait_set, WL_SOCKET_READABLE, PQsocket(link->conn), NULL, link);
}

static void
forward_notice(void *arg, const PGresult *result)
{
	const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
	Link *link = arg;
	ErrorData notice = result_to_error(result, NOTICE);

	if (severity != NULL && strcmp(severity, "INFO") == 0)
		notice.elevel = INFO;
	else if (severity != NULL && strcmp(severity, "WARNING") == 0)
		notice.elevel = WARNING;
	else if (severity != NULL && strcmp(severity, "LOG") == 0)
		notice.elevel = LOG;
	else if (severity != NULL && strcmp(severity, "DEBUG") == 0)
		notice.elevel = DEBUG1;

	/* A backend's last words, as its server goes down, are not for our client. */
	if (notice.sqlerrcode == ERRCODE_ADMIN_SHUTDOWN || notice.sqlerrcode == ERRCODE_CRASH_SHUTDOWN)
	{
		strlcpy(link->reason, notice.message, sizeof(link->reason));
		return;
	}

	/* An interrupt must not jump out of libpq. */
	HOLD_INTERRUPTS();
	ThrowErrorData(&notice);
	RESUME_INTERRUPTS();
}

void
link_opened(Link *link)
{
	dial_approve(link->dial);
	PQsetNoticeReceiver(link->conn, forward_notice, link);
	link->stage = LINK_OPEN;
	link->reason[0] = '\0';
	link->settings_version = 0;
	link->slot_wanted = link->dismissed_busy = link->has_run_job = false;
	link->hung_up = false;
	drop_wait_set();
}

void
link_close(Link *link, const char *reason)
{
	if (link->stage == LINK_CLOSED)
		return;

	/* The timer must be done with the socket before its number can be used again. */
	link->resting = false;
	if (reason != link->reason)
		strlcpy(link->reason, reason, sizeof(link->reason));
	link->reason[strcspn(link->reason, "\n")] = '\0';

	if (link->stage == LINK_OPEN)
		drop_wait_set();
	dial_finish(link->dial);
	link->dial = NULL;
	link->conn = NULL;
	link->stage = LINK_CLOSED;
	link->unsent = 0;
	pending_fail(&link->awaited, link->failure);
}

void
link_give_up(Link *link)
{
	if (link->stage != LINK_CLOSED)
		link_close(link, link_is_fenced(link) ? "It has been fenced." : dial_problem(link->dial));
	link->retry_after = after_milliseconds(2 * (int64) node_timeout);
}

const char *
link_trouble(Link *link)
{
	if (link->conn == NULL)
		return dial_problem(link->dial);

	/* A FATAL error ends the COPY, and becomes its result. */
	if (link->stage > LINK_CONNECTING && !PQisBusy(link->conn))
	{
		PGresult *result = PQgetResult(link->conn);
		const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

		if (message != NULL)
			strlcpy(link->reason, message, sizeof(link->reason));
		PQclear(result);
	}
	return link->reason[0] != '\0' ? link->reason : PQerrorMessage(link->conn);
}

void
link_raise(Link *link)
{
	if (link->failure != NULL)
	{
		link->failure->cursor = 0;
		error_raise(link->failure);
	}
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("lost the connection to node \"%s\"", link->name),
			errdetail_internal("%s", link->reason));
}

void
link_clear_failure(Link *link)
{
	if (link->failure == NULL)
		return;
	destroy_string(link->failure);
	link->failure = NULL;
}

static void
note_failure(Link *link, const char *error, int length)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	link_clear_failure(link);
	link->failure = makeStringInfo();
	appendBinaryStringInfo(link->failure, error, length);
	MemoryContextSwitchTo(caller);
	pending_fail(&link->awaited, link->failure);
}

/* Receiving and sending */

/* Takes over the message, which libpq allocated. */
static void
deliver(Link *link, char *message, int length)
{
	ReplyTrailer trailer;

	length -= sizeof(trailer);
	memcpy(&trailer, message + length, sizeof(trailer));
	Assert(trailer.number <= link->sent);
	timeline_advance(trailer.time);
	link->committed = trailer.committed;
	progress_note(link->node, (Progress){link->term, link->incarnation, trailer.progress});
	crowding_note(link->node, trailer.crowding);
	link->slot_wanted |= trailer.slot_wanted;
	if (trailer.number >= link->asked)
		link->dismissed_busy = false;
	if (!link->autonomous && trailer.number > link->answered)
	{
		write_facts.sole |= trailer.facts.sole;
		write_facts.refers |= trailer.facts.refers;
		write_facts.overtaken |= trailer.facts.overtaken;
		link->row_locks = Max(link->row_locks, trailer.facts.row_locks);
	}

	if (trailer.number <= link->answered)
		PQfreemem(message); /* link_dismiss() has given it up */
	else if (trailer.failed && !link->autonomous)
	{
		/*
		 * The node skips what follows, so no replies will come for that.  But if a rollback is on
		 * its way already, the node resumes there, and its reply is still to be awaited.
		 */
		note_failure(link, message, length);
		link->answered = trailer.number < link->rolled_back ? link->rolled_back - 1 : link->sent;
		PQfreemem(message);
	}
	else
	{
		link->answered = trailer.number;
		links_next_command = Max(links_next_command, trailer.next_command);
		if (trailer.number == link->rolled_back)
			link_clear_failure(link);

		/*
		 * Only the reply to the last request can lower this.  An earlier one may say that the node
		 * holds nothing while a write is on its way to it, and the commit would leave it out.
		 */
		if (trailer.number == link->sent)
			link->holds = trailer.holds;
		pending_deliver(&link->awaited, trailer.number,
						trailer.failed ? REQUEST_FAILED : REQUEST_ANSWERED, message, length);
	}
}

/* Delivers the messages that libpq has read already.  Returns false if the COPY is over. */
static bool
deliver_messages(Link *link)
{
	PGnotify *notification;
	char *message;
	int length;

	while ((length = PQgetCopyData(link->conn, &message, true)) > 0)
	{
		round_trips += sent_since_answer;
		sent_since_answer = false;
		deliver(link, message, length);
	}
	while ((notification = PQnotifies(link->conn)) != NULL)
	{
		upcalls.receive_notification(notification->be_pid, notification->relname,
									 notification->extra);
		PQfreemem(notification);
	}
	return length == 0;
}

void
link_receive(Link *link)
{
	bool alive;

	if (link->stage != LINK_OPEN)
		return;
	alive = PQconsumeInput(link->conn);
	if (!deliver_messages(link) || !alive)
		link_close(link, link_trouble(link));
}

static void
link_put(Link *link, StringInfo message)
{
	if (link->stage != LINK_OPEN)
		return;
	link->unsent += message->len;
	link->silent_since = 0;
	if (PQputCopyData(link->conn, message->data, message->len) != 1)
		link_close(link, link_trouble(link));
}

void
link_flush(Link *link)
{
	int result;

	if (link->unsent == 0)
		return;
	sent_since_answer = true;
	result = PQflush(link->conn);
	if (result == 0)
		link->unsent = 0;

	/* libpq reads while it cannot write. */
	if (!deliver_messages(link) || result < 0 || PQstatus(link->conn) != CONNECTION_OK)
		link_close(link, link_trouble(link));
}

/* Returns true if that may have ended what the caller waits for. */
static bool
flush_all(void)
{
	bool advanced = false;

	foreach_link (link)
		if (link->unsent > 0)
		{
			uint64 answered = link->answered;

			link_flush(link);
			advanced |= link->unsent == 0 || link->answered != answered;
		}
	return advanced;
}

void
links_poll(long timeout)
{
	WaitEvent events[16];
	bool encrypted = false;
	int count;

	if (flush_all())
		return;

	if (wait_set == NULL)
		build_wait_set();
	foreach_link (link)
		if (link->stage == LINK_OPEN)
		{
			ModifyWaitEvent(wait_set, link->event,
							WL_SOCKET_READABLE | (link->unsent ? WL_SOCKET_WRITEABLE : 0), NULL);
			encrypted |= PQsslInUse(link->conn) || PQgssEncInUse(link->conn);
		}

	count = WaitEventSetWait(wait_set, encrypted ? Min(timeout, ENCRYPTED_POLL_MS) : timeout,
							 events, lengthof(events), PG_WAIT_EXTENSION);
	for (int i = 0; i < count; i++)
	{
		Link *link = events[i].user_data;

		if (events[i].events & WL_LATCH_SET)
			ResetLatch(MyLatch);
		else
			link->silent_since = 0;
		if (events[i].events & WL_SOCKET_READABLE)
			link_receive(link);
	}
	if (count == 0 && encrypted)
		foreach_link (link)
			link_receive(link);
}

static bool
is_fenced(void *link)
{
	return link_is_fenced((Link *) link);
}

/*
 * Silence may be a long query.  A server that does not even hang up on a bare
 * connection, though, is stuck or out of reach.  Returns true if it knocked.
 */
static bool
check_sign_of_life(Link *link)
{
	uint64 answered = link->answered;

	if (link->silent_since == 0)
		link->silent_since = steady_clock();
	if (!has_lasted(link->silent_since, link_is_fenced(link) ? FENCED_TIMEOUT : node_timeout / 4))
		return false;

	link->silent_since = 0;
	if (link_is_fenced(link) || !dial_knock(link->conn, NULL, node_timeout, is_fenced, link))
	{
		/* The knock reads no link, so the reply may have arrived in the meantime. */
		link_receive(link);
		if (link->answered == answered)
			link_give_up(link);
	}
	return true;
}

void
links_await(void)
{
	foreach_link (link)
		if (link_is_busy(link) && check_sign_of_life(link))
			return;
	links_poll(Min(node_timeout / 4, FENCE_CHECK_MS));
}

/* Numbered messages */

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
	Assert(!link->resting);
	trailer->number = link->sent + 1;
	trailer->time = timeline_now();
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
	link->dismissed_busy |= link->asked > link->answered;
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

PG_FUNCTION_INFO_V1(colocate_round_trips);

Datum
colocate_round_trips(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(round_trips);
}
