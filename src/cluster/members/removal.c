/*
 * removal.c
 *	  The first and the last step in removing a node.  Moves drain it in between.
 */
#include "postgres.h"

#include "base/catalog/catalog.h"
#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "ddl/table/table.h"
#include "ddl/zone/zone.h"
#include "network/link/link.h"
#include "storage/shell/shell.h"
#include "transaction/advisory/advisory.h"

static void
describe_loss(StringInfo out, const Zone *zone, int node, NodeSet remaining)
{
	List *tables = zone_tables(zone->id);
	StringInfo numbers = makeStringInfo();
	StringInfo names = makeStringInfo();
	ListCell *cell;

	for (int number = 0; number < zone->npartitions; number++)
	{
		NodeSet written = zone->partitions[number].written;

		if (node_set_has(written, node) && (written & remaining) == 0)
			appendStringInfo(numbers, "%s%d", numbers->len > 0 ? ", " : "", number);
	}
	foreach (cell, tables)
		if (!((DistTable *) lfirst(cell))->is_directory)
			appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
							 relation_argument(((DistTable *) lfirst(cell))->relid));
	if (numbers->len > 0 && names->len > 0)
		appendStringInfo(out, "%sZone \"%s\" would lose partitions %s, with rows of %s.",
						 out->len > 0 ? "\n" : "", zone->name, numbers->data, names->data);
}

static StringInfo
describe_losses(int node, NodeSet remaining)
{
	StringInfo loss = makeStringInfo();
	ListCell *cell;

	foreach (cell, zones_all())
		describe_loss(loss, lfirst(cell), node, remaining);
	return loss;
}

bool
can_do_without(int node)
{
	return describe_losses(node, cluster_get()->nodes & ~NODE_SET(node))->len == 0;
}

static void
refuse_loss(int node, NodeSet remaining, const char *way_out)
{
	StringInfo loss = describe_losses(node, remaining);

	if (loss->len > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" has the last in-sync copy of some partitions",
					   cluster_get()->members[node].name),
				errdetail_internal("%s", loss->data), errhint("%s", way_out));
}

void
refuse_to_lose_rows(int node, const char *way_out)
{
	refuse_loss(node, cluster_get()->nodes & ~NODE_SET(node), way_out);
}

/* For a partition with no other current replica, a stale one is better than an empty one. */
static int
choose_primary(const Zone *zone, int number, NodeSet written)
{
	NodeSet candidates = written;

	if (candidates == 0)
		candidates = zone->partitions[number].stale & cluster_get()->nodes;
	if (candidates == 0)
		candidates = zone_eligible_nodes(zone);
	if (candidates == 0)
		candidates = cluster_get()->nodes & ~cluster_get()->leaving;
	for (int skipped = 0; skipped < number % node_set_size(candidates); skipped++)
		candidates &= candidates - 1;
	return node_set_next(candidates, -1);
}

void
refill_directories(const Zone *zone)
{
	BackendRole outer_role;
	ListCell *cell;

	/* This is a link backend, but the transaction is its own. */
	outer_role = backend_swap_role();
	PG_TRY();
	{
		foreach (cell, zone_tables(zone->id))
		{
			const DistTable *table = lfirst(cell);

			if (!OidIsValid(table->parent) && directory_rows(table->id) != NIL)
				table_refill(table->relid);
		}
	}
	PG_FINALLY();
	{
		backend_role = outer_role;
	}
	PG_END_TRY();
}

/*
 * Takes a fenced node out of the partitions for which no new target can be planned: those that no
 * unfenced node has, or all if no node passes the zone's filter.
 */
static void
give_up_partitions(const Zone *zone, int node)
{
	ReplicaChanges *changes = replica_changes_create();
	NodeSet sources = zone_eligible_nodes(zone) != 0 ? cluster_get()->nodes : 0;
	bool loses_rows = false;
	ListCell *cell;

	for (int number = 0; number < zone->npartitions; number++)
	{
		Partition next = zone->partitions[number];

		if ((next.written & sources) != 0 || !node_set_has(next.written | next.target.nodes, node))
			continue;
		next.written &= ~NODE_SET(node);
		next.copies &= ~NODE_SET(node);
		loses_rows |= next.written == 0;
		if (next.primary == node)
			next.primary = choose_primary(zone, number, next.written);
		next.written |= NODE_SET(next.primary);
		next.copies |= NODE_SET(next.primary);
		next.stale &= ~next.written;
		replica_changes_add(changes, zone, number, &next);
		zone_target_write(zone, number, (Target){next.primary, next.written});
	}
	if (changes->rows.len == 0)
		return;
	replica_changes_write(changes);
	foreach (cell, zone_tables(zone->id))
		leaves_reconcile_on(cluster_get()->nodes, lfirst(cell), InvalidAttrNumber);
	if (loses_rows)
		refill_directories(zone);
}

static bool
zone_uses(const Zone *zone, int node)
{
	for (int number = 0; number < zone->npartitions; number++)
	{
		const Partition *partition = &zone->partitions[number];

		if (node_set_has(partition->written | partition->stale | partition->target.nodes, node))
			return true;
	}
	return false;
}

void
removal_begin(int node, bool force)
{
	bool fenced = node_set_has(cluster_get()->fenced, node);
	ListCell *cell;

	if (fenced && !force)
		refuse_loss(node, cluster_get()->roster & ~NODE_SET(node),
					"Start it, or give up those rows for good with force => true.");
	catalog_write_with(cluster_get()->nodes,
					   "UPDATE colocate.member SET state = 'leaving' WHERE id = $1::int4",
					   int_argument(node));

	foreach (cell, zones_all())
	{
		int id = ((Zone *) lfirst(cell))->id;
		bool has_room = zone_eligible_nodes(zone_by_id(id)) != 0;

		if (!zone_uses(zone_by_id(id), node))
			continue;

		/* No filter can be changed before a fenced node is gone. */
		if (!has_room)
			ereport(fenced ? WARNING : ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("no other node passes the filter of zone \"%s\"", zone_by_id(id)->name),
					errhint("Add one that does, or change the filter."));
		if (fenced)
			give_up_partitions(zone_by_id(id), node);
		if (has_room)
			zone_retarget(zone_by_id(id));
	}
}

/* No node drops itself, since it has to see that transaction through. */
static int
drained_node(void)
{
	const Cluster *cluster = cluster_get();

	foreach_node_id (node, cluster->leaving & ~NODE_SET(cluster->self))
	{
		bool used = false;
		ListCell *cell;

		foreach (cell, zones_all())
			used |= zone_uses(lfirst(cell), node);
		if (!used)
			return node;
	}
	return -1;
}

bool
removal_is_due(void)
{
	return drained_node() >= 0;
}

/*
 * The sequences' marks are levelled first, as the node may have the highest.  The others record the
 * end of its term as they drop it, so that whatever it still sends is refused.
 */
bool
removal_step(void)
{
	NodeSet nodes = cluster_get()->nodes;
	int node = drained_node();

	if (node < 0)
		return false;
	sequences_level(nodes);
	epoch_raise(nodes);
	if (node_set_has(nodes, node))
		advisory_locks_close(node);
	catalog_write_with(nodes & NODE_SET(node),
					   "UPDATE colocate.member SET state = 'removed' WHERE id = $1::int4",
					   int_argument(node));
	catalog_write_with(nodes & ~NODE_SET(node),
					   "WITH m AS (DELETE FROM colocate.member WHERE id = $1::int4 RETURNING *) "
					   "INSERT INTO colocate.fence AS f SELECT id, term FROM m "
					   "ON CONFLICT (node) DO UPDATE SET term = greatest(f.term, excluded.term)",
					   int_argument(node));
	return true;
}
