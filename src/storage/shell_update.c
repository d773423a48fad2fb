/*
 * shell_update.c
 *	  The access method's updates and deletes.
 *
 * Their outcome is certain once the row is locked.  One for another node is then
 * only queued, unless somebody needs the new TID.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"

#include "compat.h"
#include "remote/request.h"
#include "storage/chain_claim.h"
#include "storage/global_index.h"
#include "storage/inserts.h"
#include "storage/key_value.h"
#include "storage/outbox.h"
#include "storage/row_cache.h"
#include "storage/shell_fetch.h"
#include "storage/shell_index.h"
#include "storage/shell_lock.h"
#include "storage/shell_row.h"
#include "storage/shell_update.h"
#include "storage/shell_write.h"
#include "storage/trigger_batch.h"
#include "storage/writes.h"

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
				  row_lock_is_held(cached, LockTupleNoKeyExclusive, op->cid);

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
	TupleTableSlot *old =
		op.table->dist->global_indexes != NIL ? row_version_at(op.table, tid) : NULL;
	RowResult result;

	op.snapshot = crosscheck;
	op.moving = moving;
	replace_row(&op, tid, false, &result, NULL);
	if (result.status == TM_Ok)
	{
		global_entries_delete(op.table, old, op.partition, cid);
		write_note_triggers(op.table, trigger_set_for(op.table, TRIGGER_TYPE_DELETE, NULL, NULL),
							cid, tid);
	}
	workspace_leave();
	return row_result_status(&result, failure);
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
	/* An update on another node's behalf changes no key or global index, and fires no trigger. */
	if (serving_link() && table->dist->nplacing_keys == 1 &&
		!OidIsValid(table->dist->keys[0].directory) && !has_after_update_triggers(table->shell))
		return NULL;
	return row_version_at(table, tid);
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
	write_report_tid(update->op.table, update->new, answered ? &update->result : NULL);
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
	number = write_note_triggers(op->table, update->triggers, op->cid, &update->tid);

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
	number = write_note_triggers(op->table, update->triggers, op->cid, &update->tid);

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
	update.needs_result = write_needs_true_tid(update.triggers, cid);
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
	return row_result_status(&update.result, failure);
}

void
shell_update_set_methods(TableAmRoutine *methods)
{
	methods->tuple_delete = shell_tuple_delete;
	methods->tuple_update = shell_tuple_update;
}
