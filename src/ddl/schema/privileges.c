/*
 * privileges.c
 *	  Copies access control lists between nodes, grantors and all.
 *
 * The lists are stored as they are.  GRANT could not rebuild them without
 * acting as each grantor in turn, in an order that the catalog does not keep.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"

/* The catalog row that holds one list. */
typedef struct AclRow
{
	Relation catalog;
	HeapTuple tuple; /* NULL if there is no such column */
	AttrNumber column;
	Acl *acl;
} AclRow;

static HeapTuple
object_row(Relation catalog, const ObjectAddress *object)
{
	HeapTuple tuple = get_catalog_object_by_oid(catalog, get_object_attnum_oid(object->classId),
												object->objectId);

	if (tuple == NULL)
		elog(ERROR, "object %u of catalog %u is missing", object->objectId, object->classId);
	return tuple;
}

Oid
object_owner(const ObjectAddress *object)
{
	Relation catalog;
	Datum owner;
	bool isnull;

	if (!is_objectclass_supported(object->classId) ||
		get_object_attnum_owner(object->classId) == InvalidAttrNumber)
		return InvalidOid;
	catalog = table_open(object->classId, AccessShareLock);
	owner = heap_getattr(object_row(catalog, object), get_object_attnum_owner(object->classId),
						 RelationGetDescr(catalog), &isnull);
	table_close(catalog, AccessShareLock);
	return DatumGetObjectId(owner);
}

static AclRow
acl_row_open(const ObjectAddress *object, AttrNumber attnum, LOCKMODE mode)
{
	AclRow row = {0};
	bool isnull = true;
	Datum acl = 0;

	row.catalog = table_open(attnum == 0 ? object->classId : AttributeRelationId, mode);
	row.column = attnum == 0 ? get_object_attnum_acl(object->classId) : Anum_pg_attribute_attacl;
	row.tuple = attnum == 0 ? object_row(row.catalog, object)
							: SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(object->objectId),
												  Int16GetDatum(attnum));
	if (row.tuple)
		acl = heap_getattr(row.tuple, row.column, RelationGetDescr(row.catalog), &isnull);
	row.acl = isnull ? NULL : DatumGetAclPCopy(acl);
	return row;
}

List *
privileges_of(const ObjectAddress *object)
{
	char relkind = object_relkind(object);
	List *result = NIL;

	if (!is_objectclass_supported(object->classId) || object->classId == DefaultAclRelationId ||
		get_object_attnum_acl(object->classId) == InvalidAttrNumber || object_is_index(object))
		return NIL;

	for (AttrNumber attnum = relkind ? FirstLowInvalidHeapAttributeNumber + 1 : 0;
		 relkind || attnum == 0; attnum++)
	{
		AclRow row = acl_row_open(object, attnum, AccessShareLock);
		Privileges *privileges = palloc(sizeof(Privileges));

		privileges->attnum = attnum;
		privileges->acl =
			row.acl ? OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(row.acl)) : NULL;
		table_close(row.catalog, AccessShareLock);
		if (row.tuple)
			result = lappend(result, privileges);
		else if (attnum > 0)
			break;
	}
	return result;
}

/* A list has one dimension even when it is empty, unlike other arrays. */
static Datum
parse_acl(const char *text)
{
	if (strcmp(text, "{}") == 0)
		return PointerGetDatum(make_empty_acl());
	return OidInputFunctionCall(F_ARRAY_IN, pstrdup(text), ACLITEMOID, -1);
}

static void
set_one(const ObjectAddress *object, const Privileges *privileges)
{
	AclRow row = acl_row_open(object, privileges->attnum, RowExclusiveLock);
	bool isnull = privileges->acl == NULL;
	Datum acl = isnull ? 0 : parse_acl(privileges->acl);
	int column = row.column;

	if (row.tuple && (row.acl || !isnull))
	{
		Oid *old_roles;
		Oid *new_roles;
		int nold = aclmembers(row.acl, &old_roles);
		int nnew = aclmembers((Acl *) DatumGetPointer(acl), &new_roles);
		HeapTuple changed = heap_modify_tuple_by_cols(row.tuple, RelationGetDescr(row.catalog), 1,
													  &column, &acl, &isnull);

		CatalogTupleUpdate(row.catalog, &row.tuple->t_self, changed);
		updateAclDependencies(object->classId, object->objectId, privileges->attnum,
							  object_owner(object), nold, old_roles, nnew, new_roles);
		CommandCounterIncrement();
	}
	table_close(row.catalog, RowExclusiveLock);
}

/* VACUUM writes the rows of relations and databases in place. */
static void
hold_off_vacuum(const ObjectAddress *object)
{
	if (object->classId == RelationRelationId)
		LockRelationOid(object->objectId, ShareUpdateExclusiveLock);
	else if (object->classId == DatabaseRelationId)
	{
		Relation catalog = table_open(DatabaseRelationId, RowExclusiveLock);

		LockTuple(catalog, &object_row(catalog, object)->t_self, ExclusiveLock);
		table_close(catalog, NoLock);
	}
}

void
privileges_set(const ObjectAddress *object, List *privileges)
{
	ListCell *cell;

	if (privileges != NIL)
		hold_off_vacuum(object);
	foreach (cell, privileges)
		set_one(object, lfirst(cell));
}
