/*
 * layout_origin.h
 *	  Whether the user named a table's key and parent, or colocate chose them.
 */
#ifndef COLOCATE_LAYOUT_ORIGIN_H
#define COLOCATE_LAYOUT_ORIGIN_H

#include "catalog/catalog_cache.h"

/* These numbers are stored. */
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

#endif
