/*
 * distribution.c
 *	  How a relation's rows are spread over partitions, and what follows from that.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "query/planner/internal.h"

const Distribution distribution_everywhere = {0};

bool
distribution_is_single(const Distribution *dist)
{
	return dist->zone == NULL || dist->confining_key != NULL || dist->zone->npartitions == 1;
}

int
distribution_node_count(const Distribution *dist)
{
	return distribution_is_single(dist) ? 1 : node_set_size(dist->zone->primaries);
}

Expr *
strip_relabeling(Expr *expression)
{
	while (expression != NULL && IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return expression;
}

bool
operator_suits_key(const KeyColumn *column, Oid opno, Oid collation)
{
	return op_in_opfamily(opno, column->hash_family) &&
		   collations_agree(column->collation, collation);
}

bool
keys_are_compatible(const Key *a, const Key *b)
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

/* Which outer joins can null a column is left aside: DistributionKey.nullable covers that. */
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
 * Whether an expression stands for a column of a key.  What equals the key beneath an outer join
 * does so above it only if the join nulls it too.  A plain column is nulled, but COALESCE(e.v, 0)
 * is 0 in a null-extended row, whichever partition that is in.
 */
static bool
matches_key(PlannerInfo *root, const DistributionKey *key, int column, Expr *expression)
{
	Expr *value = strip_relabeling(list_nth(key->values, column));
	bool is_column = IsA(strip_relabeling(expression), Var);

	if (key->ignore_equivalences && !(is_column && IsA(value, Var)))
		return !key->nullable && same_expression(value, expression);
	return (!key->nullable || is_column) &&
		   same_value(root, &key->key->columns[column], value, expression);
}

/* What a join knows about its two sides. */
typedef struct JoinFacts
{
	PlannerInfo *root;
	const Distribution *outer;
	const Distribution *inner;
	List *clauses; /* RestrictInfos that decide which rows match */
	Relids relids;
} JoinFacts;

static bool
sides_equated(const JoinFacts *join, const DistributionKey *outer, const DistributionKey *inner,
			  int number)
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
			if (matches_key(join->root, outer, number, list_nth(clause->args, side)) &&
				matches_key(join->root, inner, number, list_nth(clause->args, 1 - side)))
				return true;
		}
	}
	return false;
}

/*
 * Whether matching rows agree in each column of two keys: both sides fix it to one value, or the
 * inner side fixes it to the outer side's key, or a join clause equates the two.
 */
static bool
keys_equated(const JoinFacts *join, const DistributionKey *outer, const DistributionKey *inner)
{
	if (!keys_are_compatible(outer->key, inner->key))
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
			matches_key(join->root, outer, i, inner_fixed))
			continue;
		if (join->inner->lateral || !sides_equated(join, outer, inner, i))
			return false;
	}
	return true;
}

static bool
some_keys_equated(const JoinFacts *join)
{
	List *inner_keys =
		join->inner->lateral ? list_make1(join->inner->confining_key) : join->inner->keys;
	ListCell *outer;
	ListCell *inner;

	Assert(!join->inner->lateral || join->inner->confining_key != NULL);
	foreach (outer, join->outer->keys)
	{
		foreach (inner, inner_keys)
		{
			if (keys_equated(join, lfirst(outer), lfirst(inner)))
				return true;
		}
	}
	return false;
}

static bool
same_partition(const Distribution *a, const Distribution *b)
{
	Assert(a->zone->id == b->zone->id);
	return a->zone->npartitions == 1 ||
		   (a->confining_key != NULL && b->confining_key != NULL && !a->lateral && !b->lateral &&
			keys_are_compatible(a->confining_key->key, b->confining_key->key) &&
			equal(a->confining_key->fixed, b->confining_key->fixed));
}

/*
 * A join "keeps" a side if it returns rows of that side by whether they have any match at all, as
 * outer joins, semijoins and antijoins do.
 */
static bool
join_is_colocated(const JoinFacts *join, bool keeps_outer, bool keeps_inner)
{
	const Distribution *outer = join->outer;
	const Distribution *inner = join->inner;

	if (outer->lateral)
		return false;

	/* Rule 3: r LEFT JOIN d would null-extend a row of r in each partition that has no match. */
	if (outer->zone == NULL)
		return !inner->lateral && (!keeps_outer || distribution_is_single(inner));
	if (inner->zone == NULL)
		return !keeps_inner || distribution_is_single(outer);

	if (outer->zone->id != inner->zone->id)
		return false;
	if (same_partition(outer, inner))
		return true;

	/*
	 * Rule 4.  Outside its own partition a confined side may still yield rows, as count(*) does,
	 * and a full join would return them.
	 */
	if (keeps_outer && keeps_inner &&
		(outer->confining_key != NULL || inner->confining_key != NULL))
		return false;
	return some_keys_equated(join);
}

/* In a null-extended row a column is NULL, but an expression of it need not be. */
static bool
has_only_columns(const DistributionKey *key)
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
keys_after_join(const Distribution *side, bool null_extended)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, side->keys)
	{
		DistributionKey *key = palloc(sizeof(DistributionKey));

		*key = *(DistributionKey *) lfirst(cell);
		key->nullable |= null_extended;
		if (!null_extended || has_only_columns(key))
			keys = lappend(keys, key);
	}
	return keys;
}

/*
 * Limits a join to the partitions of one side.  A hashed key is preferred: it reads no directory.
 */
static void
inherit_partitions(Distribution *join, const Distribution *side)
{
	if (side->lateral)
		return;
	if (side->confining_key != NULL &&
		(join->confining_key == NULL || OidIsValid(join->confining_key->key->directory)))
	{
		join->confining_key = side->confining_key;
		join->key_restrictions = side->key_restrictions;
	}
	else if (join->confining_key == NULL)
		join->key_restrictions = list_concat_copy(join->key_restrictions, side->key_restrictions);
}

/*
 * Rule 4.  (SELECT 1 / count(*) FROM e WHERE k = 1) yields a row in whichever partition it runs.
 * Outside the partition of 1 that row would match nothing, but computing it would divide by zero.
 * So the join must be confined to that partition.  A lateral side runs only for the outer rows that
 * confine it.
 */
static bool
confines_side(Distribution *join, const Distribution *side)
{
	if (!side->yields_on_empty || side->lateral)
		return true;
	join->yields_on_empty = true;
	return same_partition(join, side);
}

const Distribution *
distribution_of_join(PlannerInfo *root, const Distribution *outer, const Distribution *inner,
					 JoinType type, List *clauses, Relids join_relids)
{
	JoinFacts join = {root, outer, inner, NIL, join_relids};
	bool is_outer_join = IS_OUTER_JOIN(type);
	bool keeps_outer = type == JOIN_LEFT || type == JOIN_FULL || type == JOIN_SEMI ||
					   type == JOIN_ANTI || type == JOIN_UNIQUE_INNER;
	bool keeps_inner = type == JOIN_FULL || (type != JOIN_INNER && !keeps_outer);
	bool outer_is_nullable = is_outer_join && keeps_inner;
	bool inner_is_nullable = is_outer_join && keeps_outer;
	bool on_one_partition;
	Distribution *result;
	ListCell *cell;

	foreach (cell, clauses)
	{
		if (!is_outer_join || !RINFO_IS_PUSHED_DOWN((RestrictInfo *) lfirst(cell), join_relids))
			join.clauses = lappend(join.clauses, lfirst(cell));
	}
	if (outer->zone == NULL && inner->zone == NULL)
		return &distribution_everywhere;
	if (!join_is_colocated(&join, keeps_outer, keeps_inner))
		return NULL;

	result = palloc0(sizeof(Distribution));
	result->zone = outer->zone != NULL ? outer->zone : inner->zone;
	result->partitioned = bms_union(outer->partitioned, inner->partitioned);
	result->shuffled = outer->shuffled || inner->shuffled;
	result->partitioned_rows = outer->partitioned_rows + inner->partitioned_rows;
	result->keys = list_concat(keys_after_join(outer, outer_is_nullable),
							   keys_after_join(inner, inner_is_nullable));

	on_one_partition = outer->zone == NULL || inner->zone == NULL || same_partition(outer, inner);
	if (!outer_is_nullable || on_one_partition)
		inherit_partitions(result, outer);
	if (!inner_is_nullable || on_one_partition)
		inherit_partitions(result, inner);

	Assert(result->confining_key == NULL || list_length(result->key_restrictions) == 1);

	result->yields_on_empty =
		(outer->zone == NULL && inner_is_nullable) || (inner->zone == NULL && outer_is_nullable);
	return confines_side(result, outer) && confines_side(result, inner) ? result : NULL;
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
subquery_column(RelOptInfo *rel, const DistributionKey *key, int column)
{
	ListCell *cell;

	foreach (cell, rel->subroot->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk && matches_key(rel->subroot, key, column, entry->expr))
			return (Expr *) makeVarFromTargetEntry((int) rel->relid, entry);
	}
	return NULL;
}

static DistributionKey *
key_outside_subquery(RelOptInfo *rel, const DistributionKey *inside)
{
	DistributionKey *key = palloc0(sizeof(DistributionKey));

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
 * The row for an empty input has passed none of the conditions, so its columns are as a
 * null-extended row's: NULL, or those of a real row.  Beyond those, only the very expressions that
 * chose the partition are a key.  For "k = 1 AND k = $1" the row is in the partition of 1, whatever
 * $1 is.
 */
const Distribution *
distribution_of_plain_agg(const Distribution *input)
{
	Distribution *result = palloc(sizeof(Distribution));

	*result = *input;
	result->keys = keys_after_join(input, true);
	result->yields_on_empty = input->zone != NULL;
	if (input->confining_key != NULL)
	{
		DistributionKey *key = palloc0(sizeof(DistributionKey));

		key->key = input->confining_key->key;
		key->values = key->fixed = input->confining_key->fixed;
		key->ignore_equivalences = true;

		/* For an outer row's NULL, a subquery runs wherever that row is. */
		key->nullable =
			input->confining_key->nullable || has_runtime_param((Node *) key->fixed, NULL);
		result->keys = lappend(result->keys, key);
	}
	return result;
}

const Distribution *
distribution_of_subquery(RelOptInfo *rel, const Distribution *inside)
{
	const Query *query = rel->subroot->parse;
	Distribution *result;
	ListCell *cell;

	if (inside->zone == NULL)
		return inside;

	result = palloc0(sizeof(Distribution));
	result->zone = inside->zone;
	result->partitioned = rel->relids;
	result->partitioned_rows = inside->partitioned_rows;
	result->shuffled = inside->shuffled;
	result->yields_on_empty = inside->yields_on_empty;

	/* Grouping sets blank out columns, and add rows for no input at all. */
	foreach (cell, query->groupingSets == NIL ? inside->keys : NIL)
		result->keys = lappend(result->keys, key_outside_subquery(rel, lfirst(cell)));
	foreach (cell, inside->key_restrictions)
	{
		if (equal(lfirst(cell), replace_lateral_params(lfirst(cell), rel->subplan_params)))
			result->key_restrictions = lappend(result->key_restrictions, lfirst(cell));
	}
	if (inside->confining_key != NULL)
	{
		result->confining_key = key_outside_subquery(rel, inside->confining_key);
		result->lateral = result->key_restrictions == NIL;
	}
	return result;
}

/* A branch's key in the columns of the whole, or NULL. */
static DistributionKey *
key_outside_branch(RelOptInfo *rel, AppendRelInfo *info, const DistributionKey *inside)
{
	DistributionKey *key = palloc0(sizeof(DistributionKey));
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
				key->fixed =
					lappend(key->fixed, OidIsValid(info->parent_reloid)
											? list_nth(inside->fixed, foreach_current_index(value))
											: NULL);
				break;
			}
		}
	}
	return list_length(key->values) == key->key->ncolumns ? key : NULL;
}

/* Those of the keys by which a branch is distributed too.  The first branch is given none. */
static List *
keys_shared_with_branch(RelOptInfo *rel, List *keys, bool first, AppendRelInfo *info,
						const Distribution *branch)
{
	List *shared = NIL;
	ListCell *inside;
	ListCell *cell;

	foreach (inside, branch->keys)
	{
		DistributionKey *key = key_outside_branch(rel, info, lfirst(inside));

		if (key != NULL && first)
			shared = lappend(shared, key);
		foreach (cell, keys)
		{
			DistributionKey *other = lfirst(cell);

			if (key != NULL && keys_are_compatible(key->key, other->key) &&
				equal(key->values, other->values))
			{
				key->nullable |= other->nullable;
				for (int i = 0; i < key->key->ncolumns; i++)
					if (!equal(list_nth(key->fixed, i), list_nth(other->fixed, i)))
						list_nth_cell(key->fixed, i)->ptr_value = NULL;
				shared = lappend(shared, key);
				break;
			}
		}
	}
	return shared;
}

static const Key *
restricted_key(List *restriction)
{
	return &dist_table_by_id(DatumGetInt32(linitial_node(Const, restriction)->constvalue))
				->keys[DatumGetInt32(lsecond_node(Const, restriction)->constvalue)];
}

/* Those of the restrictions that select the same partitions as one of the branch's. */
static List *
restrictions_shared_with_branch(List *restrictions, const Distribution *branch)
{
	List *shared = NIL;
	ListCell *cell;
	ListCell *own;

	foreach (cell, restrictions)
		foreach (own, branch->key_restrictions)
			if (equal(lthird((List *) lfirst(cell)), lthird((List *) lfirst(own))) &&
				keys_are_compatible(restricted_key(lfirst(cell)), restricted_key(lfirst(own))))
			{
				shared = lappend(shared, lfirst(cell));
				break;
			}
	return shared;
}

/* The subtables have the same conditions, so they mostly reach the same partitions. */
static const Distribution *
restrict_subtables(Distribution *result, List *branches)
{
	const Distribution *first = linitial(branches);
	bool any_confined = false;
	ListCell *cell;

	result->key_restrictions = first->key_restrictions;
	foreach (cell, branches)
	{
		result->key_restrictions =
			restrictions_shared_with_branch(result->key_restrictions, lfirst(cell));
		any_confined |= ((Distribution *) lfirst(cell))->confining_key != NULL;
	}
	foreach (cell,
			 first->confining_key != NULL && result->key_restrictions != NIL ? result->keys : NIL)
	{
		DistributionKey *key = lfirst(cell);

		if (keys_are_compatible(key->key, first->confining_key->key) &&
			equal(key->fixed, first->confining_key->fixed))
			result->confining_key = key;
	}

	/* A subquery may have been shipped for the one partition of its branch. */
	if (any_confined && result->confining_key == NULL && planning.global->subplans != NIL)
		return NULL;
	return result;
}

const Distribution *
distribution_of_append(RelOptInfo *rel, List *append_infos, List *branches)
{
	bool of_subtables = rel->rtekind == RTE_RELATION;
	Distribution *result = palloc0(sizeof(Distribution));
	ListCell *info;
	ListCell *cell;

	result->zone = ((Distribution *) linitial(branches))->zone;
	result->partitioned = rel->relids;
	forboth (info, append_infos, cell, branches)
	{
		const Distribution *branch = lfirst(cell);

		/* A branch that reaches few partitions is better off with an Exchange of its own. */
		if (branch->zone->id != result->zone->id ||
			(!of_subtables && (branch->confining_key != NULL || branch->key_restrictions != NIL)))
			return NULL;
		result->partitioned_rows += branch->partitioned_rows;
		result->shuffled |= branch->shuffled;
		result->keys = keys_shared_with_branch(rel, result->keys, cell == list_head(branches),
											   lfirst(info), branch);
	}
	return of_subtables ? restrict_subtables(result, branches) : result;
}

static bool
grouped_by(PlannerInfo *root, const DistributionKey *key, int number, List *clauses,
		   PathTarget *input)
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
				matches_key(root, key, number, lfirst(cell)))
				return true;
		}
	}
	return false;
}

/* Rule 5.  A column that has one value in all rows need not be among the grouping columns. */
bool
distribution_keeps_groups(PlannerInfo *root, const Distribution *dist, List *clauses,
						  PathTarget *input)
{
	ListCell *cell;

	foreach (cell, dist->keys)
	{
		const DistributionKey *key = lfirst(cell);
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
distribution_holds_key(const Distribution *dist, const Zone *zone, const Key *key, List *values,
					   bool null_matters)
{
	ListCell *cell;

	if (dist->zone == NULL || dist->zone->id != zone->id)
		return false;
	if (zone->npartitions == 1)
		return true;

	foreach (cell, dist->keys)
	{
		const DistributionKey *own = lfirst(cell);
		bool same = keys_are_compatible(own->key, key) && !(own->nullable && null_matters);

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
describe_key(StringInfo text, PlannerInfo *root, const DistributionKey *key)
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
distribution_describe(PlannerInfo *root, const Distribution *dist)
{
	StringInfoData text;
	ListCell *cell;

	if (dist->zone == NULL)
		return pstrdup("on every node");

	initStringInfo(&text);
	foreach (cell, dist->keys)
	{
		const DistributionKey *key = lfirst(cell);

		if (!list_member_ptr(key->values, NULL) && has_only_columns(key))
			describe_key(&text, root, key);
	}
	appendStringInfo(&text, "%sin zone %s", text.len > 0 ? " " : "",
					 quote_identifier(dist->zone->name));
	return text.data;
}
