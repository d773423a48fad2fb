/*
 * inserts.h
 *	  Takes new rows to their partitions.
 */
#ifndef COLOCATE_INSERTS_H
#define COLOCATE_INSERTS_H

#include "storage/write/row_op.h"

/* The partitions in which rows belong.  Chained rows keep them for the transaction. */
extern void rows_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
					   int *partitions);

/* With "results", it waits for them.  "lines" is NULL unless the rows come from COPY. */
extern void rows_insert(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
						CommandId cid, RowResult *results);

/*
 * Keeps a row for a later batch.  One that an update took from another
 * partition waits for inserts_release(), so that it does not collide with a
 * row that the same statement is yet to take away.
 */
extern void insert_postpone(OpenTable *table, TupleTableSlot *row, const CopyLine *line,
							CommandId cid, ItemPointer moved_from);

/* The same for the new row of an update that may have given way. */
extern void restore_postpone(const RowOp *update);
extern void inserts_release(void);

#endif
