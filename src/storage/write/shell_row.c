/*
 * shell_row.c
 *	  Turns the results of row operations into rows of a shell, and caches those of other nodes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "base/util/transaction_hash.h"
#include "storage/write/write.h"

RowOp
row_op_at(RowOpKind kind, OpenTable *table, const ItemPointerData *tid, CommandId cid)
{
	RowOp op = {.kind = kind, .table = table, .cid = cid};

	op.partition = global_tid_split(tid, &op.tid);
	if (op.partition >= table->dist->zone->npartitions ||
		ItemPointerGetOffsetNumberNoCheck(&op.tid) > MaxHeapTuplesPerPage)
		elog(ERROR, "invalid TID (%u,%u) for distributed table \"%s\"",
			 ItemPointerGetBlockNumberNoCheck(tid), ItemPointerGetOffsetNumberNoCheck(tid),
			 RelationGetRelationName(table->shell));
	return op;
}

bool
row_is_remote(const OpenTable *table, const ItemPointerData *tid)
{
	ItemPointerData local;

	return primary_of(table->dist, global_tid_split(tid, &local)) != cluster_get()->self;
}

/* The executor asks whether a row's writer is this transaction, which has another id here. */
static TransactionId
xid_here(TransactionId xid, bool own)
{
	if (own == TransactionIdIsCurrentTransactionId(xid))
		return xid;
	return own ? GetCurrentTransactionId() : FrozenTransactionId;
}

void
row_stamp(HeapTuple tuple, const RowResult *result, TransactionId xmin)
{
	tuple->t_self = tuple->t_data->t_ctid = result->tid;
	tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
	HeapTupleHeaderSetXmin(tuple->t_data, xmin);
	HeapTupleHeaderSetXmax(tuple->t_data, result->xmax);
	HeapTupleHeaderSetCmin(tuple->t_data, result->cmin);
}

HeapTuple
row_of_result(const RowResult *result)
{
	row_stamp(result->tuple, result, xid_here(result->xmin, result->own));
	return result->tuple;
}

void
row_store(Relation shell, HeapTuple tuple, TupleTableSlot *slot)
{
	tuple->t_tableOid = RelationGetRelid(shell);
	ExecForceStoreHeapTuple(tuple, slot, false);
	ExecMaterializeSlot(slot);
	slot->tts_tid = tuple->t_self;
	slot->tts_tableOid = RelationGetRelid(shell);
}

CachedRow *
row_result_store(OpenTable *table, RowResult *result, TupleTableSlot *slot)
{
	CachedRow *cached = NULL;

	if (result->tuple == NULL)
		return NULL;
	row_of_result(result);
	if (row_is_remote(table, &result->tid))
	{
		row_cache_trim();
		cached = row_cache_add(table, result->tuple);
	}
	if (slot != NULL)
		row_store(table->shell, result->tuple, slot);
	heap_freetuple(result->tuple);
	return cached;
}

TM_Result
row_result_status(const RowResult *result, TM_FailureData *failure)
{
	*failure = result->failure;
	failure->xmax = xid_here(failure->xmax, result->own_failure);
	return result->status;
}

/* The row cache */

static TransactionHash rows = {"colocate row cache", ROW_KEY_SIZE, sizeof(CachedRow)};
static Size protected_size;
static uint64 statement;

static bool
has_current_xmin(HeapTuple tuple)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(tuple->t_data));
}

static bool
has_expired(const CachedRow *row)
{
	return (row->state == ROW_SEEN || row->state == ROW_KEY_SHARED) && row->statement != statement;
}

CachedRow *
row_cache_find(const OpenTable *table, const ItemPointerData *tid)
{
	RowKey key = {table->dist->id, *tid};
	CachedRow *row = transaction_hash_find(&rows, &key);

	if (row == NULL || has_expired(row))
		return NULL;

	/*
	 * The row's xmin is an id of its own node, which this node may since have assigned to us.  The
	 * executor would then take the row for one that we wrote.
	 */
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

	if (has_expired(row))
		row->state = ROW_SEEN;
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
