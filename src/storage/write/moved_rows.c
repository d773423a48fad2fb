/*
 * moved_rows.c
 *	  Where this transaction has moved rows, for the cursors, statements and triggers that
 *	  still know them by their old TIDs.
 *
 * A heap leads from a row to its next version, but not into another partition.
 * So the coordinator notes the moves that somebody may have to follow:
 *
 * - An update that moves a row is an update like any other.  Only WHERE CURRENT
 *	 OF goes on to the new version, so it is noted while a cursor locks the table's
 *	 rows.
 * - A move with the parent changes nothing that one server would show.  Whoever
 *	 locks or changes the row must carry on with the copy, and so must a trigger
 *	 that is pending for it.
 *
 * A note is consulted only after the row's primary has reported the move, so
 * one whose move was rolled back does no harm.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "libpq/pqformat.h"
#include "utils/rel.h"

#include "base/util/transaction_hash.h"
#include "storage/write/write.h"

/* An executor that is under way.  It leaves the list when its memory goes. */
typedef struct Watcher
{
	dlist_node node;
	MemoryContextCallback callback;
	const EState *estate;
	bool is_query; /* and so maybe a cursor */
	List *tables;  /* OIDs */
} Watcher;

typedef struct MovedRow
{
	RowKey key;
	ItemPointerData to;

	/* For a move with the parent. */
	CommandId cid;
	CommandId written_by; /* the row's cmin on one server, or invalid if it is not ours */
	CommandId changed_by; /* the earlier command that has since replaced the copy */
} MovedRow;

/* Leads back from the copy that a move with the parent has made. */
typedef struct Arrival
{
	RowKey key;
	MovedRow *move;
} Arrival;

static dlist_head watchers = DLIST_STATIC_INIT(watchers);
static bool watching_all;
static TransactionHash moved_rows = {"colocate moved rows", ROW_KEY_SIZE, sizeof(MovedRow)};
static TransactionHash arrivals = {"colocate arrived rows", ROW_KEY_SIZE, sizeof(Arrival)};

static void
watcher_remove(void *watcher)
{
	dlist_delete(&((Watcher *) watcher)->node);
}

void
moved_rows_watch(const QueryDesc *query)
{
	const EState *estate = query->estate;
	MemoryContext caller;
	Watcher *watcher;
	ListCell *cell;

	if (estate->es_rowmarks == NULL && estate->es_opened_result_relations == NIL)
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	watcher = palloc(sizeof(Watcher));
	*watcher = (Watcher){.callback = {watcher_remove, watcher},
						 .estate = estate,
						 .is_query = estate->es_opened_result_relations == NIL};

	for (Index i = 0; estate->es_rowmarks != NULL && i < estate->es_range_table_size; i++)
	{
		const ExecRowMark *mark = estate->es_rowmarks[i];

		if (mark != NULL && RowMarkRequiresRowShareLock(mark->markType))
			watcher->tables = lappend_oid(watcher->tables, mark->relid);
	}
	foreach (cell, estate->es_opened_result_relations)
		watcher->tables = lappend_oid(
			watcher->tables, RelationGetRelid(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc));
	MemoryContextSwitchTo(caller);

	MemoryContextRegisterResetCallback(estate->es_query_cxt, &watcher->callback);
	dlist_push_head(&watchers, &watcher->node);
}

void
moved_rows_unwatch(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach (iter, &watchers)
	{
		Watcher *watcher = dlist_container(Watcher, node, iter.cur);

		if (watcher->estate == query->estate)
			watcher->tables = NIL;
	}
}

bool
moves_are_watched(const OpenTable *table, RowMove kind)
{
	dlist_iter iter;

	dlist_foreach (iter, &watchers)
	{
		const Watcher *watcher = dlist_container(Watcher, node, iter.cur);

		if ((watcher->is_query || kind == MOVED_WITH_PARENT) &&
			list_member_oid(watcher->tables, table->dist->relid))
			return true;
	}
	return watching_all;
}

bool
moved_rows_have_watchers(void)
{
	return !dlist_is_empty(&watchers);
}

void
moved_rows_begin_job(bool watched)
{
	watching_all = watched;
}

/* The notes of a job that has failed must not be reported with the next, over later ones. */
void
moved_rows_end_job(void)
{
	watching_all = false;
	transaction_hash_reset(&arrivals);
	transaction_hash_reset(&moved_rows);
}

static void
note(const MovedRow *move)
{
	MovedRow *noted = transaction_hash_enter(&moved_rows, &move->key);
	RowKey copy = {move->key.table, move->to};

	*noted = *move;
	if (move->cid != InvalidCommandId)
		((Arrival *) transaction_hash_enter(&arrivals, &copy))->move = noted;
}

/* The move with the parent that has brought a row to this TID, if any. */
static MovedRow *
move_to(const OpenTable *table, ItemPointerData tid)
{
	Arrival *arrival = transaction_hash_find(&arrivals, &(RowKey){table->dist->id, tid});

	/* After a rollback, the same row may have moved again. */
	if (arrival == NULL || arrival->move->cid == InvalidCommandId ||
		!ItemPointerEquals(&arrival->move->to, &tid))
		return NULL;
	return arrival->move;
}

void
moved_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to)
{
	note(&(MovedRow){{table->dist->id, from}, to, InvalidCommandId});
}

void
moved_row_add_descendant(const OpenTable *table, ItemPointerData from, ItemPointerData to,
						 CommandId cid, CommandId written_by)
{
	const MovedRow *earlier = move_to(table, from);

	if (earlier != NULL && earlier->cid == written_by)
		written_by = earlier->written_by;
	note(&(MovedRow){{table->dist->id, from}, to, cid, written_by, InvalidCommandId});
}

bool
moved_row_follow(const OpenTable *table, ItemPointer tid)
{
	MovedRow *moved = transaction_hash_find(&moved_rows, &(RowKey){table->dist->id, *tid});

	if (moved != NULL)
		*tid = moved->to;
	return moved != NULL;
}

/* A command that would not see the row on one server keeps its id, and is told so by the heap. */
CommandId
moved_row_command(const OpenTable *table, ItemPointerData tid, CommandId cid)
{
	const MovedRow *move = move_to(table, tid);

	if (move == NULL || cid > move->cid ||
		(move->written_by != InvalidCommandId && move->written_by >= cid))
		return cid;
	return move_stand_in(move->cid);
}

bool
moved_row_retry(const RowOp *op, ItemPointer tid, CommandId cid, RowResult *result)
{
	MovedRow *move;

	if (result->status == TM_SelfModified && result->moved == MOVED_WITH_PARENT)
	{
		*tid = result->tid;
		if (!moved_row_follow(op->table, tid))
			moved_row_refuse(op->table->shell);
		return true;
	}

	/* The executor compares the command that has changed a row with its own. */
	move = op->cid != cid ? move_to(op->table, *tid) : NULL;
	if (move != NULL && result->status == TM_Ok && op_writes(op->kind))
		move->changed_by = cid;
	else if (move != NULL && result->status == TM_SelfModified && result->failure.cmax == op->cid)
		result->failure.cmax = move->changed_by;
	return false;
}

void
moved_row_refuse(Relation table)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot follow a row of \"%s\" to another partition",
				   RelationGetRelationName(table)),
			errdetail("This transaction has moved the row since it was read."),
			errhint("Find the row by its key, or read it with DECLARE ... FOR UPDATE."));
}

void
moved_rows_write(StringInfo out)
{
	HASH_SEQ_STATUS scan;
	MovedRow *row;

	if (moved_rows.table == NULL)
		return;
	hash_seq_init(&scan, moved_rows.table);
	while ((row = hash_seq_search(&scan)) != NULL)
		appendBinaryStringInfo(out, (char *) row, sizeof(MovedRow));
}

void
moved_rows_read(StringInfo in)
{
	while (in->cursor < in->len)
	{
		MovedRow row;

		pq_copymsgbytes(in, (char *) &row, sizeof(row));
		note(&row);
	}
}
