/*
 * stat_activity.c
 *	  The view colocate.stat_activity, and the functions that signal the sessions in it.
 *
 * Each node reads its pg_stat_activity in full.  What the user may see of a
 * link depends on its session's role, which another node knows, so the rows are
 * tied together and censored only once all have arrived.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "base/catalog/catalog.h"
#include "cluster/members/members.h"
#include "cluster/monitor/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"

typedef enum Column
{
	COLUMN_NODE,
	COLUMN_SESSION_NODE,
	COLUMN_SESSION_PID,

	/* From here on they are those of the query below. */
	COLUMN_PID,
	COLUMN_USENAME,
	COLUMN_APPLICATION_NAME,
	COLUMN_BACKEND_XID,
	COLUMN_BACKEND_XMIN,

	/* From here on they are not for everybody. */
	COLUMN_BACKEND_TYPE,
	COLUMN_CLIENT_ADDR,
	COLUMN_CLIENT_PORT,
	COLUMN_BACKEND_START,
	COLUMN_XACT_START,
	COLUMN_QUERY_START,
	COLUMN_STATE_CHANGE,
	COLUMN_WAIT_EVENT_TYPE,
	COLUMN_WAIT_EVENT,
	COLUMN_STATE,
	COLUMN_QUERY,

	COLUMN_COUNT
} Column;

static const char *const activity_query =
	"SELECT pid, usename, application_name, backend_xid, backend_xmin, backend_type, client_addr,"
	"       client_port, backend_start, xact_start, query_start, state_change, wait_event_type,"
	"       wait_event, state, query, COALESCE(leader_pid, pid) AS leader, datid"
	" FROM pg_catalog.pg_stat_activity";

/* What a link or a parallel worker shows of its session in place of its own. */
static const Column inherited_columns[] = {COLUMN_USENAME,	   COLUMN_APPLICATION_NAME,
										   COLUMN_CLIENT_ADDR, COLUMN_CLIENT_PORT,
										   COLUMN_QUERY_START, COLUMN_QUERY};

typedef struct Process
{
	int node;
	Origin origin;
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Process;

static Datum
column_named(HeapTuple row, TupleDesc desc, const char *name)
{
	bool null;
	Datum value = SPI_getbinval(row, desc, SPI_fnumber(desc, name), &null);

	return null ? (Datum) 0 : value;
}

static void
write_process(StringInfo out, HeapTuple row, TupleDesc desc)
{
	Origin origin = origin_of(DatumGetInt32(column_named(row, desc, "leader")));

	pq_sendint32(out, cluster_get()->self);
	appendBinaryStringInfo(out, (char *) &origin, sizeof(origin));
	for (int i = 0; i < COLUMN_COUNT - COLUMN_PID; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(desc, i);
		bool null;
		Datum value = SPI_getbinval(row, desc, i + 1, &null);
		char *end;

		enlargeStringInfo(out,
						  (int) datumEstimateSpace(value, null, column->attbyval, column->attlen));
		end = out->data + out->len;
		datumSerialize(value, null, column->attbyval, column->attlen, &end);
		out->len = (int) (end - out->data);
	}
}

static Process *
read_process(StringInfo in)
{
	Process *process = palloc0(sizeof(Process));
	char *next;

	process->node = (int) pq_getmsgint(in, 4);
	pq_copymsgbytes(in, (char *) &process->origin, sizeof(Origin));
	next = in->data + in->cursor;
	for (int i = COLUMN_PID; i < COLUMN_COUNT; i++)
		process->values[i] = datumRestore(&next, &process->nulls[i]);
	in->cursor = (int) (next - in->data);
	return process;
}

/* Reads as a superuser.  After an error, the abort restores the user. */
static void
serve_activity(StringInfo body, StringInfo reply)
{
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, context | SECURITY_LOCAL_USERID_CHANGE);

	/*
	 * PostgreSQL keeps its first reading until the transaction ends.  The session's transaction and
	 * its links' do not end together, so the nodes' readings would be of different ages.
	 */
	pgstat_clear_backend_activity_snapshot();
	SPI_connect();
	if (SPI_execute(activity_query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not read pg_stat_activity");
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];

		if (DatumGetObjectId(column_named(row, SPI_tuptable->tupdesc, "datid")) == MyDatabaseId)
			write_process(reply, row, SPI_tuptable->tupdesc);
	}
	SPI_finish();
	pgstat_clear_backend_activity_snapshot();
	SetUserIdAndSecContext(user, context);
}

static const char *
role_of(const Process *process)
{
	return process->nulls[COLUMN_USENAME] ? NULL
										  : NameStr(*DatumGetName(process->values[COLUMN_USENAME]));
}

static bool
has_id(const Process *process, int node, int pid)
{
	return process->node == node && DatumGetInt32(process->values[COLUMN_PID]) == pid;
}

/*
 * NULL if the session is gone, or its node did not answer.  A process that began after the link's
 * transaction is another one, which has been given the same pid.
 */
static const Process *
find_session(List *processes, const Origin *origin)
{
	ListCell *cell;

	foreach (cell, processes)
	{
		const Process *process = lfirst(cell);

		if (has_id(process, origin->node, origin->pid) &&
			(origin->start == 0 ||
			 DatumGetTimestampTz(process->values[COLUMN_BACKEND_START]) <= origin->start))
			return process;
	}
	return NULL;
}

static void
set_text(Process *process, Column column, const char *value)
{
	process->nulls[column] = value == NULL;
	process->values[column] = value != NULL ? CStringGetTextDatum(value) : (Datum) 0;
}

static bool
is_link(const Process *process)
{
	const char *link_role = cluster_get()->link_role;
	const char *role = role_of(process);

	return link_role != NULL && role != NULL && strcmp(role, link_role) == 0 &&
		   !process->nulls[COLUMN_CLIENT_PORT];
}

static void
tie_to_session(Process *process, List *processes)
{
	const Origin *origin = &process->origin;
	bool link = is_link(process);

	/* A link learns of its session with the first request. */
	bool known = !link || origin->start != 0;
	const Process *session = NULL;

	if (link)
		set_text(process, COLUMN_BACKEND_TYPE, "colocate link");
	set_text(process, COLUMN_NODE, cluster_get()->members[process->node].name);
	set_text(process, COLUMN_SESSION_NODE,
			 known ? cluster_get()->members[origin->node].name : NULL);
	process->values[COLUMN_SESSION_PID] = Int32GetDatum(origin->pid);
	process->nulls[COLUMN_SESSION_PID] = !known;
	if (!link && has_id(process, origin->node, origin->pid))
		return;

	if (known)
		session = find_session(processes, origin);
	for (int i = 0; i < lengthof(inherited_columns); i++)
	{
		Column column = inherited_columns[i];

		process->values[column] = session != NULL ? session->values[column] : (Datum) 0;
		process->nulls[column] = session == NULL || session->nulls[column];
	}
}

static void
censor(Process *process)
{
	for (int i = COLUMN_BACKEND_TYPE; i < COLUMN_COUNT; i++)
		process->nulls[i] = true;
	set_text(process, COLUMN_QUERY, HIDDEN_STATEMENT);
}

PG_FUNCTION_INFO_V1(colocate_read_stat_activity);

Datum
colocate_read_stat_activity(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	StringInfo replies = ask_all_nodes(REQUEST_READ_ACTIVITY, "processes");
	List *processes = NIL;
	ListCell *cell;

	while (replies->cursor < replies->len)
		processes = lappend(processes, read_process(replies));

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, processes)
	{
		Process shown = *(Process *) lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		tie_to_session(&shown, processes);
		if (!may_watch_role(role_of(&shown)))
			censor(&shown);
		tuplestore_putvalues(result->setResult, result->setDesc, shown.values, shown.nulls);
	}
	return (Datum) 0;
}

/* Cancelling or ending a session.  Its node calls PostgreSQL's function as the user. */

static void
serve_signal(StringInfo body, StringInfo reply)
{
	Oid function = pq_getmsgint(body, 4);
	Datum pid = Int32GetDatum((int32) pq_getmsgint(body, 4));
	Datum timeout = Int64GetDatum(pq_getmsgint64(body));

	check_right_to_call(function);
	pq_sendbyte(reply, DatumGetBool(function == F_PG_CANCEL_BACKEND
										? DirectFunctionCall1(pg_cancel_backend, pid)
										: DirectFunctionCall2(pg_terminate_backend, pid, timeout)));
}

/* The first two arguments are the node and the pid. */
static Datum
signal_backend(FunctionCallInfo fcinfo, Oid function, int64 timeout)
{
	int node = operator_node(fcinfo);
	StringInfo body = makeStringInfo();
	Request *request;

	pq_sendint32(body, function);
	pq_sendint32(body, PG_GETARG_INT32(1));
	pq_sendint64(body, timeout);
	request = request_send(node, REQUEST_SIGNAL, EFFECT_READS, body);
	PG_RETURN_BOOL(pq_getmsgbyte(request_wait(request)));
}

PG_FUNCTION_INFO_V1(colocate_cancel_backend);
PG_FUNCTION_INFO_V1(colocate_terminate_backend);

Datum
colocate_cancel_backend(PG_FUNCTION_ARGS)
{
	return signal_backend(fcinfo, F_PG_CANCEL_BACKEND, 0);
}

Datum
colocate_terminate_backend(PG_FUNCTION_ARGS)
{
	return signal_backend(fcinfo, F_PG_TERMINATE_BACKEND, PG_GETARG_INT64(2));
}

void
stat_activity_init(void)
{
	answer_all_nodes(REQUEST_READ_ACTIVITY, serve_activity);
	request_register_special(REQUEST_SIGNAL, serve_signal, HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
}
