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
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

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

void
check_subtable_of(Oid subtable, Oid parent)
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
		check_subtable_of(relid, lfirst_oid(cell));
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
