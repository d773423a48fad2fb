/*
 * layout_yield.h
 *	  Gets a key or a chain that colocate chose out of the way of DDL.
 */
#ifndef COLOCATE_LAYOUT_YIELD_H
#define COLOCATE_LAYOUT_YIELD_H

#include "catalog/catalog_cache.h"

/* Called before any DDL statement. */
extern void layouts_yield_to(Node *statement);

/* The OIDs of the tables that are chained to this one by inference. */
extern List *inferred_children(Oid relid);

#endif
