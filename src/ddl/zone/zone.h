/*
 * zone.h
 *	  Zones, and where their partitions belong.
 *
 * zone_ddl.c stores a zone with the options that zone_options.c has checked.  zone_target.c gives
 * each partition a target among the nodes that pass the zone's filter.  No rows are copied here.
 */
#ifndef COLOCATE_ZONE_H
#define COLOCATE_ZONE_H

#include "base/catalog/catalog.h"

/* --- node_filter.c: Which nodes a zone's filter admits, by their attributes. */

/* The members that pass.  Raises an error, which names the zone, if the filter is invalid. */
extern NodeSet node_filter_matches(const char *filter, const char *zone_name);

/* --- storage_profile.c: Ignite's storage profiles, which are tablespaces here. */

/* The profile that stands for the database's default tablespace. */
#define DEFAULT_PROFILE "default"

/*
 * Puts a table that is still local in the tablespace of one of the zone's
 * profiles.  NULL means the first, unless the table has a tablespace already.
 */
extern void storage_profile_apply(Oid relid, const Zone *zone, const char *profile);

/* --- zone_options.c: The values of a zone's options. */

/* What is not given is zero or NULL. */
typedef struct ZoneOptions
{
	int partitions;
	int replicas;
	const char *storage_profiles; /* separated by commas */
	const char *nodes_filter;
	const char *scale_up; /* seconds, in digits, since zero is a value */
	const char *scale_down;
} ZoneOptions;

/* Refuses an invalid value, and gives a NOTICE for what means nothing here. */
extern void zone_option_set(ZoneOptions *options, const char *name, const char *value);

/* --- zone_ddl.c: Creates, alters and drops zones. */

/* Raises an error if there is no such zone. */
extern const Zone *zone_named(const char *name);

extern const Zone *zone_default(void);

/* The zone shared by tables that ask for these numbers.  The caller holds the DDL lock. */
extern const Zone *zone_implicit(ZoneOptions options);

/*
 * Creates a zone with exactly these options, or gives them to one that has no
 * tables.  The caller holds the DDL lock.
 */
extern void zone_define(const char *name, ZoneOptions options, const char *owner);

extern void zone_set_default(const char *name, bool if_exists);

/* --- zone_target.c
 * Decides where a zone's partitions belong.  The rebalancer then moves them there.
 *
 * Whoever writes holds the DDL lock on cluster->nodes, and writes to those.
 */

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
