/*
 * internal.h
 *	  What the files of leaf/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_LEAF_INTERNAL_H
#define COLOCATE_LEAF_INTERNAL_H

#include "catalog/objectaccess.h"

#include "storage/leaf/leaf.h"

/* --- empty_index.c */

extern void empty_btree_write(Relation index);

extern void empty_index_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);

/* --- leaf.c */

extern char *leaf_schema_name(Oid user_schema, int partition);

/* A copy of a relation's row in pg_class. */
extern HeapTuple class_row(Oid relid);
#define class_form(row) ((Form_pg_class) GETSTRUCT(row))

/* --- leaf_columns.c */

/* Adds the columns that the leaf lacks, and mends the others. */
extern void leaf_columns_reconcile(Oid leaf, Relation shell);

/* Before the commit: gives those shells the missing values that their leaves still have. */
extern void missing_values_restore(void);
extern void missing_values_reset(void);

/* --- leaf_index.c */

/* Makes the clone of a shell's index on one leaf. */
extern void leaf_index_create(Oid index, Oid leaf, bool concurrently);

/*
 * A shell's index is ready only while its clones are complete and enforced.  Writers use it then,
 * even if it is invalid, so a new leaf needs a clone.
 */
extern bool index_is_ready(Oid index);

/* --- sole_copy.c */

extern void sole_copy_init(void);

/* --- partition_lock.c */

/* Before the commit: raises an error if a failover has overtaken the placement that was locked. */
extern void partition_locks_recheck(void);
extern void partition_locks_abort_level(void);
extern void partition_locks_reset(void);

#endif
