/*
 * table_layout.c
 *	  A table's layout, which is its zone, key and parent, and who chose it.
 *
 * What the user named stands in the way of DDL, as any dependency does.  What
 * colocate chose gives way; see layout_conflicts.c.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"

char *default_zone_name;
char *local_table_names;

static const char *const origin_names[] = {[ORIGIN_NAMED] = "named", [ORIGIN_CHOSEN] = "chosen"};

void
check_table_owner(Oid relid)
{
	if (!owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

Layout
layout_of(const DistTable *table)
{
	const TableRow *row = table_row(table->id);

	return (Layout){
		.zone = table->zone,
		.key = row->key,
		.parent = table->parent,
		.parent_key = OidIsValid(table->parent) ? row->parent_key : NIL,
	};
}

List *
chained_tables(Oid relid)
{
	const DistTable *table = dist_table(relid);
	List *children = NIL;
	ListCell *cell;

	foreach (cell, table ? table_rows(CATALOG_TABLE_BY_PARENT, Int32GetDatum(table->id)) : NIL)
		if (!((TableRow *) lfirst(cell))->is_directory)
			children = lappend_oid(children, ((TableRow *) lfirst(cell))->relid);
	return children;
}

List *
table_family(Oid relid)
{
	List *family = list_make1_oid(relid);

	for (int i = 0; i < list_length(family); i++)
		family = list_concat(family, chained_tables(list_nth_oid(family, i)));
	return family;
}

Layout
layout_for_subtable(Layout layout, Oid from, Oid subtable)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, layout.key)
		key = lappend_int(key, get_attnum(subtable, get_attname(from, lfirst_int(cell), false)));
	layout.key = key;
	return layout;
}

List *
primary_key_columns(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	List *attnums = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		/* The last column of a temporal key is compared for overlap. */
		for (int i = 0; form->indisprimary && i < form->indnkeyatts - form->indisexclusion; i++)
			attnums = lappend_int(attnums, form->indkey.values[i]);
		index_close(index, AccessShareLock);
	}
	table_close(rel, AccessShareLock);
	return attnums;
}

/* Reorders the key if it refers to these columns of the parent, in whatever order. */
static bool
align_with(Layout *layout, List *parent_columns)
{
	List *key = NIL;
	ListCell *wanted;

	foreach (wanted, parent_columns)
	{
		ListCell *own;
		ListCell *referred;

		forboth (own, layout->key, referred, layout->parent_key)
			if (lfirst_int(referred) == lfirst_int(wanted))
				key = lappend_int(key, lfirst_int(own));
	}
	if (list_length(key) != list_length(layout->key) ||
		list_length(key) != list_length(parent_columns))
		return false;
	layout->key = key;
	layout->parent_key = parent_columns;
	return true;
}

void
layout_shorten_chain(Layout *layout)
{
	const DistTable *parent = placed_table(layout->parent);
	Layout above;
	ListCell *cell;

	if (!parent)
		return;
	above = layout_of(parent);
	if (align_with(layout, above.key))
	{
		layout->parent = above.parent;
		layout->parent_key = above.parent_key;
		return;
	}

	/* Siblings that name the same columns in another order share a directory. */
	foreach (cell, table_rows(CATALOG_TABLE_BY_PARENT, Int32GetDatum(parent->id)))
		if (align_with(layout, ((TableRow *) lfirst(cell))->parent_key))
			return;
}

LayoutOrigin
layout_origin(int id)
{
	LayoutOrigin origin = {ORIGIN_UNKNOWN, ORIGIN_UNKNOWN};
	Datum key = Int32GetDatum(id);
	CatalogScan scan;

	for (catalog_scan_begin(&scan, CATALOG_LAYOUT_ORIGIN, 1, &key); catalog_scan_next(&scan);)
	{
		origin.key = catalog_int(&scan, LAYOUT_ORIGIN_KEY);
		origin.parent = catalog_int(&scan, LAYOUT_ORIGIN_PARENT);
	}
	return origin;
}

void
layout_origin_write(int id, LayoutOrigin origin)
{
	catalog_write_with(cluster_get()->nodes,
					   "INSERT INTO colocate.layout_origin VALUES ($1::int4, $2::int4, $3::int4) "
					   "ON CONFLICT (id) DO UPDATE SET (key, parent) = "
					   "(excluded.key, excluded.parent)",
					   int_argument(id), int_argument(origin.key), int_argument(origin.parent));
}

static bool
is_first_hashable_column(Oid relid, int attnum)
{
	for (AttrNumber earlier = 1; earlier < attnum; earlier++)
	{
		HeapTuple column = SearchSysCacheCopyAttNum(relid, earlier);

		if (column != NULL && !key_column_objection((Form_pg_attribute) GETSTRUCT(column)))
			return false;
	}
	return true;
}

bool
key_is_chosen(const DistTable *table)
{
	ChoiceOrigin origin = layout_origin(table->id).key;
	List *key = layout_of(table).key;

	if (origin != ORIGIN_UNKNOWN)
		return origin == ORIGIN_CHOSEN;
	return !OidIsValid(table->parent) &&
		   (equal(key, primary_key_columns(table->relid)) ||
			(list_length(key) == 1 && is_first_hashable_column(table->relid, linitial_int(key))));
}

bool
chain_is_inferred(const DistTable *table)
{
	ChoiceOrigin origin = layout_origin(table->id).parent;
	List *key = layout_of(table).key;
	const char *column;
	const char *parent;

	if (!OidIsValid(table->parent))
		return false;
	if (origin != ORIGIN_UNKNOWN)
		return origin == ORIGIN_CHOSEN;
	column = get_attname(table->relid, (AttrNumber) linitial_int(key), false);
	parent = get_rel_name(table->parent);
	return list_length(key) == 1 && (pg_strcasecmp(column, psprintf("%sid", parent)) == 0 ||
									 pg_strcasecmp(column, psprintf("%s_id", parent)) == 0);
}

const char *
origin_name(ChoiceOrigin origin)
{
	return origin_names[origin];
}

ChoiceOrigin
origin_named(const char *name)
{
	for (ChoiceOrigin origin = ORIGIN_NAMED; name != NULL && origin <= ORIGIN_CHOSEN; origin++)
		if (strcmp(name, origin_names[origin]) == 0)
			return origin;
	return ORIGIN_UNKNOWN;
}

List *
inferred_children(Oid relid)
{
	List *children = chained_tables(relid);
	ListCell *cell;

	foreach (cell, children)
		if (!chain_is_inferred(placed_table(lfirst_oid(cell))))
			children = foreach_delete_current(children, cell);
	return children;
}

static bool
check_name_list(char **value, void **extra, GucSource source)
{
	List *names;

	GUC_check_errdetail("It must be a list of names, separated by commas.");
	return SplitGUCList(pstrdup(*value), ',', &names);
}

void
table_layout_init(void)
{
	DefineCustomStringVariable("colocate.default_zone",
							   "Distributes every new permanent table, in this zone.",
							   "If empty, a table is local unless it names a zone or a key.",
							   &default_zone_name, "", PGC_USERSET, GUC_IS_NAME, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"colocate.local_tables",
		"Names the new tables to which colocate.default_zone does not apply.",
		"Each is \"table\" or \"schema.table\", in its exact letter case.", &local_table_names, "",
		PGC_USERSET, GUC_LIST_INPUT, check_name_list, NULL, NULL);
}

List *
default_key(Relation rel, const Zone *zone, List *doomed)
{
	List *key = primary_key_columns(RelationGetRelid(rel));

	if (list_intersection_int(key, doomed) != NIL)
		key = NIL;
	for (AttrNumber attnum = 1; key == NIL && attnum <= RelationGetNumberOfAttributes(rel);
		 attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), attnum - 1);

		if (column->attisdropped || list_member_int(doomed, attnum) || key_column_objection(column))
			continue;
		key = list_make1_int(attnum);
		if (zone->npartitions > 1)
			ereport(NOTICE,
					errmsg("table \"%s\" has no primary key, so it is colocated by \"%s\"",
						   RelationGetRelationName(rel), NameStr(column->attname)),
					errhint("Use COLOCATE BY to choose the key."));
	}
	if (key == NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" has no column that can be its colocation key",
					   RelationGetRelationName(rel)),
				errhint("Add a column of a type that can be hashed."));
	return key;
}
