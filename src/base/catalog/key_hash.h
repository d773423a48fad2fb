/*
 * key_hash.h
 *	  From key values to a partition.  Stored data depends on every bit of it.
 */
#ifndef COLOCATE_KEY_HASH_H
#define COLOCATE_KEY_HASH_H

#include "base/catalog/catalog_cache.h"

/*
 * types gives each value's type, which may be any in the column's hash
 * operator family.  NULL stands for the columns' own types.
 */
extern uint64 key_hash(const Key *key, const Datum *values, const bool *nulls, const Oid *types);

extern int hash_partition(const Zone *zone, uint64 hash);

#endif
