/*
 * route.h
 *	  Functions whose calls run where their key lives.
 */
#ifndef COLOCATE_ROUTE_H
#define COLOCATE_ROUTE_H

#include "fmgr.h"
#include "nodes/pg_list.h"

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
