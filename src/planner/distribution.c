/*
 * distribution.c
 *	  Where the rows of a relation are, and what follows from that.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/key_hash.h"
#include "planner/distribution.h"
#include "planner/planning.h"

const Placement placement_everywhere = {0};

bool
placement_is_single(const Placement *placement)
{
	return placement->zone == NULL || placement->pin != NULL || placement->zone->npartitions == 1;
}

Expr *
strip_relabeling(Expr *expression)
{
	while (expression != NULL && IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return expression;
}

bool
operator_suits_key(const KeyColumn *column, Oid operator, Oid collation)
{
	return op_in_opfamily(operator, column->hash_family) &&
		   collations_agree(column->collation, collation);
}

/* Whether equal values of two keys of one zone are in the same partition. */
bool
same_domain(const Key *a, const Key *b)
{
	if (a->directory != b->directory || a->ncolumns != b->ncolumns)
		return false;
	for (int i = 0; i < a->ncolumns; i++)
	{
		if (a->columns[i].hash_family != b->columns[i].hash_family ||
			!collations_agree(a->columns[i].collation, b->columns[i].collation))
			return false;
	}
	return true;
}

/* Which outer joins can null a column is left aside: PlacedKey.nullable covers that. */
static bool
same_expression(Expr *a, Expr *b)
{
	a = strip_relabeling(a);
	b = strip_relabeling(b);
	if (a == NULL || b == NULL)
		return false;
	if (IsA(a, Var) && IsA(b, Var))
		return ((Var *) a)->varno == ((Var *) b)->varno &&
			   ((Var *) a)->varattno == ((Var *) b)->varattno;
	return equal(a, b);
}

static bool
class_contains(EquivalenceClass *class, Expr *expression)
{
	ListCell *cell;

	foreach (cell, class->ec_members)
	{
		EquivalenceMember *member = lfirst(cell);

		if (!member->em_is_child && same_expression(member->em_expr, expression))
			return true;
	}
	return false;
}

bool
same_value(PlannerInfo *root, const KeyColumn *column, Expr *a, Expr *b)
{
	ListCell *cell;

	if (same_expression(a, b))
		return true;
	foreach (cell, root->eq_classes)
	{
		EquivalenceClass *class = lfirst(cell);

		if (!class->ec_broken && !class->ec_has_volatile &&
			list_member_oid(class->ec_opfamilies, column->btree_family) &&
			collations_agree(column->collation, class->ec_collation) && class_contains(class, a) &&
			class_contains(class, b))
			return true;
	}
	return false;
}

/*
 * Whether an expression stands for a column of a key.  What equals that beneath
 * an outer join does so above it only if the join makes it NULL too.
 */
static bool
shows_key(PlannerInfo *root, const PlacedKey *key, int column, Expr *expression)
{
	Expr *value = strip_relabeling(list_nth(key->values, column));
	bool is_column = IsA(strip_relabeling(expression), Var);

	if (key->as_written && !(is_column && IsA(value, Var)))
		return !key->nullable && same_expression(value, expression);
	return (!key->nullable || is_column) &&
		   same_value(root, &key->key->columns[column], value, expression);
}

/* What a join knows about its two sides. */
typedef struct JoinFacts
{
	PlannerInfo *root;
	const Placement *outer;
	const Placement *inner;
	List *clauses; /* RestrictInfos that decide which rows match */
	Relids relids;
} JoinFacts;

static bool
sides_equated(const JoinFacts *join, const PlacedKey *outer, const PlacedKey *inner, int number)
{
	const KeyColumn *column = &outer->key->columns[number];
	ListCell *cell;

	foreach (cell, join->clauses)
	{
		RestrictInfo *info = lfirst(cell);
		OpExpr *clause = (OpExpr *) info->clause;

		if (!info->can_join || !operator_suits_key(column, clause->opno, clause->inputcollid) ||
			!op_strict(clause->opno))
			continue;

		/*
		 * The operands are on different sides.  If they are the wrong way round
		 * here, they are in one equivalence class, and the keys are equal anyway.
		 */
		for (int side = 0; side < 2; side++)
		{
			if (shows_key(join->root, outer, number, list_nth(clause->args, side)) &&
				shows_key(join->root, inner, number, list_nth(clause->args, 1 - side)))
				return true;
		}
	}
	return false;
}

static bool
keys_meet(const JoinFacts *join, const PlacedKey *outer, const PlacedKey *inner)
{
	if (!same_domain(outer->key, inner->key))
		return false;

	for (int i = 0; i < outer->key->ncolumns; i++)
	{
		Expr *inner_fixed = list_nth(inner->fixed, i);

		if (!outer->nullable && !inner->nullable &&
			same_expression(list_nth(outer->fixed, i), inner_fixed))
			continue;
		if ((join->inner->lateral || !inner->nullable) &&
			contain_var_clause((Node *) inner_fixed) &&
			bms_is_subset(pull_varnos(join->root, (Node *) inner_fixed), join->relids) &&
			shows_key(join->root, outer, i, inner_fixed))
			continue;
		if (join->inner->lateral || !sides_equated(join, outer, inner, i))
			return false;
	}
	return true;
}

static bool
some_keys_meet(const JoinFacts *join)
{
	List *inner_keys = join->inner->lateral ? list_make1(join->inner->pin) : join->inner->keys;
	ListCell *outer;
	ListCell *inner;

	foreach (outer, join->outer->keys)
	{
		foreach (inner, inner_keys)
		{
			if (keys_meet(join, lfirst(outer), lfirst(inner)))
				return true;
		}
	}
	return false;
}

static bool
same_partition(const Placement *a, const Placement *b)
{
	return a->zone->npartitions == 1 ||
		   (a->pin != NULL && b->pin != NULL && !a->lateral && !b->lateral &&
			same_domain(a->pin->key, b->pin->key) && equal(a->pin->fixed, b->pin->fixed));
}

static bool
join_is_local(const JoinFacts *join, bool keeps_outer, bool keeps_inner)
{
	const Placement *outer = join->outer;
	const Placement *inner = join->inner;

	/* Rule 3: a row that is on every node must not be kept, or matched, once per partition. */
	if (outer->lateral)
		return false;
	if (outer->zone == NULL)
		return !inner->lateral && (!keeps_outer || placement_is_single(inner));
	if (inner->zone == NULL)
		return !keeps_inner || placement_is_single(outer);

	if (outer->zone->id != inner->zone->id)
		return false;
	if (same_partition(outer, inner))
		return true;

	/* Rule 4 */
	if (keeps_outer && keeps_inner && (outer->pin != NULL || inner->pin != NULL))
		return false;
	return some_keys_meet(join);
}

/* An outer join makes a column NULL, but not every expression of it. */
static bool
has_only_columns(const PlacedKey *key)
{
	ListCell *cell;

	foreach (cell, key->values)
	{
		if (lfirst(cell) != NULL && !IsA(strip_relabeling(lfirst(cell)), Var))
			return false;
	}
	return true;
}

static List *
keys_after_join(const Placement *side, bool null_extended)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, side->keys)
	{
		PlacedKey *key = palloc(sizeof(PlacedKey));

		*key = *(PlacedKey *) lfirst(cell);
		key->nullable |= null_extended;
		if (!null_extended || has_only_columns(key))
			keys = lappend(keys, key);
	}
	return keys;
}

/* Confines a join to the partitions of one side.  A hashed pin needs no directory. */
static void
inherit_partitions(Placement *join, const Placement *side)
{
	if (side->lateral)
		return;
	if (side->pin != NULL && (join->pin == NULL || OidIsValid(join->pin->key->directory)))
	{
		join->pin = side->pin;
		join->restrictions = side->restrictions;
	}
	else if (join->pin == NULL)
		join->restrictions = list_concat_copy(join->restrictions, side->restrictions);
}

/*
 * Rule 4.  What a side makes up outside its own partition would match nothing,
 * but computing it can fail, as 1 / count(*) does.  A lateral side runs only
 * for the rows that it is pinned by.
 */
static bool
keeps_side_at_home(Placement *join, const Placement *side)
{
	if (!side->makes_up_rows || side->lateral)
		return true;
	join->makes_up_rows = true;
	return same_partition(join, side);
}

const Placement *
placement_of_join(PlannerInfo *root, const Placement *outer, const Placement *inner, JoinType type,
				  List *clauses, Relids join_relids)
{
	JoinFacts join = {root, outer, inner, NIL, join_relids};
	bool is_outer_join = IS_OUTER_JOIN(type);
	bool keeps_outer = type == JOIN_LEFT || type == JOIN_FULL || type == JOIN_SEMI ||
					   type == JOIN_ANTI || type == JOIN_UNIQUE_INNER;
	bool keeps_inner = type == JOIN_FULL || (type != JOIN_INNER && !keeps_outer);
	bool outer_is_optional = is_outer_join && keeps_inner;
	bool inner_is_optional = is_outer_join && keeps_outer;
	bool on_one_partition;
	Placement *result;
	ListCell *cell;

	foreach (cell, clauses)
	{
		if (!is_outer_join || !RINFO_IS_PUSHED_DOWN((RestrictInfo *) lfirst(cell), join_relids))
			join.clauses = lappend(join.clauses, lfirst(cell));
	}
	if (outer->zone == NULL && inner->zone == NULL)
		return &placement_everywhere;
	if (!join_is_local(&join, keeps_outer, keeps_inner))
		return NULL;

	result = palloc0(sizeof(Placement));
	result->zone = outer->zone != NULL ? outer->zone : inner->zone;
	result->partitioned = bms_union(outer->partitioned, inner->partitioned);
	result->shuffled = outer->shuffled || inner->shuffled;
	result->weight = outer->weight + inner->weight;
	result->keys = list_concat(keys_after_join(outer, outer_is_optional),
							   keys_after_join(inner, inner_is_optional));

	on_one_partition = outer->zone == NULL || inner->zone == NULL || same_partition(outer, inner);
	if (!outer_is_optional || on_one_partition)
		inherit_partitions(result, outer);
	if (!inner_is_optional || on_one_partition)
		inherit_partitions(result, inner);

	result->makes_up_rows =
		(outer->zone == NULL && inner_is_optional) || (inner->zone == NULL && outer_is_optional);
	return keeps_side_at_home(result, outer) && keeps_side_at_home(result, inner) ? result : NULL;
}

/* Parameters that stand for columns of the query outside. */
static Node *
replace_lateral_params(Node *node, List *params)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach (cell, params)
	{
		PlannerParamItem *item = lfirst(cell);

		if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC &&
			((Param *) node)->paramid == item->paramId)
			return item->item;
	}
	return expression_tree_mutator(node, replace_lateral_params, params);
}

static Expr *
subquery_column(RelOptInfo *rel, const PlacedKey *key, int column)
{
	ListCell *cell;

	foreach (cell, rel->subroot->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk && shows_key(rel->subroot, key, column, entry->expr))
			return (Expr *) makeVarFromTargetEntry((int) rel->relid, entry);
	}
	return NULL;
}

static PlacedKey *
key_outside_subquery(RelOptInfo *rel, const PlacedKey *inside)
{
	PlacedKey *key = palloc0(sizeof(PlacedKey));

	key->key = inside->key;
	key->nullable = inside->nullable;
	for (int i = 0; i < key->key->ncolumns; i++)
	{
		Node *fixed = list_nth(inside->fixed, i);

		/* Outside, a column of the subquery's own tables would be taken for another. */
		if (contain_var_clause(fixed))
			fixed = NULL;
		key->fixed = lappend(key->fixed, replace_lateral_params(fixed, rel->subplan_params));
		key->values = lappend(key->values, subquery_column(rel, inside, i));
	}
	return key;
}

/*
 * The row has passed none of the conditions, so its columns are as an outer join's: NULL, or those
 * of a real row.  Beyond those, only the very expressions that chose the partition are a key.  For
 * "k = 1 AND k = $1" the row is in the partition of 1, whatever $1 is.
 */
const Placement *
placement_of_total(const Placement *input)
{
	Placement *result = palloc(sizeof(Placement));

	*result = *input;
	result->keys = keys_after_join(input, true);
	result->makes_up_rows = input->zone != NULL;
	if (input->pin != NULL)
	{
		PlacedKey *key = palloc0(sizeof(PlacedKey));

		key->key = input->pin->key;
		key->values = key->fixed = input->pin->fixed;
		key->as_written = true;

		/* For an outer row's NULL, a subquery runs wherever that row is. */
		key->nullable = input->pin->nullable || has_runtime_param((Node *) key->fixed, NULL);
		result->keys = lappend(result->keys, key);
	}
	return result;
}

const Placement *
placement_of_subquery(RelOptInfo *rel, const Placement *inside)
{
	const Query *query = rel->subroot->parse;
	Placement *result;
	ListCell *cell;

	if (inside->zone == NULL)
		return inside;

	result = palloc0(sizeof(Placement));
	result->zone = inside->zone;
	result->partitioned = rel->relids;
	result->weight = inside->weight;
	result->shuffled = inside->shuffled;
	result->makes_up_rows = inside->makes_up_rows;

	/* Grouping sets blank out columns, and add rows for no input at all. */
	foreach (cell, query->groupingSets == NIL ? inside->keys : NIL)
		result->keys = lappend(result->keys, key_outside_subquery(rel, lfirst(cell)));
	foreach (cell, inside->restrictions)
	{
		if (equal(lfirst(cell), replace_lateral_params(lfirst(cell), rel->subplan_params)))
			result->restrictions = lappend(result->restrictions, lfirst(cell));
	}
	if (inside->pin != NULL)
	{
		result->pin = key_outside_subquery(rel, inside->pin);
		result->lateral = result->restrictions == NIL;
	}
	return result;
}

/* A branch's key in the columns of the whole, or NULL. */
static PlacedKey *
key_outside_branch(RelOptInfo *rel, AppendRelInfo *info, const PlacedKey *inside)
{
	PlacedKey *key = palloc0(sizeof(PlacedKey));
	ListCell *value;
	ListCell *column;

	key->key = inside->key;
	key->nullable = inside->nullable;
	foreach (value, inside->values)
	{
		foreach (column, info->translated_vars)
		{
			Node *source = lfirst(column);

			if (same_expression(lfirst(value), (Expr *) source))
			{
				key->values = lappend(key->values,
									  makeVar((int) rel->relid, foreach_current_index(column) + 1,
											  exprType(source), -1, exprCollation(source), 0));
				key->fixed = lappend(key->fixed, NULL);
				break;
			}
		}
	}
	return list_length(key->values) == key->key->ncolumns ? key : NULL;
}

/* Those of the keys by which a branch is placed too.  The first branch is given none. */
static List *
keys_shared_with_branch(RelOptInfo *rel, List *keys, bool first, AppendRelInfo *info,
						const Placement *branch)
{
	List *shared = NIL;
	ListCell *inside;
	ListCell *cell;

	foreach (inside, branch->keys)
	{
		PlacedKey *key = key_outside_branch(rel, info, lfirst(inside));

		if (key != NULL && first)
			shared = lappend(shared, key);
		foreach (cell, keys)
		{
			PlacedKey *other = lfirst(cell);

			if (key != NULL && same_domain(key->key, other->key) &&
				equal(key->values, other->values))
			{
				key->nullable |= other->nullable;
				shared = lappend(shared, key);
				break;
			}
		}
	}
	return shared;
}

const Placement *
placement_of_append(RelOptInfo *rel, List *append_infos, List *branches)
{
	Placement *result = palloc0(sizeof(Placement));
	ListCell *info;
	ListCell *cell;

	result->zone = ((Placement *) linitial(branches))->zone;
	result->partitioned = rel->relids;
	forboth (info, append_infos, cell, branches)
	{
		const Placement *branch = lfirst(cell);

		/* A branch that reaches few partitions is better off with an Exchange of its own. */
		if (branch->zone->id != result->zone->id || branch->pin != NULL ||
			branch->restrictions != NIL)
			return NULL;
		result->weight += branch->weight;
		result->shuffled |= branch->shuffled;
		result->keys = keys_shared_with_branch(rel, result->keys, cell == list_head(branches),
											   lfirst(info), branch);
	}
	return result;
}

static bool
grouped_by(PlannerInfo *root, const PlacedKey *key, int number, List *clauses, PathTarget *input)
{
	const KeyColumn *column = &key->key->columns[number];
	ListCell *clause_cell;
	ListCell *cell;

	foreach (clause_cell, clauses)
	{
		SortGroupClause *clause = lfirst(clause_cell);

		foreach (cell, input->exprs)
		{
			if (get_pathtarget_sortgroupref(input, foreach_current_index(cell)) ==
					clause->tleSortGroupRef &&
				operator_suits_key(column, clause->eqop, exprCollation(lfirst(cell))) &&
				shows_key(root, key, number, lfirst(cell)))
				return true;
		}
	}
	return false;
}

/* Rule 5 */
bool
placement_keeps_groups(PlannerInfo *root, const Placement *placement, List *clauses,
					   PathTarget *input)
{
	ListCell *cell;

	foreach (cell, placement->keys)
	{
		const PlacedKey *key = lfirst(cell);
		bool covered = !key->nullable && clauses != NIL;

		for (int i = 0; covered && i < key->key->ncolumns; i++)
			covered =
				(list_nth(key->fixed, i) != NULL && !contain_var_clause(list_nth(key->fixed, i))) ||
				grouped_by(root, key, i, clauses, input);
		if (covered)
			return true;
	}
	return false;
}

bool
placement_holds_key(const Placement *placement, const Zone *zone, const Key *key, List *values,
					bool null_matters)
{
	ListCell *cell;

	if (placement->zone == NULL || placement->zone->id != zone->id)
		return false;
	if (zone->npartitions == 1)
		return true;

	foreach (cell, placement->keys)
	{
		const PlacedKey *own = lfirst(cell);
		bool same = same_domain(own->key, key) && !(own->nullable && null_matters);

		for (int i = 0; same && i < key->ncolumns; i++)
			same =
				same_expression(list_nth(own->values, i), list_nth(values, i)) ||
				(!own->nullable && same_expression(list_nth(own->fixed, i), list_nth(values, i)));
		if (same)
			return true;
	}
	return false;
}

static void
describe_key(StringInfo text, PlannerInfo *root, const PlacedKey *key)
{
	ListCell *cell;

	appendStringInfoString(text, text->len == 0 ? "placed by (" : " or (");
	foreach (cell, key->values)
	{
		Var *column = (Var *) strip_relabeling(lfirst(cell));
		RangeTblEntry *entry = planner_rt_fetch(column->varno, root);

		appendStringInfo(text, "%s%s.%s", cell == list_head(key->values) ? "" : ", ",
						 quote_identifier(entry->eref->aliasname),
						 quote_identifier(get_rte_attribute_name(entry, column->varattno)));
	}
	appendStringInfoChar(text, ')');
}

char *
placement_describe(PlannerInfo *root, const Placement *placement)
{
	StringInfoData text;
	ListCell *cell;

	if (placement->zone == NULL)
		return pstrdup("on every node");

	initStringInfo(&text);
	foreach (cell, placement->keys)
	{
		const PlacedKey *key = lfirst(cell);

		if (!list_member_ptr(key->values, NULL) && has_only_columns(key))
			describe_key(&text, root, key);
	}
	appendStringInfo(&text, "%sin zone %s", text.len > 0 ? " " : "",
					 quote_identifier(placement->zone->name));
	return text.data;
}
