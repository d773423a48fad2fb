/*
 * table_paths.h
 *	  The paths of a distributed table.
 */
#ifndef COLOCATE_TABLE_PATHS_H
#define COLOCATE_TABLE_PATHS_H

#include "query/planner/distribution.h"

/* Called as the planner first meets the table. */
extern void table_prepare(PlannerInfo *root, RelOptInfo *rel);

/* Replaces the paths that PostgreSQL made, which would scan the shell. */
extern void table_set_paths(PlannerInfo *root, RelOptInfo *rel, const DistTable *table);

#endif
