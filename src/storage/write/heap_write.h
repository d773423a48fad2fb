/*
 * heap_write.h
 *	  Writes to a leaf and its indexes, alike on primaries and backups.
 *
 * Each call leaves its garbage in the current memory context.  "suspect" tells
 * whether a deferrable constraint must be checked again.
 */
#ifndef COLOCATE_HEAP_WRITE_H
#define COLOCATE_HEAP_WRITE_H

#include "storage/write/row_op.h"

extern bool leaf_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid);
extern void leaf_insert_many(OpenLeaf *leaf, TupleTableSlot **rows, int count, CommandId cid);

/*
 * Inserts rows into their partitions' leaves.  Their indexes are checked in the
 * rows' order, so the first row at fault is reported.  "lines" may be NULL.
 */
extern void leaves_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions,
						  const CopyLine *lines, int count, CommandId cid);

/* Finds a row that conflicts with the op's in one of its indexes, once its writers have ended. */
extern bool leaf_find_conflict(OpenLeaf *leaf, const RowOp *op, ItemPointer conflict);

/* Whether another row has unique values that an update is about to give its own. */
extern bool leaf_update_would_conflict(OpenLeaf *leaf, const RowOp *op);

/* Returns false, and the row that is in the way, if one of the op's indexes has a conflict. */
extern bool leaf_insert_unless_conflict(OpenLeaf *leaf, const RowOp *op, bool *suspect,
										ItemPointer conflict);

/* Both expect the old row in leaf->found, and fill in status, failure, mode and suspect. */
extern void leaf_update(OpenLeaf *leaf, const RowOp *op, RowResult *result);
extern void leaf_delete(OpenLeaf *leaf, const RowOp *op, RowResult *result);

/* Checks the row in leaf->found, whose index entry points at "root".  NIL is the only index. */
extern void leaf_recheck(OpenLeaf *leaf, ItemPointerData root, List *shell_indexes);

/*
 * Carries out the unanswered inserts that start at the cursor, in one batch
 * per leaf, and stops before any other record.  Returns whether there were any.
 */
extern bool leaves_insert_records(StringInfo in);

#endif
