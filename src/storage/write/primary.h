/*
 * primary.h
 *	  Row operations on the partitions that this node leads.
 */
#ifndef COLOCATE_PRIMARY_H
#define COLOCATE_PRIMARY_H

#include "storage/write/row_op.h"

extern void primary_init(void);

/* The op's snapshot is one of this node's.  The result's tuple is in the current context. */
extern void primary_run(const RowOp *op, RowResult *result);

/* The same for a caller that has promised success.  Locking a chain's entry needs an answer. */
extern void primary_run_unanswered(const RowOp *op);

/* "lines" may be NULL. */
extern void primary_insert_many(OpenTable *table, TupleTableSlot **rows, const int *partitions,
								const CopyLine *lines, int count, CommandId cid);

/* Called as a transaction ends. */
extern void primary_release_conflict(void);

#endif
