/*
 * maintenance.h
 *	  VACUUM, ANALYZE, and the planner's idea of a table's size.
 *
 * maintenance.c takes the distributed tables out of a statement.  vacuum_leaves.c has every node
 * vacuum its leaves, after vacuum_chains.c has cleared out the directories.  stats.c draws one
 * sample from all partitions (stats_sample.c), from which each node computes the shell's statistics
 * (stats_columns.c), and stats_auto.c starts that when autovacuum would.  Between two analyses,
 * stats_size.c estimates a table's size from this node's leaves.
 */
#ifndef COLOCATE_MAINTENANCE_H
#define COLOCATE_MAINTENANCE_H

#include "nodes/nodes.h"
#include "storage/lockdefs.h"

#include "base/catalog/catalog.h"

/* --- maintenance_lock.c: Locks a table on several nodes for VACUUM, ANALYZE or a check. */

/*
 * The locks last to the end of the transaction.  Returns NULL, and holds
 * none, if the table has been dropped or if "options" has VACOPT_SKIP_LOCKED
 * and a lock is not free.
 */
extern const DistTable *maintenance_lock(int table_id, NodeSet nodes, LOCKMODE mode,
										 bits32 options);

extern void maintenance_unlock(int table_id, NodeSet nodes, LOCKMODE mode);

/* --- stats_size.c
 * How large a distributed table was when last measured, and is likely to be now.
 */

typedef struct RelationSize
{
	double pages;
	double tuples;
	double all_visible; /* pages */
} RelationSize;

/* What the planner is told. */
extern RelationSize size_estimate(const DistTable *table);

/* Follows every utility statement, since building an index tells pg_class that a shell is empty. */
extern void size_restore_after(Node *stmt);

#endif
