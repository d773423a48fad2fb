/*
 * table_layout.h
 *	  A table's layout, which is its zone, key and parent, and who chose it.
 */
#ifndef COLOCATE_TABLE_LAYOUT_H
#define COLOCATE_TABLE_LAYOUT_H

#include "base/catalog/catalog_cache.h"

typedef struct Layout
{
	const Zone *zone;
	List *key;	/* attribute numbers */
	Oid parent; /* InvalidOid if the key is hashed */
	List *parent_key;
} Layout;

/* Whether the user named a key or a parent, or colocate chose it.  These numbers are stored. */
typedef enum ChoiceOrigin
{
	ORIGIN_UNKNOWN = 0, /* the table or its dump is from release 0.1.0 */
	ORIGIN_NAMED = 1,
	ORIGIN_CHOSEN = 2
} ChoiceOrigin;

typedef struct LayoutOrigin
{
	ChoiceOrigin key;
	ChoiceOrigin parent; /* means nothing unless the table is chained */
} LayoutOrigin;

/* The setting colocate.default_zone. */
extern char *default_zone_name;

extern void table_layout_init(void);

extern Layout layout_of(const DistTable *table);

/* Attribute numbers, or NIL. */
extern List *primary_key_columns(Oid relid);

/* Refers past a parent that is itself placed by the columns referred to. */
extern void layout_shorten_chain(Layout *layout);

/* The table and all that are chained to it, each after its parent, as OIDs. */
extern List *table_family(Oid relid);

/* Raises an error unless the user may say where this table's rows go. */
extern void check_table_owner(Oid relid);

/* By the table's id. */
extern LayoutOrigin layout_origin(int id);

/* The caller holds the DDL lock. */
extern void layout_origin_write(int id, LayoutOrigin origin);

/* Where the origin is unknown, these say whether colocate would have chosen the same. */
extern bool key_is_chosen(const DistTable *table);
extern bool chain_is_inferred(const DistTable *table);

/* For labels.  ORIGIN_UNKNOWN has no name, and stands for NULL or any other. */
extern const char *origin_name(ChoiceOrigin origin);
extern ChoiceOrigin origin_named(const char *name);

/* The OIDs of the tables that are chained to this one by inference. */
extern List *inferred_children(Oid relid);

#endif
