/*
 * failover.c
 *	  Goes on without fenced nodes: their replicas become stale, and backups are promoted.
 *
 * This is one transaction among the unfenced nodes.  A move waits for the partition's writers and
 * readers, but a failover cannot, since they may be waiting for the fenced node.  It raises the
 * *barrier* to its own epoch instead, and a transaction that has pinned an earlier epoch fails when
 * it next opens a leaf, prepares or commits (epoch_check()).
 *
 * A partition with no current replica elsewhere stays as it is, and is unavailable until one of its
 * nodes is back.  So a fence by itself never loses a row.
 */
#include "postgres.h"

#include "cluster/failover/internal.h"
#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "ddl/zone/zone.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

static int
least_loaded(NodeSet nodes, const int *load)
{
	int best = node_set_next(nodes, -1);

	foreach_node_id (node, nodes)
		if (load[node] < load[best])
			best = node;
	return best;
}

/*
 * A syncing replica can stand in if no other is left.  It has every committed row, and only
 * snapshots from before its copy would miss them.  Their transactions are below the barrier.
 */
static Partition
without_fenced(const Partition *partition, NodeSet fenced, int *primaries)
{
	Partition next = *partition;

	next.stale |= partition->written & fenced;
	next.written &= ~fenced;
	next.copies &= ~fenced;
	if (next.copies == 0)
		next.copies = next.written;
	if (node_set_has(fenced, partition->primary))
	{
		next.primary = least_loaded(next.copies, primaries);
		primaries[next.primary]++;
	}
	return next;
}

/* Returns the fenced nodes that may have committed what the others cannot tell them to undo. */
static NodeSet
plan_zone(const Zone *zone, NodeSet fenced, ReplicaChanges *changes)
{
	int primaries[MAX_NODES] = {0};
	NodeSet last_holders = 0;

	for (int number = 0; number < zone->npartitions; number++)
		primaries[zone->partitions[number].primary]++;
	for (int number = 0; number < zone->npartitions; number++)
	{
		const Partition *partition = &zone->partitions[number];
		Partition next;

		if ((partition->written & fenced) == 0)
			continue;
		if ((partition->written & ~fenced) == 0)
		{
			/*
			 * Only fenced nodes have this partition, so they keep what they have committed, and
			 * recovery must heed them.  A transaction that wrote to a single replica says so in its
			 * name.  One that wrote to several does not, so we go by the catalog if the partition
			 * has, or has had, more than one.  See await_branches_before().
			 */
			if (node_set_size(partition->written | partition->stale) > 1)
				last_holders |= partition->written;
			continue;
		}
		next = without_fenced(partition, fenced, primaries);
		replica_changes_add(changes, zone, number, &next);
	}
	return last_holders != 0 && !zone_is_empty(zone) ? last_holders : 0;
}

/* Returns whether there is anything to do. */
static bool
plan_failover(ReplicaChanges *changes, NodeSet *to_write_off)
{
	const Cluster *cluster = cluster_get();
	NodeSet last_holders = 0;
	ListCell *cell;

	*to_write_off = 0;
	if (cluster->fenced == 0 || node_set_has(cluster->fenced, cluster->self))
		return false;
	foreach (cell, zones_all())
		last_holders |= plan_zone(lfirst(cell), cluster->fenced, changes);
	foreach_node_id (node, cluster->fenced & ~last_holders)
		if (cluster->members[node].written_off < cluster->members[node].term)
			*to_write_off |= NODE_SET(node);
	return changes->rows.len > 0 || *to_write_off != 0;
}

bool
failover_is_due(void)
{
	NodeSet to_write_off;

	return plan_failover(replica_changes_create(), &to_write_off);
}

bool
has_last_copy(const Zone *zone, int node)
{
	for (int number = 0; number < zone->npartitions; number++)
		if (node_set_has(zone->partitions[number].written, node))
			return !zone_is_empty(zone);
	return false;
}

const char *
lost_ddl_transaction(void)
{
	ListCell *cell;

	if (!ddl_lock_is_prepared())
		return NULL;
	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		if (node_set_has(branch->global.sole, branch->global.coordinator) && branch->owner == 0 &&
			node_set_has(cluster_get()->fenced, branch->global.coordinator))
			return global_xact_gid(&branch->global);
	}
	return NULL;
}

/*
 * Returns whether all other changes of placement are kept out.  If a fenced node's prepared DDL has
 * the DDL lock, we could wait for ever.  But nobody else can get the lock either, so we go on
 * without it.
 */
static bool
begin_failover(void)
{
	if (lost_ddl_transaction() == NULL)
		return placement_begin();
	commit_declare_placement();
	return true;
}

/*
 * A task of the worker, which only the node that leads placement carries out.
 *
 * Every unfenced node must have recorded the fences first ("in_step").  One that has not may have
 * promised a fenced node that it can serve, and that node would answer reads from its old rows
 * while a promoted backup takes writes.  The fences are looked at again under the lock, since the
 * answers do not cover one that has been recorded meanwhile.
 */
static void
fail_over(void)
{
	const Cluster *cluster = cluster_get();
	NodeSet others = cluster->nodes & ~NODE_SET(cluster->self);
	ReplicaChanges *changes = replica_changes_create();
	NodeSet to_write_off;

	if (!failover_is_due() || gossip(others, 0).in_step != others || !leads_placement() ||
		!begin_failover() || cluster_get()->fenced != cluster->fenced ||
		!plan_failover(changes, &to_write_off))
		return;

	/*
	 * The sequences' marks that version 0.1.0 has stored can differ between nodes, and the lowest
	 * may be the only one left after the next fence.  But DDL that is in doubt may have a
	 * sequence locked, and must not stop the failover.
	 */
	if (lost_ddl_transaction() == NULL)
		sequences_level(cluster_get()->nodes);

	/*
	 * A backup has none of its primary's row locks.  A transaction that relies on such a lock must
	 * be decided before the backup takes over, or else find the barrier raised.
	 */
	epoch_hold_decisions(cluster_get()->nodes);
	replica_changes_write(changes);
	catalog_write_with(cluster_get()->nodes,
					   "WITH m AS (UPDATE colocate.member SET disowned = $2::int8 "
					   "WHERE $1::int8 & (1::int8 << id) <> 0) "
					   "UPDATE colocate.cluster SET barrier = epoch",
					   int_argument((int64) to_write_off), int_argument(cluster_get()->epoch));
	ereport(LOG, errmsg("the cluster goes on without its fenced nodes at epoch " INT64_FORMAT,
						cluster_get()->epoch));
	worker_wake();
}

void
failover_init(void)
{
	worker_register_task(fail_over, 0);
}
