/*
 * fragment_server.c
 *	  A link backend's side of an Exchange.
 *
 * A run that has more rows than fit in a batch stays open between requests.
 * Like a portal it has its own memory and resource owner, because a cursor may
 * be read inside a savepoint and outlive its rollback.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "query/executor/internal.h"
#include "storage/shell/shell.h"

typedef struct KeptPlan
{
	int64 id;
	MemoryContext context;
	PlannedStmt *plan;
} KeptPlan;

typedef struct OpenRun
{
	dlist_node link;
	int64 handle;
	int nest_level; /* ends if the subtransaction at this level aborts */
	MemoryContext context;
	ResourceOwner owner;
	PlannedStmt *fragment;
	QueryDesc *query; /* NULL before the start and after the end */
	RowCodec *codec;
	int batch_bytes;
	bool failed; /* by an error that it has returned */
} OpenRun;

typedef struct Batch
{
	OpenRun *run;
	StringInfo reply;
	BatchHeader header;
} Batch;

typedef void (*RunStep)(OpenRun *run, StringInfo body, StringInfo reply);

static KeptPlan kept_plans[PLAN_SLOTS];
static dlist_head open_runs = DLIST_STATIC_INIT(open_runs);

/* A cursor's run may still be using the plan, which then lasts to the end of the transaction. */
static void
plan_forget(KeptPlan *kept)
{
	dlist_iter iter;

	if (kept->context == NULL)
		return;
	dlist_foreach (iter, &open_runs)
	{
		if (dlist_container(OpenRun, link, iter.cur)->fragment == kept->plan)
		{
			MemoryContextSetParent(kept->context, TopTransactionContext);
			return;
		}
	}
	MemoryContextDelete(kept->context);
}

/* NULL if the coordinator is wrong to think that this backend has it. */
static PlannedStmt *
plan_find(StringInfo body)
{
	int64 id = pq_getmsgint64(body);
	KeptPlan *kept = &kept_plans[id % PLAN_SLOTS];

	if (pq_getmsgbyte(body))
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "fragment plan", ALLOCSET_SMALL_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		PlannedStmt *plan = plan_read(body);

		MemoryContextSwitchTo(caller);
		plan_forget(kept);
		MemoryContextSetParent(context, CacheMemoryContext);
		*kept = (KeptPlan){id, context, plan};
	}
	return kept->id == id ? kept->plan : NULL;
}

/* The run holds the transaction open, which would otherwise end with the reply if it only read. */
static OpenRun *
run_create(int64 handle, PlannedStmt *fragment, int nest_level)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "fragment run", ALLOCSET_DEFAULT_SIZES);
	OpenRun *run = MemoryContextAllocZero(context, sizeof(OpenRun));

	run->handle = handle;
	run->nest_level = nest_level;
	run->context = context;
	run->owner = ResourceOwnerCreate(TopTransactionResourceOwner, "fragment run");
	run->fragment = fragment;
	dlist_push_head(&open_runs, &run->link);
	serve_hold();
	return run;
}

/* Leaves what the run holds to the abort that is under way or about to be. */
static void
run_abandon(OpenRun *run)
{
	dlist_delete(&run->link);
	ResourceOwnerNewParent(run->owner, CurTransactionResourceOwner);
	MemoryContextSetParent(run->context, CurTransactionContext);
	serve_release();
}

/* Its locks pass to the current subtransaction, unless it has failed. */
static void
run_destroy(OpenRun *run)
{
	run_abandon(run);
	ResourceOwnerRelease(run->owner, RESOURCE_RELEASE_BEFORE_LOCKS, !run->failed, false);
	ResourceOwnerRelease(run->owner, RESOURCE_RELEASE_LOCKS, !run->failed, false);
	ResourceOwnerRelease(run->owner, RESOURCE_RELEASE_AFTER_LOCKS, !run->failed, false);
	ResourceOwnerDelete(run->owner);
	MemoryContextDelete(run->context);
}

/*
 * Runs a step under the run's resource owner, so that its buffer pins and snapshots outlast the
 * request.  "reply" is NULL when the transaction is ending and nobody has asked.
 */
static void
run_step(OpenRun *run, RunStep step, StringInfo body, StringInfo reply)
{
	ResourceOwner caller = CurrentResourceOwner;
	bool writes = fragment_writes(run->fragment);

	PG_TRY();
	{
		CurrentResourceOwner = run->owner;
		running_fragment = true;
		step(run, body, reply);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = caller;
		running_fragment = false;
		run_abandon(run);
		PG_RE_THROW();
	}
	PG_END_TRY();
	CurrentResourceOwner = caller;
	running_fragment = false;

	if (run->query == NULL)
		run_destroy(run);
	if (writes && reply != NULL)
		changes_write(reply);
}

static void
write_empty_batch(StringInfo reply, BatchStatus status)
{
	BatchHeader header = {status, 0, sizeof(BatchHeader)};

	pq_sendbytes(reply, (char *) &header, sizeof(BatchHeader));
}

static void
end_query(OpenRun *run, StringInfo reply)
{
	FragmentReport report = fragment_end(run->query);

	run->query = NULL;
	if (reply != NULL)
		report_write(reply, &report);
}

static bool
fill_batch(void *arg)
{
	Batch *batch = arg;
	OpenRun *run = batch->run;

	CurrentResourceOwner = run->owner;
	PushActiveSnapshot(run->query->snapshot);
	if (!batch_fill(batch->reply, run->batch_bytes, run->query, run->codec, &batch->header.nrows))
		batch->header.status = BATCH_LAST;
	PopActiveSnapshot();
	return true;
}

/* The coordinator may not read as far as a row that fails, and its transaction then goes on. */
static void
fetch_step(OpenRun *run, StringInfo body, StringInfo reply)
{
	Batch batch = {run, reply, {BATCH_MORE, 0, 0}};
	ErrorData *error = NULL;

	write_empty_batch(reply, BATCH_MORE);
	if (fragment_call(run->query->estate)->defers_errors)
	{
		/* The rollback after an error would undo the writes and locks of the rows before it. */
		Assert(!fragment_writes(run->fragment) && run->fragment->rowMarks == NIL);
		error = run_deferring_error(fill_batch, &batch);
	}
	else
		(void) fill_batch(&batch);

	batch.header.rows_end = reply->len;
	run->batch_bytes = Min(4 * run->batch_bytes, MAX_BATCH_BYTES);
	if (error != NULL)
	{
		batch.header.status = BATCH_FAILED;
		error_write(reply, error);

		/* An executor that has raised an error cannot be ended, so only its resources are freed. */
		run->failed = true;
		run->query = NULL;
	}
	else if (batch.header.status == BATCH_LAST)
		end_query(run, reply);
	memcpy(reply->data, &batch.header, sizeof(BatchHeader));
}

static void
start_step(OpenRun *run, StringInfo body, StringInfo reply)
{
	MemoryContext caller = MemoryContextSwitchTo(run->context);
	FragmentCall call = {.fragment = run->fragment};

	call_read(body, &call);
	run->batch_bytes = first_batch_bytes(&call);
	if (pq_getmsgbyte(body))
		call.crosscheck = cut_read(body);
	if (call.probes != NULL)
	{
		probes_run(&call, cut_read(body), reply);
		MemoryContextSwitchTo(caller);
		return;
	}
	run->query = fragment_start(&call, cut_read(body));
	if (run->query != NULL)
		run->codec = row_codec_create(ExecGetResultType(run->query->planstate));
	MemoryContextSwitchTo(caller);

	if (run->query != NULL)
		fetch_step(run, body, reply);
	else
		write_empty_batch(reply, BATCH_WRONG_HINT);
}

static void
close_step(OpenRun *run, StringInfo body, StringInfo reply)
{
	if (reply != NULL)
		write_empty_batch(reply, BATCH_LAST);
	end_query(run, reply);
}

static OpenRun *
run_find(StringInfo body)
{
	int64 handle = pq_getmsgint64(body);
	dlist_iter iter;

	dlist_foreach (iter, &open_runs)
	{
		OpenRun *run = dlist_container(OpenRun, link, iter.cur);

		if (run->handle == handle)
			return run;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_CURSOR_STATE),
			errmsg("the scan on node \"%s\" was ended by an earlier error",
				   cluster_get()->members[cluster_get()->self].name));
}

static void
serve_start(StringInfo body, StringInfo reply)
{
	int64 handle = pq_getmsgint64(body);
	PlannedStmt *fragment = plan_find(body);
	int levels_up = (int) pq_getmsgint(body, 4);

	if (fragment == NULL)
		write_empty_batch(reply, BATCH_UNKNOWN_PLAN);
	else
		run_step(run_create(handle, fragment, GetCurrentTransactionNestLevel() - levels_up),
				 start_step, body, reply);
}

static void
serve_fetch(StringInfo body, StringInfo reply)
{
	run_step(run_find(body), fetch_step, body, reply);
}

static void
serve_close(StringInfo body, StringInfo reply)
{
	run_step(run_find(body), close_step, body, reply);
}

void
fragment_runs_close(void)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &open_runs)
		run_step(dlist_container(OpenRun, link, iter.cur), close_step, NULL, NULL);
}

void
fragment_runs_reset(void)
{
	dlist_init(&open_runs);
}

void
fragment_runs_end_level(int nest_level, bool commit)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify (iter, &open_runs)
	{
		OpenRun *run = dlist_container(OpenRun, link, iter.cur);

		if (run->nest_level < nest_level)
			continue;
		if (commit)
			run->nest_level = nest_level - 1;
		else
			run_abandon(run);
	}
}

void
fragment_server_init(void)
{
	RegisterCustomScanMethods(&partition_loop_methods);
	RegisterCustomScanMethods(&receive_methods);
	request_register(REQUEST_FRAGMENT_START, serve_start);
	request_register(REQUEST_FRAGMENT_FETCH, serve_fetch);
	request_register(REQUEST_FRAGMENT_CLOSE, serve_close);
}
