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

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/toasting.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/catalog_tables.h"
#include "storage/leaf.h"
#include "storage/leaf_index.h"
#include "storage/leaf_upkeep.h"

/* Changes to a row of pg_attribute. */
typedef struct AttributeEdit
{
	Datum values[Natts_pg_attribute];
	bool nulls[Natts_pg_attribute];
	bool replace[Natts_pg_attribute];
} AttributeEdit;

static void
edit_field(AttributeEdit *edit, int field, Datum value, bool isnull)
{
	edit->values[field - 1] = value;
	edit->nulls[field - 1] = isnull;
	edit->replace[field - 1] = true;
}

static HeapTuple
apply_edit(AttributeEdit *edit, Relation attributes, HeapTuple row)
{
	return heap_modify_tuple(row, RelationGetDescr(attributes), edit->values, edit->nulls,
							 edit->replace);
}

/* Finds dropped columns too.  NULL if there is none. */
static HeapTuple
attribute_row(Oid relid, AttrNumber attnum)
{
	return SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attnum));
}

static HeapTuple
class_row(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return row;
}

#define attribute_form(row) ((Form_pg_attribute) GETSTRUCT(row))
#define class_form(row) ((Form_pg_class) GETSTRUCT(row))

void
set_missing_value(Oid relid, AttrNumber attnum, Datum value, bool isnull)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple row = attribute_row(relid, attnum);
	Form_pg_attribute column = attribute_form(row);
	AttributeEdit edit = {0};

	if (!isnull)
		value = PointerGetDatum(construct_array(&value, 1, column->atttypid, column->attlen,
												column->attbyval, column->attalign));
	edit_field(&edit, Anum_pg_attribute_atthasmissing, BoolGetDatum(!isnull), false);
	edit_field(&edit, Anum_pg_attribute_attmissingval, value, isnull);
	CatalogTupleUpdate(attributes, &row->t_self, apply_edit(&edit, attributes, row));
	table_close(attributes, RowExclusiveLock);
	CommandCounterIncrement();
}

Oid
hidden_schema(const char *name)
{
	ObjectAddress schema;
	ObjectAddress owner;

	ObjectAddressSet(schema, NamespaceRelationId, get_namespace_oid(name, true));
	if (OidIsValid(schema.objectId))
		return schema.objectId;

	/* Passing it off as temporary keeps default privileges from applying. */
	schema.objectId = NamespaceCreate(name, BOOTSTRAP_SUPERUSERID, true);
	ObjectAddressSet(owner, ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false));
	recordDependencyOn(&schema, &owner, DEPENDENCY_AUTO);
	CommandCounterIncrement();
	return schema.objectId;
}

/* A dependency would do, but DROP SCHEMA would name these schemas as the reason for a table. */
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

void
tie_relation(Oid hidden, Oid owner, DependencyType type)
{
	Relation depend = table_open(DependRelationId, RowExclusiveLock);
	ObjectAddress dependent;
	ObjectAddress referenced;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	CommandCounterIncrement();
	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(hidden));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend tie = (Form_pg_depend) GETSTRUCT(row);

		/* The owner depends on the same objects. */
		if (tie->deptype == DEPENDENCY_NORMAL && tie->refclassid != NamespaceRelationId)
			CatalogTupleDelete(depend, &row->t_self);
	}
	systable_endscan(scan);
	table_close(depend, RowExclusiveLock);
	deleteSharedDependencyRecordsFor(RelationRelationId, hidden, 0);

	ObjectAddressSet(dependent, RelationRelationId, hidden);
	ObjectAddressSet(referenced, RelationRelationId, owner);
	recordDependencyOn(&dependent, &referenced, type);
	CacheInvalidateRelcacheByRelid(owner);
	CommandCounterIncrement();
}

void
drop_tied_relation(Oid relid)
{
	ObjectAddress relation;

	deleteDependencyRecordsForClass(RelationRelationId, relid, RelationRelationId,
									DEPENDENCY_INTERNAL);
	CommandCounterIncrement();
	ObjectAddressSet(relation, RelationRelationId, relid);
	performDeletion(&relation, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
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

/* The shell's column without its constraints, default and grants. */
static HeapTuple
wanted_column(Relation attributes, HeapTuple original, Oid leaf)
{
	AttributeEdit edit = {0};

	edit_field(&edit, Anum_pg_attribute_attrelid, ObjectIdGetDatum(leaf), false);
	edit_field(&edit, Anum_pg_attribute_attnotnull, BoolGetDatum(false), false);
	edit_field(&edit, Anum_pg_attribute_atthasdef, BoolGetDatum(false), false);
	edit_field(&edit, Anum_pg_attribute_attidentity, CharGetDatum('\0'), false);
	edit_field(&edit, Anum_pg_attribute_attgenerated, CharGetDatum('\0'), false);
	edit_field(&edit, Anum_pg_attribute_attacl, (Datum) 0, true);
	return apply_edit(&edit, attributes, original);
}

static bool
rows_equal(HeapTuple a, HeapTuple b)
{
	size_t length = a->t_len - a->t_data->t_hoff;

	return length == b->t_len - b->t_data->t_hoff &&
		   memcmp(GETSTRUCT(a), GETSTRUCT(b), length) == 0;
}

static void
check_stored_alike(Form_pg_attribute had, Form_pg_attribute wanted)
{
	if (had->attlen != wanted->attlen || had->attbyval != wanted->attbyval ||
		had->attalign != wanted->attalign)
		elog(ERROR, "column \"%s\" of leaf %u is not stored as its shell says",
			 NameStr(had->attname), had->attrelid);
}

static void
set_column_count(Oid leaf, int count)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = class_row(leaf);

	if (class_form(row)->relnatts != count)
	{
		class_form(row)->relnatts = count;
		CatalogTupleUpdate(classes, &row->t_self, row);
	}
	table_close(classes, RowExclusiveLock);
}

static void
reconcile_columns(Oid leaf, Relation shell)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	int count = RelationGetNumberOfAttributes(shell);
	bool changed = false;

	/* What the shell's lock let readers overlook, they may overlook here. */
	LOCKMODE lock =
		CheckRelationLockedByMe(shell, AccessExclusiveLock, false) || !attribute_row(leaf, 1)
			? AccessExclusiveLock
			: ShareUpdateExclusiveLock;

	for (AttrNumber attnum = 1; attnum <= count; attnum++)
	{
		HeapTuple had = attribute_row(leaf, attnum);
		HeapTuple wanted =
			wanted_column(attributes, attribute_row(RelationGetRelid(shell), attnum), leaf);

		if (had && rows_equal(had, wanted))
			continue;
		changed = true;
		LockRelationOid(leaf, lock);
		if (!had)
		{
			CatalogTupleInsert(attributes, wanted);
			continue;
		}
		check_stored_alike(attribute_form(had), attribute_form(wanted));
		if (attribute_form(had)->atttypid != attribute_form(wanted)->atttypid)
			RemoveStatistics(leaf, attnum);
		CatalogTupleUpdate(attributes, &had->t_self, wanted);
	}
	table_close(attributes, RowExclusiveLock);

	if (changed)
	{
		set_column_count(leaf, count);
		CommandCounterIncrement();
		if (lock == AccessExclusiveLock)
			AlterTableCreateToastTable(leaf, (Datum) 0, lock);
	}
}

Oid
create_stand_in(Relation shell)
{
	Oid heap = create_without_columns(shell, hidden_schema(leaf_schema_name(InvalidOid, 0)));

	reconcile_columns(heap, shell);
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

void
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
	reconcile_columns(leaf, shell);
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
		if (get_index_isvalid(lfirst_oid(cell)))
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
		if (get_index_isvalid(lfirst_oid(cell)))
			leaf_index_create(lfirst_oid(cell), leaf, false);
	table_close(shell, NoLock);
}
