/*
 * shell_ahead.c
 *	  Fetches and locks a batch of rows for the row cache, in one round trip for all nodes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/shell/internal.h"
#include "storage/write/write.h"

typedef struct Asked
{
	RowOp op;
	bool remote;
	ItemPointerData tid;
	RowResult result;
} Asked;

/* Carries out an operation on each row, and leaves the workspace entered. */
static Asked *
ask(const RowAhead *rows, int count, RowOpKind kind, LockWaitPolicy wait, CommandId cid)
{
	Asked *asked = palloc0(count * sizeof(Asked));

	(void) storage_enter(rows[0].table);
	for (int i = 0; i < count; i++)
	{
		OpenTable *table = open_table(RelationGetRelid(rows[i].table));
		Asked *one = &asked[i];

		one->tid = rows[i].tid;
		one->remote = row_is_remote(table, &one->tid);
		one->op = row_op_at(kind, table, &one->tid, cid);
		one->op.mode = rows[i].mode;
		one->op.wait = wait;
		one->op.snapshot = kind == OP_FETCH_AHEAD ? SnapshotAny : NULL;
		if (one->remote || wait == LockWaitSkip)
			outbox_add(&one->op, &one->result);
	}
	outbox_wait();
	return asked;
}

static CachedRow *
keep(Asked *one)
{
	CachedRow *cached = NULL;

	if (one->result.tuple == NULL)
		return NULL;
	if (one->remote)
		cached = row_cache_add(one->op.table, row_of_result(&one->result));
	heap_freetuple(one->result.tuple);
	return cached;
}

/* With a valid command id, the rows are known to have been replaced under that. */
static void
fetch_rows(const RowAhead *rows, int count, CommandId replaced_by)
{
	Asked *asked;

	if (count == 0)
		return;
	asked = ask(rows, count, OP_FETCH_AHEAD, LockWaitBlock, InvalidCommandId);
	for (int i = 0; i < count; i++)
	{
		CachedRow *cached = keep(&asked[i]);

		if (cached == NULL || replaced_by == InvalidCommandId)
			continue;
		cached->state = ROW_REPLACED;
		cached->cid = replaced_by;
	}
	workspace_leave();
	pfree(asked);
}

void
rows_fetch_ahead(const RowAhead *rows, int count)
{
	fetch_rows(rows, count, InvalidCommandId);
}

/* Whether the statement has been at the row before, too long ago for the cache. */
static bool
is_forgotten_repeat(const Asked *one)
{
	RowResult known;

	return one->result.status == TM_SelfModified && one->result.relocated == NOT_RELOCATED &&
		   one->result.failure.cmax == one->op.cid &&
		   !row_was_replaced(row_cache_find(one->op.table, &one->tid), one->op.cid, &known);
}

/* A row that could not be locked as it is gets the usual treatment when its turn comes. */
void
rows_lock_ahead(const RowAhead *rows, int count, CommandId cid)
{
	RowAhead *repeats;
	int nrepeats = 0;
	Asked *asked;

	if (count == 0)
		return;
	repeats = palloc(count * sizeof(RowAhead));
	asked = ask(rows, count, OP_LOCK, LockWaitBlock, cid);
	for (int i = 0; i < count; i++)
	{
		row_note_lock(keep(&asked[i]), &asked[i].op, &asked[i].result);
		if (is_forgotten_repeat(&asked[i]))
			repeats[nrepeats++] = rows[i];
	}
	workspace_leave();
	fetch_rows(repeats, nrepeats, cid);
	pfree(asked);
	pfree(repeats);
}

/* Only the statement that takes such a lock ahead comes back for it. */
static void
note_key_share(CachedRow *cached, const RowOp *op)
{
	if (cached == NULL || cached->state != ROW_SEEN)
		return;
	cached->state = ROW_KEY_SHARED;
	cached->mode = LockTupleKeyShare;
	cached->cid = op->cid;
}

bool
rows_try_lock(const RowAhead *rows, int count, CommandId cid)
{
	bool all = true;
	Asked *asked;

	if (count == 0)
		return true;
	asked = ask(rows, count, OP_LOCK, LockWaitSkip, cid);
	for (int i = 0; i < count; i++)
	{
		CachedRow *cached = keep(&asked[i]);

		/* A key-share lock succeeds on such a row too, but locking its later versions may wait. */
		if (asked[i].result.status != TM_Ok || asked[i].result.superseded)
			all = false;
		else if (rows[i].mode == LockTupleKeyShare)
			note_key_share(cached, &asked[i].op);
		else
			row_note_lock(cached, &asked[i].op, &asked[i].result);
	}
	workspace_leave();
	pfree(asked);
	return all;
}
