/*
 * join_paths.c
 *	  Joins that run on the nodes.
 *
 * A join that can run there does, whatever the estimates say: colocation is a
 * promise, and an aggregate above the join may make its size irrelevant.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "planner/join_paths.h"
#include "planner/subquery_paths.h"

typedef struct JoinAttempt
{
	PlannerInfo *root;
	RelOptInfo *rel;
	JoinType type;
	JoinPathExtraData *extra;
} JoinAttempt;

/* The outer side of a join is read again for each partition, unlike a hashed inner side. */
static RelOptInfo *
repeated_relation(PlannerInfo *root, const Shadow *shadow, int times)
{
	RelOptInfo *rel = shadow_create(shadow->rel, shadow->placement)->rel;
	ListCell *cell;

	foreach (cell, shadow->rel->pathlist)
	{
		Path *once = lfirst(cell);
		Path *path = (Path *) create_projection_path(root, rel, once, once->pathtarget);

		path->param_info = once->param_info;
		path->rows *= times;
		path->total_cost *= times;
		rel->pathlist = lappend(rel->pathlist, path);
	}
	set_cheapest(rel);
	return rel;
}

/*
 * A table that is on every node can take part in a join either way.  Paths
 * that spread the rows differently cannot stand in for each other, so the way
 * that spreads most rows is kept.
 */
static Shadow *
shadow_for(const JoinAttempt *join, const Placement *placement)
{
	Shadows *shadows = shadows_of(join->rel);
	Shadow *old = shadows == NULL			? NULL
				  : placement->zone != NULL ? shadows->partitioned
											: shadows->everywhere;

	if (old != NULL && bms_equal(old->placement->partitioned, placement->partitioned) &&
		(old->placement->pin != NULL) == (placement->pin != NULL))
		return old;
	if (old != NULL && ((old->placement->pin != NULL) != (placement->pin != NULL)
							? old->placement->pin != NULL
							: old->placement->weight >= placement->weight))
		return NULL;
	return shadow_create(join->rel, placement);
}

static bool
try_join(const JoinAttempt *join, const Shadow *outer, const Shadow *inner)
{
	const Placement *placement;
	RelOptInfo *outer_rel;
	Shadow *shadow;
	Shadows *shadows;

	if (outer == NULL || inner == NULL)
		return false;
	placement = placement_of_join(join->root, outer->placement, inner->placement, join->type,
								  join->extra->restrictlist, join->rel->relids);
	if (placement == NULL || !shadow_can_evaluate(join->extra->restrictlist, placement) ||
		!shadow_can_evaluate(join->rel->reltarget->exprs, placement))
		return false;
	shadow = shadow_for(join, placement);
	if (shadow == NULL)
		return false;

	outer_rel = outer->rel;
	if (outer->placement->zone == NULL && !placement_is_single(placement))
		outer_rel = repeated_relation(join->root, outer, placement->zone->npartitions);
	add_paths_to_joinrel(join->root, shadow->rel, outer_rel, inner->rel, join->type,
						 join->extra->sjinfo, join->extra->restrictlist);
	if (shadow->rel->pathlist == NIL)
		return false;
	set_cheapest(shadow->rel);
	if (!bms_equal(PATH_REQ_OUTER(shadow->rel->cheapest_total_path), join->rel->lateral_relids))
		return false;

	shadows = shadows_of(join->rel) != NULL ? shadows_of(join->rel) : shadows_create(join->rel);
	if (placement->zone != NULL)
		shadows->partitioned = shadow;
	else
		shadows->everywhere = shadow;
	return true;
}

/* In a correlated subquery, the join as the coordinator would do it on its inputs' fallbacks. */
static void
keep_fallback(RelOptInfo *rel, Shadows *shadows, const Shadows *outer, const Shadows *inner)
{
	ListCell *cell;

	if (outer->fallback == NULL || inner->fallback == NULL)
		return;
	foreach (cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL && shadows->fallback == NULL)
			shadows->fallback = path;
	}
	shadows->transfer_cost = outer->transfer_cost + inner->transfer_cost;
	shadows->rescan_cost = outer->rescan_cost + inner->rescan_cost;
}

static void
try_joins(const JoinAttempt *join, const Shadows *outer, const Shadows *inner)
{
	if (!try_join(join, outer->partitioned, inner->partitioned))
	{
		(void) try_join(join, outer->partitioned, inner->everywhere);
		(void) try_join(join, outer->everywhere, inner->partitioned);
	}
	(void) try_join(join, outer->everywhere, inner->everywhere);
}

void
join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType type, JoinPathExtraData *extra)
{
	JoinAttempt join = {root, rel, type, extra};
	Shadows *outer = shadows_of(outer_rel);
	Shadows *inner = shadows_of(inner_rel);
	bool had_shadows = shadows_of(rel) != NULL;
	Shadows *shadows;

	if (outer == NULL && inner != NULL && inner->has_tables)
		outer = constant_shadows(root, outer_rel);
	if (inner == NULL && outer != NULL && outer->has_tables)
		inner = constant_shadows(root, inner_rel);
	if (outer != NULL && inner != NULL && (outer->has_tables || inner->has_tables))
		try_joins(&join, outer, inner);

	shadows = shadows_of(rel);
	if (shadows == NULL)
		return;
	shadows->has_tables = true;
	if (!had_shadows)
		keep_fallback(rel, shadows, outer, inner);
	if (bms_is_empty(rel->lateral_relids))
		shadows_gather(root, rel, shadows);
}
