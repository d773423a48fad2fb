/*
 * operator.h
 *	  The first steps of the commands with which an operator runs the cluster.
 */
#ifndef COLOCATE_OPERATOR_H
#define COLOCATE_OPERATOR_H

#include "fmgr.h"

/* For one that waits: refuses all but a superuser whose transaction cannot be in its way. */
extern void operator_begin(FunctionCallInfo fcinfo, const char *command);

/* The member that the first argument names. */
extern int operator_node(FunctionCallInfo fcinfo);

#endif
