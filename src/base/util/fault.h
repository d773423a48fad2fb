/*
 * fault.h
 *	  Places where a test can hold a backend, to crash its node at that step.
 */
#ifndef COLOCATE_FAULT_H
#define COLOCATE_FAULT_H

#ifdef COLOCATE_FAULT_POINTS
extern void fault_point(const char *name);
#else
#define fault_point(name) ((void) 0)
#endif

#endif
