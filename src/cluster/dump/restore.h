/*
 * restore.h
 *	  The hook that lets the statements of a dump work in a cluster.
 */
#ifndef COLOCATE_RESTORE_H
#define COLOCATE_RESTORE_H

#include "base/util/utility_call.h"

/* For hooks.c. */
extern void restore_utility(UtilityCall *call);

#endif
