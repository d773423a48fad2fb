/*
 * placement_write.h
 *	  Transactions that change where replicas are, on the nodes that are not fenced.
 */
#ifndef COLOCATE_PLACEMENT_WRITE_H
#define COLOCATE_PLACEMENT_WRITE_H

#include "lib/stringinfo.h"

#include "base/catalog/catalog_cache.h"

/* New replicas for some partitions. */
typedef struct ReplicaChanges
{
	StringInfoData rows;
} ReplicaChanges;

/* Whether this node does such work when nobody asks for it. */
extern bool leads_placement(void);

/* Takes the DDL lock if it is free, and fails naming a node that is down. */
extern bool placement_begin(void);

extern ReplicaChanges *replica_changes_create(void);
extern void replica_changes_add(ReplicaChanges *changes, const Zone *zone, int number,
								const Partition *partition);

/* Raises the epoch too. */
extern void replica_changes_write(const ReplicaChanges *changes);

/* Both for one partition. */
extern void replicas_write(const Zone *zone, int number, const Partition *partition);

extern void epoch_raise(NodeSet nodes);

/* The rows of a table of the catalog, as the text of an array. */
extern const char *catalog_rows(const char *table);

#endif
