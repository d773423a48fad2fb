/*
 * executor_hooks.h
 *	  Connects our plan nodes and the write buffers to PostgreSQL's executor.
 */
#ifndef COLOCATE_EXECUTOR_HOOKS_H
#define COLOCATE_EXECUTOR_HOOKS_H

extern void executor_init(void);

#endif
