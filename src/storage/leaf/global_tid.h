/*
 * global_tid.h
 *	  A row's identity in the whole table: its partition, and its TID on the primary.
 *
 * The 48 bits are 10 of partition, 29 of block and 9 of offset.  The offset
 * stays in the low bits, so a global TID is a valid ItemPointer.
 */
#ifndef COLOCATE_GLOBAL_TID_H
#define COLOCATE_GLOBAL_TID_H

#include "storage/itemptr.h"

extern ItemPointerData global_tid_make(int partition, const ItemPointerData *local);

/* Returns the partition. */
extern int global_tid_split(const ItemPointerData *global, ItemPointerData *local);

/* What a row gets whose write is still on its way.  It names no row. */
extern ItemPointerData global_tid_unknown(void);

#endif
