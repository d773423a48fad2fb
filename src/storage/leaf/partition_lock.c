/*
 * partition_lock.c
 *	  Keeps a partition's primary and backups the same while a transaction writes to it.
 *
 * A writer locks the partition on its coordinator alone, and looks up the
 * placement afterwards.  So it may wait for a move, but is never misled by one.
 * Partitions share a few locks, since a thousand would fill the lock table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"

#include "storage/leaf/internal.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"

#define LOCKS_PER_ZONE 32

/* Some of the locks that are held, which spares a lookup for each row. */
static int known_zone;
static uint32 known_locks;

static bool holds_any;

void
partition_lock(int zone, int partition, LOCKMODE mode)
{
	LockDatabaseObject(catalog_relid(CATALOG_ZONE), zone, partition % LOCKS_PER_ZONE, mode);
}

bool
is_partition_lock(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_OBJECT &&
		   tag->locktag_field2 == catalog_relid(CATALOG_ZONE);
}

void
partition_unlock(int zone, int partition, LOCKMODE mode)
{
	UnlockDatabaseObject(catalog_relid(CATALOG_ZONE), zone, partition % LOCKS_PER_ZONE, mode);
}

static void
lock_for_writes(int zone, int partition)
{
	uint32 bit = (uint32) 1 << (partition % LOCKS_PER_ZONE);

	if (likely(zone == known_zone && (known_locks & bit) != 0) || serving_link())
		return;
	if (!holds_any)
		standing_check();
	partition_lock(zone, partition, RowExclusiveLock);
	known_locks = (zone == known_zone ? known_locks : 0) | bit;
	known_zone = zone;
	holds_any = true;
}

/* Writes that are posted get no reply in which their node could say so. */
static const Partition *
note_if_sole(const Partition *partition)
{
	if (node_set_size(partition->written) == 1 && !serving_link())
		write_facts.sole |= partition->written & ~NODE_SET(cluster_get()->self);
	return partition;
}

const Partition *
partition_for_writes(int zone, int partition)
{
	lock_for_writes(zone, partition);
	return note_if_sole(&zone_by_id(zone)->partitions[partition]);
}

const Zone *
partitions_lock(int zone, const Bitmapset *partitions)
{
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
		(void) partition_for_writes(zone, partition);
	return zone_by_id(zone);
}

void
partition_locks_recheck(void)
{
	if (!holds_any)
		return;

	/* A wait may also end because this node has been fenced and taken back. */
	exposure_await_placement();
	exposure_await_locked();
	epoch_recheck();
}

void
partition_locks_reset(void)
{
	known_locks = 0;
	holds_any = false;
}

void
partition_locks_abort_level(void)
{
	known_locks = 0;
}
