/*
 * membership_probe.h
 *	  Finds out whether any database of this server is a cluster's member.
 */
#ifndef COLOCATE_MEMBERSHIP_PROBE_H
#define COLOCATE_MEMBERSHIP_PROBE_H

typedef struct Membership
{
	bool is_member; /* it has joined, has not left, and its address has the database's name */
	NameData cluster;
	NameData node;
	NameData link_role;
} Membership;

/* Works while this transaction has the database locked, but does not see its changes to the name.
 */
extern Membership membership_of(Oid database);

#endif
