/*
 * views.c
 *	  How a view gets its rows from every node, whatever state the cluster is in.
 */
#include "postgres.h"

#include "base/catalog/catalog.h"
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
