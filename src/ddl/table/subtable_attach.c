/*
 * subtable_attach.c
 *	  Gives a table its parent's layout when it becomes a subtable, and prepares it for leaving.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"

static bool
layouts_are_equal(const Layout *a, const Layout *b)
{
	return a->zone->id == b->zone->id && equal(a->key, b->key) && a->parent == b->parent &&
		   equal(a->parent_key, b->parent_key);
}

void
subtable_follow(Oid relid, Oid parent)
{
	Layout layout = layout_for_subtable(layout_of(placed_table(parent)), parent, relid);
	LayoutOrigin origin = layout_origin(placed_table(parent)->id);
	Layout present = placed_table(relid) ? layout_of(placed_table(relid)) : (Layout){0};
	ListCell *cell;

	if (OidIsValid(layout.parent))
		foreach (cell, with_subtables(relid))
			if (list_member_oid(table_family(lfirst_oid(cell)), layout.parent))
				ereport(
					ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("table \"%s\" cannot be a subtable of \"%s\", which is chained to it",
						   get_rel_name(relid), get_rel_name(parent)),
					errhint("Colocate \"%s\" by hash first.", get_rel_name(parent)));
	if (present.zone == NULL || !layouts_are_equal(&present, &layout))
		table_store_with_subtables(relid, layout);
	foreach (cell, with_subtables(relid))
		if (placed_table(lfirst_oid(cell)))
			layout_origin_write(placed_table(lfirst_oid(cell))->id, origin);
}

/* If not, PostgreSQL is about to refuse the statement. */
static bool
may_become_subtable(Oid relid, Oid parent)
{
	ListCell *cell;

	if (!owns_relation(relid, GetUserId()) || !owns_relation(parent, GetUserId()) ||
		list_member_oid(with_subtables(relid), parent) || get_rel_relispartition(relid) ||
		get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return false;
	foreach (cell, layout_of(placed_table(parent)).key)
	{
		AttrNumber attnum = get_attnum(relid, get_attname(parent, lfirst_int(cell), false));

		if (get_atttype(relid, attnum) != get_atttype(parent, lfirst_int(cell)))
			return false;
	}
	return true;
}

/* A table that inherits keeps a layout that it has. */
static void
prepare_pair(Oid relid, Oid parent, bool is_partition)
{
	if (!OidIsValid(relid) || !OidIsValid(parent))
		return;
	if (!relation_is_distributed(parent))
	{
		if (relation_is_distributed(relid) && owns_relation(parent, GetUserId()))
			check_subtable_of(relid, parent);
		return;
	}
	catalog_write_begin("ALTER TABLE");
	if ((is_partition || !relation_is_distributed(relid)) && may_become_subtable(relid, parent))
		subtable_follow(relid, parent);
}

/* A referring row may be prepared and have lost its lock, yet PostgreSQL's search must see it. */
static void
prepare_detach(Oid relid, Oid parent)
{
	ListCell *cell;

	if (!relation_is_distributed(relid) || !relation_is_distributed(parent) ||
		!owns_relation(parent, GetUserId()))
		return;
	foreach (cell, heap_truncate_find_FKs(list_make1_oid(parent)))
		lock_tables_giving_way(shells_of(lfirst_oid(cell)), ShareLock);
}

void
subtables_prepare(Node *statement)
{
	const AlterTableStmt *alter = (AlterTableStmt *) statement;
	ListCell *cell;

	foreach (cell,
			 IsA(statement, AlterTableStmt) && alter->objtype != OBJECT_INDEX ? alter->cmds : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AttachPartition)
			prepare_pair(RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true),
						 RangeVarGetRelid(alter->relation, NoLock, true), true);
		else if (command->subtype == AT_DetachPartition)
			prepare_detach(
				RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true),
				RangeVarGetRelid(alter->relation, NoLock, true));
		else if (command->subtype == AT_AddInherit)
			prepare_pair(RangeVarGetRelid(alter->relation, NoLock, true),
						 RangeVarGetRelid(castNode(RangeVar, command->def), NoLock, true), false);
	}
}
