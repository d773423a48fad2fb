/*
 * labels.c
 *	  Keeps the security labels equal to what the catalog says.
 *
 * They name zones, tables, columns, functions, types and roles, any of which
 * DDL may rename.  So before such DDL commits, each node derives them all anew and
 * stores those that differ.  Nothing but pg_dump reads them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_type.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/json_string.h"
#include "cluster/dump/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/table/table.h"
#include "storage/lock.h"

#define BUILT_IN_ZONE_TEXT                                                                         \
	"{\"name\": \"Default\", \"partitions\": 25, \"replicas\": 1, "                                \
	"\"storage_profiles\": [\"default\"]}"

/* Its lists are of C strings, which are JSON. */
typedef struct Label
{
	ObjectAddress object;
	List *members;
	List *chains;
	List *routes;
	bool is_stored;
} Label;

typedef struct ZoneText
{
	int id;
	bool is_default;
	char *name;
	char *options;
} ZoneText;

/* A table or one of its columns, and its name before it was altered. */
typedef struct OldName
{
	Oid relid;
	AttrNumber attnum;
	const char *name;
} OldName;

static bool outdated;
static bool names_may_differ;
static List *old_names; /* in TopTransactionContext */

static char *
joined(List *items)
{
	StringInfo out = makeStringInfo();
	ListCell *cell;

	foreach (cell, items)
		appendStringInfo(out, "%s%s", out->len > 0 ? ", " : "", (char *) lfirst(cell));
	return out->data;
}

static int
compare_texts(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Sorted, so that a database and its restored copy have the same labels. */
static List *
add_set(List *members, const char *name, List *items)
{
	list_sort(items, compare_texts);
	return items != NIL ? lappend(members, psprintf("\"%s\": [%s]", name, joined(items))) : members;
}

static char *
label_text(const Label *label)
{
	List *members = add_set(list_copy(label->members), "chains", label->chains);

	return psprintf("{%s}", joined(add_set(members, "routes", label->routes)));
}

static Label *
label_of(HTAB *labels, Oid classid, Oid objid)
{
	bool found;
	Label *label = hash_search(labels, object_make(classid, objid), HASH_ENTER, &found);

	if (!found)
		*label = (Label){.object = label->object};
	return label;
}

static char *
zone_options(const CatalogScan *scan)
{
	StringInfo out = makeStringInfo();
	Oid owner = DatumGetObjectId(catalog_datum(scan, ZONE_OWNER));
	const char *owner_name = OidIsValid(owner) ? GetUserNameFromId(owner, true) : NULL;
	int replicas = catalog_int(scan, ZONE_REPLICAS);
	List *profiles = NIL;
	Datum *items;
	int count;

	deconstruct_array(DatumGetArrayTypeP(catalog_datum(scan, ZONE_STORAGE_PROFILES)), TEXTOID, -1,
					  false, TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
		profiles = lappend(profiles, json_string(TextDatumGetCString(items[i])));

	appendStringInfo(
		out, "{\"name\": %s, \"partitions\": %d, \"replicas\": %s, \"storage_profiles\": [%s]",
		json_string(catalog_text(scan, ZONE_NAME)), catalog_int(scan, ZONE_PARTITIONS),
		replicas == REPLICAS_ALL ? "\"all\"" : int_argument(replicas), joined(profiles));
	if (catalog_text(scan, ZONE_NODES_FILTER))
		appendStringInfo(out, ", \"nodes_filter\": %s",
						 json_string(catalog_text(scan, ZONE_NODES_FILTER)));
	if (catalog_int(scan, ZONE_SCALE_UP) != TIMER_OFF)
		appendStringInfo(out, ", \"auto_scale_up\": %d", catalog_int(scan, ZONE_SCALE_UP));
	if (catalog_int(scan, ZONE_SCALE_DOWN) != TIMER_OFF)
		appendStringInfo(out, ", \"auto_scale_down\": %d", catalog_int(scan, ZONE_SCALE_DOWN));
	if (owner_name)
		appendStringInfo(out, ", \"owner\": %s", json_string(owner_name));
	appendStringInfoChar(out, '}');
	return out->data;
}

static List *
read_zones(void)
{
	List *zones = NIL;
	CatalogScan scan;

	for (catalog_scan_begin(&scan, CATALOG_ZONE_BY_ID, 0, NULL); catalog_scan_next(&scan);)
	{
		ZoneText *zone = palloc(sizeof(ZoneText));

		zone->id = catalog_int(&scan, ZONE_ID);
		zone->is_default = DatumGetBool(catalog_datum(&scan, ZONE_IS_DEFAULT));
		zone->name = json_string(catalog_text(&scan, ZONE_NAME));
		zone->options = zone_options(&scan);
		zones = lappend(zones, zone);
	}
	return zones;
}

/* "public", or else the first by name of the schemas that pg_dump creates. */
static Oid
schema_for_zones(void)
{
	Oid chosen = get_namespace_oid("public", true);
	ListCell *cell;

	if (OidIsValid(chosen))
		return chosen;
	foreach (cell, objects_in_catalog(NamespaceRelationId))
	{
		const ObjectAddress *schema = lfirst(cell);

		if (object_is_shareable(schema) && object_equal(object_whole(schema), schema) &&
			(!OidIsValid(chosen) ||
			 strcmp(get_namespace_name(schema->objectId), get_namespace_name(chosen)) < 0))
			chosen = schema->objectId;
	}
	return chosen;
}

/* Neither the extension nor the database can carry a label into every dump, so a schema does. */
static void
describe_zones(HTAB *labels, List *zones)
{
	Oid schema = schema_for_zones();
	List *options = NIL;
	const char *default_name = NULL;
	ListCell *cell;

	foreach (cell, zones)
	{
		ZoneText *zone = lfirst(cell);

		options = lappend(options, zone->options);
		if (zone->is_default)
			default_name = zone->name;
	}
	if (OidIsValid(schema) && default_name && strcmp(joined(options), BUILT_IN_ZONE_TEXT) != 0)
		label_of(labels, NamespaceRelationId, schema)->members =
			add_set(list_make1(psprintf("\"default_zone\": %s", default_name)), "zones", options);
}

static char *
column_names(Oid relid, List *attnums)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, attnums)
		names = lappend(names, json_string(get_attname(relid, lfirst_int(cell), false)));
	return joined(names);
}

static const char *
origin_member(ChoiceOrigin origin)
{
	return origin != ORIGIN_UNKNOWN ? psprintf(", \"origin\": \"%s\"", origin_name(origin)) : "";
}

static void
describe_chain(HTAB *labels, const TableRow *child)
{
	Oid parent = table_row(child->parent)->relid;
	Label *ends[] = {label_of(labels, RelationRelationId, child->relid),
					 label_of(labels, RelationRelationId, parent)};
	char *chain = psprintf(
		"{\"child\": %s, \"by\": [%s], \"parent\": %s, \"columns\": [%s]%s}",
		json_string(relation_argument(child->relid)), column_names(child->relid, child->key),
		json_string(relation_argument(parent)), column_names(parent, child->parent_key),
		origin_member(layout_origin(child->id).parent));

	for (int i = 0; i < lengthof(ends); i++)
		ends[i]->chains = lappend(ends[i]->chains, chain);
}

/* With its zone's options, for a dump of single tables. */
static void
describe_table(HTAB *labels, const TableRow *row, List *zones)
{
	ListCell *cell;

	foreach (cell, zones)
	{
		const ZoneText *zone = lfirst(cell);

		if (zone->id == row->zone)
			label_of(labels, RelationRelationId, row->relid)->members =
				list_make1(psprintf("\"zone\": %s, \"by\": [%s]%s, \"zones\": [%s]", zone->name,
									column_names(row->relid, row->key),
									origin_member(layout_origin(row->id).key), zone->options));
	}
	if (row->parent != 0)
		describe_chain(labels, row);
}

static void
describe_route(HTAB *labels, const CatalogScan *scan)
{
	Oid function = DatumGetObjectId(catalog_datum(scan, ROUTE_FUNCTION));
	Oid relid = table_row(catalog_int(scan, ROUTE_TABLE))->relid;
	ArrayType *positions = DatumGetArrayTypeP(catalog_datum(scan, ROUTE_ARGUMENTS));
	Label *ends[] = {label_of(labels, ProcedureRelationId, function),
					 label_of(labels, RelationRelationId, relid)};
	List *arguments = NIL;
	char *route;

	for (int i = 0; i < ARR_DIMS(positions)[0]; i++)
		arguments = lappend(arguments, psprintf("\"$%d\"", ((int16 *) ARR_DATA_PTR(positions))[i]));
	route = psprintf("{\"function\": %s, \"table\": %s, \"arguments\": [%s]}",
					 json_string(format_procedure_qualified(function)),
					 json_string(relation_argument(relid)), joined(arguments));
	for (int i = 0; i < lengthof(ends); i++)
		ends[i]->routes = lappend(ends[i]->routes, route);
}

static void
describe_catalog(HTAB *labels)
{
	List *zones = read_zones();
	CatalogScan scan;
	ListCell *cell;

	describe_zones(labels, zones);
	foreach (cell, table_rows_all())
	{
		const TableRow *row = lfirst(cell);

		if (!row->is_directory && relation_is_distributed(row->relid))
			describe_table(labels, row, zones);
	}
	for (catalog_scan_begin(&scan, CATALOG_ROUTE, 0, NULL); catalog_scan_next(&scan);)
		describe_route(labels, &scan);
}

static char *
text_column(Relation rel, HeapTuple row, int column)
{
	bool isnull;

	return TextDatumGetCString(heap_getattr(row, column, RelationGetDescr(rel), &isnull));
}

static void
store_labels(HTAB *labels)
{
	Relation rel = table_open(SecLabelRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(rel, InvalidOid, false, NULL, 0, NULL);
	HASH_SEQ_STATUS all;
	HeapTuple row;
	Label *label;

	while ((row = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_seclabel *form = (FormData_pg_seclabel *) GETSTRUCT(row);
		ObjectAddress object = {form->classoid, form->objoid, form->objsubid};

		if (strcmp(text_column(rel, row, Anum_pg_seclabel_provider), LABEL_PROVIDER) != 0)
			continue;
		if ((label = hash_search(labels, &object, HASH_FIND, NULL)) == NULL)
			SetSecurityLabel(&object, LABEL_PROVIDER, NULL);
		else
			label->is_stored =
				strcmp(text_column(rel, row, Anum_pg_seclabel_label), label_text(label)) == 0;
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);

	hash_seq_init(&all, labels);
	while ((label = hash_seq_search(&all)) != NULL)
		if (!label->is_stored)
			SetSecurityLabel(&label->object, LABEL_PROVIDER, label_text(label));
}

static void
rewrite_labels(void)
{
	MemoryContext scratch =
		AllocSetContextCreate(TopTransactionContext, "colocate labels", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	HASHCTL control = {
		.keysize = sizeof(ObjectAddress), .entrysize = sizeof(Label), .hcxt = scratch};
	HTAB *labels = hash_create("labels", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	SavedMode state = definition_mode_enter();

	CommandCounterIncrement();

	/* A long label is in a TOAST table. */
	PushActiveSnapshot(GetTransactionSnapshot());
	if (catalog_ready())
		describe_catalog(labels);
	store_labels(labels);
	PopActiveSnapshot();

	definition_mode_leave(state);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
labels_outdate(void)
{
	outdated = true;
}

/* NULL if it is gone. */
static char *
present_name(Oid relid, AttrNumber attnum)
{
	if (attnum != 0)
		return get_attname(relid, attnum, true);
	return get_rel_name(relid) != NULL ? relation_argument(relid) : NULL;
}

/* The hook runs before the catalog shows the change. */
static void
note_name(Oid relid, AttrNumber attnum)
{
	MemoryContext caller;
	OldName *old;

	if (!relation_is_distributed(relid))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	old = palloc(sizeof(OldName));
	*old = (OldName){relid, attnum, present_name(relid, attnum)};
	old_names = lappend(old_names, old);
	MemoryContextSwitchTo(caller);
}

/* A table that is dropped loses its row in the catalog too. */
void
labels_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid)
{
	if (classid == RelationRelationId && access == OAT_POST_ALTER)
		note_name(objid, subid);
	else if (classid == AuthIdRelationId || classid == ProcedureRelationId ||
			 classid == TypeRelationId)
		names_may_differ |= access == OAT_POST_ALTER || access == OAT_DROP;

	/* The zones' label may belong on a new schema. */
	names_may_differ |= classid == NamespaceRelationId || classid == ExtensionRelationId;
}

static bool
any_was_renamed(void)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach (cell, old_names)
	{
		const OldName *old = lfirst(cell);
		const char *name = present_name(old->relid, old->attnum);

		if (old->name == NULL || name == NULL || strcmp(name, old->name) != 0)
			return true;
	}
	return false;
}

static bool
sources_were_written(void)
{
	const CatalogPath sources[] = {CATALOG_ZONE, CATALOG_TABLE, CATALOG_LAYOUT_ORIGIN,
								   CATALOG_ROUTE};

	for (int i = 0; i < lengthof(sources); i++)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, catalog_relid(sources[i]));
		if (lock_is_held(&tag, RowExclusiveLock))
			return true;
	}
	return false;
}

void
labels_refresh(void)
{
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		(outdated || (ddl_lock_was_held_here() && (names_may_differ || !catalog_ready() ||
												   sources_were_written() || any_was_renamed()))))
		rewrite_labels();
}

void
labels_reset(void)
{
	outdated = names_may_differ = false;
	old_names = NIL;
}
