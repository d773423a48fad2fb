/*
 * routes.c
 *	  The paths of the management API, and the function that answers each.
 */
#include "postgres.h"

#include "cluster/http/internal.h"

#define API "/management/v1/"

const HttpRoute http_routes[] = {
	{"POST",
	 API "cluster/init",
	 JSON_TYPE,
	 ROUTE_FORMS_CLUSTER,
	 {answer_repeated_init, answer_init}},
	{"GET", API "cluster/state", JSON_TYPE, ROUTE_NEEDS_CLUSTER, {answer_cluster_state}},
	{"GET", API "cluster/topology/physical", JSON_TYPE, 0, {NULL, answer_physical_topology}},
	{"GET",
	 API "cluster/topology/logical",
	 JSON_TYPE,
	 ROUTE_NEEDS_CLUSTER,
	 {NULL, answer_logical_topology}},
	{"GET", API "node/state", JSON_TYPE, 0, {answer_node_state}},
	{"GET", API "node/info", JSON_TYPE, 0, {answer_node_info}},
	{"GET", API "node/version", JSON_TYPE, 0, {answer_node_version}},
	{"GET", "/health", JSON_TYPE, ROUTE_ALWAYS_OPEN, {answer_health}},
	{"GET", "/health/liveness", JSON_TYPE, ROUTE_PROBE | ROUTE_ALWAYS_UP},
	{"GET", "/health/readiness", JSON_TYPE, ROUTE_PROBE | ROUTE_ALWAYS_OPEN, {answer_health}},
	{"GET", "/metrics", METRICS_TYPE, 0, {NULL, answer_metrics}},
};

const HttpRoute *
http_route(const char *path)
{
	for (size_t i = 0; i < lengthof(http_routes); i++)
		if (strcmp(http_routes[i].path, path) == 0)
			return &http_routes[i];
	return NULL;
}
