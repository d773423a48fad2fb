/*
 * serve_input.h
 *	  How a link backend waits for its coordinator's messages.
 */
#ifndef COLOCATE_SERVE_INPUT_H
#define COLOCATE_SERVE_INPUT_H

#include "lib/stringinfo.h"

/* How often a working backend checks that its coordinator is still there. */
#define CONNECTION_CHECK_MS 200

/* Both end the backend when the coordinator has gone.  Cancels must be held off. */
extern void serve_read_message(StringInfo message, int max_length);
extern void serve_read_request(StringInfo message);

/* Follows the reading of a request. */
extern void serve_start_working(void);

/* Reads a message in the middle of a request.  Putting it back makes it the next request. */
extern StringInfo serve_read_ahead(void);
extern void serve_put_back(StringInfo message);

/* Calls the function if no request arrives for that long. */
extern void serve_when_idle(void (*function)(void), int milliseconds);

#endif
