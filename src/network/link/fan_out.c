/*
 * fan_out.c
 *	  One request to several nodes at once.
 */
#include "postgres.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"

void
fan_out_each(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo const *bodies,
			 StringInfo *replies)
{
	int self = cluster_get()->self;
	Request *requests[MAX_NODES];

	/* This node goes last, so that the others work meanwhile. */
	foreach_node_id (node, nodes & ~NODE_SET(self))
		requests[node] = request_send(node, kind, effect, bodies[node]);
	if (node_set_has(nodes, self))
		requests[self] = request_send(self, kind, effect, bodies[self]);

	foreach_node_id (node, nodes)
	{
		StringInfo reply = request_wait(requests[node]);

		if (replies != NULL)
			replies[node] = reply;
	}
	if (effect == EFFECT_WRITES)
		requests_catch_up();
}

void
fan_out(NodeSet nodes, RequestKind kind, RequestEffect effect, StringInfo body, StringInfo *replies)
{
	StringInfo bodies[MAX_NODES];

	foreach_node_id (node, nodes)
		bodies[node] = body;
	fan_out_each(nodes, kind, effect, bodies, replies);
}

NodeSet
fan_out_gather(NodeSet nodes, RequestKind kind, StringInfo out)
{
	NodeSet reachable = members_reachable(nodes);
	Request *requests[MAX_NODES];

	foreach_node_id (node, reachable)
		requests[node] = request_send(node, kind, EFFECT_READS, NULL);
	foreach_node_id (node, reachable)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply == NULL)
			continue;
		appendBinaryStringInfo(out, reply->data, reply->len);
		nodes &= ~NODE_SET(node);
	}
	return nodes;
}
