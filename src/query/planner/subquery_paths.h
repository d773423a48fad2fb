/*
 * subquery_paths.h
 *	  Remote rels of the relations that are neither tables nor joins.
 */
#ifndef COLOCATE_SUBQUERY_PATHS_H
#define COLOCATE_SUBQUERY_PATHS_H

#include "query/planner/remote_rel.h"

extern void subquery_set_paths(PlannerInfo *root, RelOptInfo *rel);
extern void append_set_paths(PlannerInfo *root, RelOptInfo *rel);

/* For VALUES and functions, which any node can evaluate; NULL for anything else. */
extern RemoteRels *constant_remote_rels(PlannerInfo *root, RelOptInfo *rel);

#endif
