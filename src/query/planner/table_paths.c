/*
 * table_paths.c
 *	  The paths of a distributed table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "base/util/compat.h"
#include "query/executor/executor.h"
#include "query/planner/internal.h"

/* A Lookup keeps this much in memory for each row, and may take several times hash_mem. */
#define LOOKUP_ENTRY_BYTES 20
#define LOOKUP_HASH_MEM_FACTOR 4

/* A scan of a table, and what of its work is left for the coordinator. */
typedef struct TableScan
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const DistTable *table;
	List *shipped; /* the restriction clauses that the nodes test */
	List *local;   /* and those that the coordinator does */
} TableScan;

/*
 * To recheck a join after a concurrent update, PostgreSQL fetches the other
 * tables' rows again by TID.  A backup's TIDs mean nothing on the primary, and
 * each fetch would be a round trip, so the rows are carried along instead.
 * But not those of subtables, which would come in their parent's shape.
 */
void
table_prepare(PlannerInfo *root, RelOptInfo *rel)
{
	PlanRowMark *mark = get_plan_rowmark(root->rowMarks, rel->relid);
	ListCell *cell;

	if (mark == NULL || mark->markType != ROW_MARK_REFERENCE || mark->rti != mark->prti ||
		planner_rt_fetch(rel->relid, root)->inh)
		return;
	mark->markType = ROW_MARK_COPY;
	mark->allMarkTypes = 1 << ROW_MARK_COPY;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (entry->resjunk && entry->resname != NULL &&
			strcmp(entry->resname, psprintf("ctid%u", mark->rowmarkId)) == 0)
		{
			Var *row =
				makeWholeRowVar(planner_rt_fetch(rel->relid, root), (int) rel->relid, 0, false);

			var_copy_nullability(row, (Var *) entry->expr);
			entry->expr = (Expr *) row;
			entry->resname = psprintf("wholerow%u", mark->rowmarkId);
		}
	}
}

/* Takes clauses off the nodes.  One that may leak goes with them if a policy put them before it. */
static void
keep_local(TableScan *scan, List *clauses)
{
	Index lowest = UINT_MAX;
	List *shipped = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		lowest = Min(lowest, ((RestrictInfo *) lfirst(cell))->security_level);
	foreach (cell, scan->shipped)
	{
		RestrictInfo *clause = lfirst(cell);

		if (list_member_ptr(clauses, clause) ||
			(clause->security_level > lowest && !clause->leakproof))
			scan->local = lappend(scan->local, clause);
		else
			shipped = lappend(shipped, clause);
	}
	scan->shipped = shipped;
}

static const Distribution *
scan_distribution(const TableScan *scan, List *join_clauses, bool use_directories)
{
	return distribution_of_table(scan->root, scan->rel, scan->table,
								 list_concat_copy(scan->shipped, join_clauses), use_directories);
}

static List *
join_clauses_of(const Path *path)
{
	return path->param_info != NULL ? path->param_info->ppi_clauses : NIL;
}

/* The table's own columns that a target and some conditions use. */
static PathTarget *
columns_target(const TableScan *scan, List *expressions, List *conditions)
{
	PathTarget *target = create_empty_pathtarget();
	List *used = list_copy(expressions);
	ListCell *cell;

	foreach (cell, conditions)
		used = lappend(used, ((RestrictInfo *) lfirst(cell))->clause);
	foreach (cell, pull_var_clause((Node *) used, PVC_RECURSE_PLACEHOLDERS))
	{
		if ((Index) ((Var *) lfirst(cell))->varno == scan->rel->relid)
			add_new_column_to_pathtarget(target, lfirst(cell));
	}
	return set_pathtarget_cost_width(scan->root, target);
}

/* Plans the scan afresh with other conditions and columns, and without any by TID. */
static RemoteRel *
replan_scan(const TableScan *scan, PathTarget *target)
{
	PlannerInfo *root = scan->root;
	RemoteRel *remote = remote_rel_create(scan->rel, scan_distribution(scan, NIL, true));
	RelOptInfo *rel = remote->rel;
	ListCell *cell;

	rel->baserestrictinfo = scan->shipped;
	rel->reltarget = target;
	rel->lateral_relids = rel->direct_lateral_relids = NULL;
	rel->ppilist = NIL;
	rel->rows = clamp_row_est(rel->tuples *
							  clauselist_selectivity(root, scan->shipped, 0, JOIN_INNER, NULL));
	cost_qual_eval(&rel->baserestrictcost, scan->shipped, root);

	if (planner_rt_fetch(rel->relid, root)->tablesample != NULL)
	{
		add_path(rel, create_samplescan_path(root, rel, NULL));
		return remote;
	}

	rel->indexlist = NIL;
	foreach (cell, scan->rel->indexlist)
	{
		IndexOptInfo *index = palloc(sizeof(IndexOptInfo));

		*index = *(IndexOptInfo *) lfirst(cell);
		index->rel = rel;
		index->predOK = false;
		rel->indexlist = lappend(rel->indexlist, index);
	}
	check_index_predicates(root, rel);
	add_path(rel, create_seqscan_path(root, rel, NULL, 0));
	create_index_paths(root, rel);
	return remote;
}

static bool
has_path_by_tid(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		if (IsA(lfirst(cell), TidPath) || IsA(lfirst(cell), TidRangePath) ||
			IsA(lfirst(cell), MaterialPath))
			return true;
	}
	return false;
}

static RemoteRel *
partitioned_rel(const TableScan *scan, const Distribution *dist)
{
	RemoteRel *remote;
	ListCell *cell;

	if (has_path_by_tid(scan->rel))
		remote = replan_scan(scan, scan->rel->reltarget);
	else
	{
		remote = remote_rel_create(scan->rel, dist);
		remote->rel->pathlist = scan->rel->pathlist;
		foreach (cell, remote->rel->pathlist)
			((Path *) lfirst(cell))->parent = remote->rel;
	}
	set_cheapest(remote->rel);
	return remote;
}

/* A row is locked on its primary, and each replica has a TID and transaction ids of its own. */
static bool
can_read_any_replica(const TableScan *scan)
{
	RelOptInfo *rel = scan->rel;
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &columns);
	pull_varattnos((Node *) extract_actual_clauses(scan->shipped, false), rel->relid, &columns);
	for (int column = MaxCommandIdAttributeNumber; column <= SelfItemPointerAttributeNumber;
		 column++)
	{
		if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns))
			return false;
	}
	return scan->table->zone->everywhere &&
		   planner_rt_fetch(rel->relid, scan->root)->tablesample == NULL &&
		   can_evaluate_remotely(scan->shipped, &distribution_everywhere) &&
		   can_evaluate_remotely(rel->reltarget->exprs, &distribution_everywhere);
}

static RemoteRel *
everywhere_rel(const TableScan *scan, const RemoteRel *partitioned)
{
	RemoteRel *remote = remote_rel_create(scan->rel, &distribution_everywhere);
	ListCell *cell;

	foreach (cell, partitioned->rel->pathlist)
	{
		Path *path = lfirst(cell);

		add_path(remote->rel,
				 all_leaves_path_create(remote->rel, path,
										scan_distribution(scan, join_clauses_of(path), false)));
	}
	set_cheapest(remote->rel);
	return remote;
}

static bool
has_hashable_equality(List *conditions)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		OpExpr *clause = (OpExpr *) ((RestrictInfo *) lfirst(cell))->clause;

		if (is_opclause(clause) && list_length(clause->args) == 2 &&
			op_hashjoinable(clause->opno, exprType(linitial(clause->args))) &&
			(IsA(strip_relabeling(linitial(clause->args)), Var) ||
			 IsA(strip_relabeling(lsecond(clause->args)), Var)))
			return true;
	}
	return false;
}

/* The rows of a rescanned path, picked out of one transfer of all that it could return. */
static void
plan_fallback(const TableScan *original, Path *path, RemoteRels *result)
{
	TableScan scan = *original;
	List *varying = NIL;
	List *conditions;
	RemoteRel *superset;
	Fragment fragment = {0};
	Path *transfer;
	ListCell *cell;

	/* A condition that can fail must not meet the rows that no rescan asks for. */
	foreach (cell, scan.shipped)
	{
		Node *clause = (Node *) ((RestrictInfo *) lfirst(cell))->clause;

		if (has_runtime_param(clause, NULL) || (contain_var_clause(clause) && can_fail(clause)))
			varying = lappend(varying, lfirst(cell));
	}
	scan.local = NIL;
	keep_local(&scan, varying);
	conditions = list_concat_copy(scan.local, join_clauses_of(path));
	if (contain_volatile_functions((Node *) original->shipped) ||
		planner_rt_fetch(scan.rel->relid, scan.root)->tablesample != NULL)
		return;

	superset = replan_scan(&scan, columns_target(&scan, path->pathtarget->exprs, conditions));
	if (superset->rel->rows * LOOKUP_ENTRY_BYTES >
		(double) get_hash_memory_limit() * LOOKUP_HASH_MEM_FACTOR)
		return;
	set_cheapest(superset->rel);
	fragment.path = superset->rel->cheapest_total_path;
	fragment.dist = superset->dist;
	transfer = (Path *) exchange_path_create(scan.root, superset->rel, &fragment, NIL);

	result->fallback = lookup_path_create(transfer, path, scan.local);
	result->transfer_cost = transfer->total_cost;
	result->rescan_cost =
		cpu_tuple_cost * (has_hashable_equality(conditions) ? path->rows : transfer->rows);
}

static Fragment
rescanned_fragment(const TableScan *scan, Path *path)
{
	Fragment fragment = {path, scan_distribution(scan, join_clauses_of(path), true)};
	RemoteRels found = {0};

	if (path->param_info != NULL || is_correlated(scan->root))
		plan_fallback(scan, path, &found);
	fragment_set_fallback(scan->root, &fragment, &found);
	return fragment;
}

/* Of several values that are known to be equal, these may use another than the join clauses. */
static List *
index_conditions_of(const Path *path)
{
	List *conditions = NIL;
	List *inputs = NIL;
	ListCell *cell;

	if (IsA(path, IndexPath))
	{
		foreach (cell, ((const IndexPath *) path)->indexclauses)
			conditions = lappend(conditions, lfirst_node(IndexClause, cell)->rinfo);
	}
	else if (IsA(path, BitmapHeapPath))
		inputs = list_make1(((const BitmapHeapPath *) path)->bitmapqual);
	else if (IsA(path, BitmapAndPath))
		inputs = ((const BitmapAndPath *) path)->bitmapquals;
	else if (IsA(path, BitmapOrPath))
		inputs = ((const BitmapOrPath *) path)->bitmapquals;
	else if (IsA(path, CustomPath))
		inputs = ((const CustomPath *) path)->custom_paths;

	foreach (cell, inputs)
		conditions = list_concat(conditions, index_conditions_of(lfirst(cell)));
	return conditions;
}

static bool
can_ship_join_clauses(const TableScan *scan, const Path *path)
{
	return is_shippable((Node *) join_clauses_of(path), &distribution_everywhere) &&
		   is_shippable((Node *) list_difference_ptr(index_conditions_of(path), scan->shipped),
						&distribution_everywhere);
}

/* A nested loop on the coordinator can fetch the matches of a few rows by index. */
static void
add_parameterized_paths(const TableScan *scan, const RemoteRel *remote)
{
	ListCell *cell;

	foreach (cell, remote->rel->pathlist)
	{
		Path *path = lfirst(cell);
		Fragment fragment = {path, remote->dist};

		if (path->param_info == NULL || !can_ship_join_clauses(scan, path))
			continue;
		if (remote->dist->zone != NULL)
			fragment = rescanned_fragment(scan, path);
		add_path(scan->rel, (Path *) exchange_path_create(scan->root, scan->rel, &fragment, NIL));
	}
}

static void
set_shipped_paths(const TableScan *scan, const Distribution *dist)
{
	PlannerInfo *root = scan->root;
	RemoteRel *partitioned = partitioned_rel(scan, dist);
	RemoteRels *remotes = remote_rels_ensure(scan->rel);

	remotes->partitioned = partitioned;
	if (can_read_any_replica(scan))
		remotes->everywhere = everywhere_rel(scan, partitioned);

	if (is_correlated(root))
	{
		plan_fallback(scan, partitioned->rel->cheapest_total_path, remotes);

		/* min() and max() by index are InitPlans, which would tie the subquery to this node. */
		if (root->parse->hasAggs && (distribution_is_single(dist) || remotes->everywhere != NULL))
			fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL)->pathlist = NIL;
	}

	gather_remote_rels(root, scan->rel, remotes);
	add_parameterized_paths(scan, remotes->everywhere != NULL ? remotes->everywhere : partitioned);
}

/*
 * A condition on a LATERAL subquery's columns counts as its table's own, even if those are computed
 * from the outer row.  Only the Exchange computes them.  "outer" has the relations whose plain
 * columns the nodes get as parameters.
 */
static bool
may_use_outer_row(const RelOptInfo *rel, const RestrictInfo *clause, Relids outer)
{
	ListCell *cell;

	if (bms_is_empty(rel->lateral_relids))
		return false;
	foreach (cell, pull_var_clause((Node *) clause->clause, PVC_INCLUDE_PLACEHOLDERS))
	{
		const Var *column = lfirst(cell);

		if (!IsA(column, Var) ||
			((Index) column->varno != rel->relid && !bms_is_member(column->varno, outer)))
			return true;
	}
	return false;
}

/*
 * Whether the nodes may test a path's join clauses before the coordinator tests the table's own.
 * Those may be a policy's, or guard against an error.
 */
static bool
may_join_first(const TableScan *scan, const Path *path)
{
	ListCell *cell;

	foreach (cell, join_clauses_of(path))
	{
		RestrictInfo *clause = lfirst(cell);

		if (!restriction_is_securely_promotable(clause, scan->rel) ||
			can_fail((Node *) clause->clause) ||
			may_use_outer_row(scan->rel, clause, PATH_REQ_OUTER(path)))
			return false;
	}
	return bms_is_subset(scan->rel->lateral_relids, PATH_REQ_OUTER(path)) &&
		   can_ship_join_clauses(scan, path);
}

/* The nodes send plain columns, from which the Exchange itself works out the rest. */
static void
set_projecting_paths(const TableScan *scan)
{
	PlannerInfo *root = scan->root;
	RelOptInfo *rel = scan->rel;
	ParamPathInfo *lateral = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	List *local = list_concat_copy(scan->local, lateral != NULL ? lateral->ppi_clauses : NIL);
	RemoteRel *remote = replan_scan(scan, columns_target(scan, rel->reltarget->exprs, local));
	/* A node's index has reg* values in the order of that node's OIDs. */
	bool same_order = is_shippable_as_written((Node *) remote->rel->reltarget->exprs);
	QualCost local_cost;
	ListCell *cell;

	cost_qual_eval(&local_cost, local, root);
	rel->pathlist = rel->partial_pathlist = NIL;
	foreach (cell, remote->rel->pathlist)
	{
		Path *path = lfirst(cell);
		ParamPathInfo *outer = lateral;
		Fragment fragment;
		ExchangePath *exchange;

		/* The coordinator's conditions may be dear, and a join can spare most rows those. */
		if (path->param_info != NULL)
		{
			if (!may_join_first(scan, path))
				continue;
			outer = get_baserel_parampathinfo(root, rel, PATH_REQ_OUTER(path));
		}
		fragment = rescanned_fragment(scan, path);
		exchange = exchange_path_create(root, rel, &fragment, same_order ? path->pathkeys : NIL);
		exchange->projects = true;
		exchange->local_quals = local;
		exchange->base.path.pathtarget = rel->reltarget;
		exchange->base.path.param_info = outer;
		exchange->base.path.rows = outer != NULL ? outer->ppi_rows : rel->rows;
		exchange->base.path.total_cost += local_cost.per_tuple * path->rows;
		add_path(rel, (Path *) exchange);
	}
}

static void
refuse_unsupported(const TableScan *scan)
{
	RangeTblEntry *entry = planner_rt_fetch(scan->rel->relid, scan->root);

	if (entry->tablesample == NULL)
		return;

	/* Other methods, such as SYSTEM_ROWS, would apply their limit to each partition. */
	if (entry->tablesample->tsmhandler >= FirstUnpinnedObjectId)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot sample distributed table \"%s\" by method \"%s\"",
					   get_rel_name(entry->relid), get_func_name(entry->tablesample->tsmhandler)),
				errhint("Use BERNOULLI or SYSTEM."));
	if (contain_var_clause((Node *) entry->tablesample) ||
		!is_shippable((Node *) entry->tablesample, &distribution_everywhere))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot sample distributed table \"%s\" with these arguments",
					   get_rel_name(entry->relid)),
				errhint("Give TABLESAMPLE constants or parameters."));
}

/* PostgreSQL's scan by TID does it: the access method fetches the cursor's row from its node. */
static bool
is_current_of(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		if (IsA(((RestrictInfo *) lfirst(cell))->clause, CurrentOfExpr))
			return true;
	}
	return false;
}

/* PostgreSQL tests the cheaper of two conditions first, or else the one that is listed first. */
static bool
is_tested_before(const TableScan *scan, RestrictInfo *a, RestrictInfo *b)
{
	QualCost costs[2];
	ListCell *cell;

	cost_qual_eval_node(&costs[0], (Node *) a, scan->root);
	cost_qual_eval_node(&costs[1], (Node *) b, scan->root);
	if (costs[0].per_tuple != costs[1].per_tuple)
		return costs[0].per_tuple < costs[1].per_tuple;
	foreach (cell, scan->rel->baserestrictinfo)
	{
		if (lfirst(cell) == a || lfirst(cell) == b)
			return lfirst(cell) == a;
	}
	return false;
}

/*
 * The nodes test their clauses before the coordinator does, which may reverse PostgreSQL's order.
 * In "WHERE f(v) AND 1 / v > 0" the division must not meet a row that f() rejects, and a volatile
 * f() must meet the rows that the second clause rejects.  So such a later clause stays local too.
 */
static List *
add_later_conditions(const TableScan *scan, List *local)
{
	List *result = list_copy(local);
	ListCell *first;
	ListCell *second;

	foreach (first, local)
	{
		RestrictInfo *earlier = lfirst(first);

		foreach (second, earlier->pseudoconstant ? NIL : scan->rel->baserestrictinfo)
		{
			RestrictInfo *later = lfirst(second);

			if (!later->pseudoconstant && later->security_level >= earlier->security_level &&
				is_tested_before(scan, earlier, later) && !is_index_condition(scan->rel, later) &&
				(can_fail((Node *) later->clause) || contain_volatile_functions((Node *) earlier)))
				result = list_append_unique_ptr(result, later);
		}
	}
	return result;
}

/*
 * Whether PostgreSQL would read the table in the order of an index and stop at a LIMIT.  Merging
 * partitions takes a matching row from each, and so tests rows that lie beyond that place.
 */
static bool
stops_in_order(const TableScan *scan, const Distribution *dist)
{
	PlannerInfo *root = scan->root;
	RelOptInfo *rel = scan->rel;
	Path *ordered;
	double fraction;

	if (root->limit_tuples <= 0 || root->sort_pathkeys == NIL || distribution_is_single(dist) ||
		!bms_equal(rel->relids, root->all_baserels))
		return false;
	fraction = Min(root->limit_tuples / rel->rows, 1);
	ordered = get_cheapest_fractional_path_for_pathkeys(rel->pathlist, root->sort_pathkeys, NULL,
														fraction);

	/* The list is sorted by total cost, and any other path would have to be read to its end. */
	return ordered != NULL &&
		   ordered->startup_cost + fraction * (ordered->total_cost - ordered->startup_cost) <=
			   ((Path *) linitial(rel->pathlist))->total_cost;
}

static bool
must_stay_local(const TableScan *scan, RestrictInfo *condition, const Distribution *dist)
{
	if (may_use_outer_row(scan->rel, condition, NULL))
		return true;
	if (!is_shippable((Node *) condition, dist))
		return !is_shippable_to_index(scan->root, scan->rel, condition);
	return stops_in_order(scan, dist) && contain_var_clause((Node *) condition->clause) &&
		   !is_index_condition(scan->rel, condition) &&
		   !may_compute_ahead(list_make1(condition->clause));
}

void
table_set_paths(PlannerInfo *root, RelOptInfo *rel, const DistTable *table)
{
	TableScan scan = {root, rel, table, rel->baserestrictinfo, NIL};
	const Distribution *dist = scan_distribution(&scan, NIL, true);
	List *unshippable = NIL;
	ListCell *cell;

	if (is_current_of(rel))
		return;
	refuse_unsupported(&scan);
	foreach (cell, rel->baserestrictinfo)
	{
		if (must_stay_local(&scan, lfirst(cell), dist))
			unshippable = lappend(unshippable, lfirst(cell));
	}

	if (unshippable == NIL && bms_is_empty(rel->lateral_relids) &&
		is_shippable((Node *) rel->reltarget->exprs, dist))
		set_shipped_paths(&scan, dist);
	else
	{
		/* A subquery that follows a fixed key would lose it if that condition stays local. */
		foreach (cell, rel->baserestrictinfo)
		{
			if (contain_subplans((Node *) ((RestrictInfo *) lfirst(cell))->clause))
				unshippable = list_append_unique_ptr(unshippable, lfirst(cell));
		}
		keep_local(&scan, add_later_conditions(&scan, unshippable));
		set_projecting_paths(&scan);
	}
}
