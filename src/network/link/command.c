/*
 * command.c
 *	  The extension's own SQL, run on several nodes at once.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "base/util/owner_rights.h"
#include "network/codec/codec.h"
#include "network/link/internal.h"

static StringInfo
command_body(const char *table, const char *sql, int nargs, const char *const *args)
{
	StringInfo body = makeStringInfo();

	string_write(body, table);
	string_write(body, sql);
	pq_sendint32(body, nargs);
	for (int i = 0; i < nargs; i++)
		string_write(body, args[i]);
	return body;
}

static void
execute_command(StringInfo body, StringInfo reply)
{
	const char *sql = string_read(body);
	int nargs = pq_getmsgint(body, 4);
	Oid *types = palloc(nargs * sizeof(Oid));
	Datum *values = palloc(nargs * sizeof(Datum));
	char *nulls = palloc(nargs);
	int result;

	for (int i = 0; i < nargs; i++)
	{
		const char *value = string_read(body);

		types[i] = TEXTOID;
		values[i] = value ? CStringGetTextDatum(value) : (Datum) 0;
		nulls[i] = value ? ' ' : 'n';
	}

	SPI_connect();

	/* The transaction's own snapshot may be older than rows of the catalog. */
	result = SPI_execute_snapshot(SPI_prepare(sql, nargs, types), values, nulls,
								  GetLatestSnapshot(), InvalidSnapshot, false, true, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
	{
		TupleDesc desc = SPI_tuptable->tupdesc;

		pq_sendint32(reply, desc->natts);
		for (int column = 1; column <= desc->natts; column++)
			string_write(reply, SPI_getvalue(SPI_tuptable->vals[i], desc, column));
	}
	SPI_finish();
}

static void
execute_as_owner(const char *table, StringInfo body, StringInfo reply)
{
	Relation rel = table_openrv(
		makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(table))), AccessShareLock);
	OwnerRights rights;
	int context;
	Oid user;

	set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	rights = owner_rights_begin(rel);
	table_close(rel, NoLock);
	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(user, context | SECURITY_NOFORCE_RLS);
	execute_command(body, reply);
	owner_rights_end(rights);
}

/* An abort restores the user and the setting by itself. */
static void
handle_command(StringInfo body, StringInfo reply)
{
	const char *table = string_read(body);
	int nest_level = NewGUCNestLevel();
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, context | SECURITY_LOCAL_USERID_CHANGE);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	PushActiveSnapshot(GetTransactionSnapshot());

	if (table != NULL)
		execute_as_owner(table, body, reply);
	else
		execute_command(body, reply);
	CommandCounterIncrement();

	PopActiveSnapshot();
	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(user, context);
}

static List *
append_rows(List *rows, int node, StringInfo reply)
{
	while (reply->cursor < reply->len)
	{
		CommandRow *row = palloc(sizeof(CommandRow));

		row->node = node;
		row->nvalues = pq_getmsgint(reply, 4);
		row->values = palloc(row->nvalues * sizeof(char *));
		for (int i = 0; i < row->nvalues; i++)
			row->values[i] = unconstify(char *, string_read(reply));
		rows = lappend(rows, row);
	}
	return rows;
}

List *
command_run_as_owner(const char *table, NodeSet nodes, RequestEffect effect, const char *sql,
					 int nargs, const char *const *args)
{
	StringInfo replies[MAX_NODES];
	List *rows = NIL;

	fan_out(nodes, REQUEST_COMMAND, effect, command_body(table, sql, nargs, args), replies);
	foreach_node_id (node, nodes)
		rows = append_rows(rows, node, replies[node]);
	return rows;
}

List *
command_run(NodeSet nodes, RequestEffect effect, const char *sql, int nargs,
			const char *const *args)
{
	return command_run_as_owner(NULL, nodes, effect, sql, nargs, args);
}

void
command_init(void)
{
	request_register_special(REQUEST_COMMAND, handle_command, HANDLER_ANY_USER);
}
