/*
 * internal.h
 *	  What the files of shell/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SHELL_INTERNAL_H
#define COLOCATE_SHELL_INTERNAL_H

#include "access/tableam.h"

#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"
#include "storage/write/write.h"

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

/* --- shell_update.c: The access method's updates and deletes. */

extern void shell_update_set_methods(TableAmRoutine *methods);

/* --- shell_write.c
 * What the access method owes the executor and its triggers for a row that it writes.
 */

/* Tells the executor where a row was written; without a result, that nobody knows yet. */
extern void write_report_tid(OpenTable *table, TupleTableSlot *row, const RowResult *result);

/* False if the executor can do with a ticket for a new row, or with no TID at all. */
extern bool write_needs_true_tid(const TriggerSet *triggers, CommandId cid);

/* Returns the write's number, or NO_TRIGGER_ROW.  "old" is NULL for an insert. */
extern int write_note_triggers(OpenTable *table, TriggerSet *triggers, CommandId cid,
							   ItemPointer old);

/* --- table_access.c: The access method of shell tables. */

/* Comes after the transaction's init, so that writes are finished before it commits. */
extern void table_access_init(void);

/* --- foreign_key_triggers.c
 * Carries out what foreign keys do about removed rows, for many rows at a time.
 */

/* Called before a statement's AFTER triggers fire. */
extern void referential_actions_intercept(EState *estate);

extern void foreign_key_triggers_init(void);

/* --- shell_toast.c */

extern void shell_toast_set_methods(TableAmRoutine *methods);

#endif
