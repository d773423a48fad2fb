/*
 * notify.h
 *	  LISTEN and NOTIFY across the cluster.
 */
#ifndef COLOCATE_NOTIFY_H
#define COLOCATE_NOTIFY_H

extern void notify_init(void);

#endif
