/*
 * shell_fetch.c
 *	  The access method's fetches of single rows, and the checks that start from a row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/directory/directory.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"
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

/* Fetches the row at a TID, which changes as the row is followed through relocations with its
 * parent. */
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
	}
	if (result.status == TM_Ok)
		*tid = result.tid;
	workspace_leave();
}

/*
 * A foreign key's trigger skips a row that is gone, as any later version has a
 * trigger of its own.  Not so one that has relocated with its parent.
 */
static bool
awaits_check(OpenTable *table, TupleTableSlot *slot)
{
	ItemPointerData tid = slot->tts_tid;
	CachedRow *cached;

	cached = row_cache_find(table, &tid);
	if (cached != NULL && (cached->state == ROW_WRITTEN || cached->state == ROW_LOCKED))
		return true;
	return fetch_following(OP_FETCH, table, &tid, SnapshotSelf).status == TM_Ok;
}

/* A snapshot that showed a row before it relocated with its parent would still do so on one server.
 */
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
