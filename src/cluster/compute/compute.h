/*
 * compute.h
 *	  SQL and functions that run on the node of their rows.
 *
 * run.c and route.c turn a user's call into a *job*, and call.c gives that to a node.  job.c runs
 * it there, in the session's backend or in its link backend.
 *
 * A link backend coordinates while it runs a job (job_server.c), but it opens no links, since a
 * transaction has only one backend on each node.  Its requests for other nodes go into a *report*
 * (report.c) together with its result rows, and the session's backend passes them on.
 */
#ifndef COLOCATE_COMPUTE_H
#define COLOCATE_COMPUTE_H

#include "fmgr.h"
#include "nodes/pg_list.h"

/* --- route.c: Functions whose calls run where their key lives. */

/* The OIDs of the functions that are routed by a table's key. */
extern List *routed_functions(int table);

extern PGDLLEXPORT Datum colocate_route_function(PG_FUNCTION_ARGS);

#endif
