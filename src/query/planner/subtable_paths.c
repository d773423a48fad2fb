/*
 * subtable_paths.c
 *	  The paths of a table that is read with its subtables.
 *
 * PostgreSQL has pruned the subtables, and appends an Exchange for each that is left.  Here it
 * appends their remote rels instead, so that one Exchange reads them all, and joins and aggregates
 * can run beneath it.  The Append then prunes on the nodes what it could not while planning.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "query/planner/internal.h"

typedef struct HiddenBounds
{
	PlannerInfo *root;
	RelOptInfo *rel;
	PartitionBoundInfo bounds;
} HiddenBounds;

/*
 * For a partitioned table that is the query's only relation, apply_scanjoin_target_to_paths()
 * discards all paths and appends those of the partitions again.  Without its bounds, the table does
 * not count as partitioned.  Making the plan needs them back, for pruning.
 */
static void
hide_bounds(PlannerInfo *root, RelOptInfo *rel)
{
	HiddenBounds *hidden = palloc(sizeof(HiddenBounds));

	*hidden = (HiddenBounds){root, rel, rel->boundinfo};
	planning.hidden_bounds = lappend(planning.hidden_bounds, hidden);
	rel->boundinfo = NULL;
}

void
subtables_finish_paths(PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, planning.hidden_bounds)
	{
		HiddenBounds *hidden = lfirst(cell);

		if (hidden->root != root)
			continue;
		hidden->rel->boundinfo = hidden->bounds;
		planning.hidden_bounds = foreach_delete_current(planning.hidden_bounds, cell);
	}
}

static RemoteRel *
append_remote_rels(PlannerInfo *root, RelOptInfo *rel, const Distribution *dist, List *members)
{
	RemoteRel *remote = remote_rel_create(rel, dist);
	ListCell *cell;

	add_paths_to_append_rel(root, remote->rel, members);
	set_cheapest(remote->rel);

	/* make_partition_pruneinfo() knows a subtable that has its own by its address. */
	foreach (cell, rel->reloptkind == RELOPT_BASEREL ? NIL : remote->rel->pathlist)
		((Path *) lfirst(cell))->parent = rel;
	return remote;
}

static void
resolve_row_identity(PlannerInfo *root, RelOptInfo *rel, Expr **expr)
{
	const Var *var = (Var *) *expr;
	Var *column;

	if (!IsA(var, Var) || var->varno != ROWID_VAR)
		return;
	column = copyObject(
		list_nth_node(RowIdentityVarInfo, root->row_identity_vars, var->varattno - 1)->rowidvar);
	column->varno = rel->relid;
	rel->attr_needed[column->varattno - rel->min_attr] =
		bms_add_member(rel->attr_needed[column->varattno - rel->min_attr], 0);
	*expr = (Expr *) column;
}

/*
 * PostgreSQL names the ctid and tableoid of a target's subtables by special Vars, which it allows
 * in no scan's output, and so in no Exchange's.  The parent's own system columns do as well.
 */
static void
name_row_identities(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->reltarget->exprs)
		resolve_row_identity(root, rel, (Expr **) &lfirst(cell));
	foreach (cell, (int) rel->relid == root->parse->resultRelation ? root->processed_tlist : NIL)
		resolve_row_identity(root, rel, &lfirst_node(TargetEntry, cell)->expr);
}

void
subtables_set_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *infos = NIL;
	List *dists = NIL;
	List *partitioned = NIL;
	List *everywhere = NIL;
	List *separate = rel->pathlist;
	bool has_fallback = false;
	const Distribution *dist;
	RemoteRels *remotes;
	ListCell *cell;

	/* A join of two subtables would copy our paths as if they were bare CustomPaths. */
	rel->consider_partitionwise_join = false;
	name_row_identities(root, rel);
	if (IS_DUMMY_REL(rel))
		return;

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *info = lfirst(cell);
		RemoteRels *member;

		if (info->parent_relid != rel->relid)
			continue;

		/* Even if it is excluded, a temporary subtable keeps its row mark. */
		if (!relation_is_distributed(planner_rt_fetch(info->child_relid, root)->relid))
			return;
		if (IS_DUMMY_REL(root->simple_rel_array[info->child_relid]))
			continue;
		member = remote_rels_of(root->simple_rel_array[info->child_relid]);
		if (member == NULL || member->partitioned == NULL)
			return;
		infos = lappend(infos, info);
		dists = lappend(dists, unconstify(Distribution *, member->partitioned->dist));
		partitioned = lappend(partitioned, member->partitioned->rel);
		if (member->everywhere != NULL)
			everywhere = lappend(everywhere, member->everywhere->rel);
		has_fallback |= member->fallback != NULL;
	}

	if (infos == NIL || !bms_is_empty(rel->lateral_relids))
		return;
	dist = distribution_of_append(rel, infos, dists);
	if (dist == NULL || (has_fallback && dist->confining_key == NULL))
		return;

	remotes = remote_rels_ensure(rel);
	remotes->partitioned = append_remote_rels(root, rel, dist, partitioned);
	if (list_length(everywhere) == list_length(infos))
		remotes->everywhere = append_remote_rels(root, rel, &distribution_everywhere, everywhere);
	gather_remote_rels(root, rel, remotes);

	/* Reading the subtables in their order, each when its turn comes, may be the way to a LIMIT. */
	foreach (cell, separate)
	{
		Path *path = lfirst(cell);

		if (path->param_info != NULL || (path->pathkeys != NIL && !distribution_is_single(dist)))
			add_path(rel, path);
	}
	if (rel->reloptkind == RELOPT_BASEREL && rel->boundinfo != NULL)
		hide_bounds(root, rel);
}
