/*
 * hidden_objects.h
 *	  Leaves and directories are left out of what queries find in PostgreSQL's catalogs.
 */
#ifndef COLOCATE_HIDDEN_OBJECTS_H
#define COLOCATE_HIDDEN_OBJECTS_H

#include "nodes/pathnodes.h"

/* colocate.show_leaves */
extern bool show_leaves;

extern void hidden_objects_init(void);

/* Called for each table of a query, before the planner has placed any condition. */
extern void hidden_objects_filter(PlannerInfo *root, Oid relid, const RelOptInfo *rel);

#endif
