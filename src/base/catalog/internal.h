/*
 * internal.h
 *	  What the files of catalog/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_CATALOG_INTERNAL_H
#define COLOCATE_CATALOG_INTERNAL_H

#include "base/catalog/catalog.h"
#include "base/util/utility_call.h"

/* --- balance.c: Shares work evenly among nodes, at the least cost. */

/* One expensive pick outweighs any number of reluctant ones.  Reluctance is 0 to 7. */
#define PICK_COST(expensive, reluctance) (((expensive) ? 16 : 0) + (reluctance))

/* Something that needs a number of different nodes.  A node's load is how often it is picked. */
typedef struct Choice
{
	int count;
	NodeSet allowed; /* at least that many */
	NodeSet picked;
	uint8 cost[MAX_NODES];
} Choice;

/* Whether the picks are valid, and no others would load the nodes more evenly.  Ignores costs. */
extern bool choices_are_balanced(const Choice *choices, int nchoices);

/* Picks afresh: of the most even ways, the cheapest. */
extern void choices_balance(Choice *choices, int nchoices);

/* --- catalog_cache.c */

extern void catalog_init(void);

/* --- catalog_tables.c */

/* The version of everything stored: the catalog, the hash and the leaves. */
#define CATALOG_FORMAT 1

extern void catalog_tables_init(void);

extern char *extension_version(void); /* NULL without the extension */

/* For a database that has the extension.  Reads none of its tables. */
extern bool extension_has_library_version(void);

/* Waits for the transaction that is adding a table, which may have committed on other nodes. */
extern void table_row_await(int id);

/* --- version_check.c */

extern void version_check_init(void);

/* For hooks.c. */
extern void version_check_utility(UtilityCall *call);

#endif
