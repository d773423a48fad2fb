/*
 * leaf_op.c
 *	  Carries out a row operation on the primary, and records what it changes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "network/link/link.h"
#include "storage/write/internal.h"

static void
describe_row(OpenLeaf *leaf, TupleTableSlot *slot, RowResult *result)
{
	HeapTupleHeader header = slot_header(slot);

	result->tid = global_tid_make(leaf->partition, &slot->tts_tid);
	result->xmin = HeapTupleHeaderGetRawXmin(header);
	result->xmax = HeapTupleHeaderGetRawXmax(header);
	result->cmin = HeapTupleHeaderGetRawCommandId(header);
	result->updated = (header->t_infomask & HEAP_UPDATED) != 0;
	result->own = row_written_by(header) != InvalidCommandId;
}

static void
describe_failure(OpenLeaf *leaf, ItemPointerData tid, RowResult *result)
{
	ItemPointer successor = &result->failure.ctid;

	if (result->status == TM_SelfModified && is_relocation_command(result->failure.cmax))
	{
		result->relocated = RELOCATED_WITH_PARENT;
		result->tid = global_tid_make(leaf->partition, &tid);
	}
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

/* Ends a fetch.  If that has failed, "look" finds the version that may have been relocated. */
static void
describe_fetch(OpenLeaf *leaf, const RowOp *op, bool found,
			   bool (*look)(OpenLeaf *, ItemPointerData, Snapshot), RowResult *result)
{
	result->status = found ? TM_Ok : TM_Invisible;
	if (found || !look(leaf, op->tid, SnapshotAny))
		return;
	result->relocated = row_relocation(slot_header(leaf->found));
	result->tid = global_tid_make(leaf->partition, &leaf->found->tts_tid);
	ExecClearTuple(leaf->found);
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

	if (op->kind != OP_INSERT_UNLESS_CONFLICT)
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
	Bitmapset *kept = NULL;
	RowOp delete;

	if (op->gives_way && leaf_update_would_conflict(leaf, op))
	{
		delete = *op;
		delete.kind = OP_DELETE;
		delete.relocating = true;
		op = &delete;
	}
	fetch_existing(leaf, op->tid);
	if (op->kind == OP_UPDATE)
	{
		kept = kept_values_find(op->row, leaf->found);
		kept_values_take(op->row, leaf->found, kept);
		leaf_update(leaf, op, result);
	}
	else
		leaf_delete(leaf, op, result);

	if (result->status != TM_Ok)
		describe_failure(leaf, op->tid, result);
	else
	{
		if (op->kind == OP_UPDATE)
			describe_row(leaf, op->row, result);
		changes_record_replacement(leaf, op, kept);
	}
	ExecClearTuple(leaf->found);
}

/* The result has a TID only if the row was inserted now. */
static void
run_restore(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	bool gave_way;

	fetch_existing(leaf, op->tid);
	gave_way = row_relocation(slot_header(leaf->found)) == RELOCATED_BY_UPDATE;
	ExecClearTuple(leaf->found);
	if (gave_way)
		run_insert(leaf, op, result);
}

/*
 * For a row that another transaction has updated: whether we have since relocated
 * its last version, whose TID then replaces the row's.  The heap would blame a
 * concurrent relocation, and raise a serialization failure.
 */
static bool
meets_own_relocation(OpenLeaf *leaf, CommandId cid, ItemPointer tid, RowResult *result)
{
	HeapTupleHeader last;
	CommandId writer;

	if (!fetch_latest(leaf, *tid, SnapshotAny))
		return false;
	last = slot_header(leaf->found);
	if (row_relocation(last) != RELOCATED_BY_UPDATE &&
		row_relocation(last) != RELOCATED_WITH_PARENT)
		return false;

	writer = row_written_by(last);
	*tid = leaf->found->tts_tid;
	result->status = TM_SelfModified;
	result->failure = (TM_FailureData){
		.ctid = *tid,
		.xmax = HeapTupleHeaderGetUpdateXid(last),
		.cmax = writer != InvalidCommandId && writer >= cid ? writer : HeapTupleHeaderGetCmax(last),
		.traversed = true};
	return true;
}

static TM_Result
lock(OpenLeaf *leaf, const RowOp *op, uint8 flags, RowResult *result)
{
	ItemPointerData tid = op->tid;

	return table_tuple_lock(leaf->rel, &tid, SnapshotAny, leaf->found, op->cid, op->mode, op->wait,
							flags, &result->failure);
}

/*
 * The first attempt does not follow updates, because heapam_tuple_lock() raises an error when it
 * follows them to a relocated row, even if the relocation is our own.
 */
static void
run_lock(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData tid = op->tid;

	result->status = lock(leaf, op, op->lock_flags & ~TUPLE_LOCK_FLAG_FIND_LAST_VERSION, result);
	if (result->status == TM_Updated && (op->lock_flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION) != 0 &&
		!meets_own_relocation(leaf, op->cid, &tid, result))
		result->status = lock(leaf, op, op->lock_flags, result);
	describe_failure(leaf, tid, result);

	/* PostgreSQL's queries for foreign keys are the ones that run in this security context. */
	if (result->status == TM_Ok && !leaf->table->dist->is_directory &&
		!(op->mode == LockTupleKeyShare && InNoForceRLSOperation()))
		write_facts.row_locks++;
	if (result->status == TM_Ok)
		result->superseded =
			!ItemPointerEquals(&slot_header(leaf->found)->t_ctid, &leaf->found->tts_tid);
	if (result->status != TM_Ok && result->status != TM_Invisible)
		ExecClearTuple(leaf->found);
}

/* Leaves the row that the caller is to get, if any, in leaf->found. */
static void
run(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	if (op->with_parent)
		relocation_command_add(op->kind, op->cid);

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
		case OP_RESTORE:
			run_restore(leaf, op, result);
			break;
		case OP_LOCK:
			run_lock(leaf, op, result);
			break;
		case OP_FIND_CONFLICT:
			run_find_conflict(leaf, op, result);
			break;
		case OP_FETCH:
		case OP_FETCH_AHEAD:
			describe_fetch(leaf, op, fetch(leaf, op->tid, op->snapshot), fetch, result);
			break;
		case OP_FETCH_INDEXED:
			describe_fetch(leaf, op, fetch_indexed(leaf, op->tid, op->snapshot), fetch_latest,
						   result);
			break;
		case OP_FETCH_LATEST:
			describe_fetch(leaf, op, fetch_latest(leaf, op->tid, op->snapshot), fetch_latest,
						   result);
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
	copy_line_enter(&scope, &op->line, op->table);
	run(leaf, op, result);
	copy_line_leave(&scope);

	/* Only now, with the change made and its row held, may the backups hear of it. */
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
