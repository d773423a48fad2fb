/*
 * partition_of.h
 *	  From a table and key values, as users give them, to a partition.
 */
#ifndef COLOCATE_PARTITION_OF_H
#define COLOCATE_PARTITION_OF_H

#include "nodes/primnodes.h"

#include "base/catalog/catalog_cache.h"

/* Locks it, and raises an error unless it is distributed. */
extern const DistTable *dist_table_lock(Oid relid);

extern Const *typed_constant(Oid type, Datum value, bool isnull);
extern Const *argument_constant(FunctionCallInfo fcinfo, int argument);

/* A value as a column of the colocation key would store it, which may round or pad it. */
extern Expr *as_key_column(Node *value, const DistTable *table, int column);
extern void check_key_width(const DistTable *table, int count);

/* Takes one Const for each column of the colocation key. */
extern int partition_of(const DistTable *table, List *constants);

#endif
