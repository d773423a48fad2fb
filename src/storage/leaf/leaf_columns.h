/*
 * leaf_columns.h
 *	  Gives a leaf the columns of its shell, by writing its rows of pg_attribute.
 */
#ifndef COLOCATE_LEAF_COLUMNS_H
#define COLOCATE_LEAF_COLUMNS_H

#include "utils/relcache.h"

/* Adds the columns that the leaf lacks, and mends the others. */
extern void leaf_columns_reconcile(Oid leaf, Relation shell);

/* Sets what a column reads as in rows that are older than it. */
extern void set_missing_value(Oid relid, AttrNumber attnum, Datum value, bool isnull);

#endif
