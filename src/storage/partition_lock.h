/*
 * partition_lock.h
 *	  Keeps a partition's primary and backups the same while a transaction writes to it.
 */
#ifndef COLOCATE_PARTITION_LOCK_H
#define COLOCATE_PARTITION_LOCK_H

#include "nodes/bitmapset.h"
#include "storage/lock.h"

#include "catalog/catalog_cache.h"

extern void partition_lock_init(void);

/*
 * Come before any use of a primary as such, and give the placement that holds
 * until the transaction ends.  One that was looked up earlier may be out of date.
 */
extern const Partition *partition_for_writes(int zone, int partition);
extern const Zone *partitions_lock(int zone, const Bitmapset *partitions);

/*
 * Waits for the partition's writers on all nodes, and holds back new ones until
 * the transaction ends.  Then "go_on", unless it is NULL, has the last word.
 * Returns false, having let go again, if that is no or if the wait is too long.
 * The patience grows with "attempt", but no writer is held back for long.
 */
extern bool partition_pause(int zone, int partition, int attempt, bool (*go_on)(void *), void *arg);

/* Lets the writers go on before the transaction ends. */
extern void partition_resume(int zone, int partition);

extern bool is_partition_lock(const LOCKTAG *tag);

#endif
