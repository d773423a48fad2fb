/*
 * leaf_sizes.h
 *	  The rows and the disk space of a distributed table or its index, on each node.
 */
#ifndef COLOCATE_LEAF_SIZES_H
#define COLOCATE_LEAF_SIZES_H

#include "common/relpath.h"

#include "base/catalog/catalog_cache.h"

/* What pg_relation_size(), pg_table_size() and pg_indexes_size() measure, in bytes. */
typedef struct Sizes
{
	int64 fork;
	int64 table;
	int64 indexes;
} Sizes;

typedef struct ReplicaSizes
{
	bool exists;
	int64 rows; /* an estimate */
	bool measured;
	Sizes sizes;
} ReplicaSizes;

/* Rows are estimated without a lock, but PostgreSQL takes one to measure a relation. */
typedef enum Measuring
{
	MEASURE_NONE,
	MEASURE_UNLOCKED,
	MEASURE_ALL
} Measuring;

/* By node, and then by partition.  NULL for a node that was not reached. */
typedef struct Survey
{
	const Zone *zone;
	ReplicaSizes *nodes[MAX_NODES];
} Survey;

extern void leaf_sizes_init(void);

/* The distributed table that a relation is, or is an index of; otherwise NULL. */
extern const DistTable *dist_table_behind(Oid relid);

/* This node's replicas of a table or of one of its indexes, by partition. */
extern ReplicaSizes *replicas_measure(const DistTable *table, Oid relid, ForkNumber fork,
									  Measuring which);

/* Asks all nodes that can be reached.  NULL unless the relation has a dist_table_behind(). */
extern Survey *survey_take(Oid relid, ForkNumber fork);

/* NULL if that replica could not be measured. */
extern const Sizes *survey_replica(const Survey *survey, int partition, int node);

#endif
