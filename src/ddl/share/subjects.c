/*
 * subjects.c
 *	  Which objects a utility statement is about, and how it reaches other nodes.
 *
 * A missing object is left for the statement itself to report.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"

static List *
add_relation(List *objects, const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	return OidIsValid(relid) ? object_append_unique(objects, object_make(RelationRelationId, relid))
							 : objects;
}

static List *
add_relations(List *objects, List *names)
{
	ListCell *cell;

	foreach (cell, names)
		objects = add_relation(objects, lfirst(cell));
	return objects;
}

static List *
add_role(List *objects, const RoleSpec *spec)
{
	Oid role =
		spec && spec->roletype != ROLESPEC_PUBLIC ? get_rolespec_oid(spec, true) : InvalidOid;

	return OidIsValid(role) ? object_append_unique(objects, object_make(AuthIdRelationId, role))
							: objects;
}

static List *
add_roles(List *objects, List *specs)
{
	ListCell *cell;

	foreach (cell, specs)
		objects = add_role(objects, lfirst(cell));
	return objects;
}

static List *
add_by_lookup(List *objects, ObjectType type, Node *name)
{
	Relation rel = NULL;
	ObjectAddress found = get_object_address(type, name, &rel, AccessShareLock, true);

	if (rel)
		relation_close(rel, AccessShareLock);
	if (!OidIsValid(found.objectId))
		return objects;
	if (IsSharedRelation(found.classId))
		UnlockSharedObject(found.classId, found.objectId, 0, AccessShareLock);
	else if (found.classId != RelationRelationId)
		UnlockDatabaseObject(found.classId, found.objectId, 0, AccessShareLock);
	return object_append_unique(objects, &found);
}

static List *
add_object(List *objects, ObjectType type, void *name)
{
	if (IsA(name, RangeVar))
		return add_relation(objects, name);

	switch (type)
	{
		case OBJECT_INDEX:
		case OBJECT_MATVIEW:
		case OBJECT_SEQUENCE:
		case OBJECT_TABLE:
		case OBJECT_VIEW:
			return add_relation(objects, makeRangeVarFromNameList(name));
		case OBJECT_DOMAIN:
		case OBJECT_TYPE:
			return add_by_lookup(objects, OBJECT_TYPE,
								 IsA(name, List) ? (Node *) makeTypeNameFromNameList(name) : name);
		case OBJECT_EXTENSION:
			/* Each node installs and updates this one by itself. */
			if (strcmp(strVal(name), EXTENSION_NAME) == 0)
				return objects;
			return add_by_lookup(objects, type, name);
		case OBJECT_AGGREGATE:
		case OBJECT_CAST:
		case OBJECT_COLLATION:
		case OBJECT_COLUMN:
		case OBJECT_DATABASE:
		case OBJECT_DOMCONSTRAINT:
		case OBJECT_FUNCTION:
		case OBJECT_LANGUAGE:
		case OBJECT_OPCLASS:
		case OBJECT_OPERATOR:
		case OBJECT_OPFAMILY:
		case OBJECT_POLICY:
		case OBJECT_PROCEDURE:
		case OBJECT_ROLE:
		case OBJECT_ROUTINE:
		case OBJECT_RULE:
		case OBJECT_SCHEMA:
		case OBJECT_STATISTIC_EXT:
		case OBJECT_TABCONSTRAINT:
		case OBJECT_TRIGGER:
		case OBJECT_TSCONFIGURATION:
		case OBJECT_TSDICTIONARY:
			return add_by_lookup(objects, type, name);
		default:
			return objects;
	}
}

static List *
add_objects(List *objects, ObjectType type, List *names)
{
	ListCell *cell;

	foreach (cell, names)
		objects = add_object(objects, type, lfirst(cell));
	return objects;
}

static Subjects *
subjects_make(Propagation propagation, List *objects)
{
	Subjects *subjects = palloc0(sizeof(Subjects));

	subjects->propagation = propagation;
	subjects->objects = objects;
	return subjects;
}

static Subjects *
alters_relation(const RangeVar *name)
{
	return subjects_make(PROPAGATE_TEXT, add_relation(NIL, name));
}

static Subjects *
alters(ObjectType type, void *name)
{
	return subjects_make(PROPAGATE_TEXT, add_object(NIL, type, name));
}

/* For a statement that names several roles, all of which travel if one does. */
static Subjects *
alters_roles(List *roles)
{
	Subjects *subjects = subjects_make(PROPAGATE_TEXT, roles);

	subjects->mentioned = roles;
	return subjects;
}

static Subjects *
creates(bool replaces, bool looks_local)
{
	Subjects *subjects = subjects_make(PROPAGATE_NEW_OBJECTS, NIL);

	subjects->replaces = replaces;
	subjects->looks_local = looks_local;
	return subjects;
}

static bool
names_local_relation(Node *node, void *context)
{
	List *found;

	if (node == NULL)
		return false;
	if (!IsA(node, RangeVar))
		return raw_expression_tree_walker(node, names_local_relation, context);
	found = add_relation(NIL, (RangeVar *) node);
	return found != NIL && !whole_is_shared(object_whole(linitial(found)));
}

static bool
reads_local_relation(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			!whole_is_shared(object_whole(object_make(RelationRelationId, entry->relid))))
			return true;
	}
	return false;
}

static bool
is_temporary_schema(const char *name)
{
	return name != NULL && strcmp(name, "pg_temp") == 0;
}

static bool
is_temporary(const RangeVar *name)
{
	return name->relpersistence == RELPERSISTENCE_TEMP || is_temporary_schema(name->schemaname);
}

static Subjects *
rename_subjects(RenameStmt *stmt)
{
	if (stmt->relation)
		return alters_relation(stmt->relation);
	if (stmt->renameType == OBJECT_ROLE || stmt->renameType == OBJECT_SCHEMA)
		return alters(stmt->renameType, makeString(stmt->subname));
	if (stmt->renameType == OBJECT_DOMCONSTRAINT)
		return alters(OBJECT_DOMAIN, stmt->object);
	return stmt->object ? alters(stmt->renameType, stmt->object) : NULL;
}

static Subjects *
grant_subjects(GrantStmt *stmt)
{
	Subjects *subjects;

	if (stmt->targtype == ACL_TARGET_OBJECT && stmt->objtype != OBJECT_PARAMETER_ACL)
		return subjects_make(PROPAGATE_PRIVILEGES, add_objects(NIL, stmt->objtype, stmt->objects));

	subjects = subjects_make(PROPAGATE_TEXT, NIL);
	subjects->always = stmt->objtype == OBJECT_PARAMETER_ACL;
	if (stmt->targtype == ACL_TARGET_ALL_IN_SCHEMA)
		subjects->objects = add_objects(NIL, OBJECT_SCHEMA, stmt->objects);
	subjects->mentioned = add_roles(list_copy(subjects->objects), stmt->grantees);
	return subjects;
}

static Subjects *
grant_role_subjects(GrantRoleStmt *stmt)
{
	List *roles = add_role(add_roles(NIL, stmt->grantee_roles), stmt->grantor);
	ListCell *cell;

	foreach (cell, stmt->granted_roles)
		if (lfirst_node(AccessPriv, cell)->priv_name)
			roles = add_object(roles, OBJECT_ROLE,
							   makeString(lfirst_node(AccessPriv, cell)->priv_name));
	return alters_roles(roles);
}

static Subjects *
default_privileges_subjects(AlterDefaultPrivilegesStmt *stmt)
{
	Subjects *subjects = subjects_make(PROPAGATE_TEXT, NIL);
	List *mentioned = list_make1(object_make(AuthIdRelationId, GetUserId()));
	ListCell *cell;

	foreach (cell, stmt->options)
	{
		DefElem *option = lfirst(cell);

		mentioned = strcmp(option->defname, "schemas") == 0
						? add_objects(mentioned, OBJECT_SCHEMA, (List *) option->arg)
						: add_roles(mentioned, (List *) option->arg);
	}
	subjects->mentioned = add_roles(mentioned, stmt->action->grantees);
	subjects->always = true;
	return subjects;
}

/* Settings for another database are none of this cluster's business. */
static Subjects *
role_setting_subjects(AlterRoleSetStmt *stmt)
{
	List *database =
		stmt->database ? add_object(NIL, OBJECT_DATABASE, makeString(stmt->database)) : NIL;
	Subjects *subjects = subjects_make(PROPAGATE_TEXT, add_role(NIL, stmt->role));

	if (stmt->database && (database == NIL || !whole_is_shared(linitial(database))))
		return NULL;
	subjects->always = stmt->role == NULL;
	return subjects;
}

static Subjects *
creation_subjects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_ViewStmt:
		{
			ViewStmt *stmt = (ViewStmt *) node;

			return creates(stmt->replace,
						   is_temporary(stmt->view) || names_local_relation(stmt->query, NULL));
		}
		case T_CreateTableAsStmt:
		{
			CreateTableAsStmt *stmt = (CreateTableAsStmt *) node;

			return stmt->objtype == OBJECT_MATVIEW
					   ? creates(false, reads_local_relation(castNode(Query, stmt->query)))
					   : NULL;
		}
		case T_CreateFunctionStmt:
		{
			CreateFunctionStmt *stmt = (CreateFunctionStmt *) node;

			return creates(stmt->replace, is_temporary_schema(strVal(linitial(stmt->funcname))));
		}
		case T_CreateSeqStmt:
			return creates(false, is_temporary(((CreateSeqStmt *) node)->sequence));
		case T_DefineStmt:
			return creates(((DefineStmt *) node)->replace, false);
		case T_CompositeTypeStmt:
		case T_CreateCastStmt:
		case T_CreateDomainStmt:
		case T_CreateEnumStmt:
		case T_CreateExtensionStmt:
		case T_CreateOpClassStmt:
		case T_CreateOpFamilyStmt:
		case T_CreateRangeStmt:
		case T_CreateRoleStmt:
		case T_CreateSchemaStmt:
			return creates(false, false);
		default:
			return NULL;
	}
}

/* Catalogs, leaves and the tables of extensions hold each node's own rows. */
static Subjects *
lock_subjects(LockStmt *stmt)
{
	List *relations = add_relations(NIL, stmt->relations);
	ListCell *cell;

	/* A weaker lock conflicts only with those that are taken on every node. */
	if (stmt->mode <= RowExclusiveLock)
		return NULL;
	foreach (cell, relations)
	{
		ObjectAddress *relation = lfirst(cell);

		if (object_relkind(relation) != RELKIND_VIEW &&
			!relation_is_distributed(relation->objectId))
			relations = foreach_delete_current(relations, cell);
	}
	return subjects_make(PROPAGATE_LOCK, relations);
}

/* A local table that is to inherit from a distributed one is distributed first. */
static Subjects *
alter_table_subjects(AlterTableStmt *stmt)
{
	Subjects *subjects = alters_relation(stmt->relation);
	Oid relid = RangeVarGetRelid(stmt->relation, NoLock, true);
	ListCell *cell;

	foreach (cell, OidIsValid(relid) ? stmt->cmds : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddColumn)
			subjects->gets_column = relid;
		if (command->subtype == AT_AddInherit && get_rel_persistence(relid) != RELPERSISTENCE_TEMP)
			subjects->objects = add_relation(subjects->objects, castNode(RangeVar, command->def));
	}
	return subjects;
}

static Subjects *
relation_subjects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_AlterTableStmt:
			return alter_table_subjects((AlterTableStmt *) node);
		case T_AlterSeqStmt:
			return alters_relation(((AlterSeqStmt *) node)->sequence);
		case T_AlterPolicyStmt:
			return alters_relation(((AlterPolicyStmt *) node)->table);
		case T_CreatePolicyStmt:
			return alters_relation(((CreatePolicyStmt *) node)->table);
		case T_CreateTrigStmt:
			return alters_relation(((CreateTrigStmt *) node)->relation);
		case T_IndexStmt:
			return alters_relation(((IndexStmt *) node)->relation);
		case T_RuleStmt:
			return alters_relation(((RuleStmt *) node)->relation);
		case T_CreateStatsStmt:
		{
			Node *from = linitial(((CreateStatsStmt *) node)->relations);

			return IsA(from, RangeVar) ? alters_relation((RangeVar *) from) : NULL;
		}
		case T_TruncateStmt:
		{
			TruncateStmt *stmt = (TruncateStmt *) node;

			return subjects_make(stmt->restart_seqs ? PROPAGATE_RESTART : PROPAGATE_NOTHING,
								 add_relations(NIL, stmt->relations));
		}
		case T_RefreshMatViewStmt:
			return subjects_make(PROPAGATE_ROWS,
								 add_relation(NIL, ((RefreshMatViewStmt *) node)->relation));
		case T_LockStmt:
			return lock_subjects((LockStmt *) node);
		default:
			return NULL;
	}
}

static Subjects *
role_subjects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_AlterRoleStmt:
			return subjects_make(PROPAGATE_TEXT, add_role(NIL, ((AlterRoleStmt *) node)->role));
		case T_AlterRoleSetStmt:
			return role_setting_subjects((AlterRoleSetStmt *) node);
		case T_DropRoleStmt:
			return subjects_make(PROPAGATE_DROP, add_roles(NIL, ((DropRoleStmt *) node)->roles));
		case T_DropOwnedStmt:
			return alters_roles(add_roles(NIL, ((DropOwnedStmt *) node)->roles));
		case T_ReassignOwnedStmt:
			return alters_roles(add_role(add_roles(NIL, ((ReassignOwnedStmt *) node)->roles),
										 ((ReassignOwnedStmt *) node)->newrole));
		case T_GrantStmt:
			return grant_subjects((GrantStmt *) node);
		case T_GrantRoleStmt:
			return grant_role_subjects((GrantRoleStmt *) node);
		case T_AlterDefaultPrivilegesStmt:
			return default_privileges_subjects((AlterDefaultPrivilegesStmt *) node);
		default:
			return NULL;
	}
}

/* Statements that take objects of many kinds. */
static Subjects *
generic_subjects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_DropStmt:
		{
			DropStmt *stmt = (DropStmt *) node;

			return subjects_make(PROPAGATE_DROP, add_objects(NIL, stmt->removeType, stmt->objects));
		}
		case T_RenameStmt:
			return rename_subjects((RenameStmt *) node);
		case T_AlterObjectSchemaStmt:
		{
			AlterObjectSchemaStmt *stmt = (AlterObjectSchemaStmt *) node;

			return alters(stmt->objectType,
						  stmt->relation ? (Node *) stmt->relation : stmt->object);
		}
		case T_AlterObjectDependsStmt:
		{
			AlterObjectDependsStmt *stmt = (AlterObjectDependsStmt *) node;

			return alters(stmt->objectType,
						  stmt->relation ? (Node *) stmt->relation : stmt->object);
		}
		case T_AlterOwnerStmt:
			return alters(((AlterOwnerStmt *) node)->objectType, ((AlterOwnerStmt *) node)->object);
		case T_CommentStmt:
		{
			CommentStmt *stmt = (CommentStmt *) node;

			return stmt->objtype == OBJECT_DATABASE ? NULL : alters(stmt->objtype, stmt->object);
		}
		default:
			return NULL;
	}
}

static Subjects *
alteration_subjects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_AlterCollationStmt:
			return alters(OBJECT_COLLATION, ((AlterCollationStmt *) node)->collname);
		case T_AlterDatabaseSetStmt:
			return alters(OBJECT_DATABASE, makeString(((AlterDatabaseSetStmt *) node)->dbname));
		case T_AlterDomainStmt:
			return alters(OBJECT_DOMAIN, ((AlterDomainStmt *) node)->typeName);
		case T_AlterEnumStmt:
			return alters(OBJECT_TYPE, ((AlterEnumStmt *) node)->typeName);
		case T_AlterExtensionStmt:
			return alters(OBJECT_EXTENSION, makeString(((AlterExtensionStmt *) node)->extname));
		case T_AlterExtensionContentsStmt:
		{
			AlterExtensionContentsStmt *stmt = (AlterExtensionContentsStmt *) node;
			Subjects *subjects = alters(OBJECT_EXTENSION, makeString(stmt->extname));

			subjects->mentioned = add_object(NIL, stmt->objtype, stmt->object);
			return subjects;
		}
		case T_AlterFunctionStmt:
			return alters(((AlterFunctionStmt *) node)->objtype,
						  ((AlterFunctionStmt *) node)->func);
		case T_AlterOperatorStmt:
			return alters(OBJECT_OPERATOR, ((AlterOperatorStmt *) node)->opername);
		case T_AlterOpFamilyStmt:
		{
			AlterOpFamilyStmt *stmt = (AlterOpFamilyStmt *) node;

			return alters(OBJECT_OPFAMILY,
						  lcons(makeString(stmt->amname), list_copy(stmt->opfamilyname)));
		}
		case T_AlterStatsStmt:
			return alters(OBJECT_STATISTIC_EXT, ((AlterStatsStmt *) node)->defnames);
		case T_AlterTSConfigurationStmt:
			return alters(OBJECT_TSCONFIGURATION, ((AlterTSConfigurationStmt *) node)->cfgname);
		case T_AlterTSDictionaryStmt:
			return alters(OBJECT_TSDICTIONARY, ((AlterTSDictionaryStmt *) node)->dictname);
		case T_AlterTypeStmt:
			return alters(OBJECT_TYPE, ((AlterTypeStmt *) node)->typeName);
		default:
			return NULL;
	}
}

Subjects *
statement_subjects(Node *statement)
{
	Subjects *(*const families[])(Node *) = {creation_subjects, relation_subjects, role_subjects,
											 generic_subjects, alteration_subjects};

	for (int i = 0; i < lengthof(families); i++)
	{
		Subjects *subjects = families[i](statement_explained(statement));

		if (subjects)
			return subjects;
	}
	return subjects_make(PROPAGATE_NOTHING, NIL);
}
