/*
 * table_store.h
 *	  Puts a table's rows where its layout says.
 *
 * The caller holds the DDL lock.
 */
#ifndef COLOCATE_TABLE_STORE_H
#define COLOCATE_TABLE_STORE_H

#include "utils/tuplestore.h"

#include "ddl/table/table_layout.h"

/*
 * Stores a table and its descendants afresh.  "rows" are the table's own if
 * its leaves no longer have them, and otherwise NULL.
 */
extern void table_store(Oid relid, Layout layout, Tuplestorestate *rows);

/* The same, but it colocates the table by hash if the parent's rows do not allow the chain. */
extern void table_store_by_inferred_chain(Oid relid, Layout layout);

/* Colocates a chained table by the hash of its key, and says so. */
extern void table_unchain(Oid relid);

/* Stores the rows of a table and its descendants afresh, with their directories, without DDL. */
extern void table_refill(Oid relid);

/* Gathers the rows of a table without children in an ordinary table on this node. */
extern void table_store_locally(const DistTable *table);

/* Gives a joining node, which has the shells, the tables' catalog rows and its leaves. */
extern void tables_announce(int node);

#endif
