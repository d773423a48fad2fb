/*
 * placement.h
 *	  Spreads a zone's partitions over nodes.
 */
#ifndef COLOCATE_PLACEMENT_H
#define COLOCATE_PLACEMENT_H

#include "catalog/catalog_cache.h"

/* Gives each node an even share of the primaries and of all copies. */
extern Target *placement_spread(int npartitions, int replicas, NodeSet nodes);

#endif
