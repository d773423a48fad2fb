/*
 * row_cache.c
 *	  Rows of other nodes that this transaction has just fetched, locked or written.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"

#include "base/util/transaction_hash.h"
#include "storage/write/write.h"

static TransactionHash rows = {"colocate row cache", ROW_KEY_SIZE, sizeof(CachedRow)};
static Size protected_size;
static uint64 statement;

static bool
has_current_xmin(HeapTuple tuple)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(tuple->t_data));
}

CachedRow *
row_cache_find(const OpenTable *table, const ItemPointerData *tid)
{
	RowKey key = {table->dist->id, *tid};
	CachedRow *row = transaction_hash_find(&rows, &key);

	if (row == NULL || (row->state == ROW_SEEN && row->statement != statement))
		return NULL;

	/* This node may since have given us the id that the row's writer had on its own. */
	if (!row->own && has_current_xmin(row->tuple))
		HeapTupleHeaderSetXmin(row->tuple->t_data, FrozenTransactionId);
	return row;
}

CachedRow *
row_cache_add(const OpenTable *table, HeapTuple tuple)
{
	RowKey key = {table->dist->id, tuple->t_self};
	CachedRow *row = transaction_hash_enter(&rows, &key);
	MemoryContext caller = MemoryContextSwitchTo(rows.context);

	row->tuple = heap_copytuple(tuple);
	row->own = has_current_xmin(tuple);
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
