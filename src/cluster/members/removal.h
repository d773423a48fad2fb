/*
 * removal.h
 *	  The first and the last step in removing a node.  Moves drain it in between.
 */
#ifndef COLOCATE_REMOVAL_H
#define COLOCATE_REMOVAL_H

#include "base/catalog/catalog_cache.h"

/*
 * Refuses to go on without a node that has the last current replica of a partition
 * with tables.  "way_out" is the hint.
 */
extern void refuse_to_lose_rows(int node, const char *way_out);

/* Whether that would not refuse. */
extern bool can_do_without(int node);

/* These two come after placement_begin(). */
extern void removal_begin(int node, bool force);

/* Drops a member that has been drained.  Returns whether there was one. */
extern bool removal_step(void);

/* After a zone has lost rows, whose entries are not the ones that its directories have lost. */
extern void refill_directories(const Zone *zone);

extern bool removal_is_due(void);

#endif
