/*
 * trigger_batch.h
 *	  Writes that will fire AFTER triggers, on their way to the primaries.
 */
#ifndef COLOCATE_TRIGGER_BATCH_H
#define COLOCATE_TRIGGER_BATCH_H

#include "storage/foreign_key/trigger_rows.h"

/*
 * Both take the new row of the write with this number, and give its slot a
 * ticket.  The first will insert it.  The second is for a row that has been
 * written or is in the outbox, with a result from trigger_batch_result().
 */
extern void trigger_batch_insert(OpenTable *table, int number, TupleTableSlot *row,
								 const CopyLine *line, ItemPointer moved_from);
extern void trigger_batch_add(OpenTable *table, int number, TupleTableSlot *row, RowResult *result);
extern RowResult *trigger_batch_result(void);

/* Notes a delete or update of a row that these foreign keys may refer to. */
extern void trigger_batch_note_removal(List *constraints);

extern bool trigger_batch_holds_inserts(void);

/* Afterwards each ticket stands for a TID, and the triggers may fire. */
extern void trigger_batch_complete(void);

#endif
