/*
 * shuffle_paths.h
 *	  Sending a fragment's rows to other nodes, where a larger fragment goes on with them.
 */
#ifndef COLOCATE_SHUFFLE_PATHS_H
#define COLOCATE_SHUFFLE_PATHS_H

#include "query/planner/remote_paths.h"

/* Fewer rows than this are gathered before a shuffle would have begun. */
#define MIN_SHUFFLED_ROWS 5000

extern void shuffle_paths_init(void);

/* Whether a shuffle of about so many rows is worth planning in this query. */
extern bool may_shuffle(PlannerInfo *root, double rows);

/* Whether a plan with a shuffle wins whatever it costs. */
extern bool must_shuffle(void);

/* The key by which values can be hashed on any node, or NULL.  Each value gives its own family. */
extern const Key *key_for_values(List *values);

/* The fragment's rows in the partitions that a key's values hash to. */
extern Fragment fragment_rehash(PlannerInfo *root, RelOptInfo *rel, const Fragment *source,
								const Zone *zone, const Key *key, List *values);

/* The fragment's rows on every one of so many nodes. */
extern Fragment fragment_broadcast(PlannerInfo *root, RelOptInfo *rel, const Fragment *source,
								   int nodes);

#endif
