/*
 * renew.c
 *	  Makes another node's shared objects the same as this node's, whatever it has now.
 *
 * No history is needed.  The node gets the definitions that a joining one would, in
 * their order.  It parts its subtables from their parents, and goes over them in passes:
 *
 * 1. Objects get their present names, found by their ids.  From then on equal objects
 *    have equal definitions, and what is local has followed the renames.
 * 2. Wholes and parts that are not wanted are dropped, so that their names are free.
 * 3. Each wanted object is kept, altered in place, or else dropped and made anew.  A drop
 *    takes only objects with it that come later in the order, or are unwanted, or local.
 * 4. Once the node has the catalog, rows and local objects are put back, and the outcome
 *    is compared with the definitions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "ddl/renew/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "network/codec/codec.h"
#include "network/link/link.h"

/* How far CREATE INDEX CONCURRENTLY has got, if it has not finished. */
#define INDEX_INVALID 1
#define INDEX_NOT_READY 2

typedef struct QualifiedName
{
	const char *schema; /* NULL for a kind of object that has none */
	const char *name;
} QualifiedName;

/* An object of the cluster. */
typedef struct Wanted
{
	const Definition *definition;
	int64 identity;
	QualifiedName name;
	int index_state;
	List *labels_by_age; /* of an enum */
	ObjectAddress *held; /* this node's, if it has had that identity or is an equal part */
} Wanted;

typedef struct MapEntry
{
	uint64 key;
	Wanted *wanted;
} MapEntry;

/* On the node, from the first request to the second. */
typedef struct Renewal
{
	MemoryContext memory;
	List *wanted;
	HTAB *by_identity;
	HTAB *by_text; /* wholes by their reference, and parts by their definition */
} Renewal;

static Renewal renewal;

/* What both sides say of an object */

/* Tables have had ids for longer than other objects, whose ids are odd. */
static int64
identity_of(const ObjectAddress *whole, int table_id)
{
	return table_id != 0 ? 2 * (int64) table_id : shared_id(whole);
}

static QualifiedName
name_of(const ObjectAddress *whole)
{
	Relation catalog = table_open(whole->classId, AccessShareLock);
	HeapTuple row =
		get_catalog_object_by_oid(catalog, get_object_attnum_oid(whole->classId), whole->objectId);
	AttrNumber name_column = get_object_attnum_name(whole->classId);
	Oid schema = get_object_namespace(whole);
	QualifiedName name = {OidIsValid(schema) ? get_namespace_name(schema) : NULL};
	bool isnull;

	if (name_column != InvalidAttrNumber)
		name.name = NameStr(
			*DatumGetName(heap_getattr(row, name_column, RelationGetDescr(catalog), &isnull)));
	table_close(catalog, AccessShareLock);
	return name;
}

static int
index_state(const ObjectAddress *part)
{
	Form_pg_index index;

	if (!object_is_index(part))
		return 0;
	index = (Form_pg_index) GETSTRUCT(
		SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(part->objectId)));
	return (index->indisvalid ? 0 : INDEX_INVALID) | (index->indisready ? 0 : INDEX_NOT_READY);
}

static char
type_kind(const ObjectAddress *object)
{
	return object->classId == TypeRelationId ? get_typtype(object->objectId) : '\0';
}

/* Default privileges are neither this nor a part. */
static bool
is_whole(const Definition *definition)
{
	return definition->whole == NULL && definition->reference != NULL;
}

/* The node: finding things */

static uint64
text_key(const char *text)
{
	return hash_bytes_extended((const unsigned char *) text, strlen(text), 0);
}

/* Subtables are apart from their parents meanwhile. */
static uint64
early_steps_hash(const Definition *definition)
{
	Definition early = *definition;
	ListCell *cell;

	early.steps = NIL;
	foreach (cell, definition->steps)
		if (((Step *) lfirst(cell))->stage <= STAGE_ALTER)
			early.steps = lappend(early.steps, lfirst(cell));
	return definition_hash(&early);
}

/*
 * The part's own name counts, because it may have no steps: from PostgreSQL 18, a NOT NULL
 * constraint is a part that its table's statement creates.  Without the name, its key would be
 * that of the table.
 */
static uint64
part_key(const Definition *definition, const char *whole, int state)
{
	const char *name = definition->reference ? definition->reference : "";

	return early_steps_hash(definition) + text_key(name) + text_key(whole) + state;
}

static HTAB *
map_create(void)
{
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(MapEntry), .hcxt = renewal.memory};

	return hash_create("colocate renewal", 256, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
map_add(HTAB *map, uint64 key, Wanted *wanted)
{
	((MapEntry *) hash_search(map, &key, HASH_ENTER, NULL))->wanted = wanted;
}

static Wanted *
map_find(HTAB *map, uint64 key)
{
	MapEntry *entry = hash_search(map, &key, HASH_FIND, NULL);

	return entry ? entry->wanted : NULL;
}

static void
read_wanted(StringInfo in)
{
	Wanted *wanted = palloc0(sizeof(Wanted));
	const Definition *definition = wanted->definition = definition_read(in);

	wanted->identity = pq_getmsgint64(in);
	wanted->name.schema = string_read(in);
	wanted->name.name = string_read(in);
	wanted->index_state = pq_getmsgbyte(in);
	for (const char *label; (label = string_read(in)) != NULL;)
		wanted->labels_by_age = lappend(wanted->labels_by_age, makeString(pstrdup(label)));

	renewal.wanted = lappend(renewal.wanted, wanted);
	if (wanted->identity != 0)
		map_add(renewal.by_identity, wanted->identity, wanted);
	if (definition->whole)
		map_add(renewal.by_text, part_key(definition, definition->whole, wanted->index_state),
				wanted);
	else if (definition->reference)
		map_add(renewal.by_text, text_key(definition->reference), wanted);
}

/* The schema "public" is among them, since it can be dropped. */
static List *
held_wholes(void)
{
	List *listed = list_make1(object_make(NamespaceRelationId, PG_PUBLIC_NAMESPACE));
	List *wholes = NIL;
	CatalogScan scan;
	ListCell *cell;

	for (catalog_scan_begin(&scan, CATALOG_SHARED_OBJECT, 0, NULL); catalog_scan_next(&scan);)
		listed =
			lappend(listed, object_make(DatumGetObjectId(catalog_datum(&scan, SHARED_CLASS)),
										DatumGetObjectId(catalog_datum(&scan, SHARED_OBJECT))));
	foreach (cell, listed)
		if (object_exists(lfirst(cell)) && object_equal(object_whole(lfirst(cell)), lfirst(cell)))
			wholes = lappend(wholes, lfirst(cell));
	return wholes;
}

static bool
is_table(const ObjectAddress *whole)
{
	return object_is_table(whole);
}

static int64
held_identity(const ObjectAddress *whole)
{
	return identity_of(whole, is_table(whole) ? renew_tables_old_id(whole->objectId) : 0);
}

static Kinship
kinship_of(const ObjectAddress *whole, const Wanted *wanted)
{
	int64 identity = held_identity(whole);

	if (identity != wanted->identity)
		return KIN_OTHER;
	return identity == 0 ? KIN_UNKNOWN : KIN_SAME;
}

/* Another object of the same name will do, unless it is a table. */
static bool
is_wanted(const ObjectAddress *whole)
{
	const Wanted *wanted = map_find(renewal.by_text, text_key(object_reference(whole)));

	return wanted != NULL && (!is_table(whole) || kinship_of(whole, wanted) == KIN_SAME);
}

/* The whole that has a wanted one's name, or NULL.  Relations and types share their names. */
static ObjectAddress *
occupant_of(const Wanted *wanted)
{
	Oid classid = wanted->definition->classid;
	ObjectAddress *object = NULL;

	if (classid == RelationRelationId || classid == TypeRelationId)
	{
		Oid schema = get_namespace_oid(wanted->name.schema, true);
		Oid relid = get_relname_relid(wanted->name.name, schema);
		Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
								   CStringGetDatum(wanted->name.name), ObjectIdGetDatum(schema));

		if (OidIsValid(relid) && classid == RelationRelationId)
			object = object_make(RelationRelationId, relid);
		else if (OidIsValid(type))
			object = object_make(TypeRelationId, type);
	}
	else
		object = object_by_reference(wanted->definition->reference);

	if (object == NULL || gives_up_its_name(object))
		return NULL;
	object = object_holder(object);
	return object_equal(object_whole(object), object) ? object : NULL;
}

static bool
has_reference(const ObjectAddress *whole, const Wanted *wanted)
{
	return strcmp(object_reference(whole), wanted->definition->reference) == 0;
}

/* The node: making one object */

/* Others are moved into these, and they need nothing but each other. */
static bool
is_container(Oid classid)
{
	return classid == AuthIdRelationId || classid == NamespaceRelationId ||
		   classid == DatabaseRelationId;
}

static void
set_id(const ObjectAddress *whole, int64 id)
{
	if (whole_is_shared(whole) && shared_id(whole) == id)
		return;
	mark_local(whole);
	CommandCounterIncrement();
	mark_shared(whole, id);
}

/* Returns false if it has to be made anew. */
static bool
keep_whole(Build *build, const ObjectAddress *whole, const Wanted *wanted)
{
	const Definition *definition = wanted->definition;

	if (!has_reference(whole, wanted))
		return false;
	if (!is_container(whole->classId) &&
		creation_hash(bare_definition(whole)) != creation_hash(definition))
	{
		if (!alter_to_match(whole, definition, kinship_of(whole, wanted), wanted->labels_by_age))
			return false;
		if (is_table(whole))
			renew_tables_changed(whole->objectId);
		if (type_kind(whole) == TYPTYPE_DOMAIN)
			renew_tables_domain_changed();
	}
	set_id(whole, definition->id);
	alter_attributes(build, whole, definition);

	/* No definition tells of a missed REFRESH, so the rows always follow. */
	if (object_relkind(whole) == RELKIND_MATVIEW)
		build_sql(psprintf("REFRESH %s WITH NO DATA", definition->reference), definition);
	return true;
}

static void
renew_whole(Build *build, const Wanted *wanted)
{
	ObjectAddress *whole = occupant_of(wanted);

	if (whole && (whole_is_shared(whole) || is_container(whole->classId)))
	{
		bool same_enum = type_kind(whole) == TYPTYPE_ENUM && kinship_of(whole, wanted) != KIN_OTHER;

		if (keep_whole(build, whole, wanted))
			return;
		drop_outdated(whole);
		if (same_enum)
			renew_tables_relabeled(whole->objectId);
	}
	build_one(build, BUILD_CREATE, wanted->definition);
}

static void
set_index_state(Oid relid, int state)
{
	Relation indexes = table_open(IndexRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(relid));
	Form_pg_index index = (Form_pg_index) GETSTRUCT(row);

	index->indisvalid = !(state & INDEX_INVALID);
	index->indisready = !(state & INDEX_NOT_READY);
	CatalogTupleUpdate(indexes, &row->t_self, row);
	CacheInvalidateRelcacheByRelid(index->indrelid);
	table_close(indexes, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
renew_part(Build *build, const Wanted *wanted)
{
	const Definition *definition = wanted->definition;
	ObjectAddress *whole;

	if (wanted->held && object_is_there(wanted->held))
		return;
	whole = definition->whole ? object_by_reference(definition->whole) : NULL;
	if (whole && whole->classId == TypeRelationId)
	{
		alter_domain_add_constraint(definition);
		renew_tables_domain_changed();
	}
	else
		build_one(build, BUILD_CREATE, definition);
	if (wanted->index_state != 0)
		set_index_state(object_by_reference(definition->reference)->objectId, wanted->index_state);
	if (whole && is_table(whole))
		renew_tables_changed(whole->objectId);
}

/* The node: names */

static void
rename_to(const ObjectAddress *whole, const char *name)
{
	build_sql(psprintf("ALTER %s RENAME TO %s", object_reference(whole), quote_identifier(name)),
			  NULL);
}

static void
rename_for_now(const ObjectAddress *whole)
{
	rename_to(whole, psprintf("former object %u", whole->objectId));
}

static bool
texts_differ(const char *a, const char *b)
{
	return a != NULL && b != NULL && strcmp(a, b) != 0;
}

static bool
take_name(void *arg)
{
	const Wanted *wanted = arg;
	QualifiedName name = name_of(wanted->held);
	bool renamed = texts_differ(name.name, wanted->name.name);

	if (texts_differ(name.schema, wanted->name.schema))
	{
		/* Either name may be taken in the other's schema. */
		if (renamed)
			rename_for_now(wanted->held);
		build_sql(psprintf("ALTER %s SET SCHEMA %s", object_reference(wanted->held),
						   quote_identifier(wanted->name.schema)),
				  NULL);
	}
	if (renamed)
		rename_to(wanted->held, wanted->name.name);
	return true;
}

/* Leaves the name free, or with an object that is to be the wanted one. */
static void
make_room(const Wanted *wanted, const ObjectAddress *occupant)
{
	bool is_shared = whole_is_shared(occupant);
	bool could_serve = wanted->held == NULL && has_reference(occupant, wanted);

	if (is_shared && map_find(renewal.by_identity, held_identity(occupant)) != NULL)
		rename_for_now(occupant);
	else if (is_container(occupant->classId))
		return;
	else if (is_shared && is_table(occupant))
		drop_outdated(occupant);
	else if (is_shared && could_serve)
		return;
	else if (could_serve && (occupant->classId == ExtensionRelationId ||
							 can_be_adopted(occupant, wanted->definition)))
		mark_shared(occupant, wanted->definition->id);
	else if (!is_shared || !drop_if_unused(occupant))
		displace(occupant);
}

static void
renew_name(Wanted *wanted)
{
	ObjectAddress *occupant = occupant_of(wanted);

	if (occupant && !(wanted->held && object_equal(occupant, wanted->held)))
	{
		make_room(wanted, occupant);
		occupant = occupant_of(wanted);
	}

	/* If that fails, the object is unwanted under its old name, and another is made. */
	if (wanted->held && object_is_there(wanted->held) && occupant == NULL &&
		attempt(take_name, wanted))
		occupant = occupant_of(wanted);
	if (occupant && has_reference(occupant, wanted) && kinship_of(occupant, wanted) != KIN_OTHER)
		alter_column_names(occupant, wanted->definition);
}

/* The node: passes */

/* Other databases of the coordinator's server may have given a shared role a local member. */
static bool
grant_membership(void *step)
{
	build_sql(((Step *) step)->sql, NULL);
	return true;
}

static void
renew_names_and_containers(void)
{
	Build build = {.by_superuser = true};
	ListCell *cell;

	foreach (cell, held_wholes())
	{
		Wanted *wanted = map_find(renewal.by_identity, held_identity(lfirst(cell)));

		if (wanted)
			wanted->held = lfirst(cell);
	}

	/* Roles are renamed before any is altered, since they name each other. */
	foreach (cell, renewal.wanted)
		if (is_container(((Wanted *) lfirst(cell))->definition->classid))
			renew_name(lfirst(cell));
	foreach (cell, renewal.wanted)
		if (is_container(((Wanted *) lfirst(cell))->definition->classid))
			renew_whole(&build, lfirst(cell));
	build_sort_late_steps(&build);
	foreach (cell, build.late_steps)
		(void) attempt(grant_membership, lfirst(cell));

	foreach (cell, renewal.wanted)
	{
		Wanted *wanted = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (is_whole(wanted->definition) && !is_container(wanted->definition->classid))
			renew_name(wanted);
	}
}

static List *
unwanted_wholes(void)
{
	List *wholes = held_wholes();
	ListCell *cell;

	foreach (cell, wholes)
		if (is_wanted(lfirst(cell)))
			wholes = foreach_delete_current(wholes, cell);
	return wholes;
}

static void
drop_unwanted_parts(const ObjectAddress *whole)
{
	const char *reference = object_reference(whole);
	ListCell *cell;

	foreach (cell, object_parts(whole))
	{
		ObjectAddress *part = lfirst(cell);
		Wanted *wanted;

		CHECK_FOR_INTERRUPTS();
		if (!object_is_there(part))
			continue;
		wanted = map_find(renewal.by_text,
						  part_key(bare_definition(part), reference, index_state(part)));
		if (wanted)
			wanted->held = part;
		else
			drop_outdated(part);
	}
}

static void
drop_unwanted(void)
{
	List *wholes = unwanted_wholes();
	ListCell *cell;

	foreach (cell, objects_in_catalog(DefaultAclRelationId))
		if (needs_only_shared(lfirst(cell)))
			performDeletion(lfirst(cell), DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();

	/* Tables last, or a local view that is set aside would no longer protect what it needs. */
	foreach (cell, wholes)
		if (!is_table(lfirst(cell)) && !is_container(((ObjectAddress *) lfirst(cell))->classId))
			(void) drop_if_unused(lfirst(cell));
	foreach (cell, wholes)
		if (is_table(lfirst(cell)))
			drop_outdated(lfirst(cell));
	foreach (cell, held_wholes())
		if (object_is_there(lfirst(cell)) && is_wanted(lfirst(cell)))
			drop_unwanted_parts(lfirst(cell));
}

static void
renew_objects(void)
{
	Build build = {.by_superuser = true};
	ListCell *cell;

	foreach (cell, renewal.wanted)
	{
		const Wanted *wanted = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!is_whole(wanted->definition))
			renew_part(&build, wanted);
		else if (!is_container(wanted->definition->classid))
			renew_whole(&build, wanted);
	}
	build_late_steps(&build);
}

/* Replies with the built-in objects whose privileges are not their first ones here. */
static void
serve_begin_renewal(StringInfo body, StringInfo reply)
{
	MemoryContext caller = CurrentMemoryContext;
	SavedMode state = definition_mode_enter();
	StringInfo in;
	ListCell *cell;

	renewal = (Renewal){
		AllocSetContextCreate(TopTransactionContext, "colocate renewal", ALLOCSET_DEFAULT_SIZES)};
	MemoryContextSwitchTo(renewal.memory);
	renewal.by_identity = map_create();
	renewal.by_text = map_create();
	in = makeStringInfo();
	appendBinaryStringInfo(in, body->data, body->len);

	renew_drop_begin();
	renew_tables_begin(in);
	while (in->cursor < in->len)
		read_wanted(in);
	renew_names_and_containers();
	drop_unwanted();
	renew_objects();
	renew_tables_prepare_leaves();

	MemoryContextSwitchTo(caller);
	foreach (cell, regranted_objects())
		string_write(reply, object_reference(lfirst(cell)));
	definition_mode_leave(state);
}

/* Tables made in this transaction have no old id, so they are not looked at. */
static void
drop_rest(bool roles)
{
	ListCell *cell;

	foreach (cell, held_wholes())
	{
		ObjectAddress *whole = lfirst(cell);

		if ((whole->classId == AuthIdRelationId) == roles && object_is_there(whole) &&
			!is_table(whole) && !is_wanted(whole))
			drop_or_make_local(whole);
	}
}

static void
check_outcome(const Definition *definition)
{
	ObjectAddress *whole = object_by_reference(definition->reference);
	const char *digest = whole ? definition_digest(whole) : NULL;

	if (digest == NULL || strcmp(digest, definition->digest) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s would remain different there", definition->reference));
}

static void
serve_finish_renewal(StringInfo body, StringInfo reply)
{
	SavedMode state = definition_mode_enter();
	ListCell *cell;

	renew_tables_finish();
	restore_local_objects();
	drop_rest(false);
	drop_rest(true);

	/* Roles and databases have a life outside this database. */
	foreach (cell, renewal.wanted)
	{
		const Definition *definition = ((Wanted *) lfirst(cell))->definition;

		CHECK_FOR_INTERRUPTS();
		if (is_whole(definition) && !IsSharedRelation(definition->classid))
			check_outcome(definition);
	}
	definition_mode_leave(state);
}

/* The coordinator */

static int
compare_label_ages(const ListCell *a, const ListCell *b)
{
	Oid first = ((Form_pg_enum) lfirst(a))->oid;
	Oid second = ((Form_pg_enum) lfirst(b))->oid;

	return (first > second) - (first < second);
}

static void
write_labels_by_age(StringInfo out, Oid type)
{
	CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *labels = NIL;
	ListCell *cell;

	for (int i = 0; i < rows->n_members; i++)
		labels = lappend(labels, GETSTRUCT(&rows->members[i]->tuple));
	list_sort(labels, compare_label_ages);
	foreach (cell, labels)
		string_write(out, NameStr(((Form_pg_enum) lfirst(cell))->enumlabel));
	ReleaseSysCacheList(rows);
}

static void
write_wanted(StringInfo out, const ObjectAddress *object)
{
	const Definition *definition = definition_of(object);
	const DistTable *table = object_relkind(object) ? placed_table(object->objectId) : NULL;
	QualifiedName name = is_whole(definition) ? name_of(object) : (QualifiedName){0};

	definition_write(out, definition);
	pq_sendint64(out, identity_of(object, table ? table->id : 0));
	string_write(out, name.schema);
	string_write(out, name.name);
	pq_sendbyte(out, index_state(object));
	if (type_kind(object) == TYPTYPE_ENUM)
		write_labels_by_age(out, object->objectId);
	string_write(out, NULL);
}

void
renew_begin(int node)
{
	List *objects = shared_objects_in_order();
	List *regranted = regranted_objects();
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	SavedMode state = definition_mode_enter();
	ListCell *cell;

	renew_tables_write(body, node);
	foreach (cell, objects)
		write_wanted(body, lfirst(cell));
	definition_mode_leave(state);
	fan_out(NODE_SET(node), REQUEST_RENEW_BEGIN, EFFECT_WRITES, body, replies);

	state = definition_mode_enter();
	while (replies[node]->cursor < replies[node]->len)
	{
		ObjectAddress *object = object_by_reference(string_read(replies[node]));

		if (object)
			regranted = object_append_unique(regranted, object);
	}
	foreach (cell, regranted)
		if (!needs_only_shared(lfirst(cell)))
			regranted = foreach_delete_current(regranted, cell);
	definition_mode_leave(state);
	send_privileges(regranted, NODE_SET(node));

	foreach (cell, objects)
	{
		if (object_relkind(lfirst(cell)) == RELKIND_MATVIEW)
			matview_copy(((ObjectAddress *) lfirst(cell))->objectId, NODE_SET(node));
		config_tables_copy(lfirst(cell), NODE_SET(node));
	}
}

void
renew_finish(int node)
{
	fan_out(NODE_SET(node), REQUEST_RENEW_FINISH, EFFECT_WRITES, NULL, NULL);
}

void
renew_init(void)
{
	request_register(REQUEST_RENEW_BEGIN, serve_begin_renewal);
	request_register(REQUEST_RENEW_FINISH, serve_finish_renewal);
}
