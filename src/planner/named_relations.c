/*
 * named_relations.c
 *	  Lets an Exchange be explained after a run that did not expect that.
 *
 * Before it shows a plan, EXPLAIN names the relations that it finds in the
 * executor's nodes.  Those beneath an Exchange may not exist by then, so the
 * Exchange lists them as its own.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "executor/plan_nodes.h"
#include "executor/plan_tree.h"
#include "planner/named_relations.h"

typedef struct NamedRelations
{
	const PlannedStmt *statement;
	Bitmapset *relids;
} NamedRelations;

static void add_named_relations(Plan *plan, NamedRelations *named);

static bool
add_subplans(Node *node, NamedRelations *named)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
		add_named_relations(list_nth(named->statement->subplans, ((SubPlan *) node)->plan_id - 1),
							named);
	return expression_tree_walker(node, add_subplans, named);
}

static Node *
add_subplans_of_field(Node *node, void *named)
{
	(void) add_subplans(node, named);
	return node;
}

static void
add_named_relations(Plan *plan, NamedRelations *named)
{
	Bitmapset *relids = NULL;
	ListCell *cell;

	if (plan_scanned_relation(plan) != 0)
		relids = bms_make_singleton(plan_scanned_relation(plan));
	else if (IsA(plan, ModifyTable))
		relids = bms_make_singleton(((ModifyTable *) plan)->nominalRelation);
	else if (IsA(plan, Append))
		relids = ((Append *) plan)->apprelids;
	else if (IsA(plan, MergeAppend))
		relids = ((MergeAppend *) plan)->apprelids;
	else if (IsA(plan, CustomScan))
		relids = ((CustomScan *) plan)->custom_relids;
	if (IsA(plan, ModifyTable) && ((ModifyTable *) plan)->exclRelRTI != 0)
		relids = bms_add_member(relids, ((ModifyTable *) plan)->exclRelRTI);
	named->relids = bms_add_members(named->relids, relids);

	if (named->statement->subplans != NIL)
	{
		(void) add_subplans((Node *) plan->initPlan, named);
		plan_mutate_expressions(plan, add_subplans_of_field, named);
	}
	if (plan_is(plan, &exchange_methods))
		add_named_relations(outerPlan(plan), named);
	else
		foreach (cell, plan_inputs(plan))
			add_named_relations(*(Plan **) lfirst(cell), named);
}

void
list_named_relations(const PlannedStmt *statement, CustomScan *exchange)
{
	NamedRelations named = {statement};

	add_named_relations(&exchange->scan.plan, &named);
	exchange->custom_relids = named.relids;
}
