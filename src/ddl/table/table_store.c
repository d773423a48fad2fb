/*
 * table_store.c
 *	  Puts a table's rows where its layout says.
 *
 * Creating a table, distributing one that has rows, changing its zone or key
 * and rewriting it all work alike: the rows are spooled here, every node gets
 * empty leaves, and the rows are inserted again.  Tables chained to it go
 * through the same, since their places follow from its own.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/cluster.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/util/owner_rights.h"
#include "base/util/subtransaction.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/internal.h"
#include "storage/shell/shell.h"

/* A table on its way to new leaves. */
typedef struct Pending
{
	Oid relid;
	Layout layout;
	Tuplestorestate *rows;
} Pending;

/* The copy must outlive the table's TOAST data and its missing values. */
static void
spool_row(Tuplestorestate *rows, TupleTableSlot *slot)
{
	HeapTuple row;

	slot_getallattrs(slot);
	row =
		toast_build_flattened_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
	tuplestore_puttuple(rows, row);
}

/*
 * A writer may have committed after this transaction took its snapshot, and a row that the
 * spool misses is lost with the old leaves.  So the caller first locks the table on every
 * node, which waits for all writers, and GetLatestSnapshot() then shows what they wrote.
 */
static Tuplestorestate *
spool_rows(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate spool", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);

	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, false));
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		spool_row(rows, slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}

	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	ExecDropSingleTupleTableSlot(slot);
	table_close(rel, NoLock);
	return rows;
}

/* As PostgreSQL builds an index, whoever has asked for it. */
static void
insert_rows(Relation rel, Tuplestorestate *rows)
{
	OwnerRights rights = owner_rights_begin(rel);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsMinimalTuple);

	while (tuplestore_gettupleslot(rows, true, false, slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (dist_table_of(rel))
			shell_insert(rel, slot);
		else
			simple_table_tuple_insert(rel, slot);
	}
	writes_finish();
	owner_rights_end(rights);
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(rows);
	CommandCounterIncrement();
}

/* Gives a table new storage of another kind, which holds the rows if any are given. */
static void
replace_storage(Oid relid, Oid access_method, Tuplestorestate *rows)
{
	int mark = table_changes_mark();
	Oid transient = make_new_heap(relid, get_rel_tablespace(relid), access_method,
								  RELPERSISTENCE_PERMANENT, AccessExclusiveLock);
	Relation rel;
	TransactionId frozen_xid;
	MultiXactId frozen_multi;

	/* Most shells have no TOAST table for the new storage to take after. */
	NewRelationCreateToastTable(transient, (Datum) 0);
	rel = table_open(transient, AccessExclusiveLock);
	frozen_xid = rel->rd_rel->relfrozenxid;
	frozen_multi = rel->rd_rel->relminmxid;
	if (rows)
		insert_rows(rel, rows);
	table_close(rel, NoLock);
	finish_heap_swap(relid, transient, false, false, true, true, frozen_xid, frozen_multi,
					 RELPERSISTENCE_PERMANENT);
	CommandCounterIncrement();

	/* No statement is to finish this rewrite, and the table must not look half altered. */
	table_changes_take(mark);
}

static void
lock_exclusively(Oid relid)
{
	Relation rel = relation_open(relid, AccessExclusiveLock);
	const DistTable *table = dist_table_of(rel);

	writes_finish();
	CheckTableNotInUse(rel, "redistribute");
	relation_close(rel, NoLock);
	if (table)
		table_lock_everywhere(table, AccessExclusiveLock);
}

/* Leaves the table as a shell on every node, without leaves or directories. */
static void
empty_out(Oid relid)
{
	const DistTable *table = dist_table(relid);
	ObjectAddress address;

	if (table)
	{
		leaves_drop_everywhere(table);
		directories_drop_of(table);
		return;
	}
	replace_storage(relid, shell_access_method(), NULL);
	publications_check();
	ObjectAddressSet(address, RelationRelationId, relid);
	share_object(&address);
}

/* Its parent has been set up already. */
static void
set_up(Oid relid, Layout *layout)
{
	Relation rel = table_open(relid, NoLock);
	const DistTable *table = dist_table(relid);
	TableRow row = {.zone = layout->zone->id};

	check_layout(rel, layout);
	table_close(rel, NoLock);
	layout_shorten_chain(layout);

	row.id = table ? table->id : catalog_next_id();
	row.key = layout->key;
	if (OidIsValid(layout->parent))
	{
		row.parent = dist_table(layout->parent)->id;
		row.parent_key = layout->parent_key;
		row.directory = directory_ensure(dist_table(layout->parent), layout->parent_key);
	}
	table_row_write(cluster_get()->nodes, &row, relation_argument(relid));
	leaves_reconcile_on(cluster_get()->nodes, dist_table(relid), InvalidAttrNumber);
}

void
table_store(Oid relid, Layout layout, Tuplestorestate *rows)
{
	List *family = table_family(relid);
	int count = list_length(family);
	Pending *tables = palloc0(count * sizeof(Pending));
	bool was_chained = dist_table(relid) && OidIsValid(dist_table(relid)->parent);

	tables[0] = (Pending){relid, layout, rows};
	for (int i = 1; i < count; i++)
	{
		tables[i].relid = list_nth_oid(family, i);
		tables[i].layout = layout_of(dist_table(tables[i].relid));
		tables[i].layout.zone = layout.zone;
	}

	/*
	 * Each step is done for the whole family before the next.  A child's rows are routed
	 * through its parent's directory, which goes when the parent is emptied.  So all are spooled
	 * first, and a parent has its rows again before its children get theirs.
	 */
	for (int i = 0; i < count; i++)
		lock_exclusively(tables[i].relid);
	CommandCounterIncrement();
	for (int i = 0; i < count; i++)
	{
		const DistTable *table = dist_table(tables[i].relid);

		if (tables[i].rows)
			continue;

		/*
		 * A reader with an older snapshot would see none of the inserted rows.  It finds this
		 * write instead, which changes nothing, and fails; see leaf/layout_change.c.
		 */
		if (table)
			layout_origin_write(table->id, layout_origin(table->id));
		tables[i].rows = spool_rows(tables[i].relid);
	}
	for (int i = 0; i < count; i++)
		empty_out(tables[i].relid);
	for (int i = 0; i < count; i++)
		set_up(tables[i].relid, &tables[i].layout);
	if (was_chained)
		directories_drop_unused();

	for (int i = 0; i < count; i++)
	{
		Relation rel = table_open(tables[i].relid, NoLock);

		insert_rows(rel, tables[i].rows);
		table_close(rel, NoLock);
		global_indexes_reconcile(tables[i].relid);
	}
}

void
table_refill(Oid relid)
{
	List *family = table_family(relid);
	List *spools = NIL;
	ListCell *member;
	ListCell *cell;

	foreach (member, family)
		lock_exclusively(lfirst_oid(member));
	foreach (member, family)
	{
		const DistTable *table = dist_table(lfirst_oid(member));

		spools = lappend(spools, spool_rows(table->relid));
		leaves_truncate_everywhere(table);
		foreach (cell, directory_rows(table->id))
			leaves_truncate_everywhere(dist_table(((TableRow *) lfirst(cell))->relid));
	}
	forboth (member, family, cell, spools)
	{
		Relation rel = table_open(lfirst_oid(member), NoLock);

		insert_rows(rel, lfirst(cell));
		table_close(rel, NoLock);
	}
}

void
table_unchain(Oid relid)
{
	Layout layout = layout_of(dist_table(relid));

	ereport(NOTICE, errmsg("table \"%s\" is now colocated by hash", get_rel_name(relid)));
	layout.parent = InvalidOid;
	layout.parent_key = NIL;
	table_store(relid, layout, NULL);
}

static bool
store_pending(void *arg)
{
	const Pending *table = arg;

	table_store(table->relid, table->layout, NULL);
	return true;
}

/* The parent's primary key only begins with the column, so its rows may repeat a value. */
void
table_store_by_inferred_chain(Oid relid, Layout layout)
{
	ErrorData *error;

	writes_finish();
	error = subtransaction_run(store_pending, &(Pending){relid, layout});
	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
		ReThrowError(error);
	ereport(NOTICE, errmsg("table \"%s\" is colocated by hash instead", get_rel_name(relid)),
			errdetail("Rows of \"%s\" share a value of that column.", get_rel_name(layout.parent)));
	layout.parent = InvalidOid;
	layout.parent_key = NIL;
	table_store(relid, layout, NULL);
}

void
table_store_locally(const DistTable *table)
{
	Oid relid = table->relid;
	Tuplestorestate *rows;
	ObjectAddress address;

	lock_exclusively(relid);
	rows = spool_rows(relid);
	leaves_drop_everywhere(table);
	directories_drop_of(table);
	ObjectAddressSet(address, RelationRelationId, relid);
	unshare_object(&address);
	table_row_delete(table->id);
	directories_drop_unused();
	replace_storage(relid, HEAP_TABLE_AM_OID, rows);
}

void
tables_announce(int node)
{
	List *rows = table_rows_all();
	ListCell *cell;

	foreach (cell, rows)
	{
		const TableRow *row = lfirst(cell);

		if (row->is_directory)
			directory_create_on(NODE_SET(node), row);
		else
		{
			table_row_write(NODE_SET(node), row, relation_argument(row->relid));
			leaves_reconcile_on(NODE_SET(node), dist_table(row->relid), InvalidAttrNumber);
		}
	}
}
