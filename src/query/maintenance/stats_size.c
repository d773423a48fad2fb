/*
 * stats_size.c
 *	  How large a distributed table was when last measured, and is likely to be now.
 *
 * PostgreSQL scales its last count of rows by the table's present number of
 * blocks.  Asking every node for that would cost a round trip per plan, so each
 * node watches a few of its own leaves, the *probes*, and takes the others to
 * have changed alike.  colocate.measurement keeps their size beside the table's.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/nbtree.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_am.h"
#include "commands/vacuum.h"
#include "common/hashfn.h"
#include "optimizer/plancat.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "query/maintenance/internal.h"
#include "storage/leaf/leaf.h"
#include "transaction/daemon/daemon.h"

#define MAX_PROBES 4

/* PostgreSQL assumes as much of a table that it has never measured. */
#define UNMEASURED_PAGES 10

/* With fewer pages in each leaf, the last ones' free space distorts the rows per page. */
#define FULL_LEAF_PAGES 10

/* A row of colocate.measurement. */
typedef struct Measurement
{
	Oid relid;
	uint32 probe_set;
	int64 probe_pages;
	int64 changes;
	float8 pages;
	float8 tuples;
	float8 all_visible;
} Measurement;

#define MEASUREMENT_COLUMNS 7

typedef struct Probes
{
	int count;
	int partitions[MAX_PROBES];
	Oid leaves[MAX_PROBES];
} Probes;

/* Of a shell or of its index.  It holds while the probes keep their size. */
typedef struct Estimate
{
	Oid relid;
	uint64 generation;
	int64 probe_pages;
	RelationSize size;
	Probes probes; /* of a shell */
	int height;	   /* of an index */
} Estimate;

static HTAB *estimates;
static uint64 generation = 1;

static Relation
open_measurements(LOCKMODE mode)
{
	return table_open(get_relname_relid("measurement", catalog_namespace()), mode);
}

/* Returns a copy of the row, or NULL. */
static HeapTuple
find_measurement(Relation measurements, Oid relid)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(measurements, linitial_oid(RelationGetIndexList(measurements)), true,
							  NULL, 1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	return tuple;
}

/* TRUNCATE and table rewrites void a measurement, by setting the shell's reltuples to -1. */
static bool
load_measurement(Relation shell, Measurement *measurement)
{
	Relation measurements;
	HeapTuple tuple;

	if (shell->rd_rel->reltuples < 0)
		return false;

	measurements = open_measurements(AccessShareLock);
	tuple = find_measurement(measurements, RelationGetRelid(shell));
	if (tuple != NULL)
		memcpy(measurement, GETSTRUCT(tuple), sizeof(Measurement));
	table_close(measurements, AccessShareLock);
	return tuple != NULL;
}

static void
save_measurement(const Measurement *measurement)
{
	Relation measurements = open_measurements(RowExclusiveLock);
	HeapTuple old = find_measurement(measurements, measurement->relid);
	Datum values[MEASUREMENT_COLUMNS] = {
		ObjectIdGetDatum(measurement->relid),	 UInt32GetDatum(measurement->probe_set),
		Int64GetDatum(measurement->probe_pages), Int64GetDatum(measurement->changes),
		Float8GetDatum(measurement->pages),		 Float8GetDatum(measurement->tuples),
		Float8GetDatum(measurement->all_visible)};
	bool nulls[MEASUREMENT_COLUMNS] = {0};
	HeapTuple new = heap_form_tuple(RelationGetDescr(measurements), values, nulls);

	if (old != NULL)
		CatalogTupleUpdate(measurements, &old->t_self, new);
	else
		CatalogTupleInsert(measurements, new);
	table_close(measurements, RowExclusiveLock);
}

void
size_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid)
{
	if (access == OAT_DROP && classid == RelationRelationId && subid == 0 && catalog_ready() &&
		relation_is_shell(objid))
	{
		Relation measurements = open_measurements(RowExclusiveLock);
		HeapTuple tuple = find_measurement(measurements, objid);

		if (tuple != NULL)
			CatalogTupleDelete(measurements, &tuple->t_self);
		table_close(measurements, RowExclusiveLock);
	}
}

/* By partition.  Unlike leaf_oid(), this tolerates the gaps that there are during DDL. */
static Oid *
clones_by_partition(Oid original)
{
	Oid *clones = palloc0(MAX_PARTITIONS * sizeof(Oid));
	ListCell *cell;

	foreach (cell, leaf_clones(original))
	{
		int partition = leaf_partition(lfirst_oid(cell));

		if (partition >= 0 && partition < MAX_PARTITIONS)
			clones[partition] = lfirst_oid(cell);
	}
	return clones;
}

static Probes
choose_probes(const DistTable *table)
{
	Oid *leaves = clones_by_partition(table->relid);
	int self = cluster_get()->self;
	Probes probes = {0};

	for (int p = 0; p < table->zone->npartitions && probes.count < MAX_PROBES; p++)
		if (OidIsValid(leaves[p]) && node_set_has(table->zone->partitions[p].copies, self))
		{
			probes.partitions[probes.count] = p;
			probes.leaves[probes.count++] = leaves[p];
		}
	return probes;
}

/* Tells whether two measurements were of the same probes. */
static uint32
probe_set(const Probes *probes)
{
	return hash_bytes((const unsigned char *) probes->partitions, probes->count * sizeof(int));
}

/* NULL if a move is replacing the leaf, which may take long, or has dropped it. */
static Relation
open_probe(Oid relid)
{
	Relation leaf;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;
	leaf = try_relation_open(relid, NoLock);
	if (leaf == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	return leaf;
}

/* This runs for every plan, so it leaves the tuples out. */
static RelationSize
measure_probes(const Probes *probes)
{
	RelationSize size = {0};

	for (int i = 0; i < probes->count; i++)
	{
		Relation leaf = open_probe(probes->leaves[i]);

		if (leaf == NULL)
			continue;
		size.pages += RelationGetNumberOfBlocks(leaf);
		size.all_visible += leaf->rd_rel->relallvisible;
		relation_close(leaf, AccessShareLock);
	}
	return size;
}

void
size_add_clone(Oid relid, RelationSize *size)
{
	Relation rel = relation_open(relid, AccessShareLock);
	BlockNumber pages = RelationGetNumberOfBlocks(rel);
	BlockNumber assumed_pages;
	BlockNumber all_visible;
	double tuples;
	double visible_fraction;

	estimate_rel_size(rel, NULL, &assumed_pages, &tuples, &visible_fraction);
	size->pages += pages;
	size->tuples += rint(tuples * pages / Max(assumed_pages, 1));
	if (rel->rd_rel->relkind == RELKIND_RELATION)
	{
		visibilitymap_count(rel, &all_visible, NULL);
		size->all_visible += all_visible;
	}
	relation_close(rel, AccessShareLock);
}

static double
rows_per_page(const DistTable *table, const Measurement *last)
{
	int width;

	if (last->tuples > 0 && last->pages >= FULL_LEAF_PAGES * table->zone->npartitions)
		return last->tuples / last->pages;

	width = MAXALIGN(SizeofHeapTupleHeader + get_relation_data_width(table->relid, NULL));
	return Max(1, (BLCKSZ - SizeOfPageHeaderData) / (width + sizeof(ItemIdData)));
}

static RelationSize
extrapolate(const DistTable *table, Relation shell, const Probes *probes, int64 probe_pages)
{
	Measurement last = {0};
	bool measured = load_measurement(shell, &last);
	RelationSize size = {last.pages, last.tuples, last.all_visible};
	double added = 0;

	/* The placement has changed and these are other probes, so there is nothing to compare with. */
	if (measured && last.probe_set != probe_set(probes))
		return size;

	if (probe_pages < last.probe_pages)
	{
		size.pages = ceil(size.pages * probe_pages / last.probe_pages);
		size.tuples = ceil(size.tuples * probe_pages / last.probe_pages);
	}
	else if (probe_pages > last.probe_pages)
		added =
			(double) (probe_pages - last.probe_pages) * table->zone->npartitions / probes->count;

	if (!measured)
		added = Max(added, UNMEASURED_PAGES);
	if (added > 0)
	{
		size.pages += ceil(added);
		size.tuples += rint(added * rows_per_page(table, &last));
	}
	return size;
}

static void
relation_changed(Datum arg, Oid relid)
{
	if (!OidIsValid(relid) || hash_search(estimates, &relid, HASH_FIND, NULL) != NULL)
		generation++;
}

/* A change of placement may leave a probe stale without touching its relation. */
static uint64
current_generation(void)
{
	static int64 epoch;

	if (epoch != cluster_get()->epoch)
	{
		epoch = cluster_get()->epoch;
		generation++;
	}
	return generation;
}

/* Entries are never removed, so the pointer stays valid. */
static Estimate *
estimate_entry(Oid relid)
{
	Estimate *estimate;
	bool found;

	if (estimates == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Estimate)};

		estimates = hash_create("colocate size estimates", 64, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(relation_changed, 0);
	}
	estimate = hash_search(estimates, &relid, HASH_ENTER, &found);
	if (!found)
		*estimate = (Estimate){.relid = relid};
	return estimate;
}

/*
 * The generation is read first.  Opening a probe takes a lock and so accepts invalidations, and an
 * estimate that one of them overtakes must count as stale the next time.
 */
static const Estimate *
estimate_table(const DistTable *table)
{
	Estimate *estimate = estimate_entry(table->relid);
	uint64 current = current_generation();
	bool stale = estimate->generation != current;
	RelationSize probed;

	if (stale)
	{
		/* The worker starts the automatic analyses. In a cluster of one, nothing else starts it. */
		worker_ensure();
		estimate->probes = choose_probes(table);
	}
	probed = measure_probes(&estimate->probes);

	if (stale || estimate->probe_pages != probed.pages)
	{
		Relation shell = table_open(table->relid, NoLock);

		estimate->size = extrapolate(table, shell, &estimate->probes, probed.pages);
		estimate->probe_pages = probed.pages;
		estimate->generation = current;
		table_close(shell, NoLock);
	}

	/* Autovacuum keeps this up to date in the leaves. */
	if (probed.pages > 0)
		estimate->size.all_visible = estimate->size.pages * probed.all_visible / probed.pages;
	return estimate;
}

static int
tree_height(Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	int height = index->rd_rel->relam == BTREE_AM_OID ? _bt_getrootheight(index) : -1;

	index_close(index, AccessShareLock);
	return height;
}

/* Where the probes tell nothing, the index keeps its last proportion to the table. */
static void
scale_from_catalog(Estimate *estimate, const Estimate *table)
{
	Relation shell = relation_open(table->relid, NoLock);
	Relation index = relation_open(estimate->relid, AccessShareLock);

	estimate->size.pages = table->size.pages * index->rd_rel->relpages /
						   Max(shell->rd_rel->relpages, UNMEASURED_PAGES);
	estimate->size.pages = Max(estimate->size.pages, index->rd_rel->relpages);
	estimate->size.tuples = table->size.tuples;
	if (shell->rd_rel->reltuples > 0 && index->rd_rel->reltuples >= 0)
		estimate->size.tuples *= index->rd_rel->reltuples / shell->rd_rel->reltuples;
	estimate->height = -1;

	relation_close(index, AccessShareLock);
	relation_close(shell, NoLock);
}

/* An index is taken to be as large beside the table as its clones are beside the probes. */
static const Estimate *
estimate_index(Oid index, const Estimate *table)
{
	Estimate *estimate = estimate_entry(index);
	RelationSize heaps = {0};
	RelationSize indexes = {0};
	int height = -1;
	Oid *clones;

	if (estimate->generation == table->generation && estimate->probe_pages == table->probe_pages)
		return estimate;

	clones = clones_by_partition(index);
	for (int i = 0; i < table->probes.count; i++)
	{
		Oid clone = clones[table->probes.partitions[i]];
		Relation leaf = open_probe(table->probes.leaves[i]);

		if (leaf == NULL)
			continue;
		if (OidIsValid(clone) && list_member_oid(RelationGetIndexList(leaf), clone) &&
			get_index_isvalid(clone))
		{
			size_add_clone(RelationGetRelid(leaf), &heaps);
			size_add_clone(clone, &indexes);
			height = Max(height, tree_height(clone));
		}
		relation_close(leaf, AccessShareLock);
	}

	if (heaps.tuples > 0)
	{
		estimate->size.pages = ceil(table->size.pages * indexes.pages / heaps.pages);
		estimate->size.tuples = rint(table->size.tuples * Min(1, indexes.tuples / heaps.tuples));
		estimate->height = height;
	}
	else
		scale_from_catalog(estimate, table);

	estimate->generation = table->generation;
	estimate->probe_pages = table->probe_pages;
	return estimate;
}

RelationSize
size_estimate(const DistTable *table)
{
	return estimate_table(table)->size;
}

/* pg_class has a signed 32-bit count. */
static BlockNumber
clamp_pages(double pages)
{
	return (BlockNumber) Min(pages, PG_INT32_MAX);
}

void
size_supply(Oid relid, bool inhparent, RelOptInfo *rel)
{
	const DistTable *table = inhparent ? NULL : dist_table(relid);
	const Estimate *estimate;
	ListCell *cell;

	if (table == NULL)
		return;
	estimate = estimate_table(table);
	rel->pages = clamp_pages(estimate->size.pages);
	rel->tuples = estimate->size.tuples;
	rel->allvisfrac = Min(1, estimate->size.all_visible / Max(estimate->size.pages, 1));

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *info = lfirst(cell);
		const Estimate *index = estimate_index(info->indexoid, estimate);

		info->pages = clamp_pages(index->size.pages);
		info->tuples = info->indpred != NIL ? Min(index->size.tuples, rel->tuples) : rel->tuples;
		info->tree_height = index->height;
	}
}

static void
write_to_pg_class(Oid relid, const RelationSize *size)
{
	Relation rel = relation_open(relid, AccessShareLock);

	update_relation_size(rel, clamp_pages(size->pages), size->tuples,
						 clamp_pages(size->all_visible));
	relation_close(rel, NoLock);
}

/* The count starts again when PostgreSQL's statistics are reset. */
static int64
count_changes(const DistTable *table)
{
	Oid *leaves = clones_by_partition(table->relid);
	int64 changes = 0;

	for (int p = 0; p < table->zone->npartitions; p++)
	{
		PgStat_StatTabEntry *counts;

		if (table->zone->partitions[p].primary != cluster_get()->self || !OidIsValid(leaves[p]))
			continue;
		counts = pgstat_fetch_stat_tabentry(leaves[p]);
		if (counts != NULL)
			changes += counts->tuples_inserted + counts->tuples_updated + counts->tuples_deleted;
	}
	return changes;
}

void
size_store(const DistTable *table, Relation shell, const RelationSize *size, List *indexes,
		   bool analyzed)
{
	Probes probes = choose_probes(table);
	Measurement last = {.changes = -1};
	Measurement measurement = {.relid = table->relid,
							   .probe_set = probe_set(&probes),
							   .probe_pages = measure_probes(&probes).pages,
							   .pages = size->pages,
							   .tuples = size->tuples,
							   .all_visible = size->all_visible};
	ListCell *cell;

	Assert(CheckRelationLockedByMe(shell, ShareUpdateExclusiveLock, true));
	load_measurement(shell, &last);
	measurement.changes = analyzed ? count_changes(table) : last.changes;
	save_measurement(&measurement);

	write_to_pg_class(table->relid, size);
	foreach (cell, indexes)
		write_to_pg_class(((IndexSize *) lfirst(cell))->oid, &((IndexSize *) lfirst(cell))->size);
	CacheInvalidateRelcache(shell);
}

/* Ignores any relation but a shell. */
static void
size_restore(Oid relid)
{
	const DistTable *table = dist_table(relid);
	Measurement last;
	Relation shell;

	if (table == NULL)
		return;

	/*
	 * pg_class is updated in place, under a lock that keeps VACUUM out.  CREATE INDEX has only
	 * ShareLock, which conflicts with that lock.  If two sessions built indexes at once and both
	 * waited here, each would wait for the other's ShareLock.  The planner does without these
	 * figures, so we give up instead.
	 */
	if (!ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;

	CommandCounterIncrement();
	shell = try_table_open(relid, NoLock);
	if (shell != NULL && shell->rd_rel->relpages == 0 && load_measurement(shell, &last))
	{
		const Estimate *estimate = estimate_table(table);
		ListCell *cell;

		write_to_pg_class(relid, &(RelationSize){last.pages, last.tuples, last.all_visible});
		foreach (cell, RelationGetIndexList(shell))
		{
			Relation index = index_open(lfirst_oid(cell), AccessShareLock);

			if (index->rd_rel->reltuples <= 0)
				write_to_pg_class(lfirst_oid(cell),
								  &estimate_index(lfirst_oid(cell), estimate)->size);
			index_close(index, NoLock);
		}
	}
	if (shell != NULL)
		table_close(shell, NoLock);
	UnlockRelationOid(relid, ShareUpdateExclusiveLock);
}

void
size_restore_after(Node *stmt)
{
	RangeVar *name;
	ListCell *cell;
	Oid relid;

	if (IsA(stmt, IndexStmt))
		name = ((IndexStmt *) stmt)->relation;
	else if (IsA(stmt, AlterTableStmt))
		name = ((AlterTableStmt *) stmt)->relation;
	else if (IsA(stmt, ReindexStmt))
		name = ((ReindexStmt *) stmt)->relation;
	else if (IsA(stmt, ClusterStmt))
		name = ((ClusterStmt *) stmt)->relation;
	else
		return;

	if (!catalog_ready())
		return;
	if (name == NULL)
	{
		foreach (cell, dist_tables_all())
			size_restore(((const DistTable *) lfirst(cell))->relid);
		return;
	}

	relid = RangeVarGetRelid(name, NoLock, true);
	if (OidIsValid(IndexGetRelation(relid, true)))
		relid = IndexGetRelation(relid, true);
	foreach (cell, shells_of(relid))
		size_restore(lfirst_oid(cell));
}

int64
changes_since_analysis(const DistTable *table, bool *analyzed)
{
	Relation shell = table_open(table->relid, NoLock);
	Measurement last = {.changes = -1};
	int64 changes = count_changes(table);

	load_measurement(shell, &last);
	table_close(shell, NoLock);

	*analyzed = last.changes >= 0;
	return *analyzed && changes >= last.changes ? changes - last.changes : changes;
}
