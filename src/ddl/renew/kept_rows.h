/*
 * kept_rows.h
 *	  Takes the rows that only this node has through a change of their table's definition.
 */
#ifndef COLOCATE_KEPT_ROWS_H
#define COLOCATE_KEPT_ROWS_H

#include "catalog/pg_attribute.h"
#include "nodes/bitmapset.h"

#include "base/catalog/catalog_cache.h"

typedef struct KeptRows KeptRows;

/* Copies the rows of a table's leaves, until the transaction ends.  NULL if there are none. */
extern KeptRows *kept_rows_take(List *leaves);

/*
 * Puts those that belong in the partitions into the table's leaves, which are empty.
 * "same_layout" says that its zone, key and chain are as they were.
 */
extern void kept_rows_restore(KeptRows *rows, const DistTable *table, const Bitmapset *partitions,
							  bool same_layout);

/* The enum's labels are not those of when the rows were taken, so restoring them is to fail. */
extern void kept_rows_relabeled(KeptRows *rows, Oid type);

/*
 * Fails if a row of the leaves breaks a NOT NULL or CHECK constraint of their table or of a
 * domain, or has no value for a new column that has a default.
 */
extern void kept_rows_check(Oid relid, List *leaves, int old_columns, bool domains_changed);

extern Datum column_value_from_text(Form_pg_attribute column, const char *text);

#endif
