/*
 * catalog_write.h
 *	  Changes the catalog, on every node and in the user's transaction.
 *
 * The caller holds the DDL lock.
 */
#ifndef COLOCATE_CATALOG_WRITE_H
#define COLOCATE_CATALOG_WRITE_H

#include "base/catalog/catalog_cache.h"
#include "base/catalog/catalog_tables.h"

/* Refuses a read-only transaction, and takes the DDL lock. */
extern void catalog_write_begin(const char *command);

/* One statement with text arguments, whose effect this backend's cache shows at once. */
extern void catalog_write(NodeSet nodes, const char *sql, int nargs, const char *const *args);

#define catalog_write_with(nodes, sql, ...)                                                        \
	catalog_write(nodes, sql, lengthof(((const char *[]){__VA_ARGS__})),                           \
				  (const char *[]){__VA_ARGS__})

/* An id for a new zone or table. */
extern int catalog_next_id(void);

/* Adds or replaces a table's row.  Each node finds the relation by its qualified name. */
extern void table_row_write(NodeSet nodes, const TableRow *row, const char *relation);
extern void table_row_delete(int id);

/* Arguments. */
extern char *int_argument(int64 value);
extern char *relation_argument(Oid relid);

#endif
