/*
 * subquery_paths.c
 *	  Remote rels of the relations that are neither tables nor joins.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"

#include "base/util/compat.h"
#include "query/planner/internal.h"

/* A join reads such a relation once per partition, so a large one had better stay here. */
#define MAX_CONSTANT_ROWS 10000

static bool
can_scan(RelOptInfo *rel, const Distribution *dist)
{
	return can_evaluate_remotely(rel->baserestrictinfo, dist) &&
		   can_evaluate_remotely(rel->reltarget->exprs, dist);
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
	if (fragment->dist->zone == NULL && fragment->unrepeatable)
		return NULL;

	/* Programs rely on "SELECT array_agg(v) FROM (SELECT v FROM d ORDER BY v) s" being sorted. */
	if (rel->subroot->parse->sortClause != NIL && !distribution_is_single(fragment->dist))
		return NULL;
	return fragment;
}

static void
add_subquery_rel(RelOptInfo *rel, RemoteRels *found, SubqueryScanPath *path,
				 const Fragment *fragment)
{
	const Distribution *dist = distribution_of_subquery(rel, fragment->dist);
	RemoteRel **remote = dist->zone != NULL ? &found->partitioned : &found->everywhere;
	SubqueryScanPath *scan;

	if (*remote != NULL || !can_scan(rel, dist))
		return;

	*remote = remote_rel_create(rel, dist);
	scan = palloc(sizeof(SubqueryScanPath));
	*scan = *path;
	scan->path.parent = (*remote)->rel;
	scan->subpath = fragment->path;
	scan->path.startup_cost = fragment->path->startup_cost;
	scan->path.total_cost += fragment->path->total_cost - path->subpath->total_cost;
	if (!distribution_is_single(dist))
		scan->path.pathkeys = NIL;
	add_path((*remote)->rel, (Path *) scan);
	set_cheapest((*remote)->rel);
}

void
subquery_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	RemoteRels found = {0};
	RemoteRels *remotes;
	bool has_fallback = false;
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		const Fragment *fragment = whole_fragment(rel, lfirst(cell));

		if (fragment != NULL)
		{
			add_subquery_rel(rel, &found, lfirst(cell), fragment);
			has_fallback |= fragment->fallback != NULL;
		}
	}
	if (found.partitioned == NULL && found.everywhere == NULL)
		return;

	remotes = remote_rels_ensure(rel);
	remotes->partitioned = found.partitioned;
	remotes->everywhere = found.everywhere;
	if (bms_is_empty(rel->lateral_relids) && !has_fallback)
		gather_remote_rels(root, rel, remotes);
}

static Path *
cheapest_path_for(const RelOptInfo *rel, Relids outer)
{
	ListCell *cell;

	/* The list is sorted by total cost. */
	foreach (cell, rel->pathlist)
	{
		if (bms_equal(PATH_REQ_OUTER((Path *) lfirst(cell)), outer))
			return lfirst(cell);
	}
	return NULL;
}

/* Also those by which a nested loop on the nodes can search an index of every branch. */
static void
add_append_paths(PlannerInfo *root, RelOptInfo *rel, List *branches)
{
	ListCell *first;
	ListCell *branch;

	foreach (first, linitial_node(RelOptInfo, branches)->pathlist)
	{
		Relids outer = PATH_REQ_OUTER((Path *) lfirst(first));
		List *paths = NIL;

		foreach (branch, branches)
			paths = lappend(paths, cheapest_path_for(lfirst(branch), outer));
		if (linitial(paths) == lfirst(first) && !list_member_ptr(paths, NULL))
			add_path(rel,
					 (Path *) create_append_path(root, rel, paths, NIL, NIL, outer, 0, false, -1));
	}
	set_cheapest(rel);
}

void
append_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *infos = NIL;
	List *dists = NIL;
	List *branches = NIL;
	List *paths;
	const Distribution *dist;
	RemoteRels *remotes;
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *info = lfirst(cell);
		RemoteRels *branch;

		if (info->parent_relid != rel->relid ||
			IS_DUMMY_REL(root->simple_rel_array[info->child_relid]))
			continue;
		branch = remote_rels_of(root->simple_rel_array[info->child_relid]);
		if (branch == NULL || branch->partitioned == NULL || branch->fallback != NULL)
			return;
		infos = lappend(infos, info);
		dists = lappend(dists, unconstify(Distribution *, branch->partitioned->dist));
		branches = lappend(branches, branch->partitioned->rel);
	}

	/* The branches' rows would have to be told apart to be locked or rechecked. */
	if (branches == NIL || !bms_is_empty(rel->lateral_relids) || root->rowMarks != NIL)
		return;
	dist = distribution_of_append(rel, infos, dists);

	/* Rule 10: run a partition at a time, the branches' rows would mix. */
	if (dist == NULL || (!distribution_is_single(dist) && input_order_is_visible(root)))
		return;

	remotes = remote_rels_ensure(rel);
	remotes->partitioned = remote_rel_create(rel, dist);
	add_append_paths(root, remotes->partitioned->rel, branches);

	/* A merge of sorted branches may be the better way to a LIMIT. */
	paths = rel->pathlist;
	gather_remote_rels(root, rel, remotes);
	foreach (cell, paths)
	{
		if (((Path *) lfirst(cell))->pathkeys != NIL || ((Path *) lfirst(cell))->param_info != NULL)
			add_path(rel, lfirst(cell));
	}
}

RemoteRels *
constant_remote_rels(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *entry;
	RemoteRels *remotes;

	if (rel->reloptkind != RELOPT_BASEREL || rel->rows > MAX_CONSTANT_ROWS || IS_DUMMY_REL(rel))
		return NULL;
	entry = planner_rt_fetch(rel->relid, root);
	if ((entry->rtekind != RTE_FUNCTION && entry->rtekind != RTE_VALUES &&
		 entry->rtekind != RTE_RESULT) ||
		!can_evaluate_remotely(entry->functions, &distribution_everywhere) ||
		!can_evaluate_remotely(entry->values_lists, &distribution_everywhere) ||
		!can_scan(rel, &distribution_everywhere))
		return NULL;

	remotes = remote_rels_ensure(rel);
	remotes->is_constant = true;
	remotes->everywhere = MemoryContextAlloc(GetMemoryChunkContext(rel), sizeof(RemoteRel));
	*remotes->everywhere = (RemoteRel){rel, &distribution_everywhere};
	return remotes;
}
