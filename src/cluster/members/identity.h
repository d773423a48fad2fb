/*
 * identity.h
 *	  A server's name, address and credentials as a member of a cluster.
 */
#ifndef COLOCATE_IDENTITY_H
#define COLOCATE_IDENTITY_H

#include "fmgr.h"

/* Starts a function that changes membership, and returns its arguments as strings. */
extern char **membership_begin(FunctionCallInfo fcinfo, const char *command);

extern void check_cluster_name(const char *name);
extern void check_node_name(const char *name);

/* What the catalog keeps of a connection string: no user or password, but always the database. */
extern char *address_of(const char *conninfo, const char *database);

#endif
