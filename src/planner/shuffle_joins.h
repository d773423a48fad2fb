/*
 * shuffle_joins.h
 *	  Ways to make a join local by moving one side or both.
 */
#ifndef COLOCATE_SHUFFLE_JOINS_H
#define COLOCATE_SHUFFLE_JOINS_H

#include "planner/remote_rel.h"

typedef struct JoinSides
{
	const RemoteRel *outer;
	const RemoteRel *inner;
} JoinSides;

/* A list of JoinSides.  Whether each makes this kind of join local is for the caller to find. */
extern List *shuffled_sides(PlannerInfo *root, const RemoteRel *outer, const RemoteRel *inner,
							List *clauses);

#endif
