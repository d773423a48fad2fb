/*
 * schema_stamp.c
 *	  Tells at a glance whether two nodes have had the same DDL.
 *
 * A transaction that takes the DDL lock for DDL draws a random *stamp*, which travels
 * with the lock, and stores it on each node where it writes.  If two nodes have the same
 * stamp, both have had that transaction and neither has had DDL since.  Different stamps
 * prove nothing: a transaction may have written other things on only one of them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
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
