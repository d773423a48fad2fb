/*
 * share.c
 *	  Decides which objects travel to other nodes, and in what order.
 *
 * An object goes after all that it needs.  Its parts and companions wait until
 * then, which unties a table from its trigger's function, and two tables from
 * their foreign keys to each other.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_database.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/relcache.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/guard.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "ddl/share/internal.h"
#include "network/link/link.h"

typedef struct Parcel
{
	ObjectAddress object;
	bool queued; /* false while its needs are being followed */
	BuildAction action;
} Parcel;

/* The objects that travel together. */
typedef struct Shipment
{
	bool to_new_node; /* which has only what is built in */
	List *left_out;	  /* objects that the other nodes create by themselves */
	HTAB *parcels;
	List *order;   /* the queued parcels */
	List *waiting; /* parts and companions of those */

	/* Why the last addition failed. */
	ObjectAddress *local_object;
	ObjectAddress *needed_by;
} Shipment;

static const Oid catalogs_of_wholes[] = {
	AuthIdRelationId,	NamespaceRelationId,	  ExtensionRelationId,	   CollationRelationId,
	TypeRelationId,		ProcedureRelationId,	  OperatorRelationId,	   CastRelationId,
	RelationRelationId, OperatorFamilyRelationId, OperatorClassRelationId, TSDictionaryRelationId,
	TSConfigRelationId,
};

static Shipment *
shipment_create(bool to_new_node)
{
	Shipment *shipment = palloc0(sizeof(Shipment));
	HASHCTL control = {.keysize = sizeof(ObjectAddress),
					   .entrysize = sizeof(Parcel),
					   .hcxt = CurrentMemoryContext};

	CommandCounterIncrement();
	shipment->to_new_node = to_new_node;
	shipment->parcels =
		hash_create("shipment", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return shipment;
}

static bool
already_there(const Shipment *shipment, const ObjectAddress *whole)
{
	if (object_listed(shipment->left_out, whole))
		return true;
	if (!whole_is_shared(whole))
		return false;
	return !shipment->to_new_node || whole->objectId < FirstNormalObjectId ||
		   !object_is_shareable(whole) ||
		   (whole->classId == ExtensionRelationId &&
			whole->objectId == get_extension_oid(EXTENSION_NAME, false));
}

static bool visit(Shipment *shipment, const ObjectAddress *object, const ObjectAddress *needed_by);

static bool
visit_needs(Shipment *shipment, const ObjectAddress *object)
{
	ListCell *cell;

	foreach (cell, object_needs(object))
		if (!visit(shipment, lfirst(cell), object))
			return false;
	return true;
}

/* Puts an object in line after its needs, even if the other nodes have it. */
static bool
enqueue(Shipment *shipment, const ObjectAddress *object, BuildAction action)
{
	Parcel *parcel = hash_search(shipment->parcels, object, HASH_ENTER, NULL);

	check_stack_depth();
	parcel->queued = false;
	parcel->action = action;
	if (!visit_needs(shipment, object))
	{
		hash_search(shipment->parcels, object, HASH_REMOVE, NULL);
		return false;
	}
	parcel->queued = true;
	shipment->order = lappend(shipment->order, parcel);
	if (action == BUILD_CREATE)
	{
		shipment->waiting = list_concat(shipment->waiting, object_companions(object));
		shipment->waiting = list_concat(shipment->waiting, object_parts(object));
	}
	return true;
}

static bool
visit(Shipment *shipment, const ObjectAddress *object, const ObjectAddress *needed_by)
{
	ObjectAddress *whole = object_whole(object);
	Parcel *parcel;

	CHECK_FOR_INTERRUPTS();
	if (whole->classId == ExtensionRelationId)
		object = whole;
	parcel = hash_search(shipment->parcels, object, HASH_FIND, NULL);
	if (parcel ? parcel->queued : already_there(shipment, whole))
		return true;

	/* A parcel that is not queued yet needs itself, and no order can create it. */
	if (parcel == NULL && object_is_shareable(whole))
		return enqueue(shipment, object, BUILD_CREATE);

	shipment->local_object = whole;
	shipment->needed_by = needed_by ? object_make(needed_by->classId, needed_by->objectId) : NULL;
	return false;
}

/* Ends an addition that began when the line had this length, and undoes it if it failed. */
static bool
settle(Shipment *shipment, int length, bool succeeded)
{
	for (int i = 0; succeeded && i < list_length(shipment->waiting); i++)
	{
		ObjectAddress *object = list_nth(shipment->waiting, i);

		succeeded = local_key_postpone(object) || visit(shipment, object, NULL);
	}
	shipment->waiting = NIL;

	while (!succeeded && list_length(shipment->order) > length)
	{
		hash_search(shipment->parcels, llast(shipment->order), HASH_REMOVE, NULL);
		shipment->order = list_delete_last(shipment->order);
	}
	return succeeded;
}

static bool
shipment_add(Shipment *shipment, const ObjectAddress *object)
{
	int length = list_length(shipment->order);

	return settle(shipment, length, visit(shipment, object_holder(object), NULL));
}

static bool
shipment_force(Shipment *shipment, const ObjectAddress *object, BuildAction action)
{
	int length = list_length(shipment->order);

	return hash_search(shipment->parcels, object, HASH_FIND, NULL) ||
		   settle(shipment, length, enqueue(shipment, object, action));
}

/* Adds what was local only because something in the shipment was. */
static void
add_followers(Shipment *shipment)
{
	for (int i = 0; i < list_length(shipment->order); i++)
	{
		ListCell *cell;

		foreach (cell, object_dependents(list_nth(shipment->order, i)))
		{
			ObjectAddress *whole = object_whole(lfirst(cell));

			local_keys_watch(lfirst(cell));
			if (!object_is_table(whole) && object_keyword(whole))
				shipment_add(shipment, whole);
		}
	}
}

/* InvalidOid for a key that comes and goes with that of a parent table. */
static Oid
declared_target(const ObjectAddress *key)
{
	HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(key->objectId));
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(row);

	return OidIsValid(form->conparentid) ? InvalidOid : form->confrelid;
}

/* A shared table's key to one that was local until now has stayed behind. */
static bool
add_postponed_keys(Shipment *shipment, const ObjectAddress *table)
{
	ListCell *cell;

	if (whole_is_shared(object_whole(table)))
		return true;
	foreach (cell, keys_referring_to(table->objectId))
		if (whole_is_shared(object_whole(lfirst(cell))) &&
			declared_target(lfirst(cell)) == table->objectId &&
			!shipment_force(shipment, lfirst(cell), BUILD_CREATE))
			return false;
	return true;
}

/* The other nodes attach it, which would give it the indexes that it still lacks here. */
static void
check_partition_indexes(Oid relid)
{
	Relation partition = table_open(relid, AccessShareLock);
	Relation parent = table_open(get_partition_parent(relid, true), AccessShareLock);
	ListCell *cell;

	foreach (cell, RelationGetIndexList(parent))
		if (!OidIsValid(index_get_partition(partition, lfirst_oid(cell))))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("index \"%s\" has no part for \"%s\" yet",
						   get_rel_name(lfirst_oid(cell)), get_rel_name(relid)),
					errhint("Attach one with ALTER INDEX, or drop the index."));
	table_close(parent, AccessShareLock);
	table_close(partition, AccessShareLock);
}

static void
shipment_send(Shipment *shipment, NodeSet nodes)
{
	ListCell *cell;

	foreach (cell, shipment->order)
	{
		ObjectAddress *object = lfirst(cell);

		server_object_hold(object);
		if (nodes != 0 && object_is_table(object) && get_rel_relispartition(object->objectId))
			check_partition_indexes(object->objectId);
		if (object_equal(object_whole(object), object) && object_keyword(object))
			mark_shared(object, random_id());
	}

	if (nodes != 0 && shipment->order != NIL)
	{
		StringInfo request = definitions_begin();
		SavedMode state = definition_mode_enter();

		foreach (cell, shipment->order)
		{
			Parcel *parcel = lfirst(cell);

			definitions_add(request, parcel->action, definition_of(&parcel->object));
		}
		definition_mode_leave(state);
		definitions_send(request, nodes);
	}

	foreach (cell, shipment->order)
	{
		ObjectAddress *object = lfirst(cell);

		if (object_relkind(object) == RELKIND_SEQUENCE && !shipment->to_new_node)
			sequence_publish(object->objectId, nodes);
		if (object_relkind(object) == RELKIND_MATVIEW)
			matview_copy(object->objectId, nodes);
		config_tables_copy(object, nodes);
	}
}

static void
shipment_send_to_all(Shipment *shipment)
{
	if (shipment->order == NIL)
		return;
	ddl_lock_acquire();
	shipment_send(shipment, other_nodes());
}

static void
refuse_local_need(const ObjectAddress *object, const ObjectAddress *local_object,
				  const ObjectAddress *needed_by)
{
	char *local = getObjectDescription(local_object, false);

	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s cannot depend on %s, which is local to this node",
				   getObjectDescription(object, false), local),
			needed_by ? errdetail("%s needs %s.", getObjectDescription(needed_by, false), local)
					  : 0,
			object_is_table(local_object)
				? errhint("Distribute that table with colocate.distribute(), or do without it.")
				: errhint("Only what every node can have may be used here."));
}

void
share_object(const ObjectAddress *object)
{
	Shipment *shipment;

	ddl_lock_acquire();
	shipment = shipment_create(false);
	if (!shipment_add(shipment, object))
		refuse_local_need(object, shipment->local_object, shipment->needed_by);
	shipment_send_to_all(shipment);
}

void
share_tables(List *relids)
{
	Shipment *shipment;
	ListCell *cell;

	ddl_lock_acquire();
	shipment = shipment_create(false);
	foreach (cell, relids)
	{
		ObjectAddress *table = object_make(RelationRelationId, lfirst_oid(cell));

		if (!shipment_add(shipment, table) || !add_postponed_keys(shipment, table))
			refuse_local_need(table, shipment->local_object, shipment->needed_by);
	}
	add_followers(shipment);
	shipment_send_to_all(shipment);
}

static List *
keys_referring_to_whole(const ObjectAddress *whole)
{
	return object_is_table(whole) ? keys_referring_to(whole->objectId) : NIL;
}

/*
 * Lists a whole after the shared wholes that need it.  Returns a distributed
 * table among those, which cannot become local, or NULL.  Foreign keys do not
 * count, since they may form cycles.
 */
static ObjectAddress *
collect_withdrawn(const ObjectAddress *whole, List **seen, List **order)
{
	List *owned = object_relkind(whole) ? object_companions(whole) : NIL;
	List *sources = list_concat(object_append_unique(object_parts(whole), whole), owned);
	List *keys = keys_referring_to_whole(whole);
	ListCell *source;

	check_stack_depth();
	*seen = list_concat(object_append_unique(*seen, whole), owned);
	foreach (source, sources)
	{
		ListCell *cell;

		foreach (cell, object_dependents(lfirst(source)))
		{
			ObjectAddress *dependent = object_whole(lfirst(cell));
			ObjectAddress *table;

			if (object_listed(*seen, dependent) || !whole_is_shared(dependent) ||
				object_listed(keys, lfirst(cell)))
				continue;
			if (object_is_table(dependent))
				return dependent;
			if ((table = collect_withdrawn(dependent, seen, order)) != NULL)
				return table;
		}
	}
	*order = object_append_unique(*order, whole);
	return NULL;
}

/* The key stays on this node, and its table must follow before the commit. */
static void
withdraw_key(const ObjectAddress *key)
{
	local_keys_watch(key);
	if (whole_is_shared(object_whole(key)) && OidIsValid(declared_target(key)))
		propagate_as_superuser(psprintf("ALTER %s DROP CONSTRAINT IF EXISTS %s",
										object_reference(object_whole(key)),
										quote_identifier(get_constraint_name(key->objectId))));
}

/* Makes a whole local, unless a distributed table needs it, which is then returned. */
static ObjectAddress *
withdraw(const ObjectAddress *whole)
{
	List *seen = NIL;
	List *order = NIL;
	ObjectAddress *table;
	ListCell *cell;

	ddl_lock_acquire();
	if ((table = collect_withdrawn(whole, &seen, &order)) != NULL)
		return table;

	foreach (cell, seen)
		if (object_relkind(lfirst(cell)) == RELKIND_SEQUENCE)
			sequence_reclaim(((ObjectAddress *) lfirst(cell))->objectId);
	foreach (cell, keys_referring_to_whole(whole))
		withdraw_key(lfirst(cell));
	foreach (cell, order)
		propagate_as_superuser(psprintf("DROP %s", object_reference(lfirst(cell))));
	foreach (cell, object_parts(whole))
		local_keys_watch(lfirst(cell));
	foreach (cell, seen)
		mark_local(lfirst(cell));
	CommandCounterIncrement();
	return NULL;
}

void
unshare_tables(List *relids)
{
	for (int i = list_length(relids) - 1; i >= 0; i--)
	{
		ObjectAddress *object = object_make(RelationRelationId, list_nth_oid(relids, i));
		ObjectAddress *table = whole_is_shared(object) ? withdraw(object) : NULL;

		if (table)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot become local, because distributed %s depends on it",
						   getObjectDescription(object, false), getObjectDescription(table, false)),
					errhint("Remove that dependency first."));
	}
}

/* A shared object has come to need a local one: it becomes local too, or the change is refused. */
static void
follow_local_need(const ObjectAddress *whole, const Shipment *shipment)
{
	char relkind = object_relkind(whole);
	bool may_leave = relkind == RELKIND_VIEW || relkind == RELKIND_SEQUENCE ||
					 whole->classId == ProcedureRelationId;
	ObjectAddress *table;

	if (!may_leave || whole->objectId < FirstNormalObjectId)
		refuse_local_need(whole, shipment->local_object, shipment->needed_by);
	if ((table = withdraw(whole)) != NULL)
		refuse_local_need(table, shipment->local_object, shipment->needed_by);
	if (other_nodes() != 0)
		ereport(NOTICE,
				errmsg("%s is now local to this node, as %s is", getObjectDescription(whole, false),
					   getObjectDescription(shipment->local_object, false)));
}

void
share_new_objects(List *created, bool replaced)
{
	Shipment *shipment = shipment_create(false);
	List *holders = NIL;
	ListCell *cell;

	foreach (cell, created)
		holders = object_append_unique(holders, object_holder(lfirst(cell)));
	foreach (cell, holders)
	{
		ObjectAddress *object = lfirst(cell);
		ObjectAddress *whole = object_whole(object);

		/* A new operator class may put members into a family that is shared. */
		bool joins_family = whole->classId == OperatorFamilyRelationId;

		if (!whole_is_shared(whole))
			shipment_add(shipment, whole);
		else if ((replaced || joins_family) && !shipment_force(shipment, object, BUILD_REPLACE))
			follow_local_need(whole, shipment);
	}
	if (replaced)
		add_followers(shipment);
	shipment_send_to_all(shipment);
}

bool
share_new_needs(const ObjectAddress *whole, List *created)
{
	Shipment *shipment = shipment_create(false);
	bool possible = true;
	ListCell *cell;

	shipment->left_out = created;
	if (whole->objectId >= FirstNormalObjectId)
		shipment->waiting = object_companions(whole);
	foreach (cell, object_append_unique(object_parts(whole), whole))
		possible = possible && visit_needs(shipment, lfirst(cell));
	if (!settle(shipment, 0, possible))
	{
		follow_local_need(whole, shipment);
		return false;
	}
	shipment_send_to_all(shipment);
	return true;
}

void
send_privileges(List *objects, NodeSet nodes)
{
	StringInfo request = definitions_begin();
	ListCell *cell;

	foreach (cell, objects)
	{
		ObjectAddress *object = lfirst(cell);
		Definition definition = {.classid = object->classId};

		definition.reference = object_reference(object);
		definition.privileges = privileges_of(object);
		definitions_add(request, BUILD_PRIVILEGES, &definition);
	}
	definitions_send(request, nodes);
}

static void
share_grantees(List *objects)
{
	ListCell *cell;
	ListCell *need;

	foreach (cell, objects)
		foreach (need, object_needs(lfirst(cell)))
			if (((ObjectAddress *) lfirst(need))->classId == AuthIdRelationId)
				share_object(lfirst(need));
}

void
share_privileges(List *objects)
{
	share_grantees(objects);
	send_privileges(objects, other_nodes());
}

List *
regranted_objects(void)
{
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, command_run(NODE_SET(cluster_get()->self), EFFECT_READS,
							   "SELECT * FROM colocate.regranted_objects()", 0, NULL))
	{
		char **values = ((CommandRow *) lfirst(cell))->values;
		ObjectAddress *object = object_make(atooid(values[0]), atooid(values[1]));

		if (whole_is_shared(object_whole(object)))
			objects = lappend(objects, object);
	}
	return objects;
}

/* Other databases on this server may belong to other clusters. */
static bool
may_be_link_role(const ObjectAddress *object)
{
	return object->classId == AuthIdRelationId &&
		   strncmp(GetUserNameFromId(object->objectId, false), LINK_ROLE_PREFIX,
				   strlen(LINK_ROLE_PREFIX)) == 0;
}

static void
add_all_wholes(Shipment *shipment)
{
	for (int i = 0; i < lengthof(catalogs_of_wholes); i++)
	{
		ListCell *cell;

		foreach (cell, objects_in_catalog(catalogs_of_wholes[i]))
		{
			ObjectAddress *object = lfirst(cell);

			if (object_equal(object_whole(object), object) &&
				(!may_be_link_role(object) || whole_is_shared(object)))
				shipment_add(shipment, object);
		}
	}
}

/* A new database has these already, but perhaps with other owners, rights or settings. */
static void
add_fixtures(Shipment *shipment)
{
	shipment_force(shipment, object_make(AuthIdRelationId, BOOTSTRAP_SUPERUSERID), BUILD_CREATE);
	shipment_force(shipment, object_make(DatabaseRelationId, MyDatabaseId), BUILD_CREATE);
	if (object_exists(object_make(NamespaceRelationId, PG_PUBLIC_NAMESPACE)))
		shipment_force(shipment, object_make(NamespaceRelationId, PG_PUBLIC_NAMESPACE),
					   BUILD_CREATE);
}

static Shipment *
shipment_of_everything(void)
{
	Shipment *shipment = shipment_create(true);
	ListCell *cell;

	add_fixtures(shipment);
	add_all_wholes(shipment);
	foreach (cell, objects_in_catalog(DefaultAclRelationId))
		shipment_add(shipment, lfirst(cell));
	return shipment;
}

bool
needs_only_shared(const ObjectAddress *object)
{
	ListCell *cell;

	foreach (cell, object_needs(object))
		if (!whole_is_shared(object_whole(lfirst(cell))))
			return false;
	return true;
}

List *
shared_objects_in_order(void)
{
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, shipment_of_everything()->order)
	{
		ObjectAddress *object = lfirst(cell);

		if (object->classId == DefaultAclRelationId ? needs_only_shared(object)
													: whole_is_shared(object_whole(object)))
			objects = lappend(objects, object);
	}
	return objects;
}

void
share_sequence_positions(int node)
{
	ListCell *cell;

	foreach (cell, shared_sequences())
		sequence_extend(lfirst_oid(cell), node);
}

void
share_everything(int node)
{
	Shipment *shipment;

	ddl_lock_acquire();

	/* First the old members get what was made before the extension, or in another database. */
	shipment = shipment_create(false);
	add_all_wholes(shipment);
	shipment_send(shipment, other_nodes() & ~NODE_SET(node));

	/* What the new node shared as a cluster of one is local to it from now on. */
	command_run(NODE_SET(node), EFFECT_WRITES, "DELETE FROM colocate.shared_object", 0, NULL);

	shipment_send(shipment_of_everything(), NODE_SET(node));
	share_grantees(regranted_objects());
	send_privileges(regranted_objects(), NODE_SET(node));
	share_sequence_positions(node);
}
