/*
 * shippable.c
 *	  Which expressions give the same result on another node.
 *
 * Every node of the expression must pass node_is_shippable() (rule 2 of docs/planner.md).  A part
 * that does not still does no harm if it has one value for the whole scan, as now() and
 * current_setting() do: that value is sent.  It is evaluated before the first row, so it must have
 * no effects, and the statement must not change it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "query/executor/executor.h"
#include "query/planner/internal.h"

/* A subquery waits for a row if it costs so much, and so many times a look at each of the rows. */
#define DEAR_SUBQUERY_COST 1000
#define DEAR_SUBQUERY_FACTOR 10

/* Where a part of an expression is to be evaluated. */
typedef struct Shipping
{
	const Distribution *dist;
	bool is_index_value;  /* PostgreSQL too may evaluate it once, when the scan starts */
	bool scan_is_certain; /* and that scan starts exactly once */
} Shipping;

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
		   !expression_returns_set(node) && value_is_shippable(node, true);
}

bool
is_argument(Node *node)
{
	/* A plan is sent as text, in which a constant is its bytes. */
	if (IsA(node, Const))
		return !((Const *) node)->constisnull && !type_is_portable(((Const *) node)->consttype);
	return has_one_value(node) && !is_shippable_as_written(node);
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

static const Fragment *
subplan_fragment(Plan *subplan)
{
	ExchangePath *path;

	/* Only the coordinator can run an InitPlan. */
	if (IsA(subplan, Material) && subplan->initPlan == NIL)
		subplan = subplan->lefttree;
	if (!plan_is(subplan, &exchange_methods) || subplan->initPlan != NIL)
		return NULL;
	path = ((PlannedExchange *) subplan)->path;
	return path->projects ? NULL : &path->fragment;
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
	return calls_unshippable_function(node) ||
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

/*
 * Whether an InitPlan costs more than fetching all rows of the statement's tables would.  If no row
 * needs its value, PostgreSQL is spared that cost, and so must we be.
 */
static bool
outweighs_statement(int plan_id)
{
	const PlannerInfo *root = planning.root;
	Cost cost = ((Plan *) list_nth(planning.global->subplans, plan_id - 1))->total_cost;
	double rows = 0;

	if (cost < DEAR_SUBQUERY_COST || root->simple_rel_array == NULL ||
		((PlannerInfo *) list_nth(planning.global->subroots, plan_id - 1))->parent_root != root)
		return false;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (rel != NULL && rel->rtekind != RTE_RELATION)
			return false;
		rows += rel != NULL ? rel->tuples : 0;
	}
	return cost > DEAR_SUBQUERY_FACTOR * rows * cpu_tuple_cost;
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
	if (plan_id != 0 && outweighs_statement(plan_id))
		return true;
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
