/*
 * shadow.c
 *	  A relation as the nodes see it.
 */
#include "postgres.h"

#include <limits.h>
#include <math.h>

#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/memutils.h"

#include "planner/shadow.h"
#include "planner/shippable.h"

/* Its address marks a relation's fdw_private as ours. */
static const char owner;

Shadows *
shadows_of(RelOptInfo *rel)
{
	Shadows *shadows = rel->fdwroutine == NULL ? rel->fdw_private : NULL;

	return shadows != NULL && shadows->owner == &owner ? shadows : NULL;
}

Shadows *
shadows_create(RelOptInfo *rel)
{
	/* The genetic optimizer frees joins, but not their inputs, after each trial. */
	Shadows *shadows = MemoryContextAllocZero(GetMemoryChunkContext(rel), sizeof(Shadows));

	shadows->owner = &owner;
	rel->fdw_private = shadows;
	return shadows;
}

Shadow *
shadow_create(RelOptInfo *rel, const Placement *placement)
{
	Shadow *shadow = palloc(sizeof(Shadow));
	RelOptInfo *copy = palloc(sizeof(RelOptInfo));

	*copy = *rel;
	copy->fdw_private = NULL;
	copy->consider_parallel = false;
	copy->pathlist = copy->partial_pathlist = copy->cheapest_parameterized_paths = NIL;
	copy->cheapest_startup_path = copy->cheapest_total_path = copy->cheapest_unique_path = NULL;
	copy->ppilist = list_copy(rel->ppilist);
	copy->unique_for_rels = list_copy(rel->unique_for_rels);
	copy->non_unique_for_rels = list_copy(rel->non_unique_for_rels);
	shadow->rel = copy;
	shadow->placement = placement;
	return shadow;
}

/* What is on every node is read once per partition, and must be the same each time. */
bool
shadow_can_evaluate(void *expression, const Placement *placement)
{
	return is_shippable(expression, placement) &&
		   (placement->zone != NULL || !contain_volatile_functions(expression));
}

/*
 * How often the fragment will run is not known.  Switching when the round
 * trips so far have cost as much as the transfer is never more than twice as
 * dear as the better choice would have been.
 */
void
fragment_set_fallback(PlannerInfo *root, Fragment *fragment, Path *fallback, Cost transfer_cost,
					  Cost rescan_cost)
{
	Cost each_run;

	if (fallback == NULL || fragment->placement->zone == NULL)
		return;
	each_run =
		exchange_path_create(root, fragment->path->parent, fragment, NIL)->base.path.total_cost;
	if (rescan_cost >= each_run)
		return;
	fragment->fallback = fallback;
	fragment->patience = (int) Min(ceil(transfer_cost / (each_run - rescan_cost)), INT_MAX);
}

static void
gather_shadow(PlannerInfo *root, RelOptInfo *rel, const Shadows *shadows, const Shadow *shadow)
{
	ListCell *cell;

	foreach (cell, shadow->rel->pathlist)
	{
		Path *path = lfirst(cell);
		Fragment fragment = {.path = path, .placement = shadow->placement};

		if (path->param_info != NULL)
			continue;
		fragment_set_fallback(root, &fragment, shadows->fallback, shadows->transfer_cost,
							  shadows->rescan_cost);
		if (path->pathkeys != NIL)
			add_path(rel, (Path *) exchange_path_create(root, rel, &fragment, path->pathkeys));
		add_path(rel, (Path *) exchange_path_create(root, rel, &fragment, NIL));
	}
}

void
shadows_gather(PlannerInfo *root, RelOptInfo *rel, Shadows *shadows)
{
	rel->pathlist = NIL;
	rel->partial_pathlist = NIL;
	rel->consider_parallel = false;

	if (shadows->partitioned != NULL)
		gather_shadow(root, rel, shadows, shadows->partitioned);
	if (shadows->everywhere != NULL &&
		(shadows->partitioned == NULL || shadows->partitioned->placement->pin == NULL))
		gather_shadow(root, rel, shadows, shadows->everywhere);
}
