/*
 * serve_loop.h
 *	  What the loop of a link backend and serve.c ask of each other.
 */
#ifndef COLOCATE_SERVE_LOOP_H
#define COLOCATE_SERVE_LOOP_H

#include "lib/stringinfo.h"

/* "reply" is an empty buffer to work in.  Cancels must be held off. */
extern void serve_request(StringInfo message, StringInfo reply);

/* Reads a message in the middle of a request.  Putting it back makes it the next request. */
extern StringInfo serve_read_ahead(void);
extern void serve_put_back(StringInfo message);

#endif
