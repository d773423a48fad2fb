/*
 * utility.h
 *	  The hook that carries utility statements to the other nodes.
 */
#ifndef COLOCATE_UTILITY_H
#define COLOCATE_UTILITY_H

#include "utility_call.h"

/* For hooks.c. */
extern void ddl_utility(UtilityCall *call);

#endif
