/*
 * row_op.c
 *	  The wire forms of row operations and their results.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "libpq/pqformat.h"
#include "utils/snapmgr.h"

#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/snapshot/snapshot.h"

/* In place of the length of a COPY line's text. */
#define NO_TEXT 0xff

typedef enum SnapshotForm
{
	NO_SNAPSHOT,
	ANY_SNAPSHOT,
	SELF_SNAPSHOT,
	CUT_SNAPSHOT
} SnapshotForm;

static Cut *
taken_cut(Snapshot snapshot, int node)
{
	Cut *cut;

	if (snapshot->snapshot_type != SNAPSHOT_MVCC)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read a distributed table with this kind of snapshot"));
	cut = cut_for(snapshot, false);
	cut_ensure(cut);
	return cut;
}

static void
snapshot_write(StringInfo out, Snapshot snapshot, int node)
{
	if (snapshot == NULL)
		pq_sendbyte(out, NO_SNAPSHOT);
	else if (snapshot == SnapshotAny)
		pq_sendbyte(out, ANY_SNAPSHOT);
	else if (snapshot == SnapshotSelf)
		pq_sendbyte(out, SELF_SNAPSHOT);
	else
	{
		pq_sendbyte(out, CUT_SNAPSHOT);
		cut_write(out, taken_cut(snapshot, node));
	}
}

static Snapshot
snapshot_read(StringInfo in)
{
	switch ((SnapshotForm) pq_getmsgbyte(in))
	{
		case NO_SNAPSHOT:
			return NULL;
		case ANY_SNAPSHOT:
			return SnapshotAny;
		case SELF_SNAPSHOT:
			return SnapshotSelf;
		default:
			return cut_read(in);
	}
}

Snapshot
snapshot_here(Snapshot snapshot)
{
	if (snapshot == NULL || snapshot == SnapshotAny || snapshot == SnapshotSelf || serving_link())
		return snapshot;
	return cut_local_snapshot(taken_cut(snapshot, cluster_get()->self));
}

/* A line of COPY is the last thing in a record, and is read from the record's end. */
static void
copy_line_write(StringInfo out, const CopyLine *line)
{
	if (line->text != NULL)
		pq_sendbytes(out, line->text, line->length);
	pq_sendint64(out, line->number);
	pq_sendbyte(out, line->depth);
	pq_sendbyte(out, line->text != NULL ? line->length : NO_TEXT);
}

static CopyLine
copy_line_read(StringInfo in, int end)
{
	CopyLine line = {0};
	int start = end - copy_line_size(&line);
	int length;

	in->cursor = start;
	line.number = pq_getmsgint64(in);
	line.depth = pq_getmsgbyte(in);
	length = pq_getmsgbyte(in);
	if (length != NO_TEXT)
	{
		line.text = in->data + start - length;
		line.length = length;
	}
	return line;
}

int
record_begin(StringInfo out, const RowOp *op, bool answered)
{
	RecordHeader header = {.table = op->table->dist->id,
						   .cid = op->cid,
						   .partition = op->partition,
						   .kind = op->kind,
						   .answered = answered,
						   .has_line = op->line.number != 0,
						   .with_parent = op->with_parent};

	appendBinaryStringInfoNT(out, (char *) &header, sizeof(header));
	return out->len;
}

void
record_end(StringInfo out, int start)
{
	int32 length = out->len - start;

	memcpy(out->data + start - sizeof(RecordHeader), &length, sizeof(length));
}

RecordHeader
record_read_header(StringInfo in)
{
	RecordHeader header;

	pq_copymsgbytes(in, (char *) &header, sizeof(header));
	return header;
}

CopyLine
record_read_line(StringInfo in, const RecordHeader *header, int start)
{
	in->cursor = start + header->length;
	return header->has_line ? copy_line_read(in, in->cursor) : (CopyLine){0};
}

static void
arguments_write(StringInfo out, const RowOp *op)
{
	ListCell *cell;

	appendBinaryStringInfoNT(out, (char *) &op->tid, sizeof(op->tid));
	if (op->kind == OP_CHECK_FOREIGN_KEYS)
		appendBinaryStringInfoNT(out, (char *) &op->replaced, sizeof(op->replaced));
	pq_sendbyte(out, op->mode);
	pq_sendbyte(out, op->wait);
	pq_sendbyte(out, op->lock_flags);
	pq_sendbyte(out, op->relocating);
	pq_sendbyte(out, op->gives_way);
	snapshot_write(out, op->snapshot, primary_of(op->table->dist, op->partition));
	pq_sendint16(out, list_length(op->indexes));
	foreach (cell, op->indexes)
		object_write(out, RelationRelationId, lfirst_oid(cell));
}

static void
arguments_read(StringInfo in, RowOp *op)
{
	pq_copymsgbytes(in, (char *) &op->tid, sizeof(op->tid));
	if (op->kind == OP_CHECK_FOREIGN_KEYS)
		pq_copymsgbytes(in, (char *) &op->replaced, sizeof(op->replaced));
	op->mode = pq_getmsgbyte(in);
	op->wait = pq_getmsgbyte(in);
	op->lock_flags = pq_getmsgbyte(in);
	op->relocating = pq_getmsgbyte(in);
	op->gives_way = pq_getmsgbyte(in);
	op->snapshot = snapshot_read(in);
	for (int count = pq_getmsgint(in, 2); count > 0; count--)
		op->indexes = lappend_oid(op->indexes, object_read(in, RelationRelationId));
}

/* An insert is a header and a row, just like the change that it becomes. */
void
op_write(StringInfo out, const RowOp *op, bool answered)
{
	int start = record_begin(out, op, answered);

	/* op_read() takes whatever follows the arguments for a row. */
	Assert(op->row != NULL || op->line.number == 0);
	if (op->kind != OP_INSERT)
		arguments_write(out, op);
	if (op->row != NULL)
		row_write(op->table->codec, out, op->row);
	if (op->line.number != 0)
		copy_line_write(out, &op->line);
	record_end(out, start);
}

void
op_read(StringInfo in, const RecordHeader *header, RowOp *op)
{
	int start = in->cursor;

	*op = (RowOp){.kind = header->kind,
				  .table = open_table_by_id(header->table),
				  .partition = header->partition,
				  .cid = header->cid,
				  .with_parent = header->with_parent};
	if (op->kind != OP_INSERT)
		arguments_read(in, op);
	if (op->kind == OP_INSERT || in->cursor < start + header->length)
	{
		op->row = op->table->row;
		row_read(op->table->codec, in, op->row);
	}
	op->line = record_read_line(in, header, start);
}

void
result_write(StringInfo out, OpenTable *table, const RowResult *result)
{
	appendBinaryStringInfoNT(out, (const char *) result, sizeof(RowResult));
	if (result->tuple != NULL)
	{
		row_write(table->codec, out, ExecStoreHeapTuple(result->tuple, table->row, false));
		ExecClearTuple(table->row);
	}
}

void
result_read(StringInfo in, OpenTable *table, RowResult *result)
{
	pq_copymsgbytes(in, (char *) result, sizeof(RowResult));
	if (result->tuple != NULL)
	{
		row_read(table->codec, in, table->row);
		result->tuple =
			heap_form_tuple(table->desc, table->row->tts_values, table->row->tts_isnull);
	}
}

bool
row_is_own(TupleTableSlot *row)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(slot_header(row)));
}

CommandId
row_own_cmin(TupleTableSlot *row)
{
	if (!row_is_own(row))
		return InvalidCommandId;
	return HeapTupleHeaderGetCmin(slot_header(row));
}
