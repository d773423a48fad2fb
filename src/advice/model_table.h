/*
 * model_table.h
 *	  A distributed table as the advice sees it: its facts, and a place that can be tried out.
 */
#ifndef COLOCATE_MODEL_TABLE_H
#define COLOCATE_MODEL_TABLE_H

#include "catalog/catalog_cache.h"

typedef struct ModelTable ModelTable;

/* Columns are attribute numbers. */
typedef struct Place
{
	const Zone *zone; /* NULL for a copy on every node; a chained table's is its parent's */
	List *key;
	List *families;		/* if the key is hashed: each column's operator family */
	ModelTable *parent; /* NULL if the key is hashed */
	List *parent_key;
} Place;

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
	bool may_move;

	Place place;
	bool on_trial; /* its place is being tried out */

	double written_bytes; /* what the recorded writes would send to one more node */
};

/* Finds or adds the table and its whole family in the list.  NULL if it has been dropped. */
extern ModelTable *model_table_load(List **tables, int id);

extern bool may_advise_on(Oid relid);

extern const Zone *model_zone(const ModelTable *table);
extern bool model_descends_from(const ModelTable *table, const ModelTable *ancestor);

/* These return false if the table cannot be placed so. */
extern bool place_by_hash(Place *place, const ModelTable *table, const Zone *zone, List *key);
extern bool place_in_chain(Place *place, const ModelTable *table, List *key, ModelTable *parent,
						   List *parent_key);

/* At most what part of the rows has the key's commonest value, by the statistics; or 0. */
extern double commonest_share(const ModelTable *table, List *key);

#endif
