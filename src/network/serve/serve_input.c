/*
 * serve_input.c
 *	  How a link backend waits for its coordinator's messages.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "access/xact.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timeout.h"

#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "network/serve/internal.h"

static StringInfo put_back;

/* Does what an idle backend owes the server.  Returns how long it may then sleep, or -1. */
static long
do_idle_chores(void)
{
	long timeout = -1;

	/* Reading notices a closed connection anyway, and this lets the timer rest. */
	CheckClientConnectionPending = false;
	QueryCancelPending = false;
	CHECK_FOR_INTERRUPTS();
	if (catchupInterruptPending)
		ProcessCatchupInterrupt();

	if (!IsTransactionOrTransactionBlock() && pgstat_report_stat(false) > 0)
		timeout = 1000;
	return timeout;
}

/*
 * pq_getbyte() would wait too, but secure_read() does an idle backend's chores only while
 * PostgresMain is reading a command.  The flush sends a HANDLER_PRELUDE's reply, if no other has
 * followed it.
 */
static void
wait_for_input(void)
{
	WaitEvent event = {0};

	pq_flush();
	pgstat_report_activity(IsTransactionOrTransactionBlock() ? STATE_IDLEINTRANSACTION : STATE_IDLE,
						   NULL);
	while (!(event.events & WL_SOCKET_READABLE))
	{
		long timeout = do_idle_chores();

		ModifyWaitEvent(FeBeWaitSet, FeBeWaitSetSocketPos, WL_SOCKET_READABLE, NULL);
		if (WaitEventSetWait(FeBeWaitSet, timeout, &event, 1, WAIT_EVENT_CLIENT_READ) == 0)
			event.events = 0;
		if (event.events & WL_POSTMASTER_DEATH)
			proc_exit(1);
		if (event.events & WL_LATCH_SET)
			ResetLatch(MyLatch);
	}
}

/* Whether bytes can have been read from the socket, yet not be in the server's buffer. */
static bool
is_encrypted(void)
{
#ifdef ENABLE_GSS
	if (be_gssapi_get_enc(MyProcPort))
		return true;
#endif
	return MyProcPort->ssl_in_use;
}

/* An idle link is given up without a word (link_idle.c), which TLS would log as an error. */
static bool
coordinator_has_hung_up(void)
{
	char byte;

	return is_encrypted() && recv(MyProcPort->sock, &byte, 1, MSG_PEEK) == 0;
}

void
serve_read_message(StringInfo message, int max_length)
{
	unsigned char byte;
	int count = 0;
	int type;

	Assert(QueryCancelHoldoffCount > 0);
	pq_startmsgread();
	if (is_encrypted())
		count = pq_getbyte_if_available(&byte);
	if (count == 0 && !client_input_is_buffered())
	{
		wait_for_input();
		if (coordinator_has_hung_up())
			count = EOF;
	}
	type = count == 0 ? pq_getbyte() : count == EOF ? EOF : byte;
	if (type != 'd' || pq_getmessage(message, max_length) == EOF)
	{
		whereToSendOutput = DestNone;
		proc_exit(0);
	}
}

void
serve_start_working(void)
{
	if (!get_timeout_active(CLIENT_CONNECTION_CHECK_TIMEOUT))
		enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, CONNECTION_CHECK_MS);
	pgstat_report_activity(STATE_RUNNING, NULL);
}

StringInfo
serve_read_ahead(void)
{
	StringInfo message = makeStringInfo();

	if (put_back != NULL)
		appendBinaryStringInfo(message, put_back->data, put_back->len);
	else
	{
		HOLD_CANCEL_INTERRUPTS();
		serve_read_message(message, PQ_LARGE_MESSAGE_LIMIT);
		RESUME_CANCEL_INTERRUPTS();
		serve_start_working();
	}
	return message;
}

void
serve_put_back(StringInfo message)
{
	MemoryContext caller;

	if (put_back != NULL)
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	put_back = makeStringInfo();
	appendBinaryStringInfo(put_back, message->data, message->len);
	MemoryContextSwitchTo(caller);
}

void
serve_read_request(StringInfo message)
{
	if (put_back == NULL)
	{
		serve_read_message(message, PQ_LARGE_MESSAGE_LIMIT);
		return;
	}
	appendBinaryStringInfo(message, put_back->data, put_back->len);
	destroy_string(put_back);
	put_back = NULL;
}
