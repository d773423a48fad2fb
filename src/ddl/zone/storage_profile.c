/*
 * storage_profile.c
 *	  Ignite's storage profiles, which are tablespaces here.
 *
 * Only the shell is put in the tablespace.  Its definition carries that to
 * the other nodes, and leaves take after their shell.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "base/catalog/catalog.h"
#include "ddl/zone/internal.h"
#include "network/link/link.h"

static void
require_tablespace(const char *name)
{
	NodeSet lacking = cluster_get()->nodes;
	ListCell *cell;

	foreach (cell, command_run(lacking, EFFECT_READS,
							   "SELECT 1 FROM pg_tablespace WHERE spcname = $1", 1, &name))
		lacking &= ~NODE_SET(((CommandRow *) lfirst(cell))->node);
	if (lacking != 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("storage profile \"%s\" does not exist on node \"%s\"", name,
					   cluster_get()->members[node_set_next(lacking, -1)].name),
				errhint("Create a tablespace of that name on every node, or use 'default'."));
}

char *
storage_profiles_check(const char *names)
{
	ArrayBuildState *array = NULL;
	List *profiles;
	ListCell *cell;

	/* Like directories, profiles keep their letter case and may hold spaces. */
	if (!SplitDirectoriesString(pstrdup(names), ',', &profiles) || profiles == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"storage_profiles\": \"%s\"", names),
				errhint("Give 'default' or names of tablespaces, separated by commas."));

	foreach (cell, profiles)
	{
		if (strcmp(lfirst(cell), DEFAULT_PROFILE) != 0)
			require_tablespace(lfirst(cell));
		array = accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
								 CurrentMemoryContext);
	}
	return OidOutputFunctionCall(F_ARRAY_OUT, makeArrayResult(array, CurrentMemoryContext));
}

static List *
zone_profiles(const Zone *zone)
{
	Datum id = Int32GetDatum(zone->id);
	List *profiles = NIL;
	CatalogScan scan;

	for (catalog_scan_begin(&scan, CATALOG_ZONE_BY_ID, 1, &id); catalog_scan_next(&scan);)
	{
		Datum *items;
		int count;

		deconstruct_array(DatumGetArrayTypeP(catalog_datum(&scan, ZONE_STORAGE_PROFILES)), TEXTOID,
						  -1, false, TYPALIGN_INT, &items, NULL, &count);
		for (int i = 0; i < count; i++)
			profiles = lappend(profiles, makeString(TextDatumGetCString(items[i])));
	}
	return profiles;
}

/* ALTER TABLE checks that the user may create tables there. */
static void
set_tablespace(Oid relid, const char *tablespace)
{
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = AT_SetTableSpace;
	command->name = pstrdup(tablespace);
	EventTriggerInhibitCommandCollection();
	AlterTableInternal(relid, list_make1(command), false);
	EventTriggerUndoInhibitCommandCollection();
	CommandCounterIncrement();
}

void
storage_profile_apply(Oid relid, const Zone *zone, const char *profile)
{
	List *profiles = zone_profiles(zone);
	bool has_tablespace = OidIsValid(get_rel_tablespace(relid));

	if (!profile && has_tablespace)
		return;
	if (!profile)
		profile = strVal(linitial(profiles));
	if (!list_member(profiles, makeString(pstrdup(profile))))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("zone \"%s\" has no storage profile \"%s\"", zone->name, profile),
				errhint("Name one of the zone's STORAGE PROFILES, such as '%s'.",
						strVal(linitial(profiles))));

	if (strcmp(profile, DEFAULT_PROFILE) != 0)
		set_tablespace(relid, profile);
	else if (has_tablespace)
		set_tablespace(relid, get_tablespace_name(MyDatabaseTableSpace));
}
