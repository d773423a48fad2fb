/*
 * internal.h
 *	  What the files of daemon/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DAEMON_INTERNAL_H
#define COLOCATE_DAEMON_INTERNAL_H

#include "transaction/daemon/daemon.h"

/* --- launcher.c: The process that starts the worker of each database that belongs to a cluster. */

extern void launcher_init(void);

#endif
