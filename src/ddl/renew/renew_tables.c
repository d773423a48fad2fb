/*
 * renew_tables.c
 *	  Looks after a node's leaves while it renews its schema.
 *
 * A table or directory is the same one as long as it has the same id.  Its last copies
 * stay in their leaves if the shell stays and the layout is as before.  Otherwise their
 * rows are taken out, and put into the new leaves.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "base/util/owner_rights.h"
#include "ddl/renew/internal.h"
#include "ddl/schema/schema.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"

/* One that this node had. */
typedef struct OldTable
{
	const TableRow *row;
	ObjectAddress *goes_with; /* the object with which it is dropped */
	int ncolumns;
	const char *layout;
	const char *old_reference;
	const char *some_leaf; /* by the name that it has outside this transaction */

	/* What the cluster says, unless it no longer has the table. */
	const char *reference;
	bool same_layout;
	Bitmapset *last_copies;
	List *missing_values; /* a text or NULL for each column */

	bool emptied;
	bool changed;
	KeptRows *rows;
} OldTable;

static List *old_tables;
static bool domains_changed;

static int
partition_count(int zone)
{
	Datum key = Int32GetDatum(zone);
	CatalogScan scan;
	int count = 0;

	for (catalog_scan_begin(&scan, CATALOG_ZONE_BY_ID, 1, &key); catalog_scan_next(&scan);)
		count = catalog_int(&scan, ZONE_PARTITIONS);
	return count;
}

/* All that decides in which partition a row is. */
static char *
describe_layout(const TableRow *row)
{
	bool is_chained = row->parent != 0 && !row->is_directory;

	return psprintf("%d %d %s %d %s %s", row->zone, partition_count(row->zone),
					nodeToString(row->key), row->parent, nodeToString(row->parent_key),
					is_chained ? describe_layout(table_row(row->parent)) : "");
}

static void
write_missing_values(StringInfo out, Oid relid)
{
	Relation shell = table_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(shell);

	pq_sendint32(out, desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		bool isnull = TupleDescAttr(desc, i)->attisdropped;
		Datum value = isnull ? 0 : getmissingattr(desc, i + 1, &isnull);
		Oid output = InvalidOid;
		bool varlena;

		if (!isnull)
			getTypeOutputInfo(TupleDescAttr(desc, i)->atttypid, &output, &varlena);
		string_write(out, isnull ? NULL : OidOutputFunctionCall(output, value));
	}
	table_close(shell, NoLock);
}

void
renew_tables_write(StringInfo out, int node)
{
	List *rows = table_rows_all();
	ListCell *cell;

	pq_sendint32(out, list_length(rows));
	foreach (cell, rows)
	{
		const TableRow *row = lfirst(cell);
		const Zone *zone = zone_by_id(row->zone);

		pq_sendint32(out, row->id);
		string_write(out, object_reference(object_make(RelationRelationId, row->relid)));
		string_write(out, describe_layout(row));
		write_missing_values(out, row->relid);
		pq_sendint32(out, zone->npartitions);
		for (int p = 0; p < zone->npartitions; p++)
			pq_sendbyte(out, node_set_has(zone->partitions[p].written, node));
	}
}

static OldTable *
note_old_table(const TableRow *row)
{
	OldTable *table = palloc0(sizeof(OldTable));
	Relation shell = table_open(row->relid, AccessShareLock);
	List *leaves = leaf_clones(row->relid);

	table->row = row;
	table->goes_with = object_holder(object_make(RelationRelationId, row->relid));
	table->ncolumns = RelationGetNumberOfAttributes(shell);
	table->layout = describe_layout(row);
	table->old_reference = object_reference(object_make(RelationRelationId, row->relid));
	table->some_leaf = leaves != NIL ? relation_argument(linitial_oid(leaves)) : NULL;
	table_close(shell, NoLock);
	return table;
}

static void
read_table(StringInfo in)
{
	int id = pq_getmsgint(in, 4);
	OldTable *table = &(OldTable){.layout = ""}; /* for one that is new to this node */
	ListCell *cell;

	foreach (cell, old_tables)
		if (((OldTable *) lfirst(cell))->row->id == id)
			table = lfirst(cell);
	table->reference = string_read(in);
	table->same_layout = strcmp(table->layout, string_read(in)) == 0;
	for (int left = pq_getmsgint(in, 4); left > 0; left--)
		table->missing_values = lappend(table->missing_values, unconstify(char *, string_read(in)));
	for (int p = 0, count = pq_getmsgint(in, 4); p < count; p++)
		if (pq_getmsgbyte(in))
			table->last_copies = bms_add_member(table->last_copies, p);
}

static List *
last_copy_leaves(const OldTable *table, Oid relid)
{
	List *leaves = leaf_clones(relid);
	ListCell *cell;

	foreach (cell, leaves)
		if (!bms_is_member(leaf_partition(lfirst_oid(cell)), table->last_copies))
			leaves = foreach_delete_current(leaves, cell);
	return leaves;
}

/* Under another layout, any leaf may have rows that now belong in a last copy. */
static void
empty_out(OldTable *table)
{
	Oid relid = table->row->relid;

	if (table->emptied)
		return;
	table->emptied = true;
	if (!bms_is_empty(table->last_copies))
		table->rows = kept_rows_take(table->same_layout ? last_copy_leaves(table, relid)
														: leaf_clones(relid));
	leaves_drop(relid);
}

/* Each is then renewed like any table, and its definition joins it to its parents again. */
static List *
statements_to_part_subtables(void)
{
	return command_run(
		NODE_SET(cluster_get()->self), EFFECT_WRITES,
		"WITH p AS (UPDATE pg_inherits SET inhdetachpending = false FROM colocate.dist_table WHERE inhrelid = relid AND inhdetachpending) "
		"SELECT format(CASE WHEN relispartition THEN 'ALTER TABLE %2$s DETACH PARTITION %1$s' ELSE 'ALTER TABLE %s NO INHERIT %s' END, relid, inhparent::regclass), pg_get_userbyid(relowner) "
		"FROM colocate.dist_table JOIN pg_inherits ON inhrelid = relid JOIN pg_class c ON c.oid = relid",
		0, NULL);
}

void
renew_tables_begin(StringInfo in)
{
	List *partings = statements_to_part_subtables();
	ListCell *cell;

	old_tables = NIL;
	domains_changed = false;
	foreach (cell, table_rows_all())
		old_tables = lappend(old_tables, note_old_table(lfirst(cell)));
	for (int left = pq_getmsgint(in, 4); left > 0; left--)
		read_table(in);

	catalog_write(
		NODE_SET(cluster_get()->self),
		"WITH r AS (DELETE FROM colocate.route), p AS (DELETE FROM colocate.provisional), "
		"o AS (DELETE FROM colocate.layout_origin) "
		"DELETE FROM colocate.dist_table",
		0, NULL);
	foreach (cell, partings)
	{
		char **values = ((CommandRow *) lfirst(cell))->values;

		build_sql(values[0], &(Definition){.classid = RelationRelationId, .owner = values[1]});
	}
	foreach (cell, old_tables)
	{
		OldTable *table = lfirst(cell);

		if (!table->same_layout)
			empty_out(table);
		if (table->row->is_directory && table->reference == NULL)
			drop_tied_relation(table->row->relid);
	}
}

static OldTable *
old_table(Oid relid)
{
	ListCell *cell;

	foreach (cell, old_tables)
		if (((OldTable *) lfirst(cell))->row->relid == relid)
			return lfirst(cell);
	return NULL;
}

int
renew_tables_old_id(Oid relid)
{
	const OldTable *table = old_table(relid);

	return table ? table->row->id : 0;
}

void
renew_tables_dropping(const ObjectAddress *object)
{
	ListCell *cell;

	foreach (cell, old_tables)
		if (object_equal(((OldTable *) lfirst(cell))->goes_with, object))
			empty_out(lfirst(cell));
}

void
renew_tables_changed(Oid relid)
{
	OldTable *table = old_table(relid);

	if (table)
		table->changed = true;
}

void
renew_tables_domain_changed(void)
{
	domains_changed = true;
}

void
renew_tables_relabeled(Oid type)
{
	ListCell *cell;

	foreach (cell, old_tables)
		if (((OldTable *) lfirst(cell))->rows != NULL)
			kept_rows_relabeled(((OldTable *) lfirst(cell))->rows, type);
}

/* What the rows from before ADD COLUMN read as.  The older columns keep what this node has. */
static void
set_missing_values(const OldTable *table)
{
	Oid relid = object_by_reference(table->reference)->objectId;
	Relation shell = table_open(relid, AccessShareLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(shell));

	for (int i = table->ncolumns; i < desc->natts; i++)
	{
		const char *text = list_nth(table->missing_values, i);
		OwnerRights rights;
		Datum value;

		if (text == NULL)
			continue;
		rights = owner_rights_begin(shell);
		value = column_value_from_text(TupleDescAttr(desc, i), text);
		owner_rights_end(rights);
		set_missing_value(relid, i + 1, value, false);
	}
	table_close(shell, NoLock);
}

/* They are to be copied anew, and their rows must not fail an index build. */
static void
drop_outdated_leaves(const OldTable *table)
{
	DistTable unlisted = {.relid = table->row->relid};
	ListCell *cell;

	foreach (cell, leaf_clones(unlisted.relid))
		if (!bms_is_member(leaf_partition(lfirst_oid(cell)), table->last_copies))
			leaf_drop(&unlisted, leaf_partition(lfirst_oid(cell)));
}

/* Leaves get their tables' names one table after another, and tables may have changed places. */
static void
free_leaf_names(const OldTable *table)
{
	ListCell *cell;

	foreach (cell, leaf_clones(table->row->relid))
	{
		RenameRelationInternal(lfirst_oid(cell), psprintf("former leaf %u", lfirst_oid(cell)), true,
							   false);
		CommandCounterIncrement();
	}
}

void
renew_tables_prepare_leaves(void)
{
	ListCell *cell;

	foreach (cell, old_tables)
	{
		const OldTable *table = lfirst(cell);

		if (table->reference == NULL || table->row->is_directory)
			continue;
		set_missing_values(table);
		if (table->changed && !table->emptied)
			drop_outdated_leaves(table);
		if (strcmp(table->reference, table->old_reference) != 0)
			free_leaf_names(table);
	}
}

void
run_or_explain(void (*work)(void *), void *arg, const char *kept, const char *way_out)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;
		int category;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
		if (category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_INSUFFICIENT_RESOURCES)
			error->hint = pstrdup(way_out);
		error->message = psprintf("it cannot keep %s: %s", kept, error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
finish_table(void *arg)
{
	const OldTable *old = arg;
	const DistTable *table = dist_table_by_id(old->row->id);

	if (old->rows)
		kept_rows_restore(old->rows, table, old->last_copies, old->same_layout);
	kept_rows_check(table->relid, last_copy_leaves(old, table->relid), old->ncolumns,
					domains_changed);
}

void
renew_tables_finish(void)
{
	ListCell *cell;

	foreach (cell, old_tables)
	{
		OldTable *table = lfirst(cell);
		const DistTable *present = dist_table_find(table->row->id);

		/* A partition's bounds may have changed, and the default one's with any sibling's. */
		bool affected = table->changed || (domains_changed && !table->row->is_directory) ||
						(present != NULL && get_rel_relispartition(present->relid));

		if (table->rows != NULL || (affected && !table->emptied))
			run_or_explain(
				finish_table, table, psprintf("its last copy of rows of %s", table->reference),
				psprintf("On that node, copy what is wanted of the table's leaves, such as %s, to "
						 "a local table. Then delete those rows from them.",
						 table->some_leaf));
	}
	old_tables = NIL;
}
