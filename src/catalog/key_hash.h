/*
 * key_hash.h
 *	  From key values to a partition.  Stored data depends on every bit of it.
 */
#ifndef COLOCATE_KEY_HASH_H
#define COLOCATE_KEY_HASH_H

#include "catalog/catalog_cache.h"

/*
 * types gives each value's type, which may be any in the column's hash
 * operator family.  NULL stands for the columns' own types.
 */
extern uint64 key_hash(const Key *key, const Datum *values, const bool *nulls, const Oid *types);

extern int hash_partition(const Zone *zone, uint64 hash);

/* Why values of a type cannot be hashed as a key, as a sentence; or NULL if they can. */
extern const char *key_type_objection(Oid type);

/* For values that are not a table's column. */
extern void key_column_init_type(KeyColumn *column, Oid value_type, Oid collation);

/* Fails if the current statement has dropped the column. */
extern void key_column_init(KeyColumn *column, Oid relid, AttrNumber attnum);

/* Whether two collations take the same strings for equal. */
extern bool collations_agree(Oid a, Oid b);

#endif
