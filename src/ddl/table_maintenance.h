/*
 * table_maintenance.h
 *	  TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition.
 */
#ifndef COLOCATE_TABLE_MAINTENANCE_H
#define COLOCATE_TABLE_MAINTENANCE_H

#include "nodes/nodes.h"

extern bool is_maintenance(const Node *statement);

/* Before and after the stock statement, which checks the user's rights. */
extern void maintenance_begin(const Node *statement);
extern void maintenance_finish(const Node *statement);

#endif
