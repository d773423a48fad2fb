/*
 * row_order.c
 *	  Whether the order in which rows arrive can show in a statement's result.
 *
 * SQL promises no order without ORDER BY, but some hold in every serial plan of
 * PostgreSQL's, and programs rely on them: "my own setting UNION ALL the default
 * LIMIT 1".  We cannot see whether a client reads only the first row, so an order
 * counts as visible unless the statement itself does away with it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "query/planner/internal.h"

/* array_agg() and its kin list their rows, and a user's aggregate may do anything. */
static bool
aggregate_shows_order(Oid function)
{
	const char *name;

	if (function >= FirstUnpinnedObjectId)
		return true;
	name = get_func_name(function);
	return strstr(name, "agg") != NULL || strcmp(name, "any_value") == 0;
}

static bool
window_shows_order(const Query *query, const WindowFunc *function)
{
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (window->winref == function->winref && window->orderClause == NIL)
			return !function->winagg || (window->frameOptions & FRAMEOPTION_ROWS) != 0 ||
				   aggregate_shows_order(function->winfnoid);
	}
	return false;
}

static bool
find_order_shown(Node *node, Query *query)
{
	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
	{
		Aggref *aggregate = (Aggref *) node;

		return aggregate->aggorder == NIL && aggregate->aggdistinct == NIL &&
			   aggregate_shows_order(aggregate->aggfnoid);
	}
	if (IsA(node, WindowFunc) && window_shows_order(query, (WindowFunc *) node))
		return true;
	return expression_tree_walker(node, find_order_shown, query);
}

bool
shows_row_order(PlannerInfo *root, Node *expression)
{
	return find_order_shown(expression, root->parse);
}

/* An ordinary table keeps its rows in their order of arrival, and a distributed one does not. */
static bool
insert_shows_order(PlannerInfo *root)
{
	const Query *query = root->parse;
	Oid relid = planner_rt_fetch(query->resultRelation, root)->relid;
	Relation table;
	bool has_triggers;

	if (dist_table(relid) == NULL || query->returningList != NIL || query->onConflict != NULL)
		return true;
	table = table_open(relid, NoLock);
	has_triggers = table->trigdesc != NULL;
	table_close(table, NoLock);
	return has_triggers;
}

/*
 * PostgreSQL plans a query's CTEs and the subqueries in its expressions before
 * it sets up the query's relations, and those in its FROM clause afterwards.
 */
static bool
is_in_from_clause(const PlannerInfo *root)
{
	const PlannerInfo *parent = root->parent_root;

	return parent != NULL && parent->simple_rel_array != NULL &&
		   parent->parse->setOperations == NULL;
}

/*
 * Only some of PostgreSQL's plans for a join keep the order of a side.  But a LATERAL join is
 * always a nested loop, and under a LIMIT any join is likely to be.
 */
static bool
joins_end_order(const PlannerInfo *root)
{
	int independent = 0;

	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL && bms_is_empty(rel->lateral_relids))
			independent++;
	}
	return independent > 1 && root->parse->limitCount == NULL;
}

/* nextval() numbers the rows, but gen_random_uuid() and the others that can be shipped do not. */
static bool
has_side_effects(Node *expression)
{
	return contain_volatile_functions(expression) && !is_shippable_as_written(expression);
}

/* Goes through the query's steps from the bottom, to the first that shows the order or ends it. */
bool
input_order_is_visible(PlannerInfo *root)
{
	const Query *query = root->parse;

	if (joins_end_order(root))
		return false;
	if (shows_row_order(root, (Node *) list_make2(root->processed_tlist, query->havingQual)))
		return true;
	if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		root->window_pathkeys != NIL)
		return false;

	/* DISTINCT ON keeps the first row of each group, unless ORDER BY says which. */
	if (query->hasDistinctOn)
		return list_length(query->sortClause) <= list_length(query->distinctClause);
	if (query->distinctClause != NIL || root->sort_pathkeys != NIL)
		return false;

	if (query->limitCount != NULL || query->limitOffset != NULL ||
		has_side_effects((Node *) root->processed_tlist))
		return true;
	if (query->commandType == CMD_INSERT)
		return insert_shows_order(root);
	return !is_in_from_clause(root) || input_order_is_visible(root->parent_root);
}
