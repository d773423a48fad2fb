/*
 * moved_rows.h
 *	  Where this transaction has moved rows, for the cursors, statements and triggers that
 *	  still know them by their old TIDs.
 */
#ifndef COLOCATE_MOVED_ROWS_H
#define COLOCATE_MOVED_ROWS_H

#include "executor/execdesc.h"

#include "storage/write/row_op.h"

/* Between these two, an executor may come back to the rows that it locks or writes. */
extern void moved_rows_watch(const QueryDesc *query);
extern void moved_rows_unwatch(const QueryDesc *query);

/* Whether a move of this kind must be noted. */
extern bool moves_are_watched(const OpenTable *table, RowMove kind);

/* Notes an update that has taken a row elsewhere. */
extern void moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to);

/*
 * Notes a move with the parent, made by command "cid".  "written_by" is the
 * command that had written the row, or InvalidCommandId for another transaction.
 */
extern void moved_row_add_descendant(const OpenTable *table, ItemPointerData from,
									 ItemPointerData to, CommandId cid, CommandId written_by);

/* Replaces the TID by the one that the row moved to, if that was noted. */
extern bool moved_row_follow(const OpenTable *table, ItemPointer tid);

/* The command id with which command "cid" must lock or change the row at a TID. */
extern CommandId moved_row_command(const OpenTable *table, ItemPointerData tid, CommandId cid);

/*
 * Takes the outcome of locking or changing the row at a TID for command "cid".
 * Returns true, and changes the TID, if the attempt must be repeated there.
 */
extern bool moved_row_retry(const RowOp *op, ItemPointer tid, CommandId cid, RowResult *result);

/* Raises the error for a move that was not noted. */
extern void moved_row_refuse(Relation table);

/* A job notes all its moves if its session watches any, and then reports them. */
extern bool moved_rows_have_watchers(void);
extern void moved_rows_begin_job(bool watched);
extern void moved_rows_end_job(void);
extern void moved_rows_write(StringInfo out);
extern void moved_rows_read(StringInfo in);

#endif
