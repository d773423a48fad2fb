/*
 * admission.h
 *	  Whether a server can join the cluster.
 */
#ifndef COLOCATE_ADMISSION_H
#define COLOCATE_ADMISSION_H

#include "cluster/members/connection.h"

/* Changes nothing.  The connection's search_path must be pinned. */
extern void check_admission(Connection *server, const char *name);

#endif
