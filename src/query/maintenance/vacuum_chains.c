/*
 * vacuum_chains.c
 *	  When, and under which locks, the directories of chains lose the entries that no row needs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/vacuum.h"
#include "libpq/pqformat.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/timestamp.h"

#include "base/util/compat.h"
#include "network/link/link.h"
#include "query/maintenance/internal.h"

static bool
try_lock(ChainVacuum *vacuum, int table_id, NodeSet nodes, LOCKMODE mode)
{
	if (maintenance_try_lock(table_id, nodes, mode))
		return true;
	vacuum->busy_table = table_id;
	vacuum->busy_mode = mode;
	return false;
}

/*
 * A table becomes a child under the same lock on the directory (directory_ensure()), so the members
 * are listed after it.  We wait for no table while we hold another, since DDL on several of them
 * takes them in any order.
 */
static bool
lock_chain(ChainVacuum *vacuum, NodeSet nodes)
{
	ListCell *cell;

	if (!try_lock(vacuum, vacuum->directory, nodes, ShareUpdateExclusiveLock))
		return false;
	foreach (cell, chain_members(dist_table_by_id(vacuum->directory)))
		if (!try_lock(vacuum, ((DistTable *) lfirst(cell))->id, nodes, AccessShareLock))
			return false;
	return true;
}

static bool
is_writable(const Zone *zone, NodeSet reachable)
{
	for (int p = 0; p < zone->npartitions; p++)
		if (((zone->partitions[p].written | NODE_SET(zone->partitions[p].primary)) & ~reachable) !=
			0)
			return false;
	return true;
}

void
chain_vacuum_step(ChainVacuum *vacuum)
{
	NodeSet nodes = nodes_reachable(cluster_get()->nodes);
	const DistTable *directory = dist_table_find(vacuum->directory);

	if (directory == NULL || !is_writable(directory->zone, nodes))
		vacuum->done = true;
	else if (vacuum->busy_table != 0)
	{
		(void) maintenance_lock(vacuum->busy_table, nodes, vacuum->busy_mode, vacuum->options);
		vacuum->busy_table = 0;
	}
	else if (lock_chain(vacuum, nodes))
		vacuum->done = !directory_reclaim(dist_table_by_id(vacuum->directory), &vacuum->position);
	else
		vacuum->done = (vacuum->options & VACOPT_SKIP_LOCKED) != 0;
}

/* Returns the live rows in this node's primaries, and notes if one was vacuumed after a time. */
static int64
count_rows(const DistTable *table, TimestampTz since, bool *vacuumed)
{
	int64 rows = 0;
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
	{
		PgStat_StatTabEntry *counts = pgstat_fetch_stat_tabentry(lfirst_oid(cell));
		int partition = leaf_partition(lfirst_oid(cell));

		if (counts == NULL || partition < 0 || partition >= table->zone->npartitions ||
			table->zone->partitions[partition].primary != cluster_get()->self)
			continue;
		rows += counted_live_rows(counts);
		*vacuumed |= last_autovacuum(counts) > since;
	}
	return rows;
}

static void
serve_count_entries(StringInfo body, StringInfo reply)
{
	const DistTable *directory = dist_table_find(pq_getmsgint(body, 4));
	TimestampTz since = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -pq_getmsgint64(body));
	bool vacuumed = false;
	int64 parents = 0;
	ListCell *cell;

	foreach (cell, directory != NULL ? chain_members(directory) : NIL)
	{
		int64 rows = count_rows(lfirst(cell), since, &vacuumed);

		if (foreach_current_index(cell) == 0)
			parents = rows;
	}
	pq_sendint64(reply, parents);
	pq_sendint64(reply, directory != NULL ? count_rows(directory, since, &vacuumed) : 0);
	pq_sendbyte(reply, vacuumed);
}

/*
 * Each parent has one entry, so only the surplus can go.  But orphans, and deleted rows that a
 * snapshot still shows, keep theirs, and searching for those again and again would be a waste.  So
 * we follow autovacuum, which returns to a leaf until its dead rows are gone, and to the directory
 * as that grows.
 */
bool
chain_vacuum_is_due(int directory_id, Moment since)
{
	NodeSet nodes = nodes_reachable(cluster_get()->nodes);
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	bool vacuumed = since == 0;
	int64 parents = 0;
	int64 entries = 0;

	/* As an age, since the nodes' clocks may differ.  The second is for the request's way. */
	pq_sendint32(body, directory_id);
	pq_sendint64(body, steady_clock() - since + 1000);
	fan_out(nodes, REQUEST_COUNT_ENTRIES, EFFECT_READS, body, replies);
	foreach_node_id (node, nodes)
	{
		parents += pq_getmsgint64(replies[node]);
		entries += pq_getmsgint64(replies[node]);
		vacuumed |= pq_getmsgbyte(replies[node]) != 0;
	}
	return vacuumed && entries - parents > autovacuum_vac_thresh + autovacuum_vac_scale * parents;
}

void
vacuum_chains_init(void)
{
	request_register(REQUEST_COUNT_ENTRIES, serve_count_entries);
}
