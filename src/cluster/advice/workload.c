/*
 * workload.c
 *	  What the recorded statements would send, with the tables in their present layouts.
 *
 * Inputs that can be joined in place form a group, which counts as large as its
 * largest input.  If a join has several groups, all are sent, except that
 * the largest stays if a shuffle is worth it.  These estimates only apportion
 * what a statement was measured to send, so nothing is saved that was never sent.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "cluster/advice/internal.h"
#include "query/planner/planner.h"

/* About what asking one more node takes. */
#define REQUEST_BYTES 256

static const ProfiledColumn *
find_column(const PlanProfile *profile, int input, AttrNumber attnum)
{
	for (int i = 0; i < profile->ncolumns; i++)
	{
		if (profile->columns[i].input == input && profile->columns[i].attnum == attnum)
			return &profile->columns[i];
	}
	return NULL;
}

static const ProfiledColumn *
find_equal(const PlanProfile *profile, int input, const ProfiledColumn *column)
{
	for (int i = 0; column != NULL && i < profile->ncolumns; i++)
	{
		if (profile->columns[i].input == input &&
			profile->columns[i].class_number == column->class_number)
			return &profile->columns[i];
	}
	return NULL;
}

List *
equal_columns(const PlanProfile *profile, int input, int other, List *other_columns)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, other_columns)
	{
		const ProfiledColumn *column =
			find_equal(profile, input, find_column(profile, other, lfirst_int(cell)));

		if (column == NULL)
			return NIL;
		columns = lappend_int(columns, column->attnum);
	}
	return columns;
}

List *
join_columns(const PlanProfile *profile, int input, int other)
{
	List *columns = NIL;

	for (int i = 0; i < profile->ncolumns; i++)
	{
		const ProfiledColumn *column = &profile->columns[i];

		if (column->input == input && find_equal(profile, other, column) != NULL)
			columns = lappend_int(columns, column->attnum);
	}
	list_sort(columns, list_int_cmp);
	return columns;
}

static bool
keys_are_equal(const PlanProfile *profile, int a, List *a_key, int b, List *b_key)
{
	ListCell *left;
	ListCell *right;

	forboth (left, a_key, right, b_key)
	{
		const ProfiledColumn *one = find_column(profile, a, lfirst_int(left));
		const ProfiledColumn *other = find_column(profile, b, lfirst_int(right));

		if (one == NULL || other == NULL || one->class_number != other->class_number)
			return false;
	}
	return true;
}

/* Rule 4 of docs/planner.md, from the side of the first input's colocation key. */
static bool
is_colocated_with(const ModelStatement *statement, int a, int b)
{
	const ModelLayout *own = &statement->tables[a]->layout;
	const ModelLayout *other = &statement->tables[b]->layout;
	const Zone *zone = model_zone(statement->tables[a]);

	if (zone->id != model_zone(statement->tables[b])->id)
		return false;
	if (zone->npartitions == 1)
		return true;
	if (own->parent == statement->tables[b] &&
		keys_are_equal(statement->profile, a, own->key, b, own->parent_key))
		return true;
	return own->parent == other->parent && equal(own->parent_key, other->parent_key) &&
		   equal(own->families, other->families) &&
		   keys_are_equal(statement->profile, a, own->key, b, other->key);
}

static bool
are_joined(const PlanProfile *profile, int a, int b)
{
	return (profile->inputs[a].joined & INPUT_SET(b)) != 0;
}

static InputSet
partitioned_inputs(const ModelStatement *statement)
{
	InputSet inputs = 0;

	for (int i = 0; i < statement->profile->ninputs; i++)
	{
		if (statement->tables[i] != NULL && model_zone(statement->tables[i]) != NULL)
			inputs |= INPUT_SET(i);
	}
	return inputs;
}

static void
merge_groups(Groups *groups, int count, int a, int b)
{
	int kept = Min(groups->of[a], groups->of[b]);
	int merged = Max(groups->of[a], groups->of[b]);

	for (int i = 0; i < count; i++)
	{
		if (groups->of[i] == merged)
			groups->of[i] = kept;
	}
}

/* Rule 3: a copy on every node does not serve a join that keeps its unmatched rows. */
static bool
is_on_every_node(const ModelStatement *statement, int input, InputSet partitioned)
{
	const ProfiledInput *scan = &statement->profile->inputs[input];

	return statement->tables[input] != NULL && (partitioned & INPUT_SET(input)) == 0 &&
		   (scan->kept_with == 0 || (scan->kept_with & partitioned) != 0 ||
			(scan->joined & partitioned) == 0);
}

Groups
statement_groups(const ModelStatement *statement)
{
	int count = statement->profile->ninputs;
	InputSet partitioned = partitioned_inputs(statement);
	Groups groups = {0};

	for (int i = 0; i < count; i++)
		groups.of[i] = is_on_every_node(statement, i, partitioned) ? ON_EVERY_NODE : i;
	for (int a = 0; a < count; a++)
	{
		for (int b = 0; b < count && (partitioned & INPUT_SET(a)); b++)
		{
			if ((partitioned & INPUT_SET(b)) && groups.of[a] != groups.of[b] &&
				are_joined(statement->profile, a, b) && is_colocated_with(statement, a, b))
				merge_groups(&groups, count, a, b);
		}
	}
	return groups;
}

/* The groups that the recorded plan had. */
static Groups
recorded_groups(const PlanProfile *profile)
{
	Groups groups = {0};

	for (int a = 0; a < profile->ninputs; a++)
	{
		groups.of[a] = a;
		for (int b = 0; b < a; b++)
		{
			if (are_joined(profile, a, b) &&
				profile->inputs[a].exchange == profile->inputs[b].exchange)
				groups.of[a] = groups.of[b];
		}
	}
	return groups;
}

bool
join_needs_exchange(const ModelStatement *statement, const Groups *groups, int a, int b)
{
	return are_joined(statement->profile, a, b) && groups->of[a] != groups->of[b] &&
		   groups->of[a] != ON_EVERY_NODE && groups->of[b] != ON_EVERY_NODE;
}

static double
estimate_join(const ModelStatement *statement, const Groups *groups, InputSet joined)
{
	const PlanProfile *profile = statement->profile;
	double bytes[PROFILE_INPUTS] = {0};
	InputSet present = 0;
	double staying = 0;
	double total = 0;
	bool gathers = false;

	for (int i = 0; i < profile->ninputs; i++)
	{
		const ProfiledInput *input = &profile->inputs[i];
		int group = groups->of[i];

		if ((joined & INPUT_SET(i)) == 0 || group == ON_EVERY_NODE)
			continue;
		present |= INPUT_SET(group);
		if (statement->tables[i] == NULL)
			gathers = true;
		else
			bytes[group] = Max(bytes[group], input->bytes);
		if (input->rows >= MIN_SHUFFLED_ROWS)
			staying = Max(staying, input->bytes);
	}
	if (pg_popcount32(present) <= 1)
		return 0;

	for (int i = 0; i < profile->ninputs; i++)
		total += bytes[i];
	return gathers || profile->written_table != NO_TABLE ? total : total - staying;
}

static double
estimate_call(const ModelStatement *statement, Groups groups)
{
	InputSet done = 0;
	double bytes = 0;

	for (int i = 0; i < statement->profile->ninputs; i++)
	{
		InputSet joined = statement->profile->inputs[i].joined;

		if ((done & INPUT_SET(i)) == 0)
			bytes += estimate_join(statement, &groups, joined);
		done |= joined;
	}
	return bytes;
}

bool
columns_are_fixed(const PlanProfile *profile, int input, List *key)
{
	ListCell *cell;

	foreach (cell, key)
	{
		const ProfiledColumn *column = find_column(profile, input, lfirst_int(cell));

		if (column == NULL || !column->fixed)
			return false;
	}
	return true;
}

/* A unique key routes whatever the colocation key is, if need be by its directory. */
static bool
input_is_routed(const ModelStatement *statement, int input)
{
	const ModelTable *table = statement->tables[input];
	ListCell *cell;

	if (table == NULL || model_zone(table) == NULL)
		return true;
	foreach (cell, table->unique_keys)
	{
		const UniqueKey *key = lfirst(cell);

		if (key->enforced && columns_are_fixed(statement->profile, input, key->columns))
			return true;
	}
	return columns_are_fixed(statement->profile, input, table->layout.key);
}

static bool
groups_are_routed(const ModelStatement *statement, const Groups *groups)
{
	InputSet present = 0;
	InputSet routed = 0;

	for (int i = 0; i < statement->profile->ninputs; i++)
	{
		if (groups->of[i] == ON_EVERY_NODE)
			continue;
		present |= INPUT_SET(groups->of[i]);
		if (input_is_routed(statement, i))
			routed |= INPUT_SET(groups->of[i]);
	}
	return routed == present;
}

bool
statement_is_routed(const ModelStatement *statement)
{
	Groups groups = statement_groups(statement);

	return groups_are_routed(statement, &groups);
}

static double
statement_cost(const Workload *workload, const ModelStatement *statement)
{
	Groups groups = statement_groups(statement);
	double estimated = estimate_call(statement, groups);
	double calls = (double) statement->stats->calls;
	double others = workload->nodes - 1;
	double cost = statement->measured;

	if (estimated < statement->estimated)
		cost *= estimated / statement->estimated;
	else
		cost += calls * (estimated - statement->estimated) * others / workload->nodes;
	if (statement->was_routed && !groups_are_routed(statement, &groups))
		cost += calls * others * REQUEST_BYTES;
	return cost;
}

bool
statement_is_affected(const ModelStatement *statement)
{
	for (int i = 0; i < statement->profile->ninputs; i++)
	{
		for (const ModelTable *table = statement->tables[i]; table; table = table->layout.parent)
		{
			if (table->on_trial)
				return true;
		}
	}
	return false;
}

void
workload_compare(const Workload *workload, double *spared, double *added)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	*spared = *added = 0;
	foreach (cell, workload->statements)
	{
		const ModelStatement *statement = lfirst(cell);
		double rise = statement_is_affected(statement)
						  ? statement_cost(workload, statement) - statement->cost
						  : 0;

		*(rise > 0 ? added : spared) += fabs(rise);
	}
	foreach (cell, workload->tables)
	{
		const ModelTable *table = lfirst(cell);

		if (table->on_trial && model_zone(table) == NULL)
			*added += table->written_bytes * (workload->nodes - 1);
	}
}

/* As layout_shorten_chain() does when a parent gets the key that its children refer to. */
static void
shorten_chain(ModelTable *table)
{
	ModelLayout *layout = &table->layout;

	while (layout->parent != NULL && equal(layout->parent_key, layout->parent->layout.key))
	{
		List *key = layout->key;

		*layout = layout->parent->layout;
		layout->key = key;
	}
}

void
workload_adopt_trials(Workload *workload)
{
	ListCell *cell;

	foreach (cell, workload->tables)
	{
		((ModelTable *) lfirst(cell))->on_trial = false;
		shorten_chain(lfirst(cell));
	}
	foreach (cell, workload->statements)
	{
		ModelStatement *statement = lfirst(cell);

		statement->cost = statement_cost(workload, statement);
	}
}

static void
add_writes(Workload *workload, const StatementStats *stats)
{
	ModelTable *table = model_table_load(&workload->tables, stats->profile.written_table);

	if (table != NULL)
		table->written_bytes += (double) stats->rows_written * table->bytes / table->rows +
								(double) stats->calls * REQUEST_BYTES;
}

/* Leaves out a statement that reads a table that is gone. */
static void
add_statement(Workload *workload, const StatementStats *stats)
{
	const PlanProfile *profile = &stats->profile;
	ModelStatement *statement = palloc0(sizeof(ModelStatement));
	double as_recorded;
	double as_laid_out;

	statement->stats = stats;
	statement->profile = profile;
	for (int i = 0; i < profile->ninputs; i++)
	{
		statement->tables[i] = model_table_load(&workload->tables, profile->inputs[i].table);
		if (statement->tables[i] == NULL && profile->inputs[i].table != NO_TABLE)
			return;
	}
	for (int i = 0; i < profile->nexchanges; i++)
	{
		if (profile->exchanges[i].below_join)
			statement->measured += (double) stats->exchanges[i].traffic.bytes;
	}

	/* The tables may have had other layouts then, for better or worse. */
	as_recorded = estimate_call(statement, recorded_groups(profile));
	as_laid_out = estimate_call(statement, statement_groups(statement));
	statement->estimated = Max(as_recorded, as_laid_out);
	statement->was_routed = statement_is_routed(statement);
	workload->statements = lappend(workload->statements, statement);
}

/* An order of their own makes the advice the same on every node. */
static int
compare_statements(const ListCell *a, const ListCell *b)
{
	const StatementStats *first = lfirst(a);
	const StatementStats *second = lfirst(b);

	return strcmp(first->text, second->text);
}

Workload *
workload_load(void)
{
	Workload *workload = palloc0(sizeof(Workload));
	List *recorded = statements_gather();
	ListCell *cell;

	workload->nodes = node_set_size(cluster_get()->nodes);
	list_sort(recorded, compare_statements);
	foreach (cell, recorded)
	{
		CHECK_FOR_INTERRUPTS();
		add_writes(workload, lfirst(cell));
		add_statement(workload, lfirst(cell));
	}
	workload_adopt_trials(workload);
	return workload;
}
