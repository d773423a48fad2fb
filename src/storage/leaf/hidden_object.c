/*
 * hidden_object.c
 *	  Schemas and relations that users do not see, and that go with their owners.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "storage/leaf/leaf.h"

Oid
hidden_schema(const char *name)
{
	ObjectAddress schema;
	ObjectAddress owner;

	ObjectAddressSet(schema, NamespaceRelationId, get_namespace_oid(name, true));
	if (OidIsValid(schema.objectId))
		return schema.objectId;

	/* Passing it off as temporary keeps default privileges from applying. */
	schema.objectId = NamespaceCreate(name, BOOTSTRAP_SUPERUSERID, true);
	ObjectAddressSet(owner, ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false));
	recordDependencyOn(&schema, &owner, DEPENDENCY_AUTO);
	CommandCounterIncrement();
	return schema.objectId;
}

void
tie_relation(Oid hidden, Oid owner, DependencyType type)
{
	Relation depend = table_open(DependRelationId, RowExclusiveLock);
	ObjectAddress dependent;
	ObjectAddress referenced;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	CommandCounterIncrement();
	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(hidden));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend tie = (Form_pg_depend) GETSTRUCT(row);

		/* The owner depends on the same objects. */
		if (tie->deptype == DEPENDENCY_NORMAL && tie->refclassid != NamespaceRelationId)
			CatalogTupleDelete(depend, &row->t_self);
	}
	systable_endscan(scan);
	table_close(depend, RowExclusiveLock);
	deleteSharedDependencyRecordsFor(RelationRelationId, hidden, 0);

	ObjectAddressSet(dependent, RelationRelationId, hidden);
	ObjectAddressSet(referenced, RelationRelationId, owner);
	recordDependencyOn(&dependent, &referenced, type);
	CacheInvalidateRelcacheByRelid(owner);
	CommandCounterIncrement();
}

void
drop_tied_relation(Oid relid)
{
	ObjectAddress relation;

	deleteDependencyRecordsForClass(RelationRelationId, relid, RelationRelationId,
									DEPENDENCY_INTERNAL);
	CommandCounterIncrement();
	ObjectAddressSet(relation, RelationRelationId, relid);
	performDeletion(&relation, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}
