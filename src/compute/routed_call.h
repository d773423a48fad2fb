/*
 * routed_call.h
 *	  Turns each call of a routed function into a job.
 */
#ifndef COLOCATE_ROUTED_CALL_H
#define COLOCATE_ROUTED_CALL_H

extern void routed_call_init(void);

#endif
