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

/*
 * On a primary: notes a command that takes rows along with their parent, and
 * raises an error if a row that is wanted was deleted by one.
 */
extern void move_command_add(CommandId cid);
extern void moved_row_refuse(Relation leaf, CommandId deleted_by);

/* Tells the session's backend of the moves that a link backend has made in its place. */
extern void moved_rows_write(StringInfo out);
extern void moved_rows_read(StringInfo in);

#endif
