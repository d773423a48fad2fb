/*
 * call.c
 *	  Gives jobs to nodes, and gathers their rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "libpq/pqformat.h"

#include "cluster/compute/internal.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"
#include "storage/write/write.h"
#include "transaction/snapshot/snapshot.h"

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
		node =
			IsolationIsSerializable() ? -1 : node_set_next(nodes_reachable(placement->copies), -1);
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
	writes_hand_over();
	if (!job_shares_snapshot(job))
		CommandCounterIncrement();

	initStringInfo(&body);
	job_write(&body, job);
	pq_sendbyte(&body, relocated_rows_have_watchers());
	cut_hand_over(&body, node, job_shares_snapshot(job));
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
		jobs[node].alongside = true;
		jobs[node].reachable = reachable;
		jobs[node].pending_tables = tables_with_pending_checks();
		if (node != self)
			requests[node] = send_job(node, &jobs[node]);
	}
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
