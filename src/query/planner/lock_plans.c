/*
 * lock_plans.c
 *	  Where a finished plan may lock rows a batch at a time, ahead of ModifyTable or LockRows.
 *
 * For that their input is read early, which nothing must notice.  What runs on the nodes is ahead
 * of its reader anyway, so only the coordinator's part of the input counts.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "query/executor/executor.h"
#include "query/planner/internal.h"

/* A search for anything that could show when a plan's rows are made, among the statement's work. */
typedef struct Timing
{
	bool can_show;
	Bitmapset *visited; /* plan ids */
} Timing;

static void search_plan(Plan *plan, Timing *timing);

static void
search_subplan(int plan_id, Timing *timing)
{
	if (plan_id == 0 || bms_is_member(plan_id, timing->visited))
		return;
	timing->visited = bms_add_member(timing->visited, plan_id);
	search_plan(list_nth(planning.global->subplans, plan_id - 1), timing);
}

static bool
search_expression(Node *node, Timing *timing)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		search_subplan(init_plan_of((Param *) node), timing);
	else if (IsA(node, SubPlan))
		search_subplan(((SubPlan *) node)->plan_id, timing);
	timing->can_show |= may_change_within_statement(node);
	return expression_tree_walker(node, search_expression, timing);
}

static Node *
search_field(Node *node, void *timing)
{
	((Timing *) timing)->can_show |= contain_volatile_functions(node);
	(void) search_expression(node, timing);
	return node;
}

/* LockRows skips the rows that the statement has changed by then, and its locks have an order. */
static void
search_plan(Plan *plan, Timing *timing)
{
	ListCell *cell;

	if (plan == NULL)
		return;
	timing->can_show |= IsA(plan, ModifyTable) || IsA(plan, LockRows) || IsA(plan, ForeignScan) ||
						IsA(plan, TableFuncScan);
	if (IsA(plan, CteScan))
		search_subplan(((CteScan *) plan)->ctePlanId, timing);
	plan_mutate_expressions(plan, search_field, timing);
	foreach (cell, plan_is(plan, &exchange_methods) ? NIL : plan_inputs(plan))
		search_plan(*(Plan **) lfirst(cell), timing);
}

static bool
timing_can_show(Plan *plan)
{
	Timing timing = {0};

	search_plan(plan, &timing);
	return timing.can_show;
}

static void
complete_write_locks(ModifyTable *write, CustomScan *dispatch)
{
	ListCell *field = list_nth_cell(dispatch->custom_private, DISPATCH_LOCKS);
	List *locks = lfirst(field);
	Timing own = {0};

	if (locks == NIL)
		return;
	plan_mutate_expressions(&write->plan, search_field, &own);
	if ((own.can_show || boolVal(list_nth(locks, WRITE_LOCKS_AMID_CALLS))) &&
		timing_can_show(outerPlan(dispatch)))
		lfirst(field) = NIL;
	else
		lfirst(field) = lappend(list_copy(locks), list_copy(write->resultRelations));
}

/* The range table indexes of the tables whose rows are locked; NIL unless all are distributed. */
static List *
locked_tables(const PlannedStmt *statement, const LockRows *lock)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, lock->rowMarks)
	{
		const PlanRowMark *mark = lfirst(cell);

		if (mark->isParent || !RowMarkRequiresRowShareLock(mark->markType))
			continue;
		if (!relation_is_distributed(rt_fetch(mark->rti, statement->rtable)->relid))
			return NIL;
		tables = lappend(tables, makeInteger((int) mark->rti));
	}
	return tables;
}

/* "limit" is the number of its rows that are certain to be read, or NULL for all. */
static void
lock_rows_ahead(const PlannedStmt *statement, LockRows *lock, Node *limit)
{
	const StatementTraits *traits = &planning.traits;
	List *tables = locked_tables(statement, lock);
	CustomScan *scan;

	/* A function between the rows may take locks too, whose order with these must stay. */
	if (tables == NIL || may_exchange_chain_keys(statement) || traits->runs_volatile_user_code ||
		traits->waits_for_locks || traits->may_change_settings ||
		traits->unsearched_targets != NIL || timing_can_show(outerPlan(lock)))
		return;
	scan = makeNode(CustomScan);
	scan->methods = &lock_ahead_methods;
	scan->custom_private = tables;
	scan->custom_exprs = limit != NULL ? list_make1(copyObject(limit)) : NIL;
	scan->custom_scan_tlist = positional_target(outerPlan(lock)->targetlist, OUTER_VAR);
	plan_insert_above(&outerPlan(lock), (Plan *) scan, INDEX_VAR);
}

/* Whether its count is known at the start, and may be enough for a batch. */
static bool
has_plain_count(const Limit *limit)
{
	const Const *count = (const Const *) limit->limitCount;

	if (count != NULL && IsA(count, Const))
		return count->constisnull || DatumGetInt64(count->constvalue) > MIN_ORDERED_BATCH;
	return !contain_mutable_functions(limit->limitCount) && !contain_subplans(limit->limitCount) &&
		   pull_paramids((Expr *) limit->limitCount) == NULL;
}

static void
visit(const PlannedStmt *statement, Plan *plan, bool read_to_end)
{
	Plan *outer = outerPlan(plan);
	ListCell *cell;

	if (plan_is(plan, &exchange_methods))
		return;
	foreach (cell, plan_inputs(plan))
	{
		Plan *input = *(Plan **) lfirst(cell);

		visit(statement, input, input_is_read_to_end(plan, input, read_to_end));
	}

	if (IsA(plan, ModifyTable) && plan_is(outer, &dispatch_methods))
		complete_write_locks((ModifyTable *) plan, (CustomScan *) outer);
	else if (read_to_end && IsA(plan, LockRows))
		lock_rows_ahead(statement, (LockRows *) plan, NULL);
	else if (read_to_end && IsA(plan, Limit) && IsA(outer, LockRows) &&
			 has_plain_count((Limit *) plan))
		lock_rows_ahead(statement, (LockRows *) outer, ((Limit *) plan)->limitCount);
}

void
plan_locks(PlannedStmt *statement)
{
	ListCell *cell;

	if (statement->resultRelations == NIL && statement->rowMarks == NIL)
		return;
	foreach (cell, statement->subplans)
	{
		if (lfirst(cell) != NULL)
			visit(statement, lfirst(cell), false);
	}
	visit(statement, statement->planTree, !planning_cursor());
}
