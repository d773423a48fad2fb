/*
 * planner_hooks.c
 *	  Where PostgreSQL's planner calls ours.
 */
#include "postgres.h"

#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"

#include "planner/call_redirect.h"
#include "planner/finish_plan.h"
#include "planner/hidden_calls.h"
#include "planner/hidden_objects.h"
#include "planner/join_paths.h"
#include "planner/planner_hooks.h"
#include "planner/planning.h"
#include "planner/redistribute.h"
#include "planner/seed.h"
#include "planner/subquery_paths.h"
#include "planner/table_paths.h"
#include "planner/upper_paths.h"
#include "planner/xid_tests.h"

static planner_hook_type previous_planner;
static get_relation_info_hook_type previous_relation_info;
static set_rel_pathlist_hook_type previous_rel_paths;
static set_join_pathlist_hook_type previous_join_paths;
static join_search_hook_type previous_join_search;
static create_upper_paths_hook_type previous_upper_paths;

static void
on_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	if (previous_relation_info != NULL)
		previous_relation_info(root, relid, inherited, rel);
	hidden_objects_filter(root, relid, rel);
	if (dist_table(relid) == NULL)
		return;

	/* A parallel worker has no links, and would not see the transaction's writes on the nodes. */
	root->glob->parallelModeOK = false;
	note_remote_plan(root);
	table_prepare(root, rel);
}

static void
on_rel_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	const DistTable *table;

	if (previous_rel_paths != NULL)
		previous_rel_paths(root, rel, index, entry);
	if (planning.global == NULL || IS_DUMMY_REL(rel))
		return;

	if (entry->rtekind == RTE_RELATION && (table = dist_table(entry->relid)) != NULL)
		table_set_paths(root, rel, table);
	else if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		append_set_paths(root, rel);
	else if (entry->rtekind == RTE_SUBQUERY)
		subquery_set_paths(root, rel);
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	if (previous_join_paths != NULL)
		previous_join_paths(root, rel, outer, inner, type, extra);
	if (planning.global != NULL)
		join_set_paths(root, rel, outer, inner, type, extra);
}

static bool
has_foreign_table(const PlannerInfo *root)
{
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (root->simple_rel_array[i] != NULL && root->simple_rel_array[i]->fdwroutine != NULL)
			return true;
	}
	return false;
}

/*
 * Before 17, PostgreSQL offers no one a join that has a constant condition, as
 * a scan that replaced the join would lose it.  We keep the join itself, so
 * unless others are listening we hide that there are such conditions.
 */
static RelOptInfo *
on_join_search(PlannerInfo *root, int levels, List *rels)
{
	bool has_constant_conditions = root->hasPseudoConstantQuals;
	RelOptInfo *join;

	if (planning.global != NULL && previous_join_paths == NULL && !has_foreign_table(root))
		root->hasPseudoConstantQuals = false;
	if (previous_join_search != NULL)
		join = previous_join_search(root, levels, rels);
	else if (enable_geqo && levels >= geqo_threshold)
		join = geqo(root, levels, rels);
	else
		join = standard_join_search(root, levels, rels);
	root->hasPseudoConstantQuals = has_constant_conditions;
	return join;
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	if (previous_upper_paths != NULL)
		previous_upper_paths(root, stage, input, output, extra);
	if (stage != UPPERREL_FINAL)
		return;

	/* The target of an INSERT is no relation of the query. */
	if (root->parse->resultRelation != 0 &&
		dist_table(planner_rt_fetch(root->parse->resultRelation, root)->relid) != NULL)
		note_remote_plan(root);
	if (planning.global != NULL)
		upper_rewrite_paths(root, output);
}

/* Planning may evaluate a function, which plans statements of its own. */
static PlannedStmt *
plan_statement(Query *query, const char *text, int cursor_options, ParamListInfo params)
{
	Planning outer = planning;
	PlannedStmt *statement;

	xid_tests_adapt(query);
	planning = (Planning){cursor_options};
	PG_TRY();
	{
		statement = previous_planner != NULL
						? previous_planner(query, text, cursor_options, params)
						: standard_planner(query, text, cursor_options, params);
		if (planning.global != NULL)
			finish_plan(statement);
	}
	PG_FINALLY();
	{
		planning = outer;
	}
	PG_END_TRY();
	return statement;
}

void
planner_init(void)
{
	hidden_calls_init();
	hidden_objects_init();
	redistribute_init();
	seed_init();
	xid_tests_init();

	previous_planner = planner_hook;
	planner_hook = plan_statement;
	previous_relation_info = get_relation_info_hook;
	get_relation_info_hook = on_relation_info;
	previous_rel_paths = set_rel_pathlist_hook;
	set_rel_pathlist_hook = on_rel_paths;
	previous_join_paths = set_join_pathlist_hook;
	set_join_pathlist_hook = on_join_paths;
	previous_join_search = join_search_hook;
	join_search_hook = on_join_search;
	previous_upper_paths = create_upper_paths_hook;
	create_upper_paths_hook = on_upper_paths;

	/* Last, so that calls are redirected before they are planned. */
	call_redirect_init();
}
