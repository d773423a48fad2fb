/*
 * layout_conflicts.c
 *	  Gets a key or a chain that colocate chose out of the way of DDL.
 *
 * The application does not know of them, and changes its tables as it would on one
 * server.  The rows are stored anew before the statement runs, while all columns can
 * still be read.  Under colocate.default_zone, a key that the user named gives way too.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_shdepend.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "commands/user.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/table/internal.h"

/* What a statement is about to do to a table.  The lists are of attribute numbers. */
typedef struct Threat
{
	Oid relid;
	List *lost;		 /* dropped, or given a type that cannot be hashed */
	List *unchained; /* lost, or perhaps no longer unique or comparable with the other end */
	bool loses_primary_key;
} Threat;

/* The children at their lower ends.  Only the parent's primary key spoke for an inferred chain. */
static List *
chains_in_the_way(const Threat *threat)
{
	const DistTable *table = placed_table(threat->relid);
	List *children = inferred_children(threat->relid);
	ListCell *cell;

	foreach (cell, children)
	{
		List *referred = layout_of(placed_table(lfirst_oid(cell))).parent_key;

		if (!threat->loses_primary_key && list_intersection_int(referred, threat->unchained) == NIL)
			children = foreach_delete_current(children, cell);
	}
	if (list_intersection_int(layout_of(table).key, threat->unchained) != NIL &&
		chain_is_inferred(table))
		children = lappend_oid(children, threat->relid);
	return children;
}

static bool
key_is_in_the_way(const Threat *threat)
{
	const DistTable *table = placed_table(threat->relid);

	return list_intersection_int(layout_of(table).key, threat->lost) != NIL &&
		   (default_zone_name[0] || key_is_chosen(table));
}

static bool
has_conflict(const Threat *threat)
{
	return (threat->unchained != NIL || threat->loses_primary_key) &&
		   (key_is_in_the_way(threat) || chains_in_the_way(threat) != NIL);
}

static void
resolve(const Threat *threat)
{
	ListCell *cell;

	foreach (cell, chains_in_the_way(threat))
		table_unchain(lfirst_oid(cell));
	if (!key_is_in_the_way(threat))
		return;
	ereport(NOTICE, errmsg("table \"%s\" loses a column of its colocation key, and gets a new key",
						   get_rel_name(threat->relid)));
	table_distribute(threat->relid, &(TableOptions){.doomed = threat->lost});
}

static void
note_lost(Threat *threat, AttrNumber attnum)
{
	threat->lost = lappend_int(threat->lost, attnum);
	threat->unchained = lappend_int(threat->unchained, attnum);
}

/* What a cascade takes */

static ObjectAddress *
address_make(Oid classid, Oid objid, int subid)
{
	ObjectAddress *address = object_make(classid, objid);

	address->objectSubId = subid;
	return address;
}

/* Unlike object_listed(), this tells the columns of a table apart. */
static bool
address_listed(List *addresses, const ObjectAddress *address)
{
	ListCell *cell;

	foreach (cell, addresses)
		if (object_equal(lfirst(cell), address) &&
			((ObjectAddress *) lfirst(cell))->objectSubId == address->objectSubId)
			return true;
	return false;
}

static bool
goes_with(ObjectAddress *object, List *dropped, List **seen)
{
	ListCell *cell;

	check_stack_depth();
	if (address_listed(dropped, object))
		return true;
	if (address_listed(*seen, object))
		return false;
	*seen = lappend(*seen, object);

	foreach (cell, dependencies_of(object))
	{
		Form_pg_depend need = lfirst(cell);

		if (need->objsubid == object->objectSubId &&
			goes_with(address_make(need->refclassid, need->refobjid, need->refobjsubid), dropped,
					  seen))
			return true;
	}
	return false;
}

/* Attribute number zero stands for the table.  A generated column goes with its expression. */
static bool
column_goes_with(Oid relid, AttrNumber attnum, List *dropped)
{
	List *seen = NIL;

	return goes_with(address_make(RelationRelationId, relid, attnum), dropped, &seen) ||
		   (attnum > 0 && get_attgenerated(relid, attnum) &&
			goes_with(object_make(AttrDefaultRelationId, GetAttrDefaultOid(relid, attnum)), dropped,
					  &seen));
}

static void
note_cascade(Threat *threat, List *dropped)
{
	for (AttrNumber attnum = 1; get_attname(threat->relid, attnum, true) != NULL; attnum++)
		if (column_goes_with(threat->relid, attnum, dropped))
		{
			note_lost(threat, attnum);
			threat->loses_primary_key |=
				list_member_int(primary_key_columns(threat->relid), attnum);
		}
}

/* ALTER TABLE */

/* Migration tools write USING id::bigint, where PostgreSQL would do the same without it. */
static bool
only_converts(const Node *expression, const char *column, Oid type)
{
	const TypeCast *cast = (const TypeCast *) expression;

	if (expression == NULL)
		return true;
	if (IsA(expression, TypeCast))
		return cast->typeName->typmods == NIL &&
			   LookupTypeNameOid(NULL, cast->typeName, true) == type &&
			   only_converts(cast->arg, column, type);
	return IsA(expression, ColumnRef) &&
		   equal(((const ColumnRef *) expression)->fields, list_make1(makeString(pstrdup(column))));
}

/* A chain lasts if the values do, as from integer to bigint or from varchar to text. */
static void
note_new_type(Threat *threat, AttrNumber attnum, const ColumnDef *column)
{
	Oid type = LookupTypeNameOid(NULL, column->typeName, true);
	Oid entry_type = chain_entry_type(getBaseType(get_atttype(threat->relid, attnum)));

	if (!OidIsValid(type))
		return;
	if (key_type_objection(type))
		note_lost(threat, attnum);
	else if (!only_converts(column->raw_default, get_attname(threat->relid, attnum, false), type) ||
			 column->collClause || chain_entry_type(type) != entry_type ||
			 (entry_type != INT8OID && entry_type != TEXTOID))
		threat->unchained = lappend_int(threat->unchained, attnum);
}

static bool
is_primary_key(Oid relid, const char *name)
{
	Oid constraint;

	(void) get_primary_key_attnos(relid, true, &constraint);
	return OidIsValid(constraint) && constraint == get_relation_constraint_oid(relid, name, true);
}

static Threat
threat_of_alter(const AlterTableStmt *statement, Oid relid)
{
	Threat threat = {relid};
	ListCell *cell;

	foreach (cell, OidIsValid(relid) && placed_table(relid) ? statement->cmds : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);
		AttrNumber attnum = command->name ? get_attnum(relid, command->name) : InvalidAttrNumber;

		if (command->subtype == AT_DropConstraint)
			threat.loses_primary_key |= is_primary_key(relid, command->name);
		else if (command->subtype == AT_AlterColumnType && attnum > 0)
			note_new_type(&threat, attnum, castNode(ColumnDef, command->def));
		else if (command->subtype == AT_DropColumn && attnum > 0)
			note_cascade(&threat, list_make1(address_make(RelationRelationId, relid, attnum)));
	}
	return threat;
}

static void
resolve_for_alter(AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	foreach (cell, statement->relation->inh ? with_subtables(relid) : list_make1_oid(relid))
	{
		Threat threat = threat_of_alter(statement, lfirst_oid(cell));

		if (!has_conflict(&threat))
			continue;

		/* The lookup checks the user's rights.  The table may have changed while we waited. */
		catalog_write_begin("ALTER TABLE");
		if (AlterTableLookupRelation(statement, AccessExclusiveLock) != relid)
		{
			resolve_for_alter(statement);
			return;
		}
		threat = threat_of_alter(statement, lfirst_oid(cell));
		if (has_conflict(&threat))
			resolve(&threat);
	}
}

/* DROP ... CASCADE, which takes a column with its type, its collation or what generates it */

static Threat
threat_of_drop(Oid relid, List *dropped)
{
	Threat threat = {relid};

	if (!column_goes_with(relid, 0, dropped))
		note_cascade(&threat, dropped);
	return threat;
}

/* As the statement itself will, but before any rows move on its behalf. */
static void
check_right_to_drop(const DropStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->objects)
	{
		Relation unused;
		ObjectAddress object = get_object_address(statement->removeType, lfirst(cell), &unused,
												  AccessShareLock, statement->missing_ok);
		Oid schema = OidIsValid(object.objectId) ? get_object_namespace(&object) : InvalidOid;

		if (OidIsValid(object.objectId) &&
			!(OidIsValid(schema) && owns_schema(schema, GetUserId())))
			check_object_ownership(GetUserId(), statement->removeType, object, lfirst(cell), NULL);
	}
}

/* "statement" is NULL if the user's right to drop them is known. */
static void
resolve_for_cascade(List *dropped, const DropStmt *statement)
{
	ListCell *cell;

	/* Only shared objects matter, and for those the caller holds the DDL lock. */
	foreach (cell, dropped)
		if (!whole_is_shared(object_whole(lfirst(cell))))
			dropped = foreach_delete_current(dropped, cell);
	foreach (cell, dropped != NIL ? table_rows_all() : NIL)
	{
		const TableRow *row = lfirst(cell);
		Threat threat = row->is_directory ? (Threat){0} : threat_of_drop(row->relid, dropped);

		if (!has_conflict(&threat))
			continue;
		catalog_write_begin("DROP");
		if (statement != NULL)
			check_right_to_drop(statement);
		resolve(&threat);
	}
}

static void
resolve_for_drop(DropStmt *statement)
{
	ObjectType type = statement->removeType;

	if (statement->behavior == DROP_CASCADE &&
		(type == OBJECT_TYPE || type == OBJECT_DOMAIN || type == OBJECT_COLLATION ||
		 type == OBJECT_SCHEMA || type == OBJECT_EXTENSION || type == OBJECT_FUNCTION ||
		 type == OBJECT_ROUTINE || type == OBJECT_OPERATOR))
		resolve_for_cascade(statement_subjects((Node *) statement)->objects, statement);
}

static List *
objects_owned_by(Oid role)
{
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, dependencies_on_role(role))
	{
		Form_pg_shdepend tie = lfirst(cell);

		if (tie->deptype == SHARED_DEPENDENCY_OWNER && tie->dbid == MyDatabaseId)
			objects = lappend(objects, object_make(tie->classid, tie->objid));
	}
	return objects;
}

static void
resolve_for_drop_owned(const DropOwnedStmt *statement)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach (cell, statement->behavior == DROP_CASCADE ? roleSpecsToIds(statement->roles) : NIL)
	{
		/* PostgreSQL is about to refuse the statement. */
		if (!has_privs_of_role(GetUserId(), lfirst_oid(cell)))
			return;
		dropped = list_concat(dropped, objects_owned_by(lfirst_oid(cell)));
	}
	resolve_for_cascade(dropped, NULL);
}

void
resolve_layout_conflicts(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
		resolve_for_alter((AlterTableStmt *) statement);
	else if (IsA(statement, DropStmt))
		resolve_for_drop((DropStmt *) statement);
	else if (IsA(statement, DropOwnedStmt))
		resolve_for_drop_owned((DropOwnedStmt *) statement);
}
