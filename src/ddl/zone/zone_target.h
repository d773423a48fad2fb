/*
 * zone_target.h
 *	  Decides where a zone's partitions belong.  The rebalancer then moves them there.
 *
 * Whoever writes holds the DDL lock on cluster->nodes, and writes to those.
 */
#ifndef COLOCATE_ZONE_TARGET_H
#define COLOCATE_ZONE_TARGET_H

#include "base/catalog/catalog_cache.h"

/* The members that pass its filter and are neither fenced nor leaving.  There may be none. */
extern NodeSet zone_eligible_nodes(const Zone *zone);

/* Whether it has no tables. */
extern bool zone_is_empty(const Zone *zone);

/*
 * A target for each partition: an even spread over the eligible nodes, which
 * takes the fewest new copies.  If the present targets are even, they are
 * returned.  A partition without a copy on cluster->nodes keeps its target.
 * A zone without tables has nothing to copy, and is spread afresh unless it is
 * even.  Raises an error if no node is eligible.
 */
extern Target *zone_plan(const Zone *zone);

extern void zone_target_write(const Zone *zone, int partition, Target target);

/* Writes the whole of zone_plan().  A zone without tables gets its replicas at once. */
extern void zone_retarget(const Zone *zone);

/*
 * Whether a timer has run out, or a zone with REPLICAS ALL is not yet meant for
 * every eligible node, and the zone's targets would change.  Cheap if not.
 */
extern bool zone_scaling_is_due(const Zone *zone);

/* Changes the targets for that reason. */
extern void zone_scale(const Zone *zone);

#endif
