/*
 * leaf_columns.c
 *	  Gives a leaf the columns of its shell, by writing its rows of pg_attribute.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/toasting.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "storage/leaf/internal.h"

#define attribute_form(row) ((Form_pg_attribute) GETSTRUCT(row))

/* Changes to a row of pg_attribute. */
typedef struct AttributeEdit
{
	Datum values[Natts_pg_attribute];
	bool nulls[Natts_pg_attribute];
	bool replace[Natts_pg_attribute];
} AttributeEdit;

static void
edit_field(AttributeEdit *edit, int field, Datum value, bool isnull)
{
	edit->values[field - 1] = value;
	edit->nulls[field - 1] = isnull;
	edit->replace[field - 1] = true;
}

static HeapTuple
apply_edit(AttributeEdit *edit, Relation attributes, HeapTuple row)
{
	return heap_modify_tuple(row, RelationGetDescr(attributes), edit->values, edit->nulls,
							 edit->replace);
}

/* Finds dropped columns too.  NULL if there is none. */
static HeapTuple
attribute_row(Oid relid, AttrNumber attnum)
{
	return SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attnum));
}

void
set_missing_value(Oid relid, AttrNumber attnum, Datum value, bool isnull)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple row = attribute_row(relid, attnum);
	Form_pg_attribute column = attribute_form(row);
	AttributeEdit edit = {0};

	if (!isnull)
		value = PointerGetDatum(construct_array(&value, 1, column->atttypid, column->attlen,
												column->attbyval, column->attalign));
	edit_field(&edit, Anum_pg_attribute_atthasmissing, BoolGetDatum(!isnull), false);
	edit_field(&edit, Anum_pg_attribute_attmissingval, value, isnull);
	CatalogTupleUpdate(attributes, &row->t_self, apply_edit(&edit, attributes, row));
	table_close(attributes, RowExclusiveLock);
	CommandCounterIncrement();
}

/* The shell's column without its constraints, default and grants. */
static HeapTuple
wanted_column(Relation attributes, HeapTuple original, Oid leaf)
{
	AttributeEdit edit = {0};

	edit_field(&edit, Anum_pg_attribute_attrelid, ObjectIdGetDatum(leaf), false);
	edit_field(&edit, Anum_pg_attribute_attnotnull, BoolGetDatum(false), false);
	edit_field(&edit, Anum_pg_attribute_atthasdef, BoolGetDatum(false), false);
	edit_field(&edit, Anum_pg_attribute_attidentity, CharGetDatum('\0'), false);
	edit_field(&edit, Anum_pg_attribute_attgenerated, CharGetDatum('\0'), false);
	edit_field(&edit, Anum_pg_attribute_attacl, (Datum) 0, true);
	return apply_edit(&edit, attributes, original);
}

static bool
rows_equal(HeapTuple a, HeapTuple b)
{
	size_t length = a->t_len - a->t_data->t_hoff;

	return length == b->t_len - b->t_data->t_hoff &&
		   memcmp(GETSTRUCT(a), GETSTRUCT(b), length) == 0;
}

/* A virtual column is NULL in every row, so its type changes without a rewrite. */
static bool
is_stored(Form_pg_attribute column)
{
	return !column->attgenerated || column->attgenerated == ATTRIBUTE_GENERATED_STORED;
}

static void
check_stored_alike(Form_pg_attribute had, Form_pg_attribute wanted)
{
	if (had->attlen != wanted->attlen || had->attbyval != wanted->attbyval ||
		had->attalign != wanted->attalign)
		elog(ERROR, "column \"%s\" of leaf %u is not stored as its shell says",
			 NameStr(had->attname), had->attrelid);
}

static void
set_column_count(Oid leaf, int count)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = class_row(leaf);

	if (class_form(row)->relnatts != count)
	{
		class_form(row)->relnatts = count;
		CatalogTupleUpdate(classes, &row->t_self, row);
	}
	table_close(classes, RowExclusiveLock);
}

/* A node that catches up may find that columns have exchanged their names. */
static void
free_column_names(Relation attributes, Oid leaf, Relation shell, LOCKMODE lock)
{
	HeapTuple row;

	for (AttrNumber attnum = 1; (row = attribute_row(leaf, attnum)) != NULL; attnum++)
	{
		Name name = &attribute_form(row)->attname;
		AttrNumber heir = get_attnum(RelationGetRelid(shell), NameStr(*name));

		if (heir == InvalidAttrNumber || heir == attnum)
			continue;
		LockRelationOid(leaf, lock);
		namestrcpy(name, psprintf("former column %d", attnum));
		CatalogTupleUpdate(attributes, &row->t_self, row);
		CommandCounterIncrement();
	}
}

void
leaf_columns_reconcile(Oid leaf, Relation shell)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	int count = RelationGetNumberOfAttributes(shell);
	bool changed = false;

	/*
	 * Unless the statement has locked readers out of the shell, its change is one that they need
	 * not see, so they may go on reading the leaf too.  A leaf without columns is new.
	 */
	LOCKMODE lock =
		CheckRelationLockedByMe(shell, AccessExclusiveLock, false) || !attribute_row(leaf, 1)
			? AccessExclusiveLock
			: ShareUpdateExclusiveLock;

	free_column_names(attributes, leaf, shell, lock);
	for (AttrNumber attnum = 1; attnum <= count; attnum++)
	{
		HeapTuple had = attribute_row(leaf, attnum);
		HeapTuple original = attribute_row(RelationGetRelid(shell), attnum);
		HeapTuple wanted = wanted_column(attributes, original, leaf);

		if (had && rows_equal(had, wanted))
			continue;
		changed = true;
		LockRelationOid(leaf, lock);
		if (!had)
		{
			CatalogTupleInsert(attributes, wanted);
			continue;
		}
		if (is_stored(attribute_form(original)))
			check_stored_alike(attribute_form(had), attribute_form(wanted));
		if (attribute_form(had)->atttypid != attribute_form(wanted)->atttypid)
			RemoveStatistics(leaf, attnum);
		CatalogTupleUpdate(attributes, &had->t_self, wanted);
	}
	table_close(attributes, RowExclusiveLock);

	if (changed)
	{
		set_column_count(leaf, count);
		CommandCounterIncrement();
		if (lock == AccessExclusiveLock)
			AlterTableCreateToastTable(leaf, (Datum) 0, lock);
	}
}

/*
 * Missing values.  Rows that are older than a column lack it, and scans fill it in from the shell's
 * descriptor.  PostgreSQL forgets these values once VACUUM FULL or CLUSTER has rewritten a table.
 * But rewriting a shell does nothing for the leaves, which are rewritten later or never, so the
 * shell gets the values back before the commit.
 */

/* In TopTransactionContext. */
static List *copied_shells;

void
missing_values_keep(Oid shell)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	copied_shells = list_append_unique_oid(copied_shells, shell);
	MemoryContextSwitchTo(caller);
}

static void
restore_from_leaf(Oid shell, Oid relid)
{
	Relation leaf = table_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(leaf);

	for (AttrNumber attnum = 1; attnum <= desc->natts; attnum++)
	{
		bool isnull;
		Datum value = getmissingattr(desc, attnum, &isnull);

		if (!isnull && !TupleDescAttr(desc, attnum - 1)->attisdropped)
			set_missing_value(shell, attnum, value, false);
	}
	table_close(leaf, NoLock);
}

void
missing_values_restore(void)
{
	ListCell *shell;
	ListCell *leaf;

	if (copied_shells == NIL)
		return;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (shell, copied_shells)
		foreach (leaf, leaf_clones(lfirst_oid(shell)))
			restore_from_leaf(lfirst_oid(shell), lfirst_oid(leaf));
	PopActiveSnapshot();
}

void
missing_values_reset(void)
{
	copied_shells = NIL;
}
