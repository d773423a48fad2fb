/*
 * serve_loop.h
 *	  What the loop of a link backend asks of serve.c.
 */
#ifndef COLOCATE_SERVE_LOOP_H
#define COLOCATE_SERVE_LOOP_H

#include "lib/stringinfo.h"

/* "reply" is an empty buffer to work in.  Cancels must be held off. */
extern void serve_request(StringInfo message, StringInfo reply);

#endif
