/*
 * global_index.c
 *	  Keeps the directories of a table's global indexes in step with its rows.
 *
 * An entry is written with its row's command id, so a snapshot shows both or
 * neither.  The directory's own index finds duplicates and waits for their
 * writers.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "base/util/spool.h"
#include "storage/directory/directory.h"
#include "storage/write/write.h"

void
global_entries_release(void)
{
	ListCell *table;
	ListCell *cell;

	foreach (table, workspace->tables)
		foreach (cell, ((OpenTable *) lfirst(table))->global_indexes)
			open_index_release(lfirst(cell));
}

static OpenIndex *
first_with_held_entries(void)
{
	ListCell *table;
	ListCell *cell;

	foreach (table, workspace->tables)
		foreach (cell, ((OpenTable *) lfirst(table))->global_indexes)
			if (!spool_is_empty(&((OpenIndex *) lfirst(cell))->held))
				return lfirst(cell);
	return NULL;
}

bool
global_entries_are_held(void)
{
	return first_with_held_entries() != NULL;
}

void
global_entries_salvage(uint64 last_line)
{
	OpenIndex *open = first_with_held_entries();
	StringInfo chunk = makeStringInfo();

	spool_take(&open->held, chunk);
	while (chunk->cursor < chunk->len)
	{
		RecordHeader header = record_read_header(chunk);
		RowOp op;

		op_read(chunk, &header, &op);
		if (!header.has_line || op.line.number > last_line)
			continue;
		op.row = ExecCopySlot(open->old_entry, op.row);
		if (outbox_is_local(op.table, op.partition))
			outbox_add(&op, NULL);
		else
			outbox_queue(&op);
	}
}

void
global_entries_hold(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines,
					const int *partitions, int count, CommandId cid)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (!((OpenIndex *) lfirst(cell))->index->deferrable)
			open_index_add(lfirst(cell), rows, lines, partitions, count, cid, NULL);
}

void
global_entries_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions, int count,
					  CommandId cid, RowResult *results)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (((OpenIndex *) lfirst(cell))->index->deferrable)
			open_index_add(lfirst(cell), rows, NULL, partitions, count, cid, results);
	open_indexes_relieve(table->global_indexes);
}

void
global_entries_delete(OpenTable *table, TupleTableSlot *row, int partition, CommandId cid)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
	{
		OpenIndex *open = lfirst(cell);

		if (entry_make(&open->maker, row, partition, open->old_entry))
			open_index_drop(open, cid);
	}
}

static bool
same_bytes(TupleTableSlot *a, TupleTableSlot *b)
{
	TupleDesc desc = a->tts_tupleDescriptor;

	if (TTS_EMPTY(a) || TTS_EMPTY(b))
		return TTS_EMPTY(a) && TTS_EMPTY(b);
	slot_getallattrs(a);
	slot_getallattrs(b);
	for (int i = 0; i < desc->natts; i++)
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !datum_image_eq(a->tts_values[i], b->tts_values[i], TupleDescAttr(desc, i)->attbyval,
							 TupleDescAttr(desc, i)->attlen)))
			return false;
	return true;
}

void
global_entries_update(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new, int partition,
					  CommandId cid, RowResult *result)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
	{
		OpenIndex *open = lfirst(cell);
		bool had_entry = entry_make(&open->maker, old, partition, open->old_entry);

		entry_make(&open->maker, new, partition, open->entry);
		if (same_bytes(open->old_entry, open->entry))
		{
			/* A check that is pending for the old version may find it gone, and give up. */
			result->suspect |= open->index->deferrable && had_entry && row_is_own(old);
			continue;
		}
		if (had_entry)
			open_index_drop(open, cid);
		open->holds_updates = true;
		open_index_add(open, &new, NULL, &partition, 1, cid, result);
	}
	open_indexes_relieve(table->global_indexes);
}

void
global_entries_relocate(OpenTable *table, TupleTableSlot *row, int from, int to, CommandId cid)
{
	global_entries_delete(table, row, from, cid);
	global_entries_hold(table, &row, NULL, &to, 1, cid);
	global_entries_insert(table, &row, &to, 1, cid, NULL);
}

void
global_entry_recheck(OpenTable *table, TupleTableSlot *row, int partition, Oid index)
{
	OpenIndex *open = open_index(table, index);

	if (open != NULL)
		open_index_recheck(open, row, partition);
}
