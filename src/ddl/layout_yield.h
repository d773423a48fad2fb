/*
 * layout_yield.h
 *	  Gets a key or a chain that colocate chose out of the way of DDL.
 */
#ifndef COLOCATE_LAYOUT_YIELD_H
#define COLOCATE_LAYOUT_YIELD_H

#include "nodes/nodes.h"

/* Called before any DDL statement. */
extern void layouts_yield_to(Node *statement);

#endif
