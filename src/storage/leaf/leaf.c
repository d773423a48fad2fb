/*
 * leaf.c
 *	  Finds this node's leaves, and ties hidden relations to their owners.
 *
 * pg_depend ties a leaf to its shell and a leaf's index to the shell's, and
 * the name of their schema tells the partition.  The prefix "pg_" keeps users
 * from making such a schema, and hides it from pg_dump and most clients.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "storage/leaf/internal.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/snapshot.h"

#define LEAF_SCHEMA_PREFIX DIRECTORY_SCHEMA "_"

/* The leaves of a shell, or the clones of a shell's index. */
typedef struct Clones
{
	Oid original;
	int npartitions;
	Oid *oids; /* by partition; InvalidOid where this node has none */
} Clones;

static HTAB *clone_cache;

HeapTuple
class_row(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return row;
}

char *
leaf_schema_name(Oid user_schema, int partition)
{
	return psprintf(LEAF_SCHEMA_PREFIX "%u_%d", user_schema, partition);
}

int
leaf_schema_partition(Oid schema)
{
	HeapTuple tuple;
	const char *name;
	int partition = -1;

	if (schema < FirstNormalObjectId)
		return -1;
	tuple = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	if (!HeapTupleIsValid(tuple))
		return -1;
	name = NameStr(((Form_pg_namespace) GETSTRUCT(tuple))->nspname);
	if (strncmp(name, LEAF_SCHEMA_PREFIX, strlen(LEAF_SCHEMA_PREFIX)) == 0)
		partition = atoi(strrchr(name, '_') + 1);
	ReleaseSysCache(tuple);
	return partition;
}

bool
schema_is_hidden(Oid schema)
{
	return schema >= FirstNormalObjectId && (leaf_schema_partition(schema) >= 0 ||
											 schema == get_namespace_oid(DIRECTORY_SCHEMA, true));
}

int
leaf_partition(Oid relid)
{
	return leaf_schema_partition(get_rel_namespace(relid));
}

/* The whole relations that depend on a relation, or that it depends on, oldest first. */
static List *
tied_relations(Oid relid, bool dependents)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	List *tied = NIL;

	ScanKeyInit(&keys[0], dependents ? Anum_pg_depend_refclassid : Anum_pg_depend_classid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], dependents ? Anum_pg_depend_refobjid : Anum_pg_depend_objid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(depend, dependents ? DependReferenceIndexId : DependDependerIndexId,
							  true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend tie = (Form_pg_depend) GETSTRUCT(tuple);

		if (tie->classid == RelationRelationId && tie->refclassid == RelationRelationId &&
			tie->objsubid == 0 && tie->refobjsubid == 0)
			tied = lappend_oid(tied, dependents ? tie->objid : tie->refobjid);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	list_sort(tied, list_oid_cmp);
	return tied;
}

List *
leaf_clones(Oid original)
{
	List *clones = tied_relations(original, true);
	ListCell *cell;

	foreach (cell, clones)
		if (leaf_partition(lfirst_oid(cell)) < 0)
			clones = foreach_delete_current(clones, cell);
	return clones;
}

Oid
leaf_original(Oid relid)
{
	ListCell *cell;

	if (relid < FirstNormalObjectId || leaf_partition(relid) < 0)
		return InvalidOid;
	foreach (cell, tied_relations(relid, false))
		if (leaf_partition(lfirst_oid(cell)) < 0)
			return lfirst_oid(cell);
	return InvalidOid;
}

Oid
leaf_parent(Oid relid)
{
	Oid original = leaf_original(relid);

	return OidIsValid(original) && get_rel_relkind(relid) == RELKIND_RELATION ? original
																			  : InvalidOid;
}

static void
forget_clones(Clones *clones)
{
	pfree(clones->oids);
	hash_search(clone_cache, &clones->original, HASH_REMOVE, NULL);
}

/* Whoever makes or drops a clone invalidates its original. */
static void
original_changed(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS status;
	Clones *clones;

	if (OidIsValid(relid))
	{
		if ((clones = hash_search(clone_cache, &relid, HASH_FIND, NULL)))
			forget_clones(clones);
		return;
	}
	hash_seq_init(&status, clone_cache);
	while ((clones = hash_seq_search(&status)))
		forget_clones(clones);
}

static void
create_clone_cache(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Clones)};

	clone_cache = hash_create("colocate leaves", 64, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(original_changed, 0);
}

static Clones *
load_clones(Oid original, int npartitions)
{
	Oid found[MAX_PARTITIONS] = {0};
	Oid *oids;
	Clones *clones;
	ListCell *cell;
	bool known;

	foreach (cell, leaf_clones(original))
	{
		int partition = leaf_partition(lfirst_oid(cell));

		if (partition >= 0 && partition < npartitions)
			found[partition] = lfirst_oid(cell);
	}

	oids = MemoryContextAlloc(CacheMemoryContext, npartitions * sizeof(Oid));
	memcpy(oids, found, npartitions * sizeof(Oid));
	clones = hash_search(clone_cache, &original, HASH_ENTER, &known);
	if (known)
		pfree(clones->oids);
	clones->npartitions = npartitions;
	clones->oids = oids;
	return clones;
}

static Oid
find_clone(const DistTable *table, int partition, Oid original)
{
	Clones *clones;
	Oid clone;

	if (partition < 0 || partition >= table->zone->npartitions)
		elog(ERROR, "zone \"%s\" has no partition %d", table->zone->name, partition);
	if (unlikely(!clone_cache))
		create_clone_cache();

	clones = hash_search(clone_cache, &original, HASH_FIND, NULL);
	if (!clones || partition >= clones->npartitions || !OidIsValid(clones->oids[partition]))
		clones = load_clones(original, table->zone->npartitions);
	clone = clones->oids[partition];

	/*
	 * A failover may commit, and this leaf be dropped or replaced, while a transaction runs with
	 * the old placement.  The check therefore follows the lookup: if that has seen the new leaf,
	 * this backend has seen the failover too, and fails instead of reading the wrong rows.
	 */
	epoch_check();
	if (!OidIsValid(clone))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" does not hold partition %d of \"%s\"",
					   cluster_get()->members[cluster_get()->self].name, partition,
					   get_rel_name(original)));
	return clone;
}

Oid
leaf_oid(const DistTable *table, int partition)
{
	standing_check();
	exposure_await_leaf(table->id, partition, false);
	return find_clone(table, partition, table->relid);
}

/*
 * A move may replace the leaf while a reader opens it.  The move's commit shows in the catalog
 * before its invalidations are sent, so the cache may still name the dropped clone.  But
 * CommitTransaction() sends them before it releases the locks.  Once try_relation_open() has the
 * lock and finds no relation, a new lookup finds the successor.
 */
static Relation
open_clone(const DistTable *table, int partition, Oid original, LOCKMODE mode)
{
	Relation clone;

	while ((clone = try_relation_open(find_clone(table, partition, original), mode)) == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		original_changed(0, original);
	}
	return clone;
}

Relation
leaf_open(const DistTable *table, int partition, LOCKMODE mode)
{
	standing_check();
	exposure_await_leaf(table->id, partition, mode != AccessShareLock);
	return open_clone(table, partition, table->relid, mode);
}

Relation
leaf_open_for_cut(const DistTable *table, int partition, Snapshot snapshot)
{
	standing_check();
	exposure_admit_scan(table->id, partition, snapshot_is_incomplete(snapshot));
	return open_clone(table, partition, table->relid, AccessShareLock);
}

Relation
leaf_index_open(const DistTable *table, int partition, Oid index, LOCKMODE mode)
{
	return open_clone(table, partition, index, mode);
}

Oid
leaf_find(const DistTable *table, int partition)
{
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
		if (leaf_partition(lfirst_oid(cell)) == partition)
			return lfirst_oid(cell);
	return InvalidOid;
}

Oid
leaf_index_oid(const DistTable *table, int partition, Oid index)
{
	return find_clone(table, partition, index);
}

Oid
hidden_schema(const char *name)
{
	ObjectAddress schema;
	ObjectAddress owner;

	ObjectAddressSet(schema, NamespaceRelationId, get_namespace_oid(name, true));
	if (OidIsValid(schema.objectId))
		return schema.objectId;

	/* NamespaceCreate() applies no default privileges to a schema that is called temporary. */
	schema.objectId = NamespaceCreate(name, BOOTSTRAP_SUPERUSERID, true);
	ObjectAddressSet(owner, ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false));
	recordDependencyOn(&schema, &owner, DEPENDENCY_AUTO);
	CommandCounterIncrement();
	return schema.objectId;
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

		/* The owner depends on the same objects, so DROP finds it and need not name this. */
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
