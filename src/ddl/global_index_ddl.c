/*
 * global_index_ddl.c
 *	  Gives a directory to each unique index that its partitions cannot enforce alone.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/key_hash.h"
#include "ddl/directory_ddl.h"
#include "ddl/global_index_ddl.h"
#include "ddl/table_checks.h"
#include "schema/catalog_write.h"
#include "schema/ddl_lock.h"
#include "storage/directory_fill.h"
#include "storage/leaf_request.h"

/* An enum's hash would change with its labels, which nothing else keeps from being renamed. */
static bool
hash_agrees(Relation index, int column)
{
	Oid type = index_column_type(index, column);
	KeyColumn hashed;

	if (type_is_enum(type) || key_type_objection(type))
		return false;
	key_column_init_type(&hashed, type, index->rd_indcollation[column]);
	return op_in_opfamily(conflict_operator(index, column), hashed.hash_family);
}

/* The columns by which entries are spread.  With none, one partition has them all. */
static List *
hashed_columns(Relation index)
{
	List *attnums = NIL;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (hash_agrees(index, i))
			attnums = lappend_int(attnums, i + 1);
	return attnums;
}

/* The table's columns, if equality in them leads to at most one row, and to its entry. */
static List *
lookup_columns(Relation index)
{
	List *attnums = NIL;

	if (!index->rd_index->indimmediate ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return NIL;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];
		KeyColumn column;

		if (attnum == InvalidAttrNumber || !hash_agrees(index, i))
			return NIL;
		key_column_init(&column, index->rd_index->indrelid, attnum);
		if (column.btree_family != index->rd_opfamily[i] ||
			column.collation != index->rd_indcollation[i])
			return NIL;
		attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

static void
create_directory(Oid relid, Relation index)
{
	TableRow row = {.zone = dist_table(relid)->zone->id,
					.key = hashed_columns(index),
					.is_directory = true,
					.parent = dist_table(relid)->id,
					.parent_key = lookup_columns(index),
					.unique_index = RelationGetRelid(index)};

	/* No row may get past the directory. */
	ddl_lock_acquire();
	table_lock_everywhere(dist_table(relid), ShareLock);
	row.id = catalog_next_id();
	directory_create_on(cluster_get()->nodes, &row);
	global_index_fill(dist_table(relid), row.unique_index);
}

static const TableRow *
directory_of_index(Oid relid, Oid index)
{
	ListCell *cell;

	foreach (cell, directory_rows(dist_table(relid)->id))
		if (((TableRow *) lfirst(cell))->unique_index == index)
			return lfirst(cell);
	return NULL;
}

/* ADD CONSTRAINT ... USING INDEX can make an index deferrable. */
static bool
is_outdated(const TableRow *row, Relation index)
{
	Relation directory = table_open(row->relid, AccessShareLock);
	Relation own = index_open(linitial_oid(RelationGetIndexList(directory)), AccessShareLock);
	bool outdated = own->rd_index->indimmediate != index->rd_index->indimmediate;

	index_close(own, AccessShareLock);
	table_close(directory, AccessShareLock);
	return outdated;
}

static void
reconcile_index(Oid relid, Oid index_oid, bool anew)
{
	Relation index = index_open(index_oid, AccessShareLock);
	Layout layout = layout_of(dist_table(relid));

	if (index->rd_index->indisunique && !index->rd_index->indisexclusion &&
		index->rd_index->indisvalid && key_column_missed_by(index, &layout) != InvalidAttrNumber)
	{
		const TableRow *row = directory_of_index(relid, index_oid);
		bool replace = row != NULL && (anew || is_outdated(row, index));

		if (replace)
			directory_drop(row);
		if (row == NULL || replace)
			create_directory(relid, index);
	}
	index_close(index, AccessShareLock);
}

void
global_indexes_reconcile(Oid relid)
{
	Relation shell = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(shell);
	ListCell *cell;

	table_close(shell, NoLock);
	foreach (cell, directory_rows(dist_table(relid)->id))
	{
		const TableRow *row = lfirst(cell);

		if (dist_table(row->relid) == NULL)
		{
			ddl_lock_acquire();
			table_row_delete(row->id);
		}
	}
	foreach (cell, indexes)
		reconcile_index(relid, lfirst_oid(cell), false);
}

void
global_index_rebuild(Oid relid, Oid index)
{
	reconcile_index(relid, index, true);
}
