/*
 * objects.c
 *	  Catalog objects: their names across nodes, and how they hang together.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_database.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_shdepend.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "storage/leaf/leaf.h"

ObjectAddress *
object_make(Oid classid, Oid objid)
{
	ObjectAddress *object = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*object, classid, objid);
	return object;
}

bool
object_equal(const ObjectAddress *a, const ObjectAddress *b)
{
	return a->classId == b->classId && a->objectId == b->objectId;
}

bool
object_listed(List *objects, const ObjectAddress *object)
{
	ListCell *cell;

	foreach (cell, objects)
		if (object_equal(lfirst(cell), object))
			return true;
	return false;
}

List *
object_append_unique(List *objects, const ObjectAddress *object)
{
	if (object_listed(objects, object))
		return objects;
	return lappend(objects, object_make(object->classId, object->objectId));
}

char
object_relkind(const ObjectAddress *object)
{
	return object->classId == RelationRelationId ? get_rel_relkind(object->objectId) : '\0';
}

bool
object_is_table(const ObjectAddress *object)
{
	char relkind = object_relkind(object);

	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE;
}

bool
object_is_index(const ObjectAddress *object)
{
	char relkind = object_relkind(object);

	return relkind == RELKIND_INDEX || relkind == RELKIND_PARTITIONED_INDEX;
}

/* Copies of the fixed-width part of the rows that a scan finds. */
static List *
scan_rows(Oid catalog, Oid index, int nkeys, ScanKey keys)
{
	Relation rel = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(rel, index, OidIsValid(index), NULL, nkeys, keys);
	List *rows = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		HeapTuple copy = heap_copytuple(tuple);

		rows = lappend(rows, GETSTRUCT(copy));
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

static void
oid_key(ScanKey key, AttrNumber column, Oid value)
{
	ScanKeyInit(key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
}

/* The fixed-width part of an object's own row, or NULL. */
static void *
object_row(const ObjectAddress *object)
{
	ScanKeyData key;
	List *rows;

	oid_key(&key, get_object_attnum_oid(object->classId), object->objectId);
	rows = scan_rows(object->classId, get_object_oid_index(object->classId), 1, &key);
	return rows ? linitial(rows) : NULL;
}

bool
object_exists(const ObjectAddress *object)
{
	return is_objectclass_supported(object->classId) && object_row(object) != NULL;
}

static int
compare_oids(Oid a, Oid b)
{
	return (a > b) - (a < b);
}

static int
compare_dependencies(const ListCell *a, const ListCell *b)
{
	Form_pg_depend first = lfirst(a);
	Form_pg_depend second = lfirst(b);

	return first->objid != second->objid ? compare_oids(first->objid, second->objid)
										 : compare_oids(first->refobjid, second->refobjid);
}

/* Oldest object first.  The index gives equal keys in the order in which they happen to be stored.
 */
static List *
dependencies(Oid index, AttrNumber class_column, AttrNumber object_column,
			 const ObjectAddress *object)
{
	ScanKeyData keys[2];
	List *rows;

	oid_key(&keys[0], class_column, object->classId);
	oid_key(&keys[1], object_column, object->objectId);
	rows = scan_rows(DependRelationId, index, 2, keys);
	list_sort(rows, compare_dependencies);
	return rows;
}

List *
dependencies_of(const ObjectAddress *object)
{
	return dependencies(DependDependerIndexId, Anum_pg_depend_classid, Anum_pg_depend_objid,
						object);
}

static List *
dependencies_on(const ObjectAddress *object)
{
	return dependencies(DependReferenceIndexId, Anum_pg_depend_refclassid, Anum_pg_depend_refobjid,
						object);
}

/*
 * What an object depends on in one way, within one catalog if that is given; or
 * NULL.  Only for cases in which there cannot be two.
 */
static ObjectAddress *
referenced_object(const ObjectAddress *object, DependencyType type, Oid classid)
{
	ListCell *cell;

	foreach (cell, dependencies_of(object))
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress *found = object_make(row->refclassid, row->refobjid);

		if (row->deptype == type && (!OidIsValid(classid) || classid == found->classId) &&
			!object_equal(found, object))
			return found;
	}
	return NULL;
}

ObjectAddress *
object_holder(const ObjectAddress *object)
{
	ObjectAddress *holder = NULL;

	/* An identity column's sequence has a name, rights and a position of its own. */
	if (object_relkind(object) != RELKIND_SEQUENCE)
		holder = referenced_object(object, DEPENDENCY_INTERNAL, InvalidOid);
	return holder ? object_holder(holder) : object_make(object->classId, object->objectId);
}

/*
 * What a part belongs to, or NULL if the object is not a part.  Dependencies do
 * not always tell: a leaf's index or constraint also goes with the shell's
 * index, and a constraint trigger with the table in its FROM clause.
 */
static ObjectAddress *
part_owner(const ObjectAddress *object)
{
	switch (object->classId)
	{
		case RelationRelationId:
		{
			Oid table =
				object_is_index(object) ? IndexGetRelation(object->objectId, true) : InvalidOid;

			return OidIsValid(table) ? object_make(RelationRelationId, table) : NULL;
		}
		case TriggerRelationId:
		{
			Form_pg_trigger trigger = object_row(object);

			return trigger ? object_make(RelationRelationId, trigger->tgrelid) : NULL;
		}
		case ConstraintRelationId:
		{
			Form_pg_constraint constraint = object_row(object);

			if (constraint == NULL)
				return NULL;
			return OidIsValid(constraint->contypid)
					   ? object_make(TypeRelationId, constraint->contypid)
					   : object_make(RelationRelationId, constraint->conrelid);
		}
		case AttrDefaultRelationId:
		case PolicyRelationId:
		case RewriteRelationId:
		case StatisticExtRelationId:
			return referenced_object(object, DEPENDENCY_AUTO, RelationRelationId);
		case AccessMethodOperatorRelationId:
		case AccessMethodProcedureRelationId:
			return referenced_object(object, DEPENDENCY_AUTO, OperatorFamilyRelationId);
		default:
			return NULL;
	}
}

ObjectAddress *
object_whole(const ObjectAddress *object)
{
	ObjectAddress *holder = object_holder(object);
	ObjectAddress *owner = part_owner(holder);

	if (owner == NULL)
		owner = referenced_object(holder, DEPENDENCY_EXTENSION, InvalidOid);
	return owner ? object_whole(owner) : holder;
}

/* An object and all that it holds, but for leaves and directories, which each node makes. */
static List *
with_held_objects(const ObjectAddress *object)
{
	List *objects = object_append_unique(NIL, object);

	for (int i = 0; i < list_length(objects); i++)
	{
		ListCell *cell;

		foreach (cell, dependencies_on(list_nth(objects, i)))
		{
			Form_pg_depend row = lfirst(cell);
			ObjectAddress *held = object_make(row->classid, row->objid);

			if (row->deptype == DEPENDENCY_INTERNAL && object_relkind(held) != RELKIND_SEQUENCE &&
				!(object_relkind(held) && schema_is_hidden(get_rel_namespace(held->objectId))))
				objects = object_append_unique(objects, held);
		}
	}
	return objects;
}

List *
dependencies_on_role(Oid role)
{
	ScanKeyData keys[2];

	oid_key(&keys[0], Anum_pg_shdepend_refclassid, AuthIdRelationId);
	oid_key(&keys[1], Anum_pg_shdepend_refobjid, role);
	return scan_rows(SharedDependRelationId, SharedDependReferenceIndexId, 2, keys);
}

static List *
add_roles_used(List *needs, const ObjectAddress *object)
{
	ScanKeyData keys[3];
	ListCell *cell;

	oid_key(&keys[0], Anum_pg_shdepend_dbid,
			IsSharedRelation(object->classId) ? InvalidOid : MyDatabaseId);
	oid_key(&keys[1], Anum_pg_shdepend_classid, object->classId);
	oid_key(&keys[2], Anum_pg_shdepend_objid, object->objectId);
	foreach (cell, scan_rows(SharedDependRelationId, SharedDependDependerIndexId, 3, keys))
	{
		Form_pg_shdepend row = lfirst(cell);

		if (row->refclassid == AuthIdRelationId)
			needs = object_append_unique(needs, object_make(AuthIdRelationId, row->refobjid));
	}
	return needs;
}

List *
object_needs(const ObjectAddress *object)
{
	List *needs = add_roles_used(NIL, object);
	ListCell *held;

	foreach (held, with_held_objects(object))
	{
		ListCell *cell;

		foreach (cell, dependencies_of(lfirst(held)))
		{
			Form_pg_depend row = lfirst(cell);
			ObjectAddress *need = object_holder(object_make(row->refclassid, row->refobjid));

			if (!object_equal(need, object))
				needs = object_append_unique(needs, need);
		}
	}
	return needs;
}

List *
object_dependents(const ObjectAddress *object)
{
	List *dependents = NIL;
	ListCell *held;

	foreach (held, with_held_objects(object))
	{
		ListCell *cell;

		foreach (cell, dependencies_on(lfirst(held)))
		{
			Form_pg_depend row = lfirst(cell);
			ObjectAddress *dependent = object_holder(object_make(row->classid, row->objid));

			if (!object_equal(dependent, object))
				dependents = object_append_unique(dependents, dependent);
		}
	}
	return dependents;
}

static int
compare_age(const ListCell *a, const ListCell *b)
{
	return compare_oids(((ObjectAddress *) lfirst(a))->objectId,
						((ObjectAddress *) lfirst(b))->objectId);
}

/* Oldest first, since the order of indexes decides which violation is reported. */
List *
object_parts(const ObjectAddress *whole)
{
	List *parts = NIL;
	ListCell *cell;

	foreach (cell, dependencies_on(whole))
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress *part = object_make(row->classid, row->objid);
		ObjectAddress *owner = row->deptype == DEPENDENCY_AUTO ? part_owner(part) : NULL;

		if (owner && object_equal(owner, whole) && object_equal(object_holder(part), part))
			parts = object_append_unique(parts, part);
	}
	return parts;
}

static bool
is_link_role(Oid role)
{
	const char *name = GetUserNameFromId(role, true);

	return name && cluster_get()->link_role && strcmp(name, cluster_get()->link_role) == 0;
}

static List *
related_roles(Oid role)
{
	List *roles = NIL;
	ListCell *cell;

	foreach (cell, scan_rows(AuthMemRelationId, InvalidOid, 0, NULL))
	{
		Form_pg_auth_members row = lfirst(cell);

		if (row->roleid != role && row->member != role)
			continue;
		roles = object_append_unique(roles, object_make(AuthIdRelationId, row->roleid));
		roles = object_append_unique(roles, object_make(AuthIdRelationId, row->member));

		/* On PostgreSQL 15 the grantor may have been dropped. */
		if (GetUserNameFromId(row->grantor, true))
			roles = object_append_unique(roles, object_make(AuthIdRelationId, row->grantor));
	}
	return roles;
}

List *
object_companions(const ObjectAddress *whole)
{
	List *companions = NIL;
	ListCell *cell;

	if (whole->classId == AuthIdRelationId)
		companions = related_roles(whole->objectId);
	else if (whole->classId == RelationRelationId)
		foreach (cell, getOwnedSequences(whole->objectId))
			companions = lappend(companions, object_make(RelationRelationId, lfirst_oid(cell)));
	list_sort(companions, compare_age);
	return companions;
}

/* Whether an object needs a distributed table, however indirectly. */
static bool
needs_distributed_table(const ObjectAddress *object)
{
	List *needs = object_needs(object);

	for (int i = 0; i < list_length(needs); i++)
	{
		ObjectAddress *need = list_nth(needs, i);
		ListCell *cell;

		if (need->classId == RelationRelationId && relation_is_distributed(need->objectId))
			return true;
		foreach (cell, object_needs(need))
			needs = object_append_unique(needs, lfirst(cell));
	}
	return false;
}

bool
object_is_shareable(const ObjectAddress *object)
{
	Oid oid = object->objectId;
	char relkind = object_relkind(object);

	switch (object->classId)
	{
		case RelationRelationId:
			if (relkind == RELKIND_MATVIEW)
				return whole_is_shared(object) || needs_distributed_table(object);
			return relkind == RELKIND_VIEW || relkind == RELKIND_SEQUENCE ||
				   relation_is_distributed(oid);
		case TypeRelationId:
			return get_typtype(oid) != TYPTYPE_BASE && get_typtype(oid) != TYPTYPE_PSEUDO;
		case NamespaceRelationId:
			return !isAnyTempNamespace(oid) && !schema_is_hidden(oid);
		case OperatorRelationId:
			return OidIsValid(get_opcode(oid));
		case AuthIdRelationId:
			return !is_link_role(oid);
		case DatabaseRelationId:
			return oid == MyDatabaseId;
		case CastRelationId:
		case CollationRelationId:
		case DefaultAclRelationId:
		case ExtensionRelationId:
		case OperatorClassRelationId:
		case OperatorFamilyRelationId:
		case ProcedureRelationId:
		case TSConfigRelationId:
		case TSDictionaryRelationId:
			return true;
		default:
			return false;
	}
}

/* Every catalog of objects starts with their OID. */
List *
objects_in_catalog(Oid classid)
{
	List *objects = NIL;
	ScanKeyData key;
	ListCell *cell;

	ScanKeyInit(&key, 1, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	foreach (cell, scan_rows(classid, get_object_oid_index(classid), 1, &key))
		objects = lappend(objects, object_make(classid, *(Oid *) lfirst(cell)));
	return objects;
}

bool
whole_is_shared(const ObjectAddress *whole)
{
	if (whole->classId == DatabaseRelationId)
		return whole->objectId == MyDatabaseId;
	if (whole->classId == AuthIdRelationId && is_link_role(whole->objectId))
		return true;
	return object_is_shared(whole->classId, whole->objectId);
}

int64
shared_id(const ObjectAddress *whole)
{
	Datum keys[] = {ObjectIdGetDatum(whole->classId), ObjectIdGetDatum(whole->objectId)};
	CatalogScan scan;
	int64 id = 0;

	for (catalog_scan_begin(&scan, CATALOG_SHARED_OBJECT, 2, keys); catalog_scan_next(&scan);)
		if (!heap_attisnull(scan.row, SHARED_ID, NULL))
			id = catalog_int64(&scan, SHARED_ID);
	return id;
}

/* Written directly, so as to work under any role and at any isolation level. */
void
mark_shared(const ObjectAddress *whole, int64 id)
{
	Datum values[] = {ObjectIdGetDatum(whole->classId), ObjectIdGetDatum(whole->objectId),
					  Int64GetDatum(id)};
	bool nulls[] = {false, false, id == 0};
	Relation rel;

	if (whole_is_shared(whole))
		return;
	rel = table_open(catalog_relid(CATALOG_SHARED_OBJECT), RowExclusiveLock);
	CatalogTupleInsert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	CacheInvalidateRelcache(rel);
	table_close(rel, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
delete_catalog_rows(CatalogPath path, int nkeys, const Datum *keys)
{
	CatalogScan scan;

	for (catalog_scan_begin(&scan, path, nkeys, keys); catalog_scan_next(&scan);)
	{
		CatalogTupleDelete(scan.rel, &scan.row->t_self);
		CacheInvalidateRelcache(scan.rel);
	}
}

void
mark_local(const ObjectAddress *whole)
{
	Datum keys[] = {ObjectIdGetDatum(whole->classId), ObjectIdGetDatum(whole->objectId)};

	delete_catalog_rows(CATALOG_SHARED_OBJECT, 2, keys);

	/* Only a function that is on every node can have a route. */
	if (whole->classId == ProcedureRelationId)
		delete_catalog_rows(CATALOG_ROUTE, 1, &keys[1]);
}

const char *
object_keyword(const ObjectAddress *object)
{
	switch (object->classId)
	{
		case AccessMethodOperatorRelationId:
		case AccessMethodProcedureRelationId:
		case AttrDefaultRelationId:
		case DefaultAclRelationId:
			return NULL;
		case ConstraintRelationId:
			return "constraint";
		case ProcedureRelationId:
			return "routine";
		case StatisticExtRelationId:
			return "statistics";
		default:
			return getObjectTypeDescription(object, false);
	}
}

/* Without the modes, the arguments could also be a procedure's inputs and outputs together. */
static char *
routine_identity(Oid routine)
{
	StringInfo identity = makeStringInfo();
	List *names;
	List *types;
	ListCell *cell;

	format_procedure_parts(routine, &names, &types, false);
	appendStringInfo(identity, "%s(", quote_qualified_identifier(linitial(names), lsecond(names)));
	foreach (cell, types)
		appendStringInfo(identity, "%sIN %s", foreach_current_index(cell) > 0 ? ", " : "",
						 (char *) lfirst(cell));
	appendStringInfoChar(identity, ')');
	return identity->data;
}

char *
object_identity(const ObjectAddress *object)
{
	if (object->classId == DatabaseRelationId)
		return "this";
	if (object->classId == ProcedureRelationId)
		return routine_identity(object->objectId);
	if (object->classId == ConstraintRelationId && part_owner(object)->classId == TypeRelationId)
		return psprintf("%s on domain %s", quote_identifier(get_constraint_name(object->objectId)),
						getObjectIdentity(part_owner(object), false));
	return getObjectIdentity(object, false);
}

char *
object_reference(const ObjectAddress *object)
{
	const char *keyword = object_keyword(object);

	return keyword ? psprintf("%s %s", keyword, object_identity(object)) : NULL;
}

ObjectAddress *
object_by_reference(const char *reference)
{
	List *parsed = raw_parser(psprintf("COMMENT ON %s IS NULL", reference), RAW_PARSE_DEFAULT);
	CommentStmt *stmt = castNode(CommentStmt, linitial_node(RawStmt, parsed)->stmt);
	ObjectAddress found;
	Relation rel = NULL;

	if (stmt->objtype == OBJECT_DATABASE)
		return object_make(DatabaseRelationId, MyDatabaseId);
	found = get_object_address(stmt->objtype, stmt->object, &rel, AccessShareLock, true);
	if (rel)
		relation_close(rel, NoLock);
	return OidIsValid(found.objectId) ? object_make(found.classId, found.objectId) : NULL;
}

List *
with_truncate_cascade(List *tables, const TruncateStmt *statement)
{
	List *referring;

	while (statement->behavior == DROP_CASCADE &&
		   (referring = heap_truncate_find_FKs(tables)) != NIL)
		tables = list_concat(tables, referring);
	return tables;
}
