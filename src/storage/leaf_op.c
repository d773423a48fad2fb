/*
 * leaf_op.c
 *	  Carries out a row operation on a leaf that this node leads, and records what it changes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/changes.h"
#include "storage/global_tid.h"
#include "storage/heap_write.h"
#include "storage/leaf_op.h"
#include "storage/moved_rows.h"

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

	if (result->status == TM_SelfModified && is_move_command(result->failure.cmax))
		moved_row_refuse(leaf->rel);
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
found_has_moved(OpenLeaf *leaf)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(leaf->found, false, NULL)->t_data;

	return HeapTupleHeaderIndicatesMovedPartitions(header) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)) &&
		   is_move_command(HeapTupleHeaderGetCmax(header));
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
	if (op->with_parent)
		move_command_add(op->cid);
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
			result->moved = result->status == TM_Ok && found_has_moved(leaf);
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
leaf_op_run(const RowOp *op, RowResult *result)
{
	OpenLeaf *leaf = open_leaf(op->table, op->partition);
	CopyLineScope scope;
	MemoryContext caller;

	memset(result, 0, sizeof(RowResult));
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
leaf_op_run_unanswered(const RowOp *op)
{
	RowResult result;

	leaf_op_run(op, &result);
	if (result.status == TM_SelfModified)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("row of \"%s\" was already modified by the current command",
					   RelationGetRelationName(op->table->shell)));
	if (result.status != TM_Ok)
		elog(ERROR, "unexpected status %d for a locked row of \"%s\"", result.status,
			 RelationGetRelationName(op->table->shell));
}
