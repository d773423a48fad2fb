/*
 * directory_entry.h
 *	  A directory's entries, on their primary.
 */
#ifndef COLOCATE_DIRECTORY_ENTRY_H
#define COLOCATE_DIRECTORY_ENTRY_H

#include "storage/write/row_op.h"

/* The partition that an entry names, which is its last column. */
extern int entry_partition(TupleTableSlot *entry);

/*
 * Locks the entry with the key of the op's row, or stores that row if there is
 * none.  A claim also points the entry at the row's partition.  The result
 * describes the entry as it was found.
 */
extern void directory_entry_lock(const RowOp *op, RowResult *result);

#endif
