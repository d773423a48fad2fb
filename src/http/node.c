/*
 * node.c
 *	  What the management API tells of this node.  None of it asks another.
 */
#include "postgres.h"

#include "postmaster/postmaster.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "cluster/problems.h"
#include "http/node.h"
#include "http/seeds.h"
#include "transaction/standing.h"
#include "transaction/worker.h"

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
node_ailment(void)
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
	const char *ailment = node_ailment();

	if (ailment != NULL)
		respond_problem(response, HTTP_UNAVAILABLE, http_reason(HTTP_UNAVAILABLE), ailment, NULL);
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
