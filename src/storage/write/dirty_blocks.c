/*
 * dirty_blocks.c
 *	  Notes the blocks that are written in the partition that this server is copying out.
 *
 * A move copies a partition while it is being written, and then copies again the blocks that have
 * changed.  The copier publishes its watch and then reads blocks.  A writer changes a block and
 * then looks for the watch.  With a full barrier between the two steps on each side, either the
 * copier finds the change in the block, or the writer finds the watch and notes the block.  If the
 * writer looked first, it could see no watch and then change a block that has been read, and the
 * new replica would lack that change.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lmgr.h"

#include "base/util/shared_area.h"
#include "storage/write/internal.h"

#define WATCH_LOCK_SUBID 1

#define BLOCK_SET_BITS (BLOCK_SET_WORDS * 64)

typedef struct Watch
{
	Oid database; /* InvalidOid if nothing is watched */
	CopyProgress progress;
	pg_atomic_uint64 words[BLOCK_SET_WORDS];
} Watch;

static Watch *watch;
static bool watching;

static uint32
bit_of(int table, BlockNumber block)
{
	return (murmurhash32(table) + block) % BLOCK_SET_BITS;
}

void
block_set_add(BlockSet *set, int table, BlockNumber block)
{
	uint32 bit = bit_of(table, block);

	set->words[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

BlockNumber
block_set_next(const BlockSet *set, int table, BlockNumber start, BlockNumber end)
{
	uint64 block = start;

	while (block < end)
	{
		uint32 bit = bit_of(table, block);
		uint64 rest = set->words[bit / 64] >> (bit % 64);

		if (rest != 0)
			return Min(block + pg_rightmost_one_pos64(rest), end);
		block += 64 - bit % 64;
	}
	return end;
}

CopyProgress *
dirty_blocks_watch(int zone, int partition)
{
	LockSharedObject(DatabaseRelationId, InvalidOid, WATCH_LOCK_SUBID, ExclusiveLock);
	for (int i = 0; i < BLOCK_SET_WORDS; i++)
		pg_atomic_write_u64(&watch->words[i], 0);
	watch->progress = (CopyProgress){zone, partition};
	watching = true;

	/* A writer that sees the database must see the partition and the cleared words too. */
	pg_write_barrier();
	watch->database = MyDatabaseId;
	pg_memory_barrier();
	return &watch->progress;
}

/*
 * The writer's full barrier is the release of the block's buffer lock.  Its lock on the leaf is
 * what the copier waits for before the last round.
 */
void
dirty_blocks_note(const OpenLeaf *leaf, const ItemPointerData *tid)
{
	uint32 bit;

	Assert(CheckRelationLockedByMe(leaf->rel, RowExclusiveLock, true));
	if (likely(watch->database != MyDatabaseId))
		return;
	pg_read_barrier();
	if (watch->progress.partition != leaf->partition ||
		watch->progress.zone != leaf->table->dist->zone->id)
		return;
	bit = bit_of(leaf->table->dist->id, ItemPointerGetBlockNumber(tid));
	pg_atomic_fetch_or_u64(&watch->words[bit / 64], UINT64CONST(1) << (bit % 64));
}

/*
 * The copier takes a snapshot and then collects, and a writer notes a block and then commits.  So
 * the blocks of every writer that the snapshot shows are collected.
 */
void
dirty_blocks_collect(BlockSet *set)
{
	Assert(watching);
	pg_memory_barrier();
	for (int i = 0; i < BLOCK_SET_WORDS; i++)
		if (pg_atomic_read_u64(&watch->words[i]) != 0)
			set->words[i] |= pg_atomic_exchange_u64(&watch->words[i], 0);
}

bool
copy_progress(CopyProgress *progress)
{
	*progress = watch->progress;
	return watch->database == MyDatabaseId;
}

void
dirty_blocks_unwatch(void)
{
	if (watching)
		watch->database = InvalidOid;
	watching = false;
}

static Size
watch_size(void)
{
	return sizeof(Watch);
}

static void
attach_watch(const char *name, LWLock *lock)
{
	bool found;

	watch = ShmemInitStruct(name, watch_size(), &found);
	if (!found)
	{
		watch->database = InvalidOid;
		for (int i = 0; i < BLOCK_SET_WORDS; i++)
			pg_atomic_init_u64(&watch->words[i], 0);
	}
}

void
dirty_blocks_init(void)
{
	static const SharedArea area = {"colocate dirty blocks", watch_size, attach_watch};

	shared_area_register(&area);
}
