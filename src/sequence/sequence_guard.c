/*
 * sequence_guard.c
 *	  Refuses stored calls of nextval() and its relatives that cannot be redirected.
 *
 * PostgreSQL evaluates a check constraint or a trigger's WHEN clause without
 * passing any hook, so such a call would repeat a value from another node's
 * block.  Which sequence it names makes no difference, since a local one may
 * become shared.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "catalog/version_check.h"
#include "schema/ddl_lock.h"
#include "sequence/sequence_calls.h"
#include "sequence/sequence_guard.h"

typedef struct ExpressionCatalog
{
	Oid relid;
	Oid oid_index;
	AttrNumber name;
	AttrNumber expression;
	const char *kind;
} ExpressionCatalog;

static const ExpressionCatalog catalogs[] = {
	{ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_conname,
	 Anum_pg_constraint_conbin, "constraint"},
	{TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_tgname, Anum_pg_trigger_tgqual,
	 "trigger"},
};

static object_access_hook_type next_object_access_hook;

static void
check_row(const ExpressionCatalog *catalog, HeapTuple row, TupleDesc desc)
{
	bool isnull;
	Datum expression = heap_getattr(row, catalog->expression, desc, &isnull);

	if (isnull ||
		!calls_stock_sequence_function(stringToNode(TextDatumGetCString(expression)), NULL))
		return;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s \"%s\" cannot call a sequence function directly", catalog->kind,
				   NameStr(*DatumGetName(heap_getattr(row, catalog->name, desc, &isnull)))),
			errdetail("In a cluster of several nodes, the call could repeat a value."),
			errhint("Write colocate.nextval() for nextval(), and likewise for currval(), "
					"lastval() and setval()."));
}

/* Checks one object, even if the current command has made it, or all if none is given. */
static void
check_catalog(const ExpressionCatalog *catalog, Oid object)
{
	Relation rel = table_open(catalog->relid, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(rel, catalog->oid_index, true, SnapshotSelf,
							  OidIsValid(object) ? 1 : 0, &key);
	while ((row = systable_getnext(scan)) != NULL)
		check_row(catalog, row, RelationGetDescr(rel));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
}

static void
guard_new_object(ObjectAccessType access, Oid classid, Oid objid, int subid, void *arg)
{
	if (next_object_access_hook)
		next_object_access_hook(access, classid, objid, subid, arg);
	if (access != OAT_POST_CREATE)
		return;
	for (int i = 0; i < lengthof(catalogs); i++)
		if (classid == catalogs[i].relid && catalog_ready() &&
			(!versions_match() || other_nodes() != 0))
			check_catalog(&catalogs[i], objid);
}

void
sequence_guard_check_all(void)
{
	for (int i = 0; i < lengthof(catalogs); i++)
		check_catalog(&catalogs[i], InvalidOid);
}

void
sequence_guard_init(void)
{
	next_object_access_hook = object_access_hook;
	object_access_hook = guard_new_object;
}
