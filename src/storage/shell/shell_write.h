/*
 * shell_write.h
 *	  What the access method owes the executor and its triggers for a row that it writes.
 */
#ifndef COLOCATE_SHELL_WRITE_H
#define COLOCATE_SHELL_WRITE_H

#include "storage/foreign_key/trigger_set.h"
#include "storage/write/row_op.h"

/* Tells the executor where a row was written; without a result, that nobody knows yet. */
extern void write_report_tid(OpenTable *table, TupleTableSlot *row, const RowResult *result);

/* False if the executor can do with a ticket for a new row, or with no TID at all. */
extern bool write_needs_true_tid(const TriggerSet *triggers, CommandId cid);

/* Returns the write's number, or NO_TRIGGER_ROW.  "old" is NULL for an insert. */
extern int write_note_triggers(OpenTable *table, TriggerSet *triggers, CommandId cid,
							   ItemPointer old);

#endif
