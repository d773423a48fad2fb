/*
 * upper_paths.c
 *	  Pushing the steps above a query's joins down to the nodes.
 *
 * PostgreSQL plans grouping, sorting and the rest above the Exchange.  We then go through those
 * steps from the bottom.  One whose result is the same when done partition by partition is pushed
 * beneath the Exchange.  The first that is not stays on the coordinator, with a part of it on the
 * nodes if possible.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"

#include "base/util/compat.h"
#include "query/planner/internal.h"

/* Every kind of step begins like this. */
typedef SortPath StepPath;

/* 0 for a path that is no step. */
static Size
step_size(const Path *path)
{
	switch (nodeTag(path))
	{
		case T_AggPath:
			return sizeof(AggPath);
		case T_GroupPath:
			return sizeof(GroupPath);
		case T_GroupingSetsPath:
			return sizeof(GroupingSetsPath);
		case T_IncrementalSortPath:
			return sizeof(IncrementalSortPath);
		case T_LimitPath:
			return sizeof(LimitPath);
		case T_LockRowsPath:
			return sizeof(LockRowsPath);
		case T_ModifyTablePath:
			return sizeof(ModifyTablePath);
		case T_ProjectSetPath:
			return sizeof(ProjectSetPath);
		case T_ProjectionPath:
			return sizeof(ProjectionPath);
		case T_SortPath:
			return sizeof(SortPath);
		case T_UpperUniquePath:
			return sizeof(UpperUniquePath);
		case T_WindowAggPath:
			return sizeof(WindowAggPath);
		default:
			return 0;
	}
}

static Path *
step_input(const Path *step)
{
	Assert(step_size(step) != 0);
	return ((const StepPath *) step)->subpath;
}

/* Such a step needs no order, and returns its rows in the one that it gets. */
static bool
keeps_order(const Path *step)
{
	return IsA(step, LimitPath) || IsA(step, LockRowsPath) || IsA(step, ModifyTablePath) ||
		   IsA(step, ProjectSetPath) || IsA(step, ProjectionPath);
}

/* A copy of a step on another input.  Paths are shared, and so never changed. */
static Path *
step_on(PlannerInfo *root, Path *step, Path *input)
{
	Path *old = step_input(step);
	Path *copy;

	if (input == old)
		return step;
	if (IsA(step, ProjectionPath))
		return (Path *) create_projection_path(root, fetch_upper_rel(root, UPPERREL_FINAL, NULL),
											   input, step->pathtarget);

	copy = memcpy(palloc(step_size(step)), step, step_size(step));
	((StepPath *) copy)->subpath = input;
	copy->parallel_safe = false;
	if (keeps_order(step) && step->pathkeys != NIL)
		copy->pathkeys = input->pathkeys;
	if (IsA(step, LimitPath))
	{
		double share =
			old->total_cost > old->startup_cost
				? (step->total_cost - old->startup_cost) / (old->total_cost - old->startup_cost)
				: 1;

		copy->startup_cost = input->startup_cost;
		copy->total_cost = input->startup_cost + share * (input->total_cost - input->startup_cost);
		return copy;
	}
	copy->total_cost += input->total_cost - old->total_cost;
	copy->startup_cost += step->startup_cost >= old->total_cost
							  ? input->total_cost - old->total_cost
							  : input->startup_cost - old->startup_cost;
	return copy;
}

static bool
can_sort_by(PlannerInfo *root, EquivalenceClass *class, List *columns)
{
	return class_is_among(class, columns) ||
		   find_computable_ec_member(root, class, columns, NULL, false) != NULL;
}

/* What a sort adds to its input's columns, such as the ORDER BY of an aggregate. */
static List *
computed_sort_keys(PlannerInfo *root, const Path *sort)
{
	List *columns = step_input(sort)->pathtarget->exprs;
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, sort->pathkeys)
	{
		EquivalenceClass *class = ((PathKey *) lfirst(cell))->pk_eclass;
		EquivalenceMember *member;

		if (!class_is_among(class, columns) &&
			(member = find_computable_ec_member(root, class, columns, NULL, false)) != NULL)
			keys = lappend(keys, member->em_expr);
	}
	return keys;
}

/* A path claims its order even when the columns are gone; merging needs them. */
static List *
usable_order(PlannerInfo *root, const Path *path, List *pathkeys)
{
	List *usable = NIL;
	ListCell *cell;

	foreach (cell, pathkeys)
	{
		EquivalenceClass *class = ((PathKey *) lfirst(cell))->pk_eclass;

		if (!can_sort_by(root, class, path->pathtarget->exprs))
			break;
		usable = lappend(usable, lfirst(cell));
	}
	return usable;
}

/* The order of its input that a step needs, given the order that is needed of the step. */
static List *
order_needed(const Path *step, List *wanted)
{
	if (keeps_order(step))
		return wanted;
	if (IsA(step, SortPath) ||
		(IsA(step, AggPath) && ((const AggPath *) step)->aggstrategy == AGG_HASHED))
		return NIL;
	return step_input(step)->pathkeys;
}

/* The expressions that a step evaluates. */
static List *
step_expressions(PlannerInfo *root, Path *step)
{
	List *target = step->pathtarget->exprs;

	switch (nodeTag(step))
	{
		case T_AggPath:
			return list_make2(target, ((AggPath *) step)->qual);
		case T_GroupPath:
			return list_make2(target, ((GroupPath *) step)->qual);
		case T_GroupingSetsPath:
			return list_make2(target, ((GroupingSetsPath *) step)->qual);
		case T_LimitPath:
			return list_make2(((LimitPath *) step)->limitOffset, ((LimitPath *) step)->limitCount);
		case T_WindowAggPath:
		{
			WindowAggPath *window = (WindowAggPath *) step;

			return list_make5(target, window->qual, window_run_condition(window),
							  window->winclause->startOffset, window->winclause->endOffset);
		}
		case T_ProjectSetPath:
		case T_ProjectionPath:
			return target;
		case T_IncrementalSortPath:
		case T_SortPath:
			return computed_sort_keys(root, step);
		default:
			return NIL;
	}
}

/* The SortGroupClauses whose groups a step works on, each by itself; NIL if it needs all rows. */
static List *
step_groups(PlannerInfo *root, const Path *step)
{
	switch (nodeTag(step))
	{
		case T_AggPath:
			return ((const AggPath *) step)->groupClause;
		case T_GroupPath:
			return ((const GroupPath *) step)->groupClause;
		case T_UpperUniquePath:
			return root->parse->distinctClause;
		case T_WindowAggPath:
			return ((const WindowAggPath *) step)->winclause->partitionClause;
		default:
			return NIL;
	}
}

/*
 * Under a LIMIT, in a cursor or in a subquery, the nodes would lock rows that are never returned.
 * Under ORDER BY they would lock side by side, and lose the order that prevents deadlocks.
 */
static bool
can_push_down_locks(PlannerInfo *root, const Distribution *dist)
{
	return root->parent_root == NULL && !planning_cursor() &&
		   (distribution_is_single(dist) ||
			(root->parse->limitCount == NULL && root->parse->limitOffset == NULL &&
			 root->parse->sortClause == NIL));
}

static bool
works_per_partition(PlannerInfo *root, Path *step, const Fragment *fragment, List *wanted)
{
	const Distribution *dist = fragment->dist;
	PathTarget *input = step_input(step)->pathtarget;

	if (IsA(step, LockRowsPath))
		return can_push_down_locks(root, dist);
	if (distribution_is_single(dist))
		return true;

	switch (nodeTag(step))
	{
		case T_ProjectSetPath:
			/* Sorting a node's partitions together would shuffle the elements of each set. */
			return (wanted == NIL || root->parse->sortClause == NIL) &&
				   !IsA(fragment->path, SortPath);
		case T_ProjectionPath:
			/* PostgreSQL puts off what is dear or volatile until after the sort and the LIMIT. */
			if (IsA(fragment->path, SortPath))
				return false;

			/* A merge takes a row from every partition, even beyond where its reader stops. */
			return wanted == NIL || wanted != root->sort_pathkeys || root->tuple_fraction <= 0 ||
				   may_compute_ahead(step->pathtarget->exprs);
		case T_IncrementalSortPath:
		case T_SortPath:
			return true;
		default:
			return distribution_keeps_groups(root, dist, step_groups(root, step), input);
	}
}

static const Distribution *
distribution_after(const Path *step, const Distribution *input)
{
	if (IsA(step, GroupingSetsPath) ||
		(IsA(step, AggPath) && ((const AggPath *) step)->aggstrategy == AGG_PLAIN))
		return distribution_of_plain_agg(input);
	return input;
}

static bool
can_push_down(PlannerInfo *root, Path *step, const Fragment *fragment, List *wanted)
{
	return !fragment->looped && !IsA(step, ModifyTablePath) &&
		   works_per_partition(root, step, fragment, wanted) &&
		   is_shippable((Node *) step_expressions(root, step),
						distribution_after(step, fragment->dist));
}

/* What these keep, number or list depends on the order of the rows, in which replicas differ. */
static bool
is_repeatable(PlannerInfo *root, Path *step)
{
	return !IsA(step, LimitPath) && !IsA(step, WindowAggPath) && !root->parse->hasDistinctOn &&
		   !contain_volatile_functions((Node *) step_expressions(root, step)) &&
		   !shows_row_order(root, (Node *) step_expressions(root, step));
}

static Path *
sorted(PlannerInfo *root, Path *path, List *pathkeys)
{
	if (pathkeys_contained_in(pathkeys, path->pathkeys))
		return path;
	return (Path *) create_sort_path(root, path->parent, path, pathkeys, -1);
}

static Path *
gather(PlannerInfo *root, const Fragment *fragment, List *pathkeys)
{
	return (Path *) exchange_path_create(root, fetch_upper_rel(root, UPPERREL_FINAL, NULL),
										 fragment, usable_order(root, fragment->path, pathkeys));
}

/* Adds a step to a fragment, and to its fallback. */
static Fragment
extend(PlannerInfo *root, const Fragment *fragment, Path *step, List *input_order)
{
	Fragment result = *fragment;

	result.path = step_on(root, step, fragment->path);

	/* PostgreSQL can make only one plan from a query's grouping sets. */
	if (IsA(step, GroupingSetsPath))
		result.fallback = NULL;
	if (result.fallback != NULL)
		result.fallback = step_on(root, step, sorted(root, fragment->fallback, input_order));
	return result;
}

/*
 * LIMIT plus OFFSET, of which either may be NULL, negative or the largest bigint.  The sum never
 * fails: the coordinator's Limit reports a negative value, if it runs, before any node starts.
 */
static Node *
rows_needed(const LimitPath *limit)
{
	MinMaxExpr *offset = makeNode(MinMaxExpr);
	Expr *room;

	if (limit->limitOffset == NULL)
		return limit->limitCount;
	offset->minmaxtype = INT8OID;
	offset->op = IS_GREATEST;
	offset->args = list_make2(limit->limitOffset, make_int8_const(0));
	offset->location = -1;
	room = make_call(F_INT8MI, list_make2(make_int8_const(PG_INT64_MAX), offset));
	return eval_const_expressions(
		NULL,
		(Node *) make_call(
			F_INT8PL,
			list_make2(make_call(F_INT8SMALLER, list_make2(limit->limitCount, room)), offset)));
}

/* A Limit looks for them at their places in the query's own target list. */
static bool
has_sort_columns(const PlannerInfo *root, const PathTarget *target)
{
	ListCell *cell;

	foreach (cell, root->parse->sortClause)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(lfirst(cell), root->parse->targetList);

		if (entry->resno > list_length(target->exprs) ||
			get_pathtarget_sortgroupref(target, entry->resno - 1) != entry->ressortgroupref)
			return false;
	}
	return true;
}

static Path *rewrite(PlannerInfo *root, Path *path, List *wanted);

/* A node that has to sort needs only the first rows of each partition, if those come in order. */
static Fragment
bound_partitions(PlannerInfo *root, const ExchangePath *exchange, Node *count, LimitOption option,
				 double estimate)
{
	Fragment fragment = exchange->fragment;
	List *order = exchange->base.path.pathkeys;
	Path *path = fragment.path;

	if (order != NIL && !fragment.looped && !distribution_is_single(fragment.dist) &&
		!IsA(path, SortPath) && pathkeys_contained_in(order, path->pathkeys) &&
		!can_merge_partitions(root, path))
		fragment.path = (Path *) create_limit_path(
			root, path->parent, path, NULL, count, option, 0,
			(int64) Min(estimate * fragment.dist->zone->npartitions, path->rows));
	return fragment;
}

/* Rule 8: no node need send more rows than the coordinator's Limit reads. */
static Path *
bound_input(PlannerInfo *root, Path *input, Node *count, LimitOption option, double estimate)
{
	ExchangePath *exchange = plain_exchange(input);
	Fragment fragment;

	/* Ties are found by the columns of ORDER BY, which a projection may be yet to compute. */
	if (IsA(input, ProjectionPath) &&
		(option != LIMIT_OPTION_WITH_TIES || has_sort_columns(root, step_input(input)->pathtarget)))
		return step_on(root, input, bound_input(root, step_input(input), count, option, estimate));

	/* A branch works out its bound only when it starts, by when a setting may have changed. */
	if (IsA(input, AppendPath) && input->pathkeys == NIL && input->param_info == NULL &&
		option != LIMIT_OPTION_WITH_TIES && !contain_mutable_functions(count))
	{
		AppendPath *append = memcpy(palloc(sizeof(AppendPath)), input, sizeof(AppendPath));
		ListCell *cell;

		append->subpaths = list_copy(append->subpaths);
		foreach (cell, append->subpaths)
		{
			if (plain_exchange(lfirst(cell)) != NULL)
				lfirst(cell) =
					bound_input(root, rewrite(root, lfirst(cell), NIL), count, option, estimate);
		}
		return (Path *) append;
	}
	if (exchange == NULL || contain_volatile_functions(count) ||
		!is_shippable(count, &distribution_everywhere))
		return input;

	fragment = bound_partitions(root, exchange, count, option, estimate);
	fragment = fragment_loop(root, &fragment, input->pathkeys);
	fragment.path = (Path *) create_limit_path(root, fragment.path->parent, fragment.path, NULL,
											   count, option, 0, (int64) estimate);

	/* The nodes may stop early in an index, but the fallback must sort all matches each time. */
	if (input->pathkeys != NIL)
		fragment_weigh_fallback(root, &fragment);
	return gather(root, &fragment, input->pathkeys);
}

/* Rule 7: each node reduces its rows to one per group, and the coordinator combines those. */
static Path *
split_step(PlannerInfo *root, Path *step, const ExchangePath *exchange)
{
	List *order = exchange->base.path.pathkeys;
	Fragment fragment = fragment_loop(root, &exchange->fragment, order);
	Path *partial = partial_step_create(root, step, fragment.path, fragment.dist);

	if (partial == NULL)
		return NULL;
	fragment = extend(root, &fragment, partial, order);
	return final_step_create(root, step, gather(root, &fragment, order));
}

/* Of a projection that must stay here, the subqueries that can follow their rows still go. */
static Path *
push_down_subqueries(PlannerInfo *root, const Path *step, ExchangePath *exchange)
{
	PathTarget *target = copy_pathtarget(exchange->base.path.pathtarget);
	int old_width = list_length(target->exprs);
	Fragment fragment = exchange->fragment;
	ListCell *cell;

	if (fragment.looped || fragment.fallback != NULL || IsA(fragment.path, SortPath))
		return (Path *) exchange;
	foreach (cell, step->pathtarget->exprs)
	{
		if (contain_subplans(lfirst(cell)) && !contain_volatile_functions(lfirst(cell)) &&
			is_shippable(lfirst(cell), fragment.dist))
			add_new_column_to_pathtarget(target, lfirst(cell));
	}
	if (list_length(target->exprs) == old_width)
		return (Path *) exchange;

	fragment.path =
		(Path *) create_projection_path(root, fetch_upper_rel(root, UPPERREL_FINAL, NULL),
										fragment.path, set_pathtarget_cost_width(root, target));
	return gather(root, &fragment, exchange->base.path.pathkeys);
}

/* Those of a step's grouping columns that rows can be hashed by. */
static List *
hashable_groups(PlannerInfo *root, const Path *step)
{
	PathTarget *input = step_input(step)->pathtarget;
	List *values = NIL;
	ListCell *cell;

	foreach (cell, input->exprs)
	{
		Index reference = get_pathtarget_sortgroupref(input, foreach_current_index(cell));
		SortGroupClause *clause = get_sortgroupref_clause_noerr(reference, step_groups(root, step));
		const Key *key = clause != NULL ? key_for_values(list_make1(lfirst(cell))) : NULL;

		if (key != NULL && operator_suits_key(key->columns, clause->eqop, key->columns->collation))
			values = lappend(values, lfirst(cell));
	}
	return values;
}

/* Many groups are too much for one node, so each goes to the partition that it hashes to. */
static Path *
regroup_step(PlannerInfo *root, Path *step, const ExchangePath *exchange, List *wanted)
{
	const Distribution *dist = exchange->fragment.dist;
	RelOptInfo *rel = fetch_upper_rel(root, UPPERREL_FINAL, NULL);
	List *order = exchange->base.path.pathkeys;
	Fragment fragment = exchange->fragment;
	Path *partial = NULL;
	List *values;

	if (distribution_is_single(dist) || !may_shuffle(root, exchange->base.path.rows) ||
		(values = hashable_groups(root, step)) == NIL ||
		!is_shippable((Node *) step_expressions(root, step), &distribution_everywhere))
		return NULL;

	if (2 * step->rows * node_set_size(dist->zone->primaries) < fragment.path->rows)
	{
		Fragment looped = fragment_loop(root, &fragment, order);

		partial = partial_step_create(root, step, looped.path, dist);
		if (partial != NULL)
			fragment = extend(root, &looped, partial, order);
	}
	fragment = fragment_rehash(root, rel, &fragment, dist->zone, key_for_values(values), values);
	fragment.path = sorted(root, fragment.path, usable_order(root, fragment.path, order));
	fragment.path = partial != NULL ? final_step_create(root, step, fragment.path)
									: step_on(root, step, fragment.path);
	return gather(root, &fragment, wanted);
}

/* For a step that needs rows from several partitions together. */
static Path *
combine_step(PlannerInfo *root, Path *step, ExchangePath *exchange, List *wanted)
{
	Path *gathered = split_step(root, step, exchange);
	Path *regrouped = regroup_step(root, step, exchange, wanted);

	if (gathered == NULL)
		gathered = step_on(root, step, (Path *) exchange);
	if (regrouped != NULL && (must_shuffle() || regrouped->total_cost < gathered->total_cost))
		return regrouped;
	return gathered;
}

static void
rewrite_min_max(const MinMaxAggPath *path)
{
	ListCell *cell;

	foreach (cell, path->mmaggregates)
	{
		MinMaxAggInfo *info = lfirst(cell);
		PlannerInfo *root = info->subroot;

		info->path = bound_input(root, rewrite(root, info->path, root->query_pathkeys),
								 root->parse->limitCount, LIMIT_OPTION_COUNT, 1);
	}
}

/* The path with as much as possible pushed down, in at least the wanted order. */
static Path *
rewrite(PlannerInfo *root, Path *path, List *wanted)
{
	ExchangePath *exchange = plain_exchange(path);
	List *input_order;
	Path *input;

	if (exchange != NULL && wanted == NIL && path->pathkeys != NIL)
		return gather(root, &exchange->fragment, NIL);
	if (IsA(path, MinMaxAggPath))
		rewrite_min_max((MinMaxAggPath *) path);
	if (step_size(path) == 0)
		return path;

	input_order = order_needed(path, wanted);
	input = rewrite(root, step_input(path), input_order);
	exchange = plain_exchange(input);

	if (IsA(path, ModifyTablePath))
		return step_on(root, path, write_input(root, (ModifyTablePath *) path, input));
	if (exchange != NULL && can_push_down(root, path, &exchange->fragment, wanted))
	{
		Fragment fragment = extend(root, &exchange->fragment, path, input->pathkeys);

		fragment.dist = distribution_after(path, fragment.dist);
		fragment.unrepeatable |= !is_repeatable(root, path);
		if (IsA(path, LimitPath) && input->pathkeys != NIL)
			fragment_weigh_fallback(root, &fragment);
		return gather(root, &fragment, wanted);
	}
	if (IsA(path, LimitPath) && ((LimitPath *) path)->limitCount != NULL)
		input = bound_input(root, input, rows_needed((LimitPath *) path),
							((LimitPath *) path)->limitOption, path->rows);
	else if (exchange != NULL && IsA(path, ProjectionPath))
		input = push_down_subqueries(root, path, exchange);
	else if (exchange != NULL)
		return combine_step(root, path, exchange, wanted);
	return step_on(root, path, input);
}

/* Without ORDER BY, a LIMIT still takes its rows in the order that a window has sorted them in. */
static List *
final_order(const PlannerInfo *root, const Path *path)
{
	const Query *query = root->parse;

	if (query->sortClause == NIL && root->window_pathkeys != NIL && !query->hasTargetSRFs &&
		IsA(path, LimitPath))
		return path->pathkeys;
	return root->sort_pathkeys;
}

void
upper_rewrite_paths(PlannerInfo *root, RelOptInfo *final)
{
	ListCell *cell;

	foreach (cell, final->pathlist)
		lfirst(cell) = rewrite(root, lfirst(cell), final_order(root, lfirst(cell)));
}
