/*
 * routed_call.c
 *	  Turns each call of a routed function into a job.
 *
 * The function manager's hook is shown the function just before every call, in
 * any language and for CALL too, and here points it elsewhere for that one call.
 * Inside a job functions are called as they are, since a job can reach any row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "cluster/compute/internal.h"
#include "network/link/link.h"
#include "storage/write/write.h"

typedef struct Value
{
	MemoryContext context;
	NullableDatum datum;
} Value;

/* From the hook to the call that follows it. */
static PGFunction displaced;
static Route route;

static void
keep_value(const Job *job, const Datum *values, const bool *nulls, void *arg)
{
	Value *value = arg;
	Oid type = linitial_oid(job->columns);
	MemoryContext caller = MemoryContextSwitchTo(value->context);

	value->datum.isnull = nulls[0];
	if (!nulls[0])
		value->datum.value = datumCopy(values[0], get_typbyval(type), get_typlen(type));
	MemoryContextSwitchTo(caller);
}

static int
node_for_call(const Route *by, List *arguments)
{
	const DistTable *table = dist_table_lock(dist_table_by_id(by->table)->relid);
	List *key = NIL;

	Assert(arguments != NIL);
	for (int i = 0; i < by->narguments; i++)
		key = lappend(key, list_nth(arguments, by->arguments[i] - 1));
	return node_for_partition(table->zone, partition_of(table, key));
}

static Datum
call_routed(PG_FUNCTION_ARGS)
{
	Route by = route;
	Job job = {.call = makeNode(FuncExpr)};
	Value value = {CurrentMemoryContext};

	fcinfo->flinfo->fn_addr = displaced;
	*job.call = *(FuncExpr *) fcinfo->flinfo->fn_expr;
	job.call->args = NIL;
	for (int i = 0; i < PG_NARGS(); i++)
	{
		Const *argument = argument_constant(fcinfo, i);

		/* A constant must not be an expanded object that its reader may change. */
		if (!argument->constisnull && argument->constlen == -1)
			argument->constvalue = PointerGetDatum(PG_DETOAST_DATUM(argument->constvalue));
		job.arguments = lappend(job.arguments, argument);
	}

	if (job.call->funcretset)
	{
		void *result = result_begin(fcinfo, &job);

		call_node(node_for_call(&by, job.arguments), &job, result_add, result);
		return (Datum) 0;
	}
	job.columns = list_make1_oid(job.call->funcresulttype);
	call_node(node_for_call(&by, job.arguments), &job, keep_value, &value);
	fcinfo->isnull = value.datum.isnull;
	return value.datum.value;
}

/* The table may have got another key. */
static bool
route_applies(void)
{
	const DistTable *table = dist_table_find(route.table);

	return table != NULL && table->keys[0].ncolumns == route.narguments;
}

static bool
can_send_call(const FmgrInfo *function)
{
	return !job_is_running() && !serving_link() && !workspace_entered() && !IsInParallelMode() &&
		   ActiveSnapshotSet() && function->fn_expr != NULL && IsA(function->fn_expr, FuncExpr);
}

void
routed_call_divert(FmgrInfo *function)
{
	if (can_send_call(function) && route_find(function->fn_oid, &route) && route_applies())
	{
		displaced = function->fn_addr;
		function->fn_addr = call_routed;
	}
}

bool
function_is_routed(Oid function)
{
	return route_find(function, NULL);
}
