/*
 * shell_lock.c
 *	  The access method's row locks.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "storage/shell/shell.h"
#include "storage/write/write.h"

bool
row_lock_is_held(const CachedRow *cached, LockTupleMode mode, CommandId cid)
{
	return cached != NULL && cached->state == ROW_LOCKED && cached->mode >= mode &&
		   cached->cid <= cid;
}

static void
note_lock(CachedRow *cached, const RowOp *op, const RowResult *result)
{
	/* A key-share lock succeeds even on a version that has been updated since. */
	if (cached == NULL || result->status != TM_Ok || op->mode == LockTupleKeyShare)
		return;
	cached->state = ROW_LOCKED;
	cached->mode = op->mode;
	cached->cid = op->cid;
}

static RowResult
lock_row(const RowOp *op, ItemPointer tid, TupleTableSlot *slot)
{
	CachedRow *cached = row_cache_find(op->table, tid);
	RowResult result = {.status = TM_Ok};

	if (row_lock_is_held(cached, op->mode, op->cid))
		row_store(op->table->shell, cached->tuple, slot);
	else
	{
		result = outbox_run(op);
		note_lock(row_result_store(op->table, &result, slot), op, &result);
	}
	return result;
}

/* To the executor, a row that has relocated with its parent keeps the TID that it had before. */
static TM_Result
shell_tuple_lock(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
				 CommandId cid, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
				 TM_FailureData *failure)
{
	ItemPointerData wanted = *tid;
	ItemPointerData place = wanted;
	RowResult first = {0};
	RowResult result;
	OpenTable *table;
	RowOp op;

	ExecClearTuple(slot);
	table = storage_enter(shell);
	do
	{
		op = row_op_at(OP_LOCK, table, &place, relocated_row_command(table, place, cid));
		op.mode = mode;
		op.wait = wait;
		op.lock_flags = flags;
		result = lock_row(&op, &place, slot);
		if (first.relocated == NOT_RELOCATED)
			first = result;
	} while (relocated_row_retry(&op, &place, cid, &result));
	workspace_leave();

	if (first.relocated != NOT_RELOCATED)
	{
		result.failure.traversed = first.failure.traversed;
		result.failure.ctid = first.tid;
		if (!TTS_EMPTY(slot))
			slot->tts_tid = first.tid;
	}
	*tid = TTS_EMPTY(slot) ? wanted : slot->tts_tid;
	return row_result_status(&result, failure);
}

void
rows_lock_ahead(Relation rel, const ItemPointerData *tids, int count, LockTupleMode mode,
				CommandId cid)
{
	RowResult *results = palloc0(count * sizeof(RowResult));
	OpenTable *table = storage_enter(rel);
	RowOp op = {0};

	for (int i = 0; i < count; i++)
	{
		if (!ItemPointerIsValid(&tids[i]))
			continue;
		op = row_op_at(OP_LOCK, table, &tids[i], cid);
		op.mode = mode;
		op.wait = LockWaitBlock;
		if (row_is_remote(table, &tids[i]))
			outbox_add(&op, &results[i]);
	}
	outbox_wait();

	/* A row that could not be locked as it is gets the usual treatment when its turn comes. */
	row_cache_begin_batch();
	for (int i = 0; i < count; i++)
	{
		if (results[i].tuple == NULL)
			continue;
		note_lock(row_cache_add(table, row_of_result(&results[i])), &op, &results[i]);
		heap_freetuple(results[i].tuple);
	}
	row_cache_end_batch();
	workspace_leave();
	pfree(results);
}

void
shell_lock_set_methods(TableAmRoutine *methods)
{
	methods->tuple_lock = shell_tuple_lock;
}
