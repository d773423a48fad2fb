/*
 * maintenance.h
 *	  VACUUM and ANALYZE of distributed tables, and the planner's idea of their size.
 */
#ifndef COLOCATE_MAINTENANCE_H
#define COLOCATE_MAINTENANCE_H

#include "base/util/utility_call.h"

/* For hooks.c. */
extern void maintenance_utility(UtilityCall *call);

#endif
