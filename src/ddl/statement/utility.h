/*
 * utility.h
 *	  The hook that propagates utility statements to the other nodes.
 */
#ifndef COLOCATE_UTILITY_H
#define COLOCATE_UTILITY_H

#include "base/util/utility_call.h"

/* For hooks.c. */
extern void ddl_utility(UtilityCall *call);

#endif
