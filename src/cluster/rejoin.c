/*
 * rejoin.c
 *	  Takes a fenced node back, for a new term.
 *
 * No DDL runs while a node is fenced, so it has missed only rows and placement.  It
 * gets the placement here.  Its replicas stay stale until they have been moved to
 * it like any others.
 */
#include "postgres.h"

#include "cluster/failover.h"
#include "cluster/gossip.h"
#include "cluster/placement_write.h"
#include "cluster/rejoin.h"
#include "remote/fan_out.h"
#include "remote/message.h"
#include "remote/protocol.h"
#include "schema/catalog_write.h"
#include "schema/ddl_lock.h"
#include "sequence/sequence.h"
#include "storage/leaf.h"
#include "storage/leaf_upkeep.h"
#include "transaction/standing.h"

static void
replace_rows(NodeSet here, const char *table, const char *rows)
{
	catalog_write(here, psprintf("DELETE FROM colocate.%s", table), 0, NULL);
	catalog_write_with(
		here,
		psprintf("INSERT INTO colocate.%s SELECT * FROM unnest($1::colocate.%s[])", table, table),
		rows);
}

/* Their partitions were placed elsewhere meanwhile. */
static void
drop_unlisted_leaves(const DistTable *table)
{
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
	{
		int number = leaf_partition(lfirst_oid(cell));
		const Partition *partition = &table->zone->partitions[number];

		if (!node_set_has(partition->written | partition->stale, cluster_get()->self))
			leaf_drop(table, number);
	}
}

static void
serve_rejoin(StringInfo body, StringInfo reply)
{
	NodeSet here = NODE_SET(cluster_get()->self);
	int64 epoch = pq_getmsgint64(body);
	int64 barrier = pq_getmsgint64(body);
	const char *members = string_read(body);
	ListCell *cell;

	if (!ddl_lock_try_here())
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("node \"%s\" cannot come back before a change of its catalog has ended",
					   cluster_get()->members[cluster_get()->self].name),
				errhint("See colocate.in_doubt on that node."));

	catalog_write_with(here,
					   "WITH new AS (SELECT * FROM unnest($1::colocate.member[])), "
					   "gone AS (DELETE FROM colocate.member WHERE id NOT IN (SELECT id FROM new)) "
					   "INSERT INTO colocate.member SELECT * FROM new ON CONFLICT (id) DO UPDATE "
					   "SET (state, term, disowned, since) = "
					   "(excluded.state, excluded.term, excluded.disowned, excluded.since)",
					   members);
	replace_rows(here, "replica", string_read(body));
	replace_rows(here, "target", string_read(body));
	catalog_write_with(here, "UPDATE colocate.cluster SET (epoch, barrier) = ($1::int8, $2::int8)",
					   int_argument(epoch), int_argument(barrier));
	standing_clear_lone_epoch(PG_INT64_MAX);
	foreach (cell, dist_tables_all())
		drop_unlisted_leaves(lfirst(cell));
}

static void
take_back(int node)
{
	NodeSet nodes = cluster_get()->nodes;
	StringInfo body = makeStringInfo();

	epoch_raise(nodes);
	catalog_write_with(nodes,
					   "UPDATE colocate.member SET (term, since) = ($2::int8, now()) "
					   "WHERE id = $1::int4",
					   int_argument(node), int_argument(cluster_get()->epoch));

	pq_sendint64(body, cluster_get()->epoch);
	pq_sendint64(body, cluster_get()->barrier);
	string_write(body, catalog_rows("member"));
	string_write(body, catalog_rows("replica"));
	string_write(body, catalog_rows("target"));
	fan_out(NODE_SET(node), REQUEST_REJOIN, EFFECT_WRITES, body, NULL);
	sequences_level(nodes | NODE_SET(node));
	ereport(LOG, errmsg("node \"%s\" comes back at epoch " INT64_FORMAT,
						cluster_get()->members[node].name, cluster_get()->epoch));
}

bool
rejoin_step(void)
{
	const Cluster *cluster = cluster_get();
	int node = node_set_next(gossip(cluster->fenced, 0).ready, -1);

	if (node < 0 || failover_is_due() || nodes_reachable(cluster->nodes) != cluster->nodes ||
		!placement_begin() || cluster_get()->fenced != cluster->fenced || failover_is_due())
		return false;
	take_back(node);
	return true;
}

void
rejoin_init(void)
{
	request_register_special(REQUEST_REJOIN, serve_rejoin, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}
