/*
 * verify_indexes.c
 *	  Checks the directory of a global index against the rows of its table.
 *
 * The directory cannot hold a value twice, so if it has exactly the entries
 * that the rows call for, the rows are unique.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "storage/digest.h"
#include "storage/global_entry.h"
#include "storage/global_tid.h"
#include "storage/owner_rights.h"
#include "verify/verify_checks.h"

/* Of the entries for a table's rows, or without a maker, of the directory's own rows. */
static Digest
entries_digest(Relation rel, const EntryMaker *maker, TupleDesc entries, EState *estate)
{
	TableScanDesc scan = table_beginscan(rel, GetActiveSnapshot(), 0, NULL);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	TupleTableSlot *entry = MakeSingleTupleTableSlot(entries, &TTSOpsVirtual);
	FmgrInfo *outputs = digest_outputs(entries);
	Digest digest = {0};

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller;
		ItemPointerData local;

		if (maker && !entry_make(maker, row, global_tid_split(&row->tts_tid, &local), entry))
			continue;
		caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
		digest_add(&digest, outputs, maker ? entry : row);
		MemoryContextSwitchTo(caller);
		ResetPerTupleExprContext(estate);
	}
	ExecDropSingleTupleTableSlot(entry);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return digest;
}

void
verify_global_index(Verification *verification, const DistTable *directory)
{
	Relation table = table_open(directory->directory_of, AccessShareLock);
	Relation entries = table_open(directory->relid, AccessShareLock);
	OwnerRights rights = owner_rights_begin(table);
	EState *estate = CreateExecutorState();
	EntryMaker maker = entry_maker(directory->unique_index, estate);
	Digest wanted = entries_digest(table, &maker, RelationGetDescr(entries), estate);
	Digest found = entries_digest(entries, NULL, RelationGetDescr(entries), estate);

	FreeExecutorState(estate);
	owner_rights_end(rights);
	table_close(entries, AccessShareLock);
	table_close(table, AccessShareLock);

	if ((wanted.rows != found.rows || wanted.sum != found.sum) &&
		get_index_isvalid(directory->unique_index))
		report_fault(
			verification,
			(Fault){found.rows < wanted.rows ? FAULT_MISSING_ENTRY : FAULT_WRONG_ENTRY, NO_NODE,
					describe_table(directory), NO_PARTITION,
					psprintf("its " UINT64_FORMAT " entries are not those of the " UINT64_FORMAT
							 " rows; REINDEX makes them anew",
							 found.rows, wanted.rows)});
}
