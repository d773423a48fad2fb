/*
 * superuser_call.h
 *	  The first checks of a function that administers the cluster.
 */
#ifndef COLOCATE_SUPERUSER_CALL_H
#define COLOCATE_SUPERUSER_CALL_H

#include "fmgr.h"

/* Refuses all but a superuser, and any null argument. */
extern void check_superuser_call(FunctionCallInfo fcinfo, const char *command);

#endif
