/*
 * layout_change.c
 *	  Keeps an old snapshot from finding a table empty after a change of its layout.
 *
 * A change of layout inserts all rows again, so a snapshot from before it sees none of them.
 * PostgreSQL has that flaw in the statements that rewrite a table, and those keep it here.  But the
 * layout also changes in statements that hide no row on one server, such as DROP COLUMN, and in
 * statements on another table.  Each of these writes the table's row in colocate.layout_origin.  A
 * reader that has locked the table, and whose snapshot does not show that write, must start again.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "storage/leaf/leaf.h"

static bool
is_later(TransactionId writer, Snapshot snapshot)
{
	return XidInMVCCSnapshot(writer, snapshot) && !TransactionIdIsCurrentTransactionId(writer);
}

static bool
origin_is_later(const DistTable *table, Snapshot snapshot)
{
	Datum key = Int32GetDatum(table->id);
	CatalogScan scan;
	bool later = false;

	for (catalog_scan_begin(&scan, CATALOG_LAYOUT_ORIGIN, 1, &key); catalog_scan_next(&scan);)
		later = is_later(HeapTupleHeaderGetXmin(scan.row->t_data), snapshot);
	return later;
}

/* One that was created since is rightly empty. */
static bool
table_existed(const DistTable *table, Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	bool existed;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table->relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, snapshot, 1, &key);
	existed = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return existed;
}

void
check_layout_change(const DistTable *table, Cut *cut)
{
	Snapshot snapshot;

	/* At READ COMMITTED, only a cut that is there can be old, as is that of a STABLE function. */
	if (!IsolationUsesXactSnapshot() && !node_set_has(cut_nodes(cut), cluster_get()->self))
		return;

	/* The first test reads no catalog, and is nearly always the last. */
	snapshot = cut_snapshot_here(cut);
	if (is_later(table->row_xmin, snapshot) && origin_is_later(table, snapshot) &&
		table_existed(table, snapshot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent redistribution of table "
					   "\"%s\"",
					   get_rel_name(table->relid)),
				errdetail("Its rows were placed anew after this transaction took its snapshot."),
				errhint("Run the transaction again."));
}
