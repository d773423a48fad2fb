/*
 * directory_fill.c
 *	  Enters the rows that a table already has into a new directory.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "common/string.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/owner_rights.h"
#include "storage/batch/batch.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"

void
directory_fill(const DistTable *parent, const Key *key)
{
	Relation shell = table_open(parent->relid, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(shell, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(shell, NULL);

	writes_finish();
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		OpenTable *table = storage_enter_to_write(shell, GetCurrentCommandId(true));
		ItemPointerData local;

		chain_claim(table, &table->dist->keys[key - parent->keys], row,
					global_tid_split(&row->tts_tid, &local));
		workspace_leave();
	}

	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(shell, NoLock);
	writes_finish();
}

static void
fill(Relation shell, Oid index)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(shell, snapshot, 0, NULL);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(shell));
	TupleTableSlot *rows[ROW_BATCH] = {0};
	CommandId cid;
	int count;

	do
	{
		for (count = 0; count < ROW_BATCH; count++)
		{
			if (rows[count] == NULL)
				rows[count] = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
			if (!table_scan_getnextslot(scan, ForwardScanDirection, rows[count]))
				break;
			ExecMaterializeSlot(rows[count]);
		}
		cid = GetCurrentCommandId(true);
		global_entries_fill(storage_enter_to_write(shell, cid), index, rows, count, cid);
		workspace_leave();
	} while (count == ROW_BATCH);

	for (int i = 0; i < ROW_BATCH && rows[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(rows[i]);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	writes_finish();
}

/* Words the violation that was just caught as PostgreSQL does for a new index. */
static void
rethrow_as_build(Oid index, MemoryContext context)
{
	const char *exists = " already exists.";
	ErrorData *error;
	char *end;

	if (geterrcode() != ERRCODE_UNIQUE_VIOLATION)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();

	error->message = psprintf("could not create unique index \"%s\"", get_rel_name(index));
	if (error->detail == NULL)
		error->detail = pstrdup("Duplicate keys exist.");
	else if (pg_str_endswith(error->detail, exists))
	{
		end = error->detail + strlen(error->detail) - strlen(exists);
		error->detail = psprintf("%.*s is duplicated.", (int) (end - error->detail), error->detail);
	}
	ReThrowError(error);
}

void
global_index_fill(const DistTable *table, Oid index)
{
	Relation shell = table_open(table->relid, NoLock);
	MemoryContext context = CurrentMemoryContext;
	OwnerRights rights;

	writes_finish();
	rights = owner_rights_begin(shell);
	PG_TRY();
	{
		fill(shell, index);
	}
	PG_CATCH();
	{
		rethrow_as_build(index, context);
	}
	PG_END_TRY();
	owner_rights_end(rights);
	table_close(shell, NoLock);
	CommandCounterIncrement();
}

void
global_index_complete(Relation shell, Oid index, List *rows)
{
	MemoryContext context = CurrentMemoryContext;
	CommandId cid = GetCurrentCommandId(true);

	PG_TRY();
	{
		global_entries_complete(storage_enter_to_write(shell, cid), index, rows, cid);
		workspace_leave();
		writes_finish();
	}
	PG_CATCH();
	{
		rethrow_as_build(index, context);
	}
	PG_END_TRY();
}
