/*
 * serve_loop.h
 *	  Turns a backend into the node's end of a link.
 */
#ifndef COLOCATE_SERVE_LOOP_H
#define COLOCATE_SERVE_LOOP_H

extern void serve_init(void);

#endif
