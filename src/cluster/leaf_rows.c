/*
 * leaf_rows.c
 *	  About how many rows each leaf has, on every node that is up.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "catalog/catalog_cache.h"
#include "remote/command.h"

static const char *const estimates_query = "SELECT * FROM colocate.local_leaf_rows()";

PG_FUNCTION_INFO_V1(colocate_leaf_rows);

Datum
colocate_leaf_rows(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	NodeSet up = nodes_reachable(cluster_get()->nodes);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, command_run(up, EFFECT_READS, estimates_query, 0, NULL))
	{
		const CommandRow *row = lfirst(cell);
		Datum values[] = {Int32GetDatum(row->node), Int32GetDatum(pg_strtoint32(row->values[0])),
						  Int32GetDatum(pg_strtoint32(row->values[1])),
						  Int64GetDatum(pg_strtoint64(row->values[2]))};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
