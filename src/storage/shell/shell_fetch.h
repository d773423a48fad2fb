/*
 * shell_fetch.h
 *	  The access method's fetches of single rows, and the checks that start from a row.
 */
#ifndef COLOCATE_SHELL_FETCH_H
#define COLOCATE_SHELL_FETCH_H

#include "storage/write/row_op.h"

extern void shell_fetch_set_methods(TableAmRoutine *methods);

/* The row at a TID, whether or not it is visible.  Valid until the next call. */
extern TupleTableSlot *row_version_at(OpenTable *table, ItemPointer tid);

/* The xmin that a row has on its node, given the one that the access method has shown. */
extern TransactionId row_stored_xmin(Relation shell, ItemPointer tid, TransactionId shown);

/* For a deferred check.  The first changes the TID if the row has moved with its parent. */
extern bool row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot,
							  TupleTableSlot *slot);
extern void row_recheck(Relation shell, ItemPointerData tid, Oid index);

/*
 * Copies of the old rows for which one trigger is about to fire: that of the
 * write with this number, and up to "limit" in all from the same command.
 */
extern List *rows_fetch_replaced(Relation shell, Oid trigger, int number, int limit, int *last);

#endif
