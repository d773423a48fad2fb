/*
 * finish_plan.h
 *	  The last step of planning, after PostgreSQL has resolved all references.
 */
#ifndef COLOCATE_FINISH_PLAN_H
#define COLOCATE_FINISH_PLAN_H

#include "nodes/plannodes.h"

extern void finish_plan(PlannedStmt *statement);

#endif
