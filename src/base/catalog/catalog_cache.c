/*
 * catalog_cache.c
 *	  This backend's picture of the cluster, its zones and its tables.
 *
 * Everything cached belongs to one generation.  Any change retires the whole
 * generation, whose memory then lasts to the end of the transaction.
 *
 * The cluster's row is read first, so nothing in a generation is older than its
 * epoch.  Otherwise a move could commit between the two reads, and a backend
 * would use the old placement under the new epoch.  The rebalancer waits only
 * for older epochs, and would drop a replica that this backend still reads.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/internal.h"
#include "base/util/upcalls.h"

typedef struct Generation
{
	MemoryContext memory;
	uint64 version;
	bool shell_changed;
	Cluster cluster;
	List *zones;
	HTAB *tables_by_relid;
	HTAB *tables_by_id;
} Generation;

typedef struct TableEntry
{
	uint32 key;
	DistTable *table; /* NULL until it is loaded */
} TableEntry;

/* Whether a partitioned table is distributed. */
typedef struct Verdict
{
	Oid relid;
	uint64 version;
	bool distributed;
} Verdict;

#define KEPT_VERDICTS 64

bool placement_is_checked;

static Generation *current;

static void
shell_changed(Datum arg, Oid relid)
{
	if (current && hash_search(current->tables_by_relid, &relid, HASH_FIND, NULL))
		current->shell_changed = true;
}

void
catalog_init(void)
{
	catalog_tables_init();
	version_check_init();
	CacheRegisterRelcacheCallback(shell_changed, 0);
}

static void
load_members(Cluster *cluster)
{
	CatalogScan scan;

	for (catalog_scan_begin(&scan, CATALOG_MEMBER, 0, NULL); catalog_scan_next(&scan);)
	{
		int node = catalog_int(&scan, MEMBER_ID);
		Member *member = &cluster->members[node];
		const char *state = catalog_text(&scan, MEMBER_STATE);

		cluster->roster |= NODE_SET(node);
		if (strcmp(state, "leaving") == 0)
			cluster->leaving |= NODE_SET(node);
		cluster->removed |= strcmp(state, "removed") == 0;
		member->name = catalog_text(&scan, MEMBER_NAME);
		member->conninfo = catalog_text(&scan, MEMBER_CONNINFO);
		member->term = catalog_int64(&scan, MEMBER_TERM);
		member->written_off = catalog_int64(&scan, MEMBER_WRITTEN_OFF);
		member->since = catalog_int64(&scan, MEMBER_SINCE);
	}

	for (catalog_scan_begin(&scan, CATALOG_FENCE, 0, NULL); catalog_scan_next(&scan);)
	{
		int node = catalog_int(&scan, FENCE_NODE);
		Member *member = &cluster->members[node];

		member->ended_term = catalog_int64(&scan, FENCE_TERM);
		if (node_set_has(cluster->roster, node) && member->ended_term >= member->term)
		{
			cluster->fenced |= NODE_SET(node);
			member->since = catalog_int64(&scan, FENCE_SINCE);
		}
	}
	if (cluster->removed)
	{
		cluster->roster = NODE_SET(cluster->self);
		cluster->fenced = cluster->leaving = 0;
	}
	cluster->nodes = (cluster->roster & ~cluster->fenced) | NODE_SET(cluster->self);
}

static void
load_cluster(Cluster *cluster)
{
	CatalogScan scan;

	if (!versions_match())
		report_version_mismatch(ERROR);

	for (catalog_scan_begin(&scan, CATALOG_CLUSTER, 0, NULL); catalog_scan_next(&scan);)
	{
		cluster->name = catalog_text(&scan, CLUSTER_NAME);
		cluster->self = catalog_int(&scan, CLUSTER_SELF);
		cluster->epoch = catalog_int64(&scan, CLUSTER_EPOCH);
		cluster->barrier = catalog_int64(&scan, CLUSTER_BARRIER);
		cluster->link_role = catalog_text(&scan, CLUSTER_LINK_ROLE);
		cluster->formed = catalog_datum(&scan, CLUSTER_UUID) != 0;
	}

	for (catalog_scan_begin(&scan, CATALOG_SECRET, 0, NULL); catalog_scan_next(&scan);)
		cluster->secret = catalog_text(&scan, SECRET_SECRET);
	load_members(cluster);
}

static HTAB *
create_table_map(const char *name)
{
	HASHCTL control = {
		.keysize = sizeof(uint32), .entrysize = sizeof(TableEntry), .hcxt = CurrentMemoryContext};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static Generation *
generation(void)
{
	MemoryContext caller;
	Generation *fresh;

	if (likely(current && current->version == catalog_version() && !current->shell_changed))
		return current;
	if (current)
		MemoryContextSetParent(current->memory, TopTransactionContext);
	current = NULL;

	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(TopTransactionContext, "colocate catalog", ALLOCSET_SMALL_SIZES));
	fresh = palloc0(sizeof(Generation));
	fresh->memory = CurrentMemoryContext;

	/*
	 * Opening a table runs AcceptInvalidationMessages().  The version is noted
	 * before the load, so that a change which arrives during it retires this
	 * generation at the next call, and is not taken for already seen.
	 */
	fresh->version = catalog_version();
	fresh->tables_by_relid = create_table_map("colocate tables by OID");
	fresh->tables_by_id = create_table_map("colocate tables by id");
	load_cluster(&fresh->cluster);
	MemoryContextSwitchTo(caller);

	/* Only now, so that an error during the load frees it with the transaction. */
	MemoryContextSetParent(fresh->memory, CacheMemoryContext);
	current = fresh;
	return fresh;
}

const Cluster *
cluster_get(void)
{
	return &generation()->cluster;
}

bool
cluster_has_peers(void)
{
	return catalog_ready() && versions_match() && node_set_size(cluster_get()->roster) > 1;
}

static Generation *
generation_for_placement(void)
{
	if (unlikely(!placement_is_checked))
		upcalls.use_placement();
	return generation();
}

static Partition *
listed_partition(Zone *zone, int number)
{
	if (number < 0 || number >= zone->npartitions)
		elog(ERROR, "zone \"%s\" has no partition %d", zone->name, number);
	return &zone->partitions[number];
}

static void
load_placement(Zone *zone, NodeSet nodes)
{
	CatalogScan scan;
	Datum id = Int32GetDatum(zone->id);

	zone->partitions = palloc0(zone->npartitions * sizeof(Partition));
	for (catalog_scan_begin(&scan, CATALOG_REPLICA_BY_ZONE, 1, &id); catalog_scan_next(&scan);)
	{
		Partition *partition = listed_partition(zone, catalog_int(&scan, REPLICA_PARTITION));
		int node = catalog_int(&scan, REPLICA_NODE);
		char *state = catalog_text(&scan, REPLICA_STATE);

		if (node < 0 || node >= MAX_NODES)
			elog(ERROR, "zone \"%s\" has a replica on node %d", zone->name, node);
		if (strcmp(state, "in_sync") == 0)
			partition->copies |= NODE_SET(node);
		if (strcmp(state, "stale") == 0)
			partition->stale |= NODE_SET(node);
		else
			partition->written |= NODE_SET(node);
		partition->since = Max(partition->since, catalog_int64(&scan, REPLICA_SINCE));
		if (DatumGetBool(catalog_datum(&scan, REPLICA_IS_PRIMARY)))
		{
			partition->primary = node;
			zone->primaries |= NODE_SET(node);
		}
		pfree(state);
	}

	for (catalog_scan_begin(&scan, CATALOG_TARGET_BY_ZONE, 1, &id); catalog_scan_next(&scan);)
		listed_partition(zone, catalog_int(&scan, TARGET_PARTITION))->target =
			(Target){catalog_int(&scan, TARGET_PRIMARY), catalog_int64(&scan, TARGET_NODES)};

	zone->everywhere = true;
	for (int i = 0; i < zone->npartitions; i++)
		zone->everywhere &=
			(nodes & ~(zone->partitions[i].copies & zone->partitions[i].target.nodes)) == 0;
}

static const Zone *
find_zone(Generation *gen, int id)
{
	MemoryContext caller;
	CatalogScan scan;
	Datum key = Int32GetDatum(id);
	Zone *zone = NULL;
	ListCell *cell;

	foreach (cell, gen->zones)
		if (((Zone *) lfirst(cell))->id == id)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(gen->memory);
	for (catalog_scan_begin(&scan, CATALOG_ZONE_BY_ID, 1, &key); catalog_scan_next(&scan);)
	{
		zone = palloc0(sizeof(Zone));
		zone->id = id;
		zone->name = catalog_text(&scan, ZONE_NAME);
		zone->npartitions = catalog_int(&scan, ZONE_PARTITIONS);
		zone->replicas = catalog_int(&scan, ZONE_REPLICAS);
		zone->is_default = DatumGetBool(catalog_datum(&scan, ZONE_IS_DEFAULT));
		zone->owner = DatumGetObjectId(catalog_datum(&scan, ZONE_OWNER));
		zone->nodes_filter = catalog_text(&scan, ZONE_NODES_FILTER);
		zone->scale_up = catalog_int(&scan, ZONE_SCALE_UP);
		zone->scale_down = catalog_int(&scan, ZONE_SCALE_DOWN);
	}
	if (!zone)
		elog(ERROR, "zone %d is not in the catalog", id);
	load_placement(zone, gen->cluster.nodes);
	gen->zones = lappend(gen->zones, zone);
	MemoryContextSwitchTo(caller);
	return zone;
}

const Zone *
zone_by_id(int id)
{
	return find_zone(generation_for_placement(), id);
}

List *
zones_all(void)
{
	CatalogScan scan;
	List *zones = NIL;

	for (catalog_scan_begin(&scan, CATALOG_ZONE_BY_ID, 0, NULL); catalog_scan_next(&scan);)
		zones = lappend(zones, unconstify(Zone *, zone_by_id(catalog_int(&scan, ZONE_ID))));
	return zones;
}

const Zone *
zone_by_name(const char *name)
{
	ListCell *cell;

	foreach (cell, zones_all())
		if (strcmp(((Zone *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static Oid
relid_of(int id)
{
	const TableRow *row = id == 0 ? NULL : table_row(id);

	return row ? row->relid : InvalidOid;
}

static void
load_key(Key *key, Oid relid, List *attnums, Oid directory)
{
	key->ncolumns = list_length(attnums);
	key->columns = palloc0(key->ncolumns * sizeof(KeyColumn));
	key->directory = directory;
	for (int i = 0; i < key->ncolumns; i++)
		key_column_init(&key->columns[i], relid, list_nth_int(attnums, i));
}

static void
add_global_index(DistTable *table, const TableRow *directory)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(directory->unique_index));
	GlobalIndex *global;

	/* The running statement has dropped it. */
	if (!HeapTupleIsValid(row))
		return;
	global = palloc(sizeof(GlobalIndex));
	*global = (GlobalIndex){.index = directory->unique_index,
							.directory = directory->relid,
							.deferrable = !((Form_pg_index) GETSTRUCT(row))->indimmediate,
							.is_ready = ((Form_pg_index) GETSTRUCT(row))->indisready,
							.is_key = directory->parent_key != NIL};
	if (((Form_pg_index) GETSTRUCT(row))->indislive)
		table->global_indexes = lappend(table->global_indexes, global);
	ReleaseSysCache(row);

	if (global->is_key)
		load_key(&table->keys[table->nkeys++], table->relid, directory->parent_key,
				 directory->relid);
}

static DistTable *
load_table(Generation *gen, const TableRow *row)
{
	List *dependents = table_rows(CATALOG_TABLE_BY_PARENT, Int32GetDatum(row->id));
	const Zone *zone = find_zone(gen, row->zone);
	Oid parent = relid_of(row->parent);
	Oid directory = relid_of(row->directory);
	Oid top = llast_oid(lcons_oid(row->relid, get_partition_ancestors(row->relid)));
	MemoryContext caller = MemoryContextSwitchTo(gen->memory);
	DistTable *table = palloc0(sizeof(DistTable));
	ListCell *cell;

	table->relid = row->relid;
	table->id = row->id;
	table->zone = zone;
	table->top = top;
	table->is_directory = row->is_directory;
	table->is_partitioned = get_rel_relkind(row->relid) == RELKIND_PARTITIONED_TABLE;
	table->parent = row->is_directory ? InvalidOid : parent;
	table->directory_of = row->is_directory ? parent : InvalidOid;
	table->unique_index = row->unique_index;
	table->row_xmin = row->row_xmin;
	table->keys = palloc((1 + list_length(dependents)) * sizeof(Key));
	load_key(&table->keys[table->nkeys++], row->relid, row->key, directory);

	foreach (cell, dependents)
	{
		TableRow *dependent = lfirst(cell);

		if (!dependent->is_directory &&
			get_rel_relkind(dependent->relid) != RELKIND_PARTITIONED_TABLE)
			table->children = lappend_oid(table->children, dependent->relid);
		else if (dependent->is_directory && !OidIsValid(dependent->unique_index))
			load_key(&table->keys[table->nkeys++], row->relid, dependent->parent_key,
					 dependent->relid);
	}
	table->nplacing_keys = table->nkeys;
	foreach (cell, dependents)
		if (OidIsValid(((TableRow *) lfirst(cell))->unique_index))
			add_global_index(table, lfirst(cell));
	MemoryContextSwitchTo(caller);
	return table;
}

static DistTable *
cached_table(HTAB *map, uint32 key)
{
	TableEntry *entry = hash_search(map, &key, HASH_FIND, NULL);

	return entry ? entry->table : NULL;
}

static void
cache_table(HTAB *map, uint32 key, DistTable *table)
{
	((TableEntry *) hash_search(map, &key, HASH_ENTER, NULL))->table = table;
}

static const DistTable *
find_table(Oid relid)
{
	for (;;)
	{
		Generation *gen = generation_for_placement();
		DistTable *table = cached_table(gen->tables_by_relid, relid);
		List *rows;

		if (likely(table))
			return table;

		/*
		 * DDL may commit while we load, and shell_changed() heeds only relations
		 * that have an entry.  So an empty one is made first, and the loop returns
		 * the table only if its generation has outlasted the load.
		 */
		cache_table(gen->tables_by_relid, relid, NULL);
		rows = table_rows(CATALOG_TABLE_BY_RELID, ObjectIdGetDatum(relid));
		if (rows == NIL)
			return NULL;
		table = load_table(gen, linitial(rows));
		cache_table(gen->tables_by_relid, relid, table);
		cache_table(gen->tables_by_id, table->id, table);
	}
}

bool
relation_is_shell(Oid relid)
{
	HeapTuple tuple;
	Oid method;

	if (relid < FirstNormalObjectId || !OidIsValid(shell_access_method()))
		return false;
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(tuple))
		return false;
	method = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	return method == shell_access_method();
}

const DistTable *
dist_table(Oid relid)
{
	return relation_is_shell(relid) ? find_table(relid) : NULL;
}

/*
 * A node has the row only after the table, and the coordinator has it before it shares that.  Every
 * statement asks, of local tables too, so the answers are kept until the catalog changes.
 */
static bool
partitioned_table_is_distributed(Oid relid)
{
	static Verdict verdicts[KEPT_VERDICTS];
	Verdict *verdict = &verdicts[murmurhash32(relid) % KEPT_VERDICTS];
	uint64 version = catalog_version();

	if (verdict->relid != relid || verdict->version != version)
	{
		bool distributed = object_is_listed_as_shared(RelationRelationId, relid) ||
						   table_rows(CATALOG_TABLE_BY_RELID, ObjectIdGetDatum(relid)) != NIL;

		*verdict = (Verdict){relid, version, distributed};
	}
	return verdict->distributed;
}

bool
relation_is_distributed(Oid relid)
{
	if (relid < FirstNormalObjectId || get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return relation_is_shell(relid);
	return catalog_ready() && partitioned_table_is_distributed(relid);
}

const DistTable *
placed_table(Oid relid)
{
	return relation_is_distributed(relid) ? find_table(relid) : NULL;
}

List *
with_subtables(Oid relid)
{
	return get_rel_relkind(relid) != '\0' ? find_all_inheritors(relid, NoLock, NULL) : NIL;
}

List *
shells_of(Oid relid)
{
	List *shells = with_subtables(relid);
	ListCell *cell;

	foreach (cell, shells)
		if (!relation_is_shell(lfirst_oid(cell)))
			shells = foreach_delete_current(shells, cell);
	return shells;
}

const DistTable *
dist_table_of(Relation rel)
{
	Oid method = rel->rd_rel->relam;

	if (method < FirstNormalObjectId || method != shell_access_method())
		return NULL;
	return find_table(RelationGetRelid(rel));
}

const DistTable *
dist_table_find(int id)
{
	const DistTable *table = cached_table(generation_for_placement()->tables_by_id, id);

	return table ? table : placed_table(relid_of(id));
}

const DistTable *
dist_table_by_id(int id)
{
	const DistTable *table = dist_table_find(id);

	if (!table)
	{
		table_row_await(id);
		table = dist_table_find(id);
	}
	if (!table)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("distributed table with id %d does not exist", id));
	return table;
}

const Key *
dist_table_key(int table_id, int directory_id)
{
	Oid directory = directory_id == 0 ? InvalidOid : dist_table_by_id(directory_id)->relid;
	const DistTable *table = dist_table_by_id(table_id);

	for (int i = 0; i < table->nkeys; i++)
		if (directory_id == 0 || table->keys[i].directory == directory)
			return &table->keys[i];
	elog(ERROR, "table \"%s\" has no key with directory %d", get_rel_name(table->relid),
		 directory_id);
}

List *
dist_tables_all(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, table_rows_all())
	{
		const DistTable *table = dist_table(((TableRow *) lfirst(cell))->relid);

		if (table)
			tables = lappend(tables, unconstify(DistTable *, table));
	}
	return tables;
}

List *
zone_tables(int zone)
{
	List *tables = dist_tables_all();
	ListCell *cell;

	foreach (cell, tables)
		if (((DistTable *) lfirst(cell))->zone->id != zone)
			tables = foreach_delete_current(tables, cell);
	return tables;
}

PG_FUNCTION_INFO_V1(colocate_node_name);

Datum
colocate_node_name(PG_FUNCTION_ARGS)
{
	const Cluster *cluster = cluster_get();

	PG_RETURN_TEXT_P(cstring_to_text(cluster->members[cluster->self].name));
}
