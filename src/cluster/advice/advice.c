/*
 * advice.c
 *	  The view colocate.advice: each step in words and DDL, and what it does to which joins.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "cluster/advice/internal.h"
#include "cluster/compute/compute.h"

#define REPLICATED_ZONE "replicated"

/* The lists are of String nodes. */
typedef struct Description
{
	StringInfoData change;
	StringInfoData ddl;
	List *improves;
	List *worsens;
	List *notes;
} Description;

static List *
add_once(List *sentences, char *sentence)
{
	return list_append_unique(sentences, makeString(sentence));
}

static char *
table_name(const ModelTable *table)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table->relid)));
}

static char *
full_table_name(const ModelTable *table)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table->relid)),
									  get_rel_name(table->relid));
}

static const char *
as_literal(const char *text)
{
	return quote_literal_cstr(text);
}

static char *
column_list(const ModelTable *table, List *columns, const char *(*quote)(const char *) )
{
	StringInfo list = makeStringInfo();
	ListCell *cell;

	foreach (cell, columns)
		appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "",
						 quote(get_attname(table->relid, lfirst_int(cell), false)));
	return list->data;
}

static char *
table_and_columns(const ModelTable *table, List *columns)
{
	return psprintf("%s (%s)", table_name(table), column_list(table, columns, quote_identifier));
}

/* Adds the statement that creates one, if there is none. */
static const char *
replicated_zone(StringInfo ddl)
{
	const char *name = REPLICATED_ZONE;
	ListCell *cell;

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);

		if (zone->replicas == REPLICAS_ALL && zone->everywhere && zone->nodes_filter == NULL)
			return zone->name;
	}
	for (int number = 2; zone_by_name(name) != NULL; number++)
		name = psprintf(REPLICATED_ZONE "%d", number);
	appendStringInfo(ddl,
					 "SELECT colocate.create_zone(%s, replicas => %d, if_not_exists => true);\n",
					 as_literal(name), REPLICAS_ALL);
	return name;
}

/* In stock SQL, so that PL/pgSQL can run it too. */
static void
write_ddl(StringInfo ddl, const Change *change)
{
	const ModelLayout *to = &change->to;
	const char *where;

	if (ddl->len > 0)
		appendStringInfoChar(ddl, '\n');
	if (to->parent != NULL)
		where = psprintf("parent => %s", as_literal(psprintf("%s(%s)", full_table_name(to->parent),
															 column_list(to->parent, to->parent_key,
																		 quote_identifier))));
	else
		where = psprintf("by_hash => true, zone => %s",
						 as_literal(to->zone != NULL ? to->zone->name : replicated_zone(ddl)));
	appendStringInfo(ddl, "SELECT colocate.distribute(%s, colocate_by => ARRAY[%s], %s);",
					 as_literal(full_table_name(change->table)),
					 column_list(change->table, to->key, as_literal), where);
}

static void
write_change(StringInfo out, const Change *change)
{
	const ModelTable *table = change->table;
	const ModelLayout *to = &change->to;
	const Zone *zone = model_zone(table);

	if (out->len > 0)
		appendStringInfoString(out, "; ");
	if (to->parent != NULL)
		appendStringInfo(out, "chain %s to %s", table_and_columns(table, to->key),
						 table_and_columns(to->parent, to->parent_key));
	else if (zone != NULL)
		appendStringInfo(out, "colocate %s by (%s)", table_name(table),
						 column_list(table, to->key, quote_identifier));
	else
		appendStringInfo(out, "replicate %s", table_name(table));
	if (zone != NULL && zone->id != dist_table_by_id(table->id)->zone->id)
		appendStringInfo(out, " in zone %s", quote_identifier(zone->name));
}

static bool
is_kept_unique(const ModelTable *table, List *columns)
{
	ListCell *cell;

	foreach (cell, table->unique_keys)
	{
		const UniqueKey *key = lfirst(cell);

		if (key->enforced && list_difference_int(key->columns, columns) == NIL)
			return true;
	}
	return false;
}

static List *
add_notes(List *notes, const Change *change)
{
	const ModelTable *table = change->table;
	const ModelLayout *to = &change->to;
	ListCell *cell;

	if (model_zone(table) == NULL)
		return add_once(notes, psprintf("each write to %s goes to every node", table_name(table)));
	foreach (cell, table->unique_keys)
	{
		const UniqueKey *key = lfirst(cell);

		if (OidIsValid(key->index) && list_difference_int(to->key, key->columns) != NIL &&
			list_difference_int(change->from.key, key->columns) == NIL)
			notes = add_once(notes, psprintf("%s becomes a global key, which slows writes",
											 table_and_columns(table, key->columns)));
	}
	foreach (cell, equal(to->key, change->from.key) ? NIL : routed_functions(table->id))
		notes = add_once(notes, psprintf("%s is routed by the old key of %s",
										 format_procedure(lfirst_oid(cell)), table_name(table)));
	if (to->parent != NULL && !is_kept_unique(to->parent, to->parent_key))
		notes = add_once(notes, psprintf("%s must be unique from then on",
										 table_and_columns(to->parent, to->parent_key)));
	if (change_is_uneven(change))
		notes = add_once(notes, psprintf("one value of %s has up to %.0f%% of its rows",
										 table_and_columns(table, to->key),
										 100 * commonest_share(table, to->key)));
	return notes;
}

/* NULL unless the two are joined by equal columns.  The same whichever comes first. */
static char *
join_text(const ModelStatement *statement, int a, int b)
{
	List *columns = join_columns(statement->profile, a, b);
	char *first;
	char *second;

	if (statement->tables[a] == NULL || statement->tables[b] == NULL || columns == NIL)
		return NULL;
	if (strcmp(table_name(statement->tables[a]), table_name(statement->tables[b])) > 0)
		return join_text(statement, b, a);
	first = table_and_columns(statement->tables[a], columns);
	second =
		table_and_columns(statement->tables[b], equal_columns(statement->profile, b, a, columns));
	return psprintf("%s = %s", first, second);
}

static bool
any_join_needs_exchange(const ModelStatement *statement, const Groups *groups, int input)
{
	for (int other = 0; other < statement->profile->ninputs; other++)
	{
		if (join_needs_exchange(statement, groups, input, other))
			return true;
	}
	return false;
}

/* A join with a table that is on every node sends rows too, if they must meet a third table's. */
static bool
join_becomes_local(const ModelStatement *statement, const Groups *before, const Groups *after,
				   int a, int b)
{
	if (after->of[a] == ON_EVERY_NODE && after->of[b] == ON_EVERY_NODE)
		return any_join_needs_exchange(statement, before, a) ||
			   any_join_needs_exchange(statement, before, b);
	return join_needs_exchange(statement, before, a, b) &&
		   !join_needs_exchange(statement, after, a, b);
}

/* Adds the joins that send rows under the first grouping and not under the second. */
static List *
add_joins(List *joins, const ModelStatement *statement, const Groups *from, const Groups *to)
{
	for (int a = 0; a < statement->profile->ninputs; a++)
	{
		for (int b = 0; b < a; b++)
		{
			char *text =
				join_becomes_local(statement, from, to, a, b) ? join_text(statement, a, b) : NULL;

			if (text != NULL)
				joins = add_once(joins, text);
		}
	}
	return joins;
}

static List *
add_lost_lookups(List *worsens, const ModelStatement *statement, List *changes)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		const Change *change = lfirst(cell);

		for (int i = 0; i < statement->profile->ninputs; i++)
		{
			if (statement->tables[i] == change->table &&
				columns_are_fixed(statement->profile, i, change->from.key))
				worsens =
					add_once(worsens, psprintf("%s = ?",
											   table_and_columns(change->table, change->from.key)));
		}
	}
	return worsens;
}

static void
add_effects(Description *description, const ModelStatement *statement, List *changes)
{
	Groups before = statement_groups(statement);
	bool was_routed = statement_is_routed(statement);
	Groups after;

	changes_try(changes);
	after = statement_groups(statement);
	if (was_routed && !statement_is_routed(statement))
		description->worsens = add_lost_lookups(description->worsens, statement, changes);
	changes_undo(changes);

	description->improves = add_joins(description->improves, statement, &before, &after);
	description->worsens = add_joins(description->worsens, statement, &after, &before);
}

static int
compare_sentences(const ListCell *a, const ListCell *b)
{
	return strcmp(strVal(lfirst(a)), strVal(lfirst(b)));
}

static Datum
text_array(List *sentences)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	list_sort(sentences, compare_sentences);
	foreach (cell, sentences)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

/* Leaves the step's changes made, and their tables to no later step. */
static Description
take_step(Workload *workload, const Step *step)
{
	Description description = {0};
	ListCell *cell;

	initStringInfo(&description.change);
	initStringInfo(&description.ddl);
	foreach (cell, workload->statements)
		add_effects(&description, lfirst(cell), step->changes);

	changes_try(step->changes);
	foreach (cell, step->changes)
	{
		const Change *change = lfirst(cell);

		write_change(&description.change, change);
		write_ddl(&description.ddl, change);
		description.notes = add_notes(description.notes, change);
		change->table->may_change = false;
	}
	workload_adopt_trials(workload);
	return description;
}

PG_FUNCTION_INFO_V1(colocate_advise);

Datum
colocate_advise(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Workload *workload = workload_load();
	List *candidates = NIL;
	int number = 0;
	Step step;

	InitMaterializedSRF(fcinfo, 0);
	while ((step = best_step(workload, &candidates)).changes != NIL)
	{
		Description description = take_step(workload, &step);
		Datum values[] = {Int32GetDatum(++number),
						  CStringGetTextDatum(description.change.data),
						  Int64GetDatum((int64) Min(step.saved, 1e18)),
						  CStringGetTextDatum(description.ddl.data),
						  text_array(description.improves),
						  text_array(description.worsens),
						  text_array(description.notes)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
