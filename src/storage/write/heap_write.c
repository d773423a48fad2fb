/*
 * heap_write.c
 *	  Writes to a leaf and its indexes, alike on primaries and backups.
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

#include "base/util/compat.h"
#include "storage/write/internal.h"
#include "transaction/commit/commit.h"

/* The most inserts of a message that are carried out together. */
#define RECORD_BATCH (2 * ROW_BATCH)

static int
index_position(OpenLeaf *leaf, Oid index)
{
	for (int i = 0; i < leaf->indexes->ri_NumIndices; i++)
		if (RelationGetRelid(leaf->indexes->ri_IndexRelationDescs[i]) == index)
			return i;
	return -1;
}

static IndexScanDesc
scan_values(OpenLeaf *leaf, Relation index, const Datum *values, const bool *nulls,
			Snapshot snapshot)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	IndexScanDesc scan = index_scan_begin(leaf->rel, index, snapshot, count);
	ScanKeyData keys[INDEX_MAX_KEYS];

	for (int i = 0; i < count; i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);

		ScanKeyEntryInitialize(&keys[i], nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0, i + 1,
							   BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[i],
							   get_opcode(equals), values[i]);
	}
	index_rescan(scan, keys, count, NULL, 0);
	return scan;
}

IndexScanDesc
leaf_scan_equal(OpenLeaf *leaf, Relation index, TupleTableSlot *row, Snapshot snapshot)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		values[i] = slot_getattr(row, index->rd_index->indkey.values[i], &nulls[i]);
	return scan_values(leaf, index, values, nulls, snapshot);
}

static void
index_values(IndexInfo *info, TupleTableSlot *row, Datum *values, bool *nulls)
{
	GetPerTupleExprContext(workspace->estate)->ecxt_scantuple = row;
	FormIndexDatum(info, row, workspace->estate, values, nulls);
}

/* Replaces the values by those of a row that they are excluded by. */
static bool
excluding_row_values(OpenLeaf *leaf, int position, ItemPointer self, Datum *values, bool *nulls)
{
	Relation index = leaf->indexes->ri_IndexRelationDescs[position];
	IndexInfo *info = leaf->indexes->ri_IndexRelationInfo[position];
	int nkeys = info->ii_NumIndexKeyAttrs;
	TupleTableSlot *other = table_slot_create(leaf->rel, NULL);
	IndexScanDesc scan = index_scan_begin(leaf->rel, index, SnapshotSelf, nkeys);
	ScanKeyData keys[INDEX_MAX_KEYS];

	for (int i = 0; i < nkeys; i++)
		ScanKeyEntryInitialize(&keys[i], 0, i + 1, info->ii_ExclusionStrats[i], InvalidOid,
							   index->rd_indcollation[i], info->ii_ExclusionProcs[i], values[i]);
	index_rescan(scan, keys, nkeys, NULL, 0);

	/* The error that follows releases the scan. */
	while (index_getnext_slot(scan, ForwardScanDirection, other))
	{
		bool excludes = !ItemPointerEquals(&other->tts_tid, self);

		index_values(info, other, values, nulls);
		for (int i = 0; excludes && i < nkeys; i++)
			excludes =
				!nulls[i] && DatumGetBool(FunctionCall2Coll(&keys[i].sk_func, keys[i].sk_collation,
															values[i], keys[i].sk_argument));
		if (excludes)
			return true;
	}
	return false;
}

/* The shell's privileges and policies, not the leaf's, decide who may see the values. */
static char *
violation_detail(OpenLeaf *leaf, int position, TupleTableSlot *row)
{
	Oid index = RelationGetRelid(leaf->indexes->ri_IndexRelationDescs[position]);
	IndexInfo *info = leaf->indexes->ri_IndexRelationInfo[position];
	Oid global = leaf->table->dist->unique_index;
	Relation original =
		index_open(OidIsValid(global) ? global : leaf_original(index), AccessShareLock);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	char *key;

	index_values(info, row, values, nulls);
	key = BuildIndexValueDescription(original, values, nulls);
	if (info->ii_ExclusionOps == NULL)
		return key ? psprintf(_("Key %s already exists."), key) : NULL;
	if (key && excluding_row_values(leaf, position, &row->tts_tid, values, nulls))
		return psprintf(_("Key %s conflicts with existing key %s."), key,
						BuildIndexValueDescription(original, values, nulls));
	return pstrdup(_("Key conflicts with existing key."));
}

/* A directory speaks for the index that it serves. */
static void
name_global_index(ErrorData *error, const DistTable *directory)
{
	error->schema_name = get_namespace_name(get_rel_namespace(directory->directory_of));
	error->table_name = get_rel_name(directory->directory_of);
	error->constraint_name = get_rel_name(directory->unique_index);
	error->message = psprintf(_("duplicate key value violates unique constraint \"%s\""),
							  error->constraint_name);
}

static Oid
arbiter_prepare(OpenLeaf *leaf, Oid index)
{
	int position = index_position(leaf, index);
	IndexInfo *info;

	if (position < 0)
		elog(ERROR, "leaf of \"%s\" lacks an arbiter index", RelationGetRelationName(leaf->rel));
	info = leaf->indexes->ri_IndexRelationInfo[position];
	if (info->ii_ExclusionOps == NULL && info->ii_UniqueOps == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(workspace->context);

		BuildSpeculativeIndexInfo(leaf->indexes->ri_IndexRelationDescs[position], info);
		MemoryContextSwitchTo(caller);
	}
	return index;
}

/* Whether a lookup of the index's key may have read another leaf, and left its predicate lock. */
static bool
is_read_elsewhere(const DistTable *table, Oid index)
{
	ListCell *cell;

	foreach (cell, table->global_indexes)
		if (((GlobalIndex *) lfirst(cell))->index == leaf_original(index))
			return true;
	return table->zone->everywhere;
}

/*
 * A SERIALIZABLE transaction that has found a key free must not find it taken.  PostgreSQL fails it
 * with 40001 then, but only if the search was in the same index.
 */
static void
check_taken_since_snapshot(OpenLeaf *leaf, Oid index, TupleTableSlot *row)
{
	ItemPointerData other;
	TransactionId xmin;
	bool isnull;

	if (!IsolationIsSerializable() || !is_read_elsewhere(leaf->table->dist, index) ||
		index_constraints_hold(leaf->indexes, row, workspace->estate, &other,
							   list_make1_oid(arbiter_prepare(leaf, index))) ||
		!table_tuple_fetch_row_version(leaf->rel, &other, SnapshotAny, leaf->found))
		return;
	xmin = DatumGetTransactionId(
		slot_getsysattr(leaf->found, MinTransactionIdAttributeNumber, &isnull));
	if (!TransactionIdIsCurrentTransactionId(xmin) &&
		!table_tuple_satisfies_snapshot(leaf->rel, leaf->found, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("The key has been taken since the transaction began."),
				errhint("The transaction might succeed if retried."));
}

/* Raises the error just caught, as the shell would have if it is a violation in this leaf. */
static void
rethrow_as_shell(OpenLeaf *leaf, TupleTableSlot *row)
{
	ErrorData *error;
	int position = -1;

	if (geterrcode() != ERRCODE_UNIQUE_VIOLATION && geterrcode() != ERRCODE_EXCLUSION_VIOLATION)
		PG_RE_THROW();

	MemoryContextSwitchTo(CurTransactionContext);
	error = CopyErrorData();
	FlushErrorState();

	/*
	 * The error tells the client that the other row exists, which a client that retries may take
	 * for the success of its first attempt.  So that row's commit must be final by then.
	 */
	exposure_await_locked();

	if (error->constraint_name != NULL)
		position = index_position(
			leaf, get_relname_relid(error->constraint_name, RelationGetNamespace(leaf->rel)));
	if (position >= 0)
	{
		Relation index = leaf->indexes->ri_IndexRelationDescs[position];

		if (index->rd_index->indisunique && index->rd_index->indimmediate)
			check_taken_since_snapshot(leaf, RelationGetRelid(index), row);
		error->schema_name = get_namespace_name(RelationGetNamespace(leaf->table->shell));
		error->detail = violation_detail(leaf, position, row);
		if (OidIsValid(leaf->table->dist->unique_index))
			name_global_index(error, leaf->table->dist);
	}
	ReThrowError(error);
}

/* With arbiters, a conflict in one of them sets *conflict instead of raising an error. */
static bool
indexes_insert(OpenLeaf *leaf, TupleTableSlot *row, bool update, IndexUpdate which, List *arbiters,
			   bool *conflict)
{
	bool suspect;

	if (leaf->indexes->ri_NumIndices == 0)
		return false;

	PG_TRY();
	{
		suspect = index_tuples_insert(leaf->indexes, row, workspace->estate, update, conflict,
									  arbiters, which) != NIL;
	}
	PG_CATCH();
	{
		rethrow_as_shell(leaf, row);
		pg_unreachable();
	}
	PG_END_TRY();
	return suspect;
}

bool
leaf_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid)
{
	leaf_prepare_writes(leaf);
	table_tuple_insert(leaf->rel, row, cid, 0, NULL);
	dirty_blocks_note(leaf, &row->tts_tid);
	return indexes_insert(leaf, row, false, INDEX_UPDATE_ALL, NIL, NULL);
}

void
leaf_insert_many(OpenLeaf *leaf, TupleTableSlot **rows, int count, CommandId cid)
{
	leaf_prepare_writes(leaf);
	table_multi_insert(leaf->rel, rows, count, cid, 0, NULL);
	for (int i = 0; i < count; i++)
	{
		dirty_blocks_note(leaf, &rows[i]->tts_tid);
		indexes_insert(leaf, rows[i], false, INDEX_UPDATE_ALL, NIL, NULL);
	}
}

static List *
arbiters_prepare(OpenLeaf *leaf, List *shell_indexes)
{
	List *arbiters = NIL;
	ListCell *cell;

	if (shell_indexes == NIL)
		return list_make1_oid(
			arbiter_prepare(leaf, leaf->identity ? RelationGetRelid(leaf->identity) : InvalidOid));

	foreach (cell, shell_indexes)
	{
		Oid index = leaf_index_oid(leaf->table->dist, leaf->partition, lfirst_oid(cell));

		arbiters = lappend_oid(arbiters, arbiter_prepare(leaf, index));
	}
	return arbiters;
}

static bool
find_visible(OpenLeaf *leaf, const RowOp *op, ItemPointer tid)
{
	int position = index_position(leaf, linitial_oid(arbiters_prepare(leaf, op->indexes)));
	IndexInfo *info = leaf->indexes->ri_IndexRelationInfo[position];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	ExprContext *context = GetPerTupleExprContext(workspace->estate);
	IndexScanDesc scan;
	bool found;

	if (info->ii_PredicateState == NULL)
		info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, workspace->estate);
	context->ecxt_scantuple = op->row;
	if (!ExecQual(info->ii_PredicateState, context))
		return false;
	index_values(info, op->row, values, nulls);
	if (!info->ii_NullsNotDistinct && memchr(nulls, true, info->ii_NumIndexKeyAttrs) != NULL)
		return false;

	scan = scan_values(leaf, leaf->indexes->ri_IndexRelationDescs[position], values, nulls,
					   op->snapshot);
	found = index_getnext_slot(scan, ForwardScanDirection, leaf->found);
	*tid = leaf->found->tts_tid;
	ExecClearTuple(leaf->found);
	index_endscan(scan);
	return found;
}

bool
leaf_find_conflict(OpenLeaf *leaf, const RowOp *op, ItemPointer conflict)
{
	leaf_prepare_writes(leaf);
	if (op->snapshot != NULL)
		return find_visible(leaf, op, conflict);
	return !index_constraints_hold(leaf->indexes, op->row, workspace->estate, conflict,
								   arbiters_prepare(leaf, op->indexes));
}

/* One index at a time, because the row itself is found in those whose values it keeps. */
bool
leaf_update_would_conflict(OpenLeaf *leaf, const RowOp *op)
{
	ItemPointerData self = op->tid;
	ItemPointerData other;

	leaf_prepare_writes(leaf);
	for (int i = 0; i < leaf->indexes->ri_NumIndices; i++)
	{
		Relation index = leaf->indexes->ri_IndexRelationDescs[i];

		if (index->rd_index->indisunique && index->rd_index->indimmediate &&
			index->rd_index->indisvalid &&
			!index_constraints_hold(
				leaf->indexes, op->row, workspace->estate, &other,
				list_make1_oid(arbiter_prepare(leaf, RelationGetRelid(index)))) &&
			!ItemPointerEquals(&other, &self))
			return true;
	}
	return false;
}

bool
leaf_insert_unless_conflict(OpenLeaf *leaf, const RowOp *op, bool *suspect, ItemPointer conflict)
{
	List *arbiters;

	leaf_prepare_writes(leaf);
	arbiters = arbiters_prepare(leaf, op->indexes);

	while (index_constraints_hold(leaf->indexes, op->row, workspace->estate, conflict, arbiters))
	{
		TransactionId xid = GetCurrentTransactionId();
		uint32 token = SpeculativeInsertionLockAcquire(xid);
		bool lost_race = false;

		table_tuple_insert_speculative(leaf->rel, op->row, op->cid, 0, NULL, token);
		dirty_blocks_note(leaf, &op->row->tts_tid);
		*suspect = indexes_insert(leaf, op->row, false, INDEX_UPDATE_ALL, arbiters, &lost_race);
		table_tuple_complete_speculative(leaf->rel, op->row, token, !lost_race);
		SpeculativeInsertionLockRelease(xid);
		if (!lost_race)
			return true;
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/*
 * TOAST rows are written with GetCurrentCommandId(), and not with the id that the row's operation
 * carries.  A backup or a batch applies several commands under one such id.  So heap_delete() would
 * find the TOAST rows of an earlier command invisible, unless the counter advances first.
 */
static void
outdate_toast(OpenLeaf *leaf)
{
	HeapTuple old = ExecFetchSlotHeapTuple(leaf->found, false, NULL);

	if (HeapTupleHasExternal(old) &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(old->t_data)))
		CommandCounterIncrement();
}

static void
prepare_removal(OpenLeaf *leaf)
{
	leaf_prepare_writes(leaf);
	if (!leaf->removes)
		referring_writers_await_lockless(leaf->table->shell);
	leaf->removes = true;
	outdate_toast(leaf);
}

void
leaf_update(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData tid = leaf->found->tts_tid;
	IndexUpdate which;

	prepare_removal(leaf);
	result->status =
		table_tuple_update(leaf->rel, &tid, op->row, op->cid, SnapshotAny, op->snapshot, true,
						   &result->failure, &result->mode, &which);
	if (result->status != TM_Ok)
		return;
	dirty_blocks_note(leaf, &tid);
	dirty_blocks_note(leaf, &op->row->tts_tid);
	if (which != INDEX_UPDATE_NONE)
		result->suspect = indexes_insert(leaf, op->row, true, which, NIL, NULL);
}

void
leaf_delete(OpenLeaf *leaf, const RowOp *op, RowResult *result)
{
	ItemPointerData tid = leaf->found->tts_tid;

	prepare_removal(leaf);
	result->mode = LockTupleExclusive;
	result->status = table_tuple_delete(leaf->rel, &tid, op->cid, SnapshotAny, op->snapshot, true,
										&result->failure, op->relocating);
	dirty_blocks_note(leaf, &tid);
}

static void
index_recheck(OpenLeaf *leaf, ItemPointer root, int position)
{
	Relation index = leaf->indexes->ri_IndexRelationDescs[position];
	IndexInfo *info = leaf->indexes->ri_IndexRelationInfo[position];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	ExprContext *context = GetPerTupleExprContext(workspace->estate);

	/* A row that was followed to another partition may have left the index on the way. */
	if (info->ii_PredicateState == NULL)
		info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, workspace->estate);
	context->ecxt_scantuple = leaf->found;
	if (!ExecQual(info->ii_PredicateState, context))
		return;

	index_values(info, leaf->found, values, nulls);
	if (info->ii_ExclusionOps != NULL)
		check_exclusion_constraint(leaf->rel, index, info, &leaf->found->tts_tid, values, nulls,
								   workspace->estate, false);
	else
		index_insert(index, values, nulls, root, leaf->rel, UNIQUE_CHECK_EXISTING, false, info);
}

void
leaf_recheck(OpenLeaf *leaf, ItemPointerData root, List *shell_indexes)
{
	int position;

	leaf_prepare_writes(leaf);
	position = shell_indexes == NIL
				   ? 0
				   : index_position(leaf, leaf_index_oid(leaf->table->dist, leaf->partition,
														 linitial_oid(shell_indexes)));
	PG_TRY();
	{
		index_recheck(leaf, &root, position);
	}
	PG_CATCH();
	{
		rethrow_as_shell(leaf, leaf->found);
	}
	PG_END_TRY();
}

/* One call for each partition, which then fills whole pages. */
static void
heaps_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions, int count,
			 CommandId cid)
{
	TupleTableSlot **group = palloc(count * sizeof(TupleTableSlot *));
	int *next = palloc(count * sizeof(int));
	int first[MAX_PARTITIONS];

	memset(first, -1, table->dist->zone->npartitions * sizeof(int));
	for (int i = count - 1; i >= 0; i--)
	{
		next[i] = first[partitions[i]];
		first[partitions[i]] = i;
	}

	for (int partition = 0; partition < table->dist->zone->npartitions; partition++)
	{
		OpenLeaf *leaf;
		int size = 0;

		if (first[partition] < 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		for (int i = first[partition]; i >= 0; i = next[i])
			group[size++] = rows[i];
		leaf = open_leaf(table, partition);
		leaf_prepare_writes(leaf);
		table_multi_insert(leaf->rel, group, size, cid, 0, NULL);
		for (int i = 0; i < size; i++)
			dirty_blocks_note(leaf, &group[i]->tts_tid);
	}
}

void
leaves_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions, const CopyLine *lines,
			  int count, CommandId cid)
{
	const CopyLine no_line = {0};

	heaps_insert(table, rows, partitions, count, cid);
	for (int i = 0; i < count; i++)
	{
		CopyLineScope scope;

		copy_line_enter(&scope, lines ? &lines[i] : &no_line, table);
		indexes_insert(open_leaf(table, partitions[i]), rows[i], false, INDEX_UPDATE_ALL, NIL,
					   NULL);
		copy_line_leave(&scope);
	}
}

static TupleTableSlot *
batch_slot(OpenTable *table, int position)
{
	if (table->batch == NULL)
		table->batch = MemoryContextAllocZero(workspace->context, RECORD_BATCH * sizeof(void *));
	if (table->batch[position] == NULL)
		table->batch[position] = open_table_slot(table);
	return table->batch[position];
}

bool
leaves_insert_records(StringInfo in)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
	int partitions[RECORD_BATCH];
	CopyLine lines[RECORD_BATCH];
	RecordHeader first = {0};
	OpenTable *table = NULL;
	int count = 0;

	while (in->cursor < in->len && count < RECORD_BATCH)
	{
		RecordHeader header = record_read_header(in);
		int start = in->cursor;

		if (count == 0)
			first = header;
		if (header.kind != OP_INSERT || header.answered || header.table != first.table ||
			header.cid != first.cid || header.with_parent != first.with_parent)
		{
			in->cursor -= sizeof(header);
			break;
		}
		if (count == 0)
			table = open_table_by_id(first.table);
		row_read(table->codec, in, batch_slot(table, count));
		ExecMaterializeSlot(table->batch[count]);
		lines[count] = record_read_line(in, &header, start);
		partitions[count++] = header.partition;
	}

	if (count > 0 && first.with_parent)
		relocation_command_add(OP_INSERT, first.cid);
	if (count > 0)
		leaves_insert(table, table->batch, partitions, lines, count, first.cid);
	for (int i = 0; i < count; i++)
		ExecClearTuple(table->batch[i]);
	MemoryContextSwitchTo(caller);
	if (count > 0)
		ResetPerTupleExprContext(workspace->estate);
	return count > 0;
}
