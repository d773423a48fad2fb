/*
 * snapshots.c
 *	  The snapshots behind a cut: taken on several nodes, and made to agree.
 *
 * The snapshots are taken at slightly different moments, so a two-phase commit may show in some and
 * not in others.  That is rare, so they are first taken with no precaution, and checked.  If they
 * disagree, they are taken again behind closed gates (commit/gate.c).
 *
 * The check needs no list of transactions.  For each peer, a node keeps a *digest*: a random start
 * plus the random ids of all transactions that it has committed together with that peer.  If the
 * snapshots of two nodes show the same ones, their digests for each other differ only by the two
 * starts.  That difference is the *baseline*.  It is unknown at first and after a restart, and
 * establish_agreement() then learns it in a slower way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/internal.h"

static uint64 next_id = FIRST_CUT_ID;

/* The Snapshots that have an id on other nodes, in TopTransactionContext. */
static List *named;

/* Agreement */

/*
 * Compares each pair's difference with its baseline, or sets that.  "digests" has an element for
 * each of the nodes, in their order.
 */
static bool
visit_pairs(NodeSet nodes, const CommitDigest *digests, bool set)
{
	DatabaseState *state = shared_lock(set ? LW_EXCLUSIVE : LW_SHARED);
	const CommitDigest *of_a = digests;
	bool agree = true;

	foreach_node_id (a, nodes)
	{
		const CommitDigest *of_b = of_a;

		for (int b = node_set_next(nodes, a); b >= 0; b = node_set_next(nodes, b))
		{
			uint64 difference = of_a->peers[b] - (++of_b)->peers[a];

			if (set)
				state->baseline[a][b] = difference;
			agree &= state->baseline[a][b] == difference;
		}
		of_a++;
	}
	shared_unlock();
	return agree;
}

/* Whether no node has committed anything since its snapshot.  Lists their unfinished branches. */
static bool
nothing_committed_since(NodeSet nodes, const CommitDigest *digests, List **unfinished)
{
	StringInfo replies[MAX_NODES];
	bool unchanged = true;

	*unfinished = NIL;
	fan_out(nodes, REQUEST_CUT_CHECK, EFFECT_READS, NULL, replies);
	foreach_node_id (node, nodes)
	{
		StringInfo reply = replies[node];

		unchanged &= pq_getmsgint64(reply) == (digests++)->commits;
		while (reply->cursor < reply->len)
		{
			GlobalXact *global = palloc(sizeof(GlobalXact));

			*global = global_xact_read(reply);
			*unfinished = lappend(*unfinished, global);
		}
	}
	return unchanged;
}

static bool
any_half_committed(NodeSet nodes, List *unfinished)
{
	Outcome *outcomes = outcomes_ask(nodes, unfinished);

	for (int i = 0; i < list_length(unfinished); i++)
	{
		NodeSet involved = nodes & ((GlobalXact *) list_nth(unfinished, i))->nodes;

		if ((involved & ~outcomes[i].answered) != 0 ||
			(outcomes[i].committed != 0 && outcomes[i].committed != involved))
			return true;
	}
	return false;
}

/*
 * Asks the nodes whether the snapshots agree, and if so makes their digests the baseline.  Fails
 * while the nodes commit.
 *
 * Every snapshot was taken before any node is asked.  So if no node has committed anything since
 * its own, they all show the state of one instant.  A transaction that is committed on just some of
 * the nodes at that instant is prepared on the others, and is among their unfinished branches.  The
 * counts are checked again after asking about those, since a branch that committed in between would
 * look whole, although a snapshot lacks it.
 */
static bool
establish_agreement(NodeSet nodes, const CommitDigest *digests)
{
	List *unfinished;

	if (!nothing_committed_since(nodes, digests, &unfinished))
		return false;
	if (unfinished != NIL && (any_half_committed(nodes, unfinished) ||
							  !nothing_committed_since(nodes, digests, &unfinished)))
		return false;
	return visit_pairs(nodes, digests, true);
}

/* Taking them */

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
	if (snapshots->digests == NULL)
		return;
	for (int i = 0; i < MAX_NODES; i++)
		if (snapshots->replies[i] != NULL)
			request_discard(snapshots->replies[i]);
	pfree(snapshots->replies);
	pfree(snapshots->digests);
	snapshots->digests = NULL;
}

void
snapshots_clear(Snapshots *snapshots)
{
	end_round(snapshots);
	if (snapshots->local != NULL)
		snapshot_release(snapshots->local);
	named = list_delete_ptr(named, snapshots);
	*snapshots = (Snapshots){0};
}

static CommitDigest *
digest_of(Snapshots *snapshots, NodeSet nodes, int node)
{
	return &snapshots->digests[node_set_size(nodes & (NODE_SET(node) - 1))];
}

static StringInfo
take_body(uint64 id, NodeSet nodes)
{
	StringInfo body = makeStringInfo();
	ListCell *cell;

	pq_sendint64(body, id);
	pq_sendint64(body, nodes);
	foreach (cell, named)
	{
		const Snapshots *kept = lfirst(cell);

		if (kept->nodes != 0)
			pq_sendint64(body, kept->id);
	}
	return body;
}

/* Queues the requests, and takes this node's snapshot as close to them as it can. */
static void
start_round(Snapshots *snapshots, NodeSet nodes, RequestKind kind)
{
	int self = cluster_get()->self;
	StringInfo body;

	snapshots_clear(snapshots);
	set_id(snapshots, node_unique_id(next_id++));
	snapshots->replies = MemoryContextAllocZero(TopTransactionContext, MAX_NODES * sizeof(void *));
	snapshots->digests =
		MemoryContextAlloc(TopTransactionContext, node_set_size(nodes) * sizeof(CommitDigest));

	body = take_body(snapshots->id, nodes);
	foreach_node_id (node, nodes & ~NODE_SET(self))
		snapshots->replies[node] = request_send(node, kind, EFFECT_READS, body);
	if (node_set_has(nodes, self))
		snapshots->local = snapshot_keep(
			node_snapshot_take(snapshots->id, digest_of(snapshots, nodes, self)), InvalidCommandId);
}

static bool
round_agrees(Snapshots *snapshots, NodeSet nodes)
{
	Assert(snapshots->digests != NULL);
	foreach_node_id (node, nodes)
	{
		Request *request = snapshots->replies[node];

		snapshots->replies[node] = NULL;
		if (request != NULL)
			digest_read(request_wait(request), digest_of(snapshots, nodes, node), nodes);
	}
	return node_set_size(nodes) < 2 || visit_pairs(nodes, snapshots->digests, false);
}

/* It takes more than one attempt only while a node is failing or recovering. */
static void
retake_behind_gates(Snapshots *snapshots, NodeSet nodes)
{
	Moment deadline = 0;

	for (;;)
	{
		/* A transaction on these nodes may have its coordinator on any other. */
		NodeSet gates = nodes_reachable(cluster_get()->nodes);
		bool agreed;

		gates_close(gates);
		start_round(snapshots, nodes, REQUEST_CUT_TAKE);
		agreed = round_agrees(snapshots, nodes) || establish_agreement(nodes, snapshots->digests);
		gates_open(gates);
		if (agreed)
			return;

		if (deadline == 0)
			deadline = after_milliseconds(2 * (int64) node_timeout);
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not take a snapshot that the nodes agree on"),
					errdetail("A transaction has committed on some of its nodes only."),
					errhint("See colocate.in_doubt on each node."));
		pause_for(20);
	}
}

/*
 * Returns false if they were retaken.  "nodes" is empty meanwhile, so that after an error which a
 * subtransaction catches, unchecked snapshots do not count as taken.
 */
static bool
finish_taking(Snapshots *snapshots, NodeSet nodes)
{
	bool agreed;

	snapshots->nodes = 0;
	agreed = round_agrees(snapshots, nodes);
	if (!agreed)
		retake_behind_gates(snapshots, nodes);
	end_round(snapshots);
	snapshots->nodes = nodes;
	return agreed;
}

void
snapshots_take_alone(Snapshots *snapshots, int node, uint64 id)
{
	snapshots_clear(snapshots);
	snapshots->id = id;
	if (node == cluster_get()->self)
		snapshots->local = snapshot_keep(node_snapshot_take(id, NULL), InvalidCommandId);
	snapshots->nodes = NODE_SET(node);
}

void
snapshots_take(Snapshots *snapshots, NodeSet nodes)
{
	/*
	 * The pin comes first.  Otherwise a move could finish between the snapshots and the first
	 * lookup of placement, and send the statement to a replica whose rows its snapshot does not
	 * show.
	 */
	epoch_pin();
	nodes = nodes_reachable(nodes);
	if (nodes == NODE_SET(cluster_get()->self))
		snapshots_take_alone(snapshots, cluster_get()->self, CUT_ID_FRESH);
	else if (nodes != 0)
	{
		start_round(snapshots, nodes, REQUEST_CUT_TAKE);
		finish_taking(snapshots, nodes);
	}
}

void
snapshots_offer(Snapshots *snapshots, NodeSet nodes)
{
	Assert(nodes != 0);
	if (node_set_size(nodes) == 1)
		snapshots_take_alone(snapshots, node_set_next(nodes, -1), CUT_ID_FRESH);
	else
		start_round(snapshots, nodes, REQUEST_CUT_OFFER);
	snapshots->nodes = nodes;
	snapshots->offered = true;
}

bool
snapshots_confirm(Snapshots *snapshots)
{
	if (snapshots->digests == NULL || finish_taking(snapshots, snapshots->nodes))
		return true;
	snapshots->offered = true;
	return false;
}

void
snapshots_adopt(Snapshots *snapshots, NodeSet nodes, uint64 id)
{
	snapshots->local = snapshot_keep(node_snapshot_lend(id, 0), InvalidCommandId);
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
	node_snapshot_export(parts[self], snapshots->local);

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
			snapshots->local = snapshot_keep(node_snapshot_import(bodies[node]), InvalidCommandId);
	}
	fan_out_each(nodes & ~NODE_SET(self), REQUEST_CUT_IMPORT, EFFECT_READS, bodies, NULL);
	snapshots->nodes = nodes;
}

void
snapshots_reset(void)
{
	named = NIL;
}
