/*
 * internal.h
 *	  What the files of members/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_MEMBERS_INTERNAL_H
#define COLOCATE_MEMBERS_INTERNAL_H

#include "cluster/members/members.h"

/* --- admission.c: Whether a server can join the cluster. */

/* Changes nothing.  The connection's search_path must be pinned. */
extern void check_admission(Connection *server, const char *name);

#endif
