/*
 * rows.c
 *	  The access method's operations on single rows.
 *
 * A write to another node is only queued if its outcome is certain and nobody
 * needs the new TID yet.  An insert's outcome always is, short of an error; an
 * update's or delete's is once the row is locked.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "remote/request.h"
#include "storage/chain.h"
#include "storage/foreign_key.h"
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
#include "storage/trigger_batch.h"
#include "storage/trigger_fetch.h"
#include "storage/writes.h"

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

static void
stamp(HeapTuple tuple, const RowResult *result, TransactionId xmin)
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
	if (table->shell->trigdesc != NULL && row_is_remote(table, &result->tid))
	{
		tuple = ExecCopySlotHeapTuple(row);
		stamp(tuple, result, GetCurrentTransactionId());
		row_cache_trim();
		row_cache_add(table, tuple)->state = ROW_WRITTEN;
		heap_freetuple(tuple);
	}
}

/* Whether the executor can do with a ticket for a new row, or with no TID at all. */
static bool
needs_true_tid(const TriggerSet *triggers, CommandId cid)
{
	return (triggers != NULL && triggers->needs_tid) || command_returns_system_columns(cid);
}

/* "old" is NULL for an insert. */
static int
note_triggers(OpenTable *table, TriggerSet *triggers, CommandId cid, ItemPointer old)
{
	if (triggers == NULL)
		return NO_TRIGGER_ROW;
	if (triggers->actions != NIL)
		trigger_batch_note_removal(triggers->actions);
	return trigger_row_add(table, triggers, cid, old);
}

static void
insert_at_once(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
			   CommandId cid, bool needs_result)
{
	RowResult *results = needs_result ? palloc(count * sizeof(RowResult)) : NULL;

	if (count == 1 && !needs_result && OidIsValid(table->dist->keys[0].directory))
		insert_postpone(table, rows[0], lines, cid, false);
	else
		rows_insert(table, rows, lines, count, cid, results);
	for (int i = 0; i < count; i++)
		row_written(table, rows[i], results ? &results[i] : NULL);
	if (results != NULL)
		pfree(results);
}

static void
insert_rows(Relation shell, TupleTableSlot **rows, const CopyLine *lines, int count, CommandId cid,
			bool for_executor)
{
	TriggerSet *triggers = NULL;
	OpenTable *table;
	bool needs_result;

	if (dist_table_of(shell) == NULL)
	{
		for (int i = 0; i < count; i++)
			rewritten_row_keep(shell, rows[i]);
		return;
	}

	table = storage_enter_to_write(shell, cid);
	if (for_executor)
		triggers = trigger_set_for(table, TRIGGER_TYPE_INSERT, NULL, NULL);
	needs_result = for_executor && needs_true_tid(triggers, cid);
	for (int i = 0; triggers != NULL && i < count; i++)
	{
		int number = note_triggers(table, triggers, cid, NULL);

		if (!needs_result)
			trigger_batch_insert(table, number, rows[i], lines ? &lines[i] : NULL);
	}
	if (triggers == NULL || needs_result)
		insert_at_once(table, rows, lines, count, cid, needs_result);
	workspace_leave();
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
	insert_rows(shell, rows, lines, count, cid, true);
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
row_upserted(OpenTable *table, TupleTableSlot *row, CommandId cid, const RowResult *result)
{
	TriggerSet *triggers = trigger_set_for(table, TRIGGER_TYPE_INSERT, NULL, NULL);
	int number = note_triggers(table, triggers, cid, NULL);

	if (triggers == NULL || needs_true_tid(triggers, cid))
		row_written(table, row, result);
	else
		trigger_batch_add(table, number, row,
						  memcpy(trigger_batch_result(), result, sizeof(*result)));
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
	if (trigger_batch_holds_inserts())
		trigger_batch_complete();
	global_entries_release();

	rows_place(op.table, &row, 1, cid, &op.partition);
	result = global_upsert(&op);

	if (result.status == TM_Ok)
	{
		chain_note_parent(op.table, NULL, row, op.partition);
		row_upserted(op.table, row, cid, &result);
	}
	else
	{
		shell_index_set_conflict(row_of_result(&result));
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
	result_store(table, &result, slot);
	return result.status == TM_Ok;
}

/* The caller's slot is emptied first, since it may hold a pin of the caller's resource owner. */
static bool
shell_fetch_row_version(Relation shell, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	ItemPointerData wanted = *tid;
	OpenTable *table;
	bool found;

	/* COPY fires its triggers without notice. */
	if (trigger_row_of_ticket(&wanted) != NO_TRIGGER_ROW)
		writes_flush();

	ExecClearTuple(slot);
	table = storage_enter(shell);
	found = (snapshot == SnapshotAny && trigger_fetch(table, &wanted, slot)) ||
			fetch(table, &wanted, snapshot, slot);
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
	RowOp op = row_op_at(OP_FETCH_LATEST, storage_enter(scan->rs_rd), tid, InvalidCommandId);
	RowResult result;

	op.snapshot = scan->rs_snapshot;
	result = outbox_run(&op);
	if (result.status == TM_Ok)
		*tid = result.tid;
	workspace_leave();
}

/*
 * A foreign key's trigger skips a row that is gone, as any later version has a
 * trigger of its own.  Not so one that moved with its parent, or was updated
 * on its node, which leaves foreign keys as they are.
 */
static bool
awaits_check(OpenTable *table, TupleTableSlot *slot)
{
	ItemPointerData tid = slot->tts_tid;
	CachedRow *cached;

	if (trigger_fetched_row_passes(table, slot))
		return false;
	cached = row_cache_find(table, &tid);
	if (cached != NULL && (cached->state == ROW_WRITTEN || cached->state == ROW_LOCKED))
		return true;

	for (;;)
	{
		RowOp op = row_op_at(OP_FETCH_LATEST, table, &tid, InvalidCommandId);
		RowResult result;

		op.snapshot = SnapshotSelf;
		result = outbox_run(&op);
		if (result.status == TM_Ok)
			return foreign_keys_are_unchanged(table->shell, slot, result.tuple);

		op.snapshot = SnapshotAny;
		if (moved_row_follow(table, &tid))
			continue;
		tid = outbox_run(&op).tid;
		if (!moved_row_follow(table, &tid))
			return false;
	}
}

static bool
shell_satisfies_snapshot(Relation shell, TupleTableSlot *slot, Snapshot snapshot)
{
	OpenTable *table = storage_enter(shell);
	ItemPointerData tid = slot->tts_tid;
	bool visible =
		snapshot == SnapshotSelf ? awaits_check(table, slot) : fetch(table, &tid, snapshot, NULL);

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
		RowOp op = row_op_at(OP_FETCH_INDEXED, table, tid, InvalidCommandId);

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
	RowOp op = row_op_at(OP_RECHECK, storage_enter(shell), &tid, InvalidCommandId);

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
	op = row_op_at(OP_LOCK, storage_enter(shell), &wanted, cid);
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

/*
 * Updates or deletes.  Returns false if the operation was only queued, and so
 * succeeds.  Its own result then goes to "later", unless that is NULL.
 */
static bool
replace_row(const RowOp *op, ItemPointer tid, bool needs_result, RowResult *result,
			RowResult *later)
{
	CachedRow *cached = row_cache_find(op->table, tid);
	bool queued = !needs_result && op->snapshot == NULL &&
				  holds_lock(cached, LockTupleNoKeyExclusive, op->cid);

	if (queued)
	{
		*result = (RowResult){.status = TM_Ok, .mode = cached->mode};
		outbox_add(op, later);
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
	RowOp op = row_op_at(OP_DELETE, storage_enter_to_write(shell, cid), tid, cid);
	TupleTableSlot *old = op.table->dist->global_indexes != NIL ? version_at(op.table, tid) : NULL;
	RowResult result;

	op.snapshot = crosscheck;
	op.moving = moving;
	replace_row(&op, tid, false, &result, NULL);
	if (result.status == TM_Ok)
	{
		global_entries_delete(op.table, old, op.partition, cid);
		note_triggers(op.table, trigger_set_for(op.table, TRIGGER_TYPE_DELETE, NULL, NULL), cid,
					  tid);
	}
	workspace_leave();
	return result_status(&result, failure);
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

/* An update that is under way. */
typedef struct Update
{
	RowOp op;
	ItemPointerData tid;
	TupleTableSlot *old;
	TupleTableSlot *new;
	TriggerSet *triggers;
	bool needs_result;
	RowResult result;
} Update;

static void
row_updated(Update *update, bool answered)
{
	if (update->result.suspect)
		shell_indexes_prepare(update->op.table->shell);
	row_written(update->op.table, update->new, answered ? &update->result : NULL);
}

/* Deletes the row and inserts its new version elsewhere. */
static void
update_across(Update *update)
{
	RowOp *op = &update->op;
	int number;

	op->kind = OP_DELETE;
	op->moving = true;
	replace_row(op, &update->tid, false, &update->result, NULL);
	if (update->result.status != TM_Ok)
		return;
	global_entries_delete(op->table, update->old, op->partition, op->cid);
	number = note_triggers(op->table, update->triggers, op->cid, &update->tid);

	if (update->needs_result)
	{
		rows_insert(op->table, &update->new, NULL, 1, op->cid, &update->result);
		row_updated(update, true);
	}
	else if (number != NO_TRIGGER_ROW)
		trigger_batch_insert(op->table, number, update->new, NULL);
	else
	{
		insert_postpone(op->table, update->new, NULL, op->cid, true);
		row_updated(update, false);
	}
	update->result.mode = LockTupleExclusive;
}

static void
update_in_place(Update *update)
{
	RowOp *op = &update->op;
	RowResult *later =
		update->triggers != NULL && !update->needs_result ? trigger_batch_result() : NULL;
	bool answered;
	int number;

	op->row = update->new;
	answered = replace_row(op, &update->tid, update->needs_result, &update->result, later);
	if (update->result.status != TM_Ok)
		return;
	chain_note_parent(op->table, update->old, update->new, op->partition);
	if (update->old != NULL)
		global_entries_update(op->table, update->old, update->new, op->partition, op->cid,
							  &update->result);
	number = note_triggers(op->table, update->triggers, op->cid, &update->tid);

	if (later == NULL)
		row_updated(update, answered);
	else
	{
		if (answered)
			*later = update->result;
		trigger_batch_add(op->table, number, update->new, later);
	}
}

static TM_Result
shell_tuple_update(Relation shell, ItemPointer old_tid, TupleTableSlot *row, CommandId cid,
				   Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
				   LockTupleMode *mode, IndexUpdate *update_indexes)
{
	OpenTable *table = storage_enter_to_write(shell, cid);
	Update update = {row_op_at(OP_UPDATE, table, old_tid, cid), *old_tid, .new = row};
	int partition = update.op.partition;
	bool in_order;
	bool new_key;

	update.op.snapshot = crosscheck;
	update.old = previous_version(table, &update.tid);
	update.triggers = trigger_set_for(table, TRIGGER_TYPE_UPDATE, update.old, row);
	update.needs_result = needs_true_tid(update.triggers, cid);
	new_key = update.old != NULL && !key_is_unchanged(&table->dist->keys[0], update.old, row);
	if (update.old == NULL || new_key)
		rows_place(table, &row, 1, cid, &partition);

	/*
	 * A referenced key must be free when a row takes it.  The row that gives it
	 * up later would otherwise cascade to the children that have just got it.
	 */
	in_order = update.triggers != NULL && update.triggers->actions != NIL;
	update.needs_result |= in_order && partition != update.op.partition;

	/* Even a new key in the same partition must wait for the row that still has it. */
	if (partition != update.op.partition ||
		(new_key && update.triggers == NULL && !update.needs_result &&
		 table->dist->zone->npartitions > 1))
		update_across(&update);
	else
		update_in_place(&update);
	if (in_order)
		global_entries_release();

	/* The shell's indexes need to hear of the row only to queue a deferred check. */
	*update_indexes = update.result.suspect ? INDEX_UPDATE_ALL : INDEX_UPDATE_NONE;
	workspace_leave();

	*mode = update.result.mode;
	return result_status(&update.result, failure);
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
