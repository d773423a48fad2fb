/*
 * compute.h
 *	  SQL and functions that run on the node of their rows.
 */
#ifndef COLOCATE_COMPUTE_H
#define COLOCATE_COMPUTE_H

#include "fmgr.h"
#include "nodes/pg_list.h"

/* --- route.c: Functions whose calls run where their key lives. */

typedef struct Route
{
	Oid function;
	int table;
	int narguments;
	int16 arguments[INDEX_MAX_KEYS]; /* positions, from 1 */
} Route;

/* Returns false if the function has none.  "route" may be NULL. */
extern bool route_find(Oid function, Route *route);

/* The OIDs of the functions that are routed by a table's key. */
extern List *routed_functions(int table);

extern PGDLLEXPORT Datum colocate_route_function(PG_FUNCTION_ARGS);

#endif
