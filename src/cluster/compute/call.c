/*
 * call.c
 *	  The session's side of a job: gives it to a node, and gathers its rows.
 *
 * While a job runs on another node, the session's backend passes the job's requests on over its own
 * links, and serves those that are for this node as a link backend would.  It opens and ends
 * subtransactions as the job does, so an exception block in the job undoes its work on every node.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/util/upcalls.h"
#include "cluster/compute/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"
#include "storage/write/write.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/snapshot.h"

/* Acting on the report of a job that runs on another node */

typedef struct Relay
{
	int node;
	const Job *job;
	RowSink sink;
	void *arg;
	MemoryContext context; /* reset after each message */
	ResourceOwner owner;
	int nest_level;

	/* The job's innermost subtransaction has been rolled back here already. */
	bool rolled_back;
} Relay;

static void
receive_row(Relay *state, StringInfo item)
{
	List *columns = state->job->columns;
	Datum *values = palloc(list_length(columns) * sizeof(Datum));
	bool *nulls = palloc(list_length(columns) * sizeof(bool));

	for (int i = 0; i < list_length(columns); i++)
		values[i] = value_read(item, list_nth_oid(columns, i), &nulls[i]);
	state->sink(state->job, values, nulls, state->arg);
}

static StringInfo
serve_here(RequestKind kind, RequestEffect effect, StringInfo body)
{
	StringInfo volatile reply = NULL;
	BackendRole outer_role;

	PushActiveSnapshot(GetTransactionSnapshot());
	outer_role = backend_swap_role();
	PG_TRY();
	{
		reply = request_wait(request_send(cluster_get()->self, kind, effect, body));
	}
	PG_FINALLY();
	{
		backend_role = outer_role;
	}
	PG_END_TRY();
	PopActiveSnapshot();
	upcalls.end_request();
	return reply;
}

/*
 * Sends a request of the job, under the user and the settings that the job had when it made it.  If
 * this fails, the abort restores ours.  Returns NULL unless a reply is wanted.
 */
static StringInfo
pass_on(StringInfo item, bool wants_reply)
{
	int node = pq_getmsgbyte(item);
	RequestKind kind = pq_getmsgbyte(item);
	RequestEffect effect = pq_getmsgbyte(item);
	CommandId command = pq_getmsgint(item, 4);
	int64 epoch = pq_getmsgint64(item);
	Oid user = object_read(item, AuthIdRelationId);
	int security_context = pq_getmsgint(item, 4);
	int settings = NewGUCNestLevel();
	StringInfo reply = NULL;
	StringInfoData body;
	int own_context;
	Oid own_user;

	if (kind == REQUEST_DDL_LOCK)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the cluster's objects in colocated compute"),
				errhint("Make the call in the session itself."));

	/*
	 * The request will bear this backend's epoch and command id, so they must not lag behind the
	 * job's.  With an older command id, its node would not see what the job has written there.
	 */
	epoch_await(epoch);
	advance_command_counter(command);
	GetUserIdAndSecContext(&own_user, &own_context);
	SetUserIdAndSecContext(user, security_context);
	if (pq_getmsgbyte(item))
		changed_settings_read(item);
	body = (StringInfoData){.data = item->data + item->cursor, .len = item->len - item->cursor};

	if (node == cluster_get()->self)
		reply = serve_here(kind, effect, &body);
	else if (wants_reply)
		reply = request_wait(request_send(node, kind, effect, &body));
	else
		request_post(node, kind, effect, &body);

	AtEOXact_GUC(false, settings);
	SetUserIdAndSecContext(own_user, own_context);
	return reply;
}

/* Beginning or ending a subtransaction changes the memory context and the resource owner. */
static void
after_subtransaction(Relay *state)
{
	MemoryContextSwitchTo(state->context);
	if (GetCurrentTransactionNestLevel() == state->nest_level)
		CurrentResourceOwner = state->owner;
}

/*
 * The job may catch an error if it is inside a subtransaction, so the error is then sent to it.
 * PostgreSQL can do nothing after an error until it has rolled back, so our subtransaction ends at
 * once, and the job's next item must be its own rollback.
 */
static void
answer_request(Relay *state, StringInfo item, StringInfo answer)
{
	PG_TRY();
	{
		StringInfo reply = pass_on(item, true);

		appendBinaryStringInfo(answer, reply->data, reply->len);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (GetCurrentTransactionNestLevel() == state->nest_level)
			PG_RE_THROW();
		MemoryContextSwitchTo(state->context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		after_subtransaction(state);
		state->rolled_back = true;

		/* The caller's context is added when the error comes back. */
		error->context = NULL;
		resetStringInfo(answer);
		pq_sendbyte(answer, true);
		error_write(answer, error);
	}
	PG_END_TRY();
}

static void
follow_subtransaction(Relay *state, ItemKind kind)
{
	/* The job must never end a subtransaction of its caller. */
	Assert(kind == ITEM_BEGIN || state->rolled_back ||
		   GetCurrentTransactionNestLevel() > state->nest_level);

	if (kind == ITEM_BEGIN)
		BeginInternalSubTransaction(NULL);
	else if (kind == ITEM_RELEASE)
		ReleaseCurrentSubTransaction();
	else if (!state->rolled_back)
		RollbackAndReleaseCurrentSubTransaction();
	state->rolled_back = false;
	after_subtransaction(state);
}

/* Returns the request for the next message, or NULL after the last. */
static Request *
read_message(Relay *state, StringInfo message)
{
	StringInfo answer = makeStringInfo();

	pq_sendbyte(answer, false);
	for (;;)
	{
		StringInfoData item = {0};
		ItemHeader header;

		CHECK_FOR_INTERRUPTS();
		pq_copymsgbytes(message, (char *) &header, sizeof(header));

		/* The item is copied, since its values are aligned relative to its start. */
		item.len = header.length;
		item.data = palloc(header.length + 1);
		pq_copymsgbytes(message, item.data, header.length);
		if (state->rolled_back && header.kind != ITEM_ROLLBACK)
			elog(ERROR, "a job went on after an error without rolling back");

		switch ((ItemKind) header.kind)
		{
			case ITEM_ROW:
				receive_row(state, &item);
				break;
			case ITEM_POST:
				(void) pass_on(&item, false);
				break;
			case ITEM_RELOCATED_ROWS:
				relocated_rows_read(&item);
				break;
			case ITEM_SETTINGS:
				changed_settings_read(&item);
				break;
			case ITEM_BEGIN:
			case ITEM_RELEASE:
			case ITEM_ROLLBACK:
				follow_subtransaction(state, header.kind);
				break;
			case ITEM_REQUEST:
				answer_request(state, &item, answer);
				return request_resume(state->node, answer);
			case ITEM_REACHABLE:
				pq_sendint64(answer, nodes_reachable(pq_getmsgint64(&item)));
				return request_resume(state->node, answer);
			case ITEM_PAUSE:
				return request_resume(state->node, answer);
			case ITEM_MORE:
				return request_send(state->node, REQUEST_JOB_FETCH, EFFECT_WRITES, NULL);
			case ITEM_DONE:
				return NULL;
		}
	}
}

/*
 * Acts on the job's report until it is done.  After an error, the subtransactions that were opened
 * for the job are rolled back first, since a caller that catches the error would roll back only the
 * innermost one, taking it for its own.
 */
static void
relay(int node, Request *first, const Job *job, RowSink sink, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	Relay state = {.node = node,
				   .job = job,
				   .sink = sink,
				   .arg = arg,
				   .context =
					   AllocSetContextCreate(caller, "colocate relay", ALLOCSET_DEFAULT_SIZES),
				   .owner = CurrentResourceOwner,
				   .nest_level = GetCurrentTransactionNestLevel()};

	MemoryContextSwitchTo(state.context);
	PG_TRY();
	{
		Request *request = first;

		while (request != NULL)
		{
			MemoryContextReset(state.context);
			request = read_message(&state, request_wait(request));
		}
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		while (GetCurrentTransactionNestLevel() > state.nest_level)
			RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(caller);
		CurrentResourceOwner = state.owner;
		ReThrowError(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(state.context);
	Assert(GetCurrentTransactionNestLevel() == state.nest_level);

	/*
	 * The job may have changed rows that this backend remembers, and it has used command ids of its
	 * own.  The caller's next command must come after those, or it would not see the job's writes.
	 */
	writes_hand_over();
	requests_catch_up();
}

/* Starting jobs, and returning their rows */

typedef struct ResultRows
{
	Tuplestorestate *rows;
	TupleDesc desc;
	Datum *values;
	bool *nulls;
} ResultRows;

int
node_for_partition(const Zone *zone, int partition)
{
	const Partition *placement = &zone->partitions[partition];
	int node = placement->primary;

	if (nodes_reachable(NODE_SET(node)) == 0)
		node = node_set_next(nodes_reachable(placement->copies), -1);
	if (node < 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("partition %d of zone \"%s\" is unavailable: node \"%s\" cannot be reached",
					   partition, zone->name, cluster_get()->members[placement->primary].name),
				errdetail_unreachable(placement->copies),
				errhint("See colocate.nodes, and start what is down."));
	return node;
}

static Request *
send_job(int node, const Job *job)
{
	StringInfoData body;

	if (job_is_running() || serving_link() || workspace_entered() || IsInParallelMode())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot send work to node \"%s\" from here", cluster_get()->members[node].name),
			errhint("Make the call in the session itself."));

	/*
	 * The job must see the rows that this backend has buffered.  A volatile one also sees what the
	 * current command has written, as it would if PostgreSQL called it here.
	 */
	writes_hand_over();
	if (!job_shares_snapshot(job))
		CommandCounterIncrement();
	else
		late_cut_take(GetActiveSnapshot());
	exposure_await_records();

	initStringInfo(&body);
	job_write(&body, job);
	pq_sendbyte(&body, relocated_rows_have_watchers());
	cut_hand_over(&body, job_shares_snapshot(job));
	session_roles_write(&body);
	return request_send(node, REQUEST_JOB, EFFECT_WRITES, &body);
}

void
call_node(int node, const Job *job, RowSink sink, void *arg)
{
	if (node == cluster_get()->self)
		job_run(job, sink, arg, NULL);
	else
		relay(node, send_job(node, job), job, sink, arg);
}

void
call_nodes(NodeSet nodes, Job *jobs, bool in_turn, RowSink sink, void *arg)
{
	int self = cluster_get()->self;
	Request *requests[MAX_NODES];
	NodeSet reachable;

	if (in_turn || node_set_size(nodes) == 1)
	{
		foreach_node_id (node, nodes)
			call_node(node, &jobs[node], sink, arg);
		return;
	}

	reachable = nodes_reachable(cluster_get()->nodes);
	foreach_node_id (node, nodes)
	{
		jobs[node].concurrent = true;
		jobs[node].reachable = reachable;
		jobs[node].pending_tables = tables_with_pending_checks();
		if (node != self)
			requests[node] = send_job(node, &jobs[node]);
	}

	/* The other nodes must have their jobs before this backend is busy with its own. */
	requests_flush();

	if (node_set_has(nodes, self))
		job_run(&jobs[self], sink, arg, NULL);
	foreach_node_id (node, nodes & ~NODE_SET(self))
		relay(node, requests[node], &jobs[node], sink, arg);
}

void *
result_begin(FunctionCallInfo fcinfo, Job *job)
{
	ReturnSetInfo *info = (ReturnSetInfo *) fcinfo->resultinfo;
	ResultRows *result = palloc0(sizeof(ResultRows));

	if (info == NULL || !IsA(info, ReturnSetInfo) || !(info->allowedModes & SFRM_Materialize))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	info->returnMode = SFRM_Materialize;
	if (info->expectedDesc == NULL)
		return result;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	result->rows = info->setResult;
	result->desc = info->setDesc;
	result->values = palloc0(result->desc->natts * sizeof(Datum));
	result->nulls = palloc(result->desc->natts * sizeof(bool));
	for (int i = 0; i < result->desc->natts; i++)
	{
		result->nulls[i] = true;
		if (!TupleDescAttr(result->desc, i)->attisdropped)
			job->columns = lappend_oid(job->columns, TupleDescAttr(result->desc, i)->atttypid);
	}
	return result;
}

void
result_add(const Job *job, const Datum *values, const bool *nulls, void *arg)
{
	ResultRows *result = arg;

	for (int i = 0; i < result->desc->natts; i++)
	{
		if (TupleDescAttr(result->desc, i)->attisdropped)
			continue;
		result->values[i] = *values++;
		result->nulls[i] = *nulls++;
	}
	tuplestore_putvalues(result->rows, result->desc, result->values, result->nulls);
}
