/*
 * internal.h
 *	  What the files of catalog/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_CATALOG_INTERNAL_H
#define COLOCATE_CATALOG_INTERNAL_H

#include "base/catalog/catalog.h"
#include "base/util/node_set.h"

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

#endif
