/*
 * table_layout.c
 *	  From what the user asked for to a table's zone, key and parent.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "catalog/catalog_tables.h"
#include "compat.h"
#include "ddl/distribute.h"
#include "ddl/layout_origin.h"
#include "ddl/table_checks.h"
#include "ddl/table_layout.h"
#include "zone/zone_ddl.h"

char *default_zone_name;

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
table_family(Oid relid)
{
	List *family = list_make1_oid(relid);

	for (int i = 0; i < list_length(family); i++)
	{
		const DistTable *table = dist_table(list_nth_oid(family, i));

		if (table)
			family = list_concat(family, table->children);
	}
	return family;
}

static List *
resolve_columns(Oid relid, List *names)
{
	List *attnums = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		const char *name = lfirst(cell);
		AttrNumber attnum = get_attnum(relid, name);

		if (attnum <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of relation \"%s\" does not exist", name,
						   get_rel_name(relid)));
		if (list_member_int(attnums, attnum))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("column \"%s\" appears twice in a colocation key", name));
		attnums = lappend_int(attnums, attnum);
	}
	if (list_length(attnums) > INDEX_MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a colocation key cannot have more than %d columns", INDEX_MAX_KEYS));
	return attnums;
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

static List *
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

static void
invalid_parent(const char *text)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid parent \"%s\"", text),
			errhint("Write \"table\" or \"table(column, ...)\"."));
}

/* Returns the table, and sets *columns to the names in parentheses, if any. */
static RangeVar *
parse_parent(const char *text, List **columns)
{
	char *table = pstrdup(text);
	char *open = table;
	char *end = table + strlen(table);
	List *parts;
	List *name = NIL;
	ListCell *cell;

	for (bool quoted = false; *open && (quoted || *open != '('); open++)
		quoted ^= *open == '"';
	while (end > open && scanner_isspace(end[-1]))
		end--;

	*columns = NIL;
	if (*open)
	{
		if (end[-1] != ')')
			invalid_parent(text);
		*open = end[-1] = '\0';
		if (!SplitIdentifierString(open + 1, ',', columns) || *columns == NIL)
			invalid_parent(text);
	}
	if (!SplitIdentifierString(table, '.', &parts) || parts == NIL)
		invalid_parent(text);
	foreach (cell, parts)
		name = lappend(name, makeString(lfirst(cell)));
	return makeRangeVarFromNameList(name);
}

/* The parent's primary key, as for a foreign key; or else its columns of the same names. */
static List *
default_parent_key(Oid parent, Oid child, List *key)
{
	List *attnums = primary_key_columns(parent);
	List *names = NIL;
	ListCell *cell;

	if (list_length(attnums) == list_length(key))
		return attnums;
	foreach (cell, key)
		names = lappend(names, get_attname(child, lfirst_int(cell), false));
	return resolve_columns(parent, names);
}

/* An inferred chain on the way down from a table to its parent-to-be is no reason to refuse. */
static void
break_inferred_cycle(Oid relid, Oid parent)
{
	for (Oid below = parent; below != relid; below = dist_table(below)->parent)
		if (chain_is_inferred(dist_table(below)))
		{
			table_unchain(below);
			return;
		}
}

static void
choose_parent(Layout *layout, Relation rel, const char *text)
{
	Oid relid = RelationGetRelid(rel);
	List *columns;
	Oid parent = RangeVarGetRelid(parse_parent(text, &columns), AccessShareLock, false);

	if (list_member_oid(table_family(relid), parent) && owns_relation(parent, GetUserId()))
		break_inferred_cycle(relid, parent);
	if (list_member_oid(table_family(relid), parent))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("chaining table \"%s\" to \"%s\" would make a cycle",
					   RelationGetRelationName(rel), get_rel_name(parent)));
	if (!dist_table(parent) || dist_table(parent)->is_directory)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("parent \"%s\" is not a distributed table", get_rel_name(parent)),
				errhint("Distribute it first, with colocate.distribute()."));

	layout->parent = parent;
	layout->parent_key =
		columns ? resolve_columns(parent, columns) : default_parent_key(parent, relid, layout->key);
	if (list_length(layout->parent_key) != list_length(layout->key))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg(
				"the colocation key of \"%s\" and the columns that it refers to differ in number",
				RelationGetRelationName(rel)));
}

/* The table whose name is the first "length" bytes of a column's. */
static Oid
table_named_by(const char *column, int length, Oid schema)
{
	char *name = pnstrdup(column, length);
	Oid relid = get_relname_relid(name, schema);

	return OidIsValid(relid) ? relid : RelnameGetRelid(name);
}

static bool
is_implied_parent(Oid candidate, Relation rel, const Layout *layout, const char *column)
{
	const DistTable *parent = dist_table(candidate);
	Oid relid = RelationGetRelid(rel);
	List *primary_key;
	AttrNumber attnum;

	if (!parent || parent->zone->id != layout->zone->id ||
		list_member_oid(table_family(relid), candidate) || !owns_relation(candidate, GetUserId()))
		return false;
	attnum = get_attnum(candidate, column);
	primary_key = primary_key_columns(candidate);
	if (primary_key == NIL || linitial_int(primary_key) != attnum)
		return false;

	/* The chain would be one to the candidate's own parent. */
	if (equal(layout_of(parent).key, list_make1_int(attnum)) &&
		(!OidIsValid(parent->parent) || !owns_relation(parent->parent, GetUserId())))
		return false;
	return !chain_column_objection(relid, linitial_int(layout->key), candidate, attnum);
}

/* A key named albumid or album_id may refer to the table album. */
static void
infer_parent(Layout *layout, Relation rel)
{
	const char *column = get_attname(RelationGetRelid(rel), linitial_int(layout->key), false);
	const char *const suffixes[] = {"id", "_id"};

	if (list_length(layout->key) != 1 || layout->zone->npartitions == 1)
		return;
	for (size_t i = 0; i < lengthof(suffixes); i++)
	{
		int length = (int) strlen(column) - (int) strlen(suffixes[i]);
		Oid parent;

		if (length <= 0 || pg_strcasecmp(column + length, suffixes[i]) != 0)
			continue;
		parent = table_named_by(column, length, RelationGetNamespace(rel));
		if (!is_implied_parent(parent, rel, layout, column))
			continue;

		layout->parent = parent;
		layout->parent_key = list_make1_int(get_attnum(parent, column));
		ereport(NOTICE,
				errmsg("each row of \"%s\" is stored with the row of \"%s\" that has its \"%s\"",
					   RelationGetRelationName(rel), get_rel_name(parent), column),
				errdetail("That makes \"%s\" unique in \"%s\".", column, get_rel_name(parent)),
				errhint("Use COLOCATE BY HASH to place the rows by their own key."));
		return;
	}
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
	const DistTable *parent = dist_table(layout->parent);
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

static const Zone *
choose_zone(const Layout *layout, const char *name)
{
	if (name)
		return zone_named(name);
	if (OidIsValid(layout->parent))
		return dist_table(layout->parent)->zone;
	if (layout->zone)
		return layout->zone;
	return default_zone_name[0] ? zone_named(default_zone_name) : zone_default();
}

static void
check_options(const TableOptions *options)
{
	if (options->parent && options->by_hash)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("a table cannot be both colocated by hash and chained to a parent"));
	if (options->parent && options->key == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("a parent is given without a colocation key"),
				errhint("Name the columns that refer to the parent."));
}

Layout
layout_choose(Relation rel, const TableOptions *options)
{
	const DistTable *table = dist_table_of(rel);
	Layout layout = table ? layout_of(table) : (Layout){0};

	check_options(options);
	if (options->key)
		layout.key = resolve_columns(RelationGetRelid(rel), options->key);
	if (options->doomed)
		layout.key = NIL;
	if (options->key || options->by_hash || options->doomed ||
		(table && options->zone && zone_named(options->zone)->id != table->zone->id &&
		 chain_is_inferred(table)))
	{
		layout.parent = InvalidOid;
		layout.parent_key = NIL;
	}
	if (options->parent)
		choose_parent(&layout, rel, options->parent);
	layout.zone = choose_zone(&layout, options->zone);
	if (layout.key == NIL)
		layout.key = default_key(rel, layout.zone, options->doomed);
	check_key(rel, layout.key);

	if (options->key && !options->parent && !options->by_hash)
		infer_parent(&layout, rel);
	check_layout(rel, &layout);

	/* A chain makes the parent's columns unique, and slows its writes. */
	layout_shorten_chain(&layout);
	if (options->key && OidIsValid(layout.parent))
		check_table_owner(layout.parent);
	return layout;
}

void
table_layout_init(void)
{
	DefineCustomStringVariable("colocate.default_zone",
							   "Distributes every new table that can be, in this zone.",
							   "If empty, a table is local unless it names a zone or a key.",
							   &default_zone_name, "", PGC_USERSET, GUC_IS_NAME, NULL, NULL, NULL);
}
