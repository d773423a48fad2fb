/*
 * shell_fetch.c
 *	  The access method's fetches of single rows, and the checks that start from a row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/foreign_key.h"
#include "storage/global_index.h"
#include "storage/moved_rows.h"
#include "storage/outbox.h"
#include "storage/row_cache.h"
#include "storage/shell_fetch.h"
#include "storage/shell_row.h"
#include "storage/trigger_fetch.h"
#include "storage/writes.h"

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

	/* COPY fires its triggers without notice. */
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

/* Goes to a row's last version in its partition, and tells if that has moved with its parent. */
static bool
has_moved(OpenTable *table, ItemPointer tid)
{
	RowOp op = row_op_at(OP_FETCH_LATEST, table, tid, InvalidCommandId);
	RowResult result;

	op.snapshot = SnapshotAny;
	result = outbox_run(&op);
	*tid = result.tid;
	return result.moved;
}

/* A row may have been updated before it moved, without a trigger of its own. */
static bool
follow_move(OpenTable *table, ItemPointer tid)
{
	return has_moved(table, tid) && moved_row_follow(table, tid);
}

static void
shell_get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	RowOp op = row_op_at(OP_FETCH_LATEST, storage_enter(scan->rs_rd), tid, InvalidCommandId);
	ItemPointerData last = *tid;
	RowResult result;

	op.snapshot = scan->rs_snapshot;
	result = outbox_run(&op);
	if (result.status == TM_Ok)
		*tid = result.tid;
	else if (has_moved(op.table, &last))
		moved_row_refuse(scan->rs_rd);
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

	do
	{
		RowOp op = row_op_at(OP_FETCH_LATEST, table, &tid, InvalidCommandId);
		RowResult result;

		op.snapshot = SnapshotSelf;
		result = outbox_run(&op);
		if (result.status == TM_Ok)
			return foreign_keys_are_unchanged(table->shell, slot, result.tuple);
	} while (follow_move(table, &tid));
	return false;
}

static bool
shell_satisfies_snapshot(Relation shell, TupleTableSlot *slot, Snapshot snapshot)
{
	OpenTable *table = storage_enter(shell);
	ItemPointerData tid = slot->tts_tid;
	bool visible = snapshot == SnapshotSelf ? awaits_check(table, slot)
											: row_fetch(table, &tid, snapshot, NULL);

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
	} while (result.status != TM_Ok && follow_move(table, tid));
	row_result_store(table, &result, slot);
	workspace_leave();
	return result.status == TM_Ok;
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

List *
rows_fetch_replaced(Relation shell, Oid trigger, int number, int limit, int *last)
{
	OpenTable *table = storage_enter(shell);
	List *rows = NIL;
	ListCell *cell;

	foreach (cell, trigger_rows_ahead(number))
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));
		CachedRow *cached;

		if (row->cid != trigger_row(number)->cid || !list_member_oid(row->set->triggers, trigger))
			continue;
		*last = lfirst_int(cell);
		cached = row_cache_find(table, &row->old);
		rows = lappend(rows,
					   heap_copytuple(cached != NULL ? cached->tuple
													 : trigger_row_version(table, *last, false)));
		if (list_length(rows) == limit)
			break;
	}
	workspace_leave();
	return rows;
}

void
shell_fetch_set_methods(TableAmRoutine *methods)
{
	methods->tuple_fetch_row_version = shell_fetch_row_version;
	methods->tuple_satisfies_snapshot = shell_satisfies_snapshot;
	methods->tuple_tid_valid = shell_tid_valid;
	methods->tuple_get_latest_tid = shell_get_latest_tid;
}
