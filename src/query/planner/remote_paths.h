/*
 * remote_paths.h
 *	  The paths of our plan nodes, and the plans made from them.
 */
#ifndef COLOCATE_REMOTE_PATHS_H
#define COLOCATE_REMOTE_PATHS_H

#include "nodes/plannodes.h"

#include "query/planner/distribution.h"

/* Work for the nodes. */
typedef struct Fragment
{
	Path *path;
	const Distribution *dist;
	bool looped;	   /* the path runs once per node, and no longer once per partition */
	bool unrepeatable; /* two runs on the same rows may give different results */

	/* For a fragment that is rescanned: the same rows from one transfer, and when to switch. */
	Path *fallback;
	int fallback_after;
} Fragment;

typedef struct ExchangePath
{
	CustomPath base;
	Fragment fragment;
	bool merges;
	bool projects;	   /* the coordinator evaluates its target and these quals */
	List *local_quals; /* RestrictInfos */
	bool takes_write;  /* the ModifyTable above it is to join the fragment */

	/* See shuffle_paths.h. */
	bool shuffles;
	int target_zone;
	List *hashed_columns;
} ExchangePath;

/* An Exchange's plan remembers its path until the fragment has been extracted. */
typedef struct PlannedExchange
{
	CustomScan scan;
	ExchangePath *path;
	Sort *order;
	char *placed_by;
} PlannedExchange;

/* The rows arrive sorted by the pathkeys, which each partition's or node's already are. */
extern ExchangePath *exchange_path_create(PlannerInfo *root, RelOptInfo *rel,
										  const Fragment *fragment, List *pathkeys);

extern Cost row_transfer_cost(const Path *path);

/* NULL unless the path is an Exchange that does nothing but pass on its fragment's rows. */
extern ExchangePath *plain_exchange(Path *path);
extern const Fragment *subplan_fragment(Plan *subplan);

/* The same rows from one run per node, sorted by the pathkeys. */
extern Fragment fragment_loop(PlannerInfo *root, const Fragment *fragment, List *pathkeys);

/* Scans the leaves that a distribution allows, of a table that is on every node. */
extern Path *all_leaves_path_create(RelOptInfo *rel, Path *scan, const Distribution *dist);

extern Path *lookup_path_create(Path *input, Path *replaced, List *quals);
extern Path *dispatch_path_create(PlannerInfo *root, Path *input, List *fields);

#endif
