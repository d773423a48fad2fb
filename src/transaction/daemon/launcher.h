/*
 * launcher.h
 *	  The process that starts the worker of each database that belongs to a cluster.
 */
#ifndef COLOCATE_LAUNCHER_H
#define COLOCATE_LAUNCHER_H

extern void launcher_init(void);

#endif
