/*
 * table_wishes.c
 *	  Options of a new table that describe its place without naming it.
 *
 * Ignite 2 and SnappyData have no zones.  Their tables give a number of
 * copies, or another table to stay with, and here that becomes a zone and a key.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "ddl/table_wishes.h"
#include "schema/catalog_write.h"
#include "zone/zone_ddl.h"

bool
table_wishes_add(TableWishes *wishes, DefElem *option)
{
	const char *name = option->defname;

	if (strcmp(name, "partitions") == 0 || strcmp(name, "replicas") == 0)
		zone_option_set(&wishes->zone, name, defGetString(option));
	else if (strcmp(name, "with") == 0)
		wishes->partner = defGetString(option);
	else if (strcmp(name, "any_case") == 0)
		wishes->any_case = defGetBoolean(option);
	else if (strcmp(name, "notice") == 0)
		wishes->notices = lappend(wishes->notices, defGetString(option));
	else
		return false;
	return true;
}

/* A name that matches exactly, or else the only one that does in another case. */
static char *
match_name(char *wanted, List *names, int sqlstate)
{
	List *matches = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		if (strcmp(lfirst(cell), wanted) == 0)
			return wanted;
		if (pg_strcasecmp(lfirst(cell), wanted) == 0)
			matches = lappend(matches, lfirst(cell));
	}
	if (list_length(matches) > 1)
		ereport(ERROR, errcode(sqlstate),
				errmsg("\"%s\" could mean \"%s\" or \"%s\"", wanted, (char *) linitial(matches),
					   (char *) lsecond(matches)),
				errhint("Write it in the same letter case as the one that is meant."));
	return matches != NIL ? linitial(matches) : wanted;
}

static void
match_names(Oid relid, TableOptions *options)
{
	Relation rel = table_open(relid, NoLock);
	List *columns = NIL;
	List *zones = NIL;
	List *key = NIL;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		columns =
			lappend(columns, pstrdup(NameStr(TupleDescAttr(RelationGetDescr(rel), i)->attname)));
	table_close(rel, NoLock);
	foreach (cell, options->key)
		key = lappend(key, match_name(lfirst(cell), columns, ERRCODE_AMBIGUOUS_COLUMN));
	options->key = key;

	foreach (cell, zones_all())
		zones = lappend(zones, ((Zone *) lfirst(cell))->name);
	if (options->zone)
		options->zone = match_name(options->zone, zones, ERRCODE_AMBIGUOUS_PARAMETER);
}

static const DistTable *
find_partner(const char *text)
{
	List *parts;
	List *name = NIL;
	const DistTable *partner;
	Oid relid;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts) || parts == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid table name \"%s\"", text));
	foreach (cell, parts)
		name = lappend(name, makeString(lfirst(cell)));
	relid = RangeVarGetRelid(makeRangeVarFromNameList(name), AccessShareLock, false);

	partner = dist_table(relid);
	if (!partner || partner->is_directory ||
		(partner->zone->replicas == REPLICAS_ALL && partner->zone->npartitions == 1))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot colocate with \"%s\", which is not spread over partitions",
					   get_rel_name(relid)),
				errhint("Leave COLOCATE_WITH out.  Any join with a replicated table is local."));
	return partner;
}

static List *
column_names(Oid relid, List *attnums)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, attnums)
		names = lappend(names, get_attname(relid, lfirst_int(cell), false));
	return names;
}

/* To refer to a table's own colocation key is to be placed like it, without a chain. */
static void
follow_partner(Oid relid, const DistTable *partner, TableOptions *options)
{
	StringInfo columns = makeStringInfo();
	ListCell *cell;

	if (options->parent)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("a table cannot be both colocated with one table and chained to another"));
	foreach (cell, column_names(partner->relid, layout_of(partner).key))
		appendStringInfo(columns, "%s%s", columns->len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));

	options->parent = psprintf("%s(%s)", relation_argument(partner->relid), columns->data);
	options->by_hash = false;
	if (options->key == NIL)
		options->key = column_names(relid, primary_key_columns(relid));
	if (!options->zone)
		options->zone = partner->zone->name;
}

static void
check_zone_fits(Oid relid, const Zone *zone, const ZoneOptions *wanted)
{
	if ((wanted->partitions == 0 || wanted->partitions == zone->npartitions) &&
		(wanted->replicas == 0 || wanted->replicas == zone->replicas))
		return;
	ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("table \"%s\" asks for other partitions or copies than zone \"%s\" has",
				   get_rel_name(relid), zone->name),
			errdetail("The zone has PARTITIONS %d and REPLICAS %s, which counts the primary.",
					  zone->npartitions,
					  zone->replicas == REPLICAS_ALL ? "ALL" : int_argument(zone->replicas)),
			errhint("Leave the numbers out, and the table gets those of the zone."));
}

TableOptions
table_wishes_resolve(Oid relid, const TableWishes *wishes, TableOptions options)
{
	ListCell *cell;

	if (wishes->any_case)
		match_names(relid, &options);
	if (wishes->partner)
		follow_partner(relid, find_partner(wishes->partner), &options);

	if (options.zone)
		check_zone_fits(relid, zone_named(options.zone), &wishes->zone);
	else if (wishes->zone.partitions > 0 || wishes->zone.replicas > 0)
		options.zone = zone_implicit(wishes->zone)->name;

	foreach (cell, wishes->notices)
		ereport(NOTICE, errmsg("table \"%s\": %s", get_rel_name(relid), (char *) lfirst(cell)));
	return options;
}
