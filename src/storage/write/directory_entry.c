/*
 * directory_entry.c
 *	  Creates, locks and changes a directory's entries on their primary.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "storage/leaf/leaf.h"
#include "storage/write/internal.h"

int
entry_partition(TupleTableSlot *entry)
{
	bool isnull;

	return DatumGetInt16(slot_getattr(entry, entry->tts_tupleDescriptor->natts, &isnull));
}

static bool
note_partition(TupleTableSlot *entry, int position, void *partition)
{
	*(int *) partition = entry_partition(entry);
	return false;
}

/*
 * Writes go by the latest entry and reads by the snapshot's.  A transaction
 * that keeps its snapshot would lose sight of its own rows if the two differed.
 */
static void
check_against_snapshot(const RowOp *op, int latest)
{
	const Key *key = &op->table->dist->keys[0];
	int seen = op->partition;
	RowKeyValue room;

	key_search(open_leaf(op->table, op->partition)->rel, key, key_value_of(key, op->row, &room), 1,
			   op->snapshot, note_partition, &seen);
	if (seen != latest)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has moved the rows with this chain key."));
}

/* Returns false if the op's row was stored instead. */
static bool
lock_existing(const RowOp *op, RowResult *locked)
{
	RowOp insert = *op;
	RowOp lock = *op;
	RowResult result;

	insert.kind = OP_INSERT_UNLESS_CONFLICT;
	lock.kind = OP_LOCK;
	lock.mode = op->kind == OP_CLAIM_ENTRY ? LockTupleExclusive : LockTupleKeyShare;
	lock.wait = LockWaitBlock;
	lock.lock_flags = TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		leaf_op_run(&insert, &result);
		if (result.status == TM_Ok)
			return false;

		/* No other transaction gets at an entry that this one has written. */
		*locked = result;
		if (result.own)
			return true;

		heap_freetuple(result.tuple);
		global_tid_split(&result.tid, &lock.tid);
		leaf_op_run(&lock, locked);
		if (locked->status == TM_Ok)
			return true;
	}
}

void
directory_entry_lock(const RowOp *op, RowResult *result)
{
	if (!lock_existing(op, result))
	{
		*result = (RowResult){.entry = -1};
		return;
	}

	result->entry = entry_partition(ExecStoreHeapTuple(result->tuple, op->table->old, true));
	result->tuple = NULL;
	ExecClearTuple(op->table->old);
	if (op->snapshot != NULL && !result->own)
		check_against_snapshot(op, result->entry);

	if (op->kind == OP_CLAIM_ENTRY && result->entry != entry_partition(op->row))
	{
		RowOp update = *op;

		update.kind = OP_UPDATE;
		update.snapshot = NULL;
		global_tid_split(&result->tid, &update.tid);
		leaf_op_run_unanswered(&update);
	}
}
