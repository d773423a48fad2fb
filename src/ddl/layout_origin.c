/*
 * layout_origin.c
 *	  Whether the user named a table's key and parent, or colocate chose them.
 *
 * What the user named stands in the way of DDL, as any dependency does.  What
 * colocate chose gives way; see layout_yield.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/catalog_tables.h"
#include "ddl/layout_origin.h"
#include "ddl/table_checks.h"
#include "ddl/table_layout.h"
#include "schema/catalog_write.h"

static const char *const origin_names[] = {[ORIGIN_NAMED] = "named", [ORIGIN_CHOSEN] = "chosen"};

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
