/*
 * placement.h
 *	  Spreads a zone's partitions over nodes.
 */
#ifndef COLOCATE_PLACEMENT_H
#define COLOCATE_PLACEMENT_H

#include "base/catalog/catalog_cache.h"

typedef struct PlacementGoal
{
	NodeSet nodes;	 /* to spread over; at least one */
	NodeSet kept;	 /* other nodes, whose targets are left as they are */
	NodeSet sources; /* a partition without a copy on these cannot move */
	bool is_empty;	 /* there is nothing to copy, so every partition can */
} PlacementGoal;

/*
 * Targets that are as even as can be.  Those are the present ones if they
 * will do, and otherwise take the fewest new copies, and then the fewest new
 * primaries that those copies allow.
 */
extern Target *placement_plan(const Zone *zone, const PlacementGoal *goal);

/* Whether placement_plan() would return the present targets.  Much cheaper than it. */
extern bool placement_is_even(const Zone *zone, const PlacementGoal *goal);

#endif
