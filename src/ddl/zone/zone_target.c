/*
 * zone_target.c
 *	  Decides where a zone's partitions belong.  The rebalancer then moves them there.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/schema.h"
#include "ddl/zone/zone.h"

NodeSet
zone_eligible_nodes(const Zone *zone)
{
	const Cluster *cluster = cluster_get();

	return cluster->roster & ~cluster->fenced & ~cluster->leaving &
		   node_filter_matches(zone->nodes_filter, zone->name);
}

bool
zone_is_empty(const Zone *zone)
{
	ListCell *cell;

	foreach (cell, table_rows_all())
		if (((TableRow *) lfirst(cell))->zone == zone->id)
			return false;
	return true;
}

Target *
zone_plan(const Zone *zone)
{
	PlacementGoal goal = {.nodes = zone_eligible_nodes(zone),
						  .sources = cluster_get()->nodes,
						  .is_empty = zone_is_empty(zone)};

	if (goal.nodes == 0 && zone->nodes_filter)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("no node can hold zone \"%s\"", zone->name),
				errdetail("Its filter, %s, matches no node that is neither fenced nor leaving.",
						  zone->nodes_filter),
				errhint("Change the zone's NODES FILTER, or give a node matching attributes with "
						"colocate.set_node_attributes()."));
	if (goal.nodes == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("no node can hold zone \"%s\"", zone->name),
				errdetail("Every node is fenced or leaving."),
				errhint("Add a node, or start one that is fenced."));
	return placement_plan(zone, &goal);
}

static void
append_target(StringInfo rows, const Zone *zone, int partition, Target target)
{
	appendStringInfo(rows, "%s\"(%d,%d,%d," INT64_FORMAT ")\"", rows->len > 0 ? "," : "", zone->id,
					 partition, target.primary, (int64) target.nodes);
}

static void
write_rows(const char *sql, StringInfo rows)
{
	if (rows->len > 0)
		catalog_write_with(cluster_get()->nodes, sql, psprintf("{%s}", rows->data));
}

static void
write_targets(const Zone *zone, StringInfo rows)
{
	write_rows("INSERT INTO colocate.target SELECT * FROM unnest($1::colocate.target[]) "
			   "ON CONFLICT (zone, partition) DO UPDATE "
			   "SET (primary_node, nodes) = (excluded.primary_node, excluded.nodes)",
			   rows);

	/*
	 * A running statement may have been planned when the zone was "everywhere",
	 * and so read a replica that the new target leaves out.  If the rebalancer
	 * took that replica out of service now, the statement would miss rows.  It
	 * takes none out while an epoch below "since" is pinned, so raising both
	 * makes it wait for such statements.
	 */
	if (!zone_is_empty(zone))
		write_rows("WITH c AS (UPDATE colocate.cluster SET epoch = epoch + 1 RETURNING epoch) "
				   "UPDATE colocate.replica r SET since = c.epoch "
				   "FROM c, unnest($1::colocate.target[]) t "
				   "WHERE (r.zone, r.partition) = (t.zone, t.partition)",
				   rows);
}

void
zone_target_write(const Zone *zone, int partition, Target target)
{
	StringInfo rows = makeStringInfo();

	append_target(rows, zone, partition, target);
	write_targets(zone, rows);
}

static bool
is_in_place(const Partition *partition, Target target)
{
	return partition->primary == target.primary && partition->copies == target.nodes &&
		   (partition->written | partition->stale) == target.nodes;
}

/* For a zone without tables.  A fenced node must still catch up before it counts as in sync. */
static void
place_replicas(const Zone *zone, const Target *targets)
{
	StringInfo rows = makeStringInfo();

	for (int i = 0; i < zone->npartitions; i++)
		if (!is_in_place(&zone->partitions[i], targets[i]) &&
			(targets[i].nodes & cluster_get()->fenced) == 0)
			append_target(rows, zone, i, targets[i]);

	write_rows("DELETE FROM colocate.replica r USING unnest($1::colocate.target[]) t "
			   "WHERE (r.zone, r.partition) = (t.zone, t.partition)",
			   rows);
	write_rows("INSERT INTO colocate.replica (zone, partition, node, is_primary) "
			   "SELECT t.zone, t.partition, m.id, m.id = t.primary_node "
			   "FROM unnest($1::colocate.target[]) t "
			   "JOIN colocate.member m ON t.nodes & (1::int8 << m.id) <> 0",
			   rows);
}

/* Only what differs is written, since any write drops every cached plan. */
static void
write_changed_targets(const Zone *zone, const Target *targets)
{
	StringInfo rows = makeStringInfo();

	for (int i = 0; i < zone->npartitions; i++)
		if (!targets_equal(zone->partitions[i].target, targets[i]))
			append_target(rows, zone, i, targets[i]);
	write_targets(zone, rows);
	if (zone_is_empty(zone))
		place_replicas(zone, targets);
}

/* The caller's copy of the zone may be older than its own writes. */
void
zone_retarget(const Zone *zone)
{
	zone = zone_by_id(zone->id);
	write_changed_targets(zone, zone_plan(zone));
}

/* Those of the nodes that have been in their present state for so long. */
static NodeSet
timer_expired(NodeSet nodes, int seconds)
{
	const Cluster *cluster = cluster_get();
	TimestampTz now = GetCurrentTimestamp();
	NodeSet expired = 0;

	if (seconds == TIMER_OFF)
		return 0;

	/* Another node's clock set the time, and may be ahead of ours. */
	foreach_node_id (node, nodes)
		if (seconds == 0 || cluster->members[node].since <= now - seconds * USECS_PER_SEC)
			expired |= NODE_SET(node);
	return expired;
}

static NodeSet
targeted_nodes(const Zone *zone)
{
	NodeSet nodes = 0;

	for (int i = 0; i < zone->npartitions; i++)
		nodes |= zone->partitions[i].target.nodes;
	return nodes;
}

/* Returns false if no timer has anything to say. */
static bool
scaling_goal(const Zone *zone, PlacementGoal *goal)
{
	const Cluster *cluster = cluster_get();
	int scale_up = zone->replicas == REPLICAS_ALL ? 0 : zone->scale_up;
	NodeSet targeted = targeted_nodes(zone);
	NodeSet abandoned = timer_expired(targeted & cluster->fenced, zone->scale_down);
	NodeSet eligible;
	NodeSet admitted;

	if (scale_up == TIMER_OFF && abandoned == 0)
		return false;
	eligible = zone_eligible_nodes(zone);
	admitted = timer_expired(eligible, scale_up);
	if (admitted == 0 && abandoned == 0)
		return false;

	/* A rebalance may be filling a node whose timer still runs.  That is not ours to finish. */
	if (abandoned == 0 && (admitted & ~targeted) == 0 && (eligible & targeted & ~admitted) != 0)
		return false;

	/* A zone with just one copy to a node was too small for the others, not kept from them. */
	if (scale_up == TIMER_OFF &&
		(int64) zone->npartitions * zone->replicas == node_set_size(targeted))
		admitted = eligible;

	goal->nodes = (eligible & targeted) | admitted;
	goal->kept = targeted & ~eligible & ~abandoned;
	goal->sources = cluster->nodes;
	goal->is_empty = false;

	/* That matters only where a partition has no source, and takes a scan to find out. */
	for (int i = 0; i < zone->npartitions; i++)
		if ((zone->partitions[i].copies & goal->sources) == 0)
		{
			goal->is_empty = zone_is_empty(zone);
			break;
		}
	return goal->nodes != 0;
}

bool
zone_scaling_is_due(const Zone *zone)
{
	PlacementGoal goal;

	zone = zone_by_id(zone->id);
	return scaling_goal(zone, &goal) && !placement_is_even(zone, &goal);
}

void
zone_scale(const Zone *zone)
{
	PlacementGoal goal;

	zone = zone_by_id(zone->id);
	if (scaling_goal(zone, &goal))
		write_changed_targets(zone, placement_plan(zone, &goal));
}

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

/* Lists the steps from where replicas are to where they belong, and takes none. */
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
