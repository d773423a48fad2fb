/*
 * key_value.h
 *	  A key's value: out of a row, hashed, and on the wire.
 */
#ifndef COLOCATE_KEY_VALUE_H
#define COLOCATE_KEY_VALUE_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"

#include "base/catalog/catalog_cache.h"

/* One value per key column, in any type of the column's hash operator family. */
typedef struct KeyValue
{
	Datum *values;
	bool *nulls;
	Oid *types;
} KeyValue;

#define key_value_type(key, value, i) ((value)->types ? (value)->types[i] : (key)->columns[i].type)

/* Room for a value in the key's own types, for which "types" is NULL. */
typedef struct RowKeyValue
{
	KeyValue value;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
} RowKeyValue;

/* The result points into the row and the room. */
extern const KeyValue *key_value_of(const Key *key, TupleTableSlot *row, RowKeyValue *room);

extern bool key_value_has_null(const Key *key, const KeyValue *value);
extern uint64 key_value_hash(const Key *key, const KeyValue *value);
extern int key_value_partition(const DistTable *table, const Key *key, const KeyValue *value);

/* Whether two rows have the very same bytes in the key's columns. */
extern bool key_is_unchanged(const Key *key, TupleTableSlot *old, TupleTableSlot *new);

/* A key of a table, by ids that do not depend on which other keys a node knows of yet. */
extern void table_key_write(StringInfo out, const DistTable *table, const Key *key);
extern const Key *table_key_read(StringInfo in, const DistTable **table);

extern void key_value_write(StringInfo out, const Key *key, const KeyValue *value);
extern KeyValue key_value_read(StringInfo in, const Key *key);

#endif
