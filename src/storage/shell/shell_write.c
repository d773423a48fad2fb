/*
 * shell_write.c
 *	  What the access method owes the executor and its triggers for a row that it writes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"

#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

void
write_report_tid(OpenTable *table, TupleTableSlot *row, const RowResult *result)
{
	HeapTuple tuple;

	row->tts_tableOid = RelationGetRelid(table->shell);
	row->tts_tid = result ? result->tid : global_tid_unknown();
	if (result == NULL)
		return;

	if (TTS_IS_HEAPTUPLE(row) || TTS_IS_BUFFERTUPLE(row))
	{
		tuple = ExecFetchSlotHeapTuple(row, true, NULL);
		tuple->t_tableOid = row->tts_tableOid;
		row_stamp(tuple, result, result->xmin);
	}
	if (result->suspect)
		shell_index_set_suspect(row);

	/* AFTER triggers will fetch it. */
	if (table->shell->trigdesc != NULL && row_is_remote(table, &result->tid))
	{
		tuple = ExecCopySlotHeapTuple(row);
		row_stamp(tuple, result, GetCurrentTransactionId());
		row_cache_trim();
		row_cache_add(table, tuple)->state = ROW_WRITTEN;
		heap_freetuple(tuple);
	}
}

bool
write_needs_true_tid(const TriggerSet *triggers, CommandId cid)
{
	return (triggers != NULL && triggers->needs_tid) || command_returns_system_columns(cid);
}

int
write_note_triggers(OpenTable *table, TriggerSet *triggers, CommandId cid, ItemPointer old)
{
	if (triggers == NULL)
		return NO_TRIGGER_ROW;
	if (triggers->actions != NIL)
		trigger_batch_note_removal(triggers->actions);
	return trigger_row_add(table, triggers, cid, old);
}
