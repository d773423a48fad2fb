/*
 * internal.h
 *	  What the files of shell/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SHELL_INTERNAL_H
#define COLOCATE_SHELL_INTERNAL_H

#include "catalog/objectaccess.h"

#include "storage/shell/shell.h"

/* --- foreign_key_triggers.c: Stands in for the triggers of foreign keys. */

extern void foreign_key_triggers_init(void);

/* Called before a statement's AFTER triggers fire. */
extern void referential_actions_intercept(EState *estate);

/* --- leaf_guard.c */

/* For hooks.c. */
extern void leaf_guard_schema_search(Oid schema, ObjectAccessNamespaceSearch *search);
extern bool leaf_guard_permits(List *uses, bool report);

/* --- leaf_request.c */

extern void leaf_request_init(void);

/* --- rewrite.c */

/* Takes a row for a shell that is not a distributed table, as a rewrite's new one is not. */
extern void rewritten_row_keep(Relation rel, TupleTableSlot *row);

extern void rewritten_rows_abort(int nest_level);

extern void rewritten_rows_check_taken(void);

/* --- shell_fetch.c */

extern void shell_fetch_set_methods(TableAmRoutine *methods);

/* The row at a TID, whether or not it is visible.  Valid until the next call. */
extern TupleTableSlot *row_version_at(OpenTable *table, ItemPointer tid);

/* For a deferred check.  The first changes the TID if the row was relocated with its parent. */
extern bool row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot,
							  TupleTableSlot *slot);
extern void row_recheck(Relation shell, ItemPointerData tid, Oid index);

/* Whether a cached row, which may be NULL, is locked at least so strongly for this command. */
extern bool row_lock_is_held(const CachedRow *cached, LockTupleMode mode, CommandId cid);
extern void row_note_lock(CachedRow *cached, const RowOp *op, const RowResult *result);

/* Whether this command has replaced a cached row.  If so, gives the result of another attempt. */
extern bool row_was_replaced(const CachedRow *cached, CommandId cid, RowResult *result);

/* --- shell_index.c: Stands in for a shell's indexes, which stay empty. */

extern void shell_index_set_methods(TableAmRoutine *methods);

extern void shell_indexes_intercept(Relation shell);

/* The same before a row or a batch is written; also forgets the previous one. */
extern void shell_indexes_prepare(Relation shell);

/* The indexes that ON CONFLICT has asked about for the row that it is inserting. */
extern List *shell_index_arbiters(void);

/* Has ON CONFLICT find a row, which has its global TID, in the way of that one. */
extern void shell_index_set_conflict(HeapTuple conflict);

/* Ends that insertion, and returns whether there was a conflict. */
extern bool shell_index_end_speculation(void);

/* Has the executor check the deferrable constraints again for a row just written. */
extern void shell_index_set_suspect(TupleTableSlot *row);

/* Forgets what was left unfinished at this nesting level or deeper. */
extern void shell_index_reset(int nest_level);

/* --- shell_scan.c: Sequential scans of a shell, which return the rows of all its partitions. */

extern void shell_scan_init(TableAmRoutine *methods);

/* --- shell_write.c */

extern void shell_write_set_methods(TableAmRoutine *methods);

/* --- table_access.c: Puts the access method together. */

extern void table_access_init(void);

/* --- shell_toast.c */

extern void shell_toast_set_methods(TableAmRoutine *methods);

#endif
