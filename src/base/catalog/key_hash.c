/*
 * key_hash.c
 *	  From key values to a partition.  Stored data depends on every bit of it.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"

/*
 * With a seed of zero, the rows of a partition would agree in the bits by
 * which hash joins and hash indexes choose a bucket.
 */
#define KEY_SEED UINT64CONST(0x636F6C6F63617465)
#define COLUMN_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)
#define NULL_HASH UINT64CONST(0)

static uint64
hash_enum_label(Datum value)
{
	HeapTuple tuple = SearchSysCache1(ENUMOID, value);
	const char *label;
	uint64 hash;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for enum value %u", DatumGetObjectId(value));
	label = NameStr(((Form_pg_enum) GETSTRUCT(tuple))->enumlabel);
	hash = hash_bytes_extended((const unsigned char *) label, strlen(label), KEY_SEED);
	ReleaseSysCache(tuple);
	return hash;
}

static Oid
family_hash_function(const KeyColumn *column, Oid type)
{
	TypeCacheEntry *entry = lookup_type_cache(getBaseType(type), TYPECACHE_HASH_OPFAMILY |
																	 TYPECACHE_HASH_EXTENDED_PROC);
	Oid function = entry->hash_opf == column->hash_family
					   ? entry->hash_extended_proc
					   : get_opfamily_proc(column->hash_family, entry->type_id, entry->type_id,
										   HASHEXTENDED_PROC);

	if (!OidIsValid(function))
		elog(ERROR, "type %s is not in the hash operator family of type %s", format_type_be(type),
			 format_type_be(column->type));
	return function;
}

static uint64
hash_value(KeyColumn *column, Datum value, Oid type)
{
	Datum seed = UInt64GetDatum(KEY_SEED);

	if (column->hash.fn_oid == F_HASHENUMEXTENDED)
		return hash_enum_label(value);

	/* An operator on arrays or ranges declares its arguments as polymorphic. */
	if (type == column->type || IsPolymorphicType(type))
		return DatumGetUInt64(FunctionCall2Coll(&column->hash, column->collation, value, seed));
	return DatumGetUInt64(
		OidFunctionCall2Coll(family_hash_function(column, type), column->collation, value, seed));
}

uint64
key_hash(const Key *key, const Datum *values, const bool *nulls, const Oid *types)
{
	uint64 hash = 0;

	for (int i = 0; i < key->ncolumns; i++)
	{
		KeyColumn *column = &key->columns[i];

		hash *= COLUMN_MULTIPLIER;
		hash +=
			nulls[i] ? NULL_HASH : hash_value(column, values[i], types ? types[i] : column->type);
	}
	return hash;
}

int
hash_partition(const Zone *zone, uint64 hash)
{
	return (int) (hash % zone->npartitions);
}

PG_FUNCTION_INFO_V1(colocate_key_hash);

/* The hash of its arguments as a key.  Only sql/hash_vectors.sql declares it. */
Datum
colocate_key_hash(PG_FUNCTION_ARGS)
{
	Key key = {PG_NARGS(), palloc0(PG_NARGS() * sizeof(KeyColumn))};
	Datum values[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];

	for (int i = 0; i < key.ncolumns; i++)
	{
		key_column_init_type(&key.columns[i], get_fn_expr_argtype(fcinfo->flinfo, i),
							 PG_GET_COLLATION());
		values[i] = PG_GETARG_DATUM(i);
		nulls[i] = PG_ARGISNULL(i);
	}
	PG_RETURN_INT64((int64) key_hash(&key, values, nulls, NULL));
}
