/*
 * queue.h
 *	  Takes each request through the lanes, and answers it by its deadline.
 */
#ifndef COLOCATE_HTTP_QUEUE_H
#define COLOCATE_HTTP_QUEUE_H

/* Does what can be done without waiting.  Returns whether any request is left. */
extern bool queue_advance(void);

#endif
