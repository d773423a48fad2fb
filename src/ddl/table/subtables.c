/*
 * subtables.c
 *	  Keeps a table and its subtables all distributed, or all local.
 *
 * A *subtable* is a partition in PostgreSQL's sense, or a table that inherits.  Each is a
 * distributed table of its own, and PostgreSQL routes rows to them and prunes them.  It gets its
 * parent's layout, so that the planner can read them all beneath one Exchange.  No result depends
 * on that, since no constraint spans two subtables.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"

List *
parents_of(Oid relid)
{
	Relation inherits = table_open(InheritsRelationId, AccessShareLock);
	List *parents = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		parents = lappend_oid(parents, ((Form_pg_inherits) GETSTRUCT(row))->inhparent);
	systable_endscan(scan);
	table_close(inherits, AccessShareLock);
	return parents;
}

static void
check_pair(Oid subtable, Oid parent)
{
	bool distributed = relation_is_distributed(subtable);

	if (distributed == relation_is_distributed(parent) ||
		get_rel_persistence(subtable) == RELPERSISTENCE_TEMP)
		return;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s table \"%s\" cannot be a subtable of %s table \"%s\"",
				   distributed ? "distributed" : "local", get_rel_name(subtable),
				   distributed ? "local" : "distributed", get_rel_name(parent)),
			distributed
				? errhint("Give \"%s\" to colocate.distribute() first.", get_rel_name(parent))
				: errhint("Part the two with ALTER TABLE ... NO INHERIT first."));
}

void
check_parents(Oid relid)
{
	ListCell *cell;

	foreach (cell, parents_of(relid))
		check_pair(relid, lfirst_oid(cell));
}

void
check_not_subtable(Oid relid, bool to_be_local)
{
	List *parents = parents_of(relid);

	if (parents != NIL && (to_be_local || get_rel_relispartition(relid)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("table \"%s\" is placed with its parent \"%s\"", get_rel_name(relid),
					   get_rel_name(linitial_oid(parents))),
				errhint("Name the parent instead, or take the table away from it first."));
}

List *
lock_with_subtables(Oid relid)
{
	List *tables = find_all_inheritors(relid, AccessExclusiveLock, NULL);
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid member = lfirst_oid(cell);
		bool is_detaching = false;

		(void) find_inheritance_children_extended(member, true, NoLock, &is_detaching, NULL);
		if (is_detaching)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("a partition of \"%s\" is being detached", get_rel_name(member)),
					errhint("Complete that with ALTER TABLE ... DETACH PARTITION ... FINALIZE."));

		/* A temporary table may inherit from any, and stays with its session. */
		if (member != relid && get_rel_persistence(member) == RELPERSISTENCE_TEMP)
			tables = foreach_delete_current(tables, cell);
	}
	return tables;
}

Oid
new_subtable_parent(Node *statement)
{
	const CreateStmt *create = (CreateStmt *) statement;
	ListCell *cell;

	if ((!IsA(statement, CreateStmt) && !IsA(statement, CreateForeignTableStmt)) ||
		create->relation->relpersistence == RELPERSISTENCE_TEMP)
		return InvalidOid;
	foreach (cell, create->inhRelations)
	{
		Oid parent = RangeVarGetRelid(lfirst(cell), NoLock, true);

		if (relation_is_distributed(parent))
			return parent;
	}
	return InvalidOid;
}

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
			check_pair(relid, parent);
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
