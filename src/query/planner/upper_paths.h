/*
 * upper_paths.h
 *	  Moving the steps above a query's joins to the nodes.
 */
#ifndef COLOCATE_UPPER_PATHS_H
#define COLOCATE_UPPER_PATHS_H

#include "nodes/pathnodes.h"

/* Rewrites the paths of a query's final relation. */
extern void upper_rewrite_paths(PlannerInfo *root, RelOptInfo *final);

#endif
