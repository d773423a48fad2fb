/*
 * planner_hooks.h
 *	  Where PostgreSQL's planner calls ours.
 */
#ifndef COLOCATE_PLANNER_HOOKS_H
#define COLOCATE_PLANNER_HOOKS_H

extern void planner_init(void);

#endif
