/*
 * partition_lock.h
 *	  Keeps a partition's primary and backups the same while a transaction writes to it.
 */
#ifndef COLOCATE_PARTITION_LOCK_H
#define COLOCATE_PARTITION_LOCK_H

#include "nodes/bitmapset.h"
#include "storage/lock.h"
#include "storage/lockdefs.h"

#include "base/catalog/catalog_cache.h"

/*
 * Come before any use of a primary as such, and give the placement that holds
 * until the transaction ends.  One that was looked up earlier may be out of date.
 */
extern const Partition *partition_for_writes(int zone, int partition);
extern const Zone *partitions_lock(int zone, const Bitmapset *partitions);

extern bool is_partition_lock(const LOCKTAG *tag);

/* The lock itself, on this node alone.  Writers take it in RowExclusiveLock mode. */
extern void partition_lock(int zone, int partition, LOCKMODE mode);
extern void partition_unlock(int zone, int partition, LOCKMODE mode);

/* Before the commit: raises an error if a failover has overtaken the placement that was locked. */
extern void partition_locks_recheck(void);
extern void partition_locks_abort_level(void);
extern void partition_locks_reset(void);

#endif
