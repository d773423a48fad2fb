/*
 * fan_out.c
 *	  One request to several nodes at once.
 */
#include "postgres.h"

#include "catalog/catalog_cache.h"
#include "remote/fan_out.h"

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
