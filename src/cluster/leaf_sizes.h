/*
 * leaf_sizes.h
 *	  The space that a distributed table or its index takes on the disks of the nodes.
 */
#ifndef COLOCATE_LEAF_SIZES_H
#define COLOCATE_LEAF_SIZES_H

#include "common/relpath.h"

#include "catalog/catalog_cache.h"

/* What pg_relation_size(), pg_table_size() and pg_indexes_size() measure, in bytes. */
typedef struct Sizes
{
	int64 fork;
	int64 table;
	int64 indexes;
} Sizes;

typedef struct ReplicaSizes
{
	bool measured;
	Sizes sizes;
} ReplicaSizes;

/* By node, and then by partition.  NULL for a node that was not reached. */
typedef struct Survey
{
	const Zone *zone;
	ReplicaSizes *nodes[MAX_NODES];
} Survey;

extern void leaf_sizes_init(void);

/* The distributed table that a relation is, or is an index of; otherwise NULL. */
extern const DistTable *dist_table_behind(Oid relid);

/* Asks all nodes that can be reached.  NULL unless the relation has a dist_table_behind(). */
extern Survey *survey_take(Oid relid, ForkNumber fork);

/* NULL if that replica could not be measured. */
extern const Sizes *survey_replica(const Survey *survey, int partition, int node);

#endif
