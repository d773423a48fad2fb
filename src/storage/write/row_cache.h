/*
 * row_cache.h
 *	  Rows of other nodes that this transaction has just fetched, locked or written.
 *
 * It spares round trips and nothing depends on it: what it does not have, the
 * primary is asked for, after the buffered writes.
 */
#ifndef COLOCATE_ROW_CACHE_H
#define COLOCATE_ROW_CACHE_H

#include "storage/write/row_op.h"

typedef enum RowState
{
	ROW_SEEN,	 /* only fetched, so it may be vacuumed away after the statement */
	ROW_WRITTEN, /* by this transaction, and still current */
	ROW_LOCKED,	 /* under command "cid", and still current */
	ROW_REPLACED /* updated or deleted by this transaction */
} RowState;

typedef struct RowKey
{
	int32 table;
	ItemPointerData tid;
} RowKey;

/* Without its padding. */
#define ROW_KEY_SIZE (offsetof(RowKey, tid) + sizeof(ItemPointerData))

typedef struct CachedRow
{
	RowKey key;
	HeapTuple tuple;
	bool own; /* written by this transaction */
	RowState state;
	CommandId cid;
	LockTupleMode mode;
	uint64 statement;
} CachedRow;

/* Entries last until the next trim or reset.  Adding copies the tuple, which has its TID. */
extern CachedRow *row_cache_find(const OpenTable *table, const ItemPointerData *tid);
extern CachedRow *row_cache_add(const OpenTable *table, HeapTuple tuple);

/* Empties the cache if it has outgrown work_mem, not counting the last batch of locked rows. */
extern void row_cache_trim(void);
extern void row_cache_begin_batch(void);
extern void row_cache_end_batch(void);

extern void row_cache_reset(void);
extern void row_cache_start_statement(void);

#endif
