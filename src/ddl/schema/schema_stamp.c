/*
 * schema_stamp.c
 *	  Tells at a glance whether two nodes have had the same DDL.
 *
 * A transaction that takes the DDL lock for DDL draws a random *stamp*, which travels
 * with the lock, and stores it on each node where it writes.  If two nodes have the same
 * stamp, both have had that transaction and neither has had DDL since.  Different stamps
 * prove nothing: a transaction may have written other things on only one of them.
 *
 * REFRESH MATERIALIZED VIEW does not keep that lock.  So each view has a stamp of its own, which
 * changes under the view's lock and travels with its rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/internal.h"

static int64 pending;
static SubTransactionId pending_since;

int64
random_id(void)
{
	int64 id;

	if (!pg_strong_random(&id, sizeof(id)))
		elog(ERROR, "could not generate a random number");
	return id | 1;
}

static Oid
stamp_table(void)
{
	return get_relname_relid("schema_stamp", catalog_namespace());
}

/* Reads what is committed now, at any isolation level. */
static HeapTuple
only_row(Relation rel)
{
	SysScanDesc scan = systable_beginscan(rel, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row = heap_copytuple(systable_getnext(scan));

	systable_endscan(scan);
	if (row == NULL)
		elog(ERROR, "colocate.schema_stamp is empty");
	return row;
}

int64
schema_stamp(void)
{
	Relation rel = table_open(stamp_table(), AccessShareLock);
	bool isnull;
	int64 stamp = DatumGetInt64(heap_getattr(only_row(rel), 1, RelationGetDescr(rel), &isnull));

	table_close(rel, AccessShareLock);
	return stamp;
}

static void
store(int64 stamp)
{
	Relation rel = table_open(stamp_table(), RowExclusiveLock);
	Datum value = Int64GetDatum(stamp);
	bool isnull = false;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	CatalogTupleUpdate(rel, &only_row(rel)->t_self,
					   heap_form_tuple(RelationGetDescr(rel), &value, &isnull));
	PopActiveSnapshot();
	table_close(rel, RowExclusiveLock);
}

void
schema_stamp_at_commit(int64 stamp)
{
	if (pending == 0)
		pending_since = GetCurrentSubTransactionId();
	pending = stamp;
}

void
schema_stamp_store(void)
{
	/* The transaction may have dropped the extension. */
	if (pending != 0 && TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		OidIsValid(stamp_table()))
		store(pending);
}

void
schema_stamp_reset(void)
{
	pending = 0;
}

/* The lock goes with the savepoint, and another transaction may then store its own stamp. */
void
schema_stamp_abort(SubTransactionId id)
{
	if (pending_since >= id)
		pending = 0;
}

/* NULL before the extension is updated to this version. */
static Relation
open_refresh_stamps(LOCKMODE mode)
{
	Oid relid = get_relname_relid("refresh_stamp", catalog_namespace());

	return OidIsValid(relid) ? table_open(relid, mode) : NULL;
}

/* Adds up the stamps of one view, or of all for InvalidOid, and removes them if asked to. */
static uint64
scan_refresh_stamps(Oid view, bool remove)
{
	LOCKMODE mode = remove ? RowExclusiveLock : AccessShareLock;
	Relation rel = open_refresh_stamps(mode);
	uint64 sum = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool isnull;

	if (rel == NULL)
		return 0;
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(view));
	scan = systable_beginscan(rel, InvalidOid, false, NULL, OidIsValid(view) ? 1 : 0, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Oid relid = DatumGetObjectId(heap_getattr(row, 1, RelationGetDescr(rel), &isnull));

		/* Catching up copies only the listed views, so no other may count. */
		if (OidIsValid(view) || object_is_listed_as_shared(RelationRelationId, relid))
			sum += DatumGetInt64(heap_getattr(row, 2, RelationGetDescr(rel), &isnull));
		if (remove)
			CatalogTupleDelete(rel, &row->t_self);
	}
	systable_endscan(scan);
	table_close(rel, mode);
	return sum;
}

int64
refresh_stamp(Oid view)
{
	return (int64) scan_refresh_stamps(view, false);
}

uint64
refresh_stamps_sum(void)
{
	return scan_refresh_stamps(InvalidOid, false);
}

void
refresh_stamp_set(Oid view, int64 stamp)
{
	Relation rel = open_refresh_stamps(RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(view), Int64GetDatum(stamp)};
	bool nulls[lengthof(values)] = {0};

	if (rel == NULL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	(void) scan_refresh_stamps(view, true);
	if (stamp != 0)
		CatalogTupleInsert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	PopActiveSnapshot();
	table_close(rel, RowExclusiveLock);
	CommandCounterIncrement();
}

void
refresh_stamp_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid)
{
	if (access == OAT_DROP && classid == RelationRelationId && subid == 0 &&
		get_rel_relkind(objid) == RELKIND_MATVIEW && catalog_ready())
		(void) scan_refresh_stamps(objid, true);
}
