/*
 * enlist.c
 *	  Gives a server a member's name, address and credentials, or takes them back.
 *
 * colocate.init_cluster() does so for the first node, and colocate.enlist() for each that is added.
 * The secret is only ever an argument of a statement, never part of its text, which keeps it out of
 * the log and of pg_stat_activity.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "common/scram-common.h"
#include "libpq-fe.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/util/compat.h"
#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "network/dial/dial.h"
#include "network/link/link.h"

#define MAX_CLUSTER_NAME ((int) (NAMEDATALEN - sizeof(LINK_ROLE_PREFIX)))
#define SECRET_BYTES 32

typedef struct Identity
{
	const char *cluster;
	int id;
	const char *name;
	const char *address;
	const char *secret;
} Identity;

static void
check_name(const char *what, const char *name, int limit)
{
	if (name[0] == '\0' || strlen(name) > (size_t) limit)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid %s name \"%s\"", what, name),
				errdetail("It must have 1 to %d bytes.", limit));
}

void
check_cluster_name(const char *name)
{
	check_name("cluster", name, MAX_CLUSTER_NAME);
}

void
check_node_name(const char *name)
{
	check_name("node", name, NAMEDATALEN - 1);
}

static void
append_parameter(StringInfo out, const char *keyword, const char *value)
{
	bool quote = value[0] == '\0' || strpbrk(value, " \t\n\r\f\v'\\") != NULL;

	appendStringInfo(out, "%s%s=%s", out->len > 0 ? " " : "", keyword, quote ? "'" : "");
	for (const char *c = value; *c; c++)
		appendStringInfo(out, "%s%c", *c == '\'' || *c == '\\' ? "\\" : "", *c);
	appendStringInfoString(out, quote ? "'" : "");
}

/* Any user may see an address, so it has nothing that libpq would hide. */
static bool
belongs_in_address(const PQconninfoOption *option)
{
	return option->val && strchr(option->dispchar, '*') == NULL &&
		   strncmp(option->keyword, "scram_", strlen("scram_")) != 0 &&
		   strcmp(option->keyword, "user") != 0 && strcmp(option->keyword, "passfile") != 0 &&
		   strcmp(option->keyword, "dbname") != 0;
}

char *
address_of(const char *conninfo, const char *database)
{
	StringInfo address = makeStringInfo();
	char *problem = NULL;
	PQconninfoOption *options = PQconninfoParse(conninfo, &problem);

	if (!options)
	{
		char *reason = pchomp(problem ? problem : "out of memory");

		PQfreemem(problem);
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("invalid connection string: %s", reason));
	}
	for (const PQconninfoOption *option = options; option->keyword; option++)
		if (belongs_in_address(option))
			append_parameter(address, option->keyword, option->val);
	PQconninfoFree(options);
	append_parameter(address, "dbname", database);
	return address->data;
}

/* Roles belong to the server, so its grant of CONNECT tells whose link role one is. */
static void
check_role_is_free(NodeSet here, const char *role)
{
	List *rows = command_run(here, EFFECT_READS,
							 "SELECT datname FROM pg_database, aclexplode(datacl) "
							 "WHERE grantee = to_regrole(quote_ident($1)) "
							 "AND datname <> current_database()",
							 1, &role);

	if (rows != NIL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("role \"%s\" is in use by database \"%s\"", role,
					   ((CommandRow *) linitial(rows))->values[0]),
				errhint("Give each cluster on a server a name of its own."));
}

/*
 * Uses a single iteration.  More would slow down the guessing of a password, which is hopeless for
 * a random secret anyway, and every new link would pay for them.
 */
static char *
scram_verifier(const char *secret)
{
	char salt[SCRAM_DEFAULT_SALT_LEN];
	const char *problem;

	if (!pg_strong_random(salt, sizeof(salt)))
		elog(ERROR, "could not generate a salt");
	return build_scram_secret(salt, sizeof(salt), 1, link_password(secret), &problem);
}

PG_FUNCTION_INFO_V1(colocate_link_verifier);

/* For an update script, in which the catalog cannot be read from here. */
Datum
colocate_link_verifier(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(scram_verifier(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}

static void
set_up_link_role(NodeSet here, const char *role, const char *secret)
{
	const char *verifier = scram_verifier(secret);

	catalog_write(here,
				  psprintf("%s ROLE %s LOGIN NOSUPERUSER NOCREATEDB NOCREATEROLE NOINHERIT "
						   "NOREPLICATION NOBYPASSRLS PASSWORD %s",
						   OidIsValid(get_role_oid(role, true)) ? "ALTER" : "CREATE",
						   quote_identifier(role), quote_literal_cstr(verifier)),
				  0, NULL);
	catalog_write(here,
				  psprintf("GRANT CONNECT ON DATABASE %s TO %s",
						   quote_identifier(get_database_name(MyDatabaseId)),
						   quote_identifier(role)),
				  0, NULL);
}

/* This server is, and remains, a cluster of one. */
static void
assume_identity(const Identity *identity)
{
	NodeSet here = cluster_get()->nodes;
	const char *role = psprintf(LINK_ROLE_PREFIX "%s", identity->cluster);

	check_role_is_free(here, role);
	catalog_write_with(here,
					   "INSERT INTO colocate.secret VALUES ($1) "
					   "ON CONFLICT ((true)) DO UPDATE SET secret = excluded.secret",
					   identity->secret);

	/* In one statement, since the catalog must always have a member that is this node. */
	catalog_write_with(
		here,
		"WITH m AS (UPDATE colocate.member SET (id, name, conninfo) = ($1::int4, $2, $3)), "
		"r AS (UPDATE colocate.replica SET node = $1::int4), "
		"t AS (UPDATE colocate.target SET (primary_node, nodes) = ($1::int4, 1::int8 << $1::int4)) "
		"UPDATE colocate.cluster SET (self, name, link_role, uuid, ms_nodes, cmg_nodes) = "
		"($1::int4, $4, $5, NULL, NULL, NULL)",
		int_argument(identity->id), identity->name, identity->address, identity->cluster, role);
	set_up_link_role(NODE_SET(identity->id), role, identity->secret);
}

static char *
new_secret(void)
{
	char bytes[SECRET_BYTES];
	char *secret = palloc0(2 * SECRET_BYTES + 1);

	if (!pg_strong_random(bytes, sizeof(bytes)))
		elog(ERROR, "could not generate the cluster's secret");
	hex_encode(bytes, sizeof(bytes), secret);
	return secret;
}

static void
check_alone(void)
{
	const Cluster *cluster = cluster_get();

	if (node_set_size(cluster->roster) > 1)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the server is already node \"%s\" of cluster \"%s\"",
					   cluster->members[cluster->self].name, cluster->name));
}

PG_FUNCTION_INFO_V1(colocate_init_cluster);

Datum
colocate_init_cluster(PG_FUNCTION_ARGS)
{
	char **args = membership_begin(fcinfo, "colocate.init_cluster()");
	Identity identity = {
		.cluster = args[0],
		.id = cluster_get()->self,
		.name = args[1],
		.address = address_of(args[2], get_database_name(MyDatabaseId)),
		.secret = new_secret(),
	};

	check_cluster_name(identity.cluster);
	check_node_name(identity.name);
	check_alone();
	assume_identity(&identity);
	catalog_write(NODE_SET(identity.id), "UPDATE colocate.cluster SET uuid = gen_random_uuid()", 0,
				  NULL);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_enlist_offer);

Datum
colocate_enlist_offer(PG_FUNCTION_ARGS)
{
	check_superuser_call(fcinfo, "colocate.enlist_offer()");
	PG_RETURN_TEXT_P(cstring_to_text(secret_make_offer()));
}

PG_FUNCTION_INFO_V1(colocate_enlist);

/*
 * Runs on a server that add_node() is about to link to.  It commits by itself,
 * so if add_node() fails, the next attempt finds the cluster's name here.
 */
Datum
colocate_enlist(PG_FUNCTION_ARGS)
{
	char **args = membership_begin(fcinfo, "colocate.enlist()");
	Identity identity = {args[0], pg_strtoint32(args[1]), args[2], args[3], secret_unseal(args[4])};
	const Cluster *cluster = cluster_get();

	check_alone();
	if (cluster->link_role && strcmp(cluster->name, identity.cluster) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot add node \"%s\": it belongs to another cluster, \"%s\"",
					   identity.name, cluster->name),
				errhint("Run DROP EXTENSION colocate there first."));
	if (table_rows_all() != NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot add node \"%s\": it has distributed tables of its own", identity.name),
			errhint("Drop them, or make them local with colocate.undistribute()."));

	assume_identity(&identity);
	catalog_write_with(NODE_SET(identity.id), "UPDATE colocate.cluster SET epoch = $1::int8",
					   args[5]);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(colocate_unenlist);

/* Takes back the credentials of a server that got no further than that. */
Datum
colocate_unenlist(PG_FUNCTION_ARGS)
{
	const Cluster *cluster;
	const char *role;

	membership_begin(fcinfo, "colocate.unenlist()");
	cluster = cluster_get();
	if (cluster->formed || cluster->link_role == NULL)
		PG_RETURN_VOID();
	check_alone();

	role = quote_identifier(cluster->link_role);
	if (OidIsValid(get_role_oid(cluster->link_role, true)))
	{
		catalog_write(cluster->nodes,
					  psprintf("REVOKE CONNECT ON DATABASE %s FROM %s",
							   quote_identifier(get_database_name(MyDatabaseId)), role),
					  0, NULL);
		catalog_write(cluster->nodes, psprintf("DROP ROLE %s", role), 0, NULL);
	}
	catalog_write(cluster->nodes,
				  "WITH s AS (DELETE FROM colocate.secret) "
				  "UPDATE colocate.cluster SET (name, link_role) = ('colocate', NULL)",
				  0, NULL);
	PG_RETURN_VOID();
}
