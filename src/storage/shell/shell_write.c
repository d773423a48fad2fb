/*
 * shell_write.c
 *	  The access method's inserts, updates and deletes.
 *
 * An insert's outcome is certain, short of an error, and so is that of an update or delete whose
 * row is locked.  Such a write for another node is only queued, unless somebody needs the new TID.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "base/util/compat.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

/* Tells the executor where a row was written or, without a result, that nobody knows yet. */
static void
report_tid(OpenTable *table, TupleTableSlot *row, const RowResult *result)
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
		row_stamp(tuple, result, result->xmin);
	}
	if (result->suspect)
		shell_index_set_suspect(row);

	/* AFTER triggers will fetch it. */
	if (table->shell->trigdesc != NULL && row_is_remote(table, &result->tid))
	{
		tuple = ExecCopySlotHeapTuple(row);
		row_stamp(tuple, result, GetCurrentTransactionId());
		row_cache_trim();
		row_cache_add(table, tuple)->state = ROW_WRITTEN;
		heap_freetuple(tuple);
	}
}

/* False if the executor can do with a ticket for a new row, or with no TID at all. */
static bool
needs_true_tid(const TriggerSet *triggers, CommandId cid)
{
	return (triggers != NULL && triggers->needs_tid) || command_returns_system_columns(cid);
}

/* Inserts */

static void
insert_at_once(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
			   CommandId cid, bool needs_result)
{
	RowResult *results = needs_result ? palloc(count * sizeof(RowResult)) : NULL;

	if (count == 1 && !needs_result && OidIsValid(table->dist->keys[0].directory))
		insert_postpone(table, rows[0], lines, cid, NULL);
	else
		rows_insert(table, rows, lines, count, cid, results);
	for (int i = 0; i < count; i++)
		report_tid(table, rows[i], results ? &results[i] : NULL);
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
		int number = trigger_batch_note(table, triggers, cid, NULL);

		if (!needs_result)
			trigger_batch_insert(table, number, rows[i], lines ? &lines[i] : NULL, NULL);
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
	int number = trigger_batch_note(table, triggers, cid, NULL);

	if (triggers == NULL || needs_true_tid(triggers, cid))
		report_tid(table, row, result);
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

	/*
	 * A backend remembers only its latest token, and the insertion into a local leaf takes one.  So
	 * ExecInsert()'s, for which nobody can be waiting, is released now.  It gets another to release
	 * at the end.
	 */
	SpeculativeInsertionLockRelease(GetCurrentTransactionId());

	shell_indexes_prepare(shell);
	op.table = storage_enter_to_write(shell, cid);
	op.indexes = shell_index_arbiters();
	op.kind = op.indexes != NIL ? OP_INSERT_UNLESS_CONFLICT : OP_INSERT;

	/* The row may conflict with one that we have kept back, so those are stored first. */
	inserts_release();
	if (trigger_batch_holds_inserts())
		trigger_batch_complete();
	global_entries_release();

	rows_route(op.table, &row, 1, cid, &op.partition);
	result = global_upsert(&op);

	if (result.status == TM_Ok)
	{
		chain_note_parent(op.table, NULL, row, op.partition);
		row_upserted(op.table, row, cid, &result);
	}
	else
	{
		shell_index_set_conflict(row_of_result(&result));
		row_result_store(op.table, &result, NULL);
		report_tid(op.table, row, NULL);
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

/* Updates and deletes */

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

	if (row_was_replaced(cached, op->cid, result))
		return true;
	if (queued)
	{
		*result = (RowResult){.status = TM_Ok, .mode = cached->mode};
		outbox_add(op, later);
	}
	else
		*result = outbox_run(op);

	if (cached != NULL)
	{
		cached->state = result->status == TM_Ok ? ROW_REPLACED : ROW_SEEN;
		cached->cid = op->cid;
	}
	return !queued;
}

static TM_Result
shell_tuple_delete(Relation shell, ItemPointer tid, CommandId cid, Snapshot snapshot,
				   Snapshot crosscheck, bool wait, TM_FailureData *failure, bool relocating)
{
	OpenTable *table = storage_enter_to_write(shell, cid);
	TupleTableSlot *old = table->dist->global_indexes != NIL ? row_version_at(table, tid) : NULL;
	ItemPointerData actual = *tid;
	RowResult result;
	RowOp op;

	do
	{
		op = row_op_at(OP_DELETE, table, &actual, relocated_row_command(table, actual, cid));
		op.snapshot = crosscheck;
		op.relocating = relocating;
		replace_row(&op, &actual, false, &result, NULL);
	} while (relocated_row_retry(&op, &actual, cid, &result));

	if (result.status == TM_Ok)
	{
		/* As on one server, no cursor follows a row into another subtable. */
		if (relocating && relocations_are_watched(table, RELOCATED_BY_UPDATE))
			relocated_row_add(table, actual, (ItemPointerData){0});
		global_entries_delete(table, old, op.partition, op.cid);
		trigger_batch_note(table, trigger_set_for(table, TRIGGER_TYPE_DELETE, NULL, NULL), cid,
						   tid);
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
	ItemPointerData tid;	/* by which the executor knows the row */
	ItemPointerData actual; /* another, if the row was since relocated with its parent */
	TupleTableSlot *old;
	TupleTableSlot *new;
	bool new_key;
	TriggerSet *triggers;
	bool needs_tid; /* the executor looks at that of the new row */

	RowOp op;
	bool needs_result;
	RowResult result;
} Update;

static void
row_updated(Update *update, bool answered)
{
	if (update->result.suspect)
		shell_indexes_prepare(update->op.table->shell);
	report_tid(update->op.table, update->new, answered ? &update->result : NULL);
}

/* Deletes the row and inserts its new version elsewhere. */
static void
update_across(Update *update)
{
	RowOp *op = &update->op;
	int number;

	op->kind = OP_DELETE;
	op->relocating = true;
	replace_row(op, &update->actual, false, &update->result, NULL);
	if (update->result.status != TM_Ok)
		return;
	global_entries_delete(op->table, update->old, op->partition, op->cid);
	number = trigger_batch_note(op->table, update->triggers, op->cid, &update->tid);

	if (update->needs_result)
	{
		rows_insert(op->table, &update->new, NULL, 1, op->cid, &update->result);
		if (relocations_are_watched(op->table, RELOCATED_BY_UPDATE))
			relocated_row_add(op->table, update->actual, update->result.tid);
		row_updated(update, true);
	}
	else if (number != NO_TRIGGER_ROW)
		trigger_batch_insert(op->table, number, update->new, NULL, &update->actual);
	else
	{
		insert_postpone(op->table, update->new, NULL, op->cid, &update->actual);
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

	/* A new key may belong to a row that the statement has yet to take it from. */
	op->gives_way = update->new_key && update->triggers == NULL && !update->needs_result &&
					op->table->dist->zone->npartitions > 1 && table_has_unique_index(op->table);
	op->row = update->new;
	answered = replace_row(op, &update->actual, update->needs_result, &update->result, later);
	if (update->result.status != TM_Ok)
		return;
	if (op->gives_way)
		restore_postpone(op);
	chain_note_parent(op->table, update->old, update->new, op->partition);
	if (update->old != NULL)
		global_entries_update(op->table, update->old, update->new, op->partition, op->cid,
							  &update->result);
	number = trigger_batch_note(op->table, update->triggers, op->cid, &update->tid);

	if (later == NULL)
		row_updated(update, answered && !op->gives_way);
	else
	{
		if (answered)
			*later = update->result;
		trigger_batch_add(op->table, number, update->new, later);
	}
}

static void
update_row(Update *update)
{
	OpenTable *table = update->op.table;
	int partition = update->op.partition;
	bool in_order;

	if (update->old == NULL || update->new_key)
		rows_route(table, &update->new, 1, update->op.cid, &partition);

	/*
	 * A referenced key must be free when a row takes it, so that row is not postponed.  The row
	 * that gives the key up later would otherwise cascade to the children that have just got it.
	 * Nor is a row under an exclusion constraint, where unique_swaps.c cannot tell whether some
	 * order of the rows would pass.
	 */
	in_order = update->triggers != NULL && update->triggers->actions != NIL;
	update->needs_result = update->needs_tid || (in_order && partition != update->op.partition) ||
						   (update->new_key && table_has_exclusion_constraint(table));

	if (partition != update->op.partition)
		update_across(update);
	else
		update_in_place(update);
	if (in_order)
		global_entries_release();
}

/*
 * PostgreSQL checks the foreign keys of a row that the transaction has written
 * before, even if they stay as they are.  Only the coordinator can do that.
 */
static void
request_late_checks(const Update *update)
{
	RowOp op = {.kind = OP_CHECK_FOREIGN_KEYS,
				.table = update->op.table,
				.cid = update->op.cid,
				.row = update->new,
				.replaced = update->op.tid};

	if (update->old == NULL || !has_foreign_key(op.table->shell) || !row_is_own(update->old))
		return;
	op.partition = global_tid_split(&update->result.tid, &op.tid);
	changes_record_check(&op);
}

static TM_Result
shell_tuple_update(Relation shell, ItemPointer old_tid, TupleTableSlot *row, CommandId cid,
				   Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
				   LockTupleMode *mode, IndexUpdate *update_indexes)
{
	OpenTable *table = storage_enter_to_write(shell, cid);
	Update update = {*old_tid, *old_tid, .new = row};
	bool on_nodes = command_runs_on_nodes(cid);

	update.old = previous_version(table, &update.tid);
	update.new_key =
		update.old != NULL && !key_is_unchanged(&table->dist->keys[0], update.old, row);
	if (!on_nodes)
		update.triggers = trigger_set_for(table, TRIGGER_TYPE_UPDATE, update.old, row);
	update.needs_tid = needs_true_tid(update.triggers, cid);

	do
	{
		update.op = row_op_at(OP_UPDATE, table, &update.actual,
							  relocated_row_command(table, update.actual, cid));
		update.op.snapshot = crosscheck;
		update_row(&update);
	} while (relocated_row_retry(&update.op, &update.actual, cid, &update.result));

	if (update.result.status == TM_Ok && on_nodes)
		request_late_checks(&update);
	else if (update.result.status == TM_Ok && update.old != NULL)
		unique_swaps_note(table, update.old, row, update.new_key, cid);

	/* The shell's indexes need to hear of the row only to queue a deferred check. */
	*update_indexes = update.result.suspect ? INDEX_UPDATE_ALL : INDEX_UPDATE_NONE;
	workspace_leave();

	*mode = update.result.mode;
	return row_result_status(&update.result, failure);
}

void
shell_write_set_methods(TableAmRoutine *methods)
{
	methods->tuple_insert = shell_tuple_insert;
	methods->multi_insert = shell_multi_insert;
	methods->finish_bulk_insert = shell_finish_bulk_insert;
	methods->tuple_insert_speculative = shell_insert_speculative;
	methods->tuple_complete_speculative = shell_complete_speculative;
	methods->tuple_delete = shell_tuple_delete;
	methods->tuple_update = shell_tuple_update;
}
