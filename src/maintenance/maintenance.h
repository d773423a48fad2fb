/*
 * maintenance.h
 *	  VACUUM and ANALYZE of distributed tables, and the planner's idea of their size.
 */
#ifndef COLOCATE_MAINTENANCE_H
#define COLOCATE_MAINTENANCE_H

#include "nodes/nodes.h"

extern void maintenance_init(void);

/* Follows every utility statement, since building an index tells pg_class that a shell is empty. */
extern void restore_sizes(Node *stmt);

#endif
