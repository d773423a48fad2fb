/*
 * all_nodes.h
 *	  How a view gets its rows from every node, whatever state the cluster is in.
 */
#ifndef COLOCATE_ALL_NODES_H
#define COLOCATE_ALL_NODES_H

#include "network/link/request.h"

/* The handler runs as any role, and must neither wait for users' locks nor raise an error. */
extern void answer_all_nodes(RequestKind kind, RequestHandler handler);

/* The replies, one after another.  Warns of a silent node that its "things" are left out. */
extern StringInfo ask_all_nodes(RequestKind kind, const char *things);

#endif
