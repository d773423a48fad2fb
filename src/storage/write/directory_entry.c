/*
 * directory_entry.c
 *	  The entries of chains and global indexes, on their primaries.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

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

static bool
refuse_if_older(TupleTableSlot *entry, int position, void *arg)
{
	const RowOp *op = arg;
	HeapTupleHeader header = slot_header(entry);

	if (row_is_own(entry) || !table_tuple_satisfies_snapshot(
								 open_leaf(op->table, op->partition)->rel, entry, op->snapshot))
		return true;

	/* The version that we have replaced ourselves does not count. */
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has moved or reclaimed this chain key."));
	return true;
}

/*
 * Follows the write of an entry.  If the snapshot shows a version that others have replaced or
 * reclaimed, the transaction would now see two, and a lookup could go by either.  A scan under that
 * snapshot would leave a predicate lock, and make the writers of neighbouring values conflict.
 */
static void
check_no_older_entry(const RowOp *op)
{
	const Key *key = &op->table->dist->keys[0];
	SnapshotData unremovable;
	RowKeyValue room;
	Relation leaf;

	if (op->snapshot == NULL)
		return;
	leaf = open_leaf(op->table, op->partition)->rel;
	InitNonVacuumableSnapshot(unremovable, GlobalVisTestFor(leaf));
	key_search(leaf, key, key_value_of(key, op->row, &room), 1, &unremovable, refuse_if_older,
			   unconstify(RowOp *, op));
}

/*
 * Returns false if the op's row was stored instead.  Of two transactions that bring a new key at
 * once, the speculative insertion makes one wait for the other, and then find its entry.  If a
 * third changes the entry between our finding and our locking it, we start again.
 */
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
		check_no_older_entry(op);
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
		check_no_older_entry(op);
	}
}

/* The entries of global indexes */

EntryMaker
entry_maker(Oid index_oid, EState *estate)
{
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Relation index = index_open(index_oid, AccessShareLock);
	EntryMaker maker = {BuildIndexInfo(index), NULL, estate};

	maker.predicate = ExecPrepareQual(maker.info->ii_Predicate, estate);
	index_close(index, AccessShareLock);
	MemoryContextSwitchTo(caller);
	return maker;
}

bool
entry_values(const EntryMaker *maker, TupleTableSlot *row, Datum *values, bool *nulls)
{
	ExprContext *context = GetPerTupleExprContext(maker->estate);

	context->ecxt_scantuple = row;
	if (!ExecQual(maker->predicate, context))
		return false;
	FormIndexDatum(maker->info, row, maker->estate, values, nulls);
	return maker->info->ii_NullsNotDistinct ||
		   memchr(nulls, true, maker->info->ii_NumIndexKeyAttrs) == NULL;
}

bool
entry_make(const EntryMaker *maker, TupleTableSlot *row, int partition, TupleTableSlot *entry)
{
	int count = maker->info->ii_NumIndexKeyAttrs;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	ExecClearTuple(entry);
	ResetPerTupleExprContext(maker->estate);
	if (!entry_values(maker, row, values, nulls))
		return false;

	memcpy(entry->tts_values, values, count * sizeof(Datum));
	memcpy(entry->tts_isnull, nulls, count * sizeof(bool));
	entry->tts_values[count] = Int16GetDatum(partition);
	entry->tts_isnull[count] = false;
	ExecMaterializeSlot(ExecStoreVirtualTuple(entry));
	return true;
}

/* A scan of the entries that equal this one, whatever their partition. */
static IndexScanDesc
equals_scan(OpenLeaf *leaf, TupleTableSlot *entry, Snapshot snapshot)
{
	leaf_prepare_writes(leaf);
	return leaf_scan_equal(leaf, leaf->indexes->ri_IndexRelationDescs[0], entry, snapshot);
}

/*
 * Finds the entry of a row that the caller has locked.  The transaction that wrote both has ended
 * on the row's node, but may still be prepared on this one, where an MVCC snapshot would miss the
 * entry.  So a dirty snapshot is used, and that writer awaited.  Under a deferrable constraint the
 * running command may have added an equal entry, which is not the one.
 */
static bool
find_entry(OpenLeaf *leaf, const RowOp *op, ItemPointer tid)
{
	for (;;)
	{
		TransactionId blocker = InvalidTransactionId;
		SnapshotData dirty;
		IndexScanDesc scan;
		bool found = false;

		InitDirtySnapshot(dirty);
		scan = equals_scan(leaf, op->row, &dirty);
		while (!found && index_getnext_slot(scan, ForwardScanDirection, leaf->found))
		{
			HeapTupleHeader header = slot_header(leaf->found);

			if (entry_partition(leaf->found) != entry_partition(op->row))
				continue;
			if (TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax))
				blocker = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
			else
				found = !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) ||
						HeapTupleHeaderGetCmin(header) < op->cid;
			*tid = leaf->found->tts_tid;
		}
		ExecClearTuple(leaf->found);
		index_endscan(scan);

		if (found || !TransactionIdIsValid(blocker))
			return found;
		XactLockTableWait(blocker, NULL, NULL, XLTW_None);
	}
}

/*
 * Another transaction may have deleted a row with this value since our snapshot was taken.  If that
 * row was in another partition, the snapshot would show the value there and in our new row.  A
 * lookup reads only one partition and would miss one of the two, so we fail instead.
 */
static void
check_snapshot(OpenLeaf *leaf, const RowOp *op)
{
	IndexScanDesc scan = equals_scan(leaf, op->row, op->snapshot);

	while (index_getnext_slot(scan, ForwardScanDirection, leaf->found))
	{
		HeapTupleHeader header = slot_header(leaf->found);

		if (entry_partition(leaf->found) != entry_partition(op->row) &&
			!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
			!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent update"),
					errdetail("Another transaction has given up this value of \"%s\".",
							  get_rel_name(op->table->dist->unique_index)));
	}
	ExecClearTuple(leaf->found);
	index_endscan(scan);
}

void
global_entry_run(const RowOp *op)
{
	OpenLeaf *leaf = open_leaf(op->table, op->partition);
	Oid index = op->table->dist->unique_index;
	RowOp next = {.table = op->table, .partition = op->partition, .cid = op->cid};
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
	bool found = op->kind != OP_CHECK_SNAPSHOT && find_entry(leaf, op, &next.tid);

	if (op->kind == OP_CHECK_SNAPSHOT)
		check_snapshot(leaf, op);
	else if (!found && get_index_isvalid(index))
		ereport(
			ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("the directory of index \"%s\" lacks the entry of a row", get_rel_name(index)),
			errhint("REINDEX it."));
	MemoryContextSwitchTo(caller);

	if (found)
	{
		next.kind = op->kind == OP_DROP_ENTRY ? OP_DELETE : OP_RECHECK;
		leaf_op_run_unanswered(&next);
	}
	ResetPerTupleExprContext(workspace->estate);
}
