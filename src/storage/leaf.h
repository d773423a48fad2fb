/*
 * leaf.h
 *	  The heaps that hold this node's partitions of a table.
 */
#ifndef COLOCATE_LEAF_H
#define COLOCATE_LEAF_H

#include "catalog/catalog_cache.h"

/* Cached.  Both raise an error if this node does not hold the partition. */
extern Oid leaf_oid(const DistTable *table, int partition);
extern Oid leaf_index_oid(const DistTable *table, int partition, Oid index);

/* The table that a leaf belongs to, or InvalidOid for any other relation. */
extern Oid leaf_parent(Oid relid);

#endif
