/*
 * table_rebuild.h
 *	  TRUNCATE, REINDEX and CLUSTER, which change leaves but no definition.
 */
#ifndef COLOCATE_TABLE_REBUILD_H
#define COLOCATE_TABLE_REBUILD_H

#include "nodes/pg_list.h"

extern bool is_rebuild(const Node *statement);

/* Before and after the stock statement, which checks the user's rights. */
extern void rebuild_begin(const Node *statement);
extern void rebuild_finish(const Node *statement);

/*
 * New storage makes good an index whose concurrent build failed, but only where
 * the shell gets it.  These note such indexes, and have the other nodes follow.
 */
extern List *invalid_indexes_note(const Node *statement);
extern void invalid_indexes_follow(List *indexes);

#endif
