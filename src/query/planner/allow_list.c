/*
 * allow_list.c
 *	  The functions, types and kinds of expression that mean the same on every node.
 *
 * This is rule 2 of docs/planner.md, for what one node of an expression names.  hidden_calls.c adds
 * what it reaches without naming it, and shippable.c judges whole expressions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/util/compat.h"
#include "query/planner/internal.h"

/* By prefix.  They depend on nothing but the settings that travel with a request. */
static const char *const stable_functions[] = {"anytextcat",
											   "array_in",
											   "array_out",
											   "array_to_json",
											   "array_to_string",
											   "cash_",
											   "concat",
											   "convert",
											   "enum_",
											   "json",
											   "money",
											   "multirange_",
											   "phraseto_tsquery",
											   "plainto_tsquery",
											   "quote_",
											   "range_",
											   "record_",
											   "row_to_json",
											   "textanycat",
											   "to_char",
											   "to_json",
											   "to_number",
											   "to_ts",
											   "ts_headline",
											   "ts_match",
											   "websearch_to_tsquery",
											   NULL};

/* By prefix.  They change nothing, and one node's result is as good as another's. */
static const char *const volatile_functions[] = {"clock_timestamp", "gen_random_uuid", "pg_sleep",
												 "random",			"uuidv",		   NULL};

/* By prefix.  They are called immutable, but may hash or look up an OID. */
static const char *const oid_functions[] = {"hash_", "hashenum", "satisfies_hash_partition", NULL};

/*
 * A seed starts one series of numbers, which cannot be shared out among the nodes.  So a session
 * that has set one calls random() on its own node from then on.  Planning a call of setseed() is
 * enough for that, as the same statement may go on to call random().
 */
static bool seeded;
static GucRealAssignHook stock_assign_seed;

bool
session_is_seeded(void)
{
	return seeded;
}

static bool
is_first_seeding(const Node *node)
{
	return !seeded && IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == F_SETSEED;
}

static Node *
note_seeding(Node *call)
{
	if (!seeded)
		ResetPlanCache();
	seeded = true;
	return call;
}

/* SET seed.  The extra value is zero if the setting is only being restored, which seeds nothing. */
static void
assign_seed(double value, void *extra)
{
	if (*(int *) extra != 0)
		(void) note_seeding(NULL);
	stock_assign_seed(value, extra);
}

void
random_seed_init(void)
{
	static const StockFunction function = {F_SETSEED, "setseed"};
	static const Redirection redirection = {&function, 1, is_first_seeding, note_seeding};
	int count;
	struct config_generic **settings = all_settings(&count);

	redirection_register(&redirection);
	for (int i = 0; i < count; i++)
	{
		if (strcmp(settings[i]->name, "seed") == 0)
		{
			stock_assign_seed = ((struct config_real *) settings[i])->assign_hook;
			((struct config_real *) settings[i])->assign_hook = assign_seed;
		}
	}
}

static bool
has_prefix_in(const char *name, const char *const *prefixes)
{
	for (; *prefixes != NULL; prefixes++)
	{
		if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
			return true;
	}
	return false;
}

static bool
is_time_type(Oid type)
{
	return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
		   type == TIMESTAMPTZOID || type == INTERVALOID;
}

static bool
is_time_function(Form_pg_proc function)
{
	bool found = function->pronargs > 0 && is_time_type(function->prorettype);

	for (int i = 0; i < function->pronargs; i++)
		found |= is_time_type(function->proargtypes.values[i]);
	return found && strncmp(NameStr(function->proname), "pg_", 3) != 0;
}

bool
is_random_function(Oid function)
{
	return function < FirstUnpinnedObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
		   strncmp(get_func_name(function), "random", strlen("random")) == 0;
}

static bool
is_our_function(Form_pg_proc function, const char *name)
{
	return strcmp(NameStr(function->proname), name) == 0 &&
		   strcmp(get_namespace_name(function->pronamespace), "colocate") == 0;
}

static bool
function_form_is_shippable(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);

	if (function->oid < FirstUnpinnedObjectId)
	{
		if (function->provolatile == PROVOLATILE_IMMUTABLE)
			return !has_prefix_in(name, oid_functions);
		if (function->provolatile == PROVOLATILE_VOLATILE)
			return has_prefix_in(name, volatile_functions) &&
				   !((session_is_seeded() || planning.traits.may_seed) &&
					 is_random_function(function->oid));
		return has_prefix_in(name, stable_functions) || is_time_function(function) ||
			   strcmp(name, "format") == 0;
	}

	/* Any other function may query tables, which only the coordinator can do. */
	if (function->provolatile == PROVOLATILE_IMMUTABLE)
		return object_is_shared(ProcedureRelationId, function->oid);
	return is_our_function(function, "node_name") || is_our_function(function, "session_xid") ||
		   is_our_function(function, "stored_xmin");
}

bool
function_is_shippable(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool shippable;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	shippable = function_form_is_shippable((Form_pg_proc) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return shippable;
}

static bool
function_is_unshippable(Oid function, void *context)
{
	return !function_is_shippable(function);
}

static bool
object_is_everywhere(Oid catalog, Oid object)
{
	return object < FirstUnpinnedObjectId || object_is_shared(catalog, object);
}

/* A reg* value is the OID of an object on one node, and is compared and sorted as that number. */
bool
type_holds_local_oids(Oid type)
{
	TupleDesc fields;
	bool found = false;

	switch (type)
	{
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGNAMESPACEOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGROLEOID:
		case REGTYPEOID:
			return true;
		default:
			break;
	}

	if (OidIsValid(get_element_type(type)))
		return type_holds_local_oids(get_element_type(type));
	if (get_typtype(type) == TYPTYPE_DOMAIN)
		return type_holds_local_oids(getBaseType(type));
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return false;

	fields = lookup_rowtype_tupdesc(type, -1);
	for (int i = 0; i < fields->natts && !found; i++)
		found = type_holds_local_oids(TupleDescAttr(fields, i)->atttypid);
	ReleaseTupleDesc(fields);
	return found;
}

static bool
operators_are_everywhere(List *operators)
{
	ListCell *cell;

	foreach (cell, operators)
	{
		if (!object_is_everywhere(OperatorRelationId, lfirst_oid(cell)))
			return false;
	}
	return true;
}

static bool
is_local_configuration(const Node *node)
{
	const Const *constant = (const Const *) node;

	return IsA(node, Const) && constant->consttype == REGCONFIGOID && !constant->constisnull &&
		   !object_is_everywhere(TSConfigRelationId, DatumGetObjectId(constant->constvalue));
}

/* Called by name, array_in() and its like take a type's OID, and record_send() returns some. */
static bool
is_bare_conversion(const FuncExpr *call)
{
	const char *suffix;

	if (call->funcid >= FirstUnpinnedObjectId || func_volatile(call->funcid) != PROVOLATILE_STABLE)
		return false;
	suffix = strrchr(get_func_name(call->funcid), '_');
	return suffix != NULL && (strcmp(suffix, "_in") == 0 || strcmp(suffix, "_send") == 0);
}

bool
is_structure(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_CaseWhen:
		case T_List:
		case T_MergeAction:
		case T_RangeTblFunction:
		case T_SortGroupClause:
		case T_TableSampleClause:
		case T_TargetEntry:
		case T_WithCheckOption:
			return true;
		default:
			return is_window_run_condition(node);
	}
}

bool
kind_is_allowed(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			if (is_bare_conversion((FuncExpr *) node))
				return false;
			break;
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_OpExpr:
			if (!object_is_everywhere(OperatorRelationId, ((OpExpr *) node)->opno))
				return false;
			break;
		case T_RowCompareExpr:
			if (!operators_are_everywhere(((RowCompareExpr *) node)->opnos))
				return false;
			break;
		case T_ScalarArrayOpExpr:
			if (!object_is_everywhere(OperatorRelationId, ((ScalarArrayOpExpr *) node)->opno))
				return false;
			break;
		case T_Param:
			if (((Param *) node)->paramkind == PARAM_MULTIEXPR)
				return false;
			break;
		case T_Aggref:
		case T_AlternativeSubPlan:
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceToDomainValue:
		case T_CoerceViaIO:
		case T_Const:
		case T_FieldSelect:
		case T_FieldStore:
		case T_GroupingFunc:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_PlaceHolderVar:
		case T_RelabelType:
		case T_RowExpr:
		case T_SubPlan:
		case T_SubscriptingRef:
		case T_Var:
		case T_WindowFunc:
			break;
		default:
			return false;
	}
	return true;
}

/* A text search configuration can be passed to a function, if it is a constant or an argument. */
bool
value_is_allowed(Node *node, bool only_passed)
{
	Oid type = exprType(node);

	return object_is_everywhere(TypeRelationId, type) &&
		   (!type_holds_local_oids(type) || (only_passed && type == REGCONFIGOID)) &&
		   !is_local_configuration(node) &&
		   object_is_everywhere(CollationRelationId, exprCollation(node));
}

bool
calls_unshippable_function(Node *node)
{
	return check_functions_in_node(node, function_is_unshippable, NULL);
}
