/*
 * planner_hooks.c
 *	  What we do at each of the hooks of PostgreSQL's planner.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "query/planner/internal.h"
#include "transaction/snapshot/snapshot.h"

void
planner_relation_info(PlannerInfo *root, Oid relid, RelOptInfo *rel)
{
	hidden_objects_filter(root, relid, rel);
	if (placed_table(relid) == NULL)
		return;

	/* A parallel worker has no links, and would not see the transaction's writes on the nodes. */
	root->glob->parallelModeOK = false;
	note_remote_plan(root);
	table_prepare(root, rel);
	subtable_route_prune(root, rel);
}

void
planner_rel_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	const DistTable *table;

	if (planning.global == NULL)
		return;

	if (entry->rtekind == RTE_RELATION && entry->inh && relation_is_distributed(entry->relid))
		subtables_set_paths(root, rel);
	else if (IS_DUMMY_REL(rel))
		return;
	else if (entry->rtekind == RTE_RELATION && (table = dist_table(entry->relid)) != NULL)
		table_set_paths(root, rel, table);
	else if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		append_set_paths(root, rel);
	else if (entry->rtekind == RTE_SUBQUERY)
		subquery_set_paths(root, rel);
}

void
planner_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
				   JoinType type, JoinPathExtraData *extra)
{
	if (planning.global != NULL)
		join_set_paths(root, rel, outer, inner, type, extra);
}

/* Whether we have paths to add to joins, and no foreign table's wrapper might replace one. */
bool
planner_wants_all_joins(const PlannerInfo *root)
{
	if (planning.global == NULL)
		return false;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (root->simple_rel_array[i] != NULL && root->simple_rel_array[i]->fdwroutine != NULL)
			return false;
	}
	return true;
}

void
planner_final_paths(PlannerInfo *root, RelOptInfo *output)
{
	/* The target of an INSERT is no relation of the query. */
	if (root->parse->resultRelation != 0 &&
		placed_table(planner_rt_fetch(root->parse->resultRelation, root)->relid) != NULL)
		note_remote_plan(root);
	if (planning.global != NULL)
		upper_rewrite_paths(root, output);
	subtables_finish_paths(root);
}

PlannedStmt *
planner_plan(Query *query, const char *text, int cursor_options, ParamListInfo params,
			 planner_hook_type next, Sharing sharing)
{
	PlannedStmt *statement = NULL;

	if (may_use_remote_xids(query))
	{
		refuse_mixed_xids(query);
		rewrite_xid_comparisons(query);
	}
	else if (!reads_are_for_planner)
		statement = shared_plan(query, text, cursor_options, params, next, sharing);
	return statement != NULL
			   ? statement
			   : plan_statement(query, text, cursor_options, params, (Route){0}, next);
}
