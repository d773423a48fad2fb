/*
 * early_value.c
 *	  Evaluating an expression before it is known whether any row needs it.
 *
 * A fragment's arguments, and the key values that choose its partitions, are
 * wanted before the first row is read.  PostgreSQL would evaluate them only for
 * a row that gets that far, so an error must be kept until then.
 *
 * An error can be survived only by rolling back a subtransaction, and leaves the
 * executor in which it was raised unusable.  So what can fail is evaluated in a
 * subtransaction, by an executor of its own that has copies of the subplans.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_type.h"
#include "executor/nodeSubplan.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/catcache.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"
#include "storage/shell/shell.h"

typedef struct Attempt
{
	PlanState *node;
	List *expressions; /* ExprStates */
	List *results;	   /* their EarlyValues */
	List *wanted;	   /* the ids of their parameters whose InitPlans have yet to run */
	bool is_dry_run;   /* it only finds out whether there will be an error */
} Attempt;

/* By prefix.  They are common in conditions, and not marked leakproof. */
static const char *const harmless_functions[] = {
	"btrim", "cardinality", "char_length", "jsonb_extract_path", "jsonb_object_field",
	"lower", "textcat",		"upper"};

/* Others of the same names can fail. */
static const Oid harmless_overloads[] = {F_DATE_TIMESTAMP, F_DATE_TIMESTAMPTZ, F_LENGTH_TEXT,
										 F_NUMERIC_INT4, F_NUMERIC_INT8};

static bool
function_can_fail(Oid function, void *context)
{
	const char *name;

	if (get_func_leakproof(function))
		return false;
	for (size_t i = 0; i < lengthof(harmless_overloads); i++)
	{
		if (function == harmless_overloads[i])
			return false;
	}
	if (function >= FirstUnpinnedObjectId)
		return true;
	name = get_func_name(function);
	for (size_t i = 0; i < lengthof(harmless_functions); i++)
	{
		if (strncmp(name, harmless_functions[i], strlen(harmless_functions[i])) == 0)
			return false;
	}
	return get_func_nargs(function) > 0;
}

/* Few of PostgreSQL's tests are marked leakproof, but only a bad pattern makes one fail. */
static bool
is_harmless_test(Oid operator, List * operands)
{
	return operator<FirstUnpinnedObjectId && get_op_rettype(operator) == BOOLOID &&
		   (IsA(llast(operands), Const) || strchr(get_opname(operator), '~') == NULL);
}

/* Dividing by zero fails, and so does dividing the least integer by -1. */
static bool
is_harmless_division(const OpExpr *call)
{
	const Const *divisor = llast(call->args);

	return call->opno < FirstUnpinnedObjectId && IsA(divisor, Const) &&
		   divisor->consttype == INT4OID && DatumGetInt32(divisor->constvalue) > 0 &&
		   (strcmp(get_opname(call->opno), "/") == 0 || strcmp(get_opname(call->opno), "%") == 0);
}

static bool
is_same_for_all_rows(Node *node)
{
	return !contain_var_clause(node) && !contain_aggs_of_level(node, 0) &&
		   !contain_windowfuncs(node) && !contain_volatile_functions(node);
}

/* An index that finds nearest neighbours by it computes it for rows that it never returns. */
static bool
is_distance(Oid operator)
{
	CatCList *uses = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(operator));
	bool found = false;

	for (int i = 0; i < uses->n_members; i++)
		found |= ((Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple))->amoppurpose == AMOP_ORDER;
	ReleaseSysCacheList(uses);
	return found;
}

static bool
has_fallible_node(Node *node, bool *only_by_row)
{
	if (node == NULL)
		return false;
	if (*only_by_row && is_same_for_all_rows(node))
		return false;
	if (*only_by_row &&
		(IsA(node, CaseExpr) || IsA(node, CoalesceExpr) || IsA(node, ArrayCoerceExpr)))
		return can_fail(node);
	if (*only_by_row && IsA(node, OpExpr) && is_distance(((OpExpr *) node)->opno))
		return has_fallible_node((Node *) ((OpExpr *) node)->args, only_by_row);
	switch (nodeTag(node))
	{
		case T_CoerceViaIO:
			if (exprType(node) != TEXTOID ||
				exprType((Node *) ((CoerceViaIO *) node)->arg) >= FirstUnpinnedObjectId)
				return true;
			break;
		case T_DistinctExpr:
		case T_OpExpr:
			if (!is_harmless_test(((OpExpr *) node)->opno, ((OpExpr *) node)->args) &&
				!is_harmless_division((OpExpr *) node) &&
				check_functions_in_node(node, function_can_fail, NULL))
				return true;
			break;
		case T_ScalarArrayOpExpr:
			if (!is_harmless_test(((ScalarArrayOpExpr *) node)->opno,
								  ((ScalarArrayOpExpr *) node)->args))
				return true;
			break;
		case T_FuncExpr:
			if (function_can_fail(((FuncExpr *) node)->funcid, NULL))
				return true;
			break;
		case T_ArrayExpr:
			if (((ArrayExpr *) node)->multidims)
				return true;
			break;
		case T_ArrayCoerceExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_FieldSelect:
		case T_List:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_Param:
		case T_PlaceHolderVar:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_TargetEntry:
		case T_Var:
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, has_fallible_node, only_by_row);
}

bool
can_fail(Node *expression)
{
	return has_fallible_node(expression, &(bool){false});
}

bool
can_fail_for_some_rows(Node *expression)
{
	return has_fallible_node(expression, &(bool){true});
}

static Datum
copy_value(Datum value, bool isnull, Oid type)
{
	int16 length;
	bool by_value;

	if (isnull)
		return (Datum) 0;
	get_typlenbyval(type, &length, &by_value);
	return datumCopy(value, by_value, length);
}

static void
evaluate_in_place(ExprState *expression, PlanState *node, EarlyValue *result)
{
	Datum value = ExecEvalExprSwitchContext(expression, node->ps_ExprContext, &result->isnull);

	result->value = copy_value(value, result->isnull, exprType((Node *) expression->expr));
}

static ParamExecData *
param_of(const PlanState *node, int id)
{
	return &node->ps_ExprContext->ecxt_param_exec_vals[id];
}

/* A subtransaction's work is thrown away, or done again, so these must not be part of it. */
static bool
has_effects(const PlanState *node, int plan_id)
{
	return plan_is(node->plan, &exchange_methods) &&
		   list_member_int(plan_field(node->plan, EXCHANGE_SUBPLANS_WITH_EFFECTS), plan_id);
}

static bool
reads_cte(PlanState *state, void *context)
{
	return IsA(state, CteScanState) || planstate_tree_walker(state, reads_cte, context);
}

/*
 * Whether it reads the work table of a recursive CTE, which in another executor would be empty.
 * PostgreSQL passes that table in a parameter without a type.
 */
static bool
reads_work_table(const PlanState *subplan)
{
	int id = -1;

	while ((id = bms_next_member(subplan->plan->extParam, id)) >= 0)
	{
		if (!OidIsValid(list_nth_oid(subplan->state->es_plannedstmt->paramExecTypes, id)))
			return true;
	}
	return false;
}

/*
 * Notes the InitPlans that the expression needs and that have yet to run.  One with effects is run
 * at once, by the statement's own executor: the planner leaves it here only where PostgreSQL too
 * may run it before the first row.  One that reads a CTE must get the same rows as the CTE's other
 * readers, so the attempt is only a dry run, after which the statement's executor runs it again.
 */
static bool
find_init_plans(Node *node, Attempt *attempt)
{
	SubPlanState *pending;

	if (node == NULL)
		return false;
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXEC)
		return expression_tree_walker(node, find_init_plans, attempt);

	pending = param_of(attempt->node, ((Param *) node)->paramid)->execPlan;
	if (pending != NULL && (has_effects(attempt->node, pending->subplan->plan_id) ||
							reads_work_table(pending->planstate)))
		ExecSetParamPlan(pending, attempt->node->ps_ExprContext);
	else if (pending != NULL)
	{
		attempt->wanted = lappend_int(attempt->wanted, ((Param *) node)->paramid);
		attempt->is_dry_run |= reads_cte(pending->planstate, NULL);
	}
	return false;
}

/* It has the statement's snapshot and parameters, and shares nothing that holds a resource. */
static EState *
executor_create(const PlanState *node)
{
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "early value", ALLOCSET_DEFAULT_SIZES);
	EState *estate = MemoryContextAlloc(context, sizeof(EState));

	*estate = *node->state;
	estate->es_query_cxt = context;
	estate->es_relations =
		MemoryContextAllocZero(context, estate->es_range_table_size * sizeof(Relation));
	estate->es_param_exec_vals = MemoryContextAllocZero(
		context, list_length(estate->es_plannedstmt->paramExecTypes) * sizeof(ParamExecData));
	estate->es_tupleTable = NIL;
	estate->es_exprcontexts = NIL;
	estate->es_subplanstates = NIL;
	estate->es_per_tuple_exprcontext = NULL;
	estate->es_partition_directory = NULL;
	estate->es_jit = NULL;
	return estate;
}

/*
 * Gives the new executor the parameters that are set, and returns the InitPlans that it may run.  A
 * parameter without a type points into the old executor, and is not copied.
 */
static List *
executor_adopt(EState *estate, const Attempt *attempt)
{
	List *init_plans = NIL;
	ListCell *cell;

	foreach (cell, estate->es_plannedstmt->paramExecTypes)
	{
		const ParamExecData *param = param_of(attempt->node, foreach_current_index(cell));
		const SubPlanState *pending = param->execPlan;

		if (pending == NULL && OidIsValid(lfirst_oid(cell)))
			estate->es_param_exec_vals[foreach_current_index(cell)] = *param;
		else if (pending != NULL && !has_effects(attempt->node, pending->subplan->plan_id))
			init_plans = list_append_unique_ptr(init_plans, pending->subplan);
	}
	if (attempt->wanted == NIL)
		return NIL;

	repeat_initial_pruning(estate);
	foreach (cell, estate->es_plannedstmt->subplans)
	{
		int id = foreach_current_index(cell) + 1;
		int flags = bms_is_member(id, estate->es_plannedstmt->rewindPlanIDs) ? EXEC_FLAG_REWIND : 0;
		PlanState *subplan =
			has_effects(attempt->node, id) ? NULL : ExecInitNode(lfirst(cell), estate, flags);

		estate->es_subplanstates = lappend(estate->es_subplanstates, subplan);
	}
	return init_plans;
}

/* The statement's own executor need not run an InitPlan again. */
static void
keep_init_plan_results(const Attempt *attempt, const EState *estate)
{
	MemoryContext caller = MemoryContextSwitchTo(attempt->node->state->es_query_cxt);
	ListCell *cell;

	foreach (cell, attempt->wanted)
	{
		const ParamExecData *result = &estate->es_param_exec_vals[lfirst_int(cell)];
		ParamExecData *param = param_of(attempt->node, lfirst_int(cell));
		SubPlanState *subplan = param->execPlan;
		Oid type = list_nth_oid(estate->es_plannedstmt->paramExecTypes, lfirst_int(cell));

		if (subplan == NULL || result->execPlan != NULL)
			continue;
		*param = *result;
		param->value = copy_value(result->value, result->isnull, type);

		/* In a correlated subquery, each value replaces the last. */
		if (list_length(subplan->subplan->setParam) == 1 && !get_typbyval(type))
		{
			if (DatumGetPointer(subplan->curArray) != NULL)
				pfree(DatumGetPointer(subplan->curArray));
			subplan->curArray = param->value;
		}
	}
	MemoryContextSwitchTo(caller);
}

static bool
collect_nodes(PlanState *state, List **nodes)
{
	*nodes = list_append_unique_ptr(*nodes, state);
	return planstate_tree_walker(state, collect_nodes, nodes);
}

static List *
subplan_nodes(const EState *estate)
{
	List *nodes = NIL;
	ListCell *cell;

	foreach (cell, estate->es_subplanstates)
	{
		if (lfirst(cell) != NULL)
			(void) collect_nodes(lfirst(cell), &nodes);
	}
	return nodes;
}

/* EXPLAIN and the statistics look for them in the statement's own executor. */
static void
keep_counts(const Attempt *attempt, const EState *estate)
{
	List *originals = subplan_nodes(attempt->node->state);
	ListCell *cell;
	ListCell *other;

	foreach (cell, subplan_nodes(estate))
	{
		PlanState *copy = lfirst(cell);

		foreach (other, originals)
		{
			PlanState *original = lfirst(other);

			if (original->plan != copy->plan)
				continue;
			if (original->instrument != NULL && copy->instrument != NULL)
			{
				InstrEndLoop(copy->instrument);
				InstrAggNode(original->instrument, copy->instrument);
			}
			if (plan_is(copy->plan, &exchange_methods))
				exchange_add_totals((ExchangeState *) original, (ExchangeState *) copy);
		}
	}
}

static bool
run_attempt(void *arg)
{
	Attempt *attempt = arg;
	EState *estate = executor_create(attempt->node);
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Result *plan = makeNode(Result);
	PlanState *top;
	ListCell *cell;
	ListCell *result;

	plan->plan.initPlan = executor_adopt(estate, attempt);
	top = ExecInitNode(&plan->plan, estate, 0);
	forboth (cell, attempt->expressions, result, attempt->results)
	{
		ExprState *expression = ExecInitExpr(((ExprState *) lfirst(cell))->expr, top);

		MemoryContextSwitchTo(caller);
		evaluate_in_place(expression, top, lfirst(result));
		MemoryContextSwitchTo(estate->es_query_cxt);
	}
	if (!attempt->is_dry_run)
		keep_init_plan_results(attempt, estate);

	ExecEndNode(top);
	foreach (cell, estate->es_subplanstates)
		ExecEndNode(lfirst(cell));
	if (attempt->wanted != NIL && !attempt->is_dry_run)
		keep_counts(attempt, estate);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseRangeTableRelations(estate);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	return true;
}

/* An index scan evaluates what it searches for as it starts, so there an error need not wait. */
static bool
starts_by_searching_for(const Plan *plan, const Expr *value)
{
	List *conditions = NIL;
	ListCell *cell;

	if (plan == NULL)
		return false;
	if (IsA(plan, BitmapHeapScan) || plan_is(plan, &partition_loop_methods))
		return starts_by_searching_for(outerPlan(plan), value);
	if (IsA(plan, IndexScan))
		conditions = ((const IndexScan *) plan)->indexqual;
	else if (IsA(plan, IndexOnlyScan))
		conditions = ((const IndexOnlyScan *) plan)->indexqual;
	else if (IsA(plan, BitmapIndexScan))
		conditions = ((const BitmapIndexScan *) plan)->indexqual;
	foreach (cell, conditions)
	{
		if (IsA(lfirst(cell), OpExpr) && equal(llast(((OpExpr *) lfirst(cell))->args), value))
			return true;
	}
	return false;
}

/* A scan for a later outer row may never start. */
static bool
scan_is_about_to_start(const PlanState *node)
{
	return !plan_is(node->plan, &exchange_methods) ||
		   (((const ExchangeState *) node)->flags & EXCHANGE_GUESSING) == 0;
}

/* A parallel operation allows no subtransaction. */
static void
add_or_evaluate(Attempt *attempt, ExprState *expression, EarlyValue *result)
{
	int known = list_length(attempt->wanted);

	(void) find_init_plans((Node *) expression->expr, attempt);
	if ((list_length(attempt->wanted) == known &&
		 (!can_fail((Node *) expression->expr) ||
		  (scan_is_about_to_start(attempt->node) &&
		   starts_by_searching_for(outerPlan(attempt->node->plan), expression->expr)))) ||
		IsInParallelMode())
		evaluate_in_place(expression, attempt->node, result);
	else
	{
		attempt->expressions = lappend(attempt->expressions, expression);
		attempt->results = lappend(attempt->results, result);
	}
}

EarlyValue *
evaluate_early(List *expressions, PlanState *node)
{
	EarlyValue *results = palloc0(sizeof(EarlyValue) * list_length(expressions));
	Attempt attempt = {node};
	ErrorData *error;
	ListCell *cell;
	ListCell *result;

	foreach (cell, expressions)
		add_or_evaluate(&attempt, lfirst(cell), &results[foreach_current_index(cell)]);
	if (attempt.expressions == NIL)
		return results;

	/* One subtransaction usually does for all. If it fails, each is tried alone to find which. */
	error = run_deferring_error(run_attempt, &attempt);
	forboth (cell, attempt.expressions, result, attempt.results)
	{
		EarlyValue *value = lfirst(result);

		if (error == NULL && attempt.is_dry_run)
			evaluate_in_place(lfirst(cell), node, value);
		else if (error != NULL && list_length(attempt.expressions) > 1)
			*value = *evaluate_early(list_make1(lfirst(cell)), node);
		else if (error != NULL)
			*value = (EarlyValue){.isnull = true, .error = error};
	}
	return results;
}
