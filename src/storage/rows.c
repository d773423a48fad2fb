/*
 * rows.c
 *	  The access method's operations on single rows.
 *
 * A write to another node is only queued if its outcome is certain and nobody
 * needs the new TID.  An insert's outcome always is, short of an error; an
 * update's or delete's is once the row is locked.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "remote/request.h"
#include "storage/chain.h"
#include "storage/global_index.h"
#include "storage/global_tid.h"
#include "storage/inserts.h"
#include "storage/key_value.h"
#include "storage/outbox.h"
#include "storage/rewrite.h"
#include "storage/row_cache.h"
#include "storage/rows.h"
#include "storage/shell_index.h"
#include "storage/statement.h"
#include "storage/table_access.h"
#include "storage/writes.h"

static RowOp
op_at(RowOpKind kind, OpenTable *table, const ItemPointerData *tid, CommandId cid)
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

static bool
is_remote(const OpenTable *table, const ItemPointerData *tid)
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

static void
stamp(HeapTuple tuple, const RowResult *result, TransactionId xmin)
{
	tuple->t_self = tuple->t_data->t_ctid = result->tid;
	tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
	HeapTupleHeaderSetXmin(tuple->t_data, xmin);
	HeapTupleHeaderSetXmax(tuple->t_data, result->xmax);
	HeapTupleHeaderSetCmin(tuple->t_data, result->cmin);
}

static HeapTuple
result_tuple(const RowResult *result)
{
	stamp(result->tuple, result, xid_here(result->xmin, result->own));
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

/* Hands over the tuple of a result, if it has one.  Returns its cache entry, if any. */
static CachedRow *
result_store(OpenTable *table, RowResult *result, TupleTableSlot *slot)
{
	CachedRow *cached = NULL;

	if (result->tuple == NULL)
		return NULL;
	result_tuple(result);
	if (is_remote(table, &result->tid))
	{
		row_cache_trim();
		cached = row_cache_add(table, result->tuple);
	}
	if (slot != NULL)
		row_store(table->shell, result->tuple, slot);
	heap_freetuple(result->tuple);
	return cached;
}

static TM_Result
result_status(const RowResult *result, TM_FailureData *failure)
{
	*failure = result->failure;
	failure->xmax = xid_here(failure->xmax, result->own_failure);
	return result->status;
}

/* Tells the executor where a row was written; without a result, that nobody knows yet. */
static void
row_written(OpenTable *table, TupleTableSlot *row, const RowResult *result)
{
	HeapTuple tuple;

	row->tts_tableOid = RelationGetRelid(table->shell);
	row->tts_tid = result ? result->tid : global_tid_unknown();
	if (result == NULL)
		return;

	if (TTS_IS_HEAPTUPLE(row) || TTS_IS_BUFFERTUPLE(row))
	{
		tuple = ExecFetchSlotHeapTuple(row, true, NULL);
		tuple->t_tableOid = row->tts_tableOid;
		stamp(tuple, result, result->xmin);
	}
	if (result->suspect)
		shell_index_set_suspect(row);

	/* AFTER triggers will fetch it. */
	if (table->shell->trigdesc != NULL && is_remote(table, &result->tid))
	{
		tuple = ExecCopySlotHeapTuple(row);
		stamp(tuple, result, GetCurrentTransactionId());
		row_cache_trim();
		row_cache_add(table, tuple)->state = ROW_WRITTEN;
		heap_freetuple(tuple);
	}
}

static bool
insert_needs_result(Relation shell, CommandId cid)
{
	return (shell->trigdesc != NULL && shell->trigdesc->trig_insert_after_row) ||
		   command_returns_system_columns(cid);
}

static void
insert_rows(Relation shell, TupleTableSlot **rows, const CopyLine *lines, int count, CommandId cid,
			bool needs_result)
{
	RowResult *results = needs_result ? palloc(count * sizeof(RowResult)) : NULL;
	OpenTable *table;

	if (dist_table_of(shell) == NULL)
	{
		for (int i = 0; i < count; i++)
			rewritten_row_keep(shell, rows[i]);
		return;
	}

	table = storage_enter_to_write(shell, cid);
	if (count == 1 && !needs_result && OidIsValid(table->dist->keys[0].directory))
		insert_postpone(table, rows[0], lines, cid, false);
	else
		rows_insert(table, rows, lines, count, cid, results);
	for (int i = 0; i < count; i++)
		row_written(table, rows[i], results ? &results[i] : NULL);
	workspace_leave();

	if (results != NULL)
		pfree(results);
}

void
shell_insert(Relation rel, TupleTableSlot *slot)
{
	insert_rows(rel, &slot, NULL, 1, GetCurrentCommandId(true), false);
}

static void
insert_for_executor(Relation shell, TupleTableSlot **rows, CopyLine *lines, int count,
					CommandId cid)
{
	shell_indexes_prepare(shell);
	insert_rows(shell, rows, lines, count, cid, insert_needs_result(shell, cid));
	if (lines != NULL)
		pfree(lines);
}

static void
shell_multi_insert(Relation shell, TupleTableSlot **rows, int count, CommandId cid, int options,
				   struct BulkInsertStateData *state)
{
	insert_for_executor(shell, rows, copy_lines_of_batch(shell, rows, count, state), count, cid);
}

static void
shell_tuple_insert(Relation shell, TupleTableSlot *row, CommandId cid, int options,
				   struct BulkInsertStateData *state)
{
	insert_for_executor(shell, &row, copy_line_of_row(shell), 1, cid);
}

static void
shell_finish_bulk_insert(Relation shell, int options)
{
	writes_finish();
}

static void
shell_insert_speculative(Relation shell, TupleTableSlot *row, CommandId cid, int options,
						 struct BulkInsertStateData *state, uint32 token)
{
	RowOp op = {.cid = cid, .row = row};
	RowResult result;

	/* A backend has one token at a time, and nobody waits for the executor's. */
	SpeculativeInsertionLockRelease(GetCurrentTransactionId());

	shell_indexes_prepare(shell);
	op.table = storage_enter_to_write(shell, cid);
	op.indexes = shell_index_arbiters();
	op.kind = op.indexes != NIL ? OP_INSERT_UNLESS_CONFLICT : OP_INSERT;
	inserts_release();
	global_entries_release();

	rows_place(op.table, &row, 1, cid, &op.partition);
	result = global_upsert(&op);

	if (result.status == TM_Ok)
	{
		chain_note_parent(op.table, NULL, row, op.partition);
		row_written(op.table, row, &result);
	}
	else
	{
		shell_index_set_conflict(result_tuple(&result));
		result_store(op.table, &result, NULL);
		row_written(op.table, row, NULL);
	}
	workspace_leave();
	SpeculativeInsertionLockAcquire(GetCurrentTransactionId());
}

static void
shell_complete_speculative(Relation shell, TupleTableSlot *row, uint32 token, bool succeeded)
{
	if (succeeded == shell_index_end_speculation())
		elog(ERROR, "ON CONFLICT disagrees with the primary of \"%s\"",
			 RelationGetRelationName(shell));
}

static bool
fetch(OpenTable *table, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	CachedRow *cached = row_cache_find(table, tid);
	RowOp op = op_at(OP_FETCH, table, tid, InvalidCommandId);
	RowResult result;

	if (cached != NULL &&
		(snapshot == SnapshotAny || (snapshot == SnapshotSelf && (cached->state == ROW_WRITTEN ||
																  cached->state == ROW_LOCKED))))
	{
		if (slot != NULL)
			row_store(table->shell, cached->tuple, slot);
		return true;
	}

	op.snapshot = snapshot;
	result = outbox_run(&op);
	result_store(table, &result, slot);
	return result.status == TM_Ok;
}

/* The caller's slot is emptied first, since it may hold a pin of the caller's resource owner. */
static bool
shell_fetch_row_version(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	ItemPointerData wanted = *tid;
	bool found;

	ExecClearTuple(slot);
	found = fetch(storage_enter(shell), &wanted, snapshot, slot);
	workspace_leave();
	return found;
}

/* WHERE CURRENT OF gets its TID from a row that the cursor has locked. */
static bool
shell_tid_valid(TableScanDesc scan, ItemPointer tid)
{
	return ItemPointerIsValid(tid);
}

static void
shell_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	RowOp op = op_at(OP_FETCH_LATEST, storage_enter(scan->rs_rd), tid, InvalidCommandId);
	RowResult result;

	op.snapshot = scan->rs_snapshot;
	result = outbox_run(&op);
	if (result.status == TM_Ok)
		*tid = result.tid;
	workspace_leave();
}

static bool
shell_satisfies_snapshot(Relation shell, TupleTableSlot *slot, Snapshot snapshot)
{
	OpenTable *table = storage_enter(shell);
	ItemPointerData tid = slot->tts_tid;
	bool visible;

	/* A foreign key's trigger skips a row that is gone, which a moved one is not. */
	do
		visible = fetch(table, &tid, snapshot, NULL);
	while (!visible && snapshot == SnapshotSelf && moved_row_follow(table, &tid));
	workspace_leave();
	return visible;
}

bool
row_fetch_indexed(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	OpenTable *table = storage_enter(shell);
	RowResult result;

	do
	{
		RowOp op = op_at(OP_FETCH_INDEXED, table, tid, InvalidCommandId);

		op.snapshot = snapshot;
		result = outbox_run(&op);
	} while (result.status != TM_Ok && moved_row_follow(table, tid));
	result_store(table, &result, slot);
	workspace_leave();
	return result.status == TM_Ok;
}

/* Valid until the next call. */
static TupleTableSlot *
version_at(OpenTable *table, ItemPointer tid)
{
	if (table->previous == NULL)
		table->previous = open_table_slot(table);
	if (!fetch(table, tid, SnapshotAny, table->previous))
		elog(ERROR, "failed to fetch a row of \"%s\"", RelationGetRelationName(table->shell));
	return table->previous;
}

void
row_recheck(Relation shell, ItemPointerData tid, Oid index)
{
	RowOp op = op_at(OP_RECHECK, storage_enter(shell), &tid, InvalidCommandId);

	op.indexes = list_make1_oid(index);
	outbox_run(&op);
	if (op.table->dist->global_indexes != NIL)
		global_entry_recheck(op.table, version_at(op.table, &tid), op.partition, index);
	workspace_leave();
}

static bool
holds_lock(const CachedRow *cached, LockTupleMode mode, CommandId cid)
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

static TM_Result
shell_tuple_lock(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
				 CommandId cid, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
				 TM_FailureData *failure)
{
	ItemPointerData wanted = *tid;
	RowResult result = {.status = TM_Ok};
	CachedRow *cached;
	RowOp op;

	ExecClearTuple(slot);
	op = op_at(OP_LOCK, storage_enter(shell), &wanted, cid);
	cached = row_cache_find(op.table, &wanted);
	if (holds_lock(cached, mode, cid))
		row_store(shell, cached->tuple, slot);
	else
	{
		op.mode = mode;
		op.wait = wait;
		op.lock_flags = flags;
		result = outbox_run(&op);
		note_lock(result_store(op.table, &result, slot), &op, &result);
	}
	workspace_leave();

	*tid = TTS_EMPTY(slot) ? wanted : slot->tts_tid;
	return result_status(&result, failure);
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
		op = op_at(OP_LOCK, table, &tids[i], cid);
		op.mode = mode;
		op.wait = LockWaitBlock;
		if (is_remote(table, &tids[i]))
			outbox_add(&op, &results[i]);
	}
	outbox_wait();

	/* A row that could not be locked as it is gets the usual treatment when its turn comes. */
	row_cache_begin_batch();
	for (int i = 0; i < count; i++)
	{
		if (results[i].tuple == NULL)
			continue;
		note_lock(row_cache_add(table, result_tuple(&results[i])), &op, &results[i]);
		heap_freetuple(results[i].tuple);
	}
	row_cache_end_batch();
	workspace_leave();
	pfree(results);
}

/* Updates or deletes.  Returns false if the operation was only queued, and so succeeds. */
static bool
replace_row(const RowOp *op, ItemPointer tid, bool needs_result, RowResult *result)
{
	CachedRow *cached = row_cache_find(op->table, tid);
	bool queued = !needs_result && op->snapshot == NULL &&
				  holds_lock(cached, LockTupleNoKeyExclusive, op->cid);

	if (queued)
	{
		*result = (RowResult){.status = TM_Ok, .mode = cached->mode};
		outbox_add(op, NULL);
	}
	else
		*result = outbox_run(op);

	if (cached != NULL)
		cached->state = result->status == TM_Ok ? ROW_REPLACED : ROW_SEEN;
	return !queued;
}

static TM_Result
shell_tuple_delete(Relation shell, ItemPointer tid, CommandId cid, Snapshot snapshot,
				   Snapshot crosscheck, bool wait, TM_FailureData *failure, bool moving)
{
	RowOp op = op_at(OP_DELETE, storage_enter_to_write(shell, cid), tid, cid);
	TupleTableSlot *old = op.table->dist->global_indexes != NIL ? version_at(op.table, tid) : NULL;
	RowResult result;

	op.snapshot = crosscheck;
	op.moving = moving;
	replace_row(&op, tid, false, &result);
	if (result.status == TM_Ok)
		global_entries_delete(op.table, old, op.partition, cid);
	workspace_leave();
	return result_status(&result, failure);
}

/* Most updates leave the keys alone, and then those of foreign keys do not fire. */
static bool
update_fires_after_trigger(Relation shell, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < shell->trigdesc->numtriggers; i++)
	{
		Trigger *trigger = &shell->trigdesc->triggers[i];
		int side = RI_FKey_trigger_type(trigger->tgfoid);

		if (!TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER,
								  TRIGGER_TYPE_UPDATE))
			continue;
		if (side == RI_TRIGGER_PK	? RI_FKey_pk_upd_check_required(trigger, shell, old, new)
			: side == RI_TRIGGER_FK ? RI_FKey_fk_upd_check_required(trigger, shell, old, new)
									: true)
			return true;
	}
	return false;
}

static bool
has_after_update_triggers(Relation shell)
{
	return shell->trigdesc != NULL && shell->trigdesc->trig_update_after_row;
}

/* The row that an update replaces, or NULL if nothing here depends on it. */
static TupleTableSlot *
previous_version(OpenTable *table, ItemPointer tid)
{
	/* An update that runs on another node's behalf changes no key or global index, and fires no
	 * trigger. */
	if (serving_link() && table->dist->nplacing_keys == 1 &&
		!OidIsValid(table->dist->keys[0].directory) && !has_after_update_triggers(table->shell))
		return NULL;
	return version_at(table, tid);
}

/* Deletes the row and inserts its new version elsewhere. */
static bool
update_across(RowOp *op, ItemPointer tid, TupleTableSlot *old, bool needs_result, RowResult *result)
{
	TupleTableSlot *row = op->row;

	op->kind = OP_DELETE;
	op->moving = true;
	op->row = NULL;
	replace_row(op, tid, false, result);
	if (result->status != TM_Ok)
		return true;
	global_entries_delete(op->table, old, op->partition, op->cid);

	if (needs_result)
		rows_insert(op->table, &row, NULL, 1, op->cid, result);
	else
		insert_postpone(op->table, row, NULL, op->cid, true);
	result->mode = LockTupleExclusive;
	return needs_result;
}

static TM_Result
shell_tuple_update(Relation shell, ItemPointer old_tid, TupleTableSlot *row, CommandId cid,
				   Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
				   LockTupleMode *mode, IndexUpdate *update_indexes)
{
	ItemPointerData tid = *old_tid;
	OpenTable *table = storage_enter_to_write(shell, cid);
	RowOp op = op_at(OP_UPDATE, table, &tid, cid);
	TupleTableSlot *old = previous_version(table, &tid);
	int partition = op.partition;
	bool needs_result =
		command_returns_system_columns(cid) ||
		(has_after_update_triggers(shell) && update_fires_after_trigger(shell, old, row));
	bool new_key = old != NULL && !key_is_unchanged(&table->dist->keys[0], old, row);
	bool answered;
	RowResult result;

	op.row = row;
	op.snapshot = crosscheck;
	if (old == NULL || new_key)
		rows_place(table, &row, 1, cid, &partition);

	/* Even a new key in the same partition must wait for the row that still has it. */
	if (partition != op.partition ||
		(new_key && !needs_result && table->dist->zone->npartitions > 1))
		answered = update_across(&op, &tid, old, needs_result, &result);
	else
	{
		answered = replace_row(&op, &tid, needs_result, &result);
		if (result.status == TM_Ok)
			chain_note_parent(table, old, row, partition);
		if (result.status == TM_Ok && old != NULL)
			global_entries_update(table, old, row, partition, cid, &result);
	}

	/* The shell's indexes need to hear of the row only to queue a deferred check. */
	*update_indexes = result.suspect ? INDEX_UPDATE_ALL : INDEX_UPDATE_NONE;
	if (result.suspect)
		shell_indexes_prepare(shell);
	row_written(table, row, answered && result.status == TM_Ok ? &result : NULL);
	workspace_leave();

	*mode = result.mode;
	return result_status(&result, failure);
}

void
rows_set_methods(TableAmRoutine *methods)
{
	methods->tuple_insert = shell_tuple_insert;
	methods->multi_insert = shell_multi_insert;
	methods->finish_bulk_insert = shell_finish_bulk_insert;
	methods->tuple_insert_speculative = shell_insert_speculative;
	methods->tuple_complete_speculative = shell_complete_speculative;
	methods->tuple_fetch_row_version = shell_fetch_row_version;
	methods->tuple_satisfies_snapshot = shell_satisfies_snapshot;
	methods->tuple_tid_valid = shell_tid_valid;
	methods->tuple_get_latest_tid = shell_get_latest_tid;
	methods->tuple_lock = shell_tuple_lock;
	methods->tuple_delete = shell_tuple_delete;
	methods->tuple_update = shell_tuple_update;
}
