/*
 * directory.c
 *	  Reads directories, and remembers what they said as hints.
 *
 * The hints are one array in shared memory.  A word holds a partition and most bits of a value's
 * hash, and a newer value simply takes its place.  They need no lock, no invalidation and no
 * undoing at a rollback, because nobody trusts a hint before finding a row with the value in that
 * partition.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/shared_area.h"
#include "storage/directory/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

#define HINT_BITS 20
#define HINT_COUNT (1 << HINT_BITS)
#define PARTITION_MASK ((uint64) MAX_PARTITIONS - 1)

static pg_atomic_uint64 *hints;

/* The answers of a lookup, whose values are only those without NULLs. */
typedef struct Lookup
{
	const Key *key;
	const KeyValue *values;
	int **answers;
} Lookup;

static Size
hints_size(void)
{
	return HINT_COUNT * sizeof(pg_atomic_uint64);
}

static void
attach_hints(const char *name, LWLock *lock)
{
	bool found;

	hints = ShmemInitStruct(name, hints_size(), &found);
	for (int i = 0; !found && i < HINT_COUNT; i++)
		pg_atomic_init_u64(&hints[i], 0);
}

void
directory_init(void)
{
	static const SharedArea area = {"colocate hints", hints_size, attach_hints};

	shared_area_register(&area);
}

static uint64
hint_tag(const Key *key, uint64 hash)
{
	return (hash ^ hash_bytes_uint32_extended(key->directory, MyDatabaseId)) & ~PARTITION_MASK;
}

#define hint_slot(tag) (&hints[(tag) >> (64 - HINT_BITS)])

void
directory_hint_set(const Key *key, uint64 hash, int partition)
{
	uint64 tag = hint_tag(key, hash);

	pg_atomic_write_u64(hint_slot(tag), tag | partition);
}

static void
note_entry(const FoundRow *found, void *arg)
{
	Lookup *lookup = arg;
	int partition = entry_partition(found->row);

	*lookup->answers[found->position] = partition;
	directory_hint_set(lookup->key, key_value_hash(lookup->key, &lookup->values[found->position]),
					   partition);
}

int
directory_last_seen(const Key *key, const KeyValue *value)
{
	uint64 tag = hint_tag(key, key_value_hash(key, value));
	uint64 hint = pg_atomic_read_u64(hint_slot(tag));

	if ((hint & ~PARTITION_MASK) != tag ||
		(hint & PARTITION_MASK) >= dist_table(key->directory)->zone->npartitions)
		return -1;
	return hint & PARTITION_MASK;
}

int
directory_hint(const Key *key, const KeyValue *value)
{
	const DistTable *directory = dist_table(key->directory);
	int partition;
	int *answer = &partition;
	int home;

	if (key_value_has_null(key, value))
		return -1;
	partition = directory_last_seen(key, value);
	if (partition >= 0)
		return partition;

	home = hash_partition(directory->zone, key_value_hash(key, value));
	row_search(&(RowSearch){.purpose = SEARCH_READ,
							.table = directory,
							.key = &directory->keys[0],
							.count = 1,
							.values = value,
							.partitions = &home,
							.visit = note_entry,
							.arg = &(Lookup){key, value, &answer}});
	return partition;
}

static void
note_row(const FoundRow *found, void *arg)
{
	ItemPointerData local;

	*((Lookup *) arg)->answers[found->position] = global_tid_split(&found->tid, &local);
}

/* If we have made it ourselves, only a snapshot from the transaction's start is older. */
bool
directory_is_newer(const DistTable *directory, Snapshot snapshot)
{
	if (TransactionIdIsCurrentTransactionId(directory->row_xmin))
		return IsolationUsesXactSnapshot();
	return XidInMVCCSnapshot(directory->row_xmin, snapshot);
}

static void
search_every_partition(RowSearch search, const DistTable *table, const Key *key)
{
	int *partitions = palloc(search.count * sizeof(int));

	search.table = table;
	search.key = key;
	search.partitions = partitions;
	search.visit = note_row;
	cut_ensure(search.cut);
	for (int partition = 0; partition < table->zone->npartitions; partition++)
	{
		for (int i = 0; i < search.count; i++)
			partitions[i] = partition;
		row_search(&search);
	}
}

static void
lookup_under_cut(const DistTable *table, const Key *key, const KeyValue *values, int count,
				 Cut *cut, int *partitions)
{
	const DistTable *directory = dist_table(key->directory);
	KeyValue *wanted = palloc(count * sizeof(KeyValue));
	Lookup lookup = {key, wanted, palloc(count * sizeof(int *))};
	int *homes = palloc(count * sizeof(int));
	RowSearch search = {.purpose = SEARCH_READ,
						.table = directory,
						.key = &directory->keys[0],
						.values = wanted,
						.partitions = homes,
						.cut = cut,
						.visit = note_entry,
						.arg = &lookup};

	for (int i = 0; i < count; i++)
	{
		partitions[i] = key_value_partition(table, key, &values[i]);
		if (key_value_has_null(key, &values[i]))
			continue;
		wanted[search.count] = values[i];
		lookup.answers[search.count] = &partitions[i];
		homes[search.count++] = partitions[i];
	}

	if (search.count > 0)
		cut_ensure(cut);
	row_search(&search);

	/* A cut that is older than the directory shows the table's rows, but not their entries. */
	if (table->relid == directory->directory_of &&
		directory_is_newer(directory, cut_snapshot_here(cut)))
		search_every_partition(search, table, key);
}

void
directory_lookup(const DistTable *table, const Key *key, const KeyValue *values, int count,
				 Cut *cut, int *partitions)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate lookup", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Snapshot latest = NULL;

	if (cut == NULL)
	{
		latest = RegisterSnapshot(GetLatestSnapshot());
		cut = cut_for(latest, true);
	}
	lookup_under_cut(table, key, values, count, cut, partitions);
	UnregisterSnapshot(latest);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static bool
stop_at_first(TupleTableSlot *row, int position, void *arg)
{
	return false;
}

bool
leaf_has_key(const DistTable *table, int partition, const Key *key, const KeyValue *value,
			 Snapshot snapshot)
{
	Relation leaf;
	bool found;

	if (key_value_has_null(key, value))
		return false;
	leaf = leaf_open(table, partition, AccessShareLock);
	found = !key_search(leaf, key, value, 1, snapshot, stop_at_first, NULL);
	table_close(leaf, NoLock);
	return found;
}

List *
chain_members(const DistTable *directory)
{
	const DistTable *parent = dist_table(directory->directory_of);
	List *members;
	ListCell *cell;

	if (parent == NULL)
		return NIL;

	members = list_make1(unconstify(DistTable *, parent));
	foreach (cell, parent->children)
	{
		const DistTable *child = dist_table(lfirst_oid(cell));

		if (child != NULL && child->keys[0].directory == directory->relid)
			members = lappend(members, unconstify(DistTable *, child));
	}
	return members;
}

List *
chain_directories(const DistTable *table)
{
	List *ids = NIL;

	for (int i = 0; i < table->nplacing_keys; i++)
		if (OidIsValid(table->keys[i].directory))
			ids = lappend_int(ids, dist_table(table->keys[i].directory)->id);
	return ids;
}
