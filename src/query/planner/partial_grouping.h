/*
 * partial_grouping.h
 *	  A grouping step as two: one on each node, and one that combines their results.
 */
#ifndef COLOCATE_PARTIAL_GROUPING_H
#define COLOCATE_PARTIAL_GROUPING_H

#include "query/planner/distribution.h"

/* NULL if the step is no grouping, or cannot be split. */
extern Path *partial_step_create(PlannerInfo *root, Path *step, Path *input,
								 const Distribution *dist);

extern Path *final_step_create(PlannerInfo *root, Path *step, Path *input);

#endif
