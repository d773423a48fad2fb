/*
 * connection.c
 *	  Plain SQL on a server that need not be a member, with interruptible waits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "cluster/members/members.h"
#include "network/dial/dial.h"

struct Connection
{
	char *node;
	Dial *dial;
	PGconn *conn;
	PGresult *result; /* kept here so that an error cannot leak it */
	MemoryContextCallback closer;
};

static void
close_on_reset(void *connection)
{
	connection_close(connection);
}

Connection *
connection_open(const char *node, const char *conninfo)
{
	Connection *connection = palloc0(sizeof(Connection));

	connection->node = pstrdup(node);
	connection->closer = (MemoryContextCallback){.func = close_on_reset, .arg = connection};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &connection->closer);
	connection->dial = dial_start(conninfo);
	if (dial_complete(connection->dial, after_milliseconds(node_timeout)) != DIAL_CONNECTED)
		ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("could not connect to node \"%s\"", node),
				errdetail_internal("%s", dial_problem(connection->dial)));
	dial_approve(connection->dial);
	connection->conn = dial_connection(connection->dial);
	return connection;
}

static void
raise_lost(Connection *connection, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("lost the connection to node \"%s\"", connection->node),
			errdetail_internal("%s", pchomp(reason)));
}

static PGresult *
next_result(Connection *connection)
{
	PGconn *conn = connection->conn;

	for (;;)
	{
		int events = WL_SOCKET_READABLE | (PQflush(conn) > 0 ? WL_SOCKET_WRITEABLE : 0);
		int occurred;

		if (!PQisBusy(conn))
			return PQgetResult(conn);
		occurred =
			WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | events,
							  PQsocket(conn), node_timeout / 2, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		/* A statement may take long, so silence alone does not mean that the server is lost. */
		if ((occurred & (events | WL_TIMEOUT)) == WL_TIMEOUT &&
			!dial_knock(conn, NULL, node_timeout, NULL, NULL))
			raise_lost(connection, "It did not answer within colocate.node_timeout.");
		if (!PQconsumeInput(conn))
			raise_lost(connection, PQerrorMessage(conn));
	}
}

static List *
result_rows(const PGresult *result)
{
	List *rows = NIL;

	for (int i = 0; i < PQntuples(result); i++)
	{
		CommandRow *row = palloc(sizeof(CommandRow));

		row->node = -1;
		row->nvalues = PQnfields(result);
		row->values = palloc(row->nvalues * sizeof(char *));
		for (int j = 0; j < row->nvalues; j++)
			row->values[j] = PQgetisnull(result, i, j) ? NULL : pstrdup(PQgetvalue(result, i, j));
		rows = lappend(rows, row);
	}
	return rows;
}

List *
connection_run(Connection *connection, const char *sql, int nargs, const char *const *args)
{
	PGconn *conn = connection->conn;
	PGresult *result;

	if (nargs == 0 ? !PQsendQuery(conn, sql)
				   : !PQsendQueryParams(conn, sql, nargs, NULL, args, NULL, NULL, 0))
		raise_lost(connection, PQerrorMessage(conn));

	while ((result = next_result(connection)) != NULL)
	{
		PQclear(connection->result);
		connection->result = result;
	}
	if (PQresultStatus(connection->result) == PGRES_FATAL_ERROR)
	{
		ErrorData error = result_to_error(connection->result, ERROR);

		error.context = psprintf("on node \"%s\"", connection->node);
		ThrowErrorData(&error);
	}
	return result_rows(connection->result);
}

void
connection_close(Connection *connection)
{
	PQclear(connection->result);
	if (connection->dial != NULL)
		dial_finish(connection->dial);
	connection->result = NULL;
	connection->dial = NULL;
	connection->conn = NULL;
}
