/*
 * sole_copy.c
 *	  Whether a transaction has written anything here that no other node has.
 *
 * If it has not, and this node dies during the commit, the others may abort the
 * transaction whatever became of it here.
 *
 * Writes to leaves go into write_facts.  The heap reports all others to the statistics
 * system: ordinary tables, large objects, and the catalogs that DDL changes.  Another
 * access method need not report anything, so its tables are known by their locks.
 * Locks alone would not do, since those on catalogs are released early.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"

#include "base/util/compat.h"
#include "storage/leaf/internal.h"
#include "transaction/snapshot/snapshot.h"

static uint64 invalidations = 1;

/* A TOAST table is never written without its owner. */
static bool
is_sole_copy(Oid relid)
{
	return leaf_partition(relid) < 0 && get_rel_relkind(relid) != RELKIND_TOASTVALUE &&
		   !relation_is_shell(relid);
}

/* The OIDs of a catalog's rows that match the key.  Each row begins with its OID. */
static List *
oids_matching(Oid catalog, AttrNumber column, RegProcedure equals, Datum value)
{
	Relation rel = table_open(catalog, AccessShareLock);
	List *oids = NIL;
	ScanKeyData key;
	TableScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, equals, value);
	scan = table_beginscan_catalog(rel, 1, &key);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		oids = lappend_oid(oids, *(Oid *) GETSTRUCT(tuple));
	table_endscan(scan);
	table_close(rel, AccessShareLock);
	return oids;
}

static void
count_invalidation(Datum arg, Oid relid)
{
	invalidations++;
}

/* The list is kept, since the leaves make pg_class too long to scan at every commit. */
static List *
tables_of_other_methods(void)
{
	static List *tables;
	static uint64 listed_at;
	uint64 before = invalidations;
	List *found = NIL;
	MemoryContext caller;
	ListCell *cell;

	if (listed_at == invalidations)
		return tables;
	foreach (cell, oids_matching(AccessMethodRelationId, Anum_pg_am_amtype, F_CHAREQ,
								 CharGetDatum(AMTYPE_TABLE)))
		if (lfirst_oid(cell) != HEAP_TABLE_AM_OID && lfirst_oid(cell) != shell_access_method())
			found = list_concat(found, oids_matching(RelationRelationId, Anum_pg_class_relam,
													 F_OIDEQ, ObjectIdGetDatum(lfirst_oid(cell))));

	caller = MemoryContextSwitchTo(TopMemoryContext);
	found = list_copy(found);
	MemoryContextSwitchTo(caller);
	list_free(tables);
	tables = found;
	listed_at = before;
	return tables;
}

static List *
tables_written(void)
{
	List *tables = NIL;
	ListCell *cell;

	for (PgStat_SubXactStatus *level =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
		 level != NULL; level = level->prev)
		for (PgStat_TableXactStatus *written = level->first; written != NULL;
			 written = written->next)
			if (is_sole_copy(counted_relation(written->parent)))
				tables = lappend_oid(tables, counted_relation(written->parent));

	foreach (cell, tables_of_other_methods())
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (lock_is_mine(&tag, RowExclusiveLock) && is_sole_copy(lfirst_oid(cell)))
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}

bool
wrote_sole_copy(void)
{
	return !pgstat_track_counts || tables_written() != NIL;
}

bool
add_sole_writes(BucketSet *buckets)
{
	ListCell *cell;

	foreach (cell, tables_written())
		if (lfirst_oid(cell) == RelationRelationId)
			buckets_add_definitions(buckets);
		else if (relation_is_ordinary(lfirst_oid(cell)))
			buckets_add_ordinary(buckets, lfirst_oid(cell));
	return pgstat_track_counts;
}

void
sole_copy_init(void)
{
	CacheRegisterRelcacheCallback(count_invalidation, 0);
}
