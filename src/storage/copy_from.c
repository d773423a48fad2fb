/*
 * copy_from.c
 *	  Makes a failing COPY FROM report the line that one PostgreSQL would.
 *
 * The nodes check rows while the coordinator reads on, so the first error to
 * show need not be the first in the input.  Each node takes its rows in order.
 * After an error, the rows that were still on their way are checked too, and
 * the lowest line wins.  An error without a line comes from reading or from a
 * trigger, which PostgreSQL would have reached only after all those rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"

#include "remote/handover.h"
#include "remote/message.h"
#include "storage/copy_from.h"
#include "storage/copy_line.h"
#include "storage/inserts.h"
#include "storage/outbox.h"
#include "storage/trigger_batch.h"
#include "storage/writes.h"

#define NO_LINE PG_UINT64_MAX

typedef struct Failure
{
	ErrorData *error;
	uint64 line;
} Failure;

/* False if the trouble is with the session, a server or a link, which allows no more work. */
static bool
input_may_be_at_fault(int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_INTERNAL_ERROR:
			return false;
		default:
			return true;
	}
}

static Failure
take_failure(MemoryContext context)
{
	Failure failure = {.line = error_rank != 0 ? error_rank : NO_LINE};

	MemoryContextSwitchTo(context);
	failure.error = CopyErrorData();
	FlushErrorState();
	error_rank = 0;

	/* An index may have failed with a page locked, and the abort is still to come. */
	LWLockReleaseAll();
	return failure;
}

/* A tie goes to the new error: it is the same one, without the context in which it was noticed. */
static void
check_rows(void (*check)(int node), int node, Failure *first)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		check(node);
	}
	PG_CATCH();
	{
		Failure failure = take_failure(context);

		if (failure.error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(failure.error);
		if (failure.line != NO_LINE && failure.line <= first->line)
			*first = failure;
	}
	PG_END_TRY();
}

static void
release_postponed_rows(int node)
{
	workspace_enter();
	inserts_release();
	trigger_batch_complete();
	workspace_leave();
}

static bool
can_check_more_rows(void)
{
	return workspace != NULL && workspace->nest_level == GetCurrentTransactionNestLevel() &&
		   !IsInParallelMode() && detour.send == NULL;
}

static void
raise_first_failure(MemoryContext context)
{
	Failure first = take_failure(context);

	if (input_may_be_at_fault(first.error->sqlerrcode) && can_check_more_rows())
	{
		SetUserIdAndSecContext(workspace->user, workspace->security_context);

		/* An error from inside the workspace may have left it half changed. */
		if (!workspace_entered())
			check_rows(release_postponed_rows, cluster_get()->self, &first);
		foreach_node_id (node, outbox_busy_nodes())
			check_rows(outbox_salvage, node, &first);
	}
	ReThrowError(first.error);
}

void
copy_from_run(void (*run)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	RunningCopy *outer = running_copy;
	RunningCopy *copy = palloc0(sizeof(RunningCopy));

	/* So the lines of two COPYs are never on their way together. */
	writes_hand_over();
	if (outer != NULL)
		outer->has_rows = false;
	error_rank = 0;
	copy->callers_context = error_context_stack;

	PG_TRY();
	{
		running_copy = copy;
		run(arg);
		writes_finish();
	}
	PG_CATCH();
	{
		running_copy = outer;
		if (copy->has_rows)
			raise_first_failure(context);
		PG_RE_THROW();
	}
	PG_END_TRY();
	running_copy = outer;
	pfree(copy);
}
