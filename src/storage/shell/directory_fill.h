/*
 * directory_fill.h
 *	  Enters the rows that a table already has into a new directory.
 */
#ifndef COLOCATE_DIRECTORY_FILL_H
#define COLOCATE_DIRECTORY_FILL_H

#include "base/catalog/catalog_cache.h"

/* For a chain key.  Raises an error if two rows have one value. */
extern void directory_fill(const DistTable *parent, const Key *key);

/* For a global index.  Raises an error if two rows conflict. */
extern void global_index_fill(const DistTable *table, Oid index);

#endif
