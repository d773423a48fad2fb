/*
 * signals.c
 *	  Cancels or ends a session on any node.
 *
 * That node calls PostgreSQL's own function as the user, so its rules decide.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "cluster/members/members.h"
#include "cluster/monitor/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"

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
signals_init(void)
{
	request_register_special(REQUEST_SIGNAL, serve_signal, HANDLER_ANY_EPOCH);
}
