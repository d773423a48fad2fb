/*
 * changes.c
 *	  Carries the rows that a primary changed, through the coordinator, to the backups.
 *
 * Two transactions that change one row must do so in the same order on every replica.  A change
 * leaves only after the primary has made it, and so while its transaction holds the row there.  The
 * second writer waits on the primary until the first has ended, and only then has a change to send.
 * Were the coordinator to write to primary and backups at once, each of the two could win on a
 * different replica.
 *
 * A backend that serves a link sends no requests, so its changes go back with its replies.  The
 * coordinator posts them to the backups within the same transaction, whose commit raises any error
 * of theirs.
 *
 * Changes are row images, since TIDs differ between replicas.  An update or delete names its row by
 * the columns of an identity index, or else by all of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/spool.h"
#include "base/util/upcalls.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/snapshot/snapshot.h"

#define MORE_CHANGES 0x01
#define ROWS_REPLACED 0x02

/* A link backend's changes outlive its workspace, until the coordinator has fetched them. */
typedef struct Recorded
{
	MemoryContext context;
	int nest_level;
	Spool spool;
	bool being_fetched;
} Recorded;

static Recorded *recorded;
static bool rows_replaced;
static StringInfoData *queues; /* one for each backup node */

static StringInfo
recorded_tail(void)
{
	if (recorded == NULL)
	{
		MemoryContext context = AllocSetContextCreate(TopTransactionContext, "colocate changes",
													  ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		Recorded *new = palloc0(sizeof(Recorded));

		new->context = context;
		spool_init(&new->spool);
		MemoryContextSwitchTo(caller);
		recorded = new;
	}
	if (spool_is_empty(&recorded->spool))
		recorded->nest_level = GetCurrentTransactionNestLevel();
	return &recorded->spool.tail;
}

static bool
changes_waiting(void)
{
	return recorded != NULL && !spool_is_empty(&recorded->spool);
}

/* A commit with changes left here would leave the backups without them, and nobody would know. */
void
changes_check_sent(void)
{
	if (changes_waiting())
		elog(ERROR, "rows were changed that their backups have not been sent");
}

/*
 * The changes of one level leave before a deeper level writes, so all that are waiting belong to
 * the level of the first.
 */
void
changes_abort(int nest_level)
{
	if (recorded == NULL || recorded->nest_level < nest_level)
		return;
	MemoryContextDelete(recorded->context);
	recorded = NULL;
}

void
changes_record_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid)
{
	RowOp op = {.kind = OP_INSERT,
				.table = leaf->table,
				.partition = leaf->partition,
				.cid = cid,
				.row = row};

	if (leaf->has_backups)
		op_write(recorded_tail(), &op, false);
}

void
changes_record_inserts(const char *records, int length)
{
	StringInfoData in = {.data = unconstify(char *, records), .len = length};

	while (in.cursor < in.len)
	{
		RecordHeader header = record_read_header(&in);
		int start = in.cursor;
		CopyLine line = record_read_line(&in, &header, start);

		if (!open_leaf(open_table_by_id(header.table), header.partition)->has_backups)
			continue;

		/* A backup has no use for the line, nor for the kind of command. */
		header.length -= header.has_line ? copy_line_size(&line) : 0;
		header.has_line = header.with_parent = false;
		appendBinaryStringInfoNT(recorded_tail(), (char *) &header, sizeof(header));
		appendBinaryStringInfoNT(recorded_tail(), records + start, header.length);
	}
	changes_pass_on();
}

static void
identity_write(StringInfo out, OpenLeaf *leaf)
{
	Form_pg_index index = leaf->identity ? leaf->identity->rd_index : NULL;
	TupleTableSlot *identity = leaf->table->old;

	for (int i = 0; index != NULL && i < index->indnkeyatts; i++)
		if (slot_attisnull(leaf->found, index->indkey.values[i]))
			index = NULL;

	pq_sendint16(out, index ? index->indnkeyatts : 0);
	if (index == NULL)
	{
		pq_sendint32(out, row_own_cmin(leaf->found));
		row_write(leaf->table->codec, out, leaf->found);
		return;
	}

	ExecStoreAllNullTuple(identity);
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		AttrNumber attnum = index->indkey.values[i];

		pq_sendint16(out, attnum);
		identity->tts_values[attnum - 1] =
			slot_getattr(leaf->found, attnum, &identity->tts_isnull[attnum - 1]);
	}
	row_write(leaf->table->codec, out, identity);
}

/* A backup has the kept values already, so they go as NULLs. */
static void
new_row_write(StringInfo out, OpenTable *table, TupleTableSlot *row, const Bitmapset *kept)
{
	pq_sendint16(out, bms_num_members(kept));
	if (kept == NULL)
	{
		row_write(table->codec, out, row);
		return;
	}
	slot_getallattrs(row);
	ExecStoreAllNullTuple(table->old);
	for (int i = 0; i < table->desc->natts; i++)
		if (bms_is_member(i, kept))
			pq_sendint16(out, i);
		else
		{
			table->old->tts_values[i] = row->tts_values[i];
			table->old->tts_isnull[i] = row->tts_isnull[i];
		}
	row_write(table->codec, out, table->old);
}

void
changes_record_replacement(OpenLeaf *leaf, const RowOp *op, const Bitmapset *kept)
{
	StringInfo out;
	int start;

	Assert(op->kind == OP_UPDATE || op->kind == OP_DELETE);
	Assert(!TTS_EMPTY(leaf->found));
	rows_replaced = true;
	if (!leaf->has_backups)
		return;

	out = recorded_tail();
	start = record_begin(out, op, false);
	identity_write(out, leaf);
	if (op->kind == OP_UPDATE)
		new_row_write(out, leaf->table, op->row, kept);
	else
		pq_sendbyte(out, op->relocating);
	record_end(out, start);
}

void
changes_record_check(const RowOp *op)
{
	op_write(recorded_tail(), op, false);
	changes_pass_on();
}

static StringInfo
queue_for(int node)
{
	if (queues == NULL)
		workspace_attach((void **) &queues, MAX_NODES * sizeof(StringInfoData));
	if (queues[node].data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(workspace->context);

		initStringInfo(&queues[node]);
		MemoryContextSwitchTo(caller);
	}
	return &queues[node];
}

/* "in" is at the record's identity. */
static bool
may_change_a_duplicate(const RecordHeader *header, StringInfoData in)
{
	return header->kind != OP_INSERT && pq_getmsgint(&in, 2) == 0;
}

/*
 * Such a transaction goes on to read these nodes' copies with its old snapshot, so
 * of several equal rows they must change one that the snapshot shows.
 */
static void
queue_snapshot(NodeSet nodes, OpenTable *table)
{
	RowOp op = {.kind = OP_CHECK_SNAPSHOT, .table = table};
	Cut *cut = cut_for(GetTransactionSnapshot(), false);

	foreach_node_id (node, nodes & cut_nodes(cut))
	{
		StringInfo queue = queue_for(node);
		int start = record_begin(queue, &op, false);

		cut_write(queue, cut);
		record_end(queue, start);
	}
}

/* Passes the rest of a message on to the backups of its records' partitions. */
static void
send_to_backups(StringInfo in)
{
	bool bulk = in->len - in->cursor > BLCKSZ;
	int self = cluster_get()->self;
	NodeSet receivers = 0;
	NodeSet have_snapshot = 0;

	while (in->cursor < in->len)
	{
		const char *record = in->data + in->cursor;
		RecordHeader header = record_read_header(in);
		OpenTable *table = open_table_by_id(header.table);
		const Partition *partition = partition_for_writes(table->dist->zone->id, header.partition);
		NodeSet backups = partition->written & ~NODE_SET(partition->primary);
		NodeSet readable = backups & partition->copies;

		if (header.kind == OP_CHECK_FOREIGN_KEYS)
		{
			RowOp op;

			op_read(in, &header, &op);
			upcalls.queue_late_checks(&op);
			continue;
		}
		if (IsolationUsesXactSnapshot() && table->dist->zone->everywhere &&
			(readable & ~have_snapshot) != 0 && may_change_a_duplicate(&header, *in))
		{
			queue_snapshot(readable & ~have_snapshot, table);
			have_snapshot |= readable;
		}
		pq_getmsgbytes(in, header.length);
		foreach_node_id (node, backups)
			appendBinaryStringInfoNT(queue_for(node), record, sizeof(header) + header.length);
		receivers |= backups;
	}

	foreach_node_id (node, receivers & ~NODE_SET(self))
		request_post(node, REQUEST_APPLY_CHANGES, EFFECT_WRITES, &queues[node]);
	if (bulk)
		requests_flush();

	if (node_set_has(receivers, self))
		backup_apply(&queues[self]);
	foreach_node_id (node, receivers)
		resetStringInfo(&queues[node]);
}

static void
send_own_to_backups(void)
{
	send_to_backups(&recorded->spool.tail);
	resetStringInfo(&recorded->spool.tail);
}

void
changes_pass_on(void)
{
	if (recorded == NULL || !spool_tail_is_full(&recorded->spool))
		return;
	if (serving_link())
		spool_spill(&recorded->spool);
	else
		send_own_to_backups();
}

void
changes_flush(void)
{
	if (changes_waiting())
		send_own_to_backups();
}

static void
chunk_write(StringInfo reply)
{
	int flags = reply->len;

	pq_sendbyte(reply, rows_replaced ? ROWS_REPLACED : 0);
	rows_replaced = false;
	if (!changes_waiting())
		return;

	spool_take(&recorded->spool, reply);
	recorded->being_fetched = changes_waiting();
	if (recorded->being_fetched)
		reply->data[flags] |= MORE_CHANGES;
}

void
changes_reply(StringInfo reply)
{
	/*
	 * When the coordinator runs a handler itself, its changes stay for changes_flush().
	 *
	 * On a link, the coordinator may have sent this request before it read an earlier reply that
	 * was too small for all changes.  It fetches the rest of those before it reads this reply.  A
	 * chunk put here would thus reach the backups after later ones, so this reply only tells it to
	 * fetch.
	 */
	if (!serving_link())
		pq_sendbyte(reply, 0);
	else if (recorded != NULL && recorded->being_fetched)
		pq_sendbyte(reply, MORE_CHANGES | ROWS_REPLACED);
	else
		chunk_write(reply);
}

bool
changes_receive(int node, StringInfo reply)
{
	int flags = pq_getmsgbyte(reply);
	bool replaced = flags & ROWS_REPLACED;

	send_to_backups(reply);
	while (flags & MORE_CHANGES)
	{
		StringInfo chunk =
			request_wait(request_send(node, REQUEST_FETCH_CHANGES, EFFECT_WRITES, NULL));

		flags = pq_getmsgbyte(chunk);
		send_to_backups(chunk);
		destroy_string(chunk);
	}
	return replaced;
}

static void
serve_fetch(StringInfo body, StringInfo reply)
{
	chunk_write(reply);
}

static void
serve_apply(StringInfo body, StringInfo reply)
{
	workspace_close();
	workspace_enter();
	backup_apply(body);
	workspace_leave();
	workspace_close();
}

void
changes_init(void)
{
	request_register(REQUEST_FETCH_CHANGES, serve_fetch);
	request_register(REQUEST_APPLY_CHANGES, serve_apply);
}
