/*
 * dropped_key.c
 *	  Finds a table another colocation key, when a migration is about to drop a column of its own.
 *
 * Under colocate.default_zone the application does not know that its tables have
 * such keys, and replaces a primary key as it would on one server.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"

#include "ddl/distribute.h"
#include "ddl/dropped_key.h"
#include "schema/catalog_write.h"

static List *
dropped_columns(const AlterTableStmt *statement, Oid relid)
{
	List *attnums = NIL;
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropColumn)
			attnums = lappend_int(attnums, get_attnum(relid, command->name));
	}
	return attnums;
}

static bool
drops_key_column(const AlterTableStmt *statement, Oid relid)
{
	const DistTable *table = dist_table(relid);

	return table &&
		   list_intersection_int(layout_of(table).key, dropped_columns(statement, relid)) != NIL;
}

void
dropped_key_replace(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	TableOptions options = {0};
	Oid relid;

	if (!IsA(statement, AlterTableStmt) || !default_zone_name[0] ||
		!drops_key_column(alter, RangeVarGetRelid(alter->relation, NoLock, true)))
		return;

	/* The lookup checks the user's rights.  The table may have changed while we waited. */
	catalog_write_begin("ALTER TABLE");
	relid = AlterTableLookupRelation(alter, AccessExclusiveLock);
	if (!drops_key_column(alter, relid))
		return;

	ereport(NOTICE, errmsg("table \"%s\" loses a column of its colocation key, and gets a new key",
						   get_rel_name(relid)));
	options.doomed = dropped_columns(alter, relid);
	table_distribute(relid, &options);
}
