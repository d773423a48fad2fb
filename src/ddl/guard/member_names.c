/*
 * member_names.c
 *	  Keeps what other nodes need to reach a member: its database and the link role, under
 *	  their names and open to logins.
 *
 * Both belong to the server, so the statements may come from any database, with
 * or without the extension.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "ddl/guard/internal.h"
#include "ddl/schema/schema.h"

static void
check_database(Oid database, const char *name)
{
	Membership membership = membership_of(database);

	if (membership.is_member)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot rename database \"%s\", which is node \"%s\" of cluster \"%s\"",
					   name, NameStr(membership.node), NameStr(membership.cluster)),
				errdetail("Its name is part of the address at which the nodes reach it."),
				errhint("Take it out with colocate.remove_node() first, or restore a dump into a "
						"database of the new name."));
}

/*
 * The first check comes before PostgreSQL's wait for the database's sessions,
 * during which the node's background work would stop.  One of those sessions
 * may yet join a cluster, so the second comes when there can be none.
 */
static void
rename_database(const UtilityCall *call, const char *name)
{
	Oid database = get_database_oid(name, true);

	if (OidIsValid(database) && owns_database(database, GetUserId()))
		check_database(database, name);
	utility_call_continue(call);

	/* The name may have changed hands while the statement waited. */
	CommandCounterIncrement();
	check_database(get_database_oid(((RenameStmt *) call->statement->utilityStmt)->newname, false),
				   name);
}

/* All but closed templates, such as template0. */
static List *
possible_members(void)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, DatabaseOidIndexId, true, NULL, 0, NULL);
	List *databases = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

		if (database->datallowconn || !database->datistemplate)
			databases = lappend_oid(databases, database->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return databases;
}

static bool
is_named_like_link_role(const char *role)
{
	return role != NULL && strncmp(role, LINK_ROLE_PREFIX, strlen(LINK_ROLE_PREFIX)) == 0;
}

static void
check_role(const char *role, const char *verb)
{
	ListCell *cell;

	/* PostgreSQL refuses the statement itself in the last two cases. */
	if (!is_named_like_link_role(role) || !OidIsValid(get_role_oid(role, true)) ||
		!has_createrole_privilege(GetUserId()))
		return;

	foreach (cell, possible_members())
	{
		Membership membership = membership_of(lfirst_oid(cell));

		if (membership.is_member && namestrcmp(&membership.link_role, role) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot %s role \"%s\", as which the nodes of cluster \"%s\" log in to "
						   "each other",
						   verb, role, NameStr(membership.cluster)),
					errdetail("Database \"%s\" is node \"%s\" of that cluster.",
							  get_database_name(lfirst_oid(cell)), NameStr(membership.node)),
					errhint("Take it out with colocate.remove_node() first."));
	}
}

/* What an option of ALTER ROLE or ALTER DATABASE would do to logins, or NULL if no harm. */
static const char *
restriction(DefElem *option)
{
	const char *name = option->defname;

	if (strcmp(name, "password") == 0)
		return "change the password of";
	if (option->arg == NULL)
		return NULL;
	if (strcmp(name, "canlogin") == 0 || strcmp(name, "allow_connections") == 0)
		return defGetBoolean(option) ? NULL : "forbid connections for";
	if (strcmp(name, "connectionlimit") == 0 || strcmp(name, "connection_limit") == 0)
		return defGetInt32(option) < 0 ? NULL : "limit connections for";
	if (strcmp(name, "validUntil") == 0 && pg_strcasecmp(defGetString(option), "infinity") != 0)
		return "set an expiry for";
	return NULL;
}

static void
check_role_options(const AlterRoleStmt *statement)
{
	ListCell *cell;

	/* The extension's own SQL sets the password. */
	if (creating_extension || (InLocalUserIdChange() && GetUserId() == BOOTSTRAP_SUPERUSERID))
		return;
	foreach (cell, statement->options)
		if (restriction(lfirst(cell)) != NULL)
			check_role(statement->role->rolename, restriction(lfirst(cell)));
}

/* Whoever does not own the database is told nothing of it. */
static Membership
membership_of_own(const char *name)
{
	Oid database = get_database_oid(name, true);

	if (!OidIsValid(database) || !owns_database(database, GetUserId()))
		return (Membership){0};
	return membership_of(database);
}

static void
report_shut_out(const char *verb, const char *database, const Membership *membership)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		errmsg("cannot %s database \"%s\", which is node \"%s\" of cluster \"%s\"", verb, database,
			   NameStr(membership->node), NameStr(membership->cluster)),
		errdetail("The other nodes log in to it as role \"%s\".", NameStr(membership->link_role)),
		errhint("Restrict the clients' roles instead, or take it out with "
				"colocate.remove_node() first."));
}

static void
check_database_options(const AlterDatabaseStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->options)
	{
		const char *verb = restriction(lfirst(cell));
		Membership membership = verb ? membership_of_own(statement->dbname) : (Membership){0};

		if (membership.is_member)
			report_shut_out(verb, statement->dbname, &membership);
	}
}

static bool
revokes_connect(const GrantStmt *statement)
{
	ListCell *cell;

	if (statement->is_grant || statement->grant_option || statement->objtype != OBJECT_DATABASE)
		return false;
	foreach (cell, statement->privileges)
	{
		const char *name = lfirst_node(AccessPriv, cell)->priv_name;

		if (name != NULL && strcmp(name, "connect") == 0)
			return true;
	}
	return statement->privileges == NIL;
}

static void
check_grantee(const char *role, List *databases)
{
	ListCell *cell;

	foreach (cell, is_named_like_link_role(role) ? databases : NIL)
	{
		Membership membership = membership_of_own(strVal(lfirst(cell)));

		if (membership.is_member && namestrcmp(&membership.link_role, role) == 0)
			report_shut_out("revoke the link role's CONNECT on", strVal(lfirst(cell)), &membership);
	}
}

void
member_names_utility(UtilityCall *call)
{
	Node *node = call->statement->utilityStmt;
	const RenameStmt *rename = IsA(node, RenameStmt) ? (RenameStmt *) node : NULL;
	ServerChange *change;
	ListCell *cell;

	/* PostgreSQL is about to refuse any of them. */
	if (XactReadOnly)
	{
		utility_call_continue(call);
		return;
	}

	if (rename && rename->renameType == OBJECT_ROLE)
		check_role(rename->subname, "rename");
	else if (IsA(node, DropRoleStmt))
		foreach (cell, ((DropRoleStmt *) node)->roles)
			check_role(lfirst_node(RoleSpec, cell)->rolename, "drop");
	else if (IsA(node, DropOwnedStmt))
		foreach (cell, ((DropOwnedStmt *) node)->roles)
			check_role(lfirst_node(RoleSpec, cell)->rolename, "drop the privileges of");
	else if (IsA(node, AlterRoleStmt))
		check_role_options((AlterRoleStmt *) node);
	else if (IsA(node, AlterDatabaseStmt))
		check_database_options((AlterDatabaseStmt *) node);
	else if (IsA(node, GrantStmt) && revokes_connect((GrantStmt *) node))
		foreach (cell, ((GrantStmt *) node)->grantees)
			check_grantee(lfirst_node(RoleSpec, cell)->rolename, ((GrantStmt *) node)->objects);

	change = server_change_note(node);
	if (rename && rename->renameType == OBJECT_DATABASE)
		rename_database(call, rename->subname);
	else
		utility_call_continue(call);
	server_change_check(change);
}
