/*
 * propagate.c
 *	  Sends statements and definitions to the other nodes.
 *
 * There replay.c runs the statements, and build.c the definitions.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"

/* A list of names is shown quoted, and would be quoted again as one name. */
static char *
current_setting_clause(const VariableSetStmt *set)
{
	char *value = GetConfigOptionByName(set->name, NULL, false);
	StringInfo sql = makeStringInfo();
	List *items;
	ListCell *cell;

	if (!(GetConfigOptionFlags(set->name, false) & GUC_LIST_QUOTE) ||
		!SplitIdentifierString(pstrdup(value), ',', &items) || items == NIL)
		items = list_make1(value);
	appendStringInfo(sql, "SET %s TO", quote_identifier(set->name));
	foreach (cell, items)
		appendStringInfo(sql, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
						 quote_literal_cstr(lfirst(cell)));
	return sql->data;
}

char *
text_to_propagate(Node *statement, char *sql)
{
	const AlterDatabaseSetStmt *database = (AlterDatabaseSetStmt *) statement;
	const AlterRoleSetStmt *role = (AlterRoleSetStmt *) statement;

	if (IsA(statement, AlterDatabaseSetStmt) && database->setstmt->kind == VAR_SET_CURRENT)
		return psprintf("ALTER DATABASE %s %s", quote_identifier(database->dbname),
						current_setting_clause(database->setstmt));
	if (IsA(statement, AlterRoleSetStmt) && role->setstmt->kind == VAR_SET_CURRENT)
		return psprintf(
			"ALTER ROLE %s %s %s",
			role->role ? quote_identifier(get_rolespec_name(role->role)) : "ALL",
			role->database ? psprintf("IN DATABASE %s", quote_identifier(role->database)) : "",
			current_setting_clause(role->setstmt));
	return sql;
}

static StringInfo
replay_request(const char *sql, bool as_superuser)
{
	StringInfo request = makeStringInfo();

	pq_sendbyte(request, as_superuser);
	string_write(request, sql);
	return request;
}

void
propagate_sql(const char *sql, List *wholes)
{
	StringInfo request = replay_request(sql, false);
	SavedMode state;
	ListCell *cell;

	if (other_nodes() == 0)
		return;
	state = definition_mode_enter();
	foreach (cell, wholes)
	{
		ObjectAddress *whole = lfirst(cell);
		char *digest;

		/* These have a life outside this database, or before it joined. */
		if (IsSharedRelation(whole->classId) || whole->objectId < FirstNormalObjectId)
			continue;
		if ((digest = definition_digest(whole)) != NULL)
		{
			string_write(request, object_reference(whole));
			string_write(request, digest);
		}
	}
	definition_mode_leave(state);
	fan_out(other_nodes(), REQUEST_REPLAY_DDL, EFFECT_WRITES, request, NULL);
}

void
propagate_as_superuser(const char *sql)
{
	fan_out(other_nodes(), REQUEST_REPLAY_DDL, EFFECT_WRITES, replay_request(sql, true), NULL);
}

void
propagate_lock(const char *sql, int node)
{
	fan_out(NODE_SET(node), REQUEST_REPLAY_DDL, EFFECT_LOCKS, replay_request(sql, false), NULL);
}

StringInfo
definitions_begin(void)
{
	StringInfo request = makeStringInfo();

	pq_sendbyte(request, superuser());
	return request;
}

void
definitions_add(StringInfo request, BuildAction action, const Definition *definition)
{
	pq_sendbyte(request, action);
	definition_write(request, definition);
}

void
definitions_send(StringInfo request, NodeSet nodes)
{
	fan_out(nodes, REQUEST_BUILD_OBJECTS, EFFECT_WRITES, request, NULL);
}
