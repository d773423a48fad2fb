/*
 * internal.h
 *	  What the files of snapshot/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SNAPSHOT_INTERNAL_H
#define COLOCATE_SNAPSHOT_INTERNAL_H

#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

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

/* --- cut.c */

/* A commit needs the snapshots released.  An abort releases them by itself. */
extern void cuts_release(void);
extern void cuts_reset(void);

/* For hooks.c. */
extern void cut_before_start(QueryDesc *query);
extern void cut_after_end(QueryDesc *query);

/* --- node_snapshot.c */

/* In place of a cut's id, for cuts on one node, which keep nothing there. */
#define CUT_ID_FRESH 0
#define CUT_ID_SERIALIZABLE 1
#define FIRST_CUT_ID 2

extern void node_snapshot_init(void);

/* A new snapshot of this node.  "digest" may be NULL. */
extern Snapshot node_snapshot_take(uint64 id, CommitDigest *digest);

/* The snapshot of a cut on this link, until the end of the request. */
extern Snapshot node_snapshot_lend(uint64 id, CommandId command);

/* The same for a snapshot that the caller keeps. */
extern Snapshot snapshot_lend(Snapshot snapshot, CommandId command);

/* Gives a snapshot to another backend of this node, while this transaction keeps it. */
extern void node_snapshot_export(StringInfo out, Snapshot snapshot);
extern Snapshot node_snapshot_import(StringInfo in);

/* The reply to REQUEST_CUT_TAKE or REQUEST_CUT_OFFER. */
extern void digest_read(StringInfo in, CommitDigest *digest, NodeSet nodes);

/* Releases those that are kept or lent, as a commit needs. */
extern void node_snapshots_release(void);
extern void node_snapshots_reset(void);

/* Releases those that were only for the request that has been served. */
extern void node_snapshots_end_request(void);

/* --- serializable.c */

/* Calls serializable_use_node() for this node, if the plan has one of its ordinary tables. */
extern void serializable_use_plan(const PlannedStmt *plan);

/* The node that the transaction has used, or -1. */
extern int serializable_node(void);

extern void serializable_reset(void);

#endif
