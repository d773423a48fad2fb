/*
 * membership_probe.h
 *	  Finds out whether any database of this server is a cluster's member.
 */
#ifndef COLOCATE_MEMBERSHIP_PROBE_H
#define COLOCATE_MEMBERSHIP_PROBE_H

#include "nodes/pg_list.h"

#include "base/util/node_set.h"

typedef struct Membership
{
	bool is_member; /* it has joined, has not left, and its address has the database's name */
	NameData cluster;
	NameData node;
	NameData link_role;
	int npeers;
	uint64 peers[MAX_NODES]; /* for each other node, a hash of its server's host and port */
} Membership;

/* Works while this transaction has the database locked, but does not see its changes to the name.
 */
extern Membership membership_of(Oid database);

/* For another database.  Also tells which of these roles it shares.  Both lists are of OIDs. */
extern Membership membership_and_roles(Oid database, List *roles, List **shared);

#endif
