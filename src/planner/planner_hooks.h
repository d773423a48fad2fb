/*
 * planner_hooks.h
 *	  Where PostgreSQL's planner calls ours, and what is known of the statement being planned.
 */
#ifndef COLOCATE_PLANNER_HOOKS_H
#define COLOCATE_PLANNER_HOOKS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

extern void planner_init(void);

/* Says that the plan may contain our nodes. */
extern void note_remote_plan(PlannerInfo *root);

extern bool planning_cursor(void);

/* Whether a subquery, or one around it, refers to an outer query. */
extern bool is_correlated(const PlannerInfo *root);

extern Plan *planned_subplan(const SubPlan *subplan);
extern bool is_init_plan_result(const Param *param);

#endif
