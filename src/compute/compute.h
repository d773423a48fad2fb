/*
 * compute.h
 *	  Runs SQL and functions on the nodes that hold their rows.
 */
#ifndef COLOCATE_COMPUTE_H
#define COLOCATE_COMPUTE_H

extern void compute_init(void);

#endif
