/*
 * serve_loop.c
 *	  Turns a backend into the node's end of a link.
 *
 * The loop takes the place of PostgresMain's for the rest of the connection.
 * It is entered during parse analysis, so no portal and no other extension's
 * utility hook is left waiting for it to return.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/ps_status.h"
#include "utils/timeout.h"

#include "base/catalog/catalog.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/serve/internal.h"
#include "network/settings/settings.h"

#define MAX_KEPT_BUFFER (4 * 1024 * 1024)
#define MAX_ANSWER_LENGTH 1024

/*
 * The settings that are about a connection and the start of its transactions.  The
 * link is another connection, and the session keeps the time, so the link backend
 * goes by these values or, for NULL, by what it logged in with.  To SQL it shows
 * the session's all the same.
 */
static const char *const link_settings[][2] = {
	{"application_name", NULL},
	{"client_connection_check_interval", CppAsString2(CONNECTION_CHECK_MS)},
	{"client_encoding", NULL},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"exit_on_error", "off"},
	{"statement_timeout", "0"},
	{"tcp_keepalives_count", "5"},
	{"tcp_keepalives_idle", "5"},
	{"tcp_keepalives_interval", "2"},
	{"tcp_user_timeout", NULL},
	{"transaction_timeout", "0"},
};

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
	serve_read_message(message, MAX_ANSWER_LENGTH);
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
		serve_read_request(&message);

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		serve_start_working();
		serve_request(&message, &reply);

		MemoryContextReset(context);
		reset_buffer(&message);
		reset_buffer(&reply);
	}
}

static void
prepare_settings(void)
{
	/* An override is outside the transaction, so no old value is left to come back. */
	SetConfigOption(
		"application_name",
		slot_login_name(own_slot_class == SLOT_BACKGROUND ? SLOT_BACKGROUND : SLOT_ORDINARY,
						NEED_FIRST),
		PGC_SUSET, PGC_S_OVERRIDE);
	for (int i = 0; i < lengthof(link_settings); i++)
	{
		const char *name = link_settings[i][0];

		if (link_settings[i][1] != NULL && GetConfigOption(name, true, false) != NULL)
			SetConfigOption(name, link_settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
		variable_detach(name);
	}

	/* Otherwise a user's function could become the link role, and change its password. */
	variable_freeze("session_authorization");
	settings_look_again();
}

static void
become_link(void)
{
	const Cluster *cluster = catalog_ready() ? cluster_get() : NULL;

	if (cluster == NULL || cluster->link_role == NULL || cluster->secret == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database does not belong to a cluster"));
	if (RecoveryInProgress())
		refuse_if_impostor();
	if (is_link_backend() || ActivePortal != NULL || IsTransactionBlock() || MyProcPort == NULL ||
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
	slots_adopt_class();
	prepare_settings();

	shake_hands();
	serve_begin();
	debug_query_string = NULL;
	pgstat_report_activity(STATE_IDLE, "colocate link");
	set_ps_display("colocate link");
	serve_forever();
}

void
serve_if_link(const Query *query)
{
	if (query->utilityStmt != NULL && IsA(query->utilityStmt, VariableShowStmt) &&
		strcmp(((VariableShowStmt *) query->utilityStmt)->name, LINK_VARIABLE) == 0)
		become_link();
}

/* Its empty reply shows that the posts before it have been done. */
static void
handle_sync(StringInfo body, StringInfo reply)
{
}

void
serve_init(void)
{
	request_register_special(REQUEST_SYNC, handle_sync, HANDLER_CONTROL);
}
