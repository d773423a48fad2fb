/*
 * distribute.h
 *	  Puts a table's rows where its layout says.
 *
 * The caller holds the DDL lock.
 */
#ifndef COLOCATE_DISTRIBUTE_H
#define COLOCATE_DISTRIBUTE_H

#include "utils/tuplestore.h"

#include "ddl/table_layout.h"

/* Distributes a local table, or lays a distributed one out anew. */
extern void table_distribute(Oid relid, const TableOptions *options);

/*
 * Stores a table and its descendants afresh.  "rows" are the table's own if
 * its leaves no longer have them, and otherwise NULL.
 */
extern void table_place(Oid relid, Layout layout, Tuplestorestate *rows);

/* Colocates a chained table by the hash of its key, and says so. */
extern void table_unchain(Oid relid);

/* Stores the rows of a table and its descendants afresh, with their directories, without DDL. */
extern void table_refill(Oid relid);

extern PGDLLEXPORT Datum colocate_undistribute(PG_FUNCTION_ARGS);

/* Gives a joining node, which has the shells, the tables' catalog rows and its leaves. */
extern void tables_announce(int node);

#endif
