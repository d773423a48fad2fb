/*
 * commit.h
 *	  Commit and rollback across nodes, and recovery after a crash.
 *
 * commit.c is the coordinator's side of a commit, and participant.c that of a link backend.  In a
 * two-phase commit each node's part is a *branch* (branch.c), which leaves a *commit record* if it
 * commits (commit_record.c).  A branch that has lost its backend is an *orphan*.  The worker
 * settles it (recovery.c) by asking the other nodes (outcome.c).
 *
 * A failover goes on without the lost node, and *writes it off*.  From then on that node is not
 * *heeded*: its word about earlier transactions does not count.  So a commit that only such nodes
 * know of is undone.  A branch that has committed is therefore *exposed* at first, and nobody may
 * use it (exposure.c).  It becomes *final*, and gets its time, when all its nodes have committed,
 * or when enough others have a *note* of it (finality.c).
 *
 * A SERIALIZABLE transaction commits only if each of its nodes *votes* for that (vote.c).
 *
 * docs/protocols.md has the argument for the whole.
 */
#ifndef COLOCATE_COMMIT_H
#define COLOCATE_COMMIT_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "storage/lock.h"
#include "utils/snapshot.h"

#include "base/catalog/catalog.h"
#include "base/util/node_set.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"

/* --- commit.c: Ends the session's transaction and savepoints on every node that it used. */

typedef enum CommitOutcome
{
	COMMIT_DONE, /* it is final, and visible on every node that serves */
	COMMIT_UNDONE,
	COMMIT_UNCONFIRMED /* it has committed here, but the client is told that nobody knows */
} CommitOutcome;

/* Says that the transaction changes nothing but members, replicas and targets. */
extern void commit_declare_placement(void);

/* And that it gives a fenced node a new term. */
extern void commit_declare_return(int node);

/* Says that this backend will tell listeners of the commit. */
extern void commit_declare_notifications(void);

/* --- branch.c: The table of this node's parts in two-phase commits. */

extern void global_xact_write(StringInfo out, const GlobalXact *global);
extern GlobalXact global_xact_read(StringInfo in);

/* The name of its prepared transaction in this database. */
extern char *global_xact_gid(const GlobalXact *global);

/* After a restart, enters the prepared ones among the branches.  It runs a query if it does. */
extern void branches_load(void);

/* Copies of this database's branches. */
extern List *branches_list(void);

/* --- commit_record.c
 * The rows of colocate.commit_record and colocate.commit_note.
 *
 * Each branch inserts a *record*, so that exists on a node exactly if the
 * transaction has committed there.  A *note* says that it has committed on some
 * other node.  See finality.c.
 */

typedef enum RecordKind
{
	COMMIT_RECORD,
	COMMIT_NOTE
} RecordKind;

typedef struct CommitRecord
{
	uint64 id;

	/* Those that may ask for it.  A record has this node among them if it is exposed here. */
	NodeSet nodes;
	ItemPointerData tid;
} CommitRecord;

/* The CommitRecords that are committed now, at any isolation level. */
extern List *commit_records_list(RecordKind kind);
extern bool commit_records_have(List *records, uint64 id);

/*
 * Whoever inserts notes takes this in RowExclusiveLock mode, and whoever relies on
 * a note's absence in ShareLock mode.  It is not the table's own lock, which a
 * prepared transaction may hold.
 */
extern void commit_notes_lock(LOCKMODE mode);

/* --- exposure.c
 * Keeps everyone from using a commit that is visible here but not final, or from missing one that
 * may be final elsewhere.  Both kinds of branch are *obstacles* to a snapshot.
 */

/* What a snapshot is to read. */
extern BucketSet buckets_all(void);
extern bool buckets_are_empty(const BucketSet *buckets);
extern void buckets_add(BucketSet *buckets, const BucketSet *more);
extern void buckets_add_definitions(BucketSet *buckets);
extern void buckets_add_ordinary(BucketSet *buckets, Oid relid);
extern void buckets_add_all_ordinary(BucketSet *buckets);
extern void buckets_add_leaf(BucketSet *buckets, int table, int partition);

/* A new snapshot, which the next call overwrites.  It is "clear" if it has met no obstacle. */
extern Snapshot exposure_snapshot(const BucketSet *reads, bool *clear);

/*
 * Waits for the obstacles that there are now.  With buckets_all(), it passes over one that has
 * lasted too long, and the transaction is then refused what this wrote.
 */
extern void exposure_await_obstacles(const BucketSet *reads);

/* Appends a TimedCommit for each exposed branch, with a time after all others. */
extern void exposure_list(StringInfo commits);

/* Whether any branch that wrote ordinary tables may be an obstacle to this statement's snapshots.
 */
extern bool ordinary_tables_were_in_commit(void);

/* What the transaction has passed over, and how often this backend has done that. */
extern BucketSet passed_over;
extern uint64 passings_over;

/* Raises an error for those buckets. */
extern void exposure_check_passed_over(const BucketSet *buckets);

/* All that a scan needs whose snapshot is a cut's, and is "incomplete" if that has passed over any.
 */
extern void exposure_admit_scan(int table, int partition, bool incomplete);

/* Before a cut that may leave out this node. */
extern void exposure_await_definitions(void);

/*
 * Waits until what a snapshot taken before now shows of a leaf is final.  With
 * "locks", the transaction may go on to see later versions of rows there, and
 * exposure_await_locked() waits for those.
 */
extern void exposure_await_leaf(int table, int partition, bool locks);
extern void exposure_add_locked(const BucketSet *buckets);
extern void exposure_await_locked(void);

/* The same for the placement that the transaction has looked up. */
extern void exposure_await_placement(void);

/* Before reading on another node, or for one: waits for the commits from before a restart. */
extern void exposure_await_records(void);

extern void exposure_add_write(int table, int partition);

/* --- finality.c: Makes a commit final although one of its writers is missing. */

/* A prepared branch counts as unseen for this long after it was known to have too few notes. */
#define UNSEEN_MS 1000

/* It is final this long after it has had enough. */
#define NOTICE_MS 2000

/* So it is still unseen this long after a snapshot has left it out, whatever the clocks' rates. */
#define STILL_UNSEEN_MS 600

/* --- gate.c
 * Holds back the commits that a node coordinates, so that a restore point finds none half done.
 */

/* Waits until no committer is inside.  If a gate is lost while closed, the transaction fails. */
extern void gates_close(NodeSet nodes);
extern void gates_open(NodeSet nodes);

extern bool is_gate_lock(const LOCKTAG *tag);

/* --- vote.c: Finds the dangerous structures of SERIALIZABLE that span nodes. */

/* Says that the transaction's predicate locks here have been in force since before its snapshot. */
extern void vote_note_snapshot(void);

/* --- outcome.c: Asks nodes what has become of two-phase commits there. */

/* A node that has answered, and is neither committed nor running, has no trace of it. */
typedef struct Outcome
{
	NodeSet unheeded; /* by this node when it asked */
	NodeSet answered;
	NodeSet informed; /* have recorded every fence that this node has */
	NodeSet committed;
	NodeSet noted; /* and are not fenced */
	NodeSet running;
	NodeSet given_up; /* will never commit it on the word of a node that this one does not heed */
	bool written_off; /* the others do not heed this node about it */
	bool attended;	  /* the backend that began it still waits for its completion */
} Outcome;

/* An Outcome for each GlobalXact, from those of the nodes that can be reached. */
extern Outcome *outcomes_ask(NodeSet nodes, List *globals);

/* As an int8[]: the ids of the branches on the nodes that go with a sole copy on that one. */
extern char *unfinished_with_sole_copy(NodeSet nodes, int node);

/* --- recovery.c: Settles the prepared transactions that a crash or a lost link has left. */

/*
 * Whether a branch from before the last change of placement is prepared here, that
 * some unfenced node may have committed.  Nobody is taken back meanwhile: after one
 * more fence, nobody might be heeded who knows of that commit.
 */
extern bool has_unexamined_branch(void);

/* --- rollback.c: Stops and undoes work on other nodes. */

/*
 * Rolls back this transaction level and those inside it, on every link that
 * has it open.  Raises no error and waits for a bounded time: afterwards each
 * of those links is idle or closed.
 */
extern void links_roll_back(int level);

/*
 * Before a commit: frees the links that have only read of work that nobody waits for any more,
 * and of its errors, so that they can take other requests.
 */
extern void links_stop_reads(void);

#endif
