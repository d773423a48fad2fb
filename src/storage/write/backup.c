/*
 * backup.c
 *	  Applies a primary's changes to this node's copies.
 *
 * A transaction does not end on all nodes at the same instant.  The primary has locked every row
 * that it changed, so the only other writer to be met here is one that has ended there, and is
 * still running or prepared here.  An MVCC snapshot would miss that writer's version of the row,
 * which is the one to change.  Rows are therefore looked for with a dirty snapshot, and its writers
 * awaited with XactLockTableWait().
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "storage/write/internal.h"
#include "transaction/snapshot/snapshot.h"

/* How often a leaf is scanned for a row before it is worth a map. */
#define SCANS_BEFORE_MAP 2

typedef struct Search
{
	OpenLeaf *leaf;
	CommandId cid;
	TupleTableSlot *wanted;
	int ncolumns; /* that identify the row; 0 for all */
	AttrNumber columns[INDEX_MAX_KEYS];
	bool by_writer; /* of equal rows, only one with this row_own_cmin() will do */
	CommandId writer;
	SnapshotData dirty;
	TransactionId blocker; /* the writer of a row that may be the one */
	Snapshot snapshot;	   /* that must show the row, or NULL */
	bool passed_newer;	   /* an equal row that it does not show */

	StringInfoData wanted_image;
	StringInfoData image;
	MemoryContext scratch;
} Search;

typedef struct MapEntry
{
	ItemPointerData tid;
	uint16 hash; /* the bits that the bucket does not tell */
	int32 next;
} MapEntry;

/*
 * Where the rows of a leaf without an identity index were, by the hash of
 * their values.  Only a hint, kept to the end of the transaction.
 */
typedef struct RowMap
{
	Oid leaf;
	bool writers_differ; /* from those on the primary */
	int scans;			 /* since it was made */
	int nbuckets;
	int32 *buckets;
	MapEntry *entries;
} RowMap;

#define NO_ENTRY (-1)

static List *row_maps;

/* Whether the row in leaf->found is free to be changed. */
static bool
found_is_usable(Search *search)
{
	HeapTupleHeader header = slot_header(search->leaf->found);
	TransactionId writer =
		TransactionIdIsValid(search->dirty.xmin) ? search->dirty.xmin : search->dirty.xmax;

	if (TransactionIdIsValid(writer))
	{
		search->blocker = writer;
		return false;
	}

	/*
	 * Equal rows differ in which commands see them.  If we changed another than
	 * the primary did, a command that is under way could be left without its row.
	 */
	if (search->by_writer && row_own_cmin(search->leaf->found) != search->writer)
		return false;

	/* An equal row that this very command made cannot be the one that it is changing. */
	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)))
		return HeapTupleHeaderGetCmin(header) < search->cid;

	if (search->snapshot == NULL ||
		!XidInMVCCSnapshot(HeapTupleHeaderGetXmin(header), search->snapshot))
		return true;
	search->passed_newer = true;
	return false;
}

static bool
identity_index_fits(const Search *search)
{
	Relation index = search->leaf->identity;

	return index != NULL && index->rd_index->indnkeyatts == search->ncolumns &&
		   memcmp(index->rd_index->indkey.values, search->columns,
				  search->ncolumns * sizeof(AttrNumber)) == 0;
}

static bool
find_by_index(Search *search)
{
	IndexScanDesc scan =
		leaf_scan_equal(search->leaf, search->leaf->identity, search->wanted, &search->dirty);
	bool found = false;

	while (!found && index_getnext_slot(scan, ForwardScanDirection, search->leaf->found))
		found = found_is_usable(search);
	index_endscan(scan);
	return found;
}

/* Bytes that are equal for equal values, however these are compressed or packed. */
static void
row_image(Search *search, TupleTableSlot *row, StringInfo image)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	TupleDesc desc = row->tts_tupleDescriptor;

	resetStringInfo(image);
	slot_getallattrs(row);
	for (int i = 0; i < (search->ncolumns > 0 ? search->ncolumns : desc->natts); i++)
	{
		int column = search->ncolumns > 0 ? search->columns[i] - 1 : i;
		Form_pg_attribute attribute = TupleDescAttr(desc, column);
		Datum value = row->tts_values[column];

		if (attribute->attisdropped)
			continue;
		if (!row->tts_isnull[column] && attribute->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM(value));
		value_write(image, attribute->atttypid, value, row->tts_isnull[column]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
}

/* The writer counts too, or each search would step over all the equal rows of other writers. */
static uint32
row_hash(const Search *search, const StringInfoData *image, CommandId writer)
{
	uint32 hash = hash_bytes((const unsigned char *) image->data, image->len);

	return search->by_writer ? hash_combine(hash, murmurhash32(writer)) : hash;
}

static bool
found_is_wanted(Search *search)
{
	row_image(search, search->leaf->found, &search->image);
	return search->image.len == search->wanted_image.len &&
		   memcmp(search->image.data, search->wanted_image.data, search->image.len) == 0 &&
		   found_is_usable(search);
}

static TableScanDesc
leaf_scan_begin(Search *search)
{
	return table_beginscan_strat(search->leaf->rel, &search->dirty, 0, NULL, true, false);
}

static bool
find_by_scan(Search *search)
{
	TableScanDesc scan = leaf_scan_begin(search);
	ItemPointerData tid;
	bool found = false;

	while (!found && table_scan_getnextslot(scan, ForwardScanDirection, search->leaf->found))
		found = found_is_wanted(search);
	tid = search->leaf->found->tts_tid;
	table_endscan(scan);

	/* The slot pointed into the scan. */
	return found &&
		   table_tuple_fetch_row_version(search->leaf->rel, &tid, SnapshotAny, search->leaf->found);
}

static RowMap *
row_map_of(OpenLeaf *leaf)
{
	MemoryContext caller;
	ListCell *cell;
	RowMap *map;

	foreach (cell, row_maps)
		if (((RowMap *) lfirst(cell))->leaf == RelationGetRelid(leaf->rel))
			return lfirst(cell);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	map = palloc0(sizeof(RowMap));
	map->leaf = RelationGetRelid(leaf->rel);
	row_maps = lappend(row_maps, map);
	MemoryContextSwitchTo(caller);
	return map;
}

void
backup_reset(void)
{
	row_maps = NIL;
}

static void
row_map_build(RowMap *map, Search *search)
{
	TableScanDesc scan = leaf_scan_begin(search);
	int nbuckets = Min(RelationGetNumberOfBlocks(search->leaf->rel) + 1, 1 << 20) * 64;
	int capacity = 1024;
	int count = 0;

	if (map->nbuckets > 0)
	{
		map->nbuckets = 0;
		pfree(map->buckets);
		pfree(map->entries);
	}
	map->buckets = MemoryContextAlloc(TopTransactionContext, nbuckets * sizeof(int32));
	memset(map->buckets, NO_ENTRY, nbuckets * sizeof(int32));
	map->entries = MemoryContextAlloc(TopTransactionContext, capacity * sizeof(MapEntry));

	while (capacity < PG_INT32_MAX / 2 &&
		   table_scan_getnextslot(scan, ForwardScanDirection, search->leaf->found))
	{
		uint32 hash;

		row_image(search, search->leaf->found, &search->image);
		hash = row_hash(search, &search->image, row_own_cmin(search->leaf->found));
		if (count == capacity)
		{
			capacity *= 2;
			map->entries = repalloc_huge(map->entries, capacity * sizeof(MapEntry));
		}
		map->entries[count] =
			(MapEntry){search->leaf->found->tts_tid, hash >> 16, map->buckets[hash % nbuckets]};
		map->buckets[hash % nbuckets] = count++;
	}
	table_endscan(scan);
	map->nbuckets = nbuckets;
	map->scans = 0;
}

static bool
find_in_map(RowMap *map, Search *search)
{
	uint32 hash = row_hash(search, &search->wanted_image, search->writer);
	Relation rel = search->leaf->rel;
	BlockNumber nblocks;

	if (map->nbuckets == 0)
		return false;

	/* The leaf may have been truncated since. */
	nblocks = RelationGetNumberOfBlocks(rel);
	for (int32 *link = &map->buckets[hash % map->nbuckets]; *link != NO_ENTRY;
		 link = &map->entries[*link].next)
	{
		MapEntry *entry = &map->entries[*link];

		if (entry->hash == hash >> 16 && ItemPointerGetBlockNumber(&entry->tid) < nblocks &&
			table_tuple_fetch_row_version(rel, &entry->tid, &search->dirty, search->leaf->found) &&
			found_is_wanted(search))
		{
			*link = entry->next;
			return true;
		}
	}
	return false;
}

static bool
find_by_image(Search *search)
{
	RowMap *map = row_map_of(search->leaf);

	search->by_writer &= !map->writers_differ;
	search->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate image", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&search->image);
	initStringInfo(&search->wanted_image);
	row_image(search, search->wanted, &search->wanted_image);

	if (find_in_map(map, search))
		return true;
	if (map->scans++ < SCANS_BEFORE_MAP)
		return find_by_scan(search);
	row_map_build(map, search);
	return find_in_map(map, search) || find_by_scan(search);
}

/* Leaves the row in leaf->found. */
static void
find_row(Search *search)
{
	OpenLeaf *leaf = search->leaf;

	for (;;)
	{
		search->blocker = InvalidTransactionId;
		InitDirtySnapshot(search->dirty);
		if (identity_index_fits(search) ? find_by_index(search) : find_by_image(search))
			return;

		if (!TransactionIdIsValid(search->blocker) && search->passed_newer)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent update"),
					errdetail("Another transaction has changed an equal row of \"%s\".",
							  RelationGetRelationName(leaf->rel)));

		/* DDL that fills the leaves again may use other command ids on each node. */
		if (!TransactionIdIsValid(search->blocker) && search->by_writer)
		{
			row_map_of(leaf)->writers_differ = true;
			search->by_writer = false;
			continue;
		}
		if (!TransactionIdIsValid(search->blocker))
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("backup of partition %d of table \"%s\" lacks a row that its primary "
						   "changed",
						   leaf->partition, RelationGetRelationName(leaf->rel)),
					errhint("Run colocate.verify() to see how the replicas differ."));
		ExecClearTuple(leaf->found);
		XactLockTableWait(search->blocker, NULL, NULL, XLTW_None);
	}
}

static void
apply_replacement(StringInfo in, RecordHeader header, Snapshot snapshot)
{
	OpenTable *table = open_table_by_id(header.table);
	Search search = {
		.leaf = open_leaf(table, header.partition), .cid = header.cid, .wanted = table->old};
	RowOp op = {.cid = header.cid, .row = table->row};
	Bitmapset *kept = NULL;
	RowResult result;

	search.ncolumns = pq_getmsgint(in, 2);
	for (int i = 0; i < search.ncolumns; i++)
		search.columns[i] = pq_getmsgint(in, 2);
	search.by_writer = search.ncolumns == 0;
	if (search.by_writer)
		search.writer = pq_getmsgint(in, 4);
	if (search.ncolumns == 0 && table->dist->zone->everywhere)
		search.snapshot = snapshot;
	row_read(table->old_codec, in, table->old);
	if (header.kind == OP_UPDATE)
	{
		for (int left = pq_getmsgint(in, 2); left > 0; left--)
			kept = bms_add_member(kept, pq_getmsgint(in, 2));
		row_read(table->codec, in, table->row);
	}
	else
		op.relocating = pq_getmsgbyte(in); /* kept in case this copy becomes the primary */

	/*
	 * Two transactions that change equal rows may both pick the same one here.  The later one then
	 * fails in the heap, and looks for another.
	 */
	leaf_prepare_writes(search.leaf);
	do
	{
		find_row(&search);
		kept_values_take(op.row, search.leaf->found, kept);
		if (header.kind == OP_UPDATE)
			leaf_update(search.leaf, &op, &result);
		else
			leaf_delete(search.leaf, &op, &result);
		ExecClearTuple(search.leaf->found);
		CHECK_FOR_INTERRUPTS();
	} while (result.status != TM_Ok);
}

void
backup_apply(StringInfo changes)
{
	Snapshot snapshot = NULL;

	while (changes->cursor < changes->len)
	{
		MemoryContext caller;
		RecordHeader header;

		if (leaves_insert_records(changes))
			continue;
		header = record_read_header(changes);
		if (header.kind == OP_CHECK_SNAPSHOT)
		{
			snapshot = RegisterSnapshot(cut_read(changes));
			continue;
		}
		caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
		apply_replacement(changes, header, snapshot);
		MemoryContextSwitchTo(caller);
		ResetPerTupleExprContext(workspace->estate);
	}
	UnregisterSnapshot(snapshot);
}
