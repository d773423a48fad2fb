/*
 * route.c
 *	  Functions whose calls run where their key lives.
 *
 * A *route* names a function, a table, and the arguments that make up the table's key.  It is
 * deleted with its table by table_row_delete(), and with its function by mark_local().
 *
 * fmgr_security_definer() shows the function to fmgr_hook just before every call, in any language
 * and for CALL too, and reads fn_addr only afterwards.  So the hook can point it elsewhere for that
 * one call.  Inside a job functions are called as they are, since a job can reach any row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/regproc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/compute/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "network/link/link.h"
#include "storage/write/write.h"

/* The list of routes */

typedef struct Route
{
	Oid function; /* first, for oid_cmp() */
	int table;
	int narguments;
	int16 arguments[INDEX_MAX_KEYS]; /* positions, from 1 */
} Route;

/* All routes in order of function, as of one version of the catalog. */
static Route *routes;
static int nroutes;
static uint64 routes_version;

static void
load_routes(void)
{
	/* Read first, so that a change during the scan makes the next lookup load again. */
	uint64 version = catalog_version();
	CatalogScan scan;

	routes_version = 0;
	nroutes = 0;
	if (routes == NULL)
		routes = MemoryContextAlloc(TopMemoryContext, sizeof(Route));
	for (catalog_scan_begin(&scan, CATALOG_ROUTE, 0, NULL); catalog_scan_next(&scan);)
	{
		ArrayType *arguments = DatumGetArrayTypeP(catalog_datum(&scan, ROUTE_ARGUMENTS));
		Route route = {DatumGetObjectId(catalog_datum(&scan, ROUTE_FUNCTION)),
					   catalog_int(&scan, ROUTE_TABLE),
					   Min(ARR_DIMS(arguments)[0], INDEX_MAX_KEYS)};

		memcpy(route.arguments, ARR_DATA_PTR(arguments), route.narguments * sizeof(int16));
		routes = repalloc(routes, (nroutes + 1) * sizeof(Route));
		routes[nroutes++] = route;
	}
	qsort(routes, nroutes, sizeof(Route), oid_cmp);
	routes_version = version;
}

/* Returns false if the function has none.  "route" may be NULL. */
static bool
route_find(Oid function, Route *route)
{
	const Route *found;

	if (function < FirstNormalObjectId || !IsTransactionState() || !catalog_ready())
		return false;
	if (routes_version != catalog_version())
		load_routes();
	found = bsearch(&function, routes, nroutes, sizeof(Route), oid_cmp);
	if (found != NULL && route != NULL)
		*route = *found;
	return found != NULL;
}

List *
routed_functions(int table)
{
	List *functions = NIL;

	if (routes_version != catalog_version())
		load_routes();
	for (int i = 0; i < nroutes; i++)
		if (routes[i].table == table)
			functions = lappend_oid(functions, routes[i].function);
	return functions;
}

static HeapTuple
owned_function(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function with OID %u does not exist", function));
	if (!owns_function(function, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_ROUTINE, get_func_name(function));
	return tuple;
}

/* Why calls cannot be sent to another node, or NULL. */
static const char *
obstacle(HeapTuple tuple)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	Oid result = form->prorettype;

	if (form->oid < FirstNormalObjectId)
		return "It is built in.";
	if (form->prokind != PROKIND_FUNCTION && form->prokind != PROKIND_PROCEDURE)
		return "It is an aggregate or a window function.";
	if (form->provolatile == PROVOLATILE_IMMUTABLE)
		return "It is IMMUTABLE, so it reads no table.";
	if (result == REFCURSOROID)
		return "A cursor that it opens would stay on the other node.";
	if (result == RECORDOID ? build_function_result_tupdesc_t(tuple) == NULL
							: get_typtype(result) == TYPTYPE_PSEUDO && result != VOIDOID &&
								  !IsPolymorphicType(result))
		return psprintf("It returns type %s.", format_type_be(result));
	return NULL;
}

/* An input argument by its name, or as $1. */
static int
argument_position(HeapTuple tuple, const char *name)
{
	Oid *types;
	char **names;
	char *modes;
	int count = get_func_arg_info(tuple, &types, &names, &modes);
	int position = 0;

	for (int i = 0; i < count; i++)
	{
		if (modes != NULL && (modes[i] == PROARGMODE_OUT || modes[i] == PROARGMODE_TABLE))
			continue;
		position++;
		if ((names != NULL && names[i][0] != '\0' && strcmp(names[i], name) == 0) ||
			strcmp(psprintf("$%d", position), name) == 0)
			return position;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
			errmsg("%s has no input argument \"%s\"",
				   format_procedure(((Form_pg_proc) GETSTRUCT(tuple))->oid), name),
			errhint("Give an argument's name, or its position as $1."));
}

/* The text of an int2[]. */
static char *
key_positions(HeapTuple tuple, const DistTable *table, ArrayType *names)
{
	StringInfo positions = makeStringInfo();
	Datum *values;
	int count;

	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &values, NULL, &count);
	check_key_width(table, count);
	for (int i = 0; i < count; i++)
	{
		int position = argument_position(tuple, TextDatumGetCString(values[i]));
		Oid type = ((Form_pg_proc) GETSTRUCT(tuple))->proargtypes.values[position - 1];

		if (!IsPolymorphicType(type))
			(void) as_key_column((Node *) typed_constant(type, 0, true), table, i);
		appendStringInfo(positions, "%s%d", i > 0 ? "," : "", position);
	}
	return psprintf("{%s}", positions->data);
}

PG_FUNCTION_INFO_V1(colocate_route_function);

Datum
colocate_route_function(PG_FUNCTION_ARGS)
{
	Oid function = PG_GETARG_OID(0);
	const DistTable *table;
	const char *reason;
	HeapTuple tuple;
	char *positions;

	/*
	 * Checked before the DDL lock, so that only an owner can take it, and again under the lock,
	 * since the function may have changed during the wait.
	 */
	(void) owned_function(function);
	catalog_write_begin("colocate.route_function()");
	tuple = owned_function(function);
	table = dist_table_lock(PG_GETARG_OID(1));
	if ((reason = obstacle(tuple)) != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot route %s", format_procedure(function)),
				errdetail_internal("%s", reason));
	positions = key_positions(tuple, table, PG_GETARG_ARRAYTYPE_P(2));

	share_object(object_make(ProcedureRelationId, function));
	catalog_write_with(cluster_get()->nodes,
					   "INSERT INTO colocate.route VALUES ($1::regprocedure, $2::int4, $3::int2[]) "
					   "ON CONFLICT (function) DO UPDATE "
					   "SET (dist_table, arguments) = (excluded.dist_table, excluded.arguments)",
					   format_procedure_qualified(function), int_argument(table->id), positions);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_unroute_function);

Datum
colocate_unroute_function(PG_FUNCTION_ARGS)
{
	Oid function = PG_GETARG_OID(0);

	(void) owned_function(function);
	catalog_write_begin("colocate.unroute_function()");
	if (!route_find(function, NULL))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s is not routed", format_procedure(function)),
				errhint("See colocate.routes."));
	catalog_write_with(cluster_get()->nodes,
					   "DELETE FROM colocate.route WHERE function = to_regprocedure($1)",
					   format_procedure_qualified(function));
	PG_RETURN_VOID();
}

/* Calls of routed functions */

typedef struct Value
{
	MemoryContext context;
	NullableDatum datum;
} Value;

/*
 * routed_call_divert() leaves these for call_routed(), which takes them before it does anything
 * that could call another routed function.
 */
static PGFunction displaced;
static Route pending_route;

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
	Route by = pending_route;
	Job job = {.call = makeNode(FuncExpr)};
	Value value = {CurrentMemoryContext};

	Assert(by.function == fcinfo->flinfo->fn_oid);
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

/* The table may have been given a key of another width since the function was routed. */
static bool
route_applies(const Route *route)
{
	const DistTable *table = dist_table_find(route->table);

	return table != NULL && table->keys[0].ncolumns == route->narguments;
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
	if (can_send_call(function) && route_find(function->fn_oid, &pending_route) &&
		route_applies(&pending_route))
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
