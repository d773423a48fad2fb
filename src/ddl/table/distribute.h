/*
 * distribute.h
 *	  Chooses a table's layout from what the user asked for, and distributes the table by it.
 *
 * The caller holds the DDL lock.
 */
#ifndef COLOCATE_DISTRIBUTE_H
#define COLOCATE_DISTRIBUTE_H

#include "ddl/table/table_layout.h"

/* What is left out is NULL, NIL or false. */
typedef struct TableOptions
{
	char *zone;
	List *key;	  /* column names, as C strings */
	char *parent; /* "table" or "table(column, ...)" */
	bool by_hash;
	char *storage_profile;
	List *doomed; /* attribute numbers: choose the default key anew, without these */
} TableOptions;

/* What the options leave open stays as it is, or for a local table gets its default. */
extern Layout layout_choose(Relation rel, const TableOptions *options);

/* Distributes a local table, or lays a distributed one out anew. */
extern void table_distribute(Oid relid, const TableOptions *options);

extern PGDLLEXPORT Datum colocate_undistribute(PG_FUNCTION_ARGS);

#endif
