/*
 * node_set.h
 *	  Sets of nodes.  A node's id is its bit.
 */
#ifndef COLOCATE_NODE_SET_H
#define COLOCATE_NODE_SET_H

#include "port/pg_bitutils.h"

#define MAX_NODES 64

typedef uint64 NodeSet;

#define NODE_SET(node) (UINT64CONST(1) << (node))
#define node_set_has(set, node) (((set) &NODE_SET(node)) != 0)
#define node_set_size(set) pg_popcount64(set)

/* The lowest member above "after", or -1. */
static inline int
node_set_next(NodeSet set, int after)
{
	NodeSet rest = after + 1 < MAX_NODES ? set >> (after + 1) : 0;

	return rest == 0 ? -1 : after + 1 + pg_rightmost_one_pos64(rest);
}

#define foreach_node_id(node, set)                                                                 \
	for (int node = node_set_next(set, -1); (node) >= 0; (node) = node_set_next(set, node))

#endif
