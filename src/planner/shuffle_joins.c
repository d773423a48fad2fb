/*
 * shuffle_joins.c
 *	  Ways to make a join local by moving one side or both.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "planner/redistribute.h"
#include "planner/shuffle_joins.h"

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
