/*
 * moved_rows.h
 *	  Rows that moved with their parent while AFTER triggers may be pending for them.
 */
#ifndef COLOCATE_MOVED_ROWS_H
#define COLOCATE_MOVED_ROWS_H

#include "storage/workspace.h"

/* Following replaces the TID by the one that the row moved to. */
extern void moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to);
extern bool moved_row_follow(const OpenTable *table, ItemPointer tid);

/* Tells the session's backend of the moves that a link backend has made in its place. */
extern void moved_rows_write(StringInfo out);
extern void moved_rows_read(StringInfo in);

#endif
