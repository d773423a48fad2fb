/*
 * commit_record.c
 *	  The rows of colocate.commit_record and colocate.commit_note.
 *
 * Every two-phase commit inserts a record and only recovery looks any up, so the tables have no
 * index.  The worker keeps them small.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "transaction/commit/internal.h"

enum
{
	RECORD_ID = 1,
	RECORD_NODES
};

/* Tells the lock on the notes from PostgreSQL's own on their table. */
#define NOTES_LOCK_SUBID 1

static Oid
records_relid(RecordKind kind)
{
	Oid relid = get_relname_relid(kind == COMMIT_NOTE ? "commit_note" : "commit_record",
								  catalog_namespace());

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write on several nodes in a transaction that drops extension \"%s\"",
					   EXTENSION_NAME));
	return relid;
}

static Relation
open_records(RecordKind kind, LOCKMODE mode)
{
	return table_open(records_relid(kind), mode);
}

static void
insert_record(RecordKind kind, uint64 id, NodeSet nodes)
{
	Relation rel = open_records(kind, RowExclusiveLock);
	Datum values[] = {UInt64GetDatum(id), UInt64GetDatum(nodes)};
	bool nulls[] = {false, false};

	simple_heap_insert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	table_close(rel, NoLock);
}

void
commit_record_insert(const GlobalXact *global, bool exposed)
{
	insert_record(COMMIT_RECORD, global->id,
				  global->nodes & ~(exposed ? 0 : NODE_SET(cluster_get()->self)));
}

void
commit_note_insert(const CommitRecord *note)
{
	insert_record(COMMIT_NOTE, note->id, note->nodes);
}

void
commit_notes_lock(LOCKMODE mode)
{
	LockDatabaseObject(RelationRelationId, records_relid(COMMIT_NOTE), NOTES_LOCK_SUBID, mode);
}

void
commit_notes_unlock(LOCKMODE mode)
{
	UnlockDatabaseObject(RelationRelationId, records_relid(COMMIT_NOTE), NOTES_LOCK_SUBID, mode);
}

List *
commit_records_list(RecordKind kind)
{
	Relation rel = open_records(kind, AccessShareLock);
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

bool
commit_records_have(List *records, uint64 id)
{
	ListCell *cell;

	foreach (cell, records)
		if (((CommitRecord *) lfirst(cell))->id == id)
			return true;
	return false;
}

void
commit_records_delete(RecordKind kind, List *records)
{
	Relation rel = open_records(kind, RowExclusiveLock);
	ListCell *cell;

	foreach (cell, records)
		simple_heap_delete(rel, &((CommitRecord *) lfirst(cell))->tid);
	table_close(rel, NoLock);
}
