/*
 * pruner.c
 *	  From conditions on keys to the partitions that can hold matching rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "query/executor/internal.h"

/* So many values reach every partition anyway. */
#define MAX_KEY_VALUES (16 * MAX_PARTITIONS)

typedef struct Operand
{
	int position; /* among the restriction's expressions */
	Oid type;	  /* of the value, or of the array's elements */
	bool is_array;
} Operand;

typedef struct Restriction
{
	const DistTable *table;
	int key;
	List *alternatives; /* arrays of one Operand per key column */
	List *expressions;	/* ExprStates */
} Restriction;

struct Pruner
{
	List *restrictions;
	PlanState *parent;
};

static Const *
int_constant(int value)
{
	return makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true);
}

List *
restriction_make(const DistTable *table, int key, List *alternatives)
{
	return list_make3(int_constant(table->id), int_constant(key), alternatives);
}

static Operand *
operands_create(Restriction *restriction, List *columns, PlanState *parent)
{
	Operand *operands = palloc(sizeof(Operand) * list_length(columns));
	ListCell *cell;

	foreach (cell, columns)
	{
		Operand *operand = &operands[foreach_current_index(cell)];
		Node *expression = lfirst(cell);

		operand->is_array = IsA(expression, List);
		if (operand->is_array)
			expression = linitial((List *) expression);
		operand->position = list_length(restriction->expressions);
		restriction->expressions =
			lappend(restriction->expressions, ExecInitExpr((Expr *) expression, parent));
		operand->type = exprType(expression);
		if (operand->is_array)
			operand->type = get_base_element_type(operand->type);
	}
	return operands;
}

Pruner *
pruner_create(List *restrictions, PlanState *parent)
{
	Pruner *pruner = palloc0(sizeof(Pruner));
	ListCell *cell;

	pruner->parent = parent;
	foreach (cell, restrictions)
	{
		List *fields = lfirst(cell);
		Restriction *restriction = palloc0(sizeof(Restriction));
		ListCell *alternative;

		restriction->table =
			dist_table_by_id(DatumGetInt32(linitial_node(Const, fields)->constvalue));
		restriction->key = DatumGetInt32(lsecond_node(Const, fields)->constvalue);
		foreach (alternative, (List *) lthird(fields))
			restriction->alternatives =
				lappend(restriction->alternatives,
						operands_create(restriction, lfirst(alternative), parent));
		pruner->restrictions = lappend(pruner->restrictions, restriction);
	}
	return pruner;
}

static const Key *
restricted_key(const Restriction *restriction)
{
	return &restriction->table->keys[restriction->key];
}

bool
pruner_uses_directory(const Pruner *pruner)
{
	ListCell *cell;

	foreach (cell, pruner->restrictions)
	{
		if (OidIsValid(restricted_key(lfirst(cell))->directory))
			return true;
	}
	return false;
}

/* The values that one column may take. */
typedef struct Choices
{
	int count;
	Datum *values;
	bool *nulls;
} Choices;

static Choices
operand_choices(const Operand *operand, const EarlyValue *result)
{
	Choices choices = {1, palloc(sizeof(Datum)), palloc(sizeof(bool))};
	int16 length;
	bool by_value;
	char alignment;

	choices.values[0] = result->value;
	choices.nulls[0] = result->isnull;
	if (!operand->is_array || choices.nulls[0])
		return choices;

	get_typlenbyvalalign(operand->type, &length, &by_value, &alignment);
	deconstruct_array(DatumGetArrayTypeP(choices.values[0]), operand->type, length, by_value,
					  alignment, &choices.values, &choices.nulls, &choices.count);
	return choices;
}

/* Appends every combination of the columns' choices; false if too many, or one is unknown. */
static bool
expand_alternative(const Operand *operands, int ncolumns, const EarlyValue *results, List **values)
{
	Choices *choices = palloc(sizeof(Choices) * ncolumns);
	Oid *types = palloc(sizeof(Oid) * ncolumns);
	int64 combinations = 1;

	for (int column = 0; column < ncolumns; column++)
	{
		const EarlyValue *result = &results[operands[column].position];

		if (result->error != NULL)
			return false;
		choices[column] = operand_choices(&operands[column], result);
		types[column] = operands[column].type;
		combinations *= choices[column].count;
		if (list_length(*values) + combinations > MAX_KEY_VALUES)
			return false;
	}

	for (int combination = 0; combination < combinations; combination++)
	{
		KeyValue *value = palloc(sizeof(KeyValue));
		int rest = combination;

		value->values = palloc(sizeof(Datum) * ncolumns);
		value->nulls = palloc(sizeof(bool) * ncolumns);
		value->types = types;
		for (int column = 0; column < ncolumns; column++)
		{
			value->values[column] = choices[column].values[rest % choices[column].count];
			value->nulls[column] = choices[column].nulls[rest % choices[column].count];
			rest /= choices[column].count;
		}
		*values = lappend(*values, value);
	}
	return true;
}

static bool
expand_restriction(const Restriction *restriction, PlanState *parent, List **values)
{
	EarlyValue *results = evaluate_early(restriction->expressions, parent);
	ListCell *cell;

	*values = NIL;
	foreach (cell, restriction->alternatives)
	{
		if (!expand_alternative(lfirst(cell), restricted_key(restriction)->ncolumns, results,
								values))
			return false;
	}
	return true;
}

static Bitmapset *
partitions_of_values(const Restriction *restriction, List *list, Cut *cut)
{
	const Key *key = restricted_key(restriction);
	int count = list_length(list);
	KeyValue *values = palloc(sizeof(KeyValue) * count);
	int *partitions = palloc(sizeof(int) * count);
	Bitmapset *result = NULL;

	for (int i = 0; i < count; i++)
		values[i] = *(KeyValue *) list_nth(list, i);

	if (OidIsValid(key->directory))
		directory_lookup(restriction->table, key, values, count, cut, partitions);
	else
	{
		for (int i = 0; i < count; i++)
			partitions[i] = key_value_partition(restriction->table, key, &values[i]);
	}

	for (int i = 0; i < count; i++)
		result = bms_add_member(result, partitions[i]);
	return result;
}

Bitmapset *
pruner_select(Pruner *pruner, const Zone *zone, Cut *cut)
{
	Bitmapset *partitions = bms_add_range(NULL, 0, zone->npartitions - 1);
	ListCell *cell;

	foreach (cell, pruner->restrictions)
	{
		Restriction *restriction = lfirst(cell);
		List *values;

		if (expand_restriction(restriction, pruner->parent, &values))
			partitions =
				bms_int_members(partitions, partitions_of_values(restriction, values, cut));
	}
	return partitions;
}

TableKeyValue *
pruner_only_value(Pruner *pruner)
{
	Restriction *restriction = linitial(pruner->restrictions);
	TableKeyValue *result = palloc(sizeof(TableKeyValue));
	List *values;

	if (!expand_restriction(restriction, pruner->parent, &values))
		return NULL;
	Assert(list_length(pruner->restrictions) == 1 && list_length(values) == 1);
	result->table = restriction->table;
	result->key = restricted_key(restriction);
	result->value = *(KeyValue *) linitial(values);
	return result;
}
