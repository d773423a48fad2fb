/*
 * commit.h
 *	  Commit and rollback across nodes, and recovery after a crash.
 */
#ifndef COLOCATE_COMMIT_H
#define COLOCATE_COMMIT_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "storage/lock.h"
#include "storage/lockdefs.h"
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

/* Says that it changes nothing but members, replicas and targets. */
extern void commit_declare_placement(void);

/* And that it gives a fenced node a new term. */
extern void commit_declare_return(int node);

/* Says that this backend will tell listeners of the commit. */
extern void commit_declare_notifications(void);

/* The steps of a commit, which xact.c puts in order. */
extern void commit_check_lease(void);
extern void commit_force_flush(void);

/* Prepares the other nodes, or commits on the only one that wrote. */
extern void commit_prepare_nodes(void);

/* For PREPARE TRANSACTION, which cannot span nodes. */
extern void commit_check_prepare(void);

/* After the local commit.  These raise no error. */
extern void commit_advance_progress(void);
extern CommitOutcome commit_finish_nodes(void);

/* Before and after a subtransaction commits.  The first raises the errors of its posts. */
extern void commit_finish_level(int nest_level);
extern void commit_release_level(int nest_level);

/* Level 1 is the whole transaction. */
extern void commit_roll_back_nodes(int nest_level);
extern void commit_reset(void);

/* --- branch.c: The table of this node's parts in two-phase commits. */

#define GID_PREFIX "colocate:"

/* Needs the lock. */
#define foreach_branch(branch)                                                                     \
	for (Branch *branch = shared->branches; branch < shared->branches + shared->nbranches; branch++)

/* The commits that a snapshot shows.  See DatabaseState. */
typedef struct CommitDigest
{
	uint64 commits;
	uint64 peers[MAX_NODES];
} CommitDigest;

extern void global_xact_write(StringInfo out, const GlobalXact *global);
extern GlobalXact global_xact_read(StringInfo in);

/* The name of its prepared transaction in this database. */
extern char *global_xact_gid(const GlobalXact *global);

/*
 * Makes the current transaction a branch that this backend owns, and inserts its
 * record.  Returns the end of that record in the WAL.
 */
extern XLogRecPtr branch_begin(const GlobalXact *global, const Origin *origin, bool coordinating);

/* Precedes a commit that a fence could undo, and holds back those who would use it. */
extern void branch_expose(uint64 id);

/* Lets them go on. */
extern void branch_make_final(uint64 id);

/* Commits or rolls back a prepared branch, and forgets it unless it is exposed. */
extern void branch_finish_prepared(const GlobalXact *global, bool commit, bool expose);

/* Called when its transaction has ended.  Raises no error. */
extern void branch_forget(uint64 id, bool committed);

/*
 * Leaves a branch that has committed to the worker, and waits until that has
 * found that it may be acknowledged.  Returns false at the deadline, on a cancel,
 * and if this node is fenced.  Raises no error.
 */
extern bool branch_await_completion(const GlobalXact *global, Moment deadline);

/* Stores the fields that recovery has changed in its copy. */
extern void branch_note_doubt(const Branch *copy);
extern void branch_note_committed(uint64 id, int teller);

/* Ends the backend that owns it, which makes it an orphan. */
extern void branch_evict_owner(uint64 id);

/* Copies of this database's branches. */
extern List *branches_list(void);

/* A new snapshot, which the next call overwrites, and optionally its digest. */
extern Snapshot branches_snapshot(CommitDigest *digest);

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

	/* Those that may ask for it.  A record has this node among them if a fence could undo it. */
	NodeSet nodes;
	ItemPointerData tid;
} CommitRecord;

/* Whether fences can bring other nodes to roll back what this one has committed. */
extern bool can_be_undone(const GlobalXact *global);

extern void commit_record_insert(const GlobalXact *global);
extern void commit_note_insert(const CommitRecord *note);

/* The CommitRecords that are committed now, at any isolation level. */
extern List *commit_records_list(RecordKind kind);
extern bool commit_records_have(List *records, uint64 id);

extern void commit_records_delete(RecordKind kind, List *records);

/*
 * Whoever inserts notes takes this in RowExclusiveLock mode, and whoever relies on
 * a note's absence in ShareLock mode.  It is not the table's own lock, which a
 * prepared transaction may hold.
 */
extern void commit_notes_lock(LOCKMODE mode);
extern void commit_notes_unlock(LOCKMODE mode);

/* --- exposure.c
 * Keeps everyone from using a commit that is visible here, but that a fence could still undo.
 */

/*
 * Waits until what a snapshot taken before now shows of a leaf is final.  With
 * "locks", the transaction may go on to see later versions of rows there, and
 * exposure_await_locked() waits for those.
 */
extern void exposure_await_leaf(int table, int partition, bool locks);
extern void exposure_await_locked(void);

/* The same for the placement that the transaction has looked up. */
extern void exposure_await_placement(void);

/* Whether it would have to wait. */
extern bool placement_is_exposed(void);

extern void exposure_note_write(int table, int partition);
extern bool wrote_leaves(void);

/* For a branch: what this transaction has written, and what any other may have. */
extern SlotSet slots_written(bool placement);
extern SlotSet slots_of_unknown_writes(bool placement);

/* Needs the lock in exclusive mode. */
extern void slots_count_exposed(const SlotSet *slots, int change);

extern void exposure_reset(void);

/* --- gate.c
 * Holds back the commits that a node coordinates, so that a reader finds none half done.
 *
 * The gate only makes sure that a cut succeeds soon.  Its correctness is
 * checked by other means, so a gate may be opened at any time, unless it is held.
 */

extern void gate_init(void);

/* A committer is inside from before the decision until every node has committed. */
extern void gate_pass(void);
extern void gate_leave(void);

/* Waits until no committer is inside on any of these nodes. */
extern void gates_close(NodeSet nodes);
extern void gates_open(NodeSet nodes);

/* Closes them for certain: until they are opened, or else the transaction fails. */
extern void gates_hold(NodeSet nodes);

extern bool is_gate_lock(const LOCKTAG *tag);

/* --- origin.c: For which session each backend of this node works. */

/* A backend that has not used or served a link is its own origin, with a start of zero. */
extern Origin origin_of(int pid);

/* Lists this coordinator's transaction, until it ends, among the xids of the second function. */
extern void origin_publish_committing(void);
extern List *committing_transactions(void);

/* Shows the other backends for which session this one works. */
extern void origin_publish(const Origin *origin);
extern void origin_withdraw(void);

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

extern void outcome_init(void);

/* Those of a transaction's nodes whose word about it does not count any more, and never will. */
extern NodeSet unheeded_nodes(const GlobalXact *global);

/* Rises with every fence that this node records, after which it heeds fewer notes. */
extern int64 recorded_fences(const Cluster *cluster);

/* An Outcome for each GlobalXact, from those of the nodes that can be reached. */
extern Outcome *outcomes_ask(NodeSet nodes, List *globals);

/*
 * Appends the ids of the branches that the nodes have, and returns the nodes that
 * have not said, as fenced ones never do.
 */
extern NodeSet unfinished_ask(NodeSet nodes, StringInfo ids);
extern bool is_unfinished(StringInfo ids, uint64 id);

/* --- recovery.c: Settles the prepared transactions that a crash or a lost link has left. */

extern void recovery_init(void);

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
