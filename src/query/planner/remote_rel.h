/*
 * remote_rel.h
 *	  A relation as the nodes see it.
 *
 * A relation's own paths yield its rows on the coordinator.  Its remote rels are copies of the
 * RelOptInfo whose paths run on the nodes, so that PostgreSQL can plan a join of two remote rels as
 * it does any other.
 */
#ifndef COLOCATE_REMOTE_REL_H
#define COLOCATE_REMOTE_REL_H

#include "query/planner/remote_paths.h"

typedef struct RemoteRel
{
	RelOptInfo *rel;
	const Distribution *dist;
} RemoteRel;

typedef struct RemoteRels
{
	const void *owner;		/* tells ours from what else may be in fdw_private */
	RemoteRel *partitioned; /* read a partition at a time */
	RemoteRel *everywhere;	/* read whole on any node */
	RemoteRel *shuffled;	/* failing those, the cheapest way with shuffles */
	bool is_constant;		/* VALUES or a function: no reason to go to the nodes */

	/* In a correlated subquery: see Fragment. */
	Path *fallback;
	Cost transfer_cost; /* of its first run */
	Cost rescan_cost;	/* of each later one */
} RemoteRels;

/* NULL if it has none. */
extern RemoteRels *remote_rels_of(RelOptInfo *rel);
extern RemoteRels *remote_rels_ensure(RelOptInfo *rel);

/* Without paths. */
extern RemoteRel *remote_rel_create(RelOptInfo *rel, const Distribution *dist);

/* Whether an expression can be part of a remote rel with this distribution. */
extern bool can_evaluate_remotely(void *expression, const Distribution *dist);

/* Gives a fragment a fallback, if that would ever pay. */
extern void fragment_set_fallback(PlannerInfo *root, Fragment *fragment, const RemoteRels *remotes);

/* Replaces the relation's paths by Exchanges over its remote rels' unparameterized ones. */
extern void gather_remote_rels(PlannerInfo *root, RelOptInfo *rel, RemoteRels *remotes);

#endif
