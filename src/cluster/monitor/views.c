/*
 * views.c
 *	  What the views share: getting rows from every node, and deciding who may see them.
 *
 * Views are needed most when the cluster is in trouble.  So their requests are served under any
 * epoch, and a node that does not answer costs only a warning.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/monitor/internal.h"
#include "network/link/link.h"

void
answer_all_nodes(RequestKind kind, RequestHandler handler)
{
	request_register_special(kind, handler, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}

StringInfo
ask_all_nodes(RequestKind kind, const char *things)
{
	StringInfo replies = makeStringInfo();
	NodeSet silent = fan_out_gather(cluster_get()->nodes, kind, replies);

	foreach_node_id (node, silent)
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" did not answer, so its %s are left out",
					   cluster_get()->members[node].name, things),
				errdetail_unreachable(NODE_SET(node)));
	return replies;
}

bool
may_watch_role(const char *name)
{
	Oid role = name != NULL ? get_role_oid(name, true) : InvalidOid;

	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (OidIsValid(role) && has_privs_of_role(GetUserId(), role));
}

void
check_right_to_call(Oid function)
{
	AclResult result = function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
}
