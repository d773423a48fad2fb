/*
 * rows.h
 *	  The access method's operations on single rows.
 */
#ifndef COLOCATE_ROWS_H
#define COLOCATE_ROWS_H

#include "storage/row_op.h"

extern void rows_set_methods(TableAmRoutine *methods);

/* For a row with this global TID. */
extern RowOp row_op_at(RowOpKind kind, OpenTable *table, const ItemPointerData *tid, CommandId cid);
extern bool row_is_remote(const OpenTable *table, const ItemPointerData *tid);

/* Gives a result's tuple the system columns that the executor expects, and returns it. */
extern HeapTuple row_of_result(const RowResult *result);

/* Copies a tuple into one of the shell's slots, along with its global TID. */
extern void row_store(Relation shell, HeapTuple tuple, TupleTableSlot *slot);

/* For a deferred check.  The first changes the TID if the row has moved with its parent. */
extern bool row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot,
							  TupleTableSlot *slot);
extern void row_recheck(Relation shell, ItemPointerData tid, Oid index);

#endif
