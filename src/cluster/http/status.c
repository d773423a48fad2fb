/*
 * status.c
 *	  What the management API tells of this node and its cluster.
 *
 * Only the two topologies ask other nodes.
 */
#include "postgres.h"

#include "libpq-fe.h"
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
#include "utils/uuid.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "cluster/failover/failover.h"
#include "cluster/http/internal.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

bool
cluster_is_formed(void)
{
	return catalog_ready() && cluster_get()->formed;
}

/* When most nodes await copies, as for more replicas, a load balancer must not lose them all. */
static bool
lags_behind(const Cluster *cluster)
{
	NodeSet syncing = 0;
	ListCell *cell;

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);

		for (int number = 0; number < zone->npartitions; number++)
			syncing |= zone->partitions[number].target.nodes & ~zone->partitions[number].copies;
	}
	return node_set_has(syncing, cluster->self) &&
		   2 * node_set_size(syncing & cluster->nodes) <= node_set_size(cluster->nodes);
}

const char *
why_unhealthy(void)
{
	if (!cluster_is_formed())
		return "uninitialized";
	switch (standing_verdict())
	{
		case VERDICT_IMPOSTOR:
			return "copy";
		case VERDICT_GONE_BACK:
			return "gone_back";
		case VERDICT_FENCED:
			return cluster_get()->removed ? "removed" : "fenced";
		case VERDICT_UNCONFIRMED:
			worker_wake();
			return "starting";
		case VERDICT_NO_LEASE:
			return "no_lease";
		case VERDICT_GOOD:
			break;
	}
	if (standing_get().disk_full)
		return "disk_full";
	return lags_behind(cluster_get()) ? "syncing" : NULL;
}

static char *
quoted_name(void)
{
	return json_string(cluster_is_formed() ? cluster_get()->members[cluster_get()->self].name
										   : seed_name());
}

static bool
any_node_has_problem(void)
{
	foreach_node_id (node, cluster_get()->nodes)
		if (node_problem(node) != NULL)
			return true;
	return false;
}

/* A node that serves stays up for a load balancer, and what its problem is needs the token. */
void
answer_health(const StringInfoData *request, Response *response)
{
	const char *reason = why_unhealthy();

	if (reason != NULL)
		respond_problem(response, HTTP_UNAVAILABLE, http_reason(HTTP_UNAVAILABLE), reason, NULL);
	else if (any_node_has_problem())
		respond_json(response, "{\"status\":\"UP\",\"failover\":\"impaired\"}");
	else
		respond_json(response, "{\"status\":\"UP\"}");
}

static const char *
node_state(void)
{
	if (!cluster_is_formed())
		return "STARTING";
	if (cluster_get()->removed || node_set_has(cluster_get()->leaving, cluster_get()->self))
		return "STOPPING";
	return standing_is_good() ? "STARTED" : "STARTING";
}

void
answer_node_state(const StringInfoData *request, Response *response)
{
	respond_json(response, psprintf("{\"name\":%s,\"state\":\"%s\"}", quoted_name(), node_state()));
}

void
answer_node_info(const StringInfoData *request, Response *response)
{
	respond_json(response,
				 psprintf("{\"name\":%s,\"jdbcPort\":%d}", quoted_name(), PostPortNumber));
}

void
answer_node_version(const StringInfoData *request, Response *response)
{
	respond_json(response, "{\"version\":\"" COLOCATE_VERSION "\",\"product\":\"colocate\"}");
}

#define LISTENER_QUERY                                                                             \
	"SELECT pg_catalog.current_setting('colocate.http_address', true), "                           \
	"pg_catalog.current_setting('colocate.http_port', true)"

void
answer_cluster_state(const StringInfoData *request, Response *response)
{
	const CommandRow *row = linitial(command_run(
		NODE_SET(cluster_get()->self), EFFECT_READS,
		"SELECT to_json(coalesce(cmg_nodes, members)), to_json(coalesce(ms_nodes, members)), "
		"to_json(name), uuid FROM colocate.cluster, "
		"(SELECT array_agg(name ORDER BY name COLLATE \"C\") FROM colocate.member) m (members)",
		0, NULL));

	respond_json(response, psprintf("{\"cmgNodes\":%s,\"msNodes\":%s,\"igniteVersion\":\"%s\","
									"\"clusterTag\":{\"clusterName\":%s,\"clusterId\":\"%s\"}}",
									row->values[0], row->values[1], COLOCATE_VERSION,
									row->values[2], row->values[3]));
}

/* The first value of a keyword, which may have a list. */
static char *
conninfo_value(const char *conninfo, const char *keyword, char *otherwise)
{
	PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
	char *value = otherwise;

	for (const PQconninfoOption *option = options; option && option->keyword; option++)
		if (strcmp(option->keyword, keyword) == 0 && option->val && option->val[0] != '\0')
			value = pnstrdup(option->val, strcspn(option->val, ","));
	PQconninfoFree(options);
	return value;
}

/* A hash (UUID version 8), so it is the same on every node, and before there is a catalog. */
static char *
node_uuid(const char *name, const char *host, int port)
{
	Datum text = CStringGetTextDatum(psprintf("%s:%d/%s", host, port, name));
	bytea *hash = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, text));
	pg_uuid_t uuid;

	memcpy(uuid.data, VARDATA_ANY(hash), UUID_LEN);
	uuid.data[6] = (uuid.data[6] & 0x0F) | 0x80;
	uuid.data[8] = (uuid.data[8] & 0x3F) | 0x80;
	return DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(&uuid)));
}

/* "listener" is the node's answer to LISTENER_QUERY, or NULL. */
static void
append_node(StringInfo out, const char *name, const char *conninfo, char *const *listener)
{
	char *host =
		conninfo_value(conninfo, "host", conninfo_value(conninfo, "hostaddr", "localhost"));
	int port = (int) strtol(conninfo_value(conninfo, "port", DEF_PGPORT_STR), NULL, 10);

	appendStringInfo(out, "%s{\"id\":\"%s\",\"name\":%s,\"address\":{\"host\":%s,\"port\":%d}",
					 out->len > 0 ? "," : "", node_uuid(name, host, port), json_string(name),
					 json_string(host), port);
	if (listener != NULL && listener[0] != NULL && listener[1] != NULL)
	{
		bool everywhere = strcmp(listener[0], "0.0.0.0") == 0 || strcmp(listener[0], "::") == 0;
		int http_port = pg_strtoint32(listener[1]);

		appendStringInfo(out, ",\"metadata\":{\"restHost\":%s,\"httpPort\":%d,\"httpsPort\":-1}",
						 json_string(everywhere ? host : listener[0]), http_port ? http_port : -1);
	}
	appendStringInfoChar(out, '}');
}

static void
append_seeds(StringInfo out)
{
	List *seeds = seeds_connect();
	ListCell *cell;

	if (seed_find(seeds, seed_name()) == NULL)
		append_node(out, seed_name(), psprintf("port=%d", PostPortNumber),
					(char *[]){http_settings.address, psprintf("%d", http_settings.port)});
	foreach (cell, seeds)
	{
		const Seed *seed = lfirst(cell);
		const CommandRow *row;

		if (seed->connection == NULL)
			continue;
		row = linitial(connection_run(seed->connection, LISTENER_QUERY, 0, NULL));
		append_node(out, seed->name, seed->conninfo, row->values);
	}
}

static void
append_members(StringInfo out, bool only_reachable)
{
	const Cluster *cluster = cluster_get();
	NodeSet reachable = nodes_reachable(cluster->nodes);
	char **listeners[MAX_NODES] = {0};
	ListCell *cell;

	foreach (cell, command_run(reachable, EFFECT_READS, LISTENER_QUERY, 0, NULL))
		listeners[((CommandRow *) lfirst(cell))->node] = ((CommandRow *) lfirst(cell))->values;
	foreach_node_id (node, only_reachable ? reachable : cluster->roster & ~cluster->fenced)
		append_node(out, cluster->members[node].name, cluster->members[node].conninfo,
					listeners[node]);
}

void
answer_physical_topology(const StringInfoData *request, Response *response)
{
	StringInfo nodes = makeStringInfo();

	if (cluster_is_formed())
		append_members(nodes, true);
	else
		append_seeds(nodes);
	respond_json(response, psprintf("[%s]", nodes->data));
}

void
answer_logical_topology(const StringInfoData *request, Response *response)
{
	StringInfo nodes = makeStringInfo();

	append_members(nodes, false);
	respond_json(response, psprintf("[%s]", nodes->data));
}
