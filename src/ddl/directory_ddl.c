/*
 * directory_ddl.c
 *	  Creates and drops the directories of chain keys.
 *
 * A directory's columns are those of the chain key, which are its primary key,
 * and then the partition.  Each node makes its shell from its own parent.  It
 * belongs to a superuser, and goes with the parent or with its last child.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "libpq/pqformat.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/key_hash.h"
#include "compat.h"
#include "ddl/catalog_write.h"
#include "ddl/directory_ddl.h"
#include "ddl/table_checks.h"
#include "storage/directory.h"
#include "storage/leaf.h"
#include "storage/leaf_request.h"
#include "storage/leaf_upkeep.h"
#include "storage/writes.h"

static char *
directory_name(int id)
{
	return psprintf("directory_%d", id);
}

static void
create_shell(int id, Oid parent, List *columns)
{
	int count = list_length(columns);
	TupleDesc desc = CreateTemplateTupleDesc(count + 1);
	IndexStmt *index = makeNode(IndexStmt);
	Oid relid;

	for (int i = 0; i < count; i++)
	{
		IndexElem *element = makeNode(IndexElem);
		KeyColumn column;

		key_column_init(&column, parent, list_nth_int(columns, i));
		element->name = psprintf("key%d", i + 1);
		index->indexParams = lappend(index->indexParams, element);
		TupleDescInitEntry(desc, i + 1, element->name, chain_entry_type(column.type), -1, 0);
		TupleDescInitEntryCollation(desc, i + 1, column.collation);
		TupleDescAttr(desc, i)->attnotnull = true;
	}
	TupleDescInitEntry(desc, count + 1, "partition", INT2OID, -1, 0);

	relid = heap_create_with_catalog(
		directory_name(id), hidden_schema(DIRECTORY_SCHEMA), InvalidOid, InvalidOid, InvalidOid,
		InvalidOid, BOOTSTRAP_SUPERUSERID, shell_access_method(), desc, NIL, RELKIND_RELATION,
		RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, (Datum) 0, false, false, true,
		InvalidOid, NULL);
	tie_relation(relid, parent, DEPENDENCY_INTERNAL);

	index->accessMethod = DEFAULT_INDEX_TYPE;
	index->unique = index->primary = true;
	index->idxname = psprintf("%s_pkey", directory_name(id));
	tie_relation(define_internal_index(relid, index).objectId, relid, DEPENDENCY_AUTO);
}

/* The body is the directory's id; and unless it is to be dropped, the parent's id and columns. */
static void
serve_directory(StringInfo body, StringInfo reply)
{
	int id = pq_getmsgint(body, 4);
	List *columns = NIL;
	Oid parent;

	if (body->cursor == body->len)
	{
		drop_tied_relation(table_row(id)->relid);
		return;
	}
	parent = table_row(pq_getmsgint(body, 4))->relid;
	while (body->cursor < body->len)
		columns = lappend_int(columns, pq_getmsgint(body, 2));
	PushActiveSnapshot(GetTransactionSnapshot());
	create_shell(id, parent, columns);
	PopActiveSnapshot();
}

void
directory_ddl_init(void)
{
	request_register(REQUEST_DIRECTORY_DDL, serve_directory);
}

void
directory_create_on(NodeSet nodes, const TableRow *row)
{
	StringInfo body = makeStringInfo();
	ListCell *cell;

	pq_sendint32(body, row->id);
	pq_sendint32(body, row->parent);
	foreach (cell, row->parent_key)
		pq_sendint16(body, lfirst_int(cell));
	upkeep_request(nodes, REQUEST_DIRECTORY_DDL, body);

	table_row_write(nodes, row, psprintf(DIRECTORY_SCHEMA ".%s", directory_name(row->id)));
	leaves_reconcile_on(nodes, dist_table_by_id(row->id), InvalidAttrNumber);
}

static List *
directories_of(const DistTable *parent)
{
	List *rows = table_rows(CATALOG_TABLE_BY_PARENT, Int32GetDatum(parent->id));
	ListCell *cell;

	foreach (cell, rows)
		if (!((TableRow *) lfirst(cell))->is_directory)
			rows = foreach_delete_current(rows, cell);
	return rows;
}

int
directory_ensure(const DistTable *parent, List *columns)
{
	TableRow row = {.zone = parent->zone->id,
					.is_directory = true,
					.parent = parent->id,
					.parent_key = columns};
	ListCell *cell;

	foreach (cell, directories_of(parent))
		if (equal(((TableRow *) lfirst(cell))->parent_key, columns))
			return ((TableRow *) lfirst(cell))->id;

	/* No row may get past the directory. */
	table_lock_everywhere(parent, ExclusiveLock);

	row.id = catalog_next_id();
	for (int attnum = 1; attnum <= list_length(columns); attnum++)
		row.key = lappend_int(row.key, attnum);
	directory_create_on(cluster_get()->nodes, &row);

	parent = dist_table_by_id(row.parent);
	directory_fill(parent, &parent->keys[parent->nkeys - 1]);
	writes_finish();
	CommandCounterIncrement();
	return row.id;
}

static void
drop_directory(const TableRow *row)
{
	StringInfo body = makeStringInfo();

	table_lock_everywhere(dist_table_by_id(row->parent), AccessExclusiveLock);
	pq_sendint32(body, row->id);
	upkeep_request(cluster_get()->nodes, REQUEST_DIRECTORY_DDL, body);
	table_row_delete(row->id);
}

void
directories_drop_of(const DistTable *parent)
{
	ListCell *cell;

	foreach (cell, directories_of(parent))
		drop_directory(lfirst(cell));
}

void
directories_drop_unused(void)
{
	List *rows = table_rows_all();
	Bitmapset *used = NULL;
	ListCell *cell;

	foreach (cell, rows)
		used = bms_add_member(used, ((TableRow *) lfirst(cell))->directory);
	foreach (cell, rows)
	{
		const TableRow *row = lfirst(cell);

		if (row->is_directory && !bms_is_member(row->id, used))
			drop_directory(row);
	}
}
