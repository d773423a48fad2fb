/*
 * shell_toast.c
 *	  The TOAST table that holds a shell's toast.* parameters.
 *
 * PostgreSQL keeps those on the TOAST table, and silently forgets them if there is none.
 * So a shell has an empty one if it has such parameters.  pg_dump finds them there, and
 * the TOAST tables of the leaves take after it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/tablecmds.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"

static bool making_toast_table;

static bool
has_toast_parameters(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(toast_table_of(relid)));

	return row != NULL && !heap_attisnull(row, Anum_pg_class_reloptions, NULL);
}

/* The new storage of a table that is rewritten or distributed keeps the parameters of the old. */
static bool
shell_needs_toast_table(Relation shell)
{
	Oid rewritten = shell->rd_rel->relrewrite;

	return (making_toast_table || (OidIsValid(rewritten) && has_toast_parameters(rewritten))) &&
		   GetHeapamTableAmRoutine()->relation_needs_toast_table(shell);
}

static Oid
shell_toast_method(Relation shell)
{
	return HEAP_TABLE_AM_OID;
}

static bool
sets_toast_parameter(const AlterTableStmt *statement)
{
	ListCell *cell;
	ListCell *option;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		foreach (option, command->subtype == AT_SetRelOptions ? (List *) command->def : NIL)
		{
			const char *prefix = lfirst_node(DefElem, option)->defnamespace;

			if (prefix != NULL && strcmp(prefix, "toast") == 0)
				return true;
		}
	}
	return false;
}

static bool
is_shell_without_toast_table(Oid relid)
{
	return OidIsValid(relid) && relation_is_shell(relid) && !OidIsValid(toast_table_of(relid));
}

void
shell_toast_prepare(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	Oid relid;

	if (!IsA(statement, AlterTableStmt) || !sets_toast_parameter(alter) || XactReadOnly ||
		!catalog_ready() ||
		!is_shell_without_toast_table(RangeVarGetRelid(alter->relation, NoLock, true)))
		return;

	/* The lookup checks the user's rights.  The table may have changed while we waited. */
	relid = AlterTableLookupRelation(alter, AccessExclusiveLock);
	if (!is_shell_without_toast_table(relid))
		return;
	PG_TRY();
	{
		making_toast_table = true;
		NewRelationCreateToastTable(relid, (Datum) 0);
	}
	PG_FINALLY();
	{
		making_toast_table = false;
	}
	PG_END_TRY();
}

void
shell_toast_set_methods(TableAmRoutine *methods)
{
	methods->relation_needs_toast_table = shell_needs_toast_table;
	methods->relation_toast_am = shell_toast_method;
}
