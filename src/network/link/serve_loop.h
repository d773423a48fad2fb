/*
 * serve_loop.h
 *	  Turns a backend into the node's end of a link.
 */
#ifndef COLOCATE_SERVE_LOOP_H
#define COLOCATE_SERVE_LOOP_H

#include "nodes/parsenodes.h"

extern void serve_init(void);

/* For hooks.c. */
extern void serve_if_link(const Query *query);

#endif
