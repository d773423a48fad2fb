/*
 * directory_ddl.h
 *	  Creates and drops the directories of chains and of global indexes.
 */
#ifndef COLOCATE_DIRECTORY_DDL_H
#define COLOCATE_DIRECTORY_DDL_H

#include "base/catalog/catalog_cache.h"
#include "base/catalog/catalog_tables.h"

extern void directory_ddl_init(void);

/* The id of the directory for some columns of a parent, created and filled if need be. */
extern int directory_ensure(const DistTable *parent, List *columns);

extern void directories_drop_of(const DistTable *parent);
extern void directories_drop_unused(void);

/* Gives nodes that have the parent an empty directory. */
extern void directory_create_on(NodeSet nodes, const TableRow *row);

/* Makes and fills the directories that a table's indexes lack, and forgets those that are gone. */
extern void global_indexes_reconcile(Oid relid);

/* Makes an index's directory anew, if it needs one. */
extern void global_index_rebuild(Oid relid, Oid index);

#endif
