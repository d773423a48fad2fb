/*
 * layout_conflicts.h
 *	  Gets a key or a chain that colocate chose out of the way of DDL.
 */
#ifndef COLOCATE_LAYOUT_CONFLICTS_H
#define COLOCATE_LAYOUT_CONFLICTS_H

#include "nodes/nodes.h"

/* Called before any DDL statement. */
extern void resolve_layout_conflicts(Node *statement);

#endif
