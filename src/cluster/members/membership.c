/*
 * membership.c
 *	  Adds nodes to the cluster.
 *
 * The administrator's connection only checks the server and gives it the
 * credentials of a member.  All else goes over a link, in the user's
 * transaction, so a server that fails to join remains a cluster of one.
 */
#include "postgres.h"

#include "access/twophase.h"

#include "cluster/members/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/share/share.h"
#include "ddl/zone/zone.h"
#include "network/dial/dial.h"
#include "transaction/advisory/advisory.h"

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

/* The server was on its own until we had its DDL lock. */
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
	ddl_lock_acquire();
	check_still_empty(node);
	finish_formation();
	copy_members(node);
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

PG_FUNCTION_INFO_V1(colocate_reachable_nodes);

/* They are tried together, so several that hang take no longer than one. */
Datum
colocate_reachable_nodes(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) nodes_reachable(cluster_get()->nodes));
}
