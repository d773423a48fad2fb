/*
 * fragment_server.h
 *	  A link backend's side of an Exchange.
 */
#ifndef COLOCATE_FRAGMENT_SERVER_H
#define COLOCATE_FRAGMENT_SERVER_H

extern void fragment_server_init(void);

#endif
