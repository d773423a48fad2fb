/*
 * model_table.h
 *	  A distributed table as the advice sees it: its facts, and a layout that can be tried out.
 */
#ifndef COLOCATE_MODEL_TABLE_H
#define COLOCATE_MODEL_TABLE_H

#include "base/catalog/catalog_cache.h"

typedef struct ModelTable ModelTable;

/* Columns are attribute numbers. */
typedef struct ModelLayout
{
	const Zone *zone; /* NULL for a copy on every node; a chained table's is its parent's */
	List *key;
	List *families;		/* if the key is hashed: each column's operator family */
	ModelTable *parent; /* NULL if the key is hashed */
	List *parent_key;
} ModelLayout;

typedef struct UniqueKey
{
	List *columns;
	Oid index; /* InvalidOid if only a chain keeps it unique, or nothing does */
	bool enforced;
} UniqueKey;

struct ModelTable
{
	Oid relid;
	int id;
	double rows;
	double bytes;
	List *unique_keys;
	bool may_change;

	ModelLayout layout;
	bool on_trial; /* its layout is being tried out */

	double written_bytes; /* what the recorded writes would send to one more node */
};

/* Finds or adds the table and its whole family in the list.  NULL if it has been dropped. */
extern ModelTable *model_table_load(List **tables, int id);

extern const Zone *model_zone(const ModelTable *table);
extern bool model_descends_from(const ModelTable *table, const ModelTable *ancestor);

/* These return false if the table cannot have that layout. */
extern bool model_layout_hashed(ModelLayout *layout, const ModelTable *table, const Zone *zone,
								List *key);
extern bool model_layout_chained(ModelLayout *layout, const ModelTable *table, List *key,
								 ModelTable *parent, List *parent_key);

/* At most what part of the rows has the key's commonest value, by the statistics; or 0. */
extern double commonest_share(const ModelTable *table, List *key);

#endif
