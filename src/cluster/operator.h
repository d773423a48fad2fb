/*
 * operator.h
 *	  What the commands share that an operator gives and then waits for.
 */
#ifndef COLOCATE_OPERATOR_H
#define COLOCATE_OPERATOR_H

#include "fmgr.h"

/* Refuses all but a superuser whose transaction cannot be in the command's way. */
extern void operator_begin(FunctionCallInfo fcinfo, const char *command);

/* The member that the first argument names. */
extern int operator_node(FunctionCallInfo fcinfo);

#endif
