/*
 * operator.h
 *	  The first steps of the commands with which an operator runs the cluster.
 */
#ifndef COLOCATE_OPERATOR_H
#define COLOCATE_OPERATOR_H

#include "fmgr.h"

/* Refuses all but a superuser, and any null argument. */
extern void check_superuser_call(FunctionCallInfo fcinfo, const char *command);

/* The same for a command that waits, and so refuses a transaction that could be in its way. */
extern void operator_begin(FunctionCallInfo fcinfo, const char *command);

/* The member that the first argument names. */
extern int operator_node(FunctionCallInfo fcinfo);

#endif
