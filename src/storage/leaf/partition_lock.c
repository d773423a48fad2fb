/*
 * partition_lock.c
 *	  Keeps a partition's primary and backups the same while a transaction writes to it.
 *
 * If a move added a backup between a writer's look at the placement and its commit, that backup
 * would miss the writer's rows.  So a writer first takes this lock and then looks, and a move
 * changes the primary or the backups only while it holds the lock exclusively on every node
 * (move/partition_pause.c).  LockDatabaseObject() accepts invalidations once it has the lock, so a
 * writer that has waited sees the new placement.  The writer need lock only on its coordinator.
 *
 * A failover cannot wait for writers.  Those that it overtakes fail in partition_locks_recheck().
 *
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

/*
 * A node's reply tells whether it has the only copy of what it wrote.  But a posted write has no
 * reply, so the coordinator notes that itself.
 */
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

	/*
	 * The waits come first.  They also end when this node has been fenced and taken back, which
	 * undoes what was waited for, and only the check of the epoch notices that.
	 */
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

/* An aborted subtransaction has released the locks that it took, and we do not know which. */
void
partition_locks_abort_level(void)
{
	known_locks = 0;
}
