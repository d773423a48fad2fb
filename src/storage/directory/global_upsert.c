/*
 * global_upsert.c
 *	  ON CONFLICT with arbiters that may be global indexes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

/* How often an entry's row must be missed before the directory counts as corrupt. */
#define MAX_MISSES 100

static bool
is_arbiter(const OpenIndex *open, const RowOp *op)
{
	return list_member_oid(op->indexes, open->index->index);
}

/* The row that has the op's values in one index.  Waits for its writers, and holds nothing. */
static bool
find_conflict(OpenIndex *open, const RowOp *op, RowResult *conflict)
{
	ItemPointerData tried = {0};
	int misses = 0;
	RowOp in_directory;
	RowOp in_table = *op;

	if (!entry_make(&open->maker, op->row, op->partition, open->entry))
		return false;
	in_directory = open_index_op(OP_FIND_CONFLICT, open, open->entry, op->cid);
	in_table.kind = OP_FIND_CONFLICT;
	in_table.indexes = list_make1_oid(open->index->index);

	/*
	 * The row may go between the two looks, but then so does its entry.  A row
	 * that stays can be missed too, if an update commits after the scan has
	 * read the index and before it reads the heap.
	 */
	do
	{
		RowResult found = outbox_run(&in_directory);

		CHECK_FOR_INTERRUPTS();
		if (found.status == TM_Ok)
			return false;
		misses =
			ItemPointerIsValid(&tried) && ItemPointerEquals(&tried, &found.tid) ? misses + 1 : 0;
		if (misses == MAX_MISSES)
			ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
					errmsg("the directory of index \"%s\" has an entry without a row",
						   get_rel_name(open->index->index)),
					errhint("REINDEX it."));
		tried = found.tid;
		in_table.partition =
			entry_partition(ExecStoreHeapTuple(found.tuple, open->old_entry, true));
		ExecClearTuple(open->old_entry);
		*conflict = outbox_run(&in_table);
	} while (conflict->status == TM_Ok);
	return true;
}

/* Takes back a row, and its entries in the indexes before the one in which it lost a race. */
static void
withdraw(const RowOp *insert, const RowResult *inserted, const OpenIndex *lost)
{
	RowOp delete = {.kind = OP_DELETE, .table = insert->table};
	ListCell *cell;

	/* A command cannot delete what it wrote, and no snapshot may fall between the two. */
	GetCurrentCommandId(true);
	CommandCounterIncrement();
	delete.cid = GetCurrentCommandId(true);
	delete.partition = global_tid_split(&inserted->tid, &delete.tid);
	outbox_add(&delete, NULL);

	foreach (cell, insert->table->global_indexes)
	{
		OpenIndex *open = lfirst(cell);

		if (open == lost)
			break;
		if (is_arbiter(open, insert) &&
			entry_make(&open->maker, insert->row, insert->partition, open->old_entry))
			open_index_drop(open, delete.cid);
	}
	outbox_wait();
	CommandCounterIncrement();
}

/* Returns false if another transaction has been quicker, and the row is withdrawn. */
static bool
enter_arbiters(const RowOp *op, const RowResult *inserted)
{
	ListCell *cell;

	foreach (cell, op->table->global_indexes)
	{
		OpenIndex *open = lfirst(cell);
		RowOp insert;

		if (!is_arbiter(open, op) || !entry_make(&open->maker, op->row, op->partition, open->entry))
			continue;
		insert = open_index_op(OP_INSERT_UNLESS_CONFLICT, open, open->entry, op->cid);
		if (outbox_run(&insert).status != TM_Ok)
		{
			withdraw(op, inserted, open);
			return false;
		}
		open_index_check_snapshot(open, insert);
	}
	return true;
}

/* As in PostgreSQL, the arbiters are asked before another index can raise an error. */
RowResult
global_upsert(const RowOp *op)
{
	List *indexes = open_indexes(op->table);
	TupleTableSlot *row = op->row;
	RowResult result;
	ListCell *cell;

	do
	{
		foreach (cell, indexes)
			if (is_arbiter(lfirst(cell), op) && find_conflict(lfirst(cell), op, &result))
				return result;
		result = outbox_run(op);
		if (result.status != TM_Ok)
			return result;
	} while (!enter_arbiters(op, &result));

	foreach (cell, indexes)
		if (!is_arbiter(lfirst(cell), op))
			open_index_add(lfirst(cell), &row, NULL, &op->partition, 1, op->cid, &result);
	return result;
}
