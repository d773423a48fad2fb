/*
 * leaf_scan.h
 *	  Pointing PostgreSQL's scan nodes, which were set up on a shell, at a leaf.
 */
#ifndef COLOCATE_LEAF_SCAN_H
#define COLOCATE_LEAF_SCAN_H

#include "nodes/execnodes.h"

/* The scans of tables in a tree, apart from those that a partition loop in it looks after. */
extern List *leaf_scans_find(PlanState *tree);

/* The caller rescans the tree afterwards. */
extern void leaf_scans_point(List *scans, int partition);

/* Called once the tree has been ended. */
extern void leaf_scans_close(List *scans);

/* The function that turns a leaf's TID into a global one. */
extern Oid global_tid_function(void);

#endif
