/*
 * label_apply.c
 *	  Makes the zones, layouts, chains and routes that a label describes.
 *
 * Each step needs the rights of the command that it stands for.  The label
 * itself is not stored, since labels.c derives it from the outcome.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/regproc.h"
#include "utils/varlena.h"

#include "cluster/compute/compute.h"
#include "cluster/dump/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/table/table.h"
#include "ddl/zone/zone.h"

/* The zone that the install script makes. */
#define BUILT_IN_ZONE 1

/* Reading a label's members, and refusing those of the wrong shape */

static void
refuse_label(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid security label for provider \"colocate\""), errdetail("%s", detail),
			errhint("These labels are written by pg_dump. Use colocate.distribute() instead."));
}

static JsonbContainer *
label_parse(const char *text)
{
	Jsonb *label =
		text ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text))) : NULL;

	if (!label || !JB_ROOT_IS_OBJECT(label))
		refuse_label("It must be a JSON object.");
	return &label->root;
}

static JsonbValue *
field(JsonbContainer *object, const char *name)
{
	return getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);
}

static char *
as_text(const JsonbValue *value, const char *name)
{
	if (value && value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value && value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	refuse_label(psprintf("It needs a string or a number in \"%s\".", name));
	pg_unreachable();
}

/* A string or a number, as text.  NULL if it is missing and not required. */
static char *
field_text(JsonbContainer *object, const char *name, bool required)
{
	const JsonbValue *value = field(object, name);

	return value || required ? as_text(value, name) : NULL;
}

static List *
elements(JsonbContainer *object, const char *name)
{
	const JsonbValue *array = field(object, name);
	List *values = NIL;

	if (!array || array->type != jbvBinary || !JsonContainerIsArray(array->val.binary.data) ||
		JsonContainerSize(array->val.binary.data) == 0)
		refuse_label(psprintf("It needs an array that is not empty in \"%s\".", name));
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
		values = lappend(values, getIthJsonbValueFromContainer(array->val.binary.data, i));
	return values;
}

/* An array of one or more strings, as C strings. */
static List *
field_texts(JsonbContainer *object, const char *name)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, elements(object, name))
		texts = lappend(texts, as_text(lfirst(cell), name));
	return texts;
}

/* An array of objects, as JsonbContainers.  NIL if it is missing. */
static List *
field_objects(JsonbContainer *object, const char *name)
{
	List *values = field(object, name) ? elements(object, name) : NIL;
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, values)
	{
		const JsonbValue *value = lfirst(cell);

		if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
			refuse_label(psprintf("It needs objects in \"%s\".", name));
		objects = lappend(objects, value->val.binary.data);
	}
	return objects;
}

/* Zones */

static ZoneOptions
read_zone_options(JsonbContainer *spec)
{
	static const char *const names[][2] = {
		{"partitions", "partitions"},
		{"replicas", "replicas"},
		{"nodes_filter", "data_nodes_filter"},
		{"auto_scale_up", "data_nodes_auto_adjust_scale_up"},
		{"auto_scale_down", "data_nodes_auto_adjust_scale_down"},
	};
	ZoneOptions options = {0};

	for (int i = 0; i < lengthof(names); i++)
	{
		bool is_count = i < 2;
		const char *value = field_text(spec, names[i][0], is_count);

		if (value)
			zone_option_set(&options, names[i][1], value);
	}
	return options;
}

/* Tablespaces belong to the servers and are not in a dump, so some may be missing. */
static char *
usable_profiles(JsonbContainer *spec, const char *zone)
{
	StringInfo names = makeStringInfo();
	ListCell *cell;

	foreach (cell, field_texts(spec, "storage_profiles"))
	{
		const char *name = lfirst(cell);

		if (strcmp(name, DEFAULT_PROFILE) == 0 || OidIsValid(get_tablespace_oid(name, true)))
			appendStringInfo(names, "%s%s", names->len > 0 ? "," : "", quote_identifier(name));
		else
			ereport(WARNING,
					errmsg("zone \"%s\" is restored without storage profile \"%s\"", zone, name),
					errdetail("There is no such tablespace."));
	}
	return names->len > 0 ? names->data : DEFAULT_PROFILE;
}

/* A dump does not have the nodes' attributes either. */
static const char *
usable_filter(const char *filter, const char *zone)
{
	if (!filter || node_filter_matches(filter, zone) != 0)
		return filter;
	ereport(WARNING, errmsg("zone \"%s\" is restored without its node filter", zone),
			errdetail("No node matches %s.", filter),
			errhint("Call colocate.set_node_attributes(), and set the filter with ALTER ZONE."));
	return NULL;
}

/* NULL leaves the zone to superusers. */
static const char *
usable_owner(const char *name)
{
	Oid role = name ? get_role_oid(name, true) : InvalidOid;

	if (name ? OidIsValid(role) && has_privs_of_role(GetUserId(), role) : superuser())
		return name;
	return GetUserNameFromId(GetUserId(), false);
}

static bool
is_as_installed(const Zone *zone)
{
	return zone->id == BUILT_IN_ZONE && zone->replicas == 1 && !zone->nodes_filter &&
		   zone->scale_up == TIMER_OFF && zone->scale_down == TIMER_OFF && zone_is_empty(zone);
}

/* A zone that exists was made for this cluster, and is kept. */
static void
restore_zone(JsonbContainer *spec, bool warn)
{
	const char *name = field_text(spec, "name", true);
	const Zone *zone = zone_by_name(name);
	ZoneOptions options = read_zone_options(spec);

	if (!zone || (is_as_installed(zone) && superuser()))
	{
		options.storage_profiles = usable_profiles(spec, name);
		options.nodes_filter = usable_filter(options.nodes_filter, name);
		zone_define(name, options, usable_owner(field_text(spec, "owner", false)));
	}
	else if (warn &&
			 (zone->npartitions != options.partitions || zone->replicas != options.replicas))
		ereport(WARNING, errmsg("zone \"%s\" already exists, and keeps its options", name),
				errdetail("In the dump it has PARTITIONS %d and REPLICAS %s.", options.partitions,
						  field_text(spec, "replicas", true)));
}

static void
restore_default_zone(const char *name)
{
	if (name && zone_default()->id == BUILT_IN_ZONE &&
		has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER))
		zone_set_default(name, false);
}

/* Tables */

/* InvalidOid unless it exists and is distributed. */
static Oid
distributed_table(JsonbContainer *object, const char *member)
{
	List *name = textToQualifiedNameList(cstring_to_text(field_text(object, member, true)));
	Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(name), NoLock, true);

	return OidIsValid(relid) && placed_table(relid) ? relid : InvalidOid;
}

/* The dump has chosen its tablespace, so the zone's profiles have no say. */
static void
restore_table(Oid relid, JsonbContainer *label)
{
	TableOptions options = {
		.zone = field_text(label, "zone", true), .key = field_texts(label, "by"), .by_hash = true};
	Relation rel = relation_open(relid, AccessExclusiveLock);
	Layout layout;

	check_table(rel);
	layout = layout_choose(rel, &options);
	relation_close(rel, NoLock);
	table_store(relid, layout);
	layout_origin_write(placed_table(relid)->id,
						(LayoutOrigin){.key = origin_named(field_text(label, "origin", false))});
}

static void
restore_chain(JsonbContainer *chain)
{
	Oid child = distributed_table(chain, "child");
	Oid parent = distributed_table(chain, "parent");
	TableOptions options = {.key = field_texts(chain, "by")};
	StringInfo columns = makeStringInfo();
	LayoutOrigin origin;
	ListCell *cell;

	if (!OidIsValid(child) || !OidIsValid(parent) || OidIsValid(placed_table(child)->parent))
		return;
	foreach (cell, field_texts(chain, "columns"))
		appendStringInfo(columns, "%s%s", columns->len > 0 ? "," : "",
						 quote_identifier(lfirst(cell)));
	options.parent = psprintf("%s(%s)", relation_argument(parent), columns->data);
	check_table_owner(child);
	origin = layout_origin(placed_table(child)->id);
	origin.parent = origin_named(field_text(chain, "origin", false));
	table_distribute(child, &options);
	layout_origin_write(placed_table(child)->id, origin);
}

/* Routes */

/* Parsing the signature would fail on a type that is yet to be restored. */
static Oid
function_called(const char *signature)
{
	SavedMode state = definition_mode_enter();
	Oid found = InvalidOid;
	ListCell *cell;

	foreach (cell, objects_in_catalog(ProcedureRelationId))
	{
		Oid function = ((ObjectAddress *) lfirst(cell))->objectId;

		if (strcmp(format_procedure_qualified(function), signature) == 0)
			found = function;
	}
	definition_mode_leave(state);
	return found;
}

static void
restore_route(JsonbContainer *route)
{
	Oid relid = distributed_table(route, "table");
	Oid function = function_called(field_text(route, "function", true));
	ArrayBuildState *arguments = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, field_texts(route, "arguments"))
		accumArrayResult(arguments, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
						 CurrentMemoryContext);
	if (OidIsValid(relid) && OidIsValid(function))
		DirectFunctionCall3(colocate_route_function, ObjectIdGetDatum(function),
							ObjectIdGetDatum(relid),
							makeArrayResult(arguments, CurrentMemoryContext));
}

static Oid
owned_object(const SecLabelStmt *statement)
{
	Relation rel;
	ObjectAddress object =
		get_object_address(statement->objtype, statement->object, &rel, AccessShareLock, false);

	check_object_ownership(GetUserId(), statement->objtype, object, statement->object, rel);
	if (rel)
		relation_close(rel, AccessShareLock);
	return object.objectId;
}

void
label_apply(const SecLabelStmt *statement)
{
	JsonbContainer *label = label_parse(statement->label);
	ObjectType type = statement->objtype;
	Oid object;
	ListCell *cell;

	if (type != OBJECT_SCHEMA && type != OBJECT_TABLE && type != OBJECT_FUNCTION &&
		type != OBJECT_PROCEDURE)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("only schemas, tables, functions and procedures take labels of \"colocate\""));
	catalog_write_begin("SECURITY LABEL");
	object = owned_object(statement);

	foreach (cell, field_objects(label, "zones"))
		restore_zone(lfirst(cell), type == OBJECT_SCHEMA);
	restore_default_zone(field_text(label, "default_zone", false));
	if (type == OBJECT_TABLE)
		restore_table(object, label);
	foreach (cell, field_objects(label, "chains"))
		restore_chain(lfirst(cell));
	foreach (cell, field_objects(label, "routes"))
		restore_route(lfirst(cell));
}
