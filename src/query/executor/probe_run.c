/*
 * probe_run.c
 *	  A node's side of probes: one executor, rescanned for each outer row of a request.
 *
 * The request has the ids of the parameters that vary, and then for each probe its partitions and
 * their values.  The reply has a ProbeHeader and the rows for each probe, in that order.  It ends
 * before the first probe that fails or has too many rows.  Nobody may need that one, so its
 * error is dropped: if its turn comes, the coordinator runs it by itself, and meets the error then.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/snapmgr.h"

#include "query/executor/internal.h"

typedef struct ProbeRun
{
	const FragmentCall *call;
	Snapshot snapshot;
	StringInfo reply;
	int complete_length; /* of the reply, up to the end of the last probe that was answered */
	int nrows;
	FragmentReport report;
} ProbeRun;

static void
start_probe(QueryDesc *query, StringInfo request, List *params)
{
	EState *estate = query->estate;
	Bitmapset *partitions = NULL;
	Bitmapset *changed = NULL;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ListCell *cell;

	for (int left = (int) pq_getmsgint(request, 2); left > 0; left--)
		partitions = bms_add_member(partitions, (int) pq_getmsgint(request, 2));
	fragment_call(estate)->partitions = partitions;
	foreach (cell, params)
	{
		int id = lfirst_int(cell);
		ParamExecData *param = &estate->es_param_exec_vals[id];

		param->value = value_read(request, list_nth_oid(query->plannedstmt->paramExecTypes, id),
								  &param->isnull);
		changed = bms_add_member(changed, id);
	}
	UpdateChangedParamSet(query->planstate, changed);
	ExecReScan(query->planstate);
	MemoryContextSwitchTo(caller);
}

/* A probe gets as far as a single run does in its first batch, whose reader may want just a row. */
static bool
answer_probe(ProbeRun *run, QueryDesc *query, RowCodec *codec)
{
	StringInfo reply = run->reply;
	ProbeHeader header = {0};

	pq_sendbytes(reply, (char *) &header, sizeof(header));
	if (batch_fill(reply, reply->len + FIRST_BATCH_BYTES, query, codec, &header.nrows))
		return false;
	header.rows_end = reply->len;
	memcpy(reply->data + run->complete_length, &header, sizeof(header));
	run->complete_length = reply->len;
	run->nrows += header.nrows;
	return true;
}

static bool
answer_probes(void *arg)
{
	ProbeRun *run = arg;
	StringInfoData request = *run->call->probes;
	QueryDesc *query = fragment_start(run->call, run->snapshot);
	RowCodec *codec = row_codec_create(ExecGetResultType(query->planstate));
	List *params = NIL;

	for (int left = (int) pq_getmsgint(&request, 4); left > 0; left--)
		params = lappend_int(params, (int) pq_getmsgint(&request, 4));
	PushActiveSnapshot(query->snapshot);
	while (request.cursor < request.len && run->reply->len < MAX_BATCH_BYTES)
	{
		start_probe(query, &request, params);
		if (!answer_probe(run, query, codec))
			break;
	}
	PopActiveSnapshot();
	run->report = fragment_end(query);
	return true;
}

void
probes_run(const FragmentCall *call, Snapshot snapshot, StringInfo reply)
{
	BatchHeader header = {BATCH_LAST};
	ProbeRun run = {call, snapshot, reply, sizeof(header)};

	Assert(reply->len == 0 && call->hinted == NULL && !fragment_writes(call->fragment));
	pq_sendbytes(reply, (char *) &header, sizeof(header));
	(void) run_deferring_error(answer_probes, &run);

	header.nrows = run.nrows;
	header.rows_end = reply->len = run.complete_length;
	memcpy(reply->data, &header, sizeof(header));
	report_write(reply, &run.report);
}
