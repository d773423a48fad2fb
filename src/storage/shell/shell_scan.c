/*
 * shell_scan.c
 *	  Sequential scans of a shell, which return the rows of all its partitions.
 *
 * They serve COPY TO, and the scans by which ALTER TABLE and ALTER DOMAIN
 * check or rewrite rows.  Queries read leaves and never get here.  During DDL
 * the shell has changed already and the leaves have not, so rows come with
 * their leaf's column types.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/upcalls.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"

#define REPLY_SIZE (256 * 1024)

typedef struct ShellScan
{
	TableScanDescData base;
	MemoryContext context; /* of the current reply */

	const DistTable *table;
	Cut *cut; /* NULL until the first row is asked for */
	int partition;
	BlockNumber next_block; /* InvalidBlockNumber at the end of the partition */

	StringInfo reply;
	RowCodec *codec;
	TupleTableSlot *row; /* in the leaf's shape */
} ShellScan;

static void
columns_write(StringInfo out, TupleDesc desc)
{
	pq_sendint16(out, desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		/* A dropped column is always NULL, so any type will do. */
		object_write(out, TypeRelationId, column->attisdropped ? BOOLOID : column->atttypid);
	}
}

static TupleDesc
columns_read(StringInfo in)
{
	TupleDesc desc = CreateTemplateTupleDesc(pq_getmsgint(in, 2));

	for (int attnum = 1; attnum <= desc->natts; attnum++)
		TupleDescInitEntry(desc, attnum, NULL, object_read(in, TypeRelationId), -1, 0);
	return desc;
}

/* Writes whole blocks, and returns the one to go on with. */
static BlockNumber
blocks_write(StringInfo out, Relation leaf, int partition, Snapshot snapshot, BlockNumber start)
{
	TableScanDesc scan = table_beginscan_strat(leaf, snapshot, 0, NULL, true, false);
	BlockNumber nblocks = ((HeapScanDesc) scan)->rs_nblocks;
	TupleTableSlot *row = table_slot_create(leaf, NULL);
	RowCodec *codec = row_codec_create(RelationGetDescr(leaf));
	BlockNumber previous = start;
	BlockNumber next = InvalidBlockNumber;

	if (start < nblocks)
		heap_setscanlimits(scan, start, nblocks - start);
	while (start < nblocks && table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		BlockNumber block = ItemPointerGetBlockNumber(&row->tts_tid);
		ItemPointerData tid = global_tid_make(partition, &row->tts_tid);

		if (block != previous && out->len >= REPLY_SIZE)
		{
			next = block;
			break;
		}
		previous = block;
		appendBinaryStringInfoNT(out, (char *) &tid, sizeof(tid));
		row_write(codec, out, row);
	}

	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return next;
}

static void
serve_scan(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	int partition = pq_getmsgint(body, 2);
	BlockNumber start = pq_getmsgint(body, 4);
	Snapshot snapshot = RegisterSnapshot(cut_read(body));
	Relation leaf = leaf_open(table, partition, AccessShareLock);
	BlockNumber next;

	columns_write(reply, RelationGetDescr(leaf));
	next = blocks_write(reply, leaf, partition, snapshot, start);
	pq_sendint32(reply, next);
	table_close(leaf, NoLock);
	UnregisterSnapshot(snapshot);
}

static void
refuse(TableScanDesc scan)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot scan distributed table \"%s\" in this way",
				   RelationGetRelationName(scan->rs_rd)),
			errdetail("Its rows are spread over the nodes."));
}

/* Returns false if the scan is to find nothing. */
static bool
scan_start(ShellScan *scan)
{
	Snapshot snapshot = scan->base.rs_snapshot;

	/* DDL takes a snapshot of its own, to see the latest rows at any isolation level. */
	bool for_ddl = !ActiveSnapshotSet() || snapshot != GetActiveSnapshot();

	/* The coordinator has checked the rows for the DDL that a node replays. */
	scan->table = dist_table_of(scan->base.rs_rd);
	if (scan->table == NULL || (serving_link() && for_ddl) ||
		upcalls.skips_scan(scan->table->relid))
		return false;
	if (serving_link() || snapshot->snapshot_type != SNAPSHOT_MVCC ||
		scan->base.rs_parallel != NULL || scan->base.rs_nkeys > 0)
		refuse(&scan->base);

	writes_flush();
	exposure_await_records();
	if (!for_ddl)
		late_cut_take(snapshot);
	scan->cut = cut_for(snapshot, for_ddl);
	cut_ensure(scan->cut);
	if (!for_ddl)
		check_layout_change(scan->table, scan->cut);
	scan->partition = -1;
	scan->next_block = InvalidBlockNumber;
	scan->reply = NULL;
	if (scan->context == NULL)
		scan->context = AllocSetContextCreate(GetMemoryChunkContext(scan), "colocate scan",
											  ALLOCSET_DEFAULT_SIZES);
	return true;
}

static void
reply_fetch(ShellScan *scan)
{
	int node = partition_reader(scan->table, scan->partition, scan->cut);
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	StringInfoData body;
	StringInfo reply;
	TupleDesc desc;

	MemoryContextReset(scan->context);
	initStringInfo(&body);
	pq_sendint32(&body, scan->table->id);
	pq_sendint16(&body, scan->partition);
	pq_sendint32(&body, scan->next_block);
	cut_write(&body, scan->cut);
	reply = request_wait(request_send(node, REQUEST_SCAN_LEAF, EFFECT_READS, &body));

	reply->cursor = reply->len - sizeof(uint32);
	scan->next_block = pq_getmsgint(reply, 4);
	reply->len -= sizeof(uint32);
	reply->cursor = 0;

	desc = columns_read(reply);
	scan->reply = reply;
	scan->codec = row_codec_create(desc);
	scan->row = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
}

static void
row_reshape(TupleTableSlot *row, TupleTableSlot *slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	int common = Min(row->tts_nvalid, desc->natts);

	for (int i = 0; i < common; i++)
	{
		slot->tts_values[i] = row->tts_values[i];
		slot->tts_isnull[i] = row->tts_isnull[i] || TupleDescAttr(desc, i)->attisdropped;
	}
	slot_getmissingattrs(slot, common, desc->natts);
	ExecStoreVirtualTuple(slot);
}

static bool
shell_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	ShellScan *scan = (ShellScan *) base;

	ExecClearTuple(slot);
	if (!ScanDirectionIsForward(direction))
		refuse(base);
	if (scan->cut == NULL && !scan_start(scan))
		return false;

	while (scan->reply == NULL || scan->reply->cursor == scan->reply->len)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->next_block == InvalidBlockNumber)
		{
			if (scan->partition == scan->table->zone->npartitions - 1)
				return false;
			scan->partition++;
			scan->next_block = 0;
		}
		reply_fetch(scan);
	}

	pq_copymsgbytes(scan->reply, (char *) &slot->tts_tid, sizeof(ItemPointerData));
	row_read(scan->codec, scan->reply, scan->row);
	row_reshape(scan->row, slot);
	slot->tts_tableOid = RelationGetRelid(base->rs_rd);
	return true;
}

/* Executor nodes are set up on the shell before they turn to a leaf, so nothing happens yet. */
static TableScanDesc
shell_scan_begin(Relation shell, Snapshot snapshot, int nkeys, ScanKey keys,
				 ParallelTableScanDesc parallel, uint32 flags)
{
	ShellScan *scan = palloc0(sizeof(ShellScan));

	if (flags & SO_TYPE_BITMAPSCAN)
		shell_indexes_intercept(shell);
	RelationIncrementReferenceCount(shell);
	scan->base.rs_rd = shell;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_nkeys = nkeys;
	scan->base.rs_flags = flags;
	scan->base.rs_parallel = parallel;
	return &scan->base;
}

static void
shell_scan_rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy,
				  bool allow_sync, bool allow_pagemode)
{
	((ShellScan *) base)->cut = NULL;
}

static void
shell_scan_end(TableScanDesc base)
{
	ShellScan *scan = (ShellScan *) base;

	/* Building an exclusion constraint looks up each row, as ON CONFLICT would. */
	if (scan->cut != NULL)
		shell_index_reset(GetCurrentTransactionNestLevel());

	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	RelationDecrementReferenceCount(base->rs_rd);
	if (scan->context != NULL)
		MemoryContextDelete(scan->context);
	pfree(scan);
}

static bool
no_block_to_analyze(TableScanDesc scan, ANALYZE_BLOCK_PARAMETERS)
{
	return false;
}

static bool
no_tuple_to_analyze(TableScanDesc scan, TransactionId oldest_xmin, double *live, double *dead,
					TupleTableSlot *slot)
{
	return false;
}

#ifdef HAVE_BITMAP_NEXT_BLOCK
static bool
refuse_bitmap_block(TableScanDesc scan, struct TBMIterateResult *page)
{
	refuse(scan);
	return false;
}
#endif

static bool
refuse_bitmap_tuple(TableScanDesc scan, BITMAP_TUPLE_PARAMETERS)
{
	refuse(scan);
	return false;
}

static bool
refuse_sample_block(TableScanDesc scan, struct SampleScanState *state)
{
	refuse(scan);
	return false;
}

static bool
refuse_sample_tuple(TableScanDesc scan, struct SampleScanState *state, TupleTableSlot *slot)
{
	refuse(scan);
	return false;
}

void
shell_scan_init(TableAmRoutine *methods)
{
	request_register(REQUEST_SCAN_LEAF, serve_scan);

	methods->scan_begin = shell_scan_begin;
	methods->scan_rescan = shell_scan_rescan;
	methods->scan_getnextslot = shell_scan_next;
	methods->scan_end = shell_scan_end;
	methods->scan_analyze_next_block = no_block_to_analyze;
	methods->scan_analyze_next_tuple = no_tuple_to_analyze;

	/* The planner considers only the kinds of scan that an access method has. */
#ifdef HAVE_BITMAP_NEXT_BLOCK
	methods->scan_bitmap_next_block = refuse_bitmap_block;
#endif
	methods->scan_bitmap_next_tuple = refuse_bitmap_tuple;
	methods->scan_sample_next_block = refuse_sample_block;
	methods->scan_sample_next_tuple = refuse_sample_tuple;
}
