/*
 * row_cache.c
 *	  Rows of other nodes that this transaction has just fetched, locked or written.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/row_cache.h"
#include "storage/transaction_hash.h"

#define ROW_KEY_SIZE (offsetof(RowKey, tid) + sizeof(ItemPointerData))

typedef struct MovedRow
{
	RowKey key;
	ItemPointerData to;
} MovedRow;

static TransactionHash rows = {"colocate row cache", ROW_KEY_SIZE, sizeof(CachedRow)};
static TransactionHash moved_rows = {"colocate moved rows", ROW_KEY_SIZE, sizeof(MovedRow)};
static Size protected_size;
static uint64 statement;

CachedRow *
row_cache_find(const OpenTable *table, const ItemPointerData *tid)
{
	RowKey key = {table->dist->id, *tid};
	CachedRow *row = transaction_hash_find(&rows, &key);

	return row != NULL && (row->state != ROW_SEEN || row->statement == statement) ? row : NULL;
}

CachedRow *
row_cache_add(const OpenTable *table, HeapTuple tuple)
{
	RowKey key = {table->dist->id, tuple->t_self};
	CachedRow *row = transaction_hash_enter(&rows, &key);
	MemoryContext caller = MemoryContextSwitchTo(rows.context);

	row->tuple = heap_copytuple(tuple);
	row->statement = statement;
	MemoryContextSwitchTo(caller);
	return row;
}

void
row_cache_trim(void)
{
	if (transaction_hash_size(&rows) > protected_size + (Size) work_mem * 1024)
		row_cache_reset();
}

void
row_cache_begin_batch(void)
{
	protected_size = 0;
	row_cache_trim();
}

void
row_cache_end_batch(void)
{
	protected_size = transaction_hash_size(&rows);
}

void
row_cache_reset(void)
{
	transaction_hash_reset(&rows);
	protected_size = 0;
}

void
row_cache_start_statement(void)
{
	statement++;
}

void
moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to)
{
	RowKey key = {table->dist->id, from};

	((MovedRow *) transaction_hash_enter(&moved_rows, &key))->to = to;
}

bool
moved_row_follow(const OpenTable *table, ItemPointer tid)
{
	RowKey key = {table->dist->id, *tid};
	MovedRow *moved = transaction_hash_find(&moved_rows, &key);

	if (moved != NULL)
		*tid = moved->to;
	return moved != NULL;
}

void
moved_rows_write(StringInfo out)
{
	HASH_SEQ_STATUS scan;
	MovedRow *row;

	if (moved_rows.table == NULL)
		return;
	hash_seq_init(&scan, moved_rows.table);
	while ((row = hash_seq_search(&scan)) != NULL)
		appendBinaryStringInfo(out, (char *) row, sizeof(MovedRow));
	transaction_hash_reset(&moved_rows);
}

void
moved_rows_read(StringInfo in)
{
	while (in->cursor < in->len)
	{
		MovedRow row;

		pq_copymsgbytes(in, (char *) &row, sizeof(row));
		((MovedRow *) transaction_hash_enter(&moved_rows, &row.key))->to = row.to;
	}
}
