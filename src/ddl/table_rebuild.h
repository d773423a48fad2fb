/*
 * table_rebuild.h
 *	  TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition.
 */
#ifndef COLOCATE_TABLE_REBUILD_H
#define COLOCATE_TABLE_REBUILD_H

#include "nodes/nodes.h"

extern bool is_rebuild(const Node *statement);

/* Before and after the stock statement, which checks the user's rights. */
extern void rebuild_begin(const Node *statement);
extern void rebuild_finish(const Node *statement);

#endif
