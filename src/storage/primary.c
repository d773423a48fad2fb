/*
 * primary.c
 *	  Carries out row operations on the partitions that this node leads, and
 *	  records what they change.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "remote/request.h"
#include "storage/changes.h"
#include "storage/copy_violation.h"
#include "storage/directory_entry.h"
#include "storage/global_entry.h"
#include "storage/global_tid.h"
#include "storage/heap_write.h"
#include "storage/primary.h"

/* Beyond this, a batch of locks is answered without the rows, which may be of any size. */
#define REPLY_LIMIT (4 * 1024 * 1024)

static Snapshot conflict_guard;

static void
describe_row(OpenLeaf *leaf, TupleTableSlot *slot, RowResult *result)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;

	result->tid = global_tid_make(leaf->partition, &slot->tts_tid);
	result->xmin = HeapTupleHeaderGetRawXmin(header);
	result->xmax = HeapTupleHeaderGetRawXmax(header);
	result->cmin = HeapTupleHeaderGetRawCommandId(header);
	result->updated = (header->t_infomask & HEAP_UPDATED) != 0;
	result->own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header));
}

static void
describe_failure(OpenLeaf *leaf, RowResult *result)
{
	ItemPointer successor = &result->failure.ctid;

	result->own_failure = TransactionIdIsCurrentTransactionId(result->failure.xmax);
	if (ItemPointerIsValid(successor) && !ItemPointerIndicatesMovedPartitions(successor))
		*successor = global_tid_make(leaf->partition, successor);
}

/* Only the leaf knows the values of columns that were added after the row was stored. */
static HeapTuple
copy_found(OpenLeaf *leaf)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(leaf->found, false, NULL);

	if (HeapTupleHeaderGetNatts(tuple->t_data) < RelationGetDescr(leaf->rel)->natts)
	{
		slot_getallattrs(leaf->found);
		return heap_form_tuple(RelationGetDescr(leaf->rel), leaf->found->tts_values,
							   leaf->found->tts_isnull);
	}
	return heap_copytuple(tuple);
}

static bool
fetch(OpenLeaf *leaf, ItemPointerData tid, Snapshot snapshot)
{
	return table_tuple_fetch_row_version(leaf->rel, &tid, snapshot, leaf->found);
}

static void
fetch_existing(OpenLeaf *leaf, ItemPointerData tid)
{
	if (!fetch(leaf, tid, SnapshotAny))
		elog(ERROR, "partition %d of \"%s\" has no row at (%u,%u)", leaf->partition,
			 RelationGetRelationName(leaf->rel), ItemPointerGetBlockNumber(&tid),
			 ItemPointerGetOffsetNumber(&tid));
}

static bool
fetch_latest(OpenLeaf *leaf, ItemPointerData tid, Snapshot snapshot)
{
	TableScanDesc scan = table_beginscan_tid(leaf->rel, snapshot);

	table_tuple_get_latest_tid(scan, &tid);
	table_endscan(scan);
	return fetch(leaf, tid, snapshot);
}

static bool
fetch_indexed(OpenLeaf *leaf, ItemPointerData tid, Snapshot snapshot)
{
	IndexFetchTableData *scan = table_index_fetch_begin(leaf->rel);
	bool call_again = false;
	bool found = table_index_fetch_tuple(scan, &tid, snapshot, leaf->found, &call_again, NULL);

	table_index_fetch_end(scan);
	return found;
}

static void
run_insert(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData conflict;

	if (op->kind == OP_INSERT)
		result->suspect = leaf_insert(leaf, op->row, op->cid);
	else if (!leaf_insert_unless_conflict(leaf, op, &result->suspect, &conflict))
	{
		fetch_existing(leaf, conflict);
		result->status = TM_Updated;
		return;
	}
	describe_row(leaf, op->row, result);
	changes_record_insert(leaf, op->row, op->cid);
}

static void
run_find_conflict(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData conflict;

	if (!leaf_find_conflict(leaf, op, &conflict))
		return;
	fetch_existing(leaf, conflict);
	result->status = TM_Updated;
}

static void
run_update_or_delete(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	fetch_existing(leaf, op->tid);
	if (op->kind == OP_UPDATE)
		leaf_update(leaf, op, result);
	else
		leaf_delete(leaf, op, result);

	if (result->status != TM_Ok)
		describe_failure(leaf, result);
	else
	{
		if (op->kind == OP_UPDATE)
			describe_row(leaf, op->row, result);
		changes_record_replacement(leaf, op);
	}
	ExecClearTuple(leaf->found);
}

static void
run_lock(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData tid = op->tid;

	result->status = table_tuple_lock(leaf->rel, &tid, SnapshotAny, leaf->found, op->cid, op->mode,
									  op->wait, op->lock_flags, &result->failure);
	describe_failure(leaf, result);
	if (result->status != TM_Ok && result->status != TM_Invisible)
		ExecClearTuple(leaf->found);
}

/* Leaves the row that the caller is to get, if any, in leaf->found. */
static void
run(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	switch (op->kind)
	{
		case OP_INSERT:
		case OP_INSERT_UNLESS_CONFLICT:
			run_insert(leaf, op, result);
			break;
		case OP_UPDATE:
		case OP_DELETE:
			run_update_or_delete(leaf, op, result);
			break;
		case OP_LOCK:
			run_lock(leaf, op, result);
			break;
		case OP_FIND_CONFLICT:
			run_find_conflict(leaf, op, result);
			break;
		case OP_FETCH:
			result->status = fetch(leaf, op->tid, op->snapshot) ? TM_Ok : TM_Invisible;
			break;
		case OP_FETCH_INDEXED:
			result->status = fetch_indexed(leaf, op->tid, op->snapshot) ? TM_Ok : TM_Invisible;
			break;
		case OP_FETCH_LATEST:
			result->status = fetch_latest(leaf, op->tid, op->snapshot) ? TM_Ok : TM_Invisible;
			break;
		case OP_RECHECK:
			if (fetch_indexed(leaf, op->tid, SnapshotSelf))
				leaf_recheck(leaf, op->tid, op->indexes);
			ExecClearTuple(leaf->found);
			break;
		default:
			elog(ERROR, "unrecognized row operation: %d", op->kind);
	}
}

void
primary_run(const RowOp *op, RowResult *result)
{
	OpenLeaf *leaf = open_leaf(op->table, op->partition);
	CopyLineScope scope;
	MemoryContext caller;

	memset(result, 0, sizeof(RowResult));
	if (op_is_on_entry(op->kind))
	{
		directory_entry_lock(op, result);
		return;
	}
	if (op_is_on_global_entry(op->kind))
	{
		global_entry_run(op);
		return;
	}

	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
	copy_line_enter(&scope, &op->line, op->table->name);
	run(leaf, op, result);
	copy_line_leave(&scope);
	changes_pass_on();
	MemoryContextSwitchTo(caller);

	if (!TTS_EMPTY(leaf->found))
	{
		describe_row(leaf, leaf->found, result);
		result->tuple = copy_found(leaf);
		ExecClearTuple(leaf->found);
	}
	ResetPerTupleExprContext(workspace->estate);
}

void
primary_run_unanswered(const RowOp *op)
{
	RowResult result;

	primary_run(op, &result);
	if (result.status == TM_SelfModified)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("row of \"%s\" was already modified by the current command",
					   RelationGetRelationName(op->table->shell)));
	if (result.status != TM_Ok)
		elog(ERROR, "unexpected status %d for a locked row of \"%s\"", result.status,
			 RelationGetRelationName(op->table->shell));
}

void
primary_insert_many(OpenTable *table, TupleTableSlot **rows, const int *partitions,
					const CopyLine *lines, int count, CommandId cid)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));

	/* Now the rows are still in columns.  Nothing is passed on unless they go in. */
	for (int i = 0; i < count; i++)
		changes_record_insert(open_leaf(table, partitions[i]), rows[i], cid);
	leaves_insert(table, rows, partitions, lines, count, cid);
	changes_pass_on();

	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(workspace->estate);
}

void
primary_release_conflict(void)
{
	UnregisterSnapshotFromOwner(conflict_guard, TopTransactionResourceOwner);
	conflict_guard = NULL;
}

/* The coordinator comes back to lock the row, so its TID must not go to another meanwhile. */
static void
guard_conflict(void)
{
	primary_release_conflict();
	conflict_guard = RegisterSnapshotOnOwner(GetActiveSnapshot(), TopTransactionResourceOwner);
}

static void
serve_one(StringInfo body, StringInfo reply)
{
	RecordHeader header = record_read_header(body);
	RowResult result;
	HeapTuple tuple;
	RowOp op;

	op_read(body, &header, &op);
	if (!header.answered)
	{
		primary_run_unanswered(&op);
		return;
	}
	primary_run(&op, &result);
	if ((op.kind == OP_INSERT_UNLESS_CONFLICT || op.kind == OP_FIND_CONFLICT) &&
		result.status != TM_Ok)
		guard_conflict();

	tuple = result.tuple;
	if (op.kind == OP_LOCK && reply->len > REPLY_LIMIT)
		result.tuple = NULL;
	result_write(reply, op.table, &result);
	if (tuple != NULL)
		heap_freetuple(tuple);
}

static void
serve_all(StringInfo body, StringInfo reply)
{
	while (body->cursor < body->len)
	{
		int start = body->cursor;

		CHECK_FOR_INTERRUPTS();
		if (leaves_insert_records(body))
			changes_record_inserts(body->data + start, body->cursor - start);
		else
			serve_one(body, reply);
	}
}

/* The reply holds a violation, or else the results that were asked for and then the changes. */
static void
serve_row_ops(StringInfo body, StringInfo reply)
{
	workspace_close();
	workspace_enter();
	serve_noting_violation(serve_all, body, reply);
	workspace_leave();
	workspace_close();
	if (!copy_violation_pending())
		changes_reply(reply);
}

void
primary_init(void)
{
	copy_violation_init();
	request_register(REQUEST_WRITE_ROWS, serve_row_ops);
}
