/*
 * leaf.h
 *	  The heaps that hold this node's partitions of a table.
 */
#ifndef COLOCATE_LEAF_H
#define COLOCATE_LEAF_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "base/catalog/catalog_cache.h"

#define DIRECTORY_SCHEMA "pg_colocate"

/*
 * Cached.  Both raise an error if this node does not hold the partition, and the
 * first also if this node or this transaction has no right to it any more.
 */
extern Oid leaf_oid(const DistTable *table, int partition);
extern Oid leaf_index_oid(const DistTable *table, int partition, Oid index);

/* As those two, and safe against a move that replaces the leaf meanwhile. */
extern Relation leaf_open(const DistTable *table, int partition, LOCKMODE mode);
extern Relation leaf_index_open(const DistTable *table, int partition, Oid index, LOCKMODE mode);

/* Looks afresh, and finds a stale leaf too.  InvalidOid if there is none. */
extern Oid leaf_find(const DistTable *table, int partition);

/* The table that a leaf belongs to, or InvalidOid for any other relation. */
extern Oid leaf_parent(Oid relid);

/* A clone is a leaf or a leaf's index, and its original is the shell or the shell's index. */
extern Oid leaf_original(Oid relid);
extern List *leaf_clones(Oid original);

/* The partition of a clone, or of a schema of leaves; -1 for any other. */
extern int leaf_partition(Oid relid);
extern int leaf_schema_partition(Oid schema);

/* Whether a schema is one of leaves, or that of directories. */
extern bool schema_is_hidden(Oid schema);

extern char *leaf_schema_name(Oid user_schema, int partition);

#endif
