/*
 * zone_ddl.c
 *	  Creates and drops zones.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/placement.h"
#include "compat.h"
#include "ddl/catalog_write.h"
#include "ddl/zone_ddl.h"

#define DEFAULT_PARTITIONS 25
#define DEFAULT_REPLICAS 1

typedef struct ZoneOptions
{
	int partitions;
	int replicas;
} ZoneOptions;

/* Ignite's other options. */
static const char *const unsupported_options[] = {
	"consistency_mode",
	"data_nodes_auto_adjust",
	"data_nodes_auto_adjust_scale_down",
	"data_nodes_auto_adjust_scale_up",
	"data_nodes_filter",
	"distribution_algorithm",
	"quorum_size",
};

const Zone *
zone_named(const char *name)
{
	const Zone *zone = zone_by_name(name);
	const Zone *similar = NULL;
	ListCell *cell;

	if (zone)
		return zone;
	foreach (cell, zones_all())
		if (pg_strcasecmp(((Zone *) lfirst(cell))->name, name) == 0)
			similar = lfirst(cell);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("zone \"%s\" does not exist", name),
			similar ? errhint("Perhaps you meant the zone \"%s\".", similar->name) : 0);
}

const Zone *
zone_default(void)
{
	ListCell *cell;

	foreach (cell, zones_all())
		if (((Zone *) lfirst(cell))->is_default)
			return lfirst(cell);
	elog(ERROR, "there is no default zone");
}

const DistTable *
zone_any_table(const Zone *zone)
{
	ListCell *cell;

	foreach (cell, dist_tables_all())
	{
		const DistTable *table = lfirst(cell);

		if (table->zone->id == zone->id && !table->is_directory)
			return table;
	}
	return NULL;
}

static void
delete_replicas(const Zone *zone)
{
	catalog_write_with(cluster_get()->nodes, "DELETE FROM colocate.replica WHERE zone = $1::int4",
					   int_argument(zone->id));
}

void
zone_spread(const Zone *zone)
{
	NodeSet nodes = cluster_get()->nodes;
	Partition *partitions = placement_spread(zone->npartitions, zone->replicas, nodes);
	StringInfo rows = makeStringInfo();

	for (int i = 0; i < zone->npartitions; i++)
		foreach_node_id (node, partitions[i].copies)
			appendStringInfo(rows, "%s\"(%d,%d,%d,%c,in_sync)\"", rows->len > 0 ? "," : "",
							 zone->id, i, node, node == partitions[i].primary ? 't' : 'f');

	delete_replicas(zone);
	catalog_write_with(nodes,
					   "INSERT INTO colocate.replica SELECT * FROM unnest($1::colocate.replica[])",
					   psprintf("{%s}", rows->data));
}

static int
parse_count(const char *option, const char *value, int limit, const char *hint)
{
	char *end;
	long count;

	errno = 0;
	count = strtol(value, &end, 10);
	if (errno != 0 || end == value || *end != '\0' || count < 1 || count > limit)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for zone option \"%s\": \"%s\"", option, value),
				errhint("%s", hint));
	return (int) count;
}

static void
check_storage_profiles(const char *value)
{
	char *profile = pstrdup(value);
	char *end = profile + strlen(profile);

	while (scanner_isspace(*profile))
		profile++;
	while (end > profile && scanner_isspace(end[-1]))
		*--end = '\0';
	if (strcmp(profile, "default") != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("storage profiles \"%s\" are not supported", value),
				errhint("The only storage profile is 'default'."));
}

static void
set_option(ZoneOptions *options, const char *name, const char *value)
{
	for (size_t i = 0; i < lengthof(unsupported_options); i++)
		if (strcmp(name, unsupported_options[i]) == 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("zone option \"%s\" is not supported", name), errhint("Leave it out."));

	if (strcmp(name, "partitions") == 0)
		options->partitions =
			parse_count(name, value, MAX_PARTITIONS,
						psprintf("Give a whole number from 1 to %d.", MAX_PARTITIONS));
	else if (strcmp(name, "replicas") == 0)
		options->replicas =
			pg_strcasecmp(value, "all") == 0
				? REPLICAS_ALL
				: parse_count(name, value, REPLICAS_ALL, "Give a positive whole number, or ALL.");
	else if (strcmp(name, "storage_profiles") == 0)
		check_storage_profiles(value);
	else
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized zone option \"%s\"", name),
				errhint("The options are PARTITIONS, REPLICAS and STORAGE_PROFILES."));
}

static ZoneOptions
parse_options(ArrayType *array)
{
	ZoneOptions options = {.partitions = DEFAULT_PARTITIONS, .replicas = DEFAULT_REPLICAS};
	List *seen = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	if (count % 2 != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("zone options must come as pairs of name and value"));

	for (int i = 0; i < count; i += 2)
	{
		String *name = makeString(TextDatumGetCString(items[i]));

		if (list_member(seen, name))
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("zone option \"%s\" is given more than once", strVal(name)));
		seen = lappend(seen, name);
		set_option(&options, strVal(name), TextDatumGetCString(items[i + 1]));
	}
	return options;
}

static void
create_zone(const char *name, bool if_not_exists, ZoneOptions options)
{
	int id;

	if (database_aclcheck(MyDatabaseId, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid zone name \"%s\"", name),
				errdetail("A name has 1 to %d bytes.", NAMEDATALEN - 1));

	catalog_write_begin("CREATE ZONE");
	if (zone_by_name(name))
	{
		if (!if_not_exists)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("zone \"%s\" already exists", name));
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("zone \"%s\" already exists, skipping", name));
		return;
	}

	/* Where every node has every row, there is nothing to divide. */
	if (options.replicas == REPLICAS_ALL)
		options.partitions = 1;

	id = catalog_next_id();
	catalog_write_with(cluster_get()->nodes,
					   "INSERT INTO colocate.zone (id, name, partitions, replicas, owner) "
					   "VALUES ($1::int4, $2, $3::int4, $4::int4, to_regrole(quote_ident($5)))",
					   int_argument(id), name, int_argument(options.partitions),
					   int_argument(options.replicas), GetUserNameFromId(GetUserId(), false));
	zone_spread(zone_by_id(id));
}

static void
check_zone_owner(const Zone *zone)
{
	if (!superuser() && !(OidIsValid(zone->owner) && has_privs_of_role(GetUserId(), zone->owner)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of zone %s", zone->name));
}

static void
drop_zone(const char *name, bool if_exists)
{
	const Zone *zone = zone_by_name(name);
	const DistTable *user;

	/* Only the owner may hold up other DDL, and the zone may go while we wait. */
	if (zone)
	{
		check_zone_owner(zone);
		catalog_write_begin("DROP ZONE");
	}
	if (if_exists && !zone_by_name(name))
	{
		ereport(NOTICE, errmsg("zone \"%s\" does not exist, skipping", name));
		return;
	}
	zone = zone_named(name);
	check_zone_owner(zone);

	if (zone->is_default)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop zone \"%s\" because it is the default zone", name));
	if ((user = zone_any_table(zone)))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop zone \"%s\" because tables use it", name),
				errdetail("Table %s is in the zone.", relation_argument(user->relid)),
				errhint("Drop its tables, or move them with colocate.distribute()."));

	delete_replicas(zone);
	catalog_write_with(cluster_get()->nodes, "DELETE FROM colocate.zone WHERE id = $1::int4",
					   int_argument(zone->id));
}

static void
refuse_nulls(FunctionCallInfo fcinfo)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("a zone's name and options must not be null"));
}

PG_FUNCTION_INFO_V1(colocate_zone_ddl);

Datum
colocate_zone_ddl(PG_FUNCTION_ARGS)
{
	const char *action;
	const char *name;

	refuse_nulls(fcinfo);
	action = text_to_cstring(PG_GETARG_TEXT_PP(0));
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));

	if (strcmp(action, "create") == 0)
		create_zone(name, PG_GETARG_BOOL(2), parse_options(PG_GETARG_ARRAYTYPE_P(3)));
	else if (strcmp(action, "drop") == 0)
		drop_zone(name, PG_GETARG_BOOL(2));
	else
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("zones do not support the action \"%s\"", action),
				errhint("Create another zone, and move tables to it with colocate.distribute()."));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_create_zone);

Datum
colocate_create_zone(PG_FUNCTION_ARGS)
{
	ZoneOptions options = {0};

	refuse_nulls(fcinfo);
	set_option(&options, "partitions", int_argument(PG_GETARG_INT32(1)));
	set_option(&options, "replicas", int_argument(PG_GETARG_INT32(2)));
	create_zone(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_BOOL(3), options);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_drop_zone);

Datum
colocate_drop_zone(PG_FUNCTION_ARGS)
{
	refuse_nulls(fcinfo);
	drop_zone(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}
