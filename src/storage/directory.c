/*
 * directory.c
 *	  Reads directories, and remembers what they said.
 *
 * The hints are one array in shared memory.  A word holds a partition and
 * most bits of a value's hash, and a newer value simply takes its place.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "storage/directory_entry.h"
#include "storage/leaf.h"
#include "storage/row_search.h"

#define HINT_BITS 20
#define HINT_COUNT (1 << HINT_BITS)
#define PARTITION_MASK ((uint64) MAX_PARTITIONS - 1)

static pg_atomic_uint64 *hints;
static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

/* The answers of a lookup, whose values are only those without NULLs. */
typedef struct Lookup
{
	const Key *key;
	KeyValue *values;
	int **answers;
} Lookup;

static void
hints_request(void)
{
	if (next_shmem_request)
		next_shmem_request();
	RequestAddinShmemSpace(HINT_COUNT * sizeof(pg_atomic_uint64));
}

static void
hints_startup(void)
{
	bool found;

	if (next_shmem_startup)
		next_shmem_startup();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	hints = ShmemInitStruct("colocate hints", HINT_COUNT * sizeof(pg_atomic_uint64), &found);
	for (int i = 0; !found && i < HINT_COUNT; i++)
		pg_atomic_init_u64(&hints[i], 0);
	LWLockRelease(AddinShmemInitLock);
}

void
directory_init(void)
{
	next_shmem_request = shmem_request_hook;
	shmem_request_hook = hints_request;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = hints_startup;
	row_search_init();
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

int
directory_hint(const Key *key, const KeyValue *value)
{
	uint64 tag;
	uint64 hint;

	if (key_value_has_null(key, value))
		return -1;
	tag = hint_tag(key, key_value_hash(key, value));
	hint = pg_atomic_read_u64(hint_slot(tag));
	if ((hint & ~PARTITION_MASK) != tag ||
		(hint & PARTITION_MASK) >= dist_table(key->directory)->zone->npartitions)
		return -1;
	return hint & PARTITION_MASK;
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

static void
lookup_under_cut(const DistTable *table, const Key *key, const KeyValue *values, int count,
				 Cut *cut, int *partitions)
{
	const DistTable *directory = dist_table(key->directory);
	Lookup lookup = {key, palloc(count * sizeof(KeyValue)), palloc(count * sizeof(int *))};
	int *homes = palloc(count * sizeof(int));
	RowSearch search = {.purpose = SEARCH_READ,
						.table = directory,
						.key = &directory->keys[0],
						.values = lookup.values,
						.partitions = homes,
						.cut = cut,
						.visit = note_entry,
						.arg = &lookup};

	for (int i = 0; i < count; i++)
	{
		partitions[i] = key_value_partition(table, key, &values[i]);
		if (key_value_has_null(key, &values[i]))
			continue;
		lookup.values[search.count] = values[i];
		lookup.answers[search.count] = &partitions[i];
		homes[search.count++] = partitions[i];
	}

	for (int i = 0; i < search.count; i++)
		cut_ensure(cut, NODE_SET(directory->zone->partitions[homes[i]].primary));
	row_search(&search);
}

void
directory_lookup(const DistTable *table, const Key *key, const KeyValue *values, int count,
				 Cut *cut, int *partitions)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate lookup", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Snapshot latest = cut ? NULL : RegisterSnapshot(GetLatestSnapshot());

	lookup_under_cut(table, key, values, count, cut ? cut : cut_for(latest, true), partitions);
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
