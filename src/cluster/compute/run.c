/*
 * run.c
 *	  The functions that run SQL at a key, for each partition, or on each node.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "cluster/compute/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"

static Datum
required_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return PG_GETARG_DATUM(argument);
}

/* The statement's parameters are the function's last arguments.  A bare literal is text. */
static Job
sql_job(FunctionCallInfo fcinfo, int sql, int first_parameter)
{
	Job job = {.sql = TextDatumGetCString(required_argument(fcinfo, sql, "sql"))};

	if (get_fn_expr_variadic(fcinfo->flinfo))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the statement's arguments cannot be passed as a VARIADIC array"),
				errhint("Pass them one by one."));
	for (int i = first_parameter; i < PG_NARGS(); i++)
	{
		Const *argument = argument_constant(fcinfo, i);

		if (argument->consttype == UNKNOWNOID)
			argument = typed_constant(
				TEXTOID, PG_ARGISNULL(i) ? 0 : CStringGetTextDatum(PG_GETARG_CSTRING(i)),
				PG_ARGISNULL(i));
		job.arguments = lappend(job.arguments, argument);
	}
	return job;
}

/* A key of several columns is given as a row. */
static List *
key_constants(const DistTable *table, Const *key)
{
	List *constants = NIL;
	HeapTupleHeader row;
	TupleDesc desc;

	if (table->keys[0].ncolumns == 1)
		return list_make1(key);
	if (key->constisnull || !type_is_rowtype(key->consttype))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the colocation key of \"%s\" has %d columns", get_rel_name(table->relid),
					   table->keys[0].ncolumns),
				errhint("Pass them as ROW(...)."));

	row = DatumGetHeapTupleHeader(key->constvalue);
	desc =
		lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
	for (int i = 0; i < desc->natts; i++)
	{
		bool isnull;
		Datum value = GetAttributeByNum(row, i + 1, &isnull);

		if (!TupleDescAttr(desc, i)->attisdropped)
			constants =
				lappend(constants, typed_constant(TupleDescAttr(desc, i)->atttypid, value, isnull));
	}
	return constants;
}

PG_FUNCTION_INFO_V1(colocate_run_at);

Datum
colocate_run_at(PG_FUNCTION_ARGS)
{
	const DistTable *table = dist_table_lock(required_argument(fcinfo, 0, "relation"));
	Job job = sql_job(fcinfo, 2, 3);
	void *result = result_begin(fcinfo, &job);
	int partition = partition_of(table, key_constants(table, argument_constant(fcinfo, 1)));

	call_node(node_for_partition(table->zone, partition), &job, result_add, result);
	return (Datum) 0;
}

static Job *
job_for_each_node(const Job *job)
{
	Job *jobs = palloc(MAX_NODES * sizeof(Job));

	for (int node = 0; node < MAX_NODES; node++)
		jobs[node] = *job;
	return jobs;
}

static bool
wants_turns(FunctionCallInfo fcinfo, int argument)
{
	return DatumGetBool(required_argument(fcinfo, argument, "in_turn"));
}

PG_FUNCTION_INFO_V1(colocate_run_per_partition);

Datum
colocate_run_per_partition(PG_FUNCTION_ARGS)
{
	const Zone *zone = dist_table_lock(required_argument(fcinfo, 0, "relation"))->zone;
	Job job = sql_job(fcinfo, 1, PG_NARGS());
	void *result = result_begin(fcinfo, &job);
	Job *jobs = job_for_each_node(&job);
	NodeSet nodes = 0;
	NodeSet up;

	/*
	 * A job cannot follow its partition to another node, so no move may take a primary away between
	 * the choice of nodes and the end of the transaction.
	 */
	zone = partitions_lock(zone->id, bms_add_range(NULL, 0, zone->npartitions - 1));
	up = nodes_reachable(zone->primaries);
	for (int partition = 0; partition < zone->npartitions; partition++)
	{
		int node = zone->partitions[partition].primary;

		if (!node_set_has(up, node))
			node = node_for_partition(zone, partition);
		jobs[node].zone = zone->id;
		jobs[node].partitions = lappend_int(jobs[node].partitions, partition);
		nodes |= NODE_SET(node);
	}
	call_nodes(nodes, jobs, wants_turns(fcinfo, 2), result_add, result);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(colocate_run_on_nodes);

Datum
colocate_run_on_nodes(PG_FUNCTION_ARGS)
{
	NodeSet nodes = cluster_get()->nodes;
	Job job = sql_job(fcinfo, 0, PG_NARGS());
	void *result = result_begin(fcinfo, &job);
	NodeSet down = nodes & ~nodes_reachable(nodes);

	if (down != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" cannot be reached",
					   cluster_get()->members[node_set_next(down, -1)].name),
				errdetail_unreachable(down),
				errhint("See colocate.nodes, and start what is down."));
	call_nodes(nodes, job_for_each_node(&job), wants_turns(fcinfo, 1), result_add, result);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(colocate_current_partition);

Datum
colocate_current_partition(PG_FUNCTION_ARGS)
{
	if (scope_partition() == NO_SCOPE)
		PG_RETURN_NULL();
	PG_RETURN_INT32(scope_partition());
}
