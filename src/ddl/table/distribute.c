/*
 * distribute.c
 *	  Chooses a table's layout from what the user asked for, and distributes the table by it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/table/internal.h"
#include "ddl/zone/zone.h"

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
	for (Oid below = parent; below != relid; below = placed_table(below)->parent)
		if (chain_is_inferred(placed_table(below)))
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
	if (get_rel_relkind(parent) == RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("partitioned table \"%s\" cannot be the parent of a chain",
					   get_rel_name(parent)),
				errhint("Give both tables the same colocation key."));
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

static const Zone *
choose_zone(const Layout *layout, const char *name)
{
	if (name)
		return zone_named(name);
	if (OidIsValid(layout->parent))
		return placed_table(layout->parent)->zone;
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
	const DistTable *table = placed_table(RelationGetRelid(rel));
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
table_distribute(Oid relid, const TableOptions *options)
{
	Relation rel = relation_open(relid, AccessExclusiveLock);
	LayoutOrigin origin = {ORIGIN_CHOSEN, ORIGIN_CHOSEN};
	Layout layout;
	ListCell *cell;

	check_table(rel);
	layout = layout_choose(rel, options);
	relation_close(rel, NoLock);

	if (options->key != NIL)
		origin = (LayoutOrigin){ORIGIN_NAMED, options->parent ? ORIGIN_NAMED : ORIGIN_CHOSEN};
	else if (placed_table(relid) && options->doomed == NIL)
		origin = layout_origin(placed_table(relid)->id);

	if (!placed_table(relid))
		storage_profile_apply(relid, layout.zone, options->storage_profile);
	if (options->key != NIL && !options->parent && OidIsValid(layout.parent))
		table_store_by_inferred_chain(relid, layout);
	else
		table_store_with_subtables(relid, layout);
	foreach (cell, with_subtables(relid))
		if (placed_table(lfirst_oid(cell)))
			layout_origin_write(placed_table(lfirst_oid(cell))->id, origin);
}

static Oid
begin_table_command(FunctionCallInfo fcinfo, const char *command)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be null"));
	check_table_owner(PG_GETARG_OID(0));
	catalog_write_begin(command);
	if (placed_table(PG_GETARG_OID(0)))
		lock_tables_giving_way(table_family(PG_GETARG_OID(0)), AccessExclusiveLock);
	return PG_GETARG_OID(0);
}

static List *
column_names(ArrayType *array)
{
	List *names = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a colocation key needs at least one column"));
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(items[i]));
	return names;
}

PG_FUNCTION_INFO_V1(colocate_distribute);

Datum
colocate_distribute(PG_FUNCTION_ARGS)
{
	Oid relid = begin_table_command(fcinfo, "colocate.distribute()");
	TableOptions options = {
		.zone = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)),
		.key = PG_ARGISNULL(2) ? NIL : column_names(PG_GETARG_ARRAYTYPE_P(2)),
		.parent = PG_ARGISNULL(3) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(3)),
		.by_hash = !PG_ARGISNULL(4) && PG_GETARG_BOOL(4),
	};

	check_not_subtable(relid, false);
	table_distribute(relid, &options);

	/* The rest of a dump must not overrule this choice. */
	if (options.key != NIL || options.parent)
		catalog_write_with(cluster_get()->nodes,
						   "DELETE FROM colocate.provisional WHERE id = $1::int4",
						   int_argument(placed_table(relid)->id));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_undistribute);

Datum
colocate_undistribute(PG_FUNCTION_ARGS)
{
	Oid relid = begin_table_command(fcinfo, "colocate.undistribute()");
	const DistTable *table = placed_table(relid);
	ListCell *member;
	ListCell *cell;

	if (!table || table->is_directory)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a distributed table",
					   DatumGetCString(DirectFunctionCall1(regclassout, PG_GETARG_DATUM(0)))));
	check_not_subtable(relid, true);
	foreach (member, with_subtables(relid))
	{
		List *children;

		foreach (cell, inferred_children(lfirst_oid(member)))
			table_unchain(lfirst_oid(cell));
		children = chained_tables(lfirst_oid(member));
		if (children != NIL)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot make \"%s\" local, because table \"%s\" is chained to it",
						   get_rel_name(lfirst_oid(member)), get_rel_name(linitial_oid(children))),
					errhint("Make that table local first, or colocate it by hash."));
	}
	table_store_locally(relid);
	PG_RETURN_VOID();
}
