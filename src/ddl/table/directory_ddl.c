/*
 * directory_ddl.c
 *	  Creates and drops the directories of chains and of global indexes.
 *
 * A directory's columns are those of a chain key or a global index, which are
 * unique in it, and then the partition.  Each node makes its shell from its own
 * parent.  It belongs to a superuser, and goes with the index, or with the
 * parent or its last child.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "libpq/pqformat.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"

static char *
directory_name(int id)
{
	return psprintf("directory_%d", id);
}

/* The columns of a directory, and the index that keeps them unique. */
typedef struct Shape
{
	TupleDesc desc;
	IndexStmt *index;
} Shape;

static Shape
shape_create(int id, int ncolumns)
{
	Shape shape = {CreateTemplateTupleDesc(ncolumns + 1), makeNode(IndexStmt)};

	TupleDescInitEntry(shape.desc, ncolumns + 1, "partition", INT2OID, -1, 0);
	shape.index->accessMethod = DEFAULT_INDEX_TYPE;
	shape.index->unique = true;
	shape.index->idxname = psprintf("%s_pkey", directory_name(id));
	return shape;
}

static IndexElem *
shape_add_column(Shape *shape, Oid type, Oid collation)
{
	AttrNumber attnum = list_length(shape->index->indexParams) + 1;
	IndexElem *element = makeNode(IndexElem);

	element->name = psprintf("key%d", attnum);
	shape->index->indexParams = lappend(shape->index->indexParams, element);
	TupleDescInitEntry(shape->desc, attnum, element->name, type, -1, 0);
	TupleDescInitEntryCollation(shape->desc, attnum, collation);
	return element;
}

/* Returns its index. */
static Oid
create_shell(int id, const Shape *shape, Oid owner)
{
	Oid relid = heap_create_with_catalog(
		directory_name(id), hidden_schema(DIRECTORY_SCHEMA), InvalidOid, InvalidOid, InvalidOid,
		InvalidOid, BOOTSTRAP_SUPERUSERID, shell_access_method(), shape->desc, NIL,
		RELKIND_RELATION, RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, (Datum) 0, false,
		false, true, InvalidOid, NULL);
	Oid index;

	tie_relation(relid, owner, DEPENDENCY_INTERNAL);
	index = define_internal_index(relid, shape->index).objectId;
	tie_relation(index, relid, DEPENDENCY_AUTO);
	return index;
}

static void
create_for_chain(int id, Oid parent, List *columns)
{
	Shape shape = shape_create(id, list_length(columns));

	for (int i = 0; i < list_length(columns); i++)
	{
		KeyColumn column;

		key_column_init(&column, parent, list_nth_int(columns, i));
		shape_add_column(&shape, chain_entry_type(column.type), column.collation);
		TupleDescAttr(shape.desc, i)->attnotnull = true;
	}
	shape.index->primary = true;
	create_shell(id, &shape, parent);
}

/* The type in which a directory stores a column of a global index, counted from 0. */
static Oid
index_column_type(Relation index, int column)
{
	const int16 *attnums = index->rd_index->indkey.values;
	int expression = 0;

	if (attnums[column] != InvalidAttrNumber)
		return getBaseType(get_atttype(index->rd_index->indrelid, attnums[column]));
	for (int i = 0; i < column; i++)
		expression += attnums[i] == InvalidAttrNumber;
	return getBaseType(exprType(list_nth(RelationGetDummyIndexExpressions(index), expression)));
}

static List *
operator_class_name(Oid class)
{
	Form_pg_opclass form =
		(Form_pg_opclass) GETSTRUCT(SearchSysCacheCopy1(CLAOID, ObjectIdGetDatum(class)));

	return list_make2(makeString(get_namespace_name(form->opcnamespace)),
					  makeString(NameStr(form->opcname)));
}

static void
create_for_index(int id, Oid original)
{
	Relation index = index_open(original, AccessShareLock);
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	Shape shape = shape_create(id, count);

	for (int i = 0; i < count; i++)
		shape_add_column(&shape, index_column_type(index, i), index->rd_indcollation[i])->opclass =
			operator_class_name(get_index_column_opclass(original, i + 1));
	shape.index->accessMethod = get_am_name(index->rd_rel->relam);
	shape.index->nulls_not_distinct = index->rd_index->indnullsnotdistinct;
	index_close(index, NoLock);
	reconcile_flags(create_shell(id, &shape, original), original);
}

/*
 * The body is the directory's id; and unless it is to be dropped, the parent's
 * id and the index or the columns.
 */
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

	/* A node that catches up may have it. */
	if (OidIsValid(get_relname_relid(directory_name(id), hidden_schema(DIRECTORY_SCHEMA))))
		return;
	parent = table_row(pq_getmsgint(body, 4))->relid;
	PushActiveSnapshot(GetTransactionSnapshot());
	if (pq_getmsgbyte(body))
		create_for_index(id, object_read(body, RelationRelationId));
	else
	{
		while (body->cursor < body->len)
			columns = lappend_int(columns, pq_getmsgint(body, 2));
		create_for_chain(id, parent, columns);
	}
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
	pq_sendbyte(body, OidIsValid(row->unique_index));
	if (OidIsValid(row->unique_index))
		object_write(body, RelationRelationId, row->unique_index);
	else
		foreach (cell, row->parent_key)
			pq_sendint16(body, lfirst_int(cell));
	upkeep_request(nodes, REQUEST_DIRECTORY_DDL, body);

	table_row_write(nodes, row, psprintf(DIRECTORY_SCHEMA ".%s", directory_name(row->id)));
	leaves_reconcile_on(nodes, dist_table_by_id(row->id), InvalidAttrNumber);
}

int
directory_ensure(const DistTable *parent, List *columns)
{
	TableRow row = {.zone = parent->zone->id,
					.is_directory = true,
					.parent = parent->id,
					.parent_key = columns};
	ListCell *cell;

	foreach (cell, directory_rows(parent->id))
	{
		const TableRow *known = lfirst(cell);

		if (OidIsValid(known->unique_index) || !equal(known->parent_key, columns))
			continue;

		/* Whoever is reclaiming entries would not search the new child for their values. */
		table_lock_everywhere(dist_table_by_id(known->id), ShareUpdateExclusiveLock);
		return known->id;
	}

	/*
	 * A session that writes the parent without knowing of the directory makes no entry, and
	 * the fill would miss its uncommitted row.  The lock waits for such writers on every node.
	 * Later ones learn of the directory when LockRelationOid() accepts invalidations.
	 */
	table_lock_everywhere(parent, ExclusiveLock);

	row.id = catalog_next_id();
	for (int attnum = 1; attnum <= list_length(columns); attnum++)
		row.key = lappend_int(row.key, attnum);
	directory_create_on(cluster_get()->nodes, &row);

	parent = dist_table_by_id(row.parent);
	directory_fill(parent, &parent->keys[parent->nplacing_keys - 1]);
	writes_finish();
	CommandCounterIncrement();
	return row.id;
}

static void
directory_drop(const TableRow *row)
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

	foreach (cell, directory_rows(parent->id))
		directory_drop(lfirst(cell));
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

		if (row->is_directory && !OidIsValid(row->unique_index) && !bms_is_member(row->id, used))
			directory_drop(row);
	}
}

/* A unique index gets a directory if its partitions cannot enforce it alone. */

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

static bool
needs_directory(Oid relid, Relation index)
{
	Layout layout = layout_of(dist_table(relid));

	return index->rd_index->indisunique && !index->rd_index->indisexclusion &&
		   key_column_missed_by(index, &layout) != InvalidAttrNumber;
}

static void
create_empty_directory(Oid relid, Relation index)
{
	TableRow row = {.zone = dist_table(relid)->zone->id,
					.key = hashed_columns(index),
					.is_directory = true,
					.parent = dist_table(relid)->id,
					.parent_key = lookup_columns(index),
					.unique_index = RelationGetRelid(index)};

	row.id = catalog_next_id();
	directory_create_on(cluster_get()->nodes, &row);
}

static void
create_directory(Oid relid, Relation index)
{
	/* Writers must have ended before the fill, as in directory_ensure(). */
	ddl_lock_acquire();
	table_lock_everywhere(dist_table(relid), ShareLock);
	create_empty_directory(relid, index);
	global_index_fill(dist_table(relid), RelationGetRelid(index));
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

	if (index->rd_index->indisvalid && needs_directory(relid, index))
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

bool
index_is_global(Oid relid, Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	bool global = needs_directory(relid, index);

	index_close(index, AccessShareLock);
	return global;
}

void
global_index_begin(Oid relid, Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);

	Assert(!index->rd_index->indisready);
	create_empty_directory(relid, index);
	index_close(index, NoLock);
}
