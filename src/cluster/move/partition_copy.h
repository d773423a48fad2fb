/*
 * partition_copy.h
 *	  Makes a replica of a partition that is being written.
 */
#ifndef COLOCATE_PARTITION_COPY_H
#define COLOCATE_PARTITION_COPY_H

#include "base/catalog/catalog_cache.h"

extern void partition_copy_init(void);

/*
 * Gives a node the rows of all the zone's tables, at no more than that many kB a
 * second unless it is zero.  Then the partition's writers are held back until the
 * transaction ends, so the caller lists the replica and commits at once.
 */
extern void partition_copy(const Zone *zone, int partition, int receiver, int rate);

#endif
