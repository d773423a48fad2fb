/*
 * codec_object.c
 *	  Names catalog objects in a way that another node can resolve.
 *
 * An object is found by the key of its catalog's unique index on names.  That
 * checks no privilege on the schema, just as following an OID would not.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "network/codec/codec.h"

typedef enum Spelling
{
	BY_OID,
	BY_NAME,
	BY_ELEMENT /* an array type, whose generated name may differ between nodes */
} Spelling;

/* A column of the key.  "refers_to" is a catalog, or else the column's own type. */
typedef struct KeyPart
{
	AttrNumber attnum;
	Oid refers_to;
} KeyPart;

#define MAX_KEY_PARTS 4
#define NO_CACHE (-1)

typedef struct Catalog
{
	Oid classid;
	const char *noun;
	int by_oid;
	int by_name;
	KeyPart key[MAX_KEY_PARTS];
} Catalog;

/* clang-format off */
static const Catalog catalogs[] = {
	{EnumRelationId, "enum label", ENUMOID, ENUMTYPOIDNAME,
	 {{Anum_pg_enum_enumtypid, TypeRelationId}, {Anum_pg_enum_enumlabel, NAMEOID}}},
	{TypeRelationId, "type", TYPEOID, TYPENAMENSP,
	 {{Anum_pg_type_typname, NAMEOID}, {Anum_pg_type_typnamespace, NamespaceRelationId}}},
	{NamespaceRelationId, "schema", NAMESPACEOID, NAMESPACENAME,
	 {{Anum_pg_namespace_nspname, NAMEOID}}},
	{RelationRelationId, "relation", RELOID, RELNAMENSP,
	 {{Anum_pg_class_relname, NAMEOID}, {Anum_pg_class_relnamespace, NamespaceRelationId}}},
	{ProcedureRelationId, "function", PROCOID, PROCNAMEARGSNSP,
	 {{Anum_pg_proc_proname, NAMEOID}, {Anum_pg_proc_proargtypes, OIDVECTOROID},
	  {Anum_pg_proc_pronamespace, NamespaceRelationId}}},
	{OperatorRelationId, "operator", OPEROID, OPERNAMENSP,
	 {{Anum_pg_operator_oprname, NAMEOID}, {Anum_pg_operator_oprleft, TypeRelationId},
	  {Anum_pg_operator_oprright, TypeRelationId},
	  {Anum_pg_operator_oprnamespace, NamespaceRelationId}}},
	{CollationRelationId, "collation", COLLOID, COLLNAMEENCNSP,
	 {{Anum_pg_collation_collname, NAMEOID}, {Anum_pg_collation_collencoding, INT4OID},
	  {Anum_pg_collation_collnamespace, NamespaceRelationId}}},
	{AuthIdRelationId, "role", AUTHOID, AUTHNAME, {{Anum_pg_authid_rolname, NAMEOID}}},
	{AccessMethodRelationId, "access method", AMOID, AMNAME, {{Anum_pg_am_amname, NAMEOID}}},
	{LanguageRelationId, "language", LANGOID, LANGNAME, {{Anum_pg_language_lanname, NAMEOID}}},
	{OperatorClassRelationId, "operator class", CLAOID, CLAAMNAMENSP,
	 {{Anum_pg_opclass_opcmethod, AccessMethodRelationId}, {Anum_pg_opclass_opcname, NAMEOID},
	  {Anum_pg_opclass_opcnamespace, NamespaceRelationId}}},
	{OperatorFamilyRelationId, "operator family", OPFAMILYOID, OPFAMILYAMNAMENSP,
	 {{Anum_pg_opfamily_opfmethod, AccessMethodRelationId}, {Anum_pg_opfamily_opfname, NAMEOID},
	  {Anum_pg_opfamily_opfnamespace, NamespaceRelationId}}},
	{TSConfigRelationId, "text search configuration", TSCONFIGOID, TSCONFIGNAMENSP,
	 {{Anum_pg_ts_config_cfgname, NAMEOID}, {Anum_pg_ts_config_cfgnamespace, NamespaceRelationId}}},
	{TSDictionaryRelationId, "text search dictionary", TSDICTOID, TSDICTNAMENSP,
	 {{Anum_pg_ts_dict_dictname, NAMEOID}, {Anum_pg_ts_dict_dictnamespace, NamespaceRelationId}}},
	{ConstraintRelationId, "constraint", CONSTROID, NO_CACHE,
	 {{Anum_pg_constraint_conrelid, RelationRelationId},
	  {Anum_pg_constraint_contypid, TypeRelationId}, {Anum_pg_constraint_conname, NAMEOID}}},
};
/* clang-format on */

/* All of these catalogs begin with the OID. */
#define OID_COLUMN 1

static const Catalog *
catalog_by_id(Oid classid)
{
	for (int i = 0; i < lengthof(catalogs); i++)
		if (catalogs[i].classid == classid)
			return &catalogs[i];
	elog(ERROR, "cannot name objects of catalog %u to another node", classid);
}

static void
key_part_write(StringInfo out, Oid refers_to, Datum value)
{
	if (refers_to == NAMEOID)
	{
		const char *name = NameStr(*DatumGetName(value));

		appendBinaryStringInfo(out, name, strlen(name) + 1);
	}
	else if (refers_to == INT4OID)
		pq_sendint32(out, DatumGetInt32(value));
	else if (refers_to == OIDVECTOROID)
	{
		oidvector *types = (oidvector *) DatumGetPointer(value);

		pq_sendint16(out, types->dim1);
		for (int i = 0; i < types->dim1; i++)
			object_write(out, TypeRelationId, types->values[i]);
	}
	else
		object_write(out, refers_to, DatumGetObjectId(value));
}

static Datum
key_part_read(StringInfo in, Oid refers_to)
{
	if (refers_to == NAMEOID)
		return CStringGetDatum(pq_getmsgrawstring(in));
	if (refers_to == INT4OID)
		return Int32GetDatum(pq_getmsgint(in, 4));
	if (refers_to == OIDVECTOROID)
	{
		oidvector *types = buildoidvector(NULL, pq_getmsgint(in, 2));

		for (int i = 0; i < types->dim1; i++)
			types->values[i] = object_read(in, TypeRelationId);
		return PointerGetDatum(types);
	}
	return ObjectIdGetDatum(object_read(in, refers_to));
}

/* Over there, the name of this session's temporary schema belongs to some other session. */
static void
refuse_temporary_schema(Oid schema)
{
	if (isAnyTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot send a reference to a temporary object to another node"),
				errhint("Create the object in a permanent schema."));
}

static bool
names_object(Oid classid, Oid objid)
{
	return OidIsValid(objid) && !IsPinnedObject(classid, objid) &&
		   SearchSysCacheExists1(catalog_by_id(classid)->by_oid, ObjectIdGetDatum(objid));
}

/*
 * An OID that names nothing, as a reg* value may be, travels as the number it
 * is.  A node on which that number is taken keeps it with the top bit inverted,
 * so that it does not come to mean an unrelated object.
 */
#define DISGUISED(objid) ((objid) ^ 0x80000000U)

void
object_write(StringInfo out, Oid classid, Oid objid)
{
	const Catalog *catalog = NULL;
	HeapTuple tuple = NULL;

	if (!IsPinnedObject(classid, objid) && OidIsValid(objid))
	{
		catalog = catalog_by_id(classid);
		tuple = SearchSysCache1(catalog->by_oid, ObjectIdGetDatum(objid));
	}
	if (!HeapTupleIsValid(tuple))
	{
		pq_sendbyte(out, BY_OID);
		pq_sendint32(out, catalog != NULL && names_object(classid, DISGUISED(objid))
							  ? DISGUISED(objid)
							  : objid);
		return;
	}

	if (classid == NamespaceRelationId)
		refuse_temporary_schema(objid);

	if (classid == TypeRelationId && IsTrueArrayType((Form_pg_type) GETSTRUCT(tuple)))
	{
		pq_sendbyte(out, BY_ELEMENT);
		object_write(out, classid, ((Form_pg_type) GETSTRUCT(tuple))->typelem);
	}
	else
	{
		pq_sendbyte(out, BY_NAME);
		for (int i = 0; i < MAX_KEY_PARTS && catalog->key[i].attnum != 0; i++)
		{
			bool isnull;
			Datum value = SysCacheGetAttr(catalog->by_oid, tuple, catalog->key[i].attnum, &isnull);

			key_part_write(out, catalog->key[i].refers_to, value);
		}
	}
	ReleaseSysCache(tuple);
}

static Oid
object_by_key(const Catalog *catalog, const Datum *key)
{
	if (catalog->classid != ConstraintRelationId)
		return GetSysCacheOid(catalog->by_name, OID_COLUMN, key[0], key[1], key[2], key[3]);
	if (OidIsValid(DatumGetObjectId(key[0])))
		return get_relation_constraint_oid(DatumGetObjectId(key[0]), DatumGetCString(key[2]), true);
	return get_domain_constraint_oid(DatumGetObjectId(key[1]), DatumGetCString(key[2]), true);
}

Oid
object_read(StringInfo in, Oid classid)
{
	Spelling spelling = pq_getmsgbyte(in);
	Datum key[MAX_KEY_PARTS] = {0};
	const Catalog *catalog;
	const char *name = NULL;
	Oid objid;

	if (spelling == BY_OID)
	{
		objid = pq_getmsgint(in, 4);
		return names_object(classid, objid) ? DISGUISED(objid) : objid;
	}
	if (spelling == BY_ELEMENT)
		return get_array_type(object_read(in, classid));

	catalog = catalog_by_id(classid);
	for (int i = 0; i < MAX_KEY_PARTS && catalog->key[i].attnum != 0; i++)
	{
		key[i] = key_part_read(in, catalog->key[i].refers_to);
		if (catalog->key[i].refers_to == NAMEOID)
			name = DatumGetCString(key[i]);
	}

	objid = object_by_key(catalog, key);
	if (!OidIsValid(objid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" does not exist on every node", catalog->noun, name),
				errhint("Create it under the same name on the nodes that lack it."));
	return objid;
}
