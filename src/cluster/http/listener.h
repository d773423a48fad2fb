/*
 * listener.h
 *	  The background worker that holds the management API's port.
 */
#ifndef COLOCATE_HTTP_LISTENER_H
#define COLOCATE_HTTP_LISTENER_H

extern void listener_init(void);

#endif
