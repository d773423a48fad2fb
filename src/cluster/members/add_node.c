/*
 * add_node.c
 *	  colocate.add_node(): checks that a server can join the cluster, and makes it a member.
 *
 * Nodes exchange plans and values as they are stored, and merge each other's sorted rows, so they
 * must agree on much more than a protocol.
 *
 * The administrator's connection only checks the server and gives it the credentials of a member
 * (enlist.c).  All else goes over a link, in the user's transaction, so a server that fails to join
 * remains a cluster of one.
 */
#include "postgres.h"

#include "access/twophase.h"

#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/zone/zone.h"
#include "network/dial/dial.h"
#include "transaction/advisory/advisory.h"

#define DATABASE_FIELDS(fields)                                                                    \
	"(SELECT concat_ws(' ', " fields ") FROM pg_database, to_jsonb(pg_database) d "                \
	"WHERE datname = current_database())"

/* What every node needs, as an SQL condition. */
static const struct
{
	const char *condition;
	const char *problem;
	const char *hint;
} requirements[] = {
	{"current_setting('is_superuser')::bool", "the connection to it is not a superuser's",
	 "Name a superuser in the connection string."},
	{"NOT pg_is_in_recovery()", "it is a standby", "Promote it first."},
	{"EXISTS (SELECT FROM pg_settings WHERE name = 'colocate.default_zone')",
	 "it has not loaded colocate", "Add colocate to its shared_preload_libraries and restart it."},
	{"current_setting('max_prepared_transactions')::int4 > 0", "it cannot prepare transactions",
	 "Set its max_prepared_transactions above zero and restart it."},
};

/* What must be the same on every node.  The version comes first, as the others rely on it. */
static const struct
{
	const char *what;
	const char *expression;
	const char *hint;
} properties[] = {
	{"PostgreSQL version", "current_setting('server_version_num')::int4 / 10000",
	 "Add a server of the same major version."},
	{"colocate version", "current_setting('" VERSION_SETTING "')",
	 "Install the same version on both, and restart the one that changes."},
	{"extension version",
	 "(SELECT coalesce(installed_version, default_version) "
	 "FROM pg_available_extensions WHERE name = 'colocate')",
	 "Install the same version on both, and run ALTER EXTENSION colocate UPDATE where it is older."},
	{"encoding", "current_setting('server_encoding')"},
	{"collation", DATABASE_FIELDS("datcollate, datctype, datlocprovider, d->>'daticulocale', "
								  "d->>'datlocale', d->>'daticurules'")},
	{"collation version", DATABASE_FIELDS("pg_database_collation_actual_version(oid)")},
	{"data layout",
	 "(SELECT concat_ws(' ', database_block_size, max_data_alignment, max_identifier_length, "
	 "float8_pass_by_value, hashtext('byte order')) FROM pg_control_init())"},
};

static const char *
only_value(List *rows)
{
	const char *value = ((CommandRow *) linitial(rows))->values[0];

	return value ? value : "none";
}

static const char *
value_there(Connection *server, const char *expression)
{
	return only_value(connection_run(server, psprintf("SELECT %s", expression), 0, NULL));
}

static const char *
value_here(const char *expression)
{
	return only_value(command_run(NODE_SET(cluster_get()->self), EFFECT_READS,
								  psprintf("SELECT %s", expression), 0, NULL));
}

/* Copies of one data directory have the same system identifier, so that cannot tell. */
static void
check_other_server(Connection *server, const char *name)
{
	const char *instance = "concat(extract(epoch FROM pg_postmaster_start_time()), "
						   "current_setting('data_directory'))";

	if (strcmp(value_there(server, instance), value_here(instance)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot add node \"%s\": it is this server", name),
				errhint("Each node is a PostgreSQL server of its own."));
}

/* Asked without locks: a member of this cluster would wait for the DDL lock that we hold. */
static void
check_no_member(Connection *server, const char *name)
{
	List *rows;

	if (strcmp(value_there(server, "to_regclass('colocate.member') IS NULL"), "t") == 0)
		return;
	rows = connection_run(server,
						  "SELECT m.name, c.name FROM colocate.member m, colocate.cluster c "
						  "WHERE id = self AND (SELECT count(*) FROM colocate.member) > 1",
						  0, NULL);
	if (rows != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot add node \"%s\": it is already node \"%s\" of cluster \"%s\"", name,
					   ((CommandRow *) linitial(rows))->values[0],
					   ((CommandRow *) linitial(rows))->values[1]));
}

static void
check_admission(Connection *server, const char *name)
{
	for (size_t i = 0; i < lengthof(requirements); i++)
		if (strcmp(value_there(server, requirements[i].condition), "t") != 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot add node \"%s\": %s", name, requirements[i].problem),
					errhint("%s", requirements[i].hint));

	for (size_t i = 0; i < lengthof(properties); i++)
	{
		const char *theirs = value_there(server, properties[i].expression);
		const char *ours = value_here(properties[i].expression);

		if (strcmp(theirs, ours) != 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot add node \"%s\": its %s differs from the cluster's", name,
						   properties[i].what),
					errdetail("Node \"%s\" has \"%s\", and node \"%s\" has \"%s\".", name, theirs,
							  cluster_get()->members[cluster_get()->self].name, ours),
					properties[i].hint ? errhint("%s", properties[i].hint) : 0);
	}
	check_other_server(server, name);
	check_no_member(server, name);
}

static void
check_can_grow(const Cluster *cluster)
{
	if (!cluster->link_role)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this node has no address at which others can reach it"),
				errhint("Run colocate.init_cluster() first."));
	if (max_prepared_xacts == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this node cannot prepare transactions"),
				errhint("Set max_prepared_transactions above zero and restart the server."));
	if (node_set_size(cluster->nodes) == MAX_NODES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cluster cannot have more than %d nodes", MAX_NODES));
}

static void
check_name_is_free(const Cluster *cluster, const char *name)
{
	check_node_name(name);
	foreach_node_id (node, cluster->nodes)
		if (strcmp(cluster->members[node].name, name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("node \"%s\" already exists", name));
}

/* Returns the server's address. */
static char *
enlist_server(int node, const char *name, const char *conninfo)
{
	const Cluster *cluster = cluster_get();
	Connection *server = connection_open(name, conninfo);
	CommandRow *database;
	CommandRow *offer;
	char *address;

	database = linitial(connection_run(
		server, "SET search_path = pg_catalog, pg_temp; SELECT current_database()", 0, NULL));
	address = address_of(conninfo, database->values[0]);
	check_admission(server, name);

	/* The secret stays out of its log.  No deadlock detector sees this connection's waits. */
	connection_run(server,
				   "SET log_parameter_max_length = 0; SET log_parameter_max_length_on_error = 0; "
				   "SET debug_print_plan = off; SET lock_timeout = '30s'; "
				   "BEGIN ISOLATION LEVEL READ COMMITTED; "
				   "CREATE EXTENSION IF NOT EXISTS colocate",
				   0, NULL);
	offer = linitial(connection_run(server, "SELECT colocate.enlist_offer()", 0, NULL));
	connection_run(server, "SELECT colocate.enlist($1, $2, $3, $4, $5, $6)", 6,
				   (const char *[]){cluster->name, int_argument(node), name, address,
									secret_seal(cluster->secret, offer->values[0]),
									int_argument(cluster->epoch)});
	connection_run(server, "COMMIT", 0, NULL);
	connection_close(server);
	return address;
}

/* A node that was to form the cluster, and was interrupted, has no UUID yet. */
static void
finish_formation(void)
{
	catalog_write(NODE_SET(cluster_get()->self),
				  "UPDATE colocate.cluster SET uuid = gen_random_uuid() WHERE uuid IS NULL", 0,
				  NULL);
}

/* The server's own sessions could run DDL between enlist_server() and our taking its DDL lock. */
static void
check_still_empty(int node)
{
	if (command_run(NODE_SET(node), EFFECT_READS,
					"SELECT FROM colocate.dist_table UNION ALL "
					"SELECT FROM colocate.member, colocate.cluster WHERE id <> self",
					0, NULL) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" got tables or members of its own while it was being added",
					   cluster_get()->members[node].name));
}

PG_FUNCTION_INFO_V1(colocate_add_node);

Datum
colocate_add_node(PG_FUNCTION_ARGS)
{
	char **args = membership_begin(fcinfo, "colocate.add_node()");
	const Cluster *before = cluster_get();
	const char *name = args[0];
	int node = node_set_next(~before->nodes, -1);
	const char *address;
	ListCell *cell;

	check_can_grow(before);
	check_name_is_free(before, name);
	address = enlist_server(node, name, args[1]);

	/* Its id may be that of a node that was removed, all of whose terms are earlier. */
	catalog_write_with(before->nodes,
					   "INSERT INTO colocate.member (id, name, conninfo, term, disowned, since) "
					   "VALUES ($1::int4, $2, $3, $4::int8 + 1, $4::int8, now())",
					   int_argument(node), name, address, int_argument(before->epoch));

	/* We have the DDL lock on the old members.  This extends it to the new one. */
	ddl_lock_acquire();
	check_still_empty(node);
	finish_formation();
	members_write(node, catalog_rows("member"));
	copy_rows(node, "fence");
	copy_formation(node);
	share_everything(node);
	copy_zones_and_tables(node);

	foreach (cell, zones_all())
		if (zone_is_empty(lfirst(cell)))
			zone_retarget(lfirst(cell));
	advisory_locks_merge(node);
	catalog_write_with(cluster_get()->nodes,
					   "UPDATE colocate.cluster SET (epoch, barrier) = ($1::int8, $2::int8)",
					   int_argument(before->epoch + 1), int_argument(before->barrier));
	PG_RETURN_VOID();
}
