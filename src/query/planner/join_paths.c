/*
 * join_paths.c
 *	  Joins that run on the nodes.
 *
 * A join that can run there does, whatever the estimates say: colocation is a
 * promise, and an aggregate above the join may make its size irrelevant.  One
 * that needs a shuffle to run there competes by cost with gathering its inputs.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "query/planner/internal.h"

/* See hedge_nested_loops(). */
#define HEDGED_INNER_ROWS 100
#define HEDGE_FACTOR 4

typedef struct JoinAttempt
{
	PlannerInfo *root;
	RelOptInfo *rel;
	JoinType type;
	JoinPathExtraData *extra;
} JoinAttempt;

/* The outer side of a join is read again for each partition, unlike a hashed inner side. */
static RelOptInfo *
repeated_relation(PlannerInfo *root, const RemoteRel *remote, int times)
{
	RelOptInfo *rel = remote_rel_create(remote->rel, remote->dist)->rel;
	ListCell *cell;

	foreach (cell, remote->rel->pathlist)
	{
		Path *once = lfirst(cell);
		Path *path = (Path *) create_projection_path(root, rel, once, once->pathtarget);

		path->param_info = once->param_info;
		path->rows *= times;
		path->total_cost *= times;
		rel->pathlist = lappend(rel->pathlist, path);
	}
	set_cheapest(rel);
	return rel;
}

/*
 * A table that is on every node can take part in a join whole or by partition.  Paths with
 * different distributions cannot stand in for each other, so only one is kept: a confined one, or
 * else the one that spreads most rows.  NULL if the existing one is better.
 */
static RemoteRel *
remote_rel_for(const JoinAttempt *join, const Distribution *dist)
{
	RemoteRels *remotes = remote_rels_of(join->rel);
	RemoteRel *old = remotes == NULL	  ? NULL
					 : dist->zone != NULL ? remotes->partitioned
										  : remotes->everywhere;

	if (old != NULL && bms_equal(old->dist->partitioned, dist->partitioned) &&
		(old->dist->confining_key != NULL) == (dist->confining_key != NULL))
		return old;
	if (old != NULL && ((old->dist->confining_key != NULL) != (dist->confining_key != NULL)
							? old->dist->confining_key != NULL
							: old->dist->partitioned_rows >= dist->partitioned_rows))
		return NULL;
	return remote_rel_create(join->rel, dist);
}

/*
 * Rule 10.  In "unnest($1) i, LATERAL (...)" PostgreSQL returns rows in the array's order, which
 * running a partition at a time would lose.  A table alone has no order to lose.
 */
static bool
must_follow_outer(const JoinAttempt *join, const RemoteRel *outer, const RemoteRel *inner)
{
	return outer->dist->zone == NULL && outer->rel->rtekind != RTE_RELATION &&
		   bms_overlap(inner->rel->lateral_relids, outer->rel->relids) &&
		   input_order_is_visible(join->root);
}

/* NULL unless the join can run where these remote rels' rows are. */
static const Distribution *
colocated_distribution(const JoinAttempt *join, const RemoteRel *outer, const RemoteRel *inner)
{
	const Distribution *dist;

	if (outer == NULL || inner == NULL)
		return NULL;
	dist = distribution_of_join(join->root, outer->dist, inner->dist, join->type,
								join->extra->restrictlist, join->rel->relids);
	if (dist == NULL || !can_evaluate_remotely(join->extra->restrictlist, dist) ||
		!can_evaluate_remotely(join->rel->reltarget->exprs, dist))
		return NULL;
	if (!distribution_is_single(dist) && must_follow_outer(join, outer, inner))
		return NULL;

	/* A semijoin's side is made unique by all its expressions, also those for a later join. */
	if ((join->type == JOIN_UNIQUE_OUTER || join->type == JOIN_UNIQUE_INNER) &&
		!can_evaluate_remotely(join->extra->sjinfo->semi_rhs_exprs,
							   (join->type == JOIN_UNIQUE_OUTER ? outer : inner)->dist))
		return NULL;
	return dist;
}

/* Returns whether the remote rel can now yield the whole join. */
static bool
add_join_paths(const JoinAttempt *join, RemoteRel *remote, const RemoteRel *outer,
			   const RemoteRel *inner)
{
	RelOptInfo *outer_rel = outer->rel;

	if (outer->dist->zone == NULL && !distribution_is_single(remote->dist))
		outer_rel = repeated_relation(join->root, outer, remote->dist->zone->npartitions);
	add_paths_to_joinrel(join->root, remote->rel, outer_rel, inner->rel, join->type,
						 join->extra->sjinfo, join->extra->restrictlist);
	if (remote->rel->pathlist == NIL)
		return false;
	set_cheapest(remote->rel);
	return bms_equal(PATH_REQ_OUTER(remote->rel->cheapest_total_path), join->rel->lateral_relids);
}

static bool
try_join(const JoinAttempt *join, const RemoteRel *outer, const RemoteRel *inner)
{
	const Distribution *dist = colocated_distribution(join, outer, inner);
	RemoteRel *remote = dist != NULL ? remote_rel_for(join, dist) : NULL;

	if (remote == NULL || !add_join_paths(join, remote, outer, inner))
		return false;
	if (dist->zone != NULL)
		remote_rels_ensure(join->rel)->partitioned = remote;
	else
		remote_rels_ensure(join->rel)->everywhere = remote;
	return true;
}

static bool
try_shuffled_join(const JoinAttempt *join, const RemoteRel *outer, const RemoteRel *inner)
{
	const Distribution *dist = colocated_distribution(join, outer, inner);
	RemoteRel *remote = dist != NULL ? remote_rel_create(join->rel, dist) : NULL;
	RemoteRels *remotes;

	if (remote == NULL || !add_join_paths(join, remote, outer, inner))
		return false;
	remotes = remote_rels_ensure(join->rel);
	if (remotes->shuffled == NULL || remote->rel->cheapest_total_path->total_cost <
										 remotes->shuffled->rel->cheapest_total_path->total_cost)
		remotes->shuffled = remote;
	return true;
}

typedef struct JoinSides
{
	const RemoteRel *outer;
	const RemoteRel *inner;
} JoinSides;

/* The two operands of a join clause, by the side that they come from. */
typedef struct Equality
{
	Expr *values[2];
	const OpExpr *clause;
} Equality;

static bool
can_hash_by(const Equality *equality, int side)
{
	Expr *value = equality->values[side];
	const Key *key = key_for_values(list_make1(value));

	return key != NULL &&
		   operator_suits_key(key->columns, equality->clause->opno,
							  equality->clause->inputcollid) &&
		   !contain_subplans((Node *) value);
}

static List *
find_equalities(const RemoteRel *outer, const RemoteRel *inner, List *clauses)
{
	List *equalities = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *info = lfirst(cell);
		bool swapped = bms_is_subset(info->left_relids, inner->rel->relids);
		Equality *equality;

		if (!info->can_join || !OidIsValid(info->hashjoinoperator) ||
			!bms_is_subset(swapped ? info->right_relids : info->left_relids, outer->rel->relids) ||
			!bms_is_subset(swapped ? info->left_relids : info->right_relids, inner->rel->relids))
			continue;

		equality = palloc(sizeof(Equality));
		equality->clause = (OpExpr *) info->clause;
		equality->values[0] = list_nth(equality->clause->args, swapped);
		equality->values[1] = list_nth(equality->clause->args, !swapped);
		if (can_hash_by(equality, 0) && can_hash_by(equality, 1))
			equalities = lappend(equalities, equality);
	}
	return equalities;
}

/*
 * The source's rows after a shuffle: re-hashed by the values into the readers' zone, or without
 * values, broadcast to the readers' nodes.  The sender has tested the restriction clauses, and
 * PostgreSQL would test them again if the new relation had them too.
 */
static const RemoteRel *
shuffled_rel(PlannerInfo *root, const RemoteRel *source, const Distribution *readers, List *values)
{
	RemoteRel *remote = remote_rel_create(source->rel, NULL);
	Fragment fragment = {source->rel->cheapest_total_path, source->dist};

	remote->rel->baserestrictinfo = NIL;
	if (values != NIL)
		fragment = fragment_rehash(root, remote->rel, &fragment, readers->zone,
								   key_for_values(values), values);
	else
		fragment =
			fragment_broadcast(root, remote->rel, &fragment, distribution_node_count(readers));
	remote->dist = fragment.dist;
	remote->rel->pathlist = list_make1(fragment.path);
	set_cheapest(remote->rel);
	return remote;
}

static List *
add_sides(List *list, const RemoteRel *const sides[2])
{
	JoinSides *entry = palloc(sizeof(JoinSides));

	*entry = (JoinSides){sides[0], sides[1]};
	return lappend(list, entry);
}

/* What the other side equates with each column of a hashed key; NIL unless that is all of them. */
static List *
values_for_key(PlannerInfo *root, const DistributionKey *key, List *equalities, int side)
{
	List *values = NIL;
	ListCell *cell;

	for (int i = 0; i < key->key->ncolumns && !OidIsValid(key->key->directory); i++)
	{
		foreach (cell, equalities)
		{
			Equality *equality = lfirst(cell);

			if (same_value(root, &key->key->columns[i], list_nth(key->values, i),
						   equality->values[side]))
			{
				values = lappend(values, equality->values[1 - side]);
				break;
			}
		}
	}
	return list_length(values) == key->key->ncolumns ? values : NIL;
}

/* Leaves one side where it is, and re-hashes the other to its key or broadcasts it. */
static List *
add_shuffles_to(List *list, PlannerInfo *root, const RemoteRel *const original[2], int staying,
				List *equalities)
{
	const Distribution *dist = original[staying]->dist;
	const RemoteRel *sent = original[1 - staying];
	const RemoteRel *sides[2] = {original[0], original[1]};
	ListCell *cell;

	foreach (cell, dist->keys)
	{
		List *values = values_for_key(root, lfirst(cell), equalities, staying);

		if (values != NIL)
		{
			sides[1 - staying] = shuffled_rel(root, sent, dist, values);
			list = add_sides(list, sides);
			break;
		}
	}
	if (sent->rel->rows <= original[staying]->rel->rows)
	{
		sides[1 - staying] = shuffled_rel(root, sent, dist, NIL);
		list = add_sides(list, sides);
	}
	return list;
}

static bool
can_shuffle(const RemoteRel *remote)
{
	return bms_is_empty(remote->rel->lateral_relids) && !remote->dist->lateral;
}

/* A list of JoinSides.  The caller finds out whether each colocates this kind of join. */
static List *
shuffled_sides(PlannerInfo *root, const RemoteRel *outer, const RemoteRel *inner, List *clauses)
{
	const RemoteRel *sides[2] = {outer, inner};
	const Distribution *larger = (outer->rel->rows > inner->rel->rows ? outer : inner)->dist;
	List *values[2] = {NIL, NIL};
	List *equalities;
	List *list;
	ListCell *cell;

	if (!can_shuffle(outer) || !can_shuffle(inner))
		return NIL;
	equalities = find_equalities(outer, inner, clauses);
	list = add_shuffles_to(NIL, root, sides, 0, equalities);
	list = add_shuffles_to(list, root, sides, 1, equalities);
	if (equalities == NIL)
		return list;

	foreach (cell, equalities)
	{
		for (int side = 0; side < 2; side++)
			values[side] = lappend(values[side], ((Equality *) lfirst(cell))->values[side]);
	}
	for (int side = 0; side < 2; side++)
		sides[side] = shuffled_rel(root, sides[side], larger, values[side]);
	return add_sides(list, sides);
}

static void
try_shuffled_joins(const JoinAttempt *join, const RemoteRels *outer, const RemoteRels *inner)
{
	const RemoteRel *outer_parts =
		outer->partitioned != NULL ? outer->partitioned : outer->shuffled;
	const RemoteRel *inner_parts =
		inner->partitioned != NULL ? inner->partitioned : inner->shuffled;
	ListCell *cell;

	if (try_shuffled_join(join, outer_parts, inner_parts) ||
		try_shuffled_join(join, outer_parts, inner->everywhere) ||
		try_shuffled_join(join, outer->everywhere, inner_parts))
		return;
	if (outer_parts == NULL || inner_parts == NULL ||
		!may_shuffle(join->root, outer_parts->rel->rows + inner_parts->rel->rows))
		return;
	foreach (cell, shuffled_sides(join->root, outer_parts, inner_parts, join->extra->restrictlist))
		(void) try_shuffled_join(join, ((JoinSides *) lfirst(cell))->outer,
								 ((JoinSides *) lfirst(cell))->inner);
}

/* Grouping or a limit will go to the nodes too, and leave little of the join to transfer. */
static bool
is_reduced_next(const PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;

	return bms_is_subset(root->all_baserels, rel->relids) && query->groupingSets == NIL &&
		   (query->hasAggs || query->groupClause != NIL || query->distinctClause != NIL ||
			root->limit_tuples > 0);
}

static void
gather_shuffled(PlannerInfo *root, RelOptInfo *rel, const RemoteRel *shuffled)
{
	Fragment fragment = {shuffled->rel->cheapest_total_path, shuffled->dist};
	Path *path = (Path *) exchange_path_create(root, rel, &fragment, NIL);

	if (is_reduced_next(root, rel))
		path->total_cost -= path->rows * row_transfer_cost(path);
	if (must_shuffle())
		rel->pathlist = NIL;
	add_path(rel, path);
}

/*
 * A join whose rows are wanted for a few outer rows only is not read whole for that.  Those paths
 * stay on the coordinator, and get each table's rows by index.
 */
static void
gather_colocated(PlannerInfo *root, RelOptInfo *rel, RemoteRels *remotes)
{
	List *old_paths = rel->pathlist;
	ListCell *cell;

	gather_remote_rels(root, rel, remotes);
	foreach (cell, old_paths)
	{
		if (((Path *) lfirst(cell))->param_info != NULL)
			add_path(rel, lfirst(cell));
	}
}

static bool
is_colocated(const RemoteRels *remotes)
{
	return remotes != NULL && (remotes->partitioned != NULL || remotes->everywhere != NULL);
}

/* In a correlated subquery, the join as the coordinator would do it on its inputs' fallbacks. */
static void
keep_fallback(RelOptInfo *rel, RemoteRels *remotes, const RemoteRels *outer,
			  const RemoteRels *inner)
{
	ListCell *cell;

	if (outer->fallback == NULL || inner->fallback == NULL)
		return;
	foreach (cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL && remotes->fallback == NULL)
			remotes->fallback = path;
	}
	remotes->transfer_cost = outer->transfer_cost + inner->transfer_cost;
	remotes->rescan_cost = outer->rescan_cost + inner->rescan_cost;
}

static void
try_joins(const JoinAttempt *join, const RemoteRels *outer, const RemoteRels *inner)
{
	if (!try_join(join, outer->partitioned, inner->partitioned))
	{
		(void) try_join(join, outer->partitioned, inner->everywhere);
		(void) try_join(join, outer->everywhere, inner->partitioned);
	}
	(void) try_join(join, outer->everywhere, inner->everywhere);
}

static bool
could_hash(const JoinAttempt *join)
{
	ListCell *cell;

	foreach (cell, join->extra->restrictlist)
	{
		const RestrictInfo *clause = lfirst(cell);

		if (clause->can_join && OidIsValid(clause->hashjoinoperator))
			return true;
	}
	return false;
}

/*
 * Under a LIMIT, a nested loop that compares all pairs is a bet that matches come early, and takes
 * hundreds of times a hash join's time if they do not.  The cost of the network could tip a close
 * choice that way where one server would hash, so such a loop must win clearly.
 */
static void
hedge_nested_loops(const JoinAttempt *join, const RelOptInfo *outer, const RelOptInfo *inner)
{
	bool is_unique = join->type == JOIN_UNIQUE_OUTER || join->type == JOIN_UNIQUE_INNER;
	ListCell *cell;

	foreach (cell, join->rel->pathlist)
	{
		JoinPath *loop = lfirst(cell);

		if (IsA(loop, NestPath) && loop->jointype == (is_unique ? JOIN_INNER : join->type) &&
			loop->outerjoinpath->parent == outer && loop->innerjoinpath->parent == inner &&
			loop->innerjoinpath->param_info == NULL &&
			loop->innerjoinpath->rows >= HEDGED_INNER_ROWS)
			loop->path.total_cost +=
				(HEDGE_FACTOR - 1) * (loop->path.total_cost - loop->path.startup_cost);
	}
}

void
join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType type, JoinPathExtraData *extra)
{
	JoinAttempt join = {root, rel, type, extra};
	RemoteRels *outer = remote_rels_of(outer_rel);
	RemoteRels *inner = remote_rels_of(inner_rel);
	bool was_colocated = is_colocated(remote_rels_of(rel));
	RemoteRels *remotes;

	if (root->tuple_fraction > 0 && could_hash(&join))
		hedge_nested_loops(&join, outer_rel, inner_rel);
	if (outer == NULL && inner != NULL && !inner->is_constant)
		outer = constant_remote_rels(root, outer_rel);
	if (inner == NULL && outer != NULL && !outer->is_constant)
		inner = constant_remote_rels(root, inner_rel);
	if (outer != NULL && inner != NULL && !(outer->is_constant && inner->is_constant))
	{
		try_joins(&join, outer, inner);
		if (!is_colocated(remote_rels_of(rel)) && bms_is_empty(rel->lateral_relids))
			try_shuffled_joins(&join, outer, inner);
	}

	remotes = remote_rels_of(rel);
	if (is_colocated(remotes) && !was_colocated)
		keep_fallback(rel, remotes, outer, inner);
	if (is_colocated(remotes) && bms_is_empty(rel->lateral_relids))
		gather_colocated(root, rel, remotes);
	else if (remotes != NULL && remotes->shuffled != NULL)
		gather_shuffled(root, rel, remotes->shuffled);
}
