/*
 * rescans.c
 *	  Sparing an Exchange that runs for each outer row its round trip for each.
 *
 * This goes by the finished plan and hardly by estimates, since a nested loop does most harm where
 * PostgreSQL has expected a single row.  An inner side that is the same for all outer rows is kept.
 * For one that is not, the outer rows are read ahead, and the Exchange sends probes for them.
 */
#include "postgres.h"

#include "access/transam.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "query/executor/executor.h"
#include "query/planner/internal.h"

/* Keeping the few rows of a read by key would only stop its plan from being shared. */
#define MIN_KEPT_COST 50

/* What could be noticed if a plan made its rows earlier or less often than PostgreSQL asks. */
typedef struct Hazards
{
	bool is_volatile;
	bool may_fail_or_change; /* by an error, or by a SET between two fetches */
	bool may_run_long;		 /* for some values, whatever its estimated cost */
	bool has_exchange;
} Hazards;

/* A node that sets parameters from its outer rows, and runs another plan with them. */
typedef struct Driver
{
	PlannedStmt *statement;
	int varno;		/* by which its expressions refer to those rows */
	int read_ahead; /* the parameter that leads to them; -1 while no Exchange wants them */
	List *params;
	List *values; /* for those */
} Driver;

static void add_hazards(Plan *plan, Hazards *hazards);

static bool
uses_init_plan(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return init_plan_of((Param *) node) != 0;
	return expression_tree_walker(node, uses_init_plan, context);
}

/* The work of PostgreSQL's other functions is bounded by the size of their arguments. */
static bool
function_may_run_long(Oid function, void *context)
{
	return get_func_retset(function) ||
		   (function >= FirstNormalObjectId && may_run_queries(function));
}

static bool
may_run_long(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return (check_functions_in_node(node, function_may_run_long, NULL) && !is_argument(node)) ||
		   expression_tree_walker(node, may_run_long, context);
}

static bool
add_subplan_hazards(Node *node, Hazards *hazards)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
		add_hazards(planned_subplan((SubPlan *) node), hazards);
	return expression_tree_walker(node, add_subplan_hazards, hazards);
}

static Node *
add_expression_hazards(Node *node, void *context)
{
	Hazards *hazards = context;

	hazards->is_volatile |= contain_volatile_functions(node);
	hazards->may_fail_or_change |=
		can_fail(node) || contain_mutable_functions(node) || uses_init_plan(node, NULL);
	hazards->may_run_long |= may_run_long(node, NULL);
	(void) add_subplan_hazards(node, hazards);
	return node;
}

static void
add_hazards(Plan *plan, Hazards *hazards)
{
	ListCell *cell;

	/* These get their rows from a plan that is not in this tree. */
	if (IsA(plan, CteScan) || IsA(plan, WorkTableScan) || plan->initPlan != NIL)
		hazards->may_fail_or_change = true;
	if (IsA(plan, ForeignScan) || IsA(plan, TableFuncScan) || IsA(plan, SampleScan))
		hazards->is_volatile = true;
	hazards->has_exchange |= plan_is(plan, &exchange_methods);
	plan_mutate_expressions(plan, add_expression_hazards, hazards);
	foreach (cell, plan_inputs(plan))
		add_hazards(*(Plan **) lfirst(cell), hazards);
}

static Hazards
hazards_of(Plan *plan)
{
	Hazards hazards = {0};

	add_hazards(plan, &hazards);
	return hazards;
}

static void
keep_inner_rows(NestLoop *loop)
{
	Plan *inner = innerPlan(loop);
	Hazards hazards;

	if (loop->nestParams != NIL || !enable_material || ExecMaterializesOutput(nodeTag(inner)) ||
		inner->total_cost < MIN_KEPT_COST)
		return;
	hazards = hazards_of(inner);
	if (hazards.has_exchange && !hazards.is_volatile)
		plan_insert_above(&innerPlan(loop), (Plan *) makeNode(Material), OUTER_VAR);
}

/*
 * Beside a long run a round trip is nothing, and a probe that no row needs would be dear.  It might
 * even never end, if its row has the very values that a condition keeps from the subquery.
 */
static bool
may_send_probes(PlannedExchange *exchange)
{
	Hazards hazards;

	if (exchange->probes != NULL || exchange->path->fragment.dist->shuffled ||
		outerPlan(exchange)->total_cost > LONG_RUNNING_COST)
		return false;
	hazards = hazards_of(outerPlan(exchange));
	return !hazards.is_volatile && !hazards.may_run_long;
}

static void
plan_probes(Driver *driver, PlannedExchange *exchange)
{
	Bitmapset *used = bms_union(outerPlan(exchange)->extParam,
								pull_paramids((Expr *) exchange->scan.custom_exprs));
	PlannedProbes *probes = palloc0(sizeof(PlannedProbes));
	int id = -1;
	ListCell *param;
	ListCell *value;

	forboth (param, driver->params, value, driver->values)
	{
		Var *column = lfirst(value);

		if (!bms_is_member(lfirst_int(param), used))
			continue;
		if (!IsA(column, Var) || column->varno != driver->varno || column->varattno <= 0 ||
			!bms_is_member(lfirst_int(param), outerPlan(exchange)->extParam))
			return;
		probes->params = lappend_int(probes->params, lfirst_int(param));
		probes->columns = lappend_int(probes->columns, column->varattno);
	}

	/* Choosing a later row's partitions could run an InitPlan with its values, and keep the result.
	 */
	if (probes->params == NIL || !may_send_probes(exchange) ||
		uses_init_plan((Node *) exchange->scan.custom_exprs, NULL))
		return;
	while ((id = bms_next_member(exchange->scan.scan.plan.allParam, id)) >= 0)
	{
		if (!bms_is_member(id, used))
			probes->irrelevant_params = lappend_int(probes->irrelevant_params, id);
	}

	/* A parameter without a type is one that holds a pointer. */
	if (driver->read_ahead < 0)
	{
		driver->read_ahead = list_length(driver->statement->paramExecTypes);
		driver->statement->paramExecTypes =
			lappend_oid(driver->statement->paramExecTypes, InvalidOid);
	}
	probes->read_ahead = driver->read_ahead;
	exchange->probes = probes;
	if (!exchange->path->fragment.fallback_beats_probes)
		innerPlan(exchange) = NULL;
}

static void
find_probed_exchanges(Driver *driver, Plan *plan)
{
	ListCell *cell;

	foreach (cell, plan->initPlan)
		find_probed_exchanges(driver, planned_subplan(lfirst(cell)));
	if (plan_is(plan, &exchange_methods))
		plan_probes(driver, (PlannedExchange *) plan);
	else
		foreach (cell, plan_inputs(plan))
			find_probed_exchanges(driver, *(Plan **) lfirst(cell));
}

/* A subquery in a branch of CASE or COALESCE is left alone: the condition may spare long work. */
static bool
find_subqueries(Node *node, List **found)
{
	if (node == NULL || IsA(node, CaseExpr))
		return false;
	if (IsA(node, CoalesceExpr))
		return find_subqueries(linitial(((CoalesceExpr *) node)->args), found);
	if (IsA(node, SubPlan) && ((SubPlan *) node)->parParam != NIL)
		*found = lappend(*found, node);
	return expression_tree_walker(node, find_subqueries, found);
}

/*
 * An Exchange reads its rows ahead before it tests them.  So of its expressions, only those that
 * no policy's condition comes before may see them early.
 */
static List *
unrestricted_expressions(const Plan *plan)
{
	const PlannedExchange *exchange = (const PlannedExchange *) plan;

	if (plan_is(plan, &exchange_methods) && exchange->policy_quals > 0)
		return list_truncate(list_copy(plan->qual), exchange->policy_quals);
	return list_make2(plan->qual, plan->targetlist);
}

/*
 * Finds the Exchanges that can send probes for a node's outer rows, and returns the ReadAheadFields
 * that those need, or NIL.  Rows that can fail are read early only if all will be read anyway.
 */
static List *
plan_read_ahead(PlannedStmt *statement, Plan *plan, bool outer_is_read_to_end)
{
	Driver driver = {statement, plan_is(plan, &exchange_methods) ? INDEX_VAR : OUTER_VAR, -1};
	List *nest_params = IsA(plan, NestLoop) ? ((NestLoop *) plan)->nestParams : NIL;
	List *subqueries = NIL;
	Hazards hazards;
	ListCell *cell;

	if (!IsA(plan, NestLoop))
		(void) find_subqueries((Node *) unrestricted_expressions(plan), &subqueries);
	if (nest_params == NIL && subqueries == NIL)
		return NIL;
	hazards = hazards_of(outerPlan(plan));
	if (hazards.is_volatile || (hazards.may_fail_or_change && !outer_is_read_to_end))
		return NIL;

	foreach (cell, nest_params)
	{
		driver.params = lappend_int(driver.params, lfirst_node(NestLoopParam, cell)->paramno);
		driver.values = lappend(driver.values, lfirst_node(NestLoopParam, cell)->paramval);
	}
	if (nest_params != NIL)
		find_probed_exchanges(&driver, innerPlan(plan));
	foreach (cell, subqueries)
	{
		driver.params = lfirst_node(SubPlan, cell)->parParam;
		driver.values = lfirst_node(SubPlan, cell)->args;
		find_probed_exchanges(&driver, planned_subplan(lfirst(cell)));
	}
	if (driver.read_ahead < 0)
		return NIL;
	return list_make2(makeInteger(driver.read_ahead), makeBoolean(hazards.may_fail_or_change));
}

static void
read_outer_ahead(PlannedStmt *statement, Plan *plan, bool outer_is_read_to_end)
{
	List *fields = plan_read_ahead(statement, plan, outer_is_read_to_end);
	CustomScan *scan;

	if (fields == NIL)
		return;
	scan = makeNode(CustomScan);
	scan->methods = &read_ahead_methods;
	scan->custom_private = fields;
	scan->custom_scan_tlist = positional_target(outerPlan(plan)->targetlist, OUTER_VAR);
	plan_insert_above(&outerPlan(plan), (Plan *) scan, INDEX_VAR);
}

/* The inner nodes come first, since the parameters that they set change most often. */
static void
visit(PlannedStmt *statement, Plan *plan, bool read_to_end)
{
	ListCell *cell;

	if (plan_is(plan, &exchange_methods))
	{
		((PlannedExchange *) plan)->read_ahead = plan_read_ahead(statement, plan, read_to_end);
		return;
	}
	foreach (cell, plan_inputs(plan))
		visit(statement, *(Plan **) lfirst(cell),
			  input_is_read_to_end(plan, *(Plan **) lfirst(cell), read_to_end));

	if (IsA(plan, NestLoop))
		keep_inner_rows((NestLoop *) plan);

	/*
	 * Where its reader may stop early, a Result passes on what we would not: a LIMIT's bound to a
	 * sort, a merge join's mark, or a cursor's step back.  An Exchange takes none of those either.
	 */
	if (IsA(plan, NestLoop) || IsA(plan, Agg) ||
		(IsA(plan, Result) && outerPlan(plan) != NULL &&
		 (read_to_end || plan_is(outerPlan(plan), &exchange_methods))))
		read_outer_ahead(statement, plan, input_is_read_to_end(plan, outerPlan(plan), read_to_end));
}

/* Locks and effects would show what ran when. */
static bool
order_of_work_can_show(const PlannedStmt *statement)
{
	const StatementTraits *traits = &planning.traits;
	ListCell *cell;

	foreach (cell, statement->rowMarks)
	{
		if (RowMarkRequiresRowShareLock(lfirst_node(PlanRowMark, cell)->markType))
			return true;
	}
	return settings_may_change() || (traits->calls_random && session_is_seeded());
}

void
plan_rescans(PlannedStmt *statement)
{
	ListCell *cell;

	if (order_of_work_can_show(statement) || may_exchange_chain_keys(statement))
		return;
	foreach (cell, statement->subplans)
	{
		if (lfirst(cell) != NULL)
			visit(statement, lfirst(cell), false);
	}
	visit(statement, statement->planTree, !planning_cursor());
}
