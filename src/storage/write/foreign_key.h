/*
 * foreign_key.h
 *	  A foreign key between distributed tables, and how it relates to their placement.
 */
#ifndef COLOCATE_FOREIGN_KEY_H
#define COLOCATE_FOREIGN_KEY_H

#include "executor/tuptable.h"

#include "base/catalog/catalog_cache.h"

typedef struct ForeignKey
{
	const DistTable *child;
	const DistTable *parent;
	bool match_full;
	bool validated;
	bool deferrable;

	int ncolumns;
	AttrNumber child_columns[INDEX_MAX_KEYS];
	AttrNumber parent_columns[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS]; /* with the parent's value on the left */

	/* What ON DELETE SET NULL sets. */
	int ncleared;
	AttrNumber cleared[INDEX_MAX_KEYS];
} ForeignKey;

/* Returns false if the constraint is gone, or one of its tables is local. */
extern bool foreign_key_get(Oid constraint, ForeignKey *key);

/* Whether a table refers to another, and whether any refers to it. */
extern bool has_foreign_key(Relation table);
extern bool is_referenced(Relation table);

/* The place of a parent's column in the foreign key, or -1. */
extern int foreign_key_place(const ForeignKey *key, AttrNumber parent_column);

/* Whether each row is in the partition of the row that it refers to. */
extern bool foreign_key_is_colocated(const ForeignKey *key);

#endif
