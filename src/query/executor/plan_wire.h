/*
 * plan_wire.h
 *	  A plan in a form that means the same on every node.
 */
#ifndef COLOCATE_PLAN_WIRE_H
#define COLOCATE_PLAN_WIRE_H

#include "lib/stringinfo.h"
#include "nodes/plannodes.h"

extern void plan_write(StringInfo out, const PlannedStmt *plan);
extern PlannedStmt *plan_read(StringInfo in);

#endif
