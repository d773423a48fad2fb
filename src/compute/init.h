/*
 * init.h
 *	  Sets up SQL and functions that run on the nodes of their rows.
 */
#ifndef COLOCATE_COMPUTE_INIT_H
#define COLOCATE_COMPUTE_INIT_H

extern void compute_init(void);

#endif
