/*
 * size_functions.c
 *	  Tells users how large distributed tables and their indexes are.
 *
 * Each function stands for one of PostgreSQL's, which answers for any other
 * relation and whose privileges apply.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/monitor/internal.h"
#include "network/link/link.h"
#include "query/planner/planner.h"

static const StockFunction stock_functions[] = {
	{F_PG_RELATION_SIZE_REGCLASS, "pg_relation_size"},
	{F_PG_RELATION_SIZE_REGCLASS_TEXT, "pg_relation_size"},
	{F_PG_TABLE_SIZE, "pg_table_size"},
	{F_PG_INDEXES_SIZE, "pg_indexes_size"},
	{F_PG_TOTAL_RELATION_SIZE, "pg_total_relation_size"},
};

/* The fork that is measured by a function which takes none. */
#define main_fork() CStringGetTextDatum(forkNames[MAIN_FORKNUM])

static bool
is_stock_function(Oid function)
{
	for (int i = 0; i < lengthof(stock_functions); i++)
		if (function == stock_functions[i].function)
			return true;
	return false;
}

void
check_right_to_call(Oid function)
{
	AclResult result = function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
}

static int64
size_as_by(Oid function, const Sizes *sizes)
{
	switch (function)
	{
		case F_PG_TABLE_SIZE:
			return sizes->table;
		case F_PG_INDEXES_SIZE:
			return sizes->indexes;
		case F_PG_TOTAL_RELATION_SIZE:
			return sizes->table + sizes->indexes;
		default:
			return sizes->fork;
	}
}

/* The primary, or else a backup that could be measured. */
static int
one_copy(const Survey *survey, int partition)
{
	const Partition *placement = &survey->zone->partitions[partition];

	if (survey_replica(survey, partition, placement->primary) == NULL)
		foreach_node_id (node, placement->copies)
			if (survey_replica(survey, partition, node) != NULL)
				return node;
	return placement->primary;
}

/* A sum that lacks a part would mislead, and an error would spoil a listing of all tables. */
static Datum
survey_total(FunctionCallInfo fcinfo, const Survey *survey, Oid function, bool all_replicas)
{
	int64 total = 0;

	for (int partition = 0; partition < survey->zone->npartitions; partition++)
	{
		NodeSet nodes = all_replicas ? survey->zone->partitions[partition].copies
									 : NODE_SET(one_copy(survey, partition));

		foreach_node_id (node, nodes)
		{
			const Sizes *sizes = survey_replica(survey, partition, node);

			if (sizes == NULL)
			{
				ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
						errmsg("could not measure partition %d of \"%s\" on node \"%s\"", partition,
							   get_rel_name(PG_GETARG_OID(0)), cluster_get()->members[node].name),
						errdetail_unreachable(NODE_SET(node)),
						errhint("colocate.partition_sizes() shows the other partitions."));
				PG_RETURN_NULL();
			}
			total += size_as_by(function, sizes);
		}
	}
	PG_RETURN_INT64(total);
}

/* Below, the first argument in "fcinfo" is the relation. */
static Datum
size_here(FunctionCallInfo fcinfo, Oid function, Datum fork)
{
	LOCAL_FCINFO(call, 2);
	FmgrInfo stock;
	Datum size;

	/* The form without a fork is written in SQL, and only calls the other. */
	fmgr_info(function == F_PG_RELATION_SIZE_REGCLASS ? F_PG_RELATION_SIZE_REGCLASS_TEXT : function,
			  &stock);
	InitFunctionCallInfoData(*call, &stock, stock.fn_nargs, InvalidOid, NULL, NULL);
	call->args[0] = fcinfo->args[0];
	call->args[1] = (NullableDatum){fork, false};
	size = FunctionCallInvoke(call);
	fcinfo->isnull = call->isnull;
	return size;
}

static Datum
size_in_cluster(FunctionCallInfo fcinfo, Oid function, Datum fork, bool all_replicas)
{
	Oid relid = PG_GETARG_OID(0);
	Survey *survey = NULL;

	check_right_to_call(function);
	if (dist_table_behind(relid) != NULL)
		survey = survey_take(relid, forkname_to_number(TextDatumGetCString(fork)));
	if (survey == NULL)
		return size_here(fcinfo, function, fork);
	return survey_total(fcinfo, survey, function, all_replicas);
}

PG_FUNCTION_INFO_V1(colocate_relation_size);
PG_FUNCTION_INFO_V1(colocate_table_size);
PG_FUNCTION_INFO_V1(colocate_indexes_size);
PG_FUNCTION_INFO_V1(colocate_total_relation_size);
PG_FUNCTION_INFO_V1(colocate_redirected_size);
PG_FUNCTION_INFO_V1(colocate_partition_sizes);

Datum
colocate_relation_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_RELATION_SIZE_REGCLASS_TEXT, PG_GETARG_DATUM(1),
						   PG_GETARG_BOOL(2));
}

Datum
colocate_table_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_TABLE_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_indexes_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_INDEXES_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_total_relation_size(PG_FUNCTION_ARGS)
{
	return size_in_cluster(fcinfo, F_PG_TOTAL_RELATION_SIZE, main_fork(), PG_GETARG_BOOL(1));
}

Datum
colocate_redirected_size(PG_FUNCTION_ARGS)
{
	Oid function = PG_GETARG_OID(2);

	if (!is_stock_function(function))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %u is not one of PostgreSQL's size functions", function));

	/* Whoever sees the leaves would otherwise count them twice. */
	if (show_leaves)
	{
		check_right_to_call(function);
		return size_here(fcinfo, function, PG_GETARG_DATUM(1));
	}
	return size_in_cluster(fcinfo, function, PG_GETARG_DATUM(1), false);
}

static const char *
replica_state(const Partition *placement, int node)
{
	if (node_set_has(placement->copies, node))
		return "in_sync";
	return node_set_has(placement->written, node) ? "syncing" : "stale";
}

static void
put_replica(ReturnSetInfo *result, const Survey *survey, int partition, int node)
{
	const Partition *placement = &survey->zone->partitions[partition];
	const Sizes *measured = survey_replica(survey, partition, node);
	Sizes sizes = measured ? *measured : (Sizes){0};
	Datum values[] = {Int32GetDatum(partition),
					  CStringGetTextDatum(cluster_get()->members[node].name),
					  CStringGetTextDatum(node == placement->primary ? "primary" : "backup"),
					  CStringGetTextDatum(replica_state(placement, node)),
					  Int64GetDatum(sizes.fork),
					  Int64GetDatum(sizes.table),
					  Int64GetDatum(sizes.indexes),
					  Int64GetDatum(sizes.table + sizes.indexes)};
	bool nulls[] = {false, false, false, false, !measured, !measured, !measured, !measured};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
colocate_partition_sizes(PG_FUNCTION_ARGS)
{
	Survey *survey;

	check_right_to_call(F_PG_TOTAL_RELATION_SIZE);
	survey = survey_take(PG_GETARG_OID(0), MAIN_FORKNUM);
	if (survey == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a distributed table or an index of one",
					   DatumGetCString(DirectFunctionCall1(regclassout, PG_GETARG_DATUM(0)))),
				errhint("colocate.total_relation_size() takes any relation."));

	InitMaterializedSRF(fcinfo, 0);
	for (int partition = 0; partition < survey->zone->npartitions; partition++)
	{
		const Partition *placement = &survey->zone->partitions[partition];

		foreach_node_id (node, placement->written | placement->stale)
			put_replica((ReturnSetInfo *) fcinfo->resultinfo, survey, partition, node);
	}
	return (Datum) 0;
}

static bool
may_measure_distributed_table(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	Const *relation;

	if (!IsA(node, FuncExpr) || !is_stock_function(call->funcid))
		return false;
	relation = linitial(call->args);
	return !IsA(relation, Const) ||
		   (!relation->constisnull &&
			dist_table_behind(DatumGetObjectId(relation->constvalue)) != NULL);
}

static Node *
redirected_size_call(Node *node)
{
	Oid types[] = {REGCLASSOID, TEXTOID, OIDOID};
	FuncExpr *call = (FuncExpr *) node;

	if (list_length(call->args) == 1)
		call->args =
			lappend(call->args, makeConst(TEXTOID, -1, InvalidOid, -1, main_fork(), false, false));
	call->args = lappend(call->args, makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
											   ObjectIdGetDatum(call->funcid), false, true));
	call->funcid = catalog_function("redirected_size", lengthof(types), types, false);
	return node;
}

void
size_functions_init(void)
{
	static const Redirection redirection = {stock_functions, lengthof(stock_functions),
											may_measure_distributed_table, redirected_size_call};

	redirection_register(&redirection);
}
