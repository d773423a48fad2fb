/*
 * visibility.h
 *	  Who may see what a role's sessions do, by the rule of pg_stat_activity.
 */
#ifndef COLOCATE_VISIBILITY_H
#define COLOCATE_VISIBILITY_H

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"

#define HIDDEN_STATEMENT "<insufficient privilege>"

/* By name, as OIDs differ between nodes.  NULL for a process that has no role. */
static inline bool
may_watch_role(const char *name)
{
	Oid role = name != NULL ? get_role_oid(name, true) : InvalidOid;

	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (OidIsValid(role) && has_privs_of_role(GetUserId(), role));
}

#endif
