/*
 * node_snapshot.h
 *	  A node's part in a cut.
 */
#ifndef COLOCATE_NODE_SNAPSHOT_H
#define COLOCATE_NODE_SNAPSHOT_H

#include "transaction/commit/branch.h"

/* In place of a cut's id, for cuts on one node, which keep nothing there. */
#define CUT_ID_FRESH 0
#define CUT_ID_SERIALIZABLE 1
#define FIRST_CUT_ID 2

extern void node_snapshot_init(void);

/* Snapshots here belong to the top transaction, and must be released before it commits. */
extern Snapshot snapshot_keep(Snapshot snapshot, CommandId command);
extern void snapshot_release(Snapshot snapshot);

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

#endif
