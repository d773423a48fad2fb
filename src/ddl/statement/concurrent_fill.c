/*
 * concurrent_fill.c
 *	  Fills the directory of a global index while its table is being written.
 *
 * All writers keep the directory up by now, but the rows from before lack their entries.  A row
 * that gets another value or partition gets an entry from its writer.  So it is enough to note the
 * values that one snapshot shows, and to come back to each: find the row that has it in that
 * partition now, lock it, and give it an entry unless it has one.  Going by values, we follow a row
 * through updates, moves and failovers, and hold no snapshot meanwhile.
 *
 * The lock orders us with a writer that removes the row or changes its value.  If that comes first,
 * it finds no entry to drop, which an invalid index allows, and we find no row.  If it comes
 * second, it finds our entry, even one that is still prepared (directory_entry.c).
 *
 * The leaves' indexes are complete, so an entry with the value and the same partition is the row's
 * own.  One with another partition is that of a duplicate.
 *
 * Writers wait for our locks until a batch commits.  So we wait for a writer only while we hold
 * none, and what cannot be had at once is tried again in smaller batches.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "base/util/clock.h"
#include "base/util/compat.h"
#include "base/util/fault.h"
#include "base/util/owner_rights.h"
#include "base/util/subtransaction.h"
#include "ddl/statement/internal.h"
#include "storage/batch/batch.h"
#include "storage/directory/directory.h"

/* How long we wait for the writer of an equal entry, while others may wait for our rows. */
#define ENTRY_PATIENCE_MS 100

/* A row with only the columns that the index reads. */
typedef struct NotedRow
{
	int partition;
	HeapTuple tuple;
} NotedRow;

typedef struct Batch
{
	Oid relid;
	Oid index;
	List *rows;
	Snapshot snapshot;
	List *left;		 /* the rows that have to be tried again */
	bool holds_rows; /* it has got as far as the entries */
} Batch;

/* By attribute number, less FirstLowInvalidHeapAttributeNumber. */
static Bitmapset *
columns_of(Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &columns);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &columns);
	for (int i = 0; i < index->rd_index->indnatts; i++)
		if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
			columns = bms_add_member(columns, index->rd_index->indkey.values[i] -
												  FirstLowInvalidHeapAttributeNumber);
	index_close(index, AccessShareLock);
	return columns;
}

/* A row of the store has a NotedRow's partition, and its tuple with nothing out of line. */
static void
note_row(Tuplestorestate *store, TupleDesc stored, TupleTableSlot *row, const Bitmapset *columns)
{
	TupleDesc desc = row->tts_tupleDescriptor;
	bool whole = bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns);
	bool *nulls = palloc(desc->natts * sizeof(bool));
	ItemPointerData local;
	Datum values[2];

	slot_getallattrs(row);
	for (int i = 0; i < desc->natts; i++)
		nulls[i] = row->tts_isnull[i] ||
				   !(whole || bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, columns));
	values[0] = Int32GetDatum(global_tid_split(&row->tts_tid, &local));
	values[1] = heap_copy_tuple_as_datum(heap_form_tuple(desc, row->tts_values, nulls), desc);
	tuplestore_putvalues(store, stored, values, (bool[]){false, false});
}

static void
note_rows(Tuplestorestate *store, TupleDesc stored, Oid relid, Oid index)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate noted row", ALLOCSET_DEFAULT_SIZES);
	Relation shell = table_open(relid, AccessShareLock);
	OwnerRights rights = owner_rights_begin(shell);
	Bitmapset *columns = columns_of(index);
	TableScanDesc scan = table_beginscan(shell, GetActiveSnapshot(), 0, NULL);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(shell), &TTSOpsVirtual);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		note_row(store, stored, row, columns);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	owner_rights_end(rights);
	table_close(shell, NoLock);
}

static List *
next_rows(Tuplestorestate *store, TupleDesc stored)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(stored, &TTSOpsMinimalTuple);
	List *rows = NIL;

	while (list_length(rows) < ROW_BATCH && tuplestore_gettupleslot(store, true, false, slot))
	{
		NotedRow *row = palloc(sizeof(NotedRow));

		slot_getallattrs(slot);
		row->partition = DatumGetInt32(slot->tts_values[0]);
		row->tuple = palloc0(sizeof(HeapTupleData));
		row->tuple->t_data = DatumGetHeapTupleHeaderCopy(slot->tts_values[1]);
		row->tuple->t_len = HeapTupleHeaderGetDatumLength(row->tuple->t_data);
		rows = lappend(rows, row);
	}
	ExecDropSingleTupleTableSlot(slot);
	return rows;
}

/*
 * A result is a conflict if some row has the noted value.  This goes by the batch's snapshot, since
 * a search for the latest version misses a row whose update commits between its looks at the index
 * and the heap.  Such a row would never get an entry.
 */
static RowResult *
find_rows(const Batch *batch, OpenTable *table, CommandId cid)
{
	RowResult *found = palloc(list_length(batch->rows) * sizeof(RowResult));
	RowOp find = {.kind = OP_FIND_CONFLICT,
				  .table = table,
				  .cid = cid,
				  .snapshot = batch->snapshot,
				  .row = open_table_slot(table),
				  .indexes = list_make1_oid(batch->index)};
	ListCell *cell;

	foreach (cell, batch->rows)
	{
		const NotedRow *row = lfirst(cell);

		find.partition = row->partition;
		ExecStoreHeapTuple(row->tuple, find.row, false);
		outbox_add(&find, &found[foreach_current_index(cell)]);
	}
	outbox_wait();
	return found;
}

/*
 * Returns the locked rows, as slots with their global TIDs.  A row that is alone in its batch is
 * awaited, and followed to its last version, so that constant updates cannot keep it from us.
 */
static List *
lock_rows(Batch *batch, OpenTable *table, const RowResult *found, CommandId cid)
{
	int count = list_length(batch->rows);
	RowResult *locks = palloc(count * sizeof(RowResult));
	List *locked = NIL;

	for (int i = 0; i < count; i++)
	{
		RowOp lock;

		if (found[i].status == TM_Ok)
			continue;
		lock = row_op_at(OP_LOCK, table, &found[i].tid, cid);
		lock.mode = LockTupleShare;
		lock.wait = count == 1 ? LockWaitBlock : LockWaitSkip;
		lock.lock_flags = count == 1 ? TUPLE_LOCK_FLAG_FIND_LAST_VERSION : 0;
		outbox_add(&lock, &locks[i]);
	}
	outbox_wait();

	for (int i = 0; i < count; i++)
	{
		TupleTableSlot *row;

		if (found[i].status == TM_Ok)
			continue;
		if (locks[i].status != TM_Ok)
		{
			batch->left = lappend(batch->left, list_nth(batch->rows, i));
			continue;
		}

		/* A long reply lacks the rows, but then they are the versions that were found. */
		row = ExecStoreHeapTuple(locks[i].tuple != NULL ? locks[i].tuple : found[i].tuple,
								 open_table_slot(table), false);
		row->tts_tid = found[i].tid;
		locked = lappend(locked, row);
	}
	return locked;
}

static bool
enter_batch(void *arg)
{
	Batch *batch = arg;
	Relation shell = table_open(batch->relid, RowShareLock);
	OwnerRights rights = owner_rights_begin(shell);
	CommandId cid = GetCurrentCommandId(true);
	OpenTable *table = storage_enter_to_write(shell, cid);
	List *locked = lock_rows(batch, table, find_rows(batch, table, cid), cid);

	workspace_leave();
	fault_point("before-batch-entered");

	/* This lasts until owner_rights_end(). */
	batch->holds_rows = true;
	(void) set_config_option("lock_timeout", psprintf("%d", ENTRY_PATIENCE_MS), PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	global_index_complete(shell, batch->index, locked);
	owner_rights_end(rights);
	table_close(shell, NoLock);
	return true;
}

static bool
may_try_again(const Batch *batch, const ErrorData *error)
{
	/* That is how a lock fails if its row has gone to another partition. */
	if (!batch->holds_rows)
		return error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE;
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

/* Takes a transaction, and commits it.  Returns the rows that are left. */
static List *
try_rows(Oid relid, Oid index, List *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Batch batch = {relid, index, rows, snapshot};
	ErrorData *error;

	/* The cut keeps VACUUM from giving a row's TID to another before we have locked it. */
	PushActiveSnapshot(snapshot);
	cut_take(cut_for(snapshot, true), dist_table(relid)->zone->primaries);
	error = subtransaction_run(enter_batch, &batch);
	if (error != NULL && !may_try_again(&batch, error))
		ReThrowError(error);
	UnregisterSnapshot(snapshot);

	MemoryContextSwitchTo(caller);
	rows = list_copy(error != NULL ? rows : batch.left);
	next_transaction();
	MemoryContextSwitchTo(caller);
	return rows;
}

static void
enter_rows(Oid relid, Oid index, List *rows)
{
	List *left = rows != NIL ? try_rows(relid, index, rows) : NIL;

	while (list_length(left) == 1)
	{
		left = try_rows(relid, index, left);
		if (left != NIL)
			pause_for(ENTRY_PATIENCE_MS);
	}
	if (left != NIL)
	{
		int half = list_length(left) / 2;

		enter_rows(relid, index, list_truncate(list_copy(left), half));
		enter_rows(relid, index, list_copy_tail(left, half));
	}
}

static void
fill(Tuplestorestate *store, Oid relid, Oid index)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate fill", ALLOCSET_DEFAULT_SIZES);
	TupleDesc stored = CreateTemplateTupleDesc(2);
	List *rows;

	TupleDescInitEntry(stored, 1, NULL, INT4OID, -1, 0);
	TupleDescInitEntry(stored, 2, NULL, RECORDOID, -1, 0);

	MemoryContextSwitchTo(TopTransactionContext);
	PushActiveSnapshot(GetLatestSnapshot());
	note_rows(store, stored, relid, index);
	next_transaction();
	fault_point("before-directory-fill");

	do
	{
		MemoryContextReset(scratch);
		MemoryContextSwitchTo(scratch);
		rows = next_rows(store, stored);
		enter_rows(relid, index, rows);
	} while (rows != NIL);
}

void
concurrent_fill(Oid relid, Oid index)
{
	MemoryContext context =
		AllocSetContextCreate(PortalContext, "colocate index values", ALLOCSET_DEFAULT_SIZES);
	Tuplestorestate *store;

	/* Its file outlasts transactions, and so no abort would remove it. */
	MemoryContextSwitchTo(context);
	store = tuplestore_begin_heap(false, true, work_mem);
	PG_TRY();
	{
		fill(store, relid, index);
	}
	PG_FINALLY();
	{
		tuplestore_end(store);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(TopTransactionContext);
	MemoryContextDelete(context);
}
