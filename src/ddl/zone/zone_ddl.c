/*
 * zone_ddl.c
 *	  Creates, alters and drops zones.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/zone/internal.h"

#define DEFAULT_PARTITIONS 25
#define DEFAULT_REPLICAS 1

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

static void
delete_replicas(const Zone *zone)
{
	catalog_write_with(cluster_get()->nodes,
					   "WITH t AS (DELETE FROM colocate.target WHERE zone = $1::int4) "
					   "DELETE FROM colocate.replica WHERE zone = $1::int4",
					   int_argument(zone->id));
}

static ZoneOptions
with_defaults(ZoneOptions options)
{
	if (options.replicas == 0)
		options.replicas = DEFAULT_REPLICAS;
	if (options.partitions == 0)
		options.partitions = DEFAULT_PARTITIONS;
	if (!options.storage_profiles)
		options.storage_profiles = DEFAULT_PROFILE;

	/* Where every node has every row, there is nothing to divide. */
	if (options.replicas == REPLICAS_ALL)
		options.partitions = 1;
	return options;
}

/* Leaves what is not given as it is. */
static void
write_options(int id, ZoneOptions options)
{
	catalog_write_with(
		cluster_get()->nodes,
		"UPDATE colocate.zone SET replicas = coalesce(nullif($2::int4, 0), replicas), "
		"nodes_filter = nullif(coalesce($3, nodes_filter), '" ANY_NODE_FILTER "'), "
		"scale_up = coalesce($4::int4, scale_up), scale_down = coalesce($5::int4, scale_down) "
		"WHERE id = $1::int4",
		int_argument(id), int_argument(options.replicas), options.nodes_filter, options.scale_up,
		options.scale_down);
}

/* Without an owner, the zone is left to superusers. */
static const Zone *
insert_zone(const char *name, ZoneOptions options, const char *owner)
{
	const char *profiles = storage_profiles_check(options.storage_profiles);
	int id = catalog_next_id();

	catalog_write_with(
		cluster_get()->nodes,
		"INSERT INTO colocate.zone (id, name, partitions, replicas, owner, storage_profiles) "
		"VALUES ($1::int4, $2, $3::int4, $4::int4, to_regrole(quote_ident($5)), $6::text[])",
		int_argument(id), name, int_argument(options.partitions), int_argument(options.replicas),
		owner, profiles);
	write_options(id, options);
	zone_retarget(zone_by_id(id));
	return zone_by_id(id);
}

const Zone *
zone_implicit(ZoneOptions options)
{
	const char *stem;
	const char *name;
	const Zone *zone;

	options = with_defaults(options);
	name = stem = options.replicas == REPLICAS_ALL
					  ? "implicit_replicated"
					  : psprintf("implicit_p%d_r%d", options.partitions, options.replicas);

	/* Someone may have given the name to a zone of their own, or altered ours. */
	for (int attempt = 2; (zone = zone_by_name(name)); attempt++)
	{
		if (!OidIsValid(zone->owner) && zone->npartitions == options.partitions &&
			zone->replicas == options.replicas && !zone->nodes_filter)
			return zone;
		name = psprintf("%s_%d", stem, attempt);
	}
	return insert_zone(name, options, NULL);
}

static void
check_zone_name(const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid zone name \"%s\"", name),
				errdetail("A name has 1 to %d bytes.", NAMEDATALEN - 1));
}

static void
check_new_zone(const char *name)
{
	if (database_aclcheck(MyDatabaseId, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
	check_zone_name(name);
}

static void
create_zone(const char *name, bool if_not_exists, ZoneOptions options)
{
	check_new_zone(name);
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

	insert_zone(name, with_defaults(options), GetUserNameFromId(GetUserId(), false));
}

static void
check_zone_owner(const Zone *zone)
{
	if (!superuser() && !(OidIsValid(zone->owner) && has_privs_of_role(GetUserId(), zone->owner)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of zone %s", zone->name));
}

void
zone_define(const char *name, ZoneOptions options, const char *owner)
{
	const Zone *zone = zone_by_name(name);

	check_new_zone(name);
	if (!zone)
	{
		insert_zone(name, options, owner);
		return;
	}
	check_zone_owner(zone);
	delete_replicas(zone);
	catalog_write_with(cluster_get()->nodes,
					   "UPDATE colocate.zone SET (partitions, owner, storage_profiles) = "
					   "($2::int4, to_regrole(quote_ident($3)), $4::text[]) WHERE id = $1::int4",
					   int_argument(zone->id), int_argument(options.partitions), owner,
					   storage_profiles_check(options.storage_profiles));
	write_options(zone->id, options);
	zone_retarget(zone);
}

/* The default zone is the whole database's concern. */
static void
check_database_owner(const Zone *zone)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_DATABASE, get_database_name(MyDatabaseId));
}

/* Takes the DDL lock.  Returns NULL if IF EXISTS finds no zone. */
static const Zone *
zone_to_change(const char *name, bool if_exists, const char *command,
			   void (*check_right)(const Zone *))
{
	const Zone *zone = zone_by_name(name);

	/*
	 * The right is checked before the lock, or any user could hold up all DDL.
	 * It is checked again afterwards, since whoever held the lock may have
	 * dropped the zone, or given its name to another.
	 */
	if (zone)
	{
		check_right(zone);
		catalog_write_begin(command);
	}
	if (if_exists && !zone_by_name(name))
	{
		ereport(NOTICE, errmsg("zone \"%s\" does not exist, skipping", name));
		return NULL;
	}
	zone = zone_named(name);
	check_right(zone);
	return zone;
}

static const char *
filter_of(const Zone *zone)
{
	return zone->nodes_filter ? zone->nodes_filter : ANY_NODE_FILTER;
}

static void
alter_zone(const char *name, bool if_exists, ZoneOptions options)
{
	const Zone *zone = zone_to_change(name, if_exists, "ALTER ZONE", check_zone_owner);
	const Zone *altered;
	const char *option = NULL;

	if (!zone)
		return;
	if (options.storage_profiles)
		option = "storage profiles";
	if (options.partitions != 0 && options.partitions != zone->npartitions)
		option = "partitions";
	if (option)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the %s of zone \"%s\"", option, name),
				errhint("Create another zone, and move tables to it with colocate.distribute()."));

	write_options(zone->id, options);
	altered = zone_by_id(zone->id);

	/*
	 * New targets would take in every eligible node at once, which is what a
	 * timer is there to put off.  So a change of timers alone keeps the targets.
	 */
	if (altered->replicas != zone->replicas || strcmp(filter_of(altered), filter_of(zone)) != 0)
		zone_retarget(altered);
}

static void
rename_zone(const char *name, bool if_exists, const char *new_name)
{
	const Zone *zone = zone_to_change(name, if_exists, "ALTER ZONE", check_zone_owner);

	if (!zone)
		return;
	check_zone_name(new_name);
	if (zone_by_name(new_name))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("zone \"%s\" already exists", new_name));
	catalog_write_with(cluster_get()->nodes,
					   "UPDATE colocate.zone SET name = $2 WHERE id = $1::int4",
					   int_argument(zone->id), new_name);
}

void
zone_set_default(const char *name, bool if_exists)
{
	const Zone *zone = zone_to_change(name, if_exists, "ALTER ZONE", check_database_owner);

	if (zone && !zone->is_default)
		catalog_write_with(cluster_get()->nodes,
						   "UPDATE colocate.zone SET is_default = NOT is_default "
						   "WHERE is_default OR id = $1::int4",
						   int_argument(zone->id));
}

static void
drop_zone(const char *name, bool if_exists)
{
	const Zone *zone = zone_to_change(name, if_exists, "DROP ZONE", check_zone_owner);
	ListCell *cell;

	if (!zone)
		return;
	if (zone->is_default)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop zone \"%s\" because it is the default zone", name));
	foreach (cell, table_rows_all())
	{
		const TableRow *table = lfirst(cell);

		if (table->zone == zone->id && !table->is_directory)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop zone \"%s\" because tables use it", name),
					errdetail("Table %s is in the zone.", relation_argument(table->relid)),
					errhint("Drop its tables, or move them with colocate.distribute()."));
	}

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

/* The options of "rename" are the one pair ('name', new name). */
static char *
new_zone_name(ArrayType *options)
{
	Datum *items;
	int count;

	deconstruct_array(options, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	return count == 2 ? TextDatumGetCString(items[1]) : "";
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
		create_zone(name, PG_GETARG_BOOL(2), zone_options_parse(PG_GETARG_ARRAYTYPE_P(3)));
	else if (strcmp(action, "alter") == 0)
		alter_zone(name, PG_GETARG_BOOL(2), zone_options_parse(PG_GETARG_ARRAYTYPE_P(3)));
	else if (strcmp(action, "rename") == 0)
		rename_zone(name, PG_GETARG_BOOL(2), new_zone_name(PG_GETARG_ARRAYTYPE_P(3)));
	else if (strcmp(action, "set default") == 0)
		zone_set_default(name, PG_GETARG_BOOL(2));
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
	refuse_nulls(fcinfo);
	create_zone(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_BOOL(3),
				zone_options_of_call(fcinfo, true));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_alter_zone);

Datum
colocate_alter_zone(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(5))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a zone's name and if_exists must not be null"));
	alter_zone(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_BOOL(5),
			   zone_options_of_call(fcinfo, false));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_rename_zone);

Datum
colocate_rename_zone(PG_FUNCTION_ARGS)
{
	refuse_nulls(fcinfo);
	rename_zone(text_to_cstring(PG_GETARG_TEXT_PP(0)), false,
				text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_set_default_zone);

Datum
colocate_set_default_zone(PG_FUNCTION_ARGS)
{
	refuse_nulls(fcinfo);
	zone_set_default(text_to_cstring(PG_GETARG_TEXT_PP(0)), false);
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
