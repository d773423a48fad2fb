/*
 * renew_alter.c
 *	  Changes an object in place to what a definition says.
 *
 * That is worth doing where rows may depend on the object.  What is wanted is read from
 * the parsed statement that would create it.  The outcome counts only if the object's own
 * definition then is the wanted one, so nothing here need cover every case.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/util/subtransaction.h"
#include "ddl/renew/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/statement/statement.h"

#define DROPPED_COLUMN_PREFIX "........pg.dropped."

typedef struct Alteration
{
	const ObjectAddress *whole;
	const Definition *definition;
	Kinship kinship;
	List *labels_by_age;
} Alteration;

static const char *
first_sql(const Definition *definition)
{
	return ((Step *) linitial(definition->steps))->sql;
}

static Node *
first_statement(const Definition *definition)
{
	return replay_parse(first_sql(definition))->utilityStmt;
}

static bool
has_step(const Definition *definition, const Step *step)
{
	ListCell *cell;

	foreach (cell, definition->steps)
		if (strcmp(((Step *) lfirst(cell))->sql, step->sql) == 0)
			return true;
	return false;
}

/* Columns, which are known by their numbers */

/* The relation that has a table's or composite type's columns, or InvalidOid. */
static Oid
columns_relation(const ObjectAddress *whole)
{
	if (whole->classId == TypeRelationId)
		return get_typ_typrelid(whole->objectId);
	return object_is_table(whole) ? whole->objectId : InvalidOid;
}

static List *
wanted_columns(Node *statement)
{
	if (IsA(statement, CompositeTypeStmt))
		return ((CompositeTypeStmt *) statement)->coldeflist;
	return IsA(statement, CreateStmt) ? ((CreateStmt *) statement)->tableElts : NIL;
}

static bool
is_dropped(const char *column)
{
	return strncmp(column, DROPPED_COLUMN_PREFIX, strlen(DROPPED_COLUMN_PREFIX)) == 0;
}

static const char *
column_keyword(const ObjectAddress *whole)
{
	return whole->classId == TypeRelationId ? "ATTRIBUTE" : "COLUMN";
}

static void
rename_column(const ObjectAddress *whole, AttrNumber attnum, const char *name)
{
	build_sql(psprintf("ALTER %s RENAME %s %s TO %s", object_reference(whole),
					   column_keyword(whole),
					   quote_identifier(get_attname(columns_relation(whole), attnum, false)),
					   quote_identifier(name)),
			  NULL);
}

void
alter_column_names(const ObjectAddress *whole, const Definition *definition)
{
	Oid relid = columns_relation(whole);
	ListCell *cell;

	foreach (cell, OidIsValid(relid) ? wanted_columns(first_statement(definition)) : NIL)
	{
		const char *name = lfirst_node(ColumnDef, cell)->colname;
		AttrNumber attnum = foreach_current_index(cell) + 1;
		AttrNumber holder = get_attnum(relid, name);
		const char *old_name = get_attname(relid, attnum, true);

		if (is_dropped(name) || holder == attnum)
			continue;
		if (holder != InvalidAttrNumber)
			rename_column(whole, holder, psprintf("former column %d", holder));
		if (old_name != NULL && !is_dropped(old_name))
			rename_column(whole, attnum, name);
	}
}

static Oid
storage_of(Oid relid)
{
	Relation rel = relation_open(relid, AccessExclusiveLock);
	Oid file = rel->rd_rel->relfilenode;

	relation_close(rel, NoLock);
	return file;
}

static void
add_column(const Alteration *alteration, ColumnDef *column)
{
	Oid relid = columns_relation(alteration->whole);
	AlterTableStmt *statement = makeNode(AlterTableStmt);
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = AT_AddColumn;
	command->def = (Node *) column;
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
	statement->objtype = alteration->whole->classId == TypeRelationId ? OBJECT_TYPE : OBJECT_TABLE;
	statement->cmds = list_make1(command);
	build_tree((Node *) statement, first_sql(alteration->definition), alteration->definition);
}

/* Fails if a column has to be filled, since rewriting a shell does nothing for its leaves. */
static bool
alter_columns(const Alteration *alteration, List *columns)
{
	const ObjectAddress *whole = alteration->whole;
	Oid relid = columns_relation(whole);
	Oid storage = storage_of(relid);
	ListCell *cell;

	foreach (cell, columns)
	{
		ColumnDef *column = lfirst_node(ColumnDef, cell);
		AttrNumber attnum = foreach_current_index(cell) + 1;
		bool unwanted = is_dropped(column->colname);
		const char *name;

		if (get_attname(relid, attnum, true) == NULL)
			add_column(alteration, column);
		name = get_attname(relid, attnum, false);
		if (unwanted && get_attnum(relid, name) != InvalidAttrNumber)
			build_sql(psprintf("ALTER %s DROP %s %s", object_reference(whole),
							   column_keyword(whole), quote_identifier(name)),
					  NULL);
	}
	return storage_of(relid) == storage;
}

/* Enums */

static int
count_absent(List *labels, int from, List *others)
{
	int count = 0;

	while (from + count < list_length(labels) &&
		   !list_member(others, list_nth(labels, from + count)))
		count++;
	return count;
}

/*
 * What each old label is called now, or NIL if that is not clear.  An enum never loses a
 * label or changes their order, so one that is gone has the new name in its place.
 */
static List *
follow_labels(List *old, List *wanted, Kinship kinship)
{
	List *names = NIL;
	int next = 0;

	if (kinship == KIN_SAME && list_length(old) == list_length(wanted))
		return wanted;
	for (int i = 0; i < list_length(old); i++)
	{
		int gone = count_absent(old, i, wanted);
		int added = count_absent(wanted, next, old);

		if (gone > 0 && (kinship != KIN_SAME || gone != added))
			return NIL;
		next += gone > 0 ? 0 : added;
		if (next == list_length(wanted) ||
			(gone == 0 && !equal(list_nth(old, i), list_nth(wanted, next))))
			return NIL;
		names = lappend(names, list_nth(wanted, next++));
	}
	return names;
}

/*
 * Names alone do not tell a label from one that was added after it was renamed.  But those
 * that this node has must be the oldest of the other node's.
 */
static bool
are_oldest(List *names, List *labels_by_age)
{
	for (int i = 0; i < list_length(names); i++)
		if (!list_member(names, list_nth(labels_by_age, i)))
			return false;
	return true;
}

static void
rename_label(Oid type, const char *from, const char *to)
{
	RenameEnumLabel(type, from, to);
	CommandCounterIncrement();
}

static bool
alter_enum(const Alteration *alteration, List *wanted)
{
	Oid type = alteration->whole->objectId;
	List *old = castNode(CreateEnumStmt, first_statement(bare_definition(alteration->whole)))->vals;
	List *names = follow_labels(old, wanted, alteration->kinship);
	const char *previous = NULL;
	ListCell *cell;

	if (list_length(names) != list_length(old) ||
		(alteration->kinship != KIN_OTHER && !are_oldest(names, alteration->labels_by_age)))
		return false;
	if (!equal(names, old))
		renew_tables_relabeled(type);

	/* In two rounds, since labels may have changed places. */
	for (int i = 0; i < list_length(old); i++)
		if (!equal(list_nth(old, i), list_nth(names, i)))
			rename_label(type, strVal(list_nth(old, i)), psprintf("former label %d", i));
	for (int i = 0; i < list_length(old); i++)
		if (!equal(list_nth(old, i), list_nth(names, i)))
			rename_label(type, psprintf("former label %d", i), strVal(list_nth(names, i)));

	foreach (cell, wanted)
	{
		const char *neighbor = previous || names == NIL ? previous : strVal(linitial(names));

		if (!list_member(names, lfirst(cell)))
			AddEnumLabel(type, strVal(lfirst(cell)), neighbor, previous != NULL, false);
		CommandCounterIncrement();
		previous = strVal(lfirst(cell));
	}

	/*
	 * PostgreSQL forbids using new labels, lest a rollback leave them in an index.  Here
	 * they get only into storage that this transaction has made.
	 */
	AtEOXact_Enum();
	return true;
}

/* Other kinds */

static void
alter_domain(const Alteration *alteration, const CreateDomainStmt *wanted)
{
	AlterDomainStmt *statement = makeNode(AlterDomainStmt);
	bool not_null = false;
	ListCell *cell;

	statement->subtype = 'T';
	statement->typeName = wanted->domainname;
	foreach (cell, wanted->constraints)
	{
		const Constraint *constraint = lfirst(cell);

		not_null |= constraint->contype == CONSTR_NOTNULL;
		if (constraint->contype == CONSTR_DEFAULT)
			statement->def = constraint->raw_expr;
	}
	build_tree((Node *) statement, first_sql(alteration->definition), alteration->definition);

	/* Where NOT NULL is a part, it is never in the statement. */
	if (creation_hash(bare_definition(alteration->whole)) != creation_hash(alteration->definition))
		build_sql(psprintf("ALTER DOMAIN %s %s NOT NULL", object_identity(alteration->whole),
						   not_null ? "SET" : "DROP"),
				  alteration->definition);
}

static bool
create_part(void *definition)
{
	build_steps(&(Build){0}, definition, STAGE_CREATE);
	return true;
}

/* PostgreSQL declines to check a domain that is used inside other types, or by some functions. */
void
alter_domain_add_constraint(const Definition *definition)
{
	ErrorData *error = subtransaction_run(create_part, unconstify(Definition *, definition));

	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	build_sql(psprintf("%s NOT VALID", first_sql(definition)), definition);
	catalog_write_with(NODE_SET(cluster_get()->self),
					   "UPDATE pg_constraint SET convalidated = true WHERE oid = $1::oid",
					   int_argument(object_by_reference(definition->reference)->objectId));
	build_steps(&(Build){0}, definition, STAGE_ALTER);
}

/* Its tables may hold this node's own rows, so a failure is not left to DROP EXTENSION. */
static void
alter_extension(const Definition *definition)
{
	ListCell *cell;

	foreach (cell, castNode(CreateExtensionStmt, first_statement(definition))->options)
	{
		DefElem *option = lfirst(cell);
		const char *value = defGetString(option);
		const ObjectAddress *extension = object_by_reference(definition->reference);
		List *own =
			castNode(CreateExtensionStmt, first_statement(bare_definition(extension)))->options;

		if (strcmp(defGetString(list_nth(own, foreach_current_index(cell))), value) == 0)
			continue;
		if (strcmp(option->defname, "schema") == 0)
			build_sql(
				psprintf("ALTER %s SET SCHEMA %s", definition->reference, quote_identifier(value)),
				NULL);
		else
			build_sql(
				psprintf("ALTER %s UPDATE TO %s", definition->reference, quote_literal_cstr(value)),
				definition);
	}
}

static bool
alter_first_statement(const Alteration *alteration)
{
	Node *statement = first_statement(alteration->definition);
	const ObjectAddress *whole = alteration->whole;
	char type_kind = whole->classId == TypeRelationId ? get_typtype(whole->objectId) : '\0';

	if (IsA(statement, CreateStmt) ||
		(IsA(statement, CompositeTypeStmt) && type_kind == TYPTYPE_COMPOSITE))
		return alteration->kinship != KIN_OTHER &&
			   alter_columns(alteration, wanted_columns(statement));
	if (IsA(statement, CreateEnumStmt) && type_kind == TYPTYPE_ENUM)
		return alter_enum(alteration, ((CreateEnumStmt *) statement)->vals);
	if (IsA(statement, CreateDomainStmt) && type_kind == TYPTYPE_DOMAIN)
		alter_domain(alteration, (CreateDomainStmt *) statement);
	else if (IsA(statement, CreateExtensionStmt))
		alter_extension(alteration->definition);
	else if (IsA(statement, CreateFunctionStmt) || IsA(statement, ViewStmt) ||
			 (IsA(statement, DefineStmt) && ((DefineStmt *) statement)->replace))
		build_sql(first_sql(alteration->definition), alteration->definition);
	return true;
}

static bool
alter_whole(void *arg)
{
	const Alteration *alteration = arg;
	const Definition *definition = alteration->definition;
	const Definition *own;
	ListCell *cell;

	if (!alter_first_statement(alteration))
		return false;
	own = bare_definition(alteration->whole);
	for_each_from (cell, definition->steps, 1)
	{
		const Step *step = lfirst(cell);

		if (step->stage == STAGE_CREATE && !has_step(own, step))
			build_sql(step->sql, definition);
	}
	return creation_hash(bare_definition(alteration->whole)) == creation_hash(definition);
}

bool
alter_to_match(const ObjectAddress *whole, const Definition *definition, Kinship kinship,
			   List *labels_by_age)
{
	Alteration alteration = {whole, definition, kinship, labels_by_age};

	if (whole->classId == ExtensionRelationId && kinship != KIN_OTHER)
		return alter_whole(&alteration);
	return attempt(alter_whole, &alteration);
}

/* Attributes */

static bool
role_is_shared(const char *name)
{
	return whole_is_shared(object_make(AuthIdRelationId, get_role_oid(name, false)));
}

static void
revoke_membership(const GrantRoleStmt *grant)
{
	const char *role = linitial_node(AccessPriv, grant->granted_roles)->priv_name;
	const char *member = linitial_node(RoleSpec, grant->grantee_roles)->rolename;

	/* A local role's memberships are this node's own affair. */
	if (role_is_shared(role) && role_is_shared(member))
		build_sql(psprintf("REVOKE %s FROM %s%s%s CASCADE", quote_identifier(role),
						   quote_identifier(member), grant->grantor ? " GRANTED BY " : "",
						   grant->grantor ? quote_identifier(grant->grantor->rolename) : ""),
				  NULL);
}

/* Undoes a step of a role's or the database's definition, unless the wanted steps overrule it. */
static void
undo_step(const Step *step)
{
	Node *statement = replay_parse(step->sql)->utilityStmt;

	if (IsA(statement, GrantRoleStmt))
		revoke_membership((GrantRoleStmt *) statement);
	else if (IsA(statement, AlterRoleSetStmt) || IsA(statement, AlterDatabaseSetStmt))
	{
		VariableSetStmt *set = IsA(statement, AlterRoleSetStmt)
								   ? ((AlterRoleSetStmt *) statement)->setstmt
								   : ((AlterDatabaseSetStmt *) statement)->setstmt;

		set->kind = VAR_RESET;
		set->args = NIL;
		build_tree(statement, step->sql, NULL);
	}
}

static void
clear_role(const ObjectAddress *role)
{
	/* No statement takes VALID UNTIL away. */
	catalog_write_with(NODE_SET(cluster_get()->self),
					   "UPDATE pg_authid SET rolvaliduntil = NULL WHERE oid = $1::oid",
					   int_argument(role->objectId));
	DeleteSharedComments(role->objectId, role->classId);
}

static void
clear_comments(const ObjectAddress *whole)
{
	if (whole->classId != ExtensionRelationId)
		DeleteComments(whole->objectId, whole->classId, 0);
	if (OidIsValid(columns_relation(whole)))
		DeleteComments(columns_relation(whole), RelationRelationId, 0);
}

void
alter_attributes(Build *build, const ObjectAddress *whole, const Definition *definition)
{
	const Definition *own = bare_definition(whole);
	bool is_role = whole->classId == AuthIdRelationId;
	ListCell *cell;

	/* Hashes of one password differ by their salt, so a change would not show. */
	if (is_role)
		build_sql(psprintf("ALTER%s", first_sql(definition) + strlen("CREATE")), NULL);
	if (definition_hash(own) == definition_hash(definition))
		return;

	foreach (cell, is_role || whole->classId == DatabaseRelationId ? own->steps : NIL)
		if (!has_step(definition, lfirst(cell)))
			undo_step(lfirst(cell));
	if (is_role)
		clear_role(whole);
	else
		clear_comments(whole);
	CommandCounterIncrement();
	build_steps(build, definition, STAGE_ALTER);
	privileges_set(whole, definition->privileges);
}
