/*
 * open_index.c
 *	  A global index while its table is being written, and its entries on their way.
 *
 * Every writer takes one order: the row, and then each directory in turn.  Two
 * that insert the same values would deadlock if each could win a different
 * race.  So new entries are held back, which also makes batches of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/util/spool.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

List *
open_indexes(OpenTable *table)
{
	MemoryContext caller;
	ListCell *cell;

	if (table->global_indexes != NIL || table->dist->global_indexes == NIL)
		return table->global_indexes;

	caller = MemoryContextSwitchTo(workspace->context);
	foreach (cell, table->dist->global_indexes)
	{
		OpenIndex *open = palloc0(sizeof(OpenIndex));

		open->index = lfirst(cell);
		open->directory = open_table(open->index->directory);
		open->maker = entry_maker(open->index->index, workspace->estate);
		open->entry = open_table_slot(open->directory);
		open->old_entry = open_table_slot(open->directory);
		spool_init(&open->held);
		table->global_indexes = lappend(table->global_indexes, open);
	}
	MemoryContextSwitchTo(caller);
	return table->global_indexes;
}

OpenIndex *
open_index(OpenTable *table, Oid index)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (((OpenIndex *) lfirst(cell))->index->index == index)
			return lfirst(cell);
	return NULL;
}

RowOp
open_index_op(RowOpKind kind, const OpenIndex *open, TupleTableSlot *entry, CommandId cid)
{
	const DistTable *directory = open->directory->dist;
	RowOp op = {.kind = kind, .table = open->directory, .cid = cid, .row = entry};
	RowKeyValue room;

	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change index \"%s\" from here", get_rel_name(open->index->index)),
				errdetail("The statement is running on behalf of another node's session."));
	op.partition = key_value_partition(directory, &directory->keys[0],
									   key_value_of(&directory->keys[0], entry, &room));
	return op;
}

void
open_index_check_snapshot(const OpenIndex *open, RowOp op)
{
	if (!open->index->is_key || !IsolationUsesXactSnapshot())
		return;
	op.kind = OP_CHECK_SNAPSHOT;
	op.snapshot = GetTransactionSnapshot();
	outbox_add(&op, NULL);
}

void
open_index_release(OpenIndex *open)
{
	MemoryContext scratch;
	StringInfoData chunk;

	if (spool_is_empty(&open->held))
		return;
	outbox_wait();
	scratch = AllocSetContextCreate(workspace->context, "colocate entry", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&chunk);

	for (; spool_take(&open->held, &chunk); resetStringInfo(&chunk))
	{
		while (chunk.cursor < chunk.len)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);
			RecordHeader header = record_read_header(&chunk);
			RowOp op;

			CHECK_FOR_INTERRUPTS();
			op_read(&chunk, &header, &op);
			op.row = ExecCopySlot(open->old_entry, op.row);
			outbox_add(&op, NULL);
			open_index_check_snapshot(open, op);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	}

	open->holds_updates = false;
	pfree(chunk.data);
	MemoryContextDelete(scratch);
}

void
open_indexes_relieve(List *indexes)
{
	bool full = false;
	bool holds_updates = false;
	ListCell *cell;

	foreach (cell, indexes)
	{
		full |= spool_tail_is_full(&((OpenIndex *) lfirst(cell))->held);
		holds_updates |= ((OpenIndex *) lfirst(cell))->holds_updates;
	}
	foreach (cell, full ? indexes : NIL)
	{
		if (holds_updates)
			spool_spill(&((OpenIndex *) lfirst(cell))->held);
		else
			open_index_release(lfirst(cell));
	}
}

/* A deferrable index waits for nobody, and its answer is needed at once. */
static void
add(OpenIndex *open, const CopyLine *line, CommandId cid, RowResult *answer)
{
	RowOp op = open_index_op(OP_INSERT, open, open->entry, cid);

	op.line = *line;
	if (open->index->deferrable)
		outbox_add(&op, answer);
	else
		op_write(&open->held.tail, &op, false);
}

void
open_index_drop(const OpenIndex *open, CommandId cid)
{
	RowOp op = open_index_op(OP_DROP_ENTRY, open, open->old_entry, cid);

	outbox_add(&op, NULL);
}

void
open_index_add(OpenIndex *open, TupleTableSlot **rows, const CopyLine *lines, const int *partitions,
			   int count, CommandId cid, RowResult *results)
{
	RowResult *answers =
		open->index->deferrable && results != NULL ? palloc0(count * sizeof(RowResult)) : NULL;

	for (int i = 0; i < count; i++)
	{
		CopyLine line = lines ? lines[i] : (CopyLine){0};
		CopyLineScope scope;
		bool has_entry;

		copy_line_enter(&scope, &line, open->directory->name);
		has_entry = entry_make(&open->maker, rows[i], partitions[i], open->entry);
		copy_line_leave(&scope);
		if (has_entry)
			add(open, &line, cid, answers ? &answers[i] : NULL);
	}
	if (answers == NULL)
		return;

	outbox_wait();
	for (int i = 0; i < count; i++)
		results[i].suspect |= answers[i].suspect;
	pfree(answers);
}

void
open_index_recheck(OpenIndex *open, TupleTableSlot *row, int partition)
{
	if (entry_make(&open->maker, row, partition, open->entry))
	{
		RowOp op = open_index_op(OP_RECHECK_ENTRY, open, open->entry, InvalidCommandId);

		outbox_run(&op);
	}
}
