/*
 * directory.h
 *	  From the value of a chain key or a global index to its partition.
 */
#ifndef COLOCATE_DIRECTORY_H
#define COLOCATE_DIRECTORY_H

#include "storage/leaf/key_value.h"
#include "transaction/snapshot/cut.h"

extern void directory_init(void);

/*
 * The partitions of several values as a cut sees them, in one round trip per
 * node; remembers them as hints.  A value with no entry, or with a NULL, is
 * at its hash.  Without a cut, gives the latest state.
 */
extern void directory_lookup(const DistTable *table, const Key *key, const KeyValue *values,
							 int count, Cut *cut, int *partitions);

/* A directory is filled from the latest rows, of which a snapshot may know nothing. */
extern bool directory_is_newer(const DistTable *directory, Snapshot snapshot);

/* Where the value was last seen, or -1.  Possibly wrong. */
extern int directory_last_seen(const Key *key, const KeyValue *value);

/* The same, but for an unknown value it asks where that is listed now. */
extern int directory_hint(const Key *key, const KeyValue *value);
extern void directory_hint_set(const Key *key, uint64 hash, int partition);

/*
 * Confirms a hint on the node that it names: all rows with one value are in
 * one partition, so finding any of them there is proof.
 */
extern bool leaf_has_key(const DistTable *table, int partition, const Key *key,
						 const KeyValue *value, Snapshot snapshot);

#endif
