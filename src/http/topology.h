/*
 * topology.h
 *	  What the management API tells of the cluster and its nodes.
 */
#ifndef COLOCATE_HTTP_TOPOLOGY_H
#define COLOCATE_HTTP_TOPOLOGY_H

#include "http/response.h"

extern void answer_cluster_state(const StringInfoData *request, Response *response);
extern void answer_physical_topology(const StringInfoData *request, Response *response);
extern void answer_logical_topology(const StringInfoData *request, Response *response);

#endif
