/*
 * table_layout.h
 *	  From what the user asked for to a table's zone, key and parent.
 */
#ifndef COLOCATE_TABLE_LAYOUT_H
#define COLOCATE_TABLE_LAYOUT_H

#include "catalog/catalog_cache.h"

/* What is left out is NULL, NIL or false. */
typedef struct TableOptions
{
	char *zone;
	List *key;	  /* column names, as C strings */
	char *parent; /* "table" or "table(column, ...)" */
	bool by_hash;
	char *storage_profile;
	List *doomed; /* attribute numbers: choose the default key anew, without these */
} TableOptions;

typedef struct Layout
{
	const Zone *zone;
	List *key;	/* attribute numbers */
	Oid parent; /* InvalidOid if the key is hashed */
	List *parent_key;
} Layout;

/* The setting colocate.default_zone. */
extern char *default_zone_name;

extern void table_layout_init(void);

/* What the options leave open stays as it is, or for a local table gets its default. */
extern Layout layout_choose(Relation rel, const TableOptions *options);

extern Layout layout_of(const DistTable *table);

/* Attribute numbers, or NIL. */
extern List *primary_key_columns(Oid relid);

/* Refers past a parent that is itself placed by the columns referred to. */
extern void layout_shorten_chain(Layout *layout);

/* The table and all that are chained to it, each after its parent, as OIDs. */
extern List *table_family(Oid relid);

/* Raises an error unless the user may say where this table's rows go. */
extern void check_table_owner(Oid relid);

#endif
