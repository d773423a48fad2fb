/*
 * remote_rel.h
 *	  A relation as the nodes see it.
 *
 * A relation's own paths yield its rows on the coordinator.  Its shadows are
 * copies of the RelOptInfo whose paths run on the nodes, so that PostgreSQL
 * can plan joins of shadows as it does any other.
 */
#ifndef COLOCATE_REMOTE_REL_H
#define COLOCATE_REMOTE_REL_H

#include "planner/remote_paths.h"

typedef struct Shadow
{
	RelOptInfo *rel;
	const Placement *placement;
} Shadow;

typedef struct Shadows
{
	const void *owner;	 /* tells ours from what else may be in fdw_private */
	Shadow *partitioned; /* read a partition at a time */
	Shadow *everywhere;	 /* read whole on any node */
	Shadow *moved;		 /* failing those, the cheapest way with shuffles */
	bool has_tables;

	/* In a correlated subquery: see Fragment. */
	Path *fallback;
	Cost transfer_cost; /* of its first run */
	Cost rescan_cost;	/* of each later one */
} Shadows;

/* NULL if it has none. */
extern Shadows *shadows_of(RelOptInfo *rel);
extern Shadows *shadows_create(RelOptInfo *rel);

/* Without paths. */
extern Shadow *shadow_create(RelOptInfo *rel, const Placement *placement);

/* Whether an expression can be part of a shadow with this placement. */
extern bool shadow_can_evaluate(void *expression, const Placement *placement);

/* Gives a fragment a fallback, if that would ever pay. */
extern void fragment_set_fallback(PlannerInfo *root, Fragment *fragment, Path *fallback,
								  Cost transfer_cost, Cost rescan_cost);

/* Replaces the relation's paths by Exchanges over its shadows' unparameterized ones. */
extern void shadows_gather(PlannerInfo *root, RelOptInfo *rel, Shadows *shadows);

#endif
