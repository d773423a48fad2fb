/*
 * replay.c
 *	  Repeats a statement that another node has propagated as text.
 *
 * The same text can have another effect on another node: a local object there
 * may hide a name, or take one that PostgreSQL would have generated.  So each
 * node compares the outcome with the coordinator's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/statement/internal.h"
#include "ddl/table/table.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/maintenance/maintenance.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

static bool in_replay;

bool
replaying(void)
{
	return in_replay;
}

/*
 * The coordinator has validated foreign keys against the true rows.  Told that
 * it may not do so with a query, PostgreSQL scans the shell, which is empty
 * here.  No other caller asks without wanting an error.
 */
bool
replay_permits_query(bool raise_error)
{
	return !in_replay || raise_error;
}

/* DETACH PARTITION looks for rows that refer to the partition, with a query that it insists on. */
bool
replay_sees_no_rows(const RangeTblEntry *entry)
{
	return in_replay && !creating_extension && entry->rtekind == RTE_RELATION &&
		   relation_is_shell(entry->relid);
}

/* Nodes may call their databases by different names. */
static void
adapt_statement(Node *node)
{
	if (IsA(node, AlterDatabaseSetStmt))
		((AlterDatabaseSetStmt *) node)->dbname = get_database_name(MyDatabaseId);
	else if (IsA(node, AlterRoleSetStmt) && ((AlterRoleSetStmt *) node)->database)
		((AlterRoleSetStmt *) node)->database = get_database_name(MyDatabaseId);
	else if (IsA(node, AlterOwnerStmt) && ((AlterOwnerStmt *) node)->objectType == OBJECT_DATABASE)
		((AlterOwnerStmt *) node)->object = (Node *) makeString(get_database_name(MyDatabaseId));
}

PlannedStmt *
replay_parse(const char *sql)
{
	List *parsed = pg_parse_query(sql);
	PlannedStmt *statement = makeNode(PlannedStmt);

	if (list_length(parsed) != 1)
		elog(ERROR, "a node was sent %d statements in place of one", list_length(parsed));
	statement->commandType = CMD_UTILITY;
	statement->utilityStmt = linitial_node(RawStmt, parsed)->stmt;
	adapt_statement(statement->utilityStmt);

	/* The other statements analyze their queries as they run. */
	if (IsA(statement->utilityStmt, CreateTableAsStmt))
		statement->utilityStmt =
			parse_analyze_fixedparams(linitial(parsed), sql, NULL, 0, NULL)->utilityStmt;
	return dialect_adapt(statement);
}

void
replay_call(void (*run)(void *), void *arg)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	PG_TRY();
	{
		in_replay = true;
		run(arg);
	}
	PG_FINALLY();
	{
		in_replay = false;
	}
	PG_END_TRY();
	PopActiveSnapshot();
	CommandCounterIncrement();
}

/* Event triggers have fired on the coordinator, and do not fire for a subcommand. */
static void
run_as_subcommand(void *arg)
{
	const UtilityCall *call = arg;

	shell_toast_prepare(call->statement->utilityStmt);
	standard_ProcessUtility(call->statement, call->text, false, PROCESS_UTILITY_SUBCOMMAND, NULL,
							NULL, None_Receiver, NULL);
	size_restore_after(call->statement->utilityStmt);
}

void
replay_run(PlannedStmt *statement, const char *sql)
{
	replay_call(run_as_subcommand, &(UtilityCall){.statement = statement, .text = sql});

	/* The coordinator knows only its own publications. */
	if (IsA(statement->utilityStmt, CreateStmt) ||
		IsA(statement->utilityStmt, AlterObjectSchemaStmt))
		publications_check();
}

/* Leaves the new column with DEFAULT NULL, and returns a command that sets its default, if any. */
static List *
take_default(ColumnDef *column)
{
	ListCell *cell;

	foreach (cell, column->constraints)
	{
		Constraint *constraint = lfirst(cell);
		AlterTableCmd *command;
		A_Const *null;

		if (constraint->contype != CONSTR_DEFAULT)
			continue;
		command = makeNode(AlterTableCmd);
		command->subtype = AT_ColumnDefault;
		command->name = column->colname;
		command->def = constraint->raw_expr;

		null = makeNode(A_Const);
		null->isnull = true;
		null->location = -1;
		constraint->raw_expr = (Node *) null;
		return list_make1(command);
	}
	return NIL;
}

static bool
subtable_has_column(Oid relid, const char *name)
{
	ListCell *cell;

	foreach (cell, with_subtables(relid))
		if (get_attnum(lfirst_oid(cell), name) != InvalidAttrNumber)
			return true;
	return false;
}

/*
 * ADD COLUMN evaluates its default, which may need the user's session or other
 * nodes.  SET DEFAULT does not, and the coordinator sends the old rows' value.
 * But it would replace the default of a table that has the column already.
 */
static void
set_defaults_apart(AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	List *commands = NIL;
	ListCell *cell;

	if (!relation_is_distributed(relid))
		return;
	foreach (cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);
		ColumnDef *column = (ColumnDef *) command->def;

		if (command->subtype == AT_AddColumn && !subtable_has_column(relid, column->colname))
			commands = list_concat(commands, take_default(column));
	}

	/* PostgreSQL adds columns first in any case, and the user's own SET DEFAULT must prevail. */
	statement->cmds = list_concat(commands, statement->cmds);
}

static void
run_statement(const char *sql)
{
	PlannedStmt *statement = replay_parse(sql);
	TableDdl *table_ddl = table_ddl_before(&statement, PROCESS_UTILITY_QUERY);
	Changes changes = {.context = CurrentMemoryContext};
	Changes *outer = changes_record(&changes);
	ListCell *cell;

	if (IsA(statement->utilityStmt, AlterTableStmt))
		set_defaults_apart((AlterTableStmt *) statement->utilityStmt);
	PG_TRY();
	{
		ServerChange *change = server_change_note(statement->utilityStmt);

		replay_run(statement, sql);
		server_change_check(change);
	}
	PG_FINALLY();
	{
		changes_record(outer);
	}
	PG_END_TRY();
	table_ddl_after(table_ddl);

	foreach (cell, changes_new_sequences(&changes))
		mark_shared(lfirst(cell), 0);
}

static void
check_outcome(StringInfo body)
{
	SavedMode state = definition_mode_enter();

	while (body->cursor < body->len)
	{
		const char *reference = string_read(body);
		const char *expected = string_read(body);
		ObjectAddress *object = object_by_reference(reference);
		char *digest = object ? definition_digest(object) : NULL;

		if (digest == NULL || strcmp(digest, expected) != 0)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("statement would leave %s different on node \"%s\"", reference,
					   cluster_get()->members[cluster_get()->self].name),
				errdetail("A name or a literal in it means something else there."),
				errhint("Qualify names with their schema, and name new indexes and constraints."));
	}
	definition_mode_leave(state);
}

static void
serve_replay(StringInfo body, StringInfo reply)
{
	bool as_superuser = pq_getmsgbyte(body);
	const char *sql = string_read(body);

	/* The coordinator has given them already. */
	serve_mute_notices();
	if (as_superuser)
	{
		SavedMode state = definition_mode_enter();

		run_statement(sql);
		definition_mode_leave(state);
	}
	else
		run_statement(sql);
	check_outcome(body);
}

void
replay_init(void)
{
	request_register(REQUEST_REPLAY_DDL, serve_replay);
}
