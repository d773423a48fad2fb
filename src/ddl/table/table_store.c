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

static bool
is_partitioned(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
}

static void
lock_exclusively(Oid relid)
{
	Relation rel = relation_open(relid, AccessExclusiveLock);
	const DistTable *table = placed_table(relid);

	writes_finish();
	CheckTableNotInUse(rel, "redistribute");
	check_table(rel);
	relation_close(rel, NoLock);
	if (table)
		table_lock_everywhere(table, AccessExclusiveLock);
}

/*
 * Leaves the table without leaves or directories.  Returns whether it was local, and now counts as
 * distributed, but has yet to be shared.
 */
static bool
empty_out(const Pending *pending)
{
	const DistTable *table = placed_table(pending->relid);

	if (table)
	{
		leaves_drop_everywhere(table);
		directories_drop_of(table);
	}
	else if (is_partitioned(pending->relid))
		table_row_write(NODE_SET(cluster_get()->self),
						&(TableRow){.id = catalog_next_id(),
									.zone = pending->layout.zone->id,
									.key = pending->layout.key},
						relation_argument(pending->relid));
	else
		replace_storage(pending->relid, shell_access_method(), NULL);
	return table == NULL;
}

/* Its parent has been set up already. */
static void
set_up(Oid relid, Layout *layout)
{
	Relation rel = table_open(relid, NoLock);
	const DistTable *table = placed_table(relid);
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
	leaves_reconcile_on(cluster_get()->nodes, placed_table(relid), InvalidAttrNumber);
}

static List *
add_pending(List *tables, Pending table)
{
	ListCell *cell;

	foreach (cell, tables)
		if (((Pending *) lfirst(cell))->relid == table.relid)
			return tables;
	return lappend(tables, memcpy(palloc(sizeof(table)), &table, sizeof(table)));
}

/* Those that are chained to them follow. */
static List *
add_families(List *tables)
{
	for (int i = 0; i < list_length(tables); i++)
	{
		const Pending *parent = list_nth(tables, i);
		ListCell *cell;

		foreach (cell, chained_tables(parent->relid))
		{
			Pending child = {lfirst_oid(cell), layout_of(placed_table(lfirst_oid(cell)))};

			child.layout.zone = parent->layout.zone;
			tables = add_pending(tables, child);
		}
	}
	return tables;
}

static void
spool(Pending *pending)
{
	const DistTable *table = dist_table(pending->relid);

	if (pending->rows || is_partitioned(pending->relid))
		return;

	/*
	 * A reader with an older snapshot would see none of the inserted rows.  It finds this write
	 * instead, which changes nothing, and fails; see leaf/layout_change.c.
	 */
	if (table)
		layout_origin_write(table->id, layout_origin(table->id));
	pending->rows = spool_rows(pending->relid);
}

static void
fill(const Pending *pending)
{
	Relation rel;

	if (is_partitioned(pending->relid))
		return;
	rel = table_open(pending->relid, NoLock);
	insert_rows(rel, pending->rows);
	table_close(rel, NoLock);
	global_indexes_reconcile(pending->relid);
}

/*
 * Each step is done for all tables before the next.  A child's rows are routed through its parent's
 * directory, which goes when the parent is emptied.  So all are spooled first, and a parent has its
 * rows again before its children get theirs.  Subtables are shared with their parent, whose foreign
 * keys may need them.
 */
static void
store(List *tables)
{
	bool was_chained = false;
	List *newcomers = NIL;
	ListCell *cell;

	tables = add_families(tables);
	foreach (cell, tables)
	{
		Oid relid = ((Pending *) lfirst(cell))->relid;

		lock_exclusively(relid);
		was_chained |= placed_table(relid) && OidIsValid(placed_table(relid)->parent);
	}
	CommandCounterIncrement();
	foreach (cell, tables)
		spool(lfirst(cell));
	foreach (cell, tables)
		if (empty_out(lfirst(cell)))
			newcomers = lappend_oid(newcomers, ((Pending *) lfirst(cell))->relid);
	if (newcomers != NIL)
	{
		foreach (cell, newcomers)
			check_parents(lfirst_oid(cell));
		publications_check();
		share_tables(newcomers);
	}
	foreach (cell, tables)
		set_up(((Pending *) lfirst(cell))->relid, &((Pending *) lfirst(cell))->layout);
	if (was_chained)
		directories_drop_unused();
	foreach (cell, tables)
		fill(lfirst(cell));
}

void
table_store(Oid relid, Layout layout)
{
	store(add_pending(NIL, (Pending){relid, layout}));
}

static int
chain_length(const ListCell *pending)
{
	int length = 0;

	for (Oid above = ((Pending *) lfirst(pending))->layout.parent; OidIsValid(above);
		 above = placed_table(above)->parent)
		length++;
	return length;
}

static int
compare_chain_lengths(const ListCell *a, const ListCell *b)
{
	return chain_length(a) - chain_length(b);
}

void
tables_store_again(List *relids, List *rows)
{
	List *tables = NIL;
	ListCell *relid;
	ListCell *spooled;

	forboth (relid, relids, spooled, rows)
		tables = add_pending(tables,
							 (Pending){lfirst_oid(relid), layout_of(dist_table(lfirst_oid(relid))),
									   lfirst(spooled)});
	tables = add_families(tables);
	list_sort(tables, compare_chain_lengths);
	if (tables != NIL)
		store(tables);
}

static List *
add_with_subtables(List *tables, Oid relid, Layout layout)
{
	ListCell *cell;

	foreach (cell, lock_with_subtables(relid))
		tables =
			add_pending(tables, (Pending){lfirst_oid(cell),
										  layout_for_subtable(layout, relid, lfirst_oid(cell))});
	return tables;
}

/* A subtable with several parents cannot leave one of them behind. */
static List *
add_other_parent(List *tables, Oid parent, const Zone *zone)
{
	Relation rel;
	ListCell *cell;

	foreach (cell, tables)
		if (((Pending *) lfirst(cell))->relid == parent)
			return tables;
	check_table_owner(parent);
	ereport(NOTICE, errmsg("table \"%s\" is distributed too, since it shares a subtable",
						   get_rel_name(parent)));
	rel = relation_open(parent, AccessExclusiveLock);
	check_table(rel);
	tables = add_with_subtables(tables, parent,
								(Layout){.zone = zone, .key = default_key(rel, zone, NIL)});
	relation_close(rel, NoLock);
	return tables;
}

void
table_store_with_subtables(Oid relid, Layout layout)
{
	List *tables = add_with_subtables(NIL, relid, layout);
	ListCell *cell;

	for (int i = 1; i < list_length(tables); i++)
		foreach (cell, parents_of(((Pending *) list_nth(tables, i))->relid))
			if (!relation_is_distributed(lfirst_oid(cell)))
				tables = add_other_parent(tables, lfirst_oid(cell), layout.zone);
	store(tables);
}

void
table_refill(Oid relid)
{
	List *family = table_family(relid);
	List *spools = NIL;
	ListCell *member;
	ListCell *cell;

	foreach (member, family)
	{
		lock_exclusively(lfirst_oid(member));
		if (is_partitioned(lfirst_oid(member)))
			family = foreach_delete_current(family, member);
	}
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
	Layout layout = layout_of(placed_table(relid));

	ereport(NOTICE, errmsg("table \"%s\" is now colocated by hash", get_rel_name(relid)));
	layout.parent = InvalidOid;
	layout.parent_key = NIL;
	table_store(relid, layout);
}

static bool
store_pending(void *arg)
{
	const Pending *table = arg;

	table_store_with_subtables(table->relid, table->layout);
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
	table_store_with_subtables(relid, layout);
}

void
table_store_locally(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	/* Subtables come first, since they depend on their parents. */
	foreach (cell, lock_with_subtables(relid))
		if (placed_table(lfirst_oid(cell)))
		{
			lock_exclusively(lfirst_oid(cell));
			tables = list_concat(add_pending(NIL, (Pending){lfirst_oid(cell)}), tables);
		}
	foreach (cell, tables)
	{
		Pending *pending = lfirst(cell);

		if (!is_partitioned(pending->relid))
			pending->rows = spool_rows(pending->relid);
		leaves_drop_everywhere(placed_table(pending->relid));
		directories_drop_of(placed_table(pending->relid));
	}
	unshare_tables(with_subtables(relid));
	foreach (cell, tables)
	{
		const Pending *pending = lfirst(cell);

		table_row_delete(placed_table(pending->relid)->id);
		if (pending->rows)
			replace_storage(pending->relid, HEAP_TABLE_AM_OID, pending->rows);
	}
	directories_drop_unused();
	foreach (cell, tables)
		check_parents(((Pending *) lfirst(cell))->relid);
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
			leaves_reconcile_on(NODE_SET(node), placed_table(row->relid), InvalidAttrNumber);
		}
	}
}
