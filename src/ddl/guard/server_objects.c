/*
 * server_objects.c
 *	  Refuses a change of a shared role or a member's database that would miss some nodes.
 *
 * Roles and databases belong to the server, so any of its databases can change them.  But
 * a statement is propagated only to the nodes of the cluster in whose database it runs.  So
 * every other member on this server is asked whether the change concerns it.  If so, the
 * change stands only if it reaches that cluster's servers anyway.
 *
 * A role may become shared while it is being changed elsewhere.  The changer locks it before
 * asking, and the sharer before reading its definition, each until its transaction ends.  So
 * either the answer is that the role is shared, or the definition has the change.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_parameter_acl.h"
#include "catalog/pg_shdepend.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "ddl/guard/internal.h"
#include "ddl/schema/schema.h"

/* Apart from PostgreSQL's own locks on the object, which have zero here. */
#define LOCK_DEFINITION 1

/* The lists are of OIDs.  Names are looked up beforehand, since the statement may change them. */
struct ServerChange
{
	List *databases;  /* it concerns these */
	List *roles;	  /* and a cluster that shares any of these, */
	List *revoked;	  /* if it also shares any of these, or there are none */
	Oid only_in;	  /* a role's setting concerns no other database than this, if valid */
	List *role_names; /* parallel to "roles" */
	List *propagated; /* those of "roles" that this database's cluster shares */
};

static bool check_shared_roles = true;

/* What the statement changes */

static void
add_role(ServerChange *change, Oid role, const char *name)
{
	if (!OidIsValid(role))
		return;
	change->roles = lappend_oid(change->roles, role);
	change->role_names = lappend(change->role_names, pstrdup(name));
	if (catalog_ready() && object_is_shared(AuthIdRelationId, role))
		change->propagated = lappend_oid(change->propagated, role);
}

static void
add_role_named(ServerChange *change, const char *name)
{
	add_role(change, get_role_oid(name, true), name);
}

/* PUBLIC and ALL include the first superuser, whom every cluster shares. */
static void
add_role_spec(ServerChange *change, const RoleSpec *spec)
{
	Oid role;

	if (spec == NULL || spec->roletype == ROLESPEC_PUBLIC)
		add_role(change, BOOTSTRAP_SUPERUSERID, spec ? "PUBLIC" : "ALL");
	else if (OidIsValid(role = get_rolespec_oid(spec, true)))
		add_role(change, role, GetUserNameFromId(role, false));
}

static void
add_role_specs(ServerChange *change, List *specs)
{
	ListCell *cell;

	foreach (cell, specs)
		add_role_spec(change, lfirst(cell));
}

static void
add_database(ServerChange *change, const char *name)
{
	change->databases = lappend_oid(change->databases, get_database_oid(name, true));
}

/*
 * Either end of a new membership may be the shared one, but a local role may join a
 * predefined one.  A membership that ends exists elsewhere only if both ends are shared.
 */
static void
add_group(ServerChange *change, Oid group, bool is_grant)
{
	const char *name = OidIsValid(group) ? GetUserNameFromId(group, false) : NULL;

	if (!is_grant)
		change->revoked = lappend_oid(change->revoked, group);
	else if (name != NULL && !IsReservedName(name))
		add_role(change, group, name);
}

static void
note_membership(ServerChange *change, const GrantRoleStmt *statement)
{
	ListCell *cell;

	add_role_specs(change, statement->grantee_roles);
	foreach (cell, statement->granted_roles)
	{
		const char *name = lfirst_node(AccessPriv, cell)->priv_name;

		add_group(change, name ? get_role_oid(name, true) : InvalidOid, statement->is_grant);
	}
}

static void
note_new_role(ServerChange *change, const CreateRoleStmt *statement)
{
	ListCell *cell;
	ListCell *group;

	foreach (cell, statement->options)
	{
		const DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "rolemembers") == 0 ||
			strcmp(option->defname, "adminmembers") == 0)
			add_role_specs(change, (List *) option->arg);
		else if (strcmp(option->defname, "addroleto") == 0)
			foreach (group, (List *) option->arg)
				add_group(change, get_rolespec_oid(lfirst(group), true), true);
	}
}

/* ALTER GROUP and ALTER ROLE ... USER are of this kind too. */
static void
note_altered_role(ServerChange *change, const AlterRoleStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->options)
	{
		const DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "rolemembers") != 0)
			add_role_spec(change, statement->role);
		else
		{
			add_role_specs(change, (List *) option->arg);
			add_group(change, get_rolespec_oid(statement->role, true), statement->action > 0);
		}
	}
}

static void
note_grant(ServerChange *change, const GrantStmt *statement)
{
	ListCell *cell;

	if (statement->objtype == OBJECT_PARAMETER_ACL)
		add_role_specs(change, statement->grantees);
	foreach (cell, statement->objtype == OBJECT_DATABASE ? statement->objects : NIL)
		add_database(change, strVal(lfirst(cell)));
}

/* REASSIGN OWNED hands over databases.  DROP OWNED revokes what belongs to the server. */
static void
note_owned(ServerChange *change, const RoleSpec *spec, SharedDependencyType type)
{
	ListCell *cell;

	foreach (cell, dependencies_on_role(get_rolespec_oid(spec, true)))
	{
		Form_pg_shdepend tie = lfirst(cell);

		if (tie->deptype != (char) type)
			continue;
		if (tie->classid == DatabaseRelationId)
			change->databases = lappend_oid(change->databases, tie->objid);
		else if (tie->classid == ParameterAclRelationId || tie->classid == AuthMemRelationId)
			add_role_spec(change, spec);
	}
}

static void
note_statement(ServerChange *change, Node *node)
{
	ListCell *cell;

	switch (nodeTag(node))
	{
		case T_CreateRoleStmt:
			note_new_role(change, (CreateRoleStmt *) node);
			break;
		case T_AlterRoleStmt:
			note_altered_role(change, (AlterRoleStmt *) node);
			break;
		case T_AlterRoleSetStmt:
			add_role_spec(change, ((AlterRoleSetStmt *) node)->role);
			if (((AlterRoleSetStmt *) node)->database)
				change->only_in = get_database_oid(((AlterRoleSetStmt *) node)->database, true);
			break;
		case T_DropRoleStmt:
			foreach (cell, ((DropRoleStmt *) node)->roles)
				if (lfirst_node(RoleSpec, cell)->roletype == ROLESPEC_CSTRING)
					add_role_spec(change, lfirst(cell));
			break;
		case T_RenameStmt:
			if (((RenameStmt *) node)->renameType == OBJECT_ROLE)
				add_role_named(change, ((RenameStmt *) node)->subname);
			break;
		case T_CommentStmt:
			if (((CommentStmt *) node)->objtype == OBJECT_ROLE)
				add_role_named(change, strVal(((CommentStmt *) node)->object));
			break;
		case T_GrantRoleStmt:
			note_membership(change, (GrantRoleStmt *) node);
			break;
		case T_GrantStmt:
			note_grant(change, (GrantStmt *) node);
			break;
		case T_DropOwnedStmt:
			foreach (cell, ((DropOwnedStmt *) node)->roles)
				note_owned(change, lfirst(cell), SHARED_DEPENDENCY_ACL);
			break;
		case T_ReassignOwnedStmt:
			foreach (cell, ((ReassignOwnedStmt *) node)->roles)
				note_owned(change, lfirst(cell), SHARED_DEPENDENCY_OWNER);
			break;
		case T_AlterDatabaseSetStmt:
			add_database(change, ((AlterDatabaseSetStmt *) node)->dbname);
			break;
		case T_AlterOwnerStmt:
			if (((AlterOwnerStmt *) node)->objectType == OBJECT_DATABASE)
				add_database(change, strVal(((AlterOwnerStmt *) node)->object));
			break;
		default:
			break;
	}
}

ServerChange *
server_change_note(Node *statement)
{
	ServerChange change = {0};

	if (check_shared_roles)
		note_statement(&change, statement);
	if (change.roles == NIL && change.databases == NIL)
		return NULL;
	return memcpy(palloc(sizeof(change)), &change, sizeof(change));
}

/* Whom it concerns */

static bool
admits_link_role(Acl *acl)
{
	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const char *name = GetUserNameFromId(ACL_DAT(acl)[i].ai_grantee, true);

		if (name != NULL && strncmp(name, LINK_ROLE_PREFIX, strlen(LINK_ROLE_PREFIX)) == 0)
			return true;
	}
	return false;
}

/* Asking takes a process.  A member has granted CONNECT to its link role, and cannot revoke it. */
static List *
other_databases_with_link_role(void)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, DatabaseOidIndexId, true, NULL, 0, NULL);
	List *databases = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Oid database = ((Form_pg_database) GETSTRUCT(row))->oid;
		bool isnull;
		Datum acl = heap_getattr(row, Anum_pg_database_datacl, RelationGetDescr(catalog), &isnull);

		if (database != MyDatabaseId && !isnull && admits_link_role(DatumGetAclP(acl)))
			databases = lappend_oid(databases, database);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return databases;
}

/* Whether this database's cluster is on every server of another. */
static bool
reaches_servers_of(const Membership *other)
{
	Membership own = membership_of(MyDatabaseId);

	for (int i = 0; i < other->npeers; i++)
	{
		bool found = false;

		for (int j = 0; own.is_member && j < own.npeers; j++)
			found |= own.peers[j] == other->peers[i];
		if (!found)
			return false;
	}
	return true;
}

static void
refuse(const char *kind, const char *name, Oid database, const Membership *member, bool in_both)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("this change of %s \"%s\" would not reach the other nodes of cluster \"%s\"",
				   kind, name, NameStr(member->cluster)),
			errdetail("Database \"%s\" is node \"%s\" of that cluster.",
					  get_database_name(database), NameStr(member->node)),
			in_both ? errhint("Both clusters have the role. Turn colocate.check_shared_roles off, "
							  "and repeat the statement until every server of both has the change.")
					: errhint("Run the statement in that database."));
}

static void
check_member(const ServerChange *change, Oid database)
{
	bool is_changed = list_member_oid(change->databases, database);
	Membership member;
	List *shared;
	ListCell *role;
	ListCell *name;
	bool applies = change->revoked == NIL;

	if (!is_changed &&
		(change->roles == NIL || (OidIsValid(change->only_in) && change->only_in != database)))
		return;
	member =
		membership_and_roles(database, list_concat_copy(change->roles, change->revoked), &shared);
	if (!member.is_member || member.npeers == 0)
		return;
	if (is_changed)
		refuse("database", get_database_name(database), database, &member, false);

	foreach (role, change->revoked)
		applies |= list_member_oid(shared, lfirst_oid(role));
	forboth (role, change->roles, name, change->role_names)
	{
		bool is_propagated = !OidIsValid(change->only_in) &&
							 list_member_oid(change->propagated, lfirst_oid(role)) &&
							 membership_of(MyDatabaseId).npeers > 0;

		if (applies && list_member_oid(shared, lfirst_oid(role)) &&
			!(is_propagated && reaches_servers_of(&member)))
			refuse("role", lfirst(name), database, &member, is_propagated);
	}
}

void
server_change_check(const ServerChange *change)
{
	ListCell *cell;

	if (change == NULL)
		return;
	foreach (cell, change->roles)
		LockSharedObject(AuthIdRelationId, lfirst_oid(cell), LOCK_DEFINITION, RowExclusiveLock);
	foreach (cell, change->databases)
		LockSharedObject(DatabaseRelationId, lfirst_oid(cell), LOCK_DEFINITION, RowExclusiveLock);
	foreach (cell, other_databases_with_link_role())
		check_member(change, lfirst_oid(cell));
}

void
server_object_hold(const ObjectAddress *object)
{
	if (object->classId == AuthIdRelationId || object->classId == DatabaseRelationId)
		LockSharedObject(object->classId, object->objectId, LOCK_DEFINITION, ShareLock);
}

void
server_objects_init(void)
{
	DefineCustomBoolVariable("colocate.check_shared_roles",
							 "Refuses a change of a shared role that would miss some nodes.",
							 "Turn it off to repeat such a change on each server.",
							 &check_shared_roles, true, PGC_SUSET, 0, NULL, NULL, NULL);
}
