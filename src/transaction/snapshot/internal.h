/*
 * internal.h
 *	  What the files of snapshot/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SNAPSHOT_INTERNAL_H
#define COLOCATE_SNAPSHOT_INTERNAL_H

#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

/* --- agreement.c: Whether the snapshots of several nodes show the same transactions. */

/* "digests" has an element for each of the nodes, in their order. */

/* True if the digests alone show it. */
extern bool digests_agree(NodeSet nodes, const CommitDigest *digests);

/* Asks the nodes, and on success makes these digests the baseline.  Fails while they commit. */
extern bool prove_agreement(NodeSet nodes, const CommitDigest *digests);

/* --- snapshots.c: The snapshots behind a cut: taken on several nodes, and made to agree. */

/* Starts out zeroed.  The cuts of a REPEATABLE READ transaction share one. */
typedef struct Snapshots
{
	uint64 id;	   /* by which the nodes know them */
	NodeSet nodes; /* none unless they have been taken or offered */
	bool offered;
	bool spent; /* offered to one node, which has been sent its request */
	Snapshot local;

	/* Until the digests have been compared. */
	CommitDigest *digests;
	Request **replies;
} Snapshots;

/* Takes them on those of the nodes that can be reached. */
extern void snapshots_take(Snapshots *snapshots, NodeSet nodes);

/* For a cut on one node, which has nothing to agree with.  Another node takes it when used. */
extern void snapshots_take_alone(Snapshots *snapshots, int node, uint64 id);

/* Queues the requests for them.  Confirming returns false if they had to be taken again. */
extern void snapshots_offer(Snapshots *snapshots, NodeSet nodes);
extern bool snapshots_confirm(Snapshots *snapshots);

/* Shares those that the coordinator has taken under this id, on the nodes and so also here. */
extern void snapshots_adopt(Snapshots *snapshots, NodeSet nodes, uint64 id);

/* For another session on this node, while this transaction keeps them. */
extern void snapshots_export(StringInfo out, const Snapshots *snapshots);
extern void snapshots_import(StringInfo in, Snapshots *snapshots);

/* The other nodes drop theirs when they next take any. */
extern void snapshots_clear(Snapshots *snapshots);

extern void snapshots_reset(void);

#endif
