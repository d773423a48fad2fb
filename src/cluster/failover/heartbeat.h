/*
 * heartbeat.h
 *	  Keeps this node in touch with all others.
 */
#ifndef COLOCATE_HEARTBEAT_H
#define COLOCATE_HEARTBEAT_H

extern void heartbeat_init(void);

#endif
