/*
 * internal.h
 *	  What the files of guard/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_GUARD_INTERNAL_H
#define COLOCATE_GUARD_INTERNAL_H

#include "nodes/pg_list.h"

#include "base/util/node_set.h"
#include "base/util/utility_call.h"
#include "ddl/guard/guard.h"

/* --- member_names.c
 * Keeps the names by which other nodes reach a member: its database's and the link role's.
 */

/* For hooks.c. */
extern void member_names_utility(UtilityCall *call);

/* --- membership_probe.c: Finds out whether any database of this server is a cluster's member. */

typedef struct Membership
{
	bool is_member; /* it has joined, has not left, and its address has the database's name */
	NameData cluster;
	NameData node;
	NameData link_role;
	int npeers;
	uint64 peers[MAX_NODES]; /* for each other node, a hash of its server's host and port */
} Membership;

/* Works while this transaction has the database locked, but misses its change of the name. */
extern Membership membership_of(Oid database);

/* For another database.  Also tells which of these roles it shares.  Both lists are of OIDs. */
extern Membership membership_and_roles(Oid database, List *roles, List **shared);

/* --- local_keys.c */

extern void local_keys_reset(void);

/* --- publications.c */

/* For hooks.c. */
extern void publications_utility(UtilityCall *call);

/* --- server_objects.c */

extern void server_objects_init(void);

#endif
