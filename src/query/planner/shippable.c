/*
 * shippable.c
 *	  Which expressions give the same result on another node.
 *
 * This is an allow-list (rule 2 of docs/planner.md).  A part that is not on it
 * still does no harm if it has one value for the whole scan, as now() and
 * current_setting() do: that value is sent.  It is evaluated before the first
 * row, so it must have no effects, and the statement must not change it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "query/executor/executor.h"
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

/* Where a part of an expression is to be evaluated. */
typedef struct Shipping
{
	const Distribution *dist;
	bool is_index_value;  /* PostgreSQL too may evaluate it once, when the scan starts */
	bool scan_is_certain; /* and that scan starts exactly once */
} Shipping;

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
static bool
holds_local_oids(Oid type)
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
		return holds_local_oids(get_element_type(type));
	if (get_typtype(type) == TYPTYPE_DOMAIN)
		return holds_local_oids(getBaseType(type));
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return false;

	fields = lookup_rowtype_tupdesc(type, -1);
	for (int i = 0; i < fields->natts && !found; i++)
		found = holds_local_oids(TupleDescAttr(fields, i)->atttypid);
	ReleaseTupleDesc(fields);
	return found;
}

/* Sorts, groupings and joins are not expressions, and are judged by the types of their keys. */
static bool
is_comparable_on_nodes(Oid type)
{
	ListCell *cell;

	foreach (cell, planning.traits.unsortable_types)
	{
		if (IsBinaryCoercible(type, lfirst_oid(cell)))
			return false;
	}
	return hidden_calls_of_comparing(type) == HIDDEN_SHIPPABLE;
}

/* A text search configuration can be passed to a function, if it is a constant or an argument. */
static bool
type_is_shippable(Oid type, bool only_passed)
{
	return object_is_everywhere(TypeRelationId, type) && is_comparable_on_nodes(type) &&
		   (!holds_local_oids(type) || (only_passed && type == REGCONFIGOID));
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

/* Parts of expressions that have no value of their own. */
static bool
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

/* One node of an expression, leaving aside its operands. */
static bool
node_is_shippable(Node *node)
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
			return is_structure(node);
	}
	return type_is_shippable(exprType(node), IsA(node, Const)) && !is_local_configuration(node) &&
		   object_is_everywhere(CollationRelationId, exprCollation(node)) &&
		   !check_functions_in_node(node, function_is_unshippable, NULL) &&
		   hidden_calls_of_node(node) == HIDDEN_SHIPPABLE;
}

static bool
has_unshippable_node(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return !node_is_shippable(node) || expression_tree_walker(node, has_unshippable_node, context);
}

bool
is_shippable_as_written(Node *node)
{
	return !has_unshippable_node(node, NULL);
}

static bool
depends_on_row(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Aggref:
		case T_AlternativeSubPlan:
		case T_CaseTestExpr:
		case T_CurrentOfExpr:
		case T_GroupingFunc:
		case T_PlaceHolderVar:
		case T_SubLink:
		case T_SubPlan:
		case T_Var:
		case T_WindowFunc:
			return true;
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		default:
			return is_merge_action_function(node) || is_returning_old_or_new(node) ||
				   expression_tree_walker(node, depends_on_row, context);
	}
}

static bool
has_one_value(Node *node)
{
	return !is_structure(node) && !depends_on_row(node, NULL) &&
		   !contain_volatile_functions(node) && !has_hidden_volatile_call(node, NULL) &&
		   !expression_returns_set(node) && !is_local_configuration(node) &&
		   type_is_shippable(exprType(node), true) &&
		   object_is_everywhere(CollationRelationId, exprCollation(node));
}

bool
is_argument(Node *node)
{
	/* A plan is sent as text, in which a constant is its bytes. */
	if (IsA(node, Const))
		return !((Const *) node)->constisnull && !type_is_portable(((Const *) node)->consttype);
	return has_one_value(node) && has_unshippable_node(node, NULL);
}

/* What a subquery's confining key is in terms of the row that it is evaluated for. */
static Node *
substitute_arguments(Node *node, SubPlan *subplan)
{
	ListCell *param;
	ListCell *argument;

	if (node == NULL)
		return NULL;
	forboth (param, subplan->parParam, argument, subplan->args)
	{
		if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC &&
			((Param *) node)->paramid == lfirst_int(param))
			return lfirst(argument);
	}
	return expression_tree_mutator(node, substitute_arguments, subplan);
}

/*
 * Rule 6.  (SELECT v FROM e WHERE e.k = d.k) finds all its rows in the partition of d's row.  An
 * uncorrelated subquery on r runs on each node, where "v IN (SELECT v FROM r LIMIT 1)" could
 * differ.
 */
static bool
subplan_is_shippable(SubPlan *subplan, const Distribution *dist)
{
	const Fragment *fragment = subplan_fragment(planned_subplan(subplan));
	const Distribution *inside = fragment != NULL ? fragment->dist : NULL;

	if (inside == NULL || inside->shuffled || subplan->subLinkType == MULTIEXPR_SUBLINK)
		return false;
	if (inside->zone == NULL)
		return !fragment->unrepeatable || (subplan->parParam != NIL && dist->zone != NULL);
	if (inside->confining_key == NULL)
		return inside->zone->npartitions == 1 && dist->zone != NULL &&
			   dist->zone->id == inside->zone->id;
	return distribution_holds_key(
		dist, inside->zone, inside->confining_key->key,
		(List *) substitute_arguments((Node *) inside->confining_key->fixed, subplan), false);
}

static bool is_unshippable(Node *node, Shipping *shipping);

/* PostgreSQL would choose between them by cost later, knowing nothing of the network. */
static bool
choose_alternative(AlternativeSubPlan *choice, Shipping *shipping)
{
	List *shippable = NIL;
	ListCell *cell;

	foreach (cell, choice->subplans)
	{
		if (!is_unshippable(lfirst(cell), shipping))
			shippable = lappend(shippable, lfirst(cell));
	}
	if (shippable != NIL)
		choice->subplans = shippable;
	return shippable != NIL;
}

/*
 * Arguments are evaluated before the first row, even in a CASE branch that no row takes.  That
 * branch's condition may be what ends a recursion, or spares long work.  Calls like now() are safe.
 */
static bool
has_fallible_argument(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return init_plan_of((Param *) node) != 0;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid < FirstUnpinnedObjectId &&
		((FuncExpr *) node)->args == NIL)
		return false;
	return check_functions_in_node(node, function_is_unshippable, NULL) ||
		   expression_tree_walker(node, has_fallible_argument, context);
}

/* The operands that PostgreSQL promises to evaluate only if they are needed. */
static List *
guarded_operands(Node *node)
{
	if (IsA(node, CoalesceExpr))
		return list_copy_tail(((CoalesceExpr *) node)->args, 1);
	if (IsA(node, CaseExpr))
	{
		CaseExpr *choice = (CaseExpr *) node;
		List *operands = list_make1(choice->defresult);
		ListCell *cell;

		/* A walker cannot start at a CaseWhen. */
		foreach (cell, choice->args)
		{
			CaseWhen *branch = lfirst_node(CaseWhen, cell);

			if (foreach_current_index(cell) > 0)
				operands = lappend(operands, branch->expr);
			operands = lappend(operands, branch->result);
		}
		return operands;
	}
	return NIL;
}

/* A function scan learns the columns of a record from the function, which an argument hides. */
static bool
scans_record_argument(Node *node)
{
	Node *call = IsA(node, RangeTblFunction) ? ((RangeTblFunction *) node)->funcexpr : NULL;

	return call != NULL && exprType(call) == RECORDOID && is_argument(call);
}

/* One node of an expression that must be evaluated just when PostgreSQL would. */
static bool
must_wait_for_row(Node *node, const Shipping *shipping)
{
	int plan_id = IsA(node, Param) ? init_plan_of((Param *) node) : 0;

	if (plan_id != 0 && !shipping->scan_is_certain && subplan_has_effects(plan_id))
		return true;
	if (shipping->is_index_value)
		return false;
	if (IsA(node, SubPlan))
		plan_id = ((SubPlan *) node)->plan_id;
	return plan_id != 0 ? subplan_may_change_within_statement(plan_id)
						: may_change_within_statement(node);
}

static bool
has_part_that_must_wait(Node *node, Shipping *shipping)
{
	if (node == NULL)
		return false;
	return must_wait_for_row(node, shipping) ||
		   expression_tree_walker(node, has_part_that_must_wait, shipping);
}

static bool
is_unshippable(Node *node, Shipping *shipping)
{
	if (node == NULL)
		return false;
	if (IsA(node, RestrictInfo))
		return is_unshippable((Node *) ((RestrictInfo *) node)->clause, shipping);
	if (IsA(node, AlternativeSubPlan))
		return !choose_alternative((AlternativeSubPlan *) node, shipping);
	if (IsA(node, SubPlan) && !subplan_is_shippable((SubPlan *) node, shipping->dist))
		return true;
	if (must_wait_for_row(node, shipping))
		return true;
	if (node_is_shippable(node) && !scans_record_argument(node) &&
		!has_fallible_argument((Node *) guarded_operands(node), NULL) &&
		!expression_tree_walker(node, is_unshippable, shipping))
		return false;
	return !has_one_value(node) || has_part_that_must_wait(node, shipping);
}

bool
is_shippable(Node *node, const Distribution *dist)
{
	return !is_unshippable(node, &(Shipping){dist});
}

static bool
has_index_for(const RelOptInfo *rel, Node *column, Oid opno)
{
	ListCell *cell;

	if (IsA(column, Var) && ((Var *) column)->varattno == SelfItemPointerAttributeNumber)
		return opno == TIDEqualOperator;
	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		for (int i = 0; i < index->nkeycolumns && (index->indpred == NIL || index->predOK); i++)
		{
			if (match_index_to_operand(column, i, index) &&
				op_in_opfamily(opno, index->opfamily[i]))
				return true;
		}
	}
	return false;
}

bool
is_index_condition(const RelOptInfo *rel, const RestrictInfo *condition)
{
	ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) condition->clause;
	OpExpr *test = (OpExpr *) condition->clause;

	if (contain_volatile_functions((Node *) condition->clause))
		return false;
	if (IsA(any, ScalarArrayOpExpr))
		return any->useOr && !contain_var_clause(lsecond(any->args)) &&
			   has_index_for(rel, linitial(any->args), any->opno);
	if (!IsA(test, OpExpr) || list_length(test->args) != 2)
		return false;
	return (bms_is_empty(condition->right_relids) &&
			has_index_for(rel, linitial(test->args), test->opno)) ||
		   (bms_is_empty(condition->left_relids) &&
			has_index_for(rel, lsecond(test->args), get_commutator(test->opno)));
}

bool
is_shippable_to_index(PlannerInfo *root, const RelOptInfo *rel, const RestrictInfo *condition)
{
	Shipping shipping = {&distribution_everywhere, true};

	shipping.scan_is_certain =
		!root->hasPseudoConstantQuals && root->join_info_list == NIL && !is_correlated(root);
	return is_index_condition(rel, condition) &&
		   !is_unshippable((Node *) condition->clause, &shipping);
}

static bool
is_node_name(Oid function, void *context)
{
	return function >= FirstNormalObjectId && get_func_nargs(function) == 0 &&
		   func_volatile(function) == PROVOLATILE_STABLE && function_is_shippable(function);
}

/* colocate.node_name() is meant to run on the row's node, and a subquery is cheaper there. */
static bool
belongs_on_node(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		   check_functions_in_node(node, is_node_name, NULL) ||
		   expression_tree_walker(node, belongs_on_node, context);
}

bool
may_compute_ahead(List *expressions)
{
	return !can_fail_for_some_rows((Node *) expressions) ||
		   belongs_on_node((Node *) expressions, NULL);
}
