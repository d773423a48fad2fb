/*
 * moves.c
 *	  Brings the replicas to their targets, so that no write is lost and no reader misses a row.
 *
 * There are three parties.  A *writer* and a *reader* are the backends that coordinate users'
 * transactions, on any node.  The *mover* runs this file: it is the rebalancer, or the second
 * backend of rebalance.c.  Each of its steps is one transaction that holds the DDL lock on all
 * unfenced nodes, changes colocate.replica on all of them, and raises the epoch.  The catalog alone
 * tells the next step, so any mover can go on after any failure.
 *
 * A replica is in one of three states, which are sets in struct Partition:
 *
 *     in sync   is written and read      in "written" and in "copies"
 *     syncing   is written, not read     in "written" only
 *     stale     is neither               in "stale"
 *
 * Moving a partition from node A to node B takes these steps:
 *
 *     step     function         change                     waits for
 *     copy     copy_replica()   B: none -> syncing         writers
 *     switch   advance()        B: syncing -> in sync      readers, and writers too
 *                               A: in sync -> syncing      if the primary changes
 *     retire   advance()        A: syncing -> stale        readers and writers
 *     drop     drop_replicas()  A: stale -> none           locks on A's leaves
 *
 * NO WRITE IS LOST, because a replica that is in "written" has every committed row.
 *
 * 1. A writer calls partition_for_writes().  That takes the partition lock in RowExclusiveLock
 *    mode, on the writer's own node only, and looks up the replicas afterwards.  The writer sends
 *    each change to the primary and to all other nodes in "written", and keeps the lock until it
 *    has committed on them.
 *
 * 2. To change the primary or "written", the mover takes the same lock in ExclusiveLock mode on
 *    every unfenced node (partition_pause()), and keeps it on each until its step has committed
 *    there.  So a writer that had the lock first has ended before the change.  One that gets it
 *    later sees the change, for PostgreSQL sends a commit's invalidations before it releases the
 *    locks, and LockDatabaseObject() accepts them.  A node on which the step is still prepared
 *    makes that writer's requests wait (epoch_await()).  Hence no transaction writes to a partition
 *    under two placements.
 *
 * 3. That leaves the rows from before B was in "written".  partition_copy() sends them while the
 *    writers go on, in rounds that each bring B from one snapshot of the primary to the next
 *    (leaf_copy_out.c).  For the last round it takes the lock of point 2.  The primary also takes
 *    ShareLock on the leaves (freeze()), because a writer that has lost its coordinator has no
 *    partition lock any more, and may yet be prepared.  The last snapshot is taken under both
 *    locks, so it sees all that was written without B.  The rows and B's place in "written" commit
 *    together, before either lock is released.  Each write is thus in the copy or is sent to B by
 *    its writer, and never both.
 *
 * NO READER MISSES A ROW, although a plain reader takes no lock against the mover.  (One that locks
 * rows needs the primary, and takes the partition lock like a writer.)
 *
 * 4. A reader chooses among "copies".  Before it looks those up or takes snapshots on other nodes,
 *    it *pins* its node's epoch in shared memory (epoch_use_placement()).  The *horizon* is the
 *    oldest epoch that any node is still at, or that a backend with a snapshot has pinned
 *    (epoch_horizon()).  The mover changes "copies", or takes a replica out of "written", only when
 *    the horizon has reached the epoch of the partition's last change, which is "since"
 *    (advanced()).  Then every reader, present or future, has seen that change.
 *
 * 5. The switch waits so for the sake of B.  The copied rows were inserted by the mover's
 *    transaction, so to a snapshot from before the copy, B's leaves look empty.  A REPEATABLE READ
 *    transaction with such a snapshot would be sent to B by its next statement, as each statement
 *    looks up the placement anew.  But its pin is older than the copy, so B stays syncing until it
 *    has ended.
 *
 * 6. The retirement waits so for the sake of A.  A reader that looked up the placement before the
 *    switch may reach A, and take its snapshot there, at any later time.  It would miss what had
 *    committed since A left "written".  But its pin is older than the switch, so A is written until
 *    it has ended.  After that nobody is left to read A, and its leaves can be dropped.
 *
 * A FAILURE changes none of this.  A step commits on all nodes or on none, like any transaction,
 * and none begins while a failover is due (moves_begin()).  A fence can undo a step that only the
 * fenced nodes have committed, so a writer does not commit before the placement that it has used is
 * final (partition_locks_recheck()).  A failover cannot wait for writers or readers, and makes them
 * fail instead (failover/failover.c).  test/model/placement.pml checks moves together with fences.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"

#include "cluster/failover/failover.h"
#include "cluster/members/members.h"
#include "cluster/move/internal.h"
#include "ddl/schema/schema.h"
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

/* How often in a row partition_pause() has failed in advance(). */
static int failed_pauses;

/* What is to be done */

/* A partition that is written on a fenced node is unavailable, or awaits a failover. */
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

/*
 * Returns the partition as it is after the next step that copies no rows.  Once the horizon has
 * reached its last change, a syncing replica becomes in sync if it is wanted, and stale if not.
 * When all the wanted ones are in sync, the others go back to syncing.  The primary need not wait
 * for the horizon, since readers may use any replica that is in sync.
 */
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
 * Waits, before a partition's last stale replica is dropped, for the transactions that wrote to the
 * partition when it had several replicas.
 *
 * The one replica that is left has the only copy of their writes, but their names do not say so.
 * If its node is fenced, plan_zone() in failover.c knows only by the stale replica that recovery
 * must still heed that node.  Without that sign, the others could roll back a transaction whose
 * rows are committed on that node for good.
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

/*
 * Locks the zone's tables for one step.  VACUUM and the later phases of a concurrent index build
 * run without the DDL lock, but conflict with ShareUpdateExclusiveLock on the shells.
 */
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

		/*
		 * A stale leaf may have a writer from before its node was fenced.  ShareLock waits for it.
		 */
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

/*
 * Returns false if the locks are not to be had soon.  PostgreSQL cancels an autovacuum that is in
 * the way only after deadlock_timeout, so this waits a little longer than that.  "source" is the
 * node to be copied from, or -1 for a drop.
 */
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

	/* The writers are held back from here to the commit, and then find the receiver listed. */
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

	Assert((nodes & move->now->written) == 0);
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

	/* Only a copy adds to "written", and no replica goes from being read straight to stale. */
	Assert((next.written & ~move->now->written) == 0);
	Assert((move->now->copies & ~next.written) == 0);
	Assert(horizon >= move->now->since || next.copies == move->now->copies);

	/* A change of "copies" alone sends no write elsewhere, so the writers can go on. */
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
	/* The session's timeout is not for us.  The waits that hold up users have their own. */
	(void) set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
							 true, 0, false);

	/* The first look keeps us out of a failover's way.  The second is under the lock. */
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

	Assert(ddl_lock_is_taken());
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
	Partition retargeted = zone->partitions[partition];
	Move move = {zone, partition, &retargeted};

	retargeted.target = target;
	if (to_copy(&retargeted) != 0 && copy_replica(&move, rate) != STEP_TAKEN)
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

/* A node that can come back goes first, since its stale replicas are among those to be copied. */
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
