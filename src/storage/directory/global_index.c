/*
 * global_index.c
 *	  Keeps the directories of a table's global indexes in step with its rows.
 *
 * An entry is written with its row's command id, so a snapshot shows both or neither.  The
 * directory's own index finds duplicates and waits for their writers.
 *
 * Every writer takes one order: the row, and then each directory in turn.  Otherwise two that
 * insert the same values could deadlock, one being first in the leaf's index and the other in a
 * directory's.  So new entries are held back until their rows are stored, which also makes batches
 * of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/util/spool.h"
#include "network/link/link.h"
#include "storage/directory/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

/* A global index while its table is being written.  It lasts as long as the workspace. */
typedef struct OpenIndex
{
	const GlobalIndex *index;
	OpenTable *directory;
	EntryMaker maker;
	TupleTableSlot *entry;
	TupleTableSlot *old_entry;

	Spool held;			/* the inserts of entries that are held back */
	bool holds_updates; /* their values may be ones that the statement is yet to free */
} OpenIndex;

static List *
open_indexes(OpenTable *table)
{
	MemoryContext caller;
	ListCell *cell;

	if (table->global_indexes != NIL || table->dist->global_indexes == NIL)
		return table->global_indexes;

	caller = MemoryContextSwitchTo(workspace->context);
	foreach (cell, table->dist->global_indexes)
	{
		OpenIndex *open = palloc0(sizeof(OpenIndex));

		open->index = lfirst(cell);
		open->directory = open_table(open->index->directory);
		open->maker = entry_maker(open->index->index, workspace->estate);
		open->entry = open_table_slot(open->directory);
		open->old_entry = open_table_slot(open->directory);
		spool_init(&open->held);
		table->global_indexes = lappend(table->global_indexes, open);
	}
	MemoryContextSwitchTo(caller);
	return table->global_indexes;
}

/* NULL if the index is not global. */
static OpenIndex *
open_index(OpenTable *table, Oid index)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (((OpenIndex *) lfirst(cell))->index->index == index)
			return lfirst(cell);
	return NULL;
}

/* An operation on an entry, in the partition of the directory that its value belongs to. */
static RowOp
open_index_op(RowOpKind kind, const OpenIndex *open, TupleTableSlot *entry, CommandId cid)
{
	const DistTable *directory = open->directory->dist;
	RowOp op = {.kind = kind, .table = open->directory, .cid = cid, .row = entry};
	RowKeyValue room;

	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change index \"%s\" from here", get_rel_name(open->index->index)),
				errdetail("The statement is running on behalf of another node's session."));
	op.partition = key_value_partition(directory, &directory->keys[0],
									   key_value_of(&directory->keys[0], entry, &room));
	return op;
}

/*
 * Follows the insertion of an entry.  If another transaction has freed the value since our
 * snapshot, we would see it in two partitions, of which a lookup reads only one.
 */
static void
open_index_check_snapshot(const OpenIndex *open, RowOp op)
{
	if (!open->index->is_key || !IsolationUsesXactSnapshot())
		return;
	op.kind = OP_CHECK_SNAPSHOT;
	op.snapshot = GetTransactionSnapshot();
	outbox_add(&op, NULL);
}

static void
release_entry(StringInfo in, void *arg)
{
	OpenIndex *open = arg;
	RecordHeader header = record_read_header(in);
	RowOp op;

	op_read(in, &header, &op);
	op.row = ExecCopySlot(open->old_entry, op.row);
	outbox_add(&op, NULL);
	open_index_check_snapshot(open, op);
}

static void
open_index_release(OpenIndex *open)
{
	if (spool_is_empty(&open->held))
		return;

	/* The rows, and the entries of the indexes before this one, must be stored first. */
	outbox_wait();
	spool_drain(&open->held, workspace->context, release_entry, open);
	open->holds_updates = false;
}

/*
 * Keeps held entries from filling memory.  Those of updates go to a file, since sending them now
 * could collide with a value that a later row of the statement gives up.
 */
static void
limit_held_entries(List *indexes)
{
	bool full = false;
	bool holds_updates = false;
	ListCell *cell;

	foreach (cell, indexes)
	{
		full |= spool_tail_is_full(&((OpenIndex *) lfirst(cell))->held);
		holds_updates |= ((OpenIndex *) lfirst(cell))->holds_updates;
	}
	foreach (cell, full ? indexes : NIL)
	{
		if (holds_updates)
			spool_spill(&((OpenIndex *) lfirst(cell))->held);
		else
			open_index_release(lfirst(cell));
	}
}

/* A deferrable index waits for nobody, and its answer is needed at once. */
static void
add(OpenIndex *open, const CopyLine *line, CommandId cid, RowResult *answer)
{
	RowOp op = open_index_op(OP_INSERT, open, open->entry, cid);

	op.line = *line;
	if (open->index->deferrable)
		outbox_add(&op, answer);
	else
		op_write(&open->held.tail, &op, false);
}

/*
 * A write runs on the nodes only if its coordinator knows of no directory.  Either that is new, and
 * stays empty until the write has ended, or it is being dropped, and we have yet to hear of that.
 */
static bool
is_passed_over(const OpenIndex *open)
{
	return serving_link() && !get_index_isvalid(open->index->index);
}

static bool
takes_entries(const OpenIndex *open)
{
	return open->index->is_ready && !is_passed_over(open);
}

/* Deletes the entry in open->old_entry. */
static void
open_index_drop(const OpenIndex *open, CommandId cid)
{
	RowOp op;

	if (is_passed_over(open))
		return;
	op = open_index_op(OP_DROP_ENTRY, open, open->old_entry, cid);
	outbox_add(&op, NULL);
}

/*
 * Holds the rows' entries back, or for a deferrable index inserts them and marks the results that
 * need another check.  "lines" and "results" may be NULL.
 */
static void
open_index_add(OpenIndex *open, TupleTableSlot **rows, const CopyLine *lines, const int *partitions,
			   int count, CommandId cid, RowResult *results)
{
	RowResult *answers =
		open->index->deferrable && results != NULL ? palloc0(count * sizeof(RowResult)) : NULL;

	if (!takes_entries(open))
		return;
	for (int i = 0; i < count; i++)
	{
		CopyLine line = lines ? lines[i] : (CopyLine){0};
		CopyLineScope scope;
		bool has_entry;

		copy_line_enter(&scope, &line, open->directory);
		has_entry = entry_make(&open->maker, rows[i], partitions[i], open->entry);
		copy_line_leave(&scope);
		if (has_entry)
			add(open, &line, cid, answers ? &answers[i] : NULL);
	}
	if (answers == NULL)
		return;

	outbox_wait();
	for (int i = 0; i < count; i++)
		results[i].suspect |= answers[i].suspect;
	pfree(answers);
}

void
global_entries_release(void)
{
	ListCell *table;
	ListCell *cell;

	foreach (table, workspace->tables)
		foreach (cell, ((OpenTable *) lfirst(table))->global_indexes)
			open_index_release(lfirst(cell));
}

static OpenIndex *
first_with_held_entries(void)
{
	ListCell *table;
	ListCell *cell;

	foreach (table, workspace->tables)
		foreach (cell, ((OpenTable *) lfirst(table))->global_indexes)
			if (!spool_is_empty(&((OpenIndex *) lfirst(cell))->held))
				return lfirst(cell);
	return NULL;
}

bool
global_entries_are_held(void)
{
	return first_with_held_entries() != NULL;
}

void
global_entries_salvage(uint64 last_line)
{
	OpenIndex *open = first_with_held_entries();
	StringInfo chunk = makeStringInfo();

	spool_take(&open->held, chunk);
	while (chunk->cursor < chunk->len)
	{
		RecordHeader header = record_read_header(chunk);
		RowOp op;

		op_read(chunk, &header, &op);
		if (!header.has_line || op.line.number > last_line)
			continue;
		op.row = ExecCopySlot(open->old_entry, op.row);
		if (outbox_is_local(op.table, op.partition))
			outbox_add(&op, NULL);
		else
			outbox_queue(&op);
	}
}

void
global_entries_hold(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines,
					const int *partitions, int count, CommandId cid)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (!((OpenIndex *) lfirst(cell))->index->deferrable)
			open_index_add(lfirst(cell), rows, lines, partitions, count, cid, NULL);
}

void
global_entries_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions, int count,
					  CommandId cid, RowResult *results)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
		if (((OpenIndex *) lfirst(cell))->index->deferrable)
			open_index_add(lfirst(cell), rows, NULL, partitions, count, cid, results);
	limit_held_entries(table->global_indexes);
}

void
global_entries_delete(OpenTable *table, TupleTableSlot *row, int partition, CommandId cid)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
	{
		OpenIndex *open = lfirst(cell);

		if (entry_make(&open->maker, row, partition, open->old_entry))
			open_index_drop(open, cid);
	}
}

static bool
same_bytes(TupleTableSlot *a, TupleTableSlot *b)
{
	TupleDesc desc = a->tts_tupleDescriptor;

	if (TTS_EMPTY(a) || TTS_EMPTY(b))
		return TTS_EMPTY(a) && TTS_EMPTY(b);
	slot_getallattrs(a);
	slot_getallattrs(b);
	for (int i = 0; i < desc->natts; i++)
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !datum_image_eq(a->tts_values[i], b->tts_values[i], TupleDescAttr(desc, i)->attbyval,
							 TupleDescAttr(desc, i)->attlen)))
			return false;
	return true;
}

void
global_entries_update(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new, int partition,
					  CommandId cid, RowResult *result)
{
	ListCell *cell;

	foreach (cell, open_indexes(table))
	{
		OpenIndex *open = lfirst(cell);
		bool had_entry = entry_make(&open->maker, old, partition, open->old_entry);

		entry_make(&open->maker, new, partition, open->entry);
		if (same_bytes(open->old_entry, open->entry))
		{
			/* A check that is pending for the old version may find it gone, and give up. */
			result->suspect |= open->index->deferrable && had_entry && row_is_own(old);
			continue;
		}
		if (had_entry)
			open_index_drop(open, cid);
		open->holds_updates = true;
		open_index_add(open, &new, NULL, &partition, 1, cid, result);
	}
	limit_held_entries(table->global_indexes);
}

void
global_entries_relocate(OpenTable *table, TupleTableSlot *row, int from, int to, CommandId cid)
{
	global_entries_delete(table, row, from, cid);
	global_entries_hold(table, &row, NULL, &to, 1, cid);
	global_entries_insert(table, &row, &to, 1, cid, NULL);
}

void
global_entry_recheck(OpenTable *table, TupleTableSlot *row, int partition, Oid index)
{
	OpenIndex *open = open_index(table, index);

	if (open != NULL && entry_make(&open->maker, row, partition, open->entry))
	{
		RowOp op = open_index_op(OP_RECHECK_ENTRY, open, open->entry, InvalidCommandId);

		outbox_run(&op);
	}
}

void
global_entries_fill(OpenTable *table, Oid index, TupleTableSlot **rows, int count, CommandId cid)
{
	OpenIndex *open = open_index(table, index);
	RowResult *results = palloc0(count * sizeof(RowResult));
	int partitions[ROW_BATCH] = {0};
	ItemPointerData local;

	Assert(count <= ROW_BATCH);
	for (int i = 0; i < count; i++)
		partitions[i] = global_tid_split(&rows[i]->tts_tid, &local);
	open_index_add(open, rows, NULL, partitions, count, cid, results);
	limit_held_entries(list_make1(open));
	for (int i = 0; i < count; i++)
		if (results[i].suspect)
			global_entry_recheck(table, rows[i], partitions[i], index);
	pfree(results);
}

void
global_entries_complete(OpenTable *table, Oid index, List *rows, CommandId cid)
{
	OpenIndex *open = open_index(table, index);
	RowResult *results = palloc0(list_length(rows) * sizeof(RowResult));
	ItemPointerData local;
	ListCell *cell;

	foreach (cell, rows)
	{
		TupleTableSlot *row = lfirst(cell);
		RowOp insert;

		if (!entry_make(&open->maker, row, global_tid_split(&row->tts_tid, &local), open->entry))
			continue;
		insert = open_index_op(OP_INSERT_UNLESS_CONFLICT, open, open->entry, cid);
		outbox_add(&insert, &results[foreach_current_index(cell)]);
	}
	outbox_wait();

	/* If the entry in the way is another row's, a plain insert raises the violation. */
	foreach (cell, rows)
	{
		const RowResult *result = &results[foreach_current_index(cell)];
		TupleTableSlot *row = lfirst(cell);
		int partition = global_tid_split(&row->tts_tid, &local);

		if (result->status != TM_Ok &&
			entry_partition(ExecStoreHeapTuple(result->tuple, open->old_entry, false)) != partition)
			open_index_add(open, &row, NULL, &partition, 1, cid, NULL);
		ExecClearTuple(open->old_entry);
	}
}

/* ON CONFLICT, with arbiters that may be global indexes */

/* How often an entry's row must be missed before the directory counts as corrupt. */
#define MAX_MISSES 100

static bool
is_arbiter(const OpenIndex *open, const RowOp *op)
{
	return takes_entries(open) && list_member_oid(op->indexes, open->index->index);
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

	/*
	 * heap_delete() does not let a command delete what it wrote, so this takes a new id.  A
	 * snapshot with that id would show the row, so the counter is advanced again at the end.
	 */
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
