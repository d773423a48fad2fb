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

#include "planner/join_paths.h"
#include "planner/redistribute.h"
#include "planner/row_order.h"
#include "planner/shuffle_joins.h"
#include "planner/subquery_paths.h"

typedef struct JoinAttempt
{
	PlannerInfo *root;
	RelOptInfo *rel;
	JoinType type;
	JoinPathExtraData *extra;
} JoinAttempt;

/* The outer side of a join is read again for each partition, unlike a hashed inner side. */
static RelOptInfo *
repeated_relation(PlannerInfo *root, const Shadow *shadow, int times)
{
	RelOptInfo *rel = shadow_create(shadow->rel, shadow->placement)->rel;
	ListCell *cell;

	foreach (cell, shadow->rel->pathlist)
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
 * A table that is on every node can take part in a join either way.  Paths
 * that spread the rows differently cannot stand in for each other, so the way
 * that spreads most rows is kept.
 */
static Shadow *
shadow_for(const JoinAttempt *join, const Placement *placement)
{
	Shadows *shadows = shadows_of(join->rel);
	Shadow *old = shadows == NULL			? NULL
				  : placement->zone != NULL ? shadows->partitioned
											: shadows->everywhere;

	if (old != NULL && bms_equal(old->placement->partitioned, placement->partitioned) &&
		(old->placement->pin != NULL) == (placement->pin != NULL))
		return old;
	if (old != NULL && ((old->placement->pin != NULL) != (placement->pin != NULL)
							? old->placement->pin != NULL
							: old->placement->weight >= placement->weight))
		return NULL;
	return shadow_create(join->rel, placement);
}

/* Rule 10: a LATERAL join follows its outer side's order, which a table alone does not have. */
static bool
must_follow_outer(const JoinAttempt *join, const Shadow *outer, const Shadow *inner)
{
	return outer->placement->zone == NULL && outer->rel->rtekind != RTE_RELATION &&
		   bms_overlap(inner->rel->lateral_relids, outer->rel->relids) &&
		   input_order_is_visible(join->root);
}

/* NULL unless the join can run where these shadows' rows are. */
static const Placement *
local_placement(const JoinAttempt *join, const Shadow *outer, const Shadow *inner)
{
	const Placement *placement;

	if (outer == NULL || inner == NULL)
		return NULL;
	placement = placement_of_join(join->root, outer->placement, inner->placement, join->type,
								  join->extra->restrictlist, join->rel->relids);
	if (placement == NULL || !shadow_can_evaluate(join->extra->restrictlist, placement) ||
		!shadow_can_evaluate(join->rel->reltarget->exprs, placement))
		return NULL;
	if (!placement_is_single(placement) && must_follow_outer(join, outer, inner))
		return NULL;

	/* A semijoin's side is made unique by all its expressions, also those for a later join. */
	if ((join->type == JOIN_UNIQUE_OUTER || join->type == JOIN_UNIQUE_INNER) &&
		!shadow_can_evaluate(join->extra->sjinfo->semi_rhs_exprs,
							 (join->type == JOIN_UNIQUE_OUTER ? outer : inner)->placement))
		return NULL;
	return placement;
}

/* Returns whether the shadow can now yield the whole join. */
static bool
add_join_paths(const JoinAttempt *join, Shadow *shadow, const Shadow *outer, const Shadow *inner)
{
	RelOptInfo *outer_rel = outer->rel;

	if (outer->placement->zone == NULL && !placement_is_single(shadow->placement))
		outer_rel = repeated_relation(join->root, outer, shadow->placement->zone->npartitions);
	add_paths_to_joinrel(join->root, shadow->rel, outer_rel, inner->rel, join->type,
						 join->extra->sjinfo, join->extra->restrictlist);
	if (shadow->rel->pathlist == NIL)
		return false;
	set_cheapest(shadow->rel);
	return bms_equal(PATH_REQ_OUTER(shadow->rel->cheapest_total_path), join->rel->lateral_relids);
}

static Shadows *
join_shadows(const JoinAttempt *join)
{
	Shadows *shadows = shadows_of(join->rel);

	if (shadows == NULL)
		shadows = shadows_create(join->rel);
	shadows->has_tables = true;
	return shadows;
}

static bool
try_join(const JoinAttempt *join, const Shadow *outer, const Shadow *inner)
{
	const Placement *placement = local_placement(join, outer, inner);
	Shadow *shadow = placement != NULL ? shadow_for(join, placement) : NULL;

	if (shadow == NULL || !add_join_paths(join, shadow, outer, inner))
		return false;
	if (placement->zone != NULL)
		join_shadows(join)->partitioned = shadow;
	else
		join_shadows(join)->everywhere = shadow;
	return true;
}

static bool
try_moved_join(const JoinAttempt *join, const Shadow *outer, const Shadow *inner)
{
	const Placement *placement = local_placement(join, outer, inner);
	Shadow *shadow = placement != NULL ? shadow_create(join->rel, placement) : NULL;
	Shadows *shadows;

	if (shadow == NULL || !add_join_paths(join, shadow, outer, inner))
		return false;
	shadows = join_shadows(join);
	if (shadows->moved == NULL || shadow->rel->cheapest_total_path->total_cost <
									  shadows->moved->rel->cheapest_total_path->total_cost)
		shadows->moved = shadow;
	return true;
}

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
find_equalities(const Shadow *outer, const Shadow *inner, List *clauses)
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

static Fragment
cheapest_fragment(const Shadow *shadow)
{
	return (Fragment){shadow->rel->cheapest_total_path, shadow->placement};
}

/* The shadow's relation has no conditions, which PostgreSQL would test again after the move. */
static Shadow *
moved_shadow(const Shadow *source)
{
	Shadow *shadow = shadow_create(source->rel, NULL);

	shadow->rel->baserestrictinfo = NIL;
	return shadow;
}

static const Shadow *
with_fragment(Shadow *shadow, Fragment fragment)
{
	shadow->placement = fragment.placement;
	shadow->rel->pathlist = list_make1(fragment.path);
	set_cheapest(shadow->rel);
	return shadow;
}

static const Shadow *
rehashed(PlannerInfo *root, const Shadow *source, const Zone *zone, List *values)
{
	Shadow *shadow = moved_shadow(source);
	Fragment fragment = cheapest_fragment(source);

	return with_fragment(shadow, fragment_rehash(root, shadow->rel, &fragment, zone,
												 key_for_values(values), values));
}

static const Shadow *
broadcast(PlannerInfo *root, const Shadow *source, const Placement *readers)
{
	Shadow *shadow = moved_shadow(source);
	Fragment fragment = cheapest_fragment(source);
	int nodes = placement_is_single(readers) ? 1 : node_set_size(readers->zone->primaries);

	return with_fragment(shadow, fragment_broadcast(root, shadow->rel, &fragment, nodes));
}

static List *
add_sides(List *list, const Shadow *const sides[2])
{
	JoinSides *entry = palloc(sizeof(JoinSides));

	*entry = (JoinSides){sides[0], sides[1]};
	return lappend(list, entry);
}

/* What the other side equates with each column of a hashed key; NIL unless that is all of them. */
static List *
values_for_key(PlannerInfo *root, const PlacedKey *key, List *equalities, int side)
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

/* Leaves one side where it is. */
static List *
add_moves_to(List *list, PlannerInfo *root, const Shadow *const original[2], int staying,
			 List *equalities)
{
	const Placement *placement = original[staying]->placement;
	const Shadow *moving = original[1 - staying];
	const Shadow *sides[2] = {original[0], original[1]};
	ListCell *cell;

	foreach (cell, placement->keys)
	{
		List *values = values_for_key(root, lfirst(cell), equalities, staying);

		if (values != NIL)
		{
			sides[1 - staying] = rehashed(root, moving, placement->zone, values);
			list = add_sides(list, sides);
			break;
		}
	}
	if (moving->rel->rows <= original[staying]->rel->rows)
	{
		sides[1 - staying] = broadcast(root, moving, placement);
		list = add_sides(list, sides);
	}
	return list;
}

static bool
can_move(const Shadow *shadow)
{
	return bms_is_empty(shadow->rel->lateral_relids) && !shadow->placement->lateral;
}

List *
shuffled_sides(PlannerInfo *root, const Shadow *outer, const Shadow *inner, List *clauses)
{
	const Shadow *sides[2] = {outer, inner};
	const Zone *zone = (outer->rel->rows > inner->rel->rows ? outer : inner)->placement->zone;
	List *values[2] = {NIL, NIL};
	List *equalities;
	List *list;
	ListCell *cell;

	if (!can_move(outer) || !can_move(inner))
		return NIL;
	equalities = find_equalities(outer, inner, clauses);
	list = add_moves_to(NIL, root, sides, 0, equalities);
	list = add_moves_to(list, root, sides, 1, equalities);
	if (equalities == NIL)
		return list;

	foreach (cell, equalities)
	{
		for (int side = 0; side < 2; side++)
			values[side] = lappend(values[side], ((Equality *) lfirst(cell))->values[side]);
	}
	for (int side = 0; side < 2; side++)
		sides[side] = rehashed(root, sides[side], zone, values[side]);
	return add_sides(list, sides);
}

static void
try_moved_joins(const JoinAttempt *join, const Shadows *outer, const Shadows *inner)
{
	const Shadow *outer_parts = outer->partitioned != NULL ? outer->partitioned : outer->moved;
	const Shadow *inner_parts = inner->partitioned != NULL ? inner->partitioned : inner->moved;
	ListCell *cell;

	if (try_moved_join(join, outer_parts, inner_parts) ||
		try_moved_join(join, outer_parts, inner->everywhere) ||
		try_moved_join(join, outer->everywhere, inner_parts))
		return;
	if (outer_parts == NULL || inner_parts == NULL ||
		!may_redistribute(join->root, outer_parts->rel->rows + inner_parts->rel->rows))
		return;
	foreach (cell, shuffled_sides(join->root, outer_parts, inner_parts, join->extra->restrictlist))
		(void) try_moved_join(join, ((JoinSides *) lfirst(cell))->outer,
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
gather_moved(PlannerInfo *root, RelOptInfo *rel, const Shadow *moved)
{
	Fragment fragment = {moved->rel->cheapest_total_path, moved->placement};
	Path *path = (Path *) exchange_path_create(root, rel, &fragment, NIL);

	if (is_reduced_next(root, rel))
		path->total_cost -= path->rows * row_transfer_cost(path);
	if (must_redistribute())
		rel->pathlist = NIL;
	add_path(rel, path);
}

static bool
is_local(const Shadows *shadows)
{
	return shadows != NULL && (shadows->partitioned != NULL || shadows->everywhere != NULL);
}

/* In a correlated subquery, the join as the coordinator would do it on its inputs' fallbacks. */
static void
keep_fallback(RelOptInfo *rel, Shadows *shadows, const Shadows *outer, const Shadows *inner)
{
	ListCell *cell;

	if (outer->fallback == NULL || inner->fallback == NULL)
		return;
	foreach (cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL && shadows->fallback == NULL)
			shadows->fallback = path;
	}
	shadows->transfer_cost = outer->transfer_cost + inner->transfer_cost;
	shadows->rescan_cost = outer->rescan_cost + inner->rescan_cost;
}

static void
try_joins(const JoinAttempt *join, const Shadows *outer, const Shadows *inner)
{
	if (!try_join(join, outer->partitioned, inner->partitioned))
	{
		(void) try_join(join, outer->partitioned, inner->everywhere);
		(void) try_join(join, outer->everywhere, inner->partitioned);
	}
	(void) try_join(join, outer->everywhere, inner->everywhere);
}

void
join_set_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType type, JoinPathExtraData *extra)
{
	JoinAttempt join = {root, rel, type, extra};
	Shadows *outer = shadows_of(outer_rel);
	Shadows *inner = shadows_of(inner_rel);
	bool was_local = is_local(shadows_of(rel));
	Shadows *shadows;

	if (outer == NULL && inner != NULL && inner->has_tables)
		outer = constant_shadows(root, outer_rel);
	if (inner == NULL && outer != NULL && outer->has_tables)
		inner = constant_shadows(root, inner_rel);
	if (outer != NULL && inner != NULL && (outer->has_tables || inner->has_tables))
	{
		try_joins(&join, outer, inner);
		if (!is_local(shadows_of(rel)) && bms_is_empty(rel->lateral_relids))
			try_moved_joins(&join, outer, inner);
	}

	shadows = shadows_of(rel);
	if (is_local(shadows) && !was_local)
		keep_fallback(rel, shadows, outer, inner);
	if (is_local(shadows) && bms_is_empty(rel->lateral_relids))
		shadows_gather(root, rel, shadows);
	else if (shadows != NULL && shadows->moved != NULL)
		gather_moved(root, rel, shadows->moved);
}
