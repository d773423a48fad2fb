/*
 * planner_hooks.h
 *	  What we do at each of the hooks of PostgreSQL's planner.
 */
#ifndef COLOCATE_PLANNER_HOOKS_H
#define COLOCATE_PLANNER_HOOKS_H

#include "optimizer/planner.h"

/* For hooks.c. */
extern PlannedStmt *planner_plan(Query *query, const char *text, int cursor_options,
								 ParamListInfo params, planner_hook_type next);
extern void planner_relation_info(PlannerInfo *root, Oid relid, RelOptInfo *rel);
extern void planner_rel_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry);
extern void planner_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer,
							   RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);
extern bool planner_wants_all_joins(const PlannerInfo *root);
extern void planner_final_paths(PlannerInfo *root, RelOptInfo *output);

#endif
