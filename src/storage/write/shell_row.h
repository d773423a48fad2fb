/*
 * shell_row.h
 *	  Between the rows and global TIDs of a shell, and operations on its primaries.
 */
#ifndef COLOCATE_SHELL_ROW_H
#define COLOCATE_SHELL_ROW_H

#include "storage/write/row_cache.h"

/* For a row with this global TID. */
extern RowOp row_op_at(RowOpKind kind, OpenTable *table, const ItemPointerData *tid, CommandId cid);
extern bool row_is_remote(const OpenTable *table, const ItemPointerData *tid);

/* Gives a result's tuple the system columns that the executor expects, and returns it. */
extern HeapTuple row_of_result(const RowResult *result);

/* Copies a tuple into one of the shell's slots, along with its global TID. */
extern void row_store(Relation shell, HeapTuple tuple, TupleTableSlot *slot);

/* Gives a tuple the system columns of a result, with this xmin. */
extern void row_stamp(HeapTuple tuple, const RowResult *result, TransactionId xmin);

/* Hands over the tuple of a result, if it has one.  Returns its cache entry, if any. */
extern CachedRow *row_result_store(OpenTable *table, RowResult *result, TupleTableSlot *slot);
extern TM_Result row_result_status(const RowResult *result, TM_FailureData *failure);

#endif
