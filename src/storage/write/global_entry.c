/*
 * global_entry.c
 *	  The entries of a global index: made from rows, and kept on their primaries.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "storage/write/internal.h"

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
	ScanKeyData keys[INDEX_MAX_KEYS];
	IndexScanDesc scan;
	Relation index;
	int count;

	leaf_prepare_writes(leaf);
	index = leaf->indexes->ri_IndexRelationDescs[0];
	count = IndexRelationGetNumberOfKeyAttributes(index);
	slot_getallattrs(entry);
	for (int i = 0; i < count; i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);

		ScanKeyEntryInitialize(&keys[i], entry->tts_isnull[i] ? SK_ISNULL | SK_SEARCHNULL : 0,
							   i + 1, BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[i],
							   get_opcode(equals), entry->tts_values[i]);
	}
	scan = index_scan_begin(leaf->rel, index, snapshot, count);
	index_rescan(scan, keys, count, NULL, 0);
	return scan;
}

static HeapTupleHeader
found_header(const OpenLeaf *leaf)
{
	return ExecFetchSlotHeapTuple(leaf->found, false, NULL)->t_data;
}

/*
 * The caller holds the entry's row, so whoever wrote the entry has committed
 * there, but may still be prepared here.  Under a deferrable constraint the
 * running command may have added a twin, which is not the one.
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
			HeapTupleHeader header = found_header(leaf);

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
 * A snapshot that still shows the value in another partition would show it
 * twice, while a lookup reads only one partition.
 */
static void
check_snapshot(OpenLeaf *leaf, const RowOp *op)
{
	IndexScanDesc scan = equals_scan(leaf, op->row, op->snapshot);

	while (index_getnext_slot(scan, ForwardScanDirection, leaf->found))
	{
		HeapTupleHeader header = found_header(leaf);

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
