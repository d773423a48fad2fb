/*
 * directory_ddl.h
 *	  Creates and drops directories.
 */
#ifndef COLOCATE_DIRECTORY_DDL_H
#define COLOCATE_DIRECTORY_DDL_H

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"

extern void directory_ddl_init(void);

/* The id of the directory for some columns of a parent, created and filled if need be. */
extern int directory_ensure(const DistTable *parent, List *columns);

/* The type in which a directory stores a column of a global index, counted from 0. */
extern Oid index_column_type(Relation index, int column);

extern void directory_drop(const TableRow *row);
extern void directories_drop_of(const DistTable *parent);
extern void directories_drop_unused(void);

/* Gives nodes that have the parent an empty directory. */
extern void directory_create_on(NodeSet nodes, const TableRow *row);

#endif
