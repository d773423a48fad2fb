/*
 * key_column.c
 *	  The columns of a key, and which types they may have.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"

#define HASH_INFO (TYPECACHE_HASH_OPFAMILY | TYPECACHE_HASH_EXTENDED_PROC)

/* Whether a type's own hash of a value is the same on every node, for good. */
static bool
hash_is_stable(Oid type)
{
	TypeCacheEntry *entry = lookup_type_cache(getBaseType(type), HASH_INFO);
	Oid base = entry->type_id;

	/* A composite type's hash changes with ALTER TYPE, and the others hash OIDs. */
	if (entry->typtype == TYPTYPE_COMPOSITE || entry->typtype == TYPTYPE_ENUM ||
		base == ACLITEMOID || (entry->hash_opintype == OIDOID && base != OIDOID))
		return false;
	if (entry->typtype == TYPTYPE_RANGE)
		return hash_is_stable(get_range_subtype(base));
	if (entry->typtype == TYPTYPE_MULTIRANGE)
		return hash_is_stable(get_multirange_range(base));
	return !OidIsValid(get_element_type(base)) || hash_is_stable(get_element_type(base));
}

const char *
key_type_objection(Oid type)
{
	Oid base = getBaseType(type);

	if (!OidIsValid(lookup_type_cache(base, HASH_INFO)->hash_extended_proc))
		return psprintf("Type %s has no extended hash function.", format_type_be(type));
	if (!type_is_enum(base) && !hash_is_stable(base))
		return psprintf("The hash of type %s can differ between nodes or change.",
						format_type_be(type));
	return NULL;
}

void
key_column_init_type(KeyColumn *column, Oid value_type, Oid collation)
{
	TypeCacheEntry *type;

	column->type = getBaseType(value_type);
	column->collation = collation;
	type = lookup_type_cache(column->type, HASH_INFO | TYPECACHE_BTREE_OPFAMILY);
	column->hash_family = type->hash_opf;
	column->btree_family = type->btree_opf;
	if (!OidIsValid(type->hash_extended_proc))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("could not identify an extended hash function for type %s",
					   format_type_be(column->type)));
	fmgr_info(type->hash_extended_proc, &column->hash);
}

void
key_column_init(KeyColumn *column, Oid relid, AttrNumber attnum)
{
	HeapTuple tuple = SearchSysCacheAttNum(relid, attnum);
	Form_pg_attribute attribute;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop a key column of distributed table \"%s\"", get_rel_name(relid)),
				errdetail("The column places the rows of this table or of tables chained to it."),
				errhint("Choose another key with colocate.distribute() first."));
	attribute = (Form_pg_attribute) GETSTRUCT(tuple);
	column->attnum = attnum;
	key_column_init_type(column, attribute->atttypid, attribute->attcollation);
	column->not_null = attribute->attnotnull;
	ReleaseSysCache(tuple);
}

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* All deterministic collations hash and equate by bytes. */
bool
collations_agree(Oid a, Oid b)
{
	return a == b || (is_deterministic(a) && is_deterministic(b));
}
