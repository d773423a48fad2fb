/*
 * moves.c
 *	  Brings the replicas to their targets, one step in each transaction.
 *
 * A replica comes by being copied, which leaves it syncing, and is in sync once no
 * snapshot from before the copy is left.  It goes by syncing again until no statement
 * is left that may read it, and is then stale and dropped.  The catalog alone tells
 * the next step, so anyone can take it, after any failure.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"

#include "cluster/failover/failover.h"
#include "cluster/members/members.h"
#include "cluster/move/internal.h"
#include "ddl/zone/zone.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

#define REBALANCER_REST_MS 100

typedef struct Move
{
	const Zone *zone;
	int number;
	const Partition *now;
} Move;

int move_rate;

/* Pauses that have failed in a row. */
static int failed_pauses;

/* What is to be done */

/* Otherwise the partition is unavailable, or awaits a failover. */
static bool
can_change(const Partition *partition)
{
	return (partition->written & ~cluster_get()->nodes) == 0;
}

static NodeSet
to_copy(const Partition *partition)
{
	return can_change(partition)
			   ? partition->target.nodes & cluster_get()->nodes & ~partition->written
			   : 0;
}

static NodeSet
to_drop(const Partition *partition)
{
	return partition->stale & ~partition->target.nodes;
}

/* The steps that move no rows.  A replica changes its state only behind the horizon. */
static Partition
advanced(const Partition *partition, int64 horizon)
{
	NodeSet wanted = partition->target.nodes;
	bool is_settled = horizon >= partition->since;
	NodeSet settled = is_settled ? partition->written & ~partition->copies : 0;
	Partition next = *partition;

	next.copies |= settled & wanted;
	next.written &= ~(settled & ~wanted);
	next.stale |= settled & ~wanted;
	if (node_set_has(next.copies, partition->target.primary))
		next.primary = partition->target.primary;
	if (is_settled && (wanted & ~next.copies) == 0)
		next.copies = wanted;
	return next;
}

static bool
can_advance(const Partition *partition, int64 horizon)
{
	Partition next = advanced(partition, horizon);

	return can_change(partition) &&
		   (next.primary != partition->primary || next.copies != partition->copies ||
			next.written != partition->written);
}

/* Zones with REPLICAS ALL come first, since every join with them gains by it. */
static List *
pending_moves(void)
{
	List *first = NIL;
	List *rest = NIL;
	ListCell *cell;

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);
		List **moves = zone->replicas == REPLICAS_ALL ? &first : &rest;

		for (int number = 0; number < zone->npartitions; number++)
		{
			const Partition *partition = &zone->partitions[number];
			Move *move;

			if (to_copy(partition) == 0 && to_drop(partition) == 0 &&
				!can_advance(partition, PG_INT64_MAX))
				continue;
			move = palloc(sizeof(Move));
			*move = (Move){zone, number, partition};
			*moves = lappend(*moves, move);
		}
	}
	return list_concat(first, rest);
}

static const Zone *
zone_to_scale(void)
{
	ListCell *cell;

	foreach (cell, zones_all())
		if (zone_scaling_is_due(lfirst(cell)))
			return lfirst(cell);
	return NULL;
}

/* Steps */

/*
 * A node with the last copy of a partition is not written off while that has a stale
 * replica, for the sake of the transactions that wrote to both.  They must end first.
 */
static void
await_branches_before(int64 epoch)
{
	ListCell *cell;

	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		if (branch->global.epoch < epoch && !branch->global.placement &&
			!node_set_has(branch->global.sole, branch->global.coordinator))
			XactLockTableWait(branch->xid, NULL, NULL, XLTW_None);
	}
}

/* The shells' locks keep out VACUUM and concurrent index builds, which have no DDL lock. */
static void
serve_hold_tables(StringInfo body, StringInfo reply)
{
	List *tables = zone_tables(pq_getmsgint(body, 4));
	int partition = pq_getmsgint(body, 4);
	bool is_source = pq_getmsgint(body, 4) == cluster_get()->self;
	bool is_stale = node_set_has(pq_getmsgint64(body), cluster_get()->self);
	ListCell *cell;

	await_branches_before(pq_getmsgint64(body));
	foreach (cell, tables)
	{
		const DistTable *table = lfirst(cell);
		Oid leaf;

		LockRelationOid(table->relid, ShareUpdateExclusiveLock);
		leaf = is_source || is_stale ? leaf_find(table, partition) : InvalidOid;

		/* A stale leaf may have a writer from before its node was fenced. */
		if (OidIsValid(leaf))
			LockRelationOid(leaf, is_stale ? ShareLock : ShareUpdateExclusiveLock);
	}
}

static bool
send_hold(void *body)
{
	fan_out(cluster_get()->nodes, REQUEST_HOLD_TABLES, EFFECT_LOCKS, body, NULL);
	return true;
}

/* Waits long enough for autovacuum to give way.  "source" may be -1. */
static bool
hold_tables(const Move *move, int source, NodeSet stale)
{
	StringInfo body = makeStringInfo();

	pq_sendint32(body, move->zone->id);
	pq_sendint32(body, move->number);
	pq_sendint32(body, source);
	pq_sendint64(body, stale);
	pq_sendint64(body, source < 0 && node_set_size(move->now->written) == 1 ? move->now->since : 0);
	return lock_attempt(send_hold, body, Min(DeadlockTimeout, 60 * 1000) + 1000);
}

static StepResult
copy_replica(const Move *move, int rate)
{
	int receiver = pg_rightmost_one_pos64(to_copy(move->now));
	Partition next = *move->now;

	if (!hold_tables(move, next.primary, NODE_SET(receiver)))
		return STEP_WAITING;
	partition_copy(move->zone, move->number, receiver, rate);
	next.written |= NODE_SET(receiver);
	next.stale &= ~NODE_SET(receiver);
	replicas_write(move->zone, move->number, &next);
	return STEP_TAKEN;
}

static void
serve_drop_replica(StringInfo body, StringInfo reply)
{
	List *tables = zone_tables(pq_getmsgint(body, 4));
	int partition = pq_getmsgint(body, 4);
	ListCell *cell;

	foreach (cell, tables)
		leaf_drop(lfirst(cell), partition);
}

/* A fenced node drops its leaves when it comes back. */
static StepResult
drop_replicas(const Move *move)
{
	NodeSet nodes = to_drop(move->now);
	StringInfo body = makeStringInfo();
	Partition next = *move->now;

	if (!hold_tables(move, -1, nodes))
		return STEP_WAITING;
	pq_sendint32(body, move->zone->id);
	pq_sendint32(body, move->number);
	fan_out(nodes & cluster_get()->nodes, REQUEST_DROP_REPLICA, EFFECT_WRITES, body, NULL);
	next.stale &= ~nodes;
	replicas_write(move->zone, move->number, &next);
	return STEP_TAKEN;
}

static StepResult
advance(const Move *move, int64 horizon)
{
	Partition next = advanced(move->now, horizon);

	if ((next.primary != move->now->primary || next.written != move->now->written) &&
		!partition_pause(move->zone->id, move->number, failed_pauses, NULL, NULL))
	{
		failed_pauses++;
		return STEP_WAITING;
	}
	failed_pauses = 0;
	replicas_write(move->zone, move->number, &next);
	return STEP_TAKEN;
}

bool
moves_begin(void)
{
	/* Each step bounds the waits that matter. */
	(void) set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
							 true, 0, false);
	return !failover_is_due() && placement_begin() && !failover_is_due();
}

/*
 * What has been begun is finished before more is copied, which gives back space.  A
 * partition whose writers are in the way lets the next one go first the next time.
 */
StepResult
moves_step(int rate)
{
	const Zone *zone = zone_to_scale();
	List *moves = pending_moves();
	int64 horizon = epoch_horizon(cluster_get()->nodes);
	ListCell *cell;

	if (zone != NULL)
	{
		zone_scale(zone);
		return STEP_TAKEN;
	}
	for (int i = 0; i < list_length(moves); i++)
	{
		const Move *move = list_nth(moves, (i + failed_pauses) % list_length(moves));

		if (to_drop(move->now) != 0 && drop_replicas(move) == STEP_TAKEN)
			return STEP_TAKEN;
		if (!can_advance(move->now, horizon))
			continue;
		if (advance(move, horizon) == STEP_TAKEN)
			return STEP_TAKEN;
		break;
	}
	if (removal_step())
		return STEP_TAKEN;
	foreach (cell, moves)
		if (to_copy(((Move *) lfirst(cell))->now) != 0)
			return copy_replica(lfirst(cell), rate);
	return moves == NIL ? STEP_DONE : STEP_WAITING;
}

StepResult
moves_retarget(const Zone *zone, int partition, Target target, int rate)
{
	Partition wished = zone->partitions[partition];
	Move move = {zone, partition, &wished};

	wished.target = target;
	if (to_copy(&wished) != 0 && copy_replica(&move, rate) != STEP_TAKEN)
		return STEP_WAITING;
	zone_target_write(zone, partition, target);
	return STEP_TAKEN;
}

/* The rebalancer, which takes the steps that nobody waits for */

static bool
has_steps(void)
{
	return pending_moves() != NIL || zone_to_scale() != NULL || removal_is_due();
}

static bool
rebalancer_is_wanted(void)
{
	return node_set_size(cluster_get()->roster) > 1 && leads_placement() &&
		   (cluster_get()->fenced != 0 || has_steps());
}

static bool
take_step(void)
{
	NodeSet nodes = cluster_get()->nodes;

	return rejoin_step(0) || (has_steps() && nodes_reachable(nodes) == nodes && moves_begin() &&
							  moves_step(move_rate) == STEP_TAKEN);
}

void
moves_init(void)
{
	DefineCustomIntVariable("colocate.move_rate", "How much a move may copy in a second.",
							"Zero stands for no limit.", &move_rate, 0, 0, PG_INT32_MAX, PGC_SUSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
	request_register(REQUEST_HOLD_TABLES, serve_hold_tables);
	request_register(REQUEST_DROP_REPLICA, serve_drop_replica);
	worker_register_service("colocate rebalancer", rebalancer_is_wanted, take_step,
							REBALANCER_REST_MS);
}
