/*
 * leaf_copy_out.c
 *	  The primary's end of a partition's copy.
 *
 * A round compares what two snapshots see.  The receiver has the rows of "before", and is told to
 * delete those that "now" does not see, and to insert those that only "now" sees.  We keep "before"
 * registered, so no row that it sees is pruned, and no TID that the receiver knows is used again.
 * All of a table's deletes are sent before its inserts, which therefore break no unique index.
 *
 * The first round reads every block, and later ones only those that are *due*. A block must be due
 * in the round whose snapshot is the first to see a change of it as committed.  A writer notes the
 * block after changing it and before committing (dirty_blocks_note()), and begin_round() collects
 * the notes after taking its snapshot.  So the note is collected in that round or an earlier one.
 * If it was an earlier one, that round read the block, found a row whose writer its snapshot took
 * to be running, and made the block due again (examine_block()).  The first round finds in the same
 * way the writers that changed a block before notes were being taken.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "cluster/move/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

/* What the receiver has of a table. */
typedef enum Holds
{
	HAS_NOTHING,
	HAS_SAME_ROWS, /* from before, so it does not know their TIDs here */
	HAS_COPY
} Holds;

typedef struct Source
{
	int id;
	Oid leaf;
	Holds holds;
	BlockNumber nblocks; /* in this round */
} Source;

typedef struct Outflow
{
	int partition;
	int ntables;
	Source *tables;
	CopyProgress *progress;
	BufferAccessStrategy strategy;

	Snapshot before;
	Snapshot now;
	BlockSet due;	/* in this round */
	BlockSet later; /* written, or with a writer that "now" does not see as ended */
	int64 blocks_read;
	int batch_size;

	/* Where the round stands.  It is over when there is no table left. */
	int table;
	bool announced;
	CopyItem pass;
	BlockNumber block;
	OffsetNumber offset;
} Outflow;

static Outflow *outflow;

static BlockNumber
count_blocks(const Source *source)
{
	Relation leaf = table_open(source->leaf, NoLock);
	BlockNumber nblocks = RelationGetNumberOfBlocks(leaf);

	table_close(leaf, NoLock);
	return nblocks;
}

static bool
is_running(TransactionId xid)
{
	return TransactionIdIsNormal(xid) && XidInMVCCSnapshot(xid, outflow->now);
}

/*
 * Whether a later snapshot may judge the row differently: its insert or its delete is not decided.
 */
static bool
has_running_writer(HeapTupleHeader row, bool visible)
{
	if (!visible)
		return is_running(HeapTupleHeaderGetXmin(row));
	return !(row->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask) &&
		   is_running(HeapTupleHeaderGetUpdateXid(row));
}

static void
point_at_row(HeapTuple row, const Source *source, Buffer buffer, OffsetNumber offset)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, offset);

	row->t_data = (HeapTupleHeader) PageGetItem(page, item);
	row->t_len = ItemIdGetLength(item);
	row->t_tableOid = source->leaf;
	ItemPointerSet(&row->t_self, BufferGetBlockNumber(buffer), offset);
}

/*
 * Lists the rows that have come, or those that have gone, according to "pass".  They point into the
 * buffer, and stay valid while it is pinned, since pruning needs a cleanup lock.
 */
static int
examine_block(const Source *source, Buffer buffer, CopyItem pass, HeapTupleData *rows)
{
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		HeapTuple row = &rows[count];
		bool had;
		bool has;

		if (!ItemIdIsNormal(PageGetItemId(page, offset)))
			continue;
		point_at_row(row, source, buffer, offset);
		had =
			source->holds == HAS_COPY && HeapTupleSatisfiesVisibility(row, outflow->before, buffer);
		has = HeapTupleSatisfiesVisibility(row, outflow->now, buffer);
		if (has_running_writer(row->t_data, has))
			block_set_add(&outflow->later, source->id, BufferGetBlockNumber(buffer));
		count += pass == COPY_INSERT ? has && !had : had && !has;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

static Buffer
read_block(Relation leaf, BlockNumber block)
{
	CHECK_FOR_INTERRUPTS();
	return ReadBufferExtended(leaf, MAIN_FORKNUM, block, RBM_NORMAL, outflow->strategy);
}

/*
 * For a table that the receiver has already, and that the first round will therefore not read.  A
 * writer that changed a block before dirty_blocks_watch() has left no note, and may still commit.
 */
static void
find_running_writers(const Source *source)
{
	Relation leaf = table_open(source->leaf, NoLock);
	BlockNumber nblocks = RelationGetNumberOfBlocks(leaf);
	HeapTupleData rows[MaxHeapTuplesPerPage + 1];

	for (BlockNumber block = 0; block < nblocks; block++)
	{
		Buffer buffer = read_block(leaf, block);

		(void) examine_block(source, buffer, COPY_DELETE, rows);
		ReleaseBuffer(buffer);
	}
	table_close(leaf, NoLock);
}

static void
begin(StringInfo body)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	int zone = pq_getmsgint(body, 4);
	int partition = pq_getmsgint(body, 4);
	List *tables = zone_tables(zone);

	outflow = palloc0(sizeof(Outflow));
	outflow->partition = partition;
	outflow->table = outflow->ntables = list_length(tables);
	outflow->tables = palloc0(outflow->ntables * sizeof(Source));
	outflow->strategy = GetAccessStrategy(BAS_BULKREAD);
	MemoryContextSwitchTo(caller);

	/* The watch comes before any block is read, so a change is found in its block or is noted. */
	outflow->progress = dirty_blocks_watch(zone, partition);
	outflow->progress->receiver = pq_getmsgint(body, 4);
	outflow->now = snapshot_keep(GetLatestSnapshot(), FirstCommandId);

	for (int i = 0; i < outflow->ntables; i++)
	{
		const DistTable *table = list_nth(tables, i);
		Source *source = &outflow->tables[i];
		Digest theirs;
		Digest ours;

		source->id = table->id;
		source->leaf = leaf_oid(table, partition);

		/* VACUUM could truncate blocks that we have counted, and would hold up freeze(). */
		LockRelationOid(source->leaf, ShareUpdateExclusiveLock);

		/* A node that comes back often has the right rows still, which spares the copy. */
		pq_copymsgbytes(body, (char *) &theirs, sizeof(Digest));
		if (!theirs.taken)
			continue;
		ours = leaf_digest(source->leaf, outflow->now);
		if (ours.rows == theirs.rows && ours.sum == theirs.sum)
		{
			source->holds = HAS_SAME_ROWS;
			find_running_writers(source);
		}
	}
}

/* Rows that the receiver had already are not in its map of TIDs, so any change means a new copy. */
static bool
is_sent_whole(const Source *source, const BlockSet *written, BlockNumber nblocks)
{
	return source->holds == HAS_NOTHING ||
		   (source->holds == HAS_SAME_ROWS &&
			block_set_next(written, source->id, 0, nblocks) < nblocks);
}

static void
begin_table(int table)
{
	outflow->table = table;
	outflow->announced = false;
	outflow->block = 0;
	outflow->offset = FirstOffsetNumber;
	if (table < outflow->ntables)
		outflow->pass = outflow->tables[table].holds == HAS_NOTHING ? COPY_INSERT : COPY_DELETE;
}

/*
 * The order matters.  If the notes were collected before the snapshot, a writer could note a block
 * and commit in between: "now" would see its row, but the block would not be read.  The blocks are
 * counted last, so that the count covers each one that was noted.
 */
static void
begin_round(void)
{
	if (outflow->before != NULL)
		snapshot_release(outflow->before);
	outflow->before = outflow->now;
	outflow->now = snapshot_keep(GetLatestSnapshot(), FirstCommandId);
	dirty_blocks_collect(&outflow->later);
	outflow->due = outflow->later;
	memset(&outflow->later, 0, sizeof(BlockSet));
	outflow->blocks_read = 0;

	for (Source *source = outflow->tables; source < outflow->tables + outflow->ntables; source++)
	{
		source->nblocks = count_blocks(source);
		if (!is_sent_whole(source, &outflow->due, source->nblocks))
			continue;
		source->holds = HAS_NOTHING;
		outflow->progress->blocks += source->nblocks;
	}
	begin_table(0);
}

/* Returns false if the batch was full first. */
static bool
send_block(const Source *source, Relation leaf, TupleTableSlot *slot, RowCodec *codec,
		   StringInfo batch)
{
	Buffer buffer = read_block(leaf, outflow->block);
	HeapTupleData rows[MaxHeapTuplesPerPage + 1];
	int count = examine_block(source, buffer, outflow->pass, rows);
	int i = 0;

	while (i < count && ItemPointerGetOffsetNumber(&rows[i].t_self) < outflow->offset)
		i++;
	if (i < count)
	{
		pq_sendbyte(batch, COPY_BLOCK);
		pq_sendint32(batch, outflow->block);
	}
	for (; i < count && batch->len < outflow->batch_size; i++)
	{
		OffsetNumber offset = ItemPointerGetOffsetNumber(&rows[i].t_self);

		outflow->offset = offset + 1;
		pq_sendbyte(batch, outflow->pass);
		pq_sendint16(batch, offset);
		if (outflow->pass == COPY_INSERT)
		{
			row_write(codec, batch, ExecStoreHeapTuple(&rows[i], slot, false));
			outflow->progress->rows++;
		}
	}
	ExecClearTuple(slot);
	ReleaseBuffer(buffer);
	return i == count;
}

/* Moves on to a block that has to be read.  Returns false if the table has none left. */
static bool
find_block(const Source *source)
{
	if (source->holds == HAS_NOTHING)
		return outflow->block < source->nblocks;
	outflow->block = block_set_next(&outflow->due, source->id, outflow->block, source->nblocks);
	if (outflow->block == source->nblocks && outflow->pass == COPY_DELETE)
	{
		outflow->pass = COPY_INSERT;
		outflow->block = block_set_next(&outflow->due, source->id, 0, source->nblocks);
	}
	return outflow->block < source->nblocks;
}

/* Returns false if the batch was full first. */
static bool
send_table(const Source *source, StringInfo batch)
{
	Relation leaf = table_open(source->leaf, NoLock);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(leaf), &TTSOpsHeapTuple);
	RowCodec *codec = row_codec_create(RelationGetDescr(leaf));
	bool more;

	pq_sendbyte(batch, COPY_TABLE);
	pq_sendint32(batch, outflow->table);
	pq_sendbyte(batch, source->holds == HAS_NOTHING && !outflow->announced);
	outflow->announced = true;

	while ((more = find_block(source)) && send_block(source, leaf, slot, codec, batch))
	{
		outflow->block++;
		outflow->offset = FirstOffsetNumber;
		outflow->blocks_read += outflow->pass == COPY_INSERT;
		outflow->progress->blocks_read += source->holds == HAS_NOTHING;
	}
	ExecDropSingleTupleTableSlot(slot);
	table_close(leaf, NoLock);
	return !more;
}

static void
send_batch(StringInfo batch)
{
	CopyTrailer trailer = {0};

	if (outflow->table == outflow->ntables)
		begin_round();

	pq_sendbyte(batch, COPY_IN_BATCH);
	while (outflow->table < outflow->ntables)
	{
		Source *source = &outflow->tables[outflow->table];

		trailer.bulk |= source->holds == HAS_NOTHING;
		if (source->holds != HAS_SAME_ROWS)
		{
			if (!send_table(source, batch))
				break;
			source->holds = HAS_COPY;
		}
		begin_table(outflow->table + 1);
	}
	trailer.blocks = outflow->blocks_read;
	trailer.round_is_over = outflow->table == outflow->ntables;
	pq_sendbytes(batch, (char *) &trailer, sizeof(trailer));
}

/*
 * Keeps the leaves from changing, and returns how many blocks the last round has to read.
 *
 * The mover holds the partition lock, but a writer whose coordinator has crashed or is fenced has
 * lost that lock, and may still be prepared here.  It has RowExclusiveLock on the leaf, for which
 * ShareLock waits.  Then we wait until the leaf's commits are final.  Otherwise this node could be
 * fenced, the others could roll such a commit back, and the receiver would keep the rows, as it has
 * them from the mover's transaction.
 */
static int64
freeze(void)
{
	int64 blocks = 0;

	/* No round is under way, so the next one takes its snapshot under these locks. */
	Assert(outflow->table == outflow->ntables);
	for (int i = 0; i < outflow->ntables; i++)
	{
		LockRelationOid(outflow->tables[i].leaf, ShareLock);
		exposure_await_leaf(outflow->tables[i].id, outflow->partition, false);
	}
	dirty_blocks_collect(&outflow->later);

	for (Source *source = outflow->tables; source < outflow->tables + outflow->ntables; source++)
	{
		BlockNumber nblocks = count_blocks(source);

		if (is_sent_whole(source, &outflow->later, nblocks))
			blocks += nblocks;
		else
			for (BlockNumber block = 0;
				 (block = block_set_next(&outflow->later, source->id, block, nblocks)) < nblocks;
				 block++)
				blocks++;
	}
	return blocks;
}

static void
serve_copy_out(StringInfo body, StringInfo reply)
{
	CopyOutAction action = pq_getmsgbyte(body);

	if ((action == COPY_OUT_BEGIN) != (outflow == NULL))
		elog(ERROR, "unexpected step %d in the copy of a partition", action);
	switch (action)
	{
		case COPY_OUT_BEGIN:
			begin(body);
			break;
		case COPY_OUT_NEXT:
			outflow->batch_size = pq_getmsgint(body, 4);
			send_batch(reply);
			break;
		case COPY_OUT_FREEZE:
			pq_sendint64(reply, freeze());
			break;
		case COPY_OUT_THAW:
			for (int i = 0; i < outflow->ntables; i++)
				UnlockRelationOid(outflow->tables[i].leaf, ShareLock);
			break;
		case COPY_OUT_END:
			Assert(outflow->table == outflow->ntables);
			snapshot_release(outflow->before);
			snapshot_release(outflow->now);
			break;
	}
}

void
copy_out_reset(void)
{
	outflow = NULL;
}

void
copy_out_init(void)
{
	request_register(REQUEST_COPY_OUT, serve_copy_out);
}
