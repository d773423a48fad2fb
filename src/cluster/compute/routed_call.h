/*
 * routed_call.h
 *	  Turns each call of a routed function into a job.
 */
#ifndef COLOCATE_ROUTED_CALL_H
#define COLOCATE_ROUTED_CALL_H

#include "fmgr.h"

/* For hooks.c. */
extern bool function_is_routed(Oid function);
extern void routed_call_divert(FmgrInfo *function);

#endif
