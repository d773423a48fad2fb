/*
 * leaf_rows.c
 *	  About how many rows each leaf has, on every node that is up.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "catalog/catalog_cache.h"
#include "remote/command.h"

/* A crash resets the counters, and leaves what the last VACUUM or ANALYZE found. */
static const char *const estimates_query =
	"SELECT t.id, split_part(n.nspname, '_', -1), "
	"       CASE WHEN pg_stat_get_tuples_inserted(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid) "
	"            ELSE greatest(c.reltuples, 0)::int8 END "
	"FROM colocate.dist_table t "
	"JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = t.relid "
	"                AND d.refobjsubid = 0 AND d.classid = d.refclassid AND d.objsubid = 0 "
	"JOIN pg_class c ON c.oid = d.objid AND c.relkind = 'r' "
	"JOIN pg_namespace n ON n.oid = c.relnamespace AND starts_with(n.nspname, 'pg_colocate_') "
	"WHERE NOT t.is_directory";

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
