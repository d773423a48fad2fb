/*
 * moved_rows.h
 *	  Rows that moved with their parent while a trigger or a statement may still come for them.
 */
#ifndef COLOCATE_MOVED_ROWS_H
#define COLOCATE_MOVED_ROWS_H

#include "storage/workspace.h"

/* Following replaces the TID by the one that the row moved to. */
extern void moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to);
extern bool moved_row_follow(const OpenTable *table, ItemPointer tid);

/* On a primary: the commands of this transaction that took rows along with their parent. */
extern void move_command_add(CommandId cid);
extern bool is_move_command(CommandId cid);

/* Raises the error for a statement that comes to lock or change such a row. */
extern void moved_row_refuse(Relation table);

/* Tells the session's backend of the moves that a link backend has made in its place. */
extern void moved_rows_write(StringInfo out);
extern void moved_rows_read(StringInfo in);

#endif
