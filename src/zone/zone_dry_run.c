/*
 * zone_dry_run.c
 *	  colocate.rebalance_plan(): the steps from where replicas are to where they belong.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "zone/zone_target.h"

static void
put_steps(ReturnSetInfo *result, const Zone *zone, int partition, const char *action, NodeSet nodes)
{
	const Cluster *cluster = cluster_get();

	foreach_node_id (node, nodes & cluster->roster)
	{
		Datum values[] = {CStringGetTextDatum(zone->name), Int32GetDatum(partition),
						  CStringGetTextDatum(action),
						  CStringGetTextDatum(cluster->members[node].name)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

static void
put_zone(ReturnSetInfo *result, const Zone *zone)
{
	const Target *targets = zone_plan(zone);
	bool has_tables = !zone_is_empty(zone);

	for (int i = 0; i < zone->npartitions; i++)
	{
		const Partition *partition = &zone->partitions[i];
		Target target = targets[i];

		/* Nothing can be done for it until one of its nodes is back. */
		if (has_tables && (partition->copies & cluster_get()->nodes) == 0)
			continue;
		put_steps(result, zone, i, "copy", target.nodes & ~partition->copies);
		put_steps(result, zone, i, "promote",
				  NODE_SET(target.primary) & ~NODE_SET(partition->primary));
		put_steps(result, zone, i, "drop", (partition->written | partition->stale) & ~target.nodes);
	}
}

PG_FUNCTION_INFO_V1(colocate_rebalance_plan);

Datum
colocate_rebalance_plan(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, zones_all())
		if (zone_eligible_nodes(lfirst(cell)) != 0)
			put_zone((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell));
	return (Datum) 0;
}
