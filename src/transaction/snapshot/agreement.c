/*
 * agreement.c
 *	  Whether the snapshots of several nodes show the same transactions.
 *
 * Each of two nodes sums the ids of the transactions that it has committed
 * together with the other.  If both snapshots show the same ones, the sums
 * differ only by their random starts.  That difference, the baseline, is
 * learnt from snapshots that have been proved to agree in a slower way.
 */
#include "postgres.h"

#include "network/codec/codec.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/internal.h"

/* Compares each pair's difference with its baseline, or sets that. */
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

bool
digests_agree(NodeSet nodes, const CommitDigest *digests)
{
	return visit_pairs(nodes, digests, false);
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
 * If no node has committed anything from its snapshot until now, the snapshots
 * show the state of one instant.  A transaction that is committed on just some
 * of the nodes at that instant is prepared on the others, and still is.
 */
bool
prove_agreement(NodeSet nodes, const CommitDigest *digests)
{
	List *unfinished;

	if (!nothing_committed_since(nodes, digests, &unfinished))
		return false;
	if (unfinished != NIL && (any_half_committed(nodes, unfinished) ||
							  !nothing_committed_since(nodes, digests, &unfinished)))
		return false;
	return visit_pairs(nodes, digests, true);
}
