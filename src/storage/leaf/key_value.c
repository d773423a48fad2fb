/*
 * key_value.c
 *	  A key's value: out of a row, hashed, and on the wire.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/datum.h"

#include "base/catalog/catalog.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"

const KeyValue *
key_value_of(const Key *key, TupleTableSlot *row, RowKeyValue *room)
{
	if (unlikely(key->ncolumns > INDEX_MAX_KEYS))
		elog(ERROR, "key has more than %d columns", INDEX_MAX_KEYS);
	for (int i = 0; i < key->ncolumns; i++)
		room->values[i] = slot_getattr(row, key->columns[i].attnum, &room->nulls[i]);
	room->value = (KeyValue){room->values, room->nulls, NULL};
	return &room->value;
}

bool
key_value_has_null(const Key *key, const KeyValue *value)
{
	return memchr(value->nulls, true, key->ncolumns) != NULL;
}

uint64
key_value_hash(const Key *key, const KeyValue *value)
{
	return key_hash(key, value->values, value->nulls, value->types);
}

int
key_value_partition(const DistTable *table, const Key *key, const KeyValue *value)
{
	if (table->zone->npartitions == 1)
		return 0;
	return hash_partition(table->zone, key_value_hash(key, value));
}

bool
key_is_unchanged(const Key *key, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		AttrNumber attnum = key->columns[i].attnum;
		Form_pg_attribute column = TupleDescAttr(new->tts_tupleDescriptor, attnum - 1);
		bool was_null;
		bool is_null;
		Datum before = slot_getattr(old, attnum, &was_null);
		Datum after = slot_getattr(new, attnum, &is_null);

		if (was_null != is_null ||
			(!is_null && !datum_image_eq(before, after, column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

void
table_key_write(StringInfo out, const DistTable *table, const Key *key)
{
	pq_sendint32(out, table->id);
	pq_sendint32(out, OidIsValid(key->directory) ? dist_table(key->directory)->id : 0);
}

const Key *
table_key_read(StringInfo in, const DistTable **table)
{
	int id = pq_getmsgint(in, 4);
	const Key *key = dist_table_key(id, pq_getmsgint(in, 4));

	*table = dist_table_by_id(id);
	return key;
}

void
key_value_write(StringInfo out, const Key *key, const KeyValue *value)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		object_write(out, TypeRelationId, key_value_type(key, value, i));
		value_write(out, key_value_type(key, value, i), value->values[i], value->nulls[i]);
	}
}

KeyValue
key_value_read(StringInfo in, const Key *key)
{
	KeyValue value = {palloc(key->ncolumns * sizeof(Datum)), palloc(key->ncolumns * sizeof(bool)),
					  palloc(key->ncolumns * sizeof(Oid))};

	for (int i = 0; i < key->ncolumns; i++)
	{
		value.types[i] = object_read(in, TypeRelationId);
		value.values[i] = value_read(in, value.types[i], &value.nulls[i]);
	}
	return value;
}
