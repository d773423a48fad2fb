/*
 * status.h
 *	  What the management API tells of this node and its cluster.
 */
#ifndef COLOCATE_HTTP_STATUS_H
#define COLOCATE_HTTP_STATUS_H

#include "cluster/http/response.h"

/* False without the extension too. */
extern bool cluster_is_formed(void);

/* One word for why clients should go elsewhere, or NULL. */
extern const char *why_unhealthy(void);

extern void answer_health(const StringInfoData *request, Response *response);
extern void answer_node_state(const StringInfoData *request, Response *response);
extern void answer_node_info(const StringInfoData *request, Response *response);
extern void answer_node_version(const StringInfoData *request, Response *response);
extern void answer_cluster_state(const StringInfoData *request, Response *response);
extern void answer_physical_topology(const StringInfoData *request, Response *response);
extern void answer_logical_topology(const StringInfoData *request, Response *response);

#endif
