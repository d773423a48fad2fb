/*
 * remote_paths.c
 *	  Remote rels, the paths of our plan nodes, and the plans made from those paths.
 *
 * Until PostgreSQL has resolved the plan's references, each of these nodes describes its input by a
 * copy of the expressions in custom_scan_tlist.  finish_plan.c then replaces those by positions.
 */
#include "postgres.h"

#include <limits.h>
#include <math.h>

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/memutils.h"

#include "base/util/compat.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"
#include "transaction/daemon/daemon.h"

/* In the planner's units, in which a row of a sequential scan costs about 0.02. */
#define REQUEST_COST 10.0
#define ROW_TRANSFER_COST 0.02
#define BYTE_TRANSFER_COST 0.0001
#define LEAF_SWITCH_COST 0.3
#define MICROSECOND_COST 0.25

/* Latency counts in steps of this many microseconds, so that no plan follows its jitter. */
#define LATENCY_STEP 100

static void
path_init(CustomPath *custom, const CustomPathMethods *methods, RelOptInfo *parent, Path *input)
{
	custom->path = *input;
	custom->path.type = T_CustomPath;
	custom->path.pathtype = T_CustomScan;
	custom->path.parent = parent;
	custom->path.parallel_aware = false;
	custom->path.parallel_safe = false;
	custom->path.parallel_workers = 0;
	custom->custom_paths = list_make1(input);
	custom->methods = methods;
}

static CustomScan *
scan_init(CustomScan *scan, const CustomScanMethods *methods, List *tlist, Plan *input)
{
	NodeSetTag(scan, T_CustomScan);
	scan->methods = methods;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.lefttree = input;
	scan->custom_scan_tlist = copyObject(tlist);
	return scan;
}

/*
 * Only planning a Sort turns pathkeys into columns and operators.  So a node
 * that merges has a SortPath as its input, of whose plan it keeps the keys.
 */
static Path *
sort_for_keys(PlannerInfo *root, Path *input, List *pathkeys)
{
	return (Path *) create_sort_path(root, input->parent, input, pathkeys, -1);
}

static Sort *
take_sort_keys(Plan **input)
{
	Sort *sort = castNode(Sort, *input);

	*input = sort->plan.lefttree;
	sort->plan.lefttree = NULL;
	sort->plan.targetlist = NIL;
	return sort;
}

/* custom_private: the kind, the zone, whether it merges, and the restrictions. */
static Plan *
plan_loop(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *inputs)
{
	Plan *input = linitial(inputs);
	Sort *order = boolVal(lthird(path->custom_private)) ? take_sort_keys(&input) : NULL;
	CustomScan *scan = scan_init(makeNode(CustomScan), &partition_loop_methods, tlist, input);

	scan->custom_exprs = copyObject(lfourth(path->custom_private));
	scan->custom_private = list_make5(linitial(path->custom_private), lsecond(path->custom_private),
									  order, makeInteger(-1), makeInteger(-1));
	return (Plan *) scan;
}

static const CustomPathMethods loop_path_methods = {"Partition Loop", plan_loop};

/* A copy without restriction clauses, or PostgreSQL would test the pseudoconstant ones again. */
static RelOptInfo *
bare_relation(RelOptInfo *rel)
{
	RelOptInfo *bare;

	if (rel->baserestrictinfo == NIL)
		return rel;
	bare = palloc(sizeof(RelOptInfo));
	*bare = *rel;
	bare->baserestrictinfo = NIL;
	return bare;
}

static CustomPath *
loop_path_create(Path *input, LoopKind kind, const Distribution *dist, bool merges)
{
	CustomPath *loop = makeNode(CustomPath);

	path_init(loop, &loop_path_methods, bare_relation(input->parent), input);
	loop->custom_private =
		list_make4(makeInteger(kind), makeInteger(dist->zone->id), makeBoolean(merges),
				   kind == LOOP_ALL ? dist->key_restrictions : NIL);
	if (!distribution_is_single(dist))
	{
		Cost switches = (dist->zone->npartitions - 1) * LEAF_SWITCH_COST;

		loop->path.total_cost += switches;
		if (merges)
			loop->path.startup_cost += switches;
		else
			loop->path.pathkeys = NIL;
	}
	return loop;
}

Path *
all_leaves_path_create(RelOptInfo *rel, Path *scan, const Distribution *dist)
{
	Path *loop = (Path *) loop_path_create(scan, LOOP_ALL, dist, false);

	loop->parent = rel;
	return loop;
}

/* Whether running a path for many partitions side by side takes little memory. */
static bool
is_streaming(Path *path)
{
	switch (nodeTag(path))
	{
		case T_IndexPath:
			return true;
		case T_IncrementalSortPath:
			return is_streaming(((IncrementalSortPath *) path)->spath.subpath);
		case T_ProjectionPath:
			return is_streaming(((ProjectionPath *) path)->subpath);
		case T_UpperUniquePath:
			return is_streaming(((UpperUniquePath *) path)->subpath);
		case T_AggPath:
			return ((AggPath *) path)->aggstrategy == AGG_SORTED &&
				   is_streaming(((AggPath *) path)->subpath);
		case T_MergePath:
			if (((MergePath *) path)->outersortkeys != NIL ||
				((MergePath *) path)->innersortkeys != NIL)
				return false;
			/* FALLTHROUGH */
		case T_NestPath:
			return is_streaming(((JoinPath *) path)->outerjoinpath) &&
				   is_streaming(((JoinPath *) path)->innerjoinpath);
		default:
			return false;
	}
}

/* Instances of a plan that run side by side would share the state of a subplan. */
bool
can_merge_partitions(PlannerInfo *root, Path *path)
{
	return root->glob->subplans == NIL && is_streaming(path);
}

static Path *
loop_in_order(PlannerInfo *root, Path *path, const Distribution *dist, List *pathkeys)
{
	CustomPath *loop;

	if (distribution_is_single(dist))
		return (Path *) loop_path_create(path, LOOP_ASSIGNED, dist, false);

	if (pathkeys != NIL && can_merge_partitions(root, path))
	{
		loop = loop_path_create(path, LOOP_ASSIGNED, dist, true);
		loop->custom_paths = list_make1(sort_for_keys(root, path, pathkeys));
		loop->path.pathkeys = pathkeys;
		return (Path *) loop;
	}

	/* One sort of the node's rows takes the place of one per partition. */
	if (IsA(path, SortPath))
		path = ((SortPath *) path)->subpath;
	loop = loop_path_create(path, LOOP_ASSIGNED, dist, false);
	if (pathkeys == NIL)
		return (Path *) loop;
	return (Path *) create_sort_path(root, loop->path.parent, (Path *) loop, pathkeys,
									 root->limit_tuples);
}

Fragment
fragment_loop(PlannerInfo *root, const Fragment *fragment, List *pathkeys)
{
	Fragment result = *fragment;

	if (!fragment->looped && fragment->dist->zone != NULL)
		result.path = loop_in_order(root, fragment->path, fragment->dist, pathkeys);
	result.looped = true;
	return result;
}

static Plan *
plan_exchange(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist, List *clauses,
			  List *inputs)
{
	ExchangePath *path = (ExchangePath *) custom;
	PlannedExchange *planned = palloc0(sizeof(PlannedExchange));
	Plan *input = linitial(inputs);

	planned->path = path;
	planned->order = path->merges ? take_sort_keys(&input) : NULL;
	planned->placed_by = distribution_describe(root, path->fragment.dist);
	scan_init(&planned->scan, &exchange_methods, tlist, input);
	planned->scan.custom_exprs = copyObject(path->fragment.dist->key_restrictions);
	if (list_length(inputs) > 1)
		planned->scan.scan.plan.righttree = lsecond(inputs);

	if (path->projects)
	{
		Plan *plan = &planned->scan.scan.plan;
		Index lowest = root->qual_security_level;
		ListCell *cell;

		/* PostgreSQL has put the clauses in the order that row security needs. */
		foreach (cell, clauses)
		{
			RestrictInfo *clause = lfirst(cell);

			if (clause->pseudoconstant || !list_member_ptr(path->local_quals, clause))
				continue;
			plan->qual = lappend(plan->qual, clause->clause);
			lowest = Min(lowest, clause->security_level);
			if (clause->security_level == lowest && lowest < root->qual_security_level)
				planned->policy_quals = list_length(plan->qual);
		}
		planned->scan.custom_scan_tlist = list_truncate(
			copyObject(input->targetlist), list_length(path->fragment.path->pathtarget->exprs));
	}
	return (Plan *) planned;
}

static const CustomPathMethods exchange_path_methods = {"Exchange", plan_exchange};

static double
remote_share(void)
{
	return 1 - 1.0 / node_set_size(cluster_get()->nodes);
}

/* A row's cost on average, given that some are on the right node already. */
Cost
row_transfer_cost(const Path *path)
{
	return (ROW_TRANSFER_COST + BYTE_TRANSFER_COST * path->pathtarget->width) * remote_share();
}

Cost
round_trip_cost(void)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);
	int latency = state != NULL ? state->latency : 0;

	return (latency - latency % LATENCY_STEP) * MICROSECOND_COST;
}

static void
cost_exchange(Path *path, const Distribution *dist)
{
	int nodes = distribution_node_count(dist);
	Cost requests = (REQUEST_COST * nodes + round_trip_cost()) * remote_share();

	/* What is on every node is read here. */
	if (dist->zone == NULL)
		return;
	path->startup_cost = path->startup_cost / nodes + requests;
	path->total_cost = path->total_cost / nodes + requests + path->rows * row_transfer_cost(path);
}

ExchangePath *
exchange_path_create(PlannerInfo *root, RelOptInfo *rel, const Fragment *fragment, List *pathkeys)
{
	ExchangePath *exchange = palloc0(sizeof(ExchangePath));
	Path *input = fragment_loop(root, fragment, pathkeys).path;
	Path *fallback = fragment->fallback;

	note_remote_plan(root);
	path_init(&exchange->base, &exchange_path_methods, rel, input);
	exchange->base.path.pathkeys = pathkeys;
	exchange->fragment = *fragment;
	cost_exchange(&exchange->base.path, fragment->dist);

	exchange->merges = pathkeys != NIL && !distribution_is_single(fragment->dist);
	if (exchange->merges)
		exchange->base.custom_paths = list_make1(sort_for_keys(root, input, pathkeys));

	if (fallback != NULL && !pathkeys_contained_in(pathkeys, fallback->pathkeys))
		fallback = (Path *) create_sort_path(root, fallback->parent, fallback, pathkeys, -1);
	if (fallback != NULL)
		exchange->base.custom_paths = lappend(exchange->base.custom_paths, fallback);
	return exchange;
}

ExchangePath *
plain_exchange(Path *path)
{
	if (IsA(path, CustomPath) && ((CustomPath *) path)->methods == &exchange_path_methods &&
		!((ExchangePath *) path)->projects)
		return (ExchangePath *) path;
	return NULL;
}

static Plan *
plan_lookup(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			List *inputs)
{
	Plan *input = linitial(inputs);
	CustomScan *scan = scan_init(makeNode(CustomScan), &lookup_methods, tlist, input);

	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->custom_scan_tlist = copyObject(input->targetlist);
	return (Plan *) scan;
}

static const CustomPathMethods lookup_path_methods = {"Lookup", plan_lookup};

/* PostgreSQL gives the plan its relation's conditions, with those of its parameterization. */
Path *
lookup_path_create(Path *input, Path *replaced, List *quals)
{
	CustomPath *lookup = makeNode(CustomPath);
	RelOptInfo *rel = palloc(sizeof(RelOptInfo));

	*rel = *replaced->parent;
	rel->baserestrictinfo = quals;
	path_init(lookup, &lookup_path_methods, rel, replaced);
	lookup->path.pathkeys = NIL;
	lookup->custom_paths = list_make1(input);
	return (Path *) lookup;
}

static Plan *
plan_dispatch(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
			  List *inputs)
{
	CustomScan *scan = scan_init(makeNode(CustomScan), &dispatch_methods, tlist, linitial(inputs));

	scan->custom_private = path->custom_private;
	if (boolVal(plan_field(scan, DISPATCH_PROJECTS)))
		scan->custom_scan_tlist = copyObject(outerPlan(scan)->targetlist);
	return (Plan *) scan;
}

static const CustomPathMethods dispatch_path_methods = {"Exchange", plan_dispatch};

Path *
dispatch_path_create(PlannerInfo *root, Path *input, List *fields)
{
	CustomPath *dispatch = makeNode(CustomPath);

	note_remote_plan(root);
	path_init(dispatch, &dispatch_path_methods, fetch_upper_rel(root, UPPERREL_FINAL, NULL), input);
	dispatch->custom_private = fields;
	if (boolVal(list_nth(fields, DISPATCH_PROJECTS)))
		dispatch->custom_paths = list_make1(castNode(ProjectionPath, input)->subpath);
	return (Path *) dispatch;
}

/* Its address marks a relation's fdw_private as ours. */
static const char owner;

RemoteRels *
remote_rels_of(RelOptInfo *rel)
{
	RemoteRels *remotes = rel->fdwroutine == NULL ? rel->fdw_private : NULL;

	return remotes != NULL && remotes->owner == &owner ? remotes : NULL;
}

RemoteRels *
remote_rels_ensure(RelOptInfo *rel)
{
	Assert(rel->fdwroutine == NULL);

	/* The genetic optimizer frees joins, but not their inputs, after each trial. */
	if (remote_rels_of(rel) == NULL)
	{
		rel->fdw_private = MemoryContextAllocZero(GetMemoryChunkContext(rel), sizeof(RemoteRels));
		((RemoteRels *) rel->fdw_private)->owner = &owner;
	}
	return rel->fdw_private;
}

RemoteRel *
remote_rel_create(RelOptInfo *rel, const Distribution *dist)
{
	RemoteRel *remote = palloc(sizeof(RemoteRel));
	RelOptInfo *copy = palloc(sizeof(RelOptInfo));

	*copy = *rel;
	copy->fdw_private = NULL;
	copy->consider_parallel = false;
	copy->pathlist = copy->partial_pathlist = copy->cheapest_parameterized_paths = NIL;
	copy->cheapest_startup_path = copy->cheapest_total_path = copy->cheapest_unique_path = NULL;
	copy->ppilist = list_copy(rel->ppilist);
	copy->unique_for_rels = list_copy(rel->unique_for_rels);
	copy->non_unique_for_rels = list_copy(rel->non_unique_for_rels);
	remote->rel = copy;
	remote->dist = dist;
	return remote;
}

/* Rule 3: r is read once per partition, so "r WHERE random() < 0.5" would differ between them. */
bool
can_evaluate_remotely(void *expression, const Distribution *dist)
{
	return is_shippable(expression, dist) &&
		   (dist->zone != NULL || !contain_volatile_functions(expression));
}

/*
 * How often the fragment will run is not known.  Switching when the round
 * trips so far have cost as much as the transfer is never more than twice as
 * dear as the better choice would have been.
 */
void
fragment_weigh_fallback(PlannerInfo *root, Fragment *fragment)
{
	Path *fallback = fragment->fallback;
	Cost each_run;

	fragment->fallback = NULL;
	if (fallback == NULL || fragment->dist->zone == NULL)
		return;
	each_run =
		exchange_path_create(root, fragment->path->parent, fragment, NIL)->base.path.total_cost;
	if (fragment->rescan_cost >= each_run)
		return;
	fragment->fallback = fallback;
	fragment->fallback_beats_probes =
		fragment->rescan_cost < each_run - round_trip_cost() * remote_share();
	fragment->fallback_after =
		(int) Min(ceil(fragment->transfer_cost / (each_run - fragment->rescan_cost)), INT_MAX);
}

void
fragment_set_fallback(PlannerInfo *root, Fragment *fragment, const RemoteRels *remotes)
{
	fragment->fallback = remotes->fallback;
	fragment->transfer_cost = remotes->transfer_cost;
	fragment->rescan_cost = remotes->rescan_cost;
	fragment_weigh_fallback(root, fragment);
}

/* The leading keys of a LIMIT's order that are columns of a relation that is yet to be joined. */
static List *
order_for_limit(PlannerInfo *root, const RelOptInfo *rel)
{
	List *order = NIL;
	ListCell *key;

	if (root->limit_tuples <= 0 || IS_OTHER_REL(rel) ||
		bms_is_subset(root->all_baserels, rel->relids))
		return NIL;
	foreach (key, root->query_pathkeys)
	{
		EquivalenceClass *class = lfirst_node(PathKey, key)->pk_eclass;

		if (class->ec_has_volatile || !class_is_among(class, rel->reltarget->exprs))
			break;
		order = lappend(order, lfirst(key));
	}
	return order;
}

/*
 * A nested loop over sorted rows can stop at the LIMIT.  PostgreSQL sorts before a join only for a
 * parallel plan, which a distributed table does not get.
 */
static void
gather_sorted(PlannerInfo *root, RelOptInfo *rel, const RemoteRel *remote)
{
	List *order = order_for_limit(root, rel);
	Path *path = remote->rel->cheapest_total_path;
	Fragment fragment = {.dist = remote->dist};

	if (order == NIL || path == NULL || path->param_info != NULL ||
		pathkeys_contained_in(order, path->pathkeys))
		return;
	fragment.path = (Path *) create_sort_path(root, remote->rel, path, order, -1);
	add_path(rel, (Path *) exchange_path_create(root, rel, &fragment, order));
}

/* If a LIMIT comes next, even a node that has to sort reads only so many rows of a partition. */
static Path *
gather_in_order(PlannerInfo *root, RelOptInfo *rel, const Fragment *fragment)
{
	const Path *input = fragment->path;
	Path *path = (Path *) exchange_path_create(root, rel, fragment, input->pathkeys);

	if (root->limit_tuples > 0 && root->parse->rowMarks == NIL &&
		!distribution_is_single(fragment->dist) && !can_merge_partitions(root, fragment->path) &&
		bms_is_subset(root->all_baserels, rel->relids) &&
		pathkeys_contained_in(root->query_pathkeys, input->pathkeys))
	{
		double share = root->limit_tuples * fragment->dist->zone->npartitions / input->rows;

		path->startup_cost =
			Min(path->startup_cost, input->startup_cost + share * path->total_cost);
	}
	return path;
}

static void
gather_remote_rel(PlannerInfo *root, RelOptInfo *rel, const RemoteRels *remotes,
				  const RemoteRel *remote)
{
	ListCell *cell;

	foreach (cell, remote->rel->pathlist)
	{
		Path *path = lfirst(cell);
		Fragment fragment = {.path = path, .dist = remote->dist};

		if (path->param_info != NULL)
			continue;
		fragment_set_fallback(root, &fragment, remotes);
		if (path->pathkeys != NIL)
			add_path(rel, gather_in_order(root, rel, &fragment));
		add_path(rel, (Path *) exchange_path_create(root, rel, &fragment, NIL));
	}
	if (remotes->fallback == NULL)
		gather_sorted(root, rel, remote);
}

void
gather_remote_rels(PlannerInfo *root, RelOptInfo *rel, RemoteRels *remotes)
{
	Assert(remotes->partitioned != NULL || remotes->everywhere != NULL);
	rel->pathlist = NIL;
	rel->partial_pathlist = NIL;
	rel->consider_parallel = false;

	if (remotes->partitioned != NULL)
		gather_remote_rel(root, rel, remotes, remotes->partitioned);
	if (remotes->everywhere != NULL &&
		(remotes->partitioned == NULL || remotes->partitioned->dist->confining_key == NULL))
		gather_remote_rel(root, rel, remotes, remotes->everywhere);
}
