/*
 * join_paths.h
 *	  Joins that run on the nodes.
 */
#ifndef COLOCATE_JOIN_PATHS_H
#define COLOCATE_JOIN_PATHS_H

#include "nodes/pathnodes.h"

/* Called for each way to make a join of two relations, after PostgreSQL has added its paths. */
extern void join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
						   JoinType type, JoinPathExtraData *extra);

#endif
