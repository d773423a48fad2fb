/*
 * table_distribution.c
 *	  The distribution of a table's rows that pass some conditions.
 *
 * The conditions on a key are brought into the form "one of these
 * alternatives", each of which says what it knows about every column.  Leaving
 * a condition out only makes that weaker, so what is not understood is ignored.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "query/executor/executor.h"
#include "query/planner/internal.h"
#include "storage/directory/directory.h"

#define MAX_ALTERNATIVES 1024

typedef struct KeySearch
{
	PlannerInfo *root;
	Index relid;
	const Key *key;
	bool places_nulls; /* only the colocation key says where a NULL is */
} KeySearch;

static List *
alternative_with(const KeySearch *search, int column, void *operand)
{
	List *alternative = NIL;

	for (int i = 0; i < search->key->ncolumns; i++)
		alternative = lappend(alternative, i == column ? operand : NULL);
	return alternative;
}

/* Which column of the key an expression is, or -1. */
static int
key_column(const KeySearch *search, Expr *expression)
{
	Var *var = (Var *) strip_relabeling(expression);

	for (int i = 0; i < search->key->ncolumns; i++)
	{
		if (IsA(var, Var) && (Index) var->varno == search->relid &&
			var->varattno == search->key->columns[i].attnum)
			return i;
	}
	return -1;
}

/* Rule 1: the column that the operator equates with a value known before the scan, or -1. */
static int
equated_column(const KeySearch *search, Oid opno, Oid collation, Expr *side, Node *value)
{
	int column = key_column(search, side);

	if (column < 0 || !operator_suits_key(&search->key->columns[column], opno, collation) ||
		!op_strict(opno) || contain_volatile_functions(value) || contain_subplans(value) ||
		bms_is_member((int) search->relid, pull_varnos(search->root, value)))
		return -1;
	return column;
}

static List *
alternative_of_test(const KeySearch *search, Node *test)
{
	int column;

	if (is_opclause(test) && list_length(((OpExpr *) test)->args) == 2)
	{
		OpExpr *clause = (OpExpr *) test;

		for (int side = 0; side < 2; side++)
		{
			Node *value = list_nth(clause->args, 1 - side);

			column = equated_column(search, clause->opno, clause->inputcollid,
									list_nth(clause->args, side), value);
			if (column >= 0)
				return alternative_with(search, column, value);
		}
	}
	else if (IsA(test, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) test)->useOr)
	{
		ScalarArrayOpExpr *clause = (ScalarArrayOpExpr *) test;

		column = equated_column(search, clause->opno, clause->inputcollid, linitial(clause->args),
								lsecond(clause->args));
		return alternative_with(search, column, list_make1(lsecond(clause->args)));
	}
	else if (IsA(test, NullTest) && ((NullTest *) test)->nulltesttype == IS_NULL &&
			 search->places_nulls)
	{
		column = key_column(search, ((NullTest *) test)->arg);
		if (column >= 0)
			return alternative_with(search, column,
									makeNullConst(search->key->columns[column].type, -1,
												  search->key->columns[column].collation));
	}
	return alternative_with(search, -1, NULL);
}

/* Of two things known about a column either will do, and one value says more than an array. */
static List *
combine(List *a, List *b)
{
	List *both = NIL;
	ListCell *left;
	ListCell *right;

	forboth (left, a, right, b)
	{
		bool take_right =
			lfirst(left) == NULL || (IsA(lfirst(left), List) && lfirst(right) != NULL);

		both = lappend(both, take_right ? lfirst(right) : lfirst(left));
	}
	return both;
}

static List *alternatives_of(const KeySearch *search, Node *condition);

static List *
alternatives_of_all(const KeySearch *search, List *conditions)
{
	List *result = list_make1(alternative_with(search, -1, NULL));
	ListCell *cell;

	foreach (cell, conditions)
	{
		List *next = alternatives_of(search, lfirst(cell));
		List *product = NIL;
		ListCell *a;
		ListCell *b;

		if ((int64) list_length(result) * list_length(next) > MAX_ALTERNATIVES)
			continue;
		foreach (a, result)
		{
			foreach (b, next)
				product = list_append_unique(product, combine(lfirst(a), lfirst(b)));
		}
		result = product;
	}
	return result;
}

static List *
alternatives_of(const KeySearch *search, Node *condition)
{
	List *result = NIL;
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(condition))
		return alternatives_of_all(search, ((BoolExpr *) condition)->args);
	if (!is_orclause(condition))
		return list_make1(alternative_of_test(search, condition));

	foreach (cell, ((BoolExpr *) condition)->args)
		result = list_concat(result, alternatives_of(search, lfirst(cell)));
	return result;
}

static bool
all_complete(List *alternatives)
{
	ListCell *cell;

	foreach (cell, alternatives)
	{
		if (list_member_ptr(lfirst(cell), NULL))
			return false;
	}
	return true;
}

/* The value that all alternatives give a column, or NULL. */
static Node *
fixed_value(List *alternatives, int column)
{
	Node *value = list_nth(linitial(alternatives), column);
	ListCell *cell;

	foreach (cell, alternatives)
	{
		if (!equal(value, list_nth(lfirst(cell), column)))
			return NULL;
	}
	return value != NULL && IsA(value, List) ? NULL : value;
}

static DistributionKey *
distribution_key(RelOptInfo *rel, const DistTable *table, int number, List *alternatives)
{
	DistributionKey *dist_key = palloc0(sizeof(DistributionKey));

	dist_key->key = &table->keys[number];
	for (int i = 0; i < dist_key->key->ncolumns; i++)
	{
		const KeyColumn *column = &dist_key->key->columns[i];

		dist_key->values =
			lappend(dist_key->values, makeVar((int) rel->relid, column->attnum, column->type, -1,
											  column->collation, 0));
		dist_key->fixed = lappend(dist_key->fixed, fixed_value(alternatives, i));
		dist_key->nullable |=
			number > 0 && !(column->not_null && not_null_is_valid(rel, column->attnum));
	}
	return dist_key;
}

/* Whether a global key holds for the rows that the statement sees. */
static bool
is_enforced(PlannerInfo *root, const Key *key)
{
	const DistTable *directory = dist_table(key->directory);

	/* The index is being dropped concurrently, and its directory falls behind. */
	if (!get_index_isvalid(directory->unique_index))
		return false;

	/* The snapshot may show duplicates that were removed to make way for the index. */
	if (ActiveSnapshotSet() && directory_is_newer(directory, GetActiveSnapshot()))
	{
		root->glob->transientPlan = true;
		return false;
	}
	return true;
}

const Distribution *
distribution_of_table(PlannerInfo *root, RelOptInfo *rel, const DistTable *table, List *conditions,
					  bool use_directories)
{
	Distribution *dist = palloc0(sizeof(Distribution));
	List *clauses = extract_actual_clauses(conditions, false);

	dist->zone = table->zone;
	dist->partitioned = rel->relids;
	dist->partitioned_rows = Max(rel->tuples, 1);

	for (int number = 0; number < table->nkeys; number++)
	{
		KeySearch search = {root, rel->relid, &table->keys[number], number == 0};
		List *alternatives;
		DistributionKey *key;

		if (number >= table->nplacing_keys && !is_enforced(root, search.key))
			continue;
		alternatives = alternatives_of_all(&search, clauses);
		key = distribution_key(rel, table, number, alternatives);
		dist->keys = lappend(dist->keys, key);
		if (dist->confining_key != NULL || table->zone->npartitions == 1 ||
			(OidIsValid(key->key->directory) && !use_directories))
			continue;

		if (!list_member_ptr(key->fixed, NULL))
		{
			dist->confining_key = key;
			dist->key_restrictions =
				list_make1(restriction_make(table, number, list_make1(key->fixed)));
		}
		else if (all_complete(alternatives))
			dist->key_restrictions =
				lappend(dist->key_restrictions, restriction_make(table, number, alternatives));
	}
	return dist;
}

const Distribution *
distribution_of_row(const DistTable *table, List *key_values)
{
	Distribution *dist = palloc0(sizeof(Distribution));

	dist->zone = table->zone;
	dist->confining_key = palloc0(sizeof(DistributionKey));
	dist->confining_key->key = &table->keys[0];
	dist->confining_key->fixed = key_values;
	dist->key_restrictions = list_make1(restriction_make(table, 0, list_make1(key_values)));
	return dist;
}
