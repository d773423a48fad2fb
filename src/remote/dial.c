/*
 * dial.c
 *	  Reaching a server without blocking, for links and plain connections alike.
 */
#include "postgres.h"

#include <sys/socket.h>
#include <unistd.h>

#include "commands/dbcommands.h"
#include "libpq/pqcomm.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "remote/dial.h"

/* More than libpq has keywords, plus our defaults and overrides. */
#define MAX_PARAMETERS 128

#define HOPE_CHECK_MS 100

typedef struct Parameters
{
	int count;
	const char *keywords[MAX_PARAMETERS];
	const char *values[MAX_PARAMETERS];
} Parameters;

int node_timeout = 5000;

void
dial_init(void)
{
	DefineCustomIntVariable(
		"colocate.node_timeout", "How long another node may take to give a sign of life.", NULL,
		&node_timeout, node_timeout, 100, 3600 * 1000, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

/* libpq takes the last value of a keyword. */
static void
add_parameter(Parameters *parameters, const char *keyword, const char *value)
{
	if (value == NULL)
		return;
	if (parameters->count == MAX_PARAMETERS - 1)
		elog(ERROR, "too many connection parameters");
	parameters->keywords[parameters->count] = pstrdup(keyword);
	parameters->values[parameters->count++] = pstrdup(value);
}

static void
add_conninfo(Parameters *parameters, const char *conninfo)
{
	char *problem = NULL;
	PQconninfoOption *options = PQconninfoParse(conninfo, &problem);

	if (options == NULL)
	{
		char *detail = pchomp(problem ? problem : "out of memory");

		PQfreemem(problem);
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("invalid connection string: %s", detail));
	}
	for (PQconninfoOption *option = options; option->keyword != NULL; option++)
		add_parameter(parameters, option->keyword, option->val);
	PQconninfoFree(options);
}

PGconn *
dial_start(const char *conninfo, const char *user, const char *password)
{
	Parameters parameters = {0};
	PGconn *conn;

	add_parameter(&parameters, "dbname", get_database_name(MyDatabaseId));
	add_parameter(&parameters, "keepalives_idle", "5");
	add_parameter(&parameters, "keepalives_interval", "2");
	add_parameter(&parameters, "keepalives_count", "5");
	add_conninfo(&parameters, conninfo);
	add_parameter(&parameters, "user", user);
	add_parameter(&parameters, "password", password);
	add_parameter(&parameters, "application_name", "colocate");
	add_parameter(&parameters, "client_encoding", GetDatabaseEncodingName());

	if (!AcquireExternalFD())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("too many open files to connect to another node"),
				errhint("Raise max_files_per_process or the limit on open files."));
	conn = PQconnectStartParams(parameters.keywords, parameters.values, false);
	if (conn == NULL)
	{
		ReleaseExternalFD();
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	}
	return conn;
}

int
dial_continue(PGconn *conn)
{
	switch (PQconnectPoll(conn))
	{
		case PGRES_POLLING_READING:
			return WL_SOCKET_READABLE;
		case PGRES_POLLING_WRITING:
			return WL_SOCKET_WRITEABLE;
		case PGRES_POLLING_OK:
			PQsetnonblocking(conn, true);
			return 0;
		default:
			return 0;
	}
}

void
dial_finish(PGconn *conn)
{
	PQfinish(conn);
	ReleaseExternalFD();
}

/* A pending cancel counts as the event, so that the caller gets to process it. */
static bool
wait_for_socket(pgsocket sock, int event, Moment deadline, bool (*hopeless)(void *), void *arg)
{
	for (;;)
	{
		long timeout = milliseconds_until(deadline);
		int result;

		if ((QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED())
			return true;
		result = WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | event,
								   sock, Min(timeout, HOPE_CHECK_MS), PG_WAIT_EXTENSION);
		if (result & event)
			return true;
		if (timeout == 0 || (hopeless != NULL && hopeless(arg)))
			return false;
		ResetLatch(MyLatch);
	}
}

bool
dial_knock(PGconn *conn, StringInfo packet, int timeout, bool (*hopeless)(void *), void *arg)
{
	Moment deadline = after_milliseconds(timeout);
	SockAddr peer = {.salen = sizeof(peer.addr)};
	pgsocket sock;
	bool answered = true;

	/* Trouble on this side says nothing against the server. */
	if (getpeername(PQsocket(conn), (struct sockaddr *) &peer.addr, &peer.salen) != 0)
		return true;
	sock = socket(peer.addr.ss_family, SOCK_STREAM, 0);
	if (sock == PGINVALID_SOCKET)
		return true;

	if (pg_set_noblock(sock) &&
		(connect(sock, (struct sockaddr *) &peer.addr, peer.salen) == 0 || errno == EINPROGRESS))
	{
		answered = wait_for_socket(sock, WL_SOCKET_WRITEABLE, deadline, hopeless, arg);
		if (answered && (packet == NULL || send(sock, packet->data, packet->len, 0) > 0) &&
			shutdown(sock, SHUT_WR) == 0)
			answered = wait_for_socket(sock, WL_SOCKET_READABLE, deadline, hopeless, arg);
	}
	closesocket(sock);
	return answered;
}

ErrorData
result_to_error(const PGresult *result, int elevel)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	ErrorData error = {
		.elevel = elevel, .filename = __FILE__, .lineno = __LINE__, .funcname = __func__};

	error.sqlerrcode = state && strlen(state) == 5
						   ? MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])
						   : ERRCODE_CONNECTION_FAILURE;
	error.message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	if (error.message == NULL)
		error.message = PQresultErrorMessage(result);
	error.detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	error.hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
	return error;
}
