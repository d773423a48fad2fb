/*
 * snapshots.c
 *	  The snapshots behind a cut: taken on several nodes, for one time.
 *
 * The coordinator proposes its present time, and each node takes a snapshot.  If none has a later
 * commit, or one that is not final, these snapshots are *exact*, and one round has been enough.
 * Otherwise each node waits until all that its snapshot shows has a time, and its reply raises the
 * coordinator's clock above those.  A second round then advances all snapshots to that new time.
 *
 * Either way the time is no earlier than that of any commit which was final when the cut was begun.
 * So a read is current, whatever the wall clocks say.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/internal.h"

static uint64 next_id = FIRST_CUT_ID;

/* The Snapshots that have an id on other nodes, in TopTransactionContext. */
static List *named;

/* The last cut needed two rounds, so the work that goes with an offer would probably be wasted. */
static bool contended;

typedef enum Round
{
	ROUND_EXACT,
	ROUND_INEXACT,
	ROUND_VOID /* they must be taken again */
} Round;

static void
set_id(Snapshots *snapshots, uint64 id)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	named = list_append_unique_ptr(named, snapshots);
	MemoryContextSwitchTo(caller);
	snapshots->id = id;
}

static void
end_round(Snapshots *snapshots)
{
	if (snapshots->replies == NULL)
		return;
	for (int i = 0; i < MAX_NODES; i++)
		if (snapshots->replies[i] != NULL)
			request_discard(snapshots->replies[i]);
	pfree(snapshots->replies);
	snapshots->replies = NULL;
}

void
snapshots_clear(Snapshots *snapshots)
{
	end_round(snapshots);
	if (snapshots->local.snapshot != NULL)
		snapshot_release(snapshots->local.snapshot);
	named = list_delete_ptr(named, snapshots);
	*snapshots = (Snapshots){0};
}

static void
send_round(Snapshots *snapshots, NodeSet nodes, RequestKind kind, StringInfo body)
{
	foreach_node_id (node, nodes & ~NODE_SET(cluster_get()->self))
		snapshots->replies[node] = request_send(node, kind, EFFECT_READS, body);
	destroy_string(body);
}

/* Queues the requests, and takes this node's snapshot. */
static void
start_first_round(Snapshots *snapshots, NodeSet nodes, RequestKind kind, BucketSet reads,
				  CutPurpose purpose)
{
	StringInfo body = makeStringInfo();
	CommitTime time = timeline_tick();
	ListCell *cell;

	snapshots_clear(snapshots);
	set_id(snapshots, node_unique_id(next_id++));
	snapshots->replies = MemoryContextAllocZero(TopTransactionContext, MAX_NODES * sizeof(void *));
	snapshots->began = steady_clock();
	snapshots->local.reads = reads;

	pq_sendint64(body, snapshots->id);
	pq_sendint64(body, time);
	pq_sendbyte(body, purpose);
	pq_sendbytes(body, (char *) &reads, sizeof(reads));
	foreach (cell, named)
		if (((Snapshots *) lfirst(cell))->nodes != 0)
			pq_sendint64(body, ((Snapshots *) lfirst(cell))->id);
	send_round(snapshots, nodes, kind, body);
	snapshots->exact_here = !node_set_has(nodes, cluster_get()->self) ||
							node_snapshot_begin(&snapshots->local, &reads, time, purpose);
}

static void
start_second_round(Snapshots *snapshots, NodeSet nodes, CutPurpose purpose)
{
	StringInfo body = makeStringInfo();
	CommitTime time = timeline_tick();

	pq_sendint64(body, snapshots->id);
	pq_sendint64(body, time);
	send_round(snapshots, nodes, REQUEST_CUT_ADVANCE, body);
	requests_flush();
	snapshots->exact_here = !node_set_has(nodes, cluster_get()->self) ||
							node_snapshot_advance(&snapshots->local, time, purpose);
}

/*
 * A commit that a worker has made final has another time on each node.  That does no harm if it was
 * before the cut was begun, as every node's snapshot then shows it.  The factor allows for clocks
 * of different rates.
 *
 * The worker of a node that is left out cannot say so, and whoever reads the commit there carries
 * its early time to the cut's nodes.  But that can have happened only if the cut is slow.
 */
static Round
finish_round(Snapshots *snapshots, NodeSet nodes)
{
	int64 recovered =
		node_set_has(nodes, cluster_get()->self) ? milliseconds_since_recovery() : PG_INT32_MAX;
	bool exact = snapshots->exact_here;
	int64 lasted;

	foreach_node_id (node, nodes & ~NODE_SET(cluster_get()->self))
	{
		Request *request = snapshots->replies[node];
		StringInfo reply;
		int64 age;

		snapshots->replies[node] = NULL;
		reply = request_wait(request);
		exact &= pq_getmsgbyte(reply) != 0;
		age = pq_getmsgint64(reply);
		recovered = Min(recovered, age);
		destroy_string(reply);
	}
	lasted = steady_clock() - snapshots->began + 1;
	if (recovered <= 2 * lasted || (nodes != cluster_get()->roster && lasted > STILL_UNSEEN_MS))
		return ROUND_VOID;
	return exact ? ROUND_EXACT : ROUND_INEXACT;
}

/*
 * It takes more than one attempt only while a node is recovering, or is very slow.  "nodes" is
 * empty meanwhile, so that after an error which a subtransaction catches, they do not count as
 * taken.
 */
static void
take_in_rounds(Snapshots *snapshots, NodeSet nodes, BucketSet reads, CutPurpose purpose)
{
	Moment deadline = NEVER;

	for (;;)
	{
		Round round;

		start_first_round(snapshots, nodes, REQUEST_CUT_TAKE, reads, purpose);
		requests_flush();
		if (!snapshots->exact_here)
			exposure_await_obstacles(&reads);
		round = finish_round(snapshots, nodes);
		contended = round != ROUND_EXACT;
		if (round == ROUND_INEXACT)
		{
			start_second_round(snapshots, nodes, purpose);
			round = finish_round(snapshots, nodes);
		}
		if (round == ROUND_EXACT)
			break;

		deadline = Min(deadline, after_milliseconds(2 * (int64) Max(node_timeout, LEASE_MS)));
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not take a snapshot that the nodes agree on"),
					errdetail("A node keeps recovering commits, or is too slow to answer."),
					errhint("See colocate.in_doubt on each node."));
		pause_for(2);
	}
	end_round(snapshots);
	snapshots->nodes = nodes;
}

void
snapshots_take_alone(Snapshots *snapshots, int node, const BucketSet *reads)
{
	snapshots_clear(snapshots);
	snapshots->id = CUT_ID_FRESH;
	snapshots->local.reads = *reads;
	if (node == cluster_get()->self)
		snapshots->local.snapshot = snapshot_take_alone(reads, InvalidCommandId);
	snapshots->nodes = NODE_SET(node);
}

void
snapshots_take(Snapshots *snapshots, NodeSet nodes, CutPurpose purpose)
{
	/*
	 * The pin comes first.  Otherwise a move could finish between the snapshots and the first
	 * lookup of placement, and send the statement to a replica whose rows its snapshot does not
	 * show.
	 */
	epoch_pin();
	nodes = nodes_reachable(nodes);
	if (nodes != 0)
		take_in_rounds(snapshots, nodes, buckets_all(), purpose);
}

void
snapshots_offer(Snapshots *snapshots, NodeSet nodes, const BucketSet *reads)
{
	Assert(nodes != 0);
	if (node_set_size(nodes) == 1)
		snapshots_take_alone(snapshots, node_set_next(nodes, -1), reads);
	else if (contended)
		take_in_rounds(snapshots, nodes, *reads, CUT_FOR_STATEMENT);
	else
		start_first_round(snapshots, nodes, REQUEST_CUT_OFFER, *reads, CUT_FOR_STATEMENT);
	snapshots->nodes = nodes;
	snapshots->offered = true;
}

bool
snapshots_confirm(Snapshots *snapshots)
{
	NodeSet nodes = snapshots->nodes;

	if (snapshots->replies == NULL)
		return true;
	snapshots->nodes = 0;
	if (finish_round(snapshots, nodes) == ROUND_EXACT)
	{
		end_round(snapshots);
		snapshots->nodes = nodes;
		return true;
	}
	take_in_rounds(snapshots, nodes, snapshots->local.reads, CUT_FOR_STATEMENT);
	snapshots->offered = true;
	return false;
}

void
snapshots_adopt(Snapshots *snapshots, NodeSet nodes, uint64 id)
{
	snapshots->local.snapshot = snapshot_keep(node_snapshot_lend(id, 0), InvalidCommandId);
	set_id(snapshots, id);
	snapshots->nodes = nodes;
}

void
snapshots_export(StringInfo out, const Snapshots *snapshots)
{
	StringInfo body = makeStringInfo();
	StringInfo parts[MAX_NODES];
	int self = cluster_get()->self;

	pq_sendint64(body, snapshots->id);
	fan_out(snapshots->nodes & ~NODE_SET(self), REQUEST_CUT_EXPORT, EFFECT_READS, body, parts);
	parts[self] = makeStringInfo();
	node_snapshot_export(parts[self], snapshots->local.snapshot);

	pq_sendint64(out, snapshots->nodes);
	foreach_node_id (node, snapshots->nodes)
	{
		pq_sendint32(out, parts[node]->len);
		pq_sendbytes(out, parts[node]->data, parts[node]->len);
	}
}

void
snapshots_import(StringInfo in, Snapshots *snapshots)
{
	NodeSet nodes = pq_getmsgint64(in);
	StringInfo bodies[MAX_NODES];
	int self = cluster_get()->self;

	set_id(snapshots, node_unique_id(next_id++));
	foreach_node_id (node, nodes)
	{
		int length = pq_getmsgint(in, 4);

		bodies[node] = makeStringInfo();
		if (node != self)
			pq_sendint64(bodies[node], snapshots->id);
		pq_sendbytes(bodies[node], pq_getmsgbytes(in, length), length);
		if (node == self)
			snapshots->local.snapshot =
				snapshot_keep(node_snapshot_import(bodies[node]), InvalidCommandId);
	}
	fan_out_each(nodes & ~NODE_SET(self), REQUEST_CUT_IMPORT, EFFECT_READS, bodies, NULL);
	snapshots->nodes = nodes;
}

void
snapshots_reset(void)
{
	named = NIL;
}
