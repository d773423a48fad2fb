/*
 * stat_exchanges.c
 *	  The functions behind the view colocate.stat_exchanges.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "cluster/monitor/internal.h"
#include "query/executor/executor.h"

static List *
add_table(List *relids, int id)
{
	const DistTable *table = id != NO_TABLE ? dist_table_find(id) : NULL;

	return table != NULL ? list_append_unique_oid(relids, table->relid) : relids;
}

/* A write that runs on the nodes may read no table. */
static Datum
tables_of(const PlanProfile *profile, const ProfiledExchange *exchange)
{
	ArrayBuildState *array = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	List *relids = add_table(NIL, exchange->written_table);
	ListCell *cell;

	for (int i = 0; i < profile->ninputs; i++)
	{
		if (exchange->inputs & INPUT_SET(i))
			relids = add_table(relids, profile->inputs[i].table);
	}
	if (relids == NIL)
		relids = add_table(relids, profile->written_table);
	list_sort(relids, list_oid_cmp);
	foreach (cell, relids)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false, REGCLASSOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static void
put_exchange(ReturnSetInfo *result, const StatementStats *stats, int number, bool shows_text)
{
	const ProfiledExchange *exchange = &stats->profile.exchanges[number];
	const ExchangeCounts *counts = &stats->exchanges[number];
	Datum values[] = {NameGetDatum(&stats->role),
					  Int64GetDatum((int64) stats->id),
					  CStringGetTextDatum(shows_text ? stats->text : HIDDEN_STATEMENT),
					  Int32GetDatum(number + 1),
					  CStringGetTextDatum(distribution_name(exchange->distribution)),
					  tables_of(&stats->profile, exchange),
					  BoolGetDatum(exchange->below_join),
					  Int64GetDatum((int64) stats->calls),
					  Int64GetDatum((int64) counts->runs),
					  Int64GetDatum((int64) counts->traffic.rows),
					  Int64GetDatum((int64) counts->traffic.bytes),
					  TimestampTzGetDatum(stats->last_call)};
	bool nulls[lengthof(values)] = {0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(colocate_read_stat_exchanges);

Datum
colocate_read_stat_exchanges(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, statements_gather())
	{
		const StatementStats *stats = lfirst(cell);
		bool shows_text = may_watch_role(NameStr(stats->role));

		for (int i = 0; i < stats->profile.nexchanges; i++)
		{
			if (stats->exchanges[i].runs > 0)
				put_exchange((ReturnSetInfo *) fcinfo->resultinfo, stats, i, shows_text);
		}
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(colocate_reset_stat_exchanges);

Datum
colocate_reset_stat_exchanges(PG_FUNCTION_ARGS)
{
	statements_reset();
	PG_RETURN_VOID();
}
