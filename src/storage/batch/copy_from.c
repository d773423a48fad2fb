/*
 * copy_from.c
 *	  Makes a failing COPY FROM report the line that one PostgreSQL would.
 *
 * The nodes check rows while the coordinator reads on, so the first error to
 * show need not be the first in the input.  Each node takes its rows in order.
 * After an error, the rows that were still on their way are checked too, and
 * the lowest line wins, and there the oldest index.  An error without a line
 * comes from reading or from a trigger, which PostgreSQL would have reached only
 * after all those rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/lsyscache.h"

#include "network/codec/codec.h"
#include "storage/batch/batch.h"
#include "storage/directory/directory.h"
#include "storage/write/write.h"
#include "transaction/membership/membership.h"

#define NO_LINE PG_UINT64_MAX

typedef struct Failure
{
	ErrorData *error;
	uint64 line;
} Failure;

/* False for trouble with the session, a lock, a server or a link, which allows no more work. */
static bool
input_may_be_at_fault(int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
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

static Oid
violated_index(const ErrorData *error)
{
	if (error->schema_name == NULL || error->constraint_name == NULL)
		return InvalidOid;
	return get_relname_relid(error->constraint_name, get_namespace_oid(error->schema_name, true));
}

/* A tie goes to the new error: it is the same one, without the context in which it was noticed. */
static bool
replaces(const Failure *new, const Failure *old)
{
	if (new->line == NO_LINE || new->line != old->line)
		return new->line < old->line;
	return violated_index(new->error) <= violated_index(old->error);
}

static void
check_rows(void (*check)(int node, const Failure *first), int node, Failure *first)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		check(node, first);
	}
	PG_CATCH();
	{
		Failure failure = take_failure(context);

		if (failure.error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(failure.error);
		if (replaces(&failure, first))
			*first = failure;
	}
	PG_END_TRY();
}

static void
release_postponed_rows(int node, const Failure *first)
{
	workspace_enter();
	inserts_release();
	trigger_batch_complete();
	workspace_leave();
}

static void
release_held_entries(int node, const Failure *first)
{
	workspace_enter();
	global_entries_salvage(first->line);
	workspace_leave();
}

static void
ask_node(int node, const Failure *first)
{
	outbox_salvage(node);
}

static void
check_queued_rows(Failure *first)
{
	foreach_node_id (node, outbox_busy_nodes())
		check_rows(ask_node, node, first);
}

static bool
can_check_more_rows(void)
{
	return workspace != NULL && workspace->nest_level == GetCurrentTransactionNestLevel() &&
		   !IsInParallelMode();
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
		check_queued_rows(&first);

		while (global_entries_are_held())
		{
			/* Rows that failed here are among the changes, and would fail the backups. */
			changes_abort(workspace->nest_level);
			check_rows(release_held_entries, cluster_get()->self, &first);
			check_queued_rows(&first);
		}
	}
	ReThrowError(first.error);
}

static void
run_to_first_failure(void (*run)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		run(arg);
		writes_finish();
	}
	PG_CATCH();
	{
		if (running_copy->has_rows)
			raise_first_failure(context);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

void
copy_from_run(void (*run)(void *arg), void *arg)
{
	RunningCopy *outer = running_copy;
	RunningCopy copy = {.callers_context = error_context_stack};

	epoch_begin_statement();

	/* A trigger of one COPY may run another, and their line numbers cannot be compared. */
	writes_hand_over();
	if (outer != NULL)
		outer->has_rows = false;
	error_rank = 0;

	PG_TRY();
	{
		running_copy = &copy;
		run_to_first_failure(run, arg);
	}
	PG_FINALLY();
	{
		running_copy = outer;
	}
	PG_END_TRY();
}
