/*
 * shell_insert.c
 *	  The access method's inserts, those of ON CONFLICT included.
 *
 * An insert's outcome is certain, short of an error.  So one for another node is
 * only queued, unless somebody needs the new TID.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "storage/directory/directory.h"
#include "storage/shell/internal.h"
#include "storage/write/write.h"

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
		write_report_tid(table, rows[i], results ? &results[i] : NULL);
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
	needs_result = for_executor && write_needs_true_tid(triggers, cid);
	for (int i = 0; triggers != NULL && i < count; i++)
	{
		int number = write_note_triggers(table, triggers, cid, NULL);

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
	int number = write_note_triggers(table, triggers, cid, NULL);

	if (triggers == NULL || write_needs_true_tid(triggers, cid))
		write_report_tid(table, row, result);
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
		row_result_store(op.table, &result, NULL);
		write_report_tid(op.table, row, NULL);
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

void
shell_insert_set_methods(TableAmRoutine *methods)
{
	methods->tuple_insert = shell_tuple_insert;
	methods->multi_insert = shell_multi_insert;
	methods->finish_bulk_insert = shell_finish_bulk_insert;
	methods->tuple_insert_speculative = shell_insert_speculative;
	methods->tuple_complete_speculative = shell_complete_speculative;
}
