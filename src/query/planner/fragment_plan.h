/*
 * fragment_plan.h
 *	  The plan beneath an Exchange, as a statement that can run by itself.
 */
#ifndef COLOCATE_FRAGMENT_PLAN_H
#define COLOCATE_FRAGMENT_PLAN_H

#include "nodes/plannodes.h"

typedef struct FragmentPlan
{
	PlannedStmt *statement;
	List *arguments;	/* what the coordinator evaluates for its parameters */
	List *copied_zones; /* ids of the zones that it expects on every node */
	List *absorbed;		/* the Exchanges of the subqueries that became part of it */
	bool needs_primary;
} FragmentPlan;

extern FragmentPlan fragment_plan_create(const PlannedStmt *whole, Plan *top, bool confined);

#endif
