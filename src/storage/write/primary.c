/*
 * primary.c
 *	  Takes row operations to this node's primaries, from its own session or from a link.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/commit/commit.h"

/* Beyond this, a batch that runs ahead is answered without the rows, which may be of any size. */
#define REPLY_LIMIT (4 * 1024 * 1024)

static Snapshot conflict_guard;

void
primary_run(const RowOp *op, RowResult *result)
{
	if (op_is_on_entry(op->kind))
		directory_entry_lock(op, result);
	else if (op_is_on_global_entry(op->kind))
	{
		global_entry_run(op);
		*result = (RowResult){.status = TM_Ok};
	}
	else
		leaf_op_run(op, result);

	/*
	 * The operation may have followed a row to a version that no snapshot has shown.  A failover
	 * could still undo that version's commit, so the caller must not learn of it before it is
	 * final.
	 */
	exposure_await_locked();
}

void
primary_run_unanswered(const RowOp *op)
{
	Assert(!op_is_on_entry(op->kind));
	if (op_is_on_global_entry(op->kind))
		global_entry_run(op);
	else
		leaf_op_run_unanswered(op);
}

void
primary_insert_many(OpenTable *table, TupleTableSlot **rows, const int *partitions,
					const CopyLine *lines, int count, CommandId cid)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));

	/*
	 * The rows are recorded first, while their slots still have them deformed.  That is safe
	 * because nothing leaves before changes_pass_on(), which a failed insert does not reach.
	 */
	for (int i = 0; i < count; i++)
		changes_record_insert(open_leaf(table, partitions[i]), rows[i], cid);
	leaves_insert(table, rows, partitions, lines, count, cid);
	changes_pass_on();

	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(workspace->estate);
}

void
primary_release_conflict(void)
{
	UnregisterSnapshotFromOwner(conflict_guard, TopTransactionResourceOwner);
	conflict_guard = NULL;
}

/*
 * ON CONFLICT comes back in a later request to lock the row that was in its way.  Meanwhile another
 * transaction could delete that row, VACUUM free its TID, and an unrelated row take it.  A
 * registered snapshot holds back this backend's xmin, and so keeps the row in its place.
 */
static void
guard_conflict(void)
{
	primary_release_conflict();
	conflict_guard = RegisterSnapshotOnOwner(GetActiveSnapshot(), TopTransactionResourceOwner);
}

static void
serve_one(StringInfo body, StringInfo reply)
{
	RecordHeader header = record_read_header(body);
	RowResult result;
	HeapTuple tuple;
	RowOp op;

	op_read(body, &header, &op);
	if (!header.answered)
	{
		primary_run_unanswered(&op);
		return;
	}
	primary_run(&op, &result);
	if ((op.kind == OP_INSERT_UNLESS_CONFLICT || op.kind == OP_FIND_CONFLICT) &&
		result.status != TM_Ok)
		guard_conflict();

	tuple = result.tuple;
	if ((op.kind == OP_LOCK || op.kind == OP_FETCH_AHEAD) && reply->len > REPLY_LIMIT)
		result.tuple = NULL;
	result_write(reply, op.table, &result);
	if (tuple != NULL)
		heap_freetuple(tuple);
}

static void
serve_all(StringInfo body, StringInfo reply)
{
	while (body->cursor < body->len)
	{
		int start = body->cursor;

		CHECK_FOR_INTERRUPTS();
		if (leaves_insert_records(body))
			changes_record_inserts(body->data + start, body->cursor - start);
		else
			serve_one(body, reply);
	}
}

/* The reply holds a violation, or else the results that were asked for and then the changes. */
static void
serve_row_ops(StringInfo body, StringInfo reply)
{
	workspace_close();
	workspace_enter();
	serve_noting_violation(serve_all, body, reply);
	workspace_leave();
	workspace_close();
	if (!copy_violation_pending())
		changes_reply(reply);
}

void
primary_init(void)
{
	request_register(REQUEST_WRITE_ROWS, serve_row_ops);
}
