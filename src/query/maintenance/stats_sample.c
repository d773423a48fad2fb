/*
 * stats_sample.c
 *	  A random sample of a distributed table's rows.
 *
 * A node samples in PostgreSQL's two stages, blocks and then rows.  It sends
 * the rows in random order, so any number of the first ones is a fair sample
 * too.  That is how samples are cut to a size in bytes, and into proportion.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/tupconvert.h"
#include "common/pg_prng.h"
#include "executor/tuptable.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/sampling.h"
#include "utils/snapmgr.h"

#include "network/codec/codec.h"
#include "query/maintenance/internal.h"
#include "storage/leaf/leaf.h"

/* A wider row is left out of the sample, lest it overflow the message. */
#define MAX_ROW_BYTES (8 * 1024 * 1024)

typedef struct SampleHeader
{
	double population;
	int64 nrows;
} SampleHeader;

typedef struct SampleRow
{
	HeapTuple tuple;
	Relation leaf;

	/*
	 * How far into its leaf the row is, from 0 to 1.  Plans run leaf by leaf,
	 * so a column's correlation is computed against this order.
	 */
	float4 position;
} SampleRow;

typedef struct Reservoir
{
	SampleRow *rows;
	int capacity;
	int count;
	uint64 seen;
} Reservoir;

/* Keeps the rows shuffled as well, by putting each new one in a random place. */
static void
offer_row(Reservoir *reservoir, Relation leaf, HeapTuple tuple, float4 position)
{
	uint64 index = pg_prng_uint64_range(&pg_global_prng_state, 0, reservoir->seen++);

	if (reservoir->count < reservoir->capacity)
		reservoir->rows[reservoir->count++] = reservoir->rows[index];
	else if (index < reservoir->capacity)
		heap_freetuple(reservoir->rows[index].tuple);
	else
		return;
	reservoir->rows[index] = (SampleRow){heap_copytuple(tuple), leaf, position};
}

/* Like ANALYZE, counts what is committed by now and what this transaction has written. */
static void
sample_block(Reservoir *reservoir, Relation leaf, BlockNumber block, BlockNumber nblocks,
			 BufferAccessStrategy strategy)
{
	Buffer buffer = ReadBufferExtended(leaf, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	Page page = BufferGetPage(buffer);
	OffsetNumber last;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleData tuple = {.t_tableOid = RelationGetRelid(leaf)};

		if (!ItemIdIsNormal(item))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		tuple.t_len = ItemIdGetLength(item);
		ItemPointerSet(&tuple.t_self, block, offset);
		if (HeapTupleSatisfiesVisibility(&tuple, SnapshotSelf, buffer))
			offer_row(reservoir, leaf, &tuple, (block + (offset - 0.5) / last) / nblocks);
	}
	UnlockReleaseBuffer(buffer);
}

/* Returns the estimated number of rows in the leaves. */
static double
sample_leaves(Reservoir *reservoir, Relation *leaves, int nleaves, int blocks_wanted)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_VACUUM);
	BlockNumber *sizes = palloc(nleaves * sizeof(BlockNumber));
	BlockSamplerData sampler;
	uint64 total = 0;
	uint64 passed = 0;
	uint64 stride;
	int leaf = 0;

	for (int i = 0; i < nleaves; i++)
		total += sizes[i] = RelationGetNumberOfBlocks(leaves[i]);

	/* Together the leaves may have more blocks than the sampler can count. */
	stride = total / MaxBlockNumber + 1;
	BlockSampler_Init(&sampler, total / stride, blocks_wanted,
					  pg_prng_uint32(&pg_global_prng_state));
	while (BlockSampler_HasMore(&sampler))
	{
		uint64 block = BlockSampler_Next(&sampler) * stride;

		CHECK_FOR_INTERRUPTS();
		while (block >= passed + sizes[leaf])
			passed += sizes[leaf++];
		sample_block(reservoir, leaves[leaf], block - passed, sizes[leaf], strategy);
	}
	return sampler.m > 0 ? rint((double) reservoir->seen / sampler.m * total) : 0;
}

static Size
detoasted_width(TupleTableSlot *slot)
{
	Size width = 0;

	for (int i = 0; i < slot->tts_nvalid; i++)
		if (!slot->tts_isnull[i] && TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen == -1)
			width += toast_raw_datum_size(slot->tts_values[i]);
	return width;
}

/* Returns how many fitted. */
static int
write_rows(StringInfo out, const Reservoir *reservoir, TupleDesc desc, TupleDesc shape,
		   int max_bytes)
{
	RowCodec *codec = row_codec_create(shape);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	TupleTableSlot *shaped = MakeSingleTupleTableSlot(shape, &TTSOpsVirtual);
	TupleConversionMap *map = convert_tuples_by_name(desc, shape);
	int written = 0;

	for (int i = 0; i < reservoir->count && (written == 0 || out->len < max_bytes); i++)
	{
		const SampleRow *row = &reservoir->rows[i];

		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(slot);
		heap_deform_tuple(row->tuple, RelationGetDescr(row->leaf), slot->tts_values,
						  slot->tts_isnull);
		ExecStoreVirtualTuple(slot);
		if (detoasted_width(slot) > MAX_ROW_BYTES)
			continue;

		pq_sendfloat4(out, row->position);
		row_write(codec, out,
				  map != NULL ? execute_attr_map_slot(map->attrMap, slot, shaped) : slot);
		written++;
	}
	ExecDropSingleTupleTableSlot(shaped);
	ExecDropSingleTupleTableSlot(slot);
	return written;
}

void
sample_write(StringInfo out, const DistTable *table, Oid shape, List *partitions,
			 const SampleLimits *limits)
{
	int nleaves = list_length(partitions);
	Relation shell = table_open(table->relid, NoLock);
	Relation parent = table_open(shape, AccessShareLock);
	Relation *leaves = palloc(nleaves * sizeof(Relation));
	Reservoir reservoir = {palloc0(limits->rows * sizeof(SampleRow)), limits->rows};
	SampleHeader header = {0};

	for (int i = 0; i < nleaves; i++)
		leaves[i] = leaf_open(table, list_nth_int(partitions, i), AccessShareLock);

	Assert(out->len == 0);
	appendBinaryStringInfo(out, (char *) &header, sizeof(header));
	header.population = sample_leaves(&reservoir, leaves, nleaves, limits->blocks);
	header.nrows = write_rows(out, &reservoir, RelationGetDescr(shell), RelationGetDescr(parent),
							  limits->bytes);
	memcpy(out->data, &header, sizeof(header));

	for (int i = 0; i < nleaves; i++)
		table_close(leaves[i], AccessShareLock);
	table_close(parent, NoLock);
	table_close(shell, NoLock);
}

static const SampleHeader *
header_of(StringInfo sample)
{
	return (const SampleHeader *) (sample->data + sample->cursor);
}

double
sample_population(StringInfo sample)
{
	return header_of(sample)->population;
}

int
samples_combine(StringInfo out, List *samples, int wanted)
{
	double population = 0;
	double fraction = 1;
	int total = 0;
	ListCell *cell;

	/* The largest fraction of its rows that every node can supply. */
	foreach (cell, samples)
	{
		const SampleHeader *header = header_of(lfirst(cell));

		population += header->population;
		if (header->nrows > 0)
			fraction = Min(fraction, header->nrows / header->population);
	}
	if (population > wanted)
		fraction = Min(fraction, wanted / population);

	pq_sendint32(out, list_length(samples));
	foreach (cell, samples)
	{
		StringInfo sample = lfirst(cell);
		const SampleHeader *header = header_of(sample);
		int nrows = Min(header->nrows, rint(fraction * header->population));

		pq_sendint32(out, nrows);
		pq_sendint32(out, sample->len - sample->cursor);
		pq_sendbytes(out, sample->data + sample->cursor, sample->len - sample->cursor);
		total += nrows;
	}
	return total;
}

static int
compare_positions(const ListCell *a, const ListCell *b)
{
	float4 first = ((const SampleRow *) lfirst(a))->position;
	float4 second = ((const SampleRow *) lfirst(b))->position;

	return (first > second) - (first < second);
}

static List *
read_rows(StringInfo in, TupleTableSlot *slot, List *rows)
{
	RowCodec *codec = row_codec_create(slot->tts_tupleDescriptor);
	int nrows = pq_getmsgint(in, 4);
	int length = pq_getmsgint(in, 4);
	StringInfoData sample;

	/* A copy gives the rows the alignment that they were written with. */
	initStringInfo(&sample);
	appendBinaryStringInfo(&sample, pq_getmsgbytes(in, length), length);
	sample.cursor = sizeof(SampleHeader);

	for (int i = 0; i < nrows; i++)
	{
		SampleRow *row = palloc0(sizeof(SampleRow));

		CHECK_FOR_INTERRUPTS();
		row->position = pq_getmsgfloat4(&sample);
		row_read(codec, &sample, slot);
		row->tuple = ExecCopySlotHeapTuple(slot);
		rows = lappend(rows, row);
	}
	ExecClearTuple(slot);
	pfree(sample.data);
	return rows;
}

HeapTuple *
samples_read(StringInfo in, TupleDesc desc, int *nrows)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	List *rows = NIL;
	HeapTuple *tuples;

	for (int count = pq_getmsgint(in, 4); count > 0; count--)
		rows = read_rows(in, slot, rows);
	ExecDropSingleTupleTableSlot(slot);

	list_sort(rows, compare_positions);
	*nrows = list_length(rows);
	tuples = palloc(*nrows * sizeof(HeapTuple));
	for (int i = 0; i < *nrows; i++)
		tuples[i] = ((SampleRow *) list_nth(rows, i))->tuple;
	return tuples;
}
