/*
 * placement_write.c
 *	  Transactions that change where replicas are, on the nodes that are not fenced.
 *
 * The DDL lock lets only one of them run at a time.  This file only writes the catalog: keeping
 * writers and readers safe is up to the callers.  See the heads of move/moves.c and
 * failover/failover.c.
 */
#include "postgres.h"

#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"

bool
leads_placement(void)
{
	const Cluster *cluster = cluster_get();
	NodeSet staying = cluster->nodes & ~cluster->leaving;

	return node_set_next(staying != 0 ? staying : cluster->nodes, -1) == cluster->self &&
		   standing_is_good();
}

bool
placement_begin(void)
{
	standing_check();
	if (!ddl_lock_acquire_for_placement(false))
		return false;
	commit_declare_placement();
	return true;
}

ReplicaChanges *
replica_changes_create(void)
{
	ReplicaChanges *changes = palloc(sizeof(ReplicaChanges));

	initStringInfo(&changes->rows);
	return changes;
}

void
replica_changes_add(ReplicaChanges *changes, const Zone *zone, int number,
					const Partition *partition)
{
	Assert(node_set_has(partition->copies, partition->primary));
	Assert((partition->copies & ~partition->written) == 0);

	/* Each row's "since" is the epoch that replica_changes_write() will raise the cluster to. */
	foreach_node_id (node, partition->written | partition->stale)
		appendStringInfo(&changes->rows, "%s\"(%d,%d,%d,%c,%s," INT64_FORMAT ")\"",
						 changes->rows.len > 0 ? "," : "", zone->id, number, node,
						 node == partition->primary ? 't' : 'f',
						 node_set_has(partition->copies, node)	  ? "in_sync"
						 : node_set_has(partition->written, node) ? "syncing"
																  : "stale",
						 cluster_get()->epoch + 1);
}

void
replica_changes_write(const ReplicaChanges *changes)
{
	NodeSet nodes = cluster_get()->nodes;

	catalog_write_with(
		nodes,
		"WITH new AS (SELECT * FROM unnest($1::colocate.replica[])), "
		"gone AS (DELETE FROM colocate.replica "
		"WHERE (zone, partition) IN (SELECT zone, partition FROM new) "
		"AND (zone, partition, node) NOT IN (SELECT zone, partition, node FROM new)) "
		"INSERT INTO colocate.replica SELECT * FROM new ON CONFLICT (zone, partition, node) "
		"DO UPDATE SET (is_primary, state, since) = "
		"(excluded.is_primary, excluded.state, excluded.since)",
		psprintf("{%s}", changes->rows.data));
	epoch_raise(nodes);
}

void
replicas_write(const Zone *zone, int number, const Partition *partition)
{
	ReplicaChanges *changes = replica_changes_create();

	replica_changes_add(changes, zone, number, partition);
	replica_changes_write(changes);
}

void
epoch_raise(NodeSet nodes)
{
	catalog_write_with(nodes, "UPDATE colocate.cluster SET epoch = $1::int8",
					   int_argument(cluster_get()->epoch + 1));
}
