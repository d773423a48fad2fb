/*
 * subquery_paths.c
 *	  Shadows of the relations that are neither tables nor joins.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"

#include "compat.h"
#include "planner/row_order.h"
#include "planner/subquery_paths.h"

/* A join reads such a relation once per partition, so a large one had better stay here. */
#define MAX_CONSTANT_ROWS 10000

static bool
can_scan(RelOptInfo *rel, const Placement *placement)
{
	return shadow_can_evaluate(rel->baserestrictinfo, placement) &&
		   shadow_can_evaluate(rel->reltarget->exprs, placement);
}

/* The subquery's fragment, if that is all of it and may run as part of a larger one. */
static const Fragment *
whole_fragment(RelOptInfo *rel, Path *path)
{
	ExchangePath *exchange =
		IsA(path, SubqueryScanPath) ? plain_exchange(((SubqueryScanPath *) path)->subpath) : NULL;
	const Fragment *fragment = exchange != NULL ? &exchange->fragment : NULL;

	if (fragment == NULL || fragment->looped || rel->subroot->init_plans != NIL)
		return NULL;
	if (fragment->placement->zone == NULL && fragment->unrepeatable)
		return NULL;

	/* People rely on an aggregate seeing a sorted subquery's rows in order. */
	if (rel->subroot->parse->sortClause != NIL && !placement_is_single(fragment->placement))
		return NULL;
	return fragment;
}

static void
add_subquery_shadow(RelOptInfo *rel, Shadows *found, SubqueryScanPath *path,
					const Fragment *fragment)
{
	const Placement *placement = placement_of_subquery(rel, fragment->placement);
	Shadow **shadow = placement->zone != NULL ? &found->partitioned : &found->everywhere;
	SubqueryScanPath *scan;

	if (*shadow != NULL || !can_scan(rel, placement))
		return;

	*shadow = shadow_create(rel, placement);
	scan = palloc(sizeof(SubqueryScanPath));
	*scan = *path;
	scan->path.parent = (*shadow)->rel;
	scan->subpath = fragment->path;
	scan->path.startup_cost = fragment->path->startup_cost;
	scan->path.total_cost += fragment->path->total_cost - path->subpath->total_cost;
	if (!placement_is_single(placement))
		scan->path.pathkeys = NIL;
	add_path((*shadow)->rel, (Path *) scan);
	set_cheapest((*shadow)->rel);
}

void
subquery_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	Shadows found = {0};
	Shadows *shadows;
	bool has_fallback = false;
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		const Fragment *fragment = whole_fragment(rel, lfirst(cell));

		if (fragment != NULL)
		{
			add_subquery_shadow(rel, &found, lfirst(cell), fragment);
			has_fallback |= fragment->fallback != NULL;
		}
	}
	if (found.partitioned == NULL && found.everywhere == NULL)
		return;

	shadows = shadows_create(rel);
	shadows->has_tables = true;
	shadows->partitioned = found.partitioned;
	shadows->everywhere = found.everywhere;
	if (bms_is_empty(rel->lateral_relids) && !has_fallback)
		shadows_gather(root, rel, shadows);
}

void
append_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *infos = NIL;
	List *placements = NIL;
	List *paths = NIL;
	const Placement *placement;
	Shadows *shadows;
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *info = lfirst(cell);
		Shadows *branch;

		if (info->parent_relid != rel->relid ||
			IS_DUMMY_REL(root->simple_rel_array[info->child_relid]))
			continue;
		branch = shadows_of(root->simple_rel_array[info->child_relid]);
		if (branch == NULL || branch->partitioned == NULL || branch->fallback != NULL)
			return;
		infos = lappend(infos, info);
		placements = lappend(placements, unconstify(Placement *, branch->partitioned->placement));
		paths = lappend(paths, branch->partitioned->rel->cheapest_total_path);
	}

	/* The branches' rows would have to be told apart to be locked or rechecked. */
	if (paths == NIL || !bms_is_empty(rel->lateral_relids) || root->rowMarks != NIL)
		return;
	placement = placement_of_append(rel, infos, placements);

	/* Rule 10: run a partition at a time, the branches' rows would mix. */
	if (placement == NULL || (!placement_is_single(placement) && input_order_is_visible(root)))
		return;

	shadows = shadows_create(rel);
	shadows->has_tables = true;
	shadows->partitioned = shadow_create(rel, placement);
	add_path(shadows->partitioned->rel,
			 (Path *) create_append_path(root, shadows->partitioned->rel, paths, NIL, NIL, NULL, 0,
										 false, -1));
	set_cheapest(shadows->partitioned->rel);

	/* A merge of sorted branches may be the better way to a LIMIT. */
	paths = rel->pathlist;
	shadows_gather(root, rel, shadows);
	foreach (cell, paths)
	{
		if (((Path *) lfirst(cell))->pathkeys != NIL || ((Path *) lfirst(cell))->param_info != NULL)
			add_path(rel, lfirst(cell));
	}
}

Shadows *
constant_shadows(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *entry;
	Shadows *shadows;

	if (rel->reloptkind != RELOPT_BASEREL || rel->rows > MAX_CONSTANT_ROWS || IS_DUMMY_REL(rel))
		return NULL;
	entry = planner_rt_fetch(rel->relid, root);
	if ((entry->rtekind != RTE_FUNCTION && entry->rtekind != RTE_VALUES &&
		 entry->rtekind != RTE_RESULT) ||
		!shadow_can_evaluate(entry->functions, &placement_everywhere) ||
		!shadow_can_evaluate(entry->values_lists, &placement_everywhere) ||
		!can_scan(rel, &placement_everywhere))
		return NULL;

	shadows = shadows_create(rel);
	shadows->everywhere = MemoryContextAlloc(GetMemoryChunkContext(rel), sizeof(Shadow));
	*shadows->everywhere = (Shadow){rel, &placement_everywhere};
	return shadows;
}
