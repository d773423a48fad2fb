/*
 * leaf_guard.h
 *	  Keeps ordinary roles from leaves, directories and the catalog.
 */
#ifndef COLOCATE_LEAF_GUARD_H
#define COLOCATE_LEAF_GUARD_H

#include "catalog/objectaccess.h"
#include "nodes/pg_list.h"

/* Set while a fragment runs for another node. */
extern bool running_fragment;

/* For hooks.c. */
extern void leaf_guard_schema_search(Oid schema, ObjectAccessNamespaceSearch *search);
extern bool leaf_guard_permits(List *uses, bool report);

#endif
