/*
 * inserts.c
 *	  Takes new rows to their partitions, at once or later.
 *
 * Two kinds of row are postponed.  A single row of a chained table waits for others, so that their
 * directory entries are locked in one round trip.  The new version of an updated row waits until
 * the statement has deleted all the old ones, since its unique values may be ones that a later row
 * gives up.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "base/util/spool.h"
#include "storage/batch/batch.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

typedef struct Postponed
{
	Spool spool; /* each insert follows the TID that it must be noted for, or an invalid one */
	bool has_relocated_rows;
	Spool restores;
} Postponed;

/* Postponed rows of one table and command, as they come back. */
typedef struct Batch
{
	OpenTable *table;
	CommandId cid;
	int count;
	TupleTableSlot *rows[ROW_BATCH];
	CopyLine lines[ROW_BATCH];
	ItemPointerData origins[ROW_BATCH];
	bool has_origins;
} Batch;

typedef struct Restore
{
	RowOp op;
	RowResult result;
} Restore;

static Postponed *postponed;

void
rows_route(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
{
	const Key *key = &table->dist->keys[0];

	if (OidIsValid(key->directory))
		chain_route(table, rows, count, cid, partitions);

	for (int i = 0; i < count; i++)
	{
		RowKeyValue value;

		if (!OidIsValid(key->directory))
			partitions[i] =
				key_value_partition(table->dist, key, key_value_of(key, rows[i], &value));
		scope_check_write(table->dist, partitions[i]);
	}
}

/*
 * Nothing is sent before this node has inserted its share.  Sending reads earlier replies, and an
 * error among those would leave the local rows unchecked, though copy_from.c needs to know whether
 * one of them fails on an earlier line.
 */
static void
insert_together(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
				CommandId cid, const int *partitions)
{
	RowOp op = {.kind = OP_INSERT, .table = table, .cid = cid};
	int *local_partitions = palloc(count * sizeof(int));
	TupleTableSlot **local_rows = palloc(count * sizeof(TupleTableSlot *));
	CopyLine *local_lines = palloc(count * sizeof(CopyLine));
	int nlocal = 0;

	for (int i = 0; i < count; i++)
	{
		op.partition = partitions[i];
		op.row = rows[i];
		if (lines != NULL)
			op.line = lines[i];
		if (!outbox_is_local(table, op.partition))
		{
			outbox_queue(&op);
			continue;
		}
		local_rows[nlocal] = op.row;
		local_lines[nlocal] = op.line;
		local_partitions[nlocal++] = op.partition;
	}

	if (nlocal > 0)
		primary_insert_many(table, local_rows, local_partitions, local_lines, nlocal, cid);
	outbox_send_full();
	pfree(local_partitions);
	pfree(local_rows);
	pfree(local_lines);
}

static void
insert_each(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
			CommandId cid, const int *partitions, RowResult *results)
{
	RowOp op = {.kind = OP_INSERT, .table = table, .cid = cid};
	bool any_remote = false;

	for (int i = 0; i < count; i++)
	{
		op.partition = partitions[i];
		op.row = rows[i];
		if (lines != NULL)
			op.line = lines[i];
		any_remote |= !outbox_is_local(table, op.partition);
		outbox_add(&op, results ? &results[i] : NULL);
	}
	if (any_remote && results != NULL)
		outbox_wait();
}

void
rows_insert(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
			CommandId cid, RowResult *results)
{
	int *partitions = palloc(count * sizeof(int));

	Assert(workspace_entered());
	rows_route(table, rows, count, cid, partitions);
	for (int i = 0; i < count; i++)
		chain_note_parent(table, NULL, rows[i], partitions[i]);
	global_entries_hold(table, rows, lines, partitions, count, cid);
	if (count > 1 && results == NULL)
		insert_together(table, rows, lines, count, cid, partitions);
	else
		insert_each(table, rows, lines, count, cid, partitions, results);
	global_entries_insert(table, rows, partitions, count, cid, results);
	pfree(partitions);
}

static void
postponed_open(void)
{
	MemoryContext caller;

	if (postponed != NULL)
		return;
	caller = MemoryContextSwitchTo(workspace->context);
	workspace_attach((void **) &postponed, sizeof(Postponed));
	spool_init(&postponed->spool);
	spool_init(&postponed->restores);
	MemoryContextSwitchTo(caller);
}

void
insert_postpone(OpenTable *table, TupleTableSlot *row, const CopyLine *line, CommandId cid,
				ItemPointer relocated_from)
{
	RowOp op = {.kind = OP_INSERT, .table = table, .cid = cid, .row = row};
	ItemPointerData origin = {0};

	if (line != NULL)
		op.line = *line;
	if (relocated_from != NULL && relocations_are_watched(table, RELOCATED_BY_UPDATE))
		origin = *relocated_from;
	postponed_open();
	appendBinaryStringInfoNT(&postponed->spool.tail, (char *) &origin, sizeof(origin));
	op_write(&postponed->spool.tail, &op, false);
	postponed->has_relocated_rows |= relocated_from != NULL;
	workspace->relocates_descendants |= table->dist->nplacing_keys > 1;

	/* A relocated row must not be inserted early, so a full queue then goes to a file. */
	if (postponed->has_relocated_rows)
		spool_spill(&postponed->spool);
	else if (spool_tail_is_full(&postponed->spool))
		inserts_release();
}

void
restore_postpone(const RowOp *update)
{
	RowOp op = *update;

	op.kind = OP_RESTORE;
	op.snapshot = NULL;
	postponed_open();
	op_write(&postponed->restores.tail, &op, false);
	postponed->has_relocated_rows = true;
	spool_spill(&postponed->restores);
}

static void
restore_batch(StringInfo in, void *arg)
{
	List *followed = NIL;
	ListCell *cell;

	for (int count = 0; count < ROW_BATCH && in->cursor < in->len; count++)
	{
		RecordHeader header = record_read_header(in);
		Restore *restore = palloc(sizeof(Restore));
		RowOp *op = &restore->op;
		bool watched;

		op_read(in, &header, op);
		op->row =
			ExecCopySlot(MakeSingleTupleTableSlot(op->table->desc, &TTSOpsHeapTuple), op->row);
		watched = relocations_are_watched(op->table, RELOCATED_BY_UPDATE);
		outbox_add(op, watched ? &restore->result : NULL);
		if (watched)
			followed = lappend(followed, restore);
	}

	if (followed != NIL)
		outbox_wait();
	foreach (cell, followed)
	{
		const Restore *restore = lfirst(cell);
		const RowOp *op = &restore->op;

		if (ItemPointerIsValid(&restore->result.tid))
			relocated_row_add(op->table, global_tid_make(op->partition, &op->tid),
							  restore->result.tid);
	}
}

/* Reads records for as long as they belong together. */
static void
batch_read(StringInfo in, Batch *batch)
{
	batch->count = 0;
	batch->has_origins = false;
	while (in->cursor < in->len && batch->count < ROW_BATCH)
	{
		const char *origin = pq_getmsgbytes(in, sizeof(ItemPointerData));
		RecordHeader header = record_read_header(in);
		OpenTable *table = open_table_by_id(header.table);
		int start = in->cursor;
		TupleTableSlot *row;

		if (batch->count > 0 && (table != batch->table || header.cid != batch->cid))
		{
			in->cursor -= sizeof(ItemPointerData) + sizeof(header);
			break;
		}
		batch->table = table;
		batch->cid = header.cid;
		row = MakeSingleTupleTableSlot(table->desc, &TTSOpsHeapTuple);
		row_read(table->codec, in, row);
		ExecMaterializeSlot(row);
		batch->lines[batch->count] = record_read_line(in, &header, start);
		memcpy(&batch->origins[batch->count], origin, sizeof(ItemPointerData));
		batch->has_origins |= ItemPointerIsValid(&batch->origins[batch->count]);
		batch->rows[batch->count++] = row;
	}
}

static void
insert_batch(StringInfo in, void *arg)
{
	RowResult *results;
	Batch batch;

	batch_read(in, &batch);
	Assert(batch.count > 0);
	results = batch.has_origins ? palloc(batch.count * sizeof(RowResult)) : NULL;
	rows_insert(batch.table, batch.rows, batch.lines, batch.count, batch.cid, results);
	for (int i = 0; results != NULL && i < batch.count; i++)
		if (ItemPointerIsValid(&batch.origins[i]))
			relocated_row_add(batch.table, batch.origins[i], results[i].tid);
}

void
inserts_release(void)
{
	if (postponed == NULL)
		return;
	spool_drain(&postponed->restores, workspace->context, restore_batch, NULL);
	spool_drain(&postponed->spool, workspace->context, insert_batch, NULL);
	postponed->has_relocated_rows = false;
}
