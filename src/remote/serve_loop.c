/*
 * serve_loop.c
 *	  Turns a backend into the node's end of a link, and reads its requests.
 *
 * The loop takes the place of PostgresMain's for the rest of the connection.
 * It is entered during parse analysis, so no portal and no other extension's
 * utility hook is left waiting for it to return.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/sinval.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/ps_status.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/catalog_cache.h"
#include "compat.h"
#include "remote/dial.h"
#include "remote/handover.h"
#include "remote/handshake.h"
#include "remote/message.h"
#include "remote/serve.h"
#include "remote/serve_loop.h"
#include "remote/settings.h"

/* How often a working backend checks that its coordinator is still there. */
#define CONNECTION_CHECK_MS 200

#define MAX_KEPT_BUFFER (4 * 1024 * 1024)
#define MAX_ANSWER_LENGTH 1024

/* The coordinator's session keeps the time; the defaults of this server must not interfere. */
static const char *const link_settings[][2] = {
	{"client_connection_check_interval", CppAsString2(CONNECTION_CHECK_MS)},
	{"client_min_messages", "notice"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"exit_on_error", "off"},
	{"statement_timeout", "0"},
	{"tcp_keepalives_count", "5"},
	{"tcp_keepalives_idle", "5"},
	{"tcp_keepalives_interval", "2"},
	{"transaction_timeout", "0"},
};

static post_parse_analyze_hook_type next_post_parse_analyze;

bool roles_swapped;

static bool serving;
static StringInfo put_back;

static void (*idle_function)(void);
static TimestampTz idle_deadline;

bool
is_link_backend(void)
{
	return serving;
}

bool
serving_link(void)
{
	return serving != roles_swapped;
}

void
serve_when_idle(void (*function)(void), int milliseconds)
{
	idle_function = function;
	idle_deadline = after_milliseconds(milliseconds);
}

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

	if (!IsTransactionOrTransactionBlock())
	{
		long due = pgstat_report_stat(false);

		if (due > 0)
			timeout = 1000;
	}
	if (idle_function != NULL)
	{
		timeout = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), idle_deadline);
		if (timeout == 0)
		{
			idle_function();
			idle_function = NULL;
		}
	}
	return timeout;
}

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

/* Ends the backend when the coordinator has gone. */
static void
read_message(StringInfo message, int max_length)
{
	unsigned char byte;
	int count = 0;
	int type;

	pq_startmsgread();
	if (is_encrypted())
		count = pq_getbyte_if_available(&byte);
	if (count == 0 && !client_input_is_buffered())
		wait_for_input();
	type = count == 0 ? pq_getbyte() : count == EOF ? EOF : byte;
	if (type != 'd' || pq_getmessage(message, max_length) == EOF)
	{
		whereToSendOutput = DestNone;
		proc_exit(0);
	}
}

static void
send_message(StringInfo message)
{
	pq_putmessage('d', message->data, message->len);
	pq_flush();
}

static void
shake_hands(void)
{
	static const char copy_both[] = {1, 0, 0}; /* binary, and no columns */
	StringInfo challenge = makeStringInfo();
	StringInfo message = makeStringInfo();

	pq_putmessage('W', copy_both, sizeof(copy_both));
	handshake_write_challenge(challenge);
	send_message(challenge);
	read_message(message, MAX_ANSWER_LENGTH);
	handshake_check_answer(challenge, message);

	resetStringInfo(message);
	handshake_write_welcome(message);
	send_message(message);
}

static void
reset_buffer(StringInfo buffer)
{
	if (buffer->maxlen > MAX_KEPT_BUFFER)
	{
		buffer->maxlen = BLCKSZ;
		buffer->data = repalloc(buffer->data, buffer->maxlen);
	}
	resetStringInfo(buffer);
}

static void
start_working(void)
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
		read_message(message, PQ_LARGE_MESSAGE_LIMIT);
		RESUME_CANCEL_INTERRUPTS();
		start_working();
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

static void
read_request(StringInfo message)
{
	if (put_back == NULL)
	{
		read_message(message, PQ_LARGE_MESSAGE_LIMIT);
		return;
	}
	appendBinaryStringInfo(message, put_back->data, put_back->len);
	pfree(put_back->data);
	pfree(put_back);
	put_back = NULL;
}

static void
serve_forever(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "colocate request", ALLOCSET_DEFAULT_SIZES);
	StringInfoData message;
	StringInfoData reply;

	MemoryContextSwitchTo(TopMemoryContext);
	initStringInfo(&message);
	initStringInfo(&reply);

	/* VACUUM and its like keep there what must outlive their transactions. */
	PortalContext = context;

	for (;;)
	{
		MemoryContextSwitchTo(context);
		read_request(&message);

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		start_working();
		serve_request(&message, &reply);

		MemoryContextReset(context);
		reset_buffer(&message);
		reset_buffer(&reply);
	}
}

static void
become_link(void)
{
	const Cluster *cluster = catalog_ready() ? cluster_get() : NULL;

	if (cluster == NULL || cluster->link_role == NULL || cluster->secret == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database does not belong to a cluster"));
	if (serving || ActivePortal != NULL || IsTransactionBlock() || MyProcPort == NULL ||
		strcmp(MyProcPort->user_name, cluster->link_role) != 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only another node of the cluster can open a link"));

	/*
	 * From here on an error that no handler catches is FATAL, so PostgresMain
	 * never gets back a backend that has become another user.
	 */
	PG_exception_stack = NULL;
	error_context_stack = NULL;
	HOLD_CANCEL_INTERRUPTS();
	disable_timeout(STATEMENT_TIMEOUT, false);
	for (int i = 0; i < lengthof(link_settings); i++)
		if (GetConfigOption(link_settings[i][0], true, false) != NULL)
			SetConfigOption(link_settings[i][0], link_settings[i][1], PGC_SUSET, PGC_S_SESSION);

	/* Otherwise a user's function could become the link role, and change its password. */
	setting_freeze("session_authorization");

	shake_hands();
	serving = true;
	serve_commit();
	debug_query_string = NULL;
	pgstat_report_activity(STATE_IDLE, "colocate link");
	set_ps_display("colocate link");
	serve_forever();
}

static void
link_post_parse_analyze(ParseState *pstate, Query *query, JumbleState *jumble)
{
	if (query->utilityStmt != NULL && IsA(query->utilityStmt, VariableShowStmt) &&
		strcmp(((VariableShowStmt *) query->utilityStmt)->name, LINK_VARIABLE) == 0)
		become_link();
	if (next_post_parse_analyze != NULL)
		next_post_parse_analyze(pstate, query, jumble);
}

static void
handle_sync(StringInfo body, StringInfo reply)
{
}

void
serve_init(void)
{
	next_post_parse_analyze = post_parse_analyze_hook;
	post_parse_analyze_hook = link_post_parse_analyze;
	request_register_special(REQUEST_SYNC, handle_sync, HANDLER_CONTROL);
}
