/*
 * internal.h
 *	  What the files of members/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_MEMBERS_INTERNAL_H
#define COLOCATE_MEMBERS_INTERNAL_H

#include "cluster/members/members.h"

/* --- catalog_copy.c */

/* Adds those rows of a catalog table that the node lacks. */
extern void copy_rows(int node, const char *table);

/* --- enlist.c */

extern void check_node_name(const char *name);

/* What the catalog keeps of a connection string: no user or password, but always the database. */
extern char *address_of(const char *conninfo, const char *database);

/* --- operator.c */

/* Refuses all but a superuser, and any null argument. */
extern void check_superuser_call(FunctionCallInfo fcinfo, const char *command);

/* Starts a function that changes membership, and returns its arguments as strings. */
extern char **membership_begin(FunctionCallInfo fcinfo, const char *command);

#endif
