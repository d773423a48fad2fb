/*
 * planning.h
 *	  What is known of the statement being planned.
 */
#ifndef COLOCATE_PLANNING_H
#define COLOCATE_PLANNING_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

#include "query/planner/traits.h"

typedef struct Planning
{
	int cursor_options;
	PlannerGlobal *global; /* NULL while the statement has shown no distributed table */

	/* These are valid from then on. */
	PlannerInfo *root; /* the outermost */
	StatementTraits traits;
	List *verdicts; /* see hidden_calls.c */
} Planning;

/* Only the planner's hook sets it anew. */
extern Planning planning;

/* Says that the plan may contain our nodes.  The first call collects the traits. */
extern void note_remote_plan(PlannerInfo *root);

extern bool planning_cursor(void);
extern Const *make_int8_const(int64 value);
extern Expr *make_call(Oid function, List *arguments);

/* Whether a subquery, or one around it, refers to an outer query. */
extern bool is_correlated(const PlannerInfo *root);

extern Plan *planned_subplan(const SubPlan *subplan);

/* The id of the InitPlan that sets a parameter, or 0. */
extern int init_plan_of(const Param *param);

/* Whether an expression may have another value at each rescan.  The context is unused. */
extern bool has_runtime_param(Node *node, void *context);

#endif
