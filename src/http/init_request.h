/*
 * init_request.h
 *	  Reads the body of a request to form the cluster.
 */
#ifndef COLOCATE_HTTP_INIT_REQUEST_H
#define COLOCATE_HTTP_INIT_REQUEST_H

#include "nodes/pg_list.h"

#include "http/response.h"

typedef struct InitRequest
{
	char *cluster_name;
	List *ms_nodes; /* names, sorted */
	List *cmg_nodes;
} InitRequest;

/*
 * "known" has the names that the request may use, and from which it gets those
 * that it leaves out.  A fault raises an error, which the response will call a 400.
 */
extern InitRequest init_request_read(const StringInfoData *body, List *known, Response *response);

#endif
