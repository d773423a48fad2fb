/*
 * maintenance.h
 *	  `VACUUM, ANALYZE, and the planner's idea of a table's size.
 */
#ifndef COLOCATE_MAINTENANCE_H
#define COLOCATE_MAINTENANCE_H

#include "catalog/objectaccess.h"
#include "nodes/pathnodes.h"
#include "storage/lockdefs.h"

#include "base/catalog/catalog.h"

/* --- maintenance_lock.c: Locks a table on several nodes for VACUUM, ANALYZE or a check. */

extern void maintenance_lock_init(void);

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

typedef struct IndexSize
{
	Oid oid;
	RelationSize size;
} IndexSize;

/* What the planner is told. */
extern RelationSize size_estimate(const DistTable *table);

/* Adds the present size of a leaf, or of a leaf's index. */
extern void size_add_clone(Oid relid, RelationSize *size);

/*
 * Records the whole table's size on this node, in pg_class too.  The shell is
 * locked against VACUUM.  "analyzed" restarts the count of changes.
 */
extern void size_store(const DistTable *table, Relation shell, const RelationSize *size,
					   List *indexes, bool analyzed);

/* Follows every utility statement, since building an index tells pg_class that a shell is empty. */
extern void size_restore_after(Node *stmt);

/* The rows changed in this node's primaries since the last analysis, if it knows of one. */
extern int64 changes_since_analysis(const DistTable *table, bool *analyzed);

/* For hooks.c. */
extern void size_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);
extern void size_supply(Oid relid, bool inhparent, RelOptInfo *rel);

#endif
