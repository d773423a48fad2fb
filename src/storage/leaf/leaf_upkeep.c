/*
 * leaf_upkeep.c
 *	  Makes this node's leaves, and keeps them like their shells.
 *
 * No statement is replayed on a leaf.  Its catalog rows are compared with the
 * shell's, so it does not matter what changed the shell, and no event trigger
 * or NOTICE is repeated.  A new leaf starts without columns and gets them the
 * same way.  Whatever changes how rows are stored needs new leaves instead.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "storage/leaf/internal.h"

Oid
toast_table_of(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return row != NULL ? ((Form_pg_class) GETSTRUCT(row))->reltoastrelid : InvalidOid;
}

/* With a dependency instead, DROP SCHEMA would name these hidden schemas in its messages. */
void
leaf_schemas_drop(Oid user_schema)
{
	for (int partition = 0; partition < MAX_PARTITIONS; partition++)
	{
		ObjectAddress schema;

		ObjectAddressSet(schema, NamespaceRelationId,
						 get_namespace_oid(leaf_schema_name(user_schema, partition), true));
		if (OidIsValid(schema.objectId))
			performDeletion(&schema, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	}
}

static void
drop_leaves(Oid shell, LOCKMODE lock, List *leaves)
{
	Relation rel = table_open(shell, lock);
	ListCell *cell;

	foreach (cell, leaves)
		drop_tied_relation(lfirst_oid(cell));
	foreach (cell, RelationGetIndexList(rel))
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	CacheInvalidateRelcache(rel);
	table_close(rel, NoLock);
	CommandCounterIncrement();
}

void
leaves_drop(Oid shell)
{
	LockRelationOid(shell, AccessExclusiveLock);
	drop_leaves(shell, NoLock, leaf_clones(shell));
}

void
leaf_drop(const DistTable *table, int partition)
{
	Oid leaf = leaf_find(table, partition);

	if (OidIsValid(leaf))
		drop_leaves(table->relid, AccessShareLock, list_make1_oid(leaf));
}

static Oid
leaf_schema(Relation shell, int partition)
{
	return hidden_schema(leaf_schema_name(RelationGetNamespace(shell), partition));
}

static Oid
create_without_columns(Relation shell, Oid schema)
{
	Oid heap = heap_create_with_catalog(
		RelationGetRelationName(shell), schema, shell->rd_rel->reltablespace, InvalidOid,
		InvalidOid, InvalidOid, shell->rd_rel->relowner, HEAP_TABLE_AM_OID,
		CreateTemplateTupleDesc(0), NIL, RELKIND_RELATION, RELPERSISTENCE_PERMANENT, false, false,
		ONCOMMIT_NOOP, (Datum) 0, false, false, true, InvalidOid, NULL);

	CommandCounterIncrement();
	return heap;
}

static Oid
create_leaf(Relation shell, int partition)
{
	Oid leaf = create_without_columns(shell, leaf_schema(shell, partition));

	tie_relation(leaf, RelationGetRelid(shell), DEPENDENCY_INTERNAL);
	return leaf;
}

Oid
create_stand_in(Relation shell)
{
	Oid heap = create_without_columns(shell, hidden_schema(leaf_schema_name(InvalidOid, 0)));

	leaf_columns_reconcile(heap, shell);
	return heap;
}

static void
reconcile_options(Oid clone, Oid original)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(classes);
	int field = Anum_pg_class_reloptions;
	bool wants_none;
	bool has_none;
	Datum wanted = heap_getattr(class_row(original), field, desc, &wants_none);
	Datum had = heap_getattr(class_row(clone), field, desc, &has_none);

	if (wants_none != has_none || (!wants_none && !datum_image_eq(wanted, had, false, -1)))
	{
		HeapTuple row;

		if (get_rel_relkind(clone) == RELKIND_INDEX)
			LockRelationOid(IndexGetRelation(clone, false), ShareUpdateExclusiveLock);
		LockRelationOid(clone, ShareUpdateExclusiveLock);
		row = heap_modify_tuple_by_cols(class_row(clone), desc, 1, &field, &wanted, &wants_none);
		CatalogTupleUpdate(classes, &row->t_self, row);
		CommandCounterIncrement();
	}
	table_close(classes, RowExclusiveLock);
}

static void
reconcile_tablespace(Oid clone, Oid original)
{
	Oid tablespace = get_rel_tablespace(original);
	AlterTableCmd *command;

	if (get_rel_tablespace(clone) == tablespace)
		return;
	command = makeNode(AlterTableCmd);
	command->subtype = AT_SetTableSpace;
	command->name = get_tablespace_name(OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace);
	EventTriggerInhibitCommandCollection();
	AlterTableInternal(clone, list_make1(command), false);
	EventTriggerUndoInhibitCommandCollection();
	CommandCounterIncrement();
}

/* Gives a clone its original's name, storage options and tablespace. */
static void
reconcile_clone(Oid clone, Oid original)
{
	const char *name = get_rel_name(original);

	if (strcmp(get_rel_name(clone), name) != 0)
	{
		RenameRelationInternal(clone, name, true, get_rel_relkind(clone) == RELKIND_INDEX);
		CommandCounterIncrement();
	}
	reconcile_options(clone, original);
	reconcile_tablespace(clone, original);
}

static void
reconcile_schema(Oid leaf, Relation shell, int partition)
{
	Oid schema = leaf_schema(shell, partition);
	Relation rel;

	if (get_rel_namespace(leaf) == schema)
		return;
	rel = table_open(leaf, AccessExclusiveLock);
	AlterTableNamespaceInternal(rel, RelationGetNamespace(rel), schema, new_object_addresses());
	table_close(rel, NoLock);
	CommandCounterIncrement();
}

static void
reconcile_leaf(Oid leaf, Relation shell, int partition)
{
	if (class_form(class_row(leaf))->relowner != shell->rd_rel->relowner)
	{
		ATExecChangeOwner(leaf, shell->rd_rel->relowner, true, AccessExclusiveLock);
		CommandCounterIncrement();
		deleteSharedDependencyRecordsFor(RelationRelationId, leaf, 0);
	}
	reconcile_schema(leaf, shell, partition);
	reconcile_clone(leaf, RelationGetRelid(shell));
	leaf_columns_reconcile(leaf, shell);
	if (OidIsValid(shell->rd_rel->reltoastrelid) && OidIsValid(toast_table_of(leaf)))
		reconcile_options(toast_table_of(leaf), shell->rd_rel->reltoastrelid);
}

void
leaf_indexes_reconcile(Oid shell, Oid index, bool concurrently)
{
	List *lacking = leaf_clones(shell);
	ListCell *cell;

	foreach (cell, leaf_clones(index))
	{
		reconcile_clone(lfirst_oid(cell), index);
		reconcile_flags(lfirst_oid(cell), index);
		lacking = list_delete_oid(lacking, IndexGetRelation(lfirst_oid(cell), false));
	}
	foreach (cell, lacking)
	{
		const DistTable *table = dist_table(shell);
		int partition = leaf_partition(lfirst_oid(cell));

		/*
		 * A stale replica may have rows that were deleted long ago, and that would fail the build
		 * of a unique index.  It is dropped instead, and copied again later.
		 */
		CHECK_FOR_INTERRUPTS();
		if (node_set_has(table->zone->partitions[partition].stale, cluster_get()->self))
			leaf_drop(table, partition);
		else
			leaf_index_create(index, lfirst_oid(cell), concurrently);
	}
}

static Oid *
existing_leaves(const DistTable *table)
{
	Oid *leaves = palloc0(MAX_PARTITIONS * sizeof(Oid));
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
		leaves[leaf_partition(lfirst_oid(cell))] = lfirst_oid(cell);
	return leaves;
}

void
leaves_reconcile(const DistTable *table)
{
	Relation shell = table_open(table->relid, AccessShareLock);
	Oid *leaves = existing_leaves(table);
	int self = cluster_get()->self;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate leaf", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	for (int partition = 0; partition < table->zone->npartitions; partition++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!OidIsValid(leaves[partition]) &&
			node_set_has(table->zone->partitions[partition].written, self))
			leaves[partition] = create_leaf(shell, partition);
		if (OidIsValid(leaves[partition]))
			reconcile_leaf(leaves[partition], shell, partition);
		MemoryContextReset(scratch);
	}

	/* In order of creation, which is the order in which unique indexes complain. */
	foreach (cell, RelationGetIndexList(shell))
		if (index_is_ready(lfirst_oid(cell)))
			leaf_indexes_reconcile(table->relid, lfirst_oid(cell), false);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	table_close(shell, NoLock);
}

void
leaf_renew(const DistTable *table, int partition)
{
	Relation shell = table_open(table->relid, AccessShareLock);
	ListCell *cell;
	Oid leaf;

	leaf_drop(table, partition);
	leaf = create_leaf(shell, partition);
	reconcile_leaf(leaf, shell, partition);
	foreach (cell, RelationGetIndexList(shell))
		if (index_is_ready(lfirst_oid(cell)))
			leaf_index_create(lfirst_oid(cell), leaf, false);
	table_close(shell, NoLock);
}
