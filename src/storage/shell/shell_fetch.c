/*
 * shell_fetch.c
 *	  The access method's fetches and locks of single rows, and the checks that start from a row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/directory/directory.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

static bool
row_fetch(OpenTable *table, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	CachedRow *cached = row_cache_find(table, tid);
	RowOp op = row_op_at(OP_FETCH, table, tid, InvalidCommandId);
	RowResult result;

	if (cached != NULL && snapshot == SnapshotAny)
	{
		if (slot != NULL)
			row_store(table->shell, cached->tuple, slot);
		return true;
	}

	op.snapshot = snapshot;
	result = outbox_run(&op);
	row_result_store(table, &result, slot);
	return result.status == TM_Ok;
}

/* The caller's slot is emptied first, since it may hold a pin of the caller's resource owner. */
static bool
shell_fetch_row_version(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	ItemPointerData wanted = *tid;
	OpenTable *table;
	bool found;

	/* COPY fires its triggers without ExecutorFinish(), so a ticket may have no TID yet. */
	if (trigger_row_of_ticket(&wanted) != NO_TRIGGER_ROW)
		writes_flush();

	ExecClearTuple(slot);
	table = storage_enter(shell);
	found = (snapshot == SnapshotAny && trigger_fetch(table, &wanted, slot)) ||
			row_fetch(table, &wanted, snapshot, slot);
	workspace_leave();
	return found;
}

/* WHERE CURRENT OF gets its TID from a row that the cursor has locked. */
static bool
shell_tid_valid(TableScanDesc scan, ItemPointer tid)
{
	return ItemPointerIsValid(tid);
}

/* Fetches the row at a TID, which changes if the row was relocated with its parent. */
static RowResult
fetch_following(RowOpKind kind, OpenTable *table, ItemPointer tid, Snapshot snapshot)
{
	for (;;)
	{
		RowOp op = row_op_at(kind, table, tid, InvalidCommandId);
		RowResult result;

		op.snapshot = snapshot;
		result = outbox_run(&op);
		if (result.relocated != RELOCATED_WITH_PARENT || !relocated_row_follow(table, &result.tid))
			return result;
		*tid = result.tid;
	}
}

static void
shell_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	OpenTable *table = storage_enter(scan->rs_rd);
	ItemPointerData next = *tid;
	RowResult result;

	for (;;)
	{
		result = fetch_following(OP_FETCH_LATEST, table, &next, scan->rs_snapshot);
		if (result.relocated == NOT_RELOCATED)
			break;

		/* The cursor's lock is gone if it was taken in a savepoint that has been rolled back. */
		if (result.relocated == RELOCATED_BY_OTHER)
			ereport(
				ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has moved the row of \"%s\" to another partition.",
						  RelationGetRelationName(table->shell)));
		next = result.tid;
		if (!relocated_row_follow(table, &next))
			relocated_row_refuse(table->shell);
		if (!ItemPointerIsValid(&next))
			break;
	}
	if (result.status == TM_Ok && result.relocated == NOT_RELOCATED)
		*tid = result.tid;
	workspace_leave();
}

/*
 * RI_FKey_check() skips a row that SnapshotSelf does not show, since any later version has a
 * trigger of its own.  The copy of a row that was relocated with its parent has none, so the row
 * counts as visible if the copy is.
 */
static bool
awaits_check(OpenTable *table, TupleTableSlot *slot)
{
	ItemPointerData tid = slot->tts_tid;
	CachedRow *cached = row_cache_find(table, &tid);

	if (cached != NULL && (cached->state == ROW_WRITTEN || cached->state == ROW_LOCKED))
		return true;
	return fetch_following(OP_FETCH, table, &tid, SnapshotSelf).status == TM_Ok;
}

/* One server would still show a row to a snapshot that showed it before its relocation. */
static bool
is_visible(OpenTable *table, ItemPointerData tid, Snapshot snapshot)
{
	return row_fetch(table, &tid, snapshot, NULL) ||
		   relocated_row_command(table, tid, snapshot->curcid) != snapshot->curcid;
}

static bool
shell_satisfies_snapshot(Relation shell, TupleTableSlot *slot, Snapshot snapshot)
{
	OpenTable *table = storage_enter(shell);
	bool visible = snapshot == SnapshotSelf ? awaits_check(table, slot)
											: is_visible(table, slot->tts_tid, snapshot);

	workspace_leave();
	return visible;
}

bool
row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	OpenTable *table = storage_enter(shell);
	RowResult result = fetch_following(OP_FETCH_INDEXED, table, tid, snapshot);

	row_result_store(table, &result, slot);
	workspace_leave();
	return result.status == TM_Ok;
}

/* If the id is not one that row_of_result() would replace, there is nothing new to tell. */
TransactionId
row_stored_xmin(Relation shell, ItemPointer tid, TransactionId shown)
{
	RowOp op = row_op_at(OP_FETCH, storage_enter(shell), tid, InvalidCommandId);
	RowResult result;

	op.snapshot = SnapshotAny;
	result = outbox_run(&op);
	if (result.tuple != NULL)
	{
		if (result.own || TransactionIdIsCurrentTransactionId(result.xmin))
			shown = result.xmin;
		heap_freetuple(result.tuple);
	}
	workspace_leave();
	return shown;
}

TupleTableSlot *
row_version_at(OpenTable *table, ItemPointer tid)
{
	if (table->previous == NULL)
		table->previous = open_table_slot(table);
	if (!row_fetch(table, tid, SnapshotAny, table->previous))
		elog(ERROR, "failed to fetch a row of \"%s\"", RelationGetRelationName(table->shell));
	return table->previous;
}

void
row_recheck(Relation shell, ItemPointerData tid, Oid index)
{
	RowOp op = row_op_at(OP_RECHECK, storage_enter(shell), &tid, InvalidCommandId);

	op.indexes = list_make1_oid(index);
	outbox_run(&op);
	if (op.table->dist->global_indexes != NIL)
		global_entry_recheck(op.table, row_version_at(op.table, &tid), op.partition, index);
	workspace_leave();
}

/* Row locks */

bool
row_lock_is_held(const CachedRow *cached, LockTupleMode mode, CommandId cid)
{
	return cached != NULL && (cached->state == ROW_LOCKED || cached->state == ROW_KEY_SHARED) &&
		   cached->mode >= mode && cached->cid <= cid;
}

/* A join may bring a statement to the same row again, which the executor then skips or refuses. */
bool
row_was_replaced(const CachedRow *cached, CommandId cid, RowResult *result)
{
	if (cached == NULL || cached->state != ROW_REPLACED || cached->cid != cid)
		return false;
	*result = (RowResult){.status = TM_SelfModified, .failure.cmax = cid, .own_failure = true};
	return true;
}

void
row_note_lock(CachedRow *cached, const RowOp *op, const RowResult *result)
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
	else if (!row_was_replaced(cached, op->cid, &result))
	{
		result = outbox_run(op);
		row_note_lock(row_result_store(op->table, &result, slot), op, &result);
	}
	return result;
}

/* To the executor, a row that was relocated with its parent keeps the TID that it had before. */
static TM_Result
shell_tuple_lock(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
				 CommandId cid, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
				 TM_FailureData *failure)
{
	ItemPointerData wanted = *tid;
	ItemPointerData actual = wanted;
	RowResult first = {0};
	RowResult result;
	OpenTable *table;
	RowOp op;

	ExecClearTuple(slot);
	table = storage_enter(shell);
	do
	{
		op = row_op_at(OP_LOCK, table, &actual, relocated_row_command(table, actual, cid));
		op.mode = mode;
		op.wait = wait;
		op.lock_flags = flags;
		result = lock_row(&op, &actual, slot);
		if (first.relocated == NOT_RELOCATED)
			first = result;
	} while (relocated_row_retry(&op, &actual, cid, &result));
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
shell_fetch_set_methods(TableAmRoutine *methods)
{
	methods->tuple_fetch_row_version = shell_fetch_row_version;
	methods->tuple_satisfies_snapshot = shell_satisfies_snapshot;
	methods->tuple_tid_valid = shell_tid_valid;
	methods->tuple_get_latest_tid = shell_get_latest_tid;
	methods->tuple_lock = shell_tuple_lock;
}
