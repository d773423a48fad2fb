/*
 * internal.h
 *	  What the files of snapshot/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SNAPSHOT_INTERNAL_H
#define COLOCATE_SNAPSHOT_INTERNAL_H

#include "executor/executor.h"

#include "base/util/utility_call.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

/* --- timed_snapshot.c: A snapshot of this node that shows exactly the commits up to a time. */

typedef struct TimedSnapshot
{
	Snapshot snapshot; /* kept */
	uint64 position;   /* in the timeline, before the first step */
	uint64 passings;   /* likewise passings_over */
	BucketSet reads;   /* it may be wrong about anything else */
} TimedSnapshot;

/* The first step.  Returns whether that has given the snapshot for the time. */
extern bool timed_snapshot_begin(TimedSnapshot *timed, const BucketSet *reads, CommitTime time);

/*
 * The second, with a time that was read after exposure_await_obstacles() has followed the first.
 * Returns false if too much has committed in between.
 */
extern bool timed_snapshot_advance(TimedSnapshot *timed, CommitTime time);

/* A kept snapshot for a cut on this node alone. */
extern Snapshot snapshot_take_alone(const BucketSet *reads, CommandId command);

/* For the id of a top transaction that has committed. */
extern bool snapshot_shows(Snapshot snapshot, TransactionId xid);

/* Makes an unused snapshot show what a later one does, whose memory it then shares. */
extern void snapshot_overwrite(Snapshot target, const SnapshotData *source);

/* The same for the transaction's own, and then for any snapshot that may be an earlier copy. */
extern void transaction_snapshot_replace(Snapshot source);
extern void transaction_snapshot_update_copy(Snapshot snapshot);
extern void transaction_snapshot_reset(void);

/* What is known of a statement's snapshot.  PostgreSQL needs this field only in dirty ones. */
#define snapshot_marks(snapshot) ((snapshot)->speculativeToken)
#define MARK_SETTLED 0x01	  /* see local_reads.c */
#define MARK_DISTRIBUTED 0x02 /* it may be used for distributed tables */
#define MARK_SHARED 0x04	  /* by any number of queries */
#define MARK_RULES 0x08		  /* in turn, between which it is not registered */
#define MARK_INCOMPLETE 0x10
#define MARK_UNCUT 0x20	  /* it has been settled without a cut */
#define MARK_PARTIAL 0x40 /* it stands for one that is right about some buckets only */

/* The kind of the first statement that used it; see late_cut.c. */
#define MARK_KIND 0x000FFF00

/* A number by which a rule's statements know their snapshot, or a copy of it. */
#define MARK_NUMBER 0xFFF00000

#define LOWEST_BIT(mask) ((mask) & ~((mask) -1))

/* --- snapshots.c: The snapshots behind a cut: taken on several nodes, for one time. */

typedef enum CutPurpose
{
	CUT_FOR_STATEMENT,
	CUT_FOR_TRANSACTION, /* it replaces the snapshot of the transaction on each node */
	CUT_FOR_READ_ONLY	 /* the same, for one that PostgreSQL takes for SERIALIZABLE READ ONLY */
} CutPurpose;

/* Starts out zeroed.  Above READ COMMITTED, the cuts of a transaction share one. */
typedef struct Snapshots
{
	uint64 id;	   /* by which the nodes know them */
	NodeSet nodes; /* none unless they have been taken or offered */
	bool offered;
	bool spent; /* offered to one node, which has been sent its request */
	TimedSnapshot local;

	/* While they are being taken. */
	Request **replies;
	Moment began;
	bool exact_here;
} Snapshots;

/* Takes them on those of the nodes that can be reached. */
extern void snapshots_take(Snapshots *snapshots, NodeSet nodes, CutPurpose purpose);

/* For a cut on one node, which needs no time.  Another node takes it when used. */
extern void snapshots_take_alone(Snapshots *snapshots, int node, const BucketSet *reads);

/* Queues the requests for them.  Confirming returns false if they had to be taken again. */
extern void snapshots_offer(Snapshots *snapshots, NodeSet nodes, const BucketSet *reads);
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

/* Above READ COMMITTED, unless it has been taken or imported. */
extern void cut_take_for_transaction(void);

/*
 * At READ COMMITTED: makes an unused snapshot show what its cut does on this node.  With "reads",
 * no cut is taken, and it is right about those buckets only.
 */
extern void cut_replace_snapshot(Snapshot snapshot, const BucketSet *reads);

/* Unless it has one; see MARK_NUMBER. */
extern void snapshot_give_number(Snapshot snapshot);

/* Before a rule's statement starts: gives its snapshot the cut that it had for the last. */
extern void cut_resume(Snapshot snapshot);

/* The nodes to which cuts of this snapshot have been offered, and the time of the first offer. */
extern NodeSet cut_offers(Snapshot snapshot, CommitTime *time);

/* Drops the cuts that nothing can ask for again. */
extern void cuts_sweep(void);

/* For hooks.c. */
extern void cut_before_start(void);
extern void cut_after_end(QueryDesc *query);

/* --- late_cut.c */

extern void late_cut_init(void);

/* Before a statement starts at READ COMMITTED.  Marks its snapshot if its kind has needed one. */
extern void late_cut_foresee(Snapshot snapshot, const PlannedStmt *plan);

/* --- local_reads.c */

extern void local_reads_init(void);

/* For hooks.c. */
extern void local_reads_start(QueryDesc *query, int flags, ExecutorStart_hook_type next);
extern void local_reads_utility(UtilityCall *call);
extern bool local_reads_watch_function(Oid function);
extern void local_reads_before_function(Oid function);

/* --- node_snapshot.c */

/* In place of a cut's id, for a cut on one node, which keeps nothing there. */
#define CUT_ID_FRESH 0
#define FIRST_CUT_ID 1

extern void node_snapshot_init(void);

/* The two steps of a timed snapshot, and what its purpose adds to them. */
extern bool node_snapshot_begin(TimedSnapshot *timed, const BucketSet *reads, CommitTime time,
								CutPurpose purpose);
extern bool node_snapshot_advance(TimedSnapshot *timed, CommitTime time, CutPurpose purpose);

/* How long ago the worker last made a commit final here. */
extern int64 milliseconds_since_recovery(void);

/* The snapshot of a cut on this link, until the end of the request. */
extern Snapshot node_snapshot_lend(uint64 id, CommandId command);

/* The same for a new snapshot, and for one that the caller keeps. */
extern Snapshot node_snapshot_lend_fresh(const BucketSet *reads, CommandId command);
extern Snapshot snapshot_lend(Snapshot snapshot, CommandId command);

/* Gives a snapshot to another backend of this node, while this transaction keeps it. */
extern void node_snapshot_export(StringInfo out, Snapshot snapshot);
extern Snapshot node_snapshot_import(StringInfo in);

/* Releases those that are kept or lent, as a commit needs. */
extern void node_snapshots_release(void);
extern void node_snapshots_reset(void);

/* Releases those that were only for the request that has been served. */
extern void node_snapshots_end_request(void);

/* --- serializable.c */

extern void serializable_init(void);

/* Whether PostgreSQL takes the transaction for READ ONLY on this node. */
extern bool serializable_is_read_only(void);

extern void serializable_after_lock(void);

/* On each node, around the snapshot of the transaction's cut. */
extern void serializable_before_snapshot(bool read_only);
extern void serializable_after_snapshot(void);

/* For DEFERRABLE.  Waits to find that out, and if so spares the transaction all further checks. */
extern bool serializable_snapshot_is_safe(NodeSet nodes);

#endif
