/*
 * commit_record.c
 *	  The rows of colocate.commit_record.
 *
 * Every commit inserts one and only recovery looks any up, so the table has no
 * index.  The worker keeps it small.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/catalog_tables.h"
#include "transaction/commit_record.h"

enum
{
	RECORD_ID = 1,
	RECORD_NODES
};

static Relation
open_records(LOCKMODE mode)
{
	Oid relid = get_relname_relid("commit_record", catalog_namespace());

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write on several nodes in a transaction that drops extension \"%s\"",
					   EXTENSION_NAME));
	return table_open(relid, mode);
}

void
commit_record_insert(const GlobalXact *global)
{
	Relation rel = open_records(RowExclusiveLock);
	Datum values[] = {UInt64GetDatum(global->id), UInt64GetDatum(global->nodes)};
	bool nulls[] = {false, false};

	simple_heap_insert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	table_close(rel, NoLock);
}

List *
commit_records_list(void)
{
	Relation rel = open_records(AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	TupleDesc desc = RelationGetDescr(rel);
	List *records = NIL;
	HeapTuple row;

	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		CommitRecord *record = palloc(sizeof(CommitRecord));
		bool isnull;

		record->id = DatumGetUInt64(heap_getattr(row, RECORD_ID, desc, &isnull));
		record->nodes = DatumGetUInt64(heap_getattr(row, RECORD_NODES, desc, &isnull));
		record->tid = row->t_self;
		records = lappend(records, record);
	}
	table_endscan(scan);
	UnregisterSnapshot(snapshot);

	/* The lock keeps the TIDs valid. */
	table_close(rel, NoLock);
	return records;
}

void
commit_records_delete(List *records)
{
	Relation rel = open_records(RowExclusiveLock);
	ListCell *cell;

	foreach (cell, records)
		simple_heap_delete(rel, &((CommitRecord *) lfirst(cell))->tid);
	table_close(rel, NoLock);
}
