/*
 * planning.c
 *	  What is known of the statement being planned.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "planner/planning.h"

Planning planning;

void
note_remote_plan(PlannerInfo *root)
{
	if (planning.global != NULL)
		return;
	while (root->parent_root != NULL)
		root = root->parent_root;
	planning.global = root->glob;
	planning.root = root;
	survey_statement(root);
}

bool
planning_cursor(void)
{
	return (planning.cursor_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL)) != 0;
}

bool
is_correlated(const PlannerInfo *root)
{
	for (root = root->parent_root; root != NULL; root = root->parent_root)
	{
		if (root->plan_params != NIL)
			return true;
	}
	return false;
}

bool
has_runtime_param(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return IsA(node, SubPlan) || expression_tree_walker(node, has_runtime_param, context);
}

Plan *
planned_subplan(const SubPlan *subplan)
{
	return list_nth(planning.global->subplans, subplan->plan_id - 1);
}

int
init_plan_of(const Param *param)
{
	ListCell *subquery;
	ListCell *cell;

	foreach (subquery, param->paramkind == PARAM_EXEC ? planning.global->subroots : NIL)
	{
		PlannerInfo *parent = ((PlannerInfo *) lfirst(subquery))->parent_root;

		foreach (cell, parent != NULL ? parent->init_plans : NIL)
		{
			if (list_member_int(((SubPlan *) lfirst(cell))->setParam, param->paramid))
				return ((SubPlan *) lfirst(cell))->plan_id;
		}
	}
	return 0;
}
