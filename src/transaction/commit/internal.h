/*
 * internal.h
 *	  What the files of commit/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_COMMIT_INTERNAL_H
#define COLOCATE_COMMIT_INTERNAL_H

#include "access/xlogdefs.h"
#include "nodes/parsenodes.h"

#include "base/util/utility_call.h"
#include "transaction/commit/commit.h"

/* --- finality.c: Makes a commit final although one of its writers is missing. */

extern void finality_init(void);

/* --- participant.c: Ends a link backend's transaction as its coordinator says. */

extern void participant_init(void);

/* For hooks.c. */
extern void participant_reserve_gids(const Query *query);
extern void commit_prepared_utility(UtilityCall *call);

/* --- commit.c */

/* The steps of a commit, which xact.c puts in order. */
extern void commit_check_lease(void);
extern void commit_force_flush(void);

/* Prepares the other nodes, or commits on the only one that wrote. */
extern void commit_prepare_nodes(void);

/* Announces the local commit to the timeline.  Raises no error. */
extern void commit_announce(void);

/* The same before a transaction is prepared, which may raise one. */
extern void commit_announce_prepare(void);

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

/* --- branch.c */

#define GID_PREFIX "colocate:"

/* Needs shared->lock. */
#define foreach_branch(branch)                                                                     \
	for (Branch *branch = shared->branches; branch < shared->branches + shared->nbranches; branch++)

/*
 * Makes the current transaction a branch that this backend owns, and inserts its
 * record.  Fills in "ordinary", and returns the end of that record in the WAL.
 */
extern XLogRecPtr branch_begin(GlobalXact *global, const Origin *origin, bool coordinating);

/* Precedes its commit, and holds back those who would use that. */
extern void branch_expose(uint64 id);

/* Ends the exposure, but keeps the branch for an owner that still awaits its completion. */
extern void branch_make_final(uint64 id);

/* Commits or rolls back a prepared branch, and forgets it unless it is then exposed. */
extern void branch_finish_prepared(const GlobalXact *global, bool commit);

/* For a transaction that all its nodes have committed, the last at this time.  Raises no error. */
extern void branch_complete(uint64 id, CommitTime time);

/* For one that has ended in any other way.  Raises no error. */
extern void branch_forget(uint64 id, bool committed);

/*
 * Leaves a branch that has committed to the worker, and waits until that has
 * found that it may be acknowledged.  Returns false at the deadline, on a cancel,
 * and if this node is fenced.  Raises no error.
 */
extern bool branch_await_completion(const GlobalXact *global, Moment deadline);

/* Stores the fields that recovery has changed in its copy. */
extern void branch_store_doubt(const Branch *copy);

/* Remembers that a node has said, unasked, that it has committed. */
extern void branch_store_teller(uint64 id, int teller);

/* Ends the backend that owns it, which makes it an orphan. */
extern void branch_evict_owner(uint64 id);

/* --- commit_record.c */

extern void commit_record_insert(const GlobalXact *global, bool exposed);
extern void commit_note_insert(const CommitRecord *note);

extern void commit_records_delete(RecordKind kind, List *records);

extern void commit_notes_unlock(LOCKMODE mode);

/* --- exposure.c */

/* Whether exposure_await_placement() would have to wait. */
extern bool placement_is_exposed(void);

extern bool opened_leaves(void);
extern bool wrote_leaves(void);

/* For a branch: what this transaction has written, and what any other may have. */
extern BucketSet buckets_written(bool placement);
extern BucketSet buckets_of_unknown_writes(bool placement, uint64 ordinary);

/* The part of a set that is for ordinary tables, and the kinds of rows that it stands for. */
extern uint64 buckets_ordinary(const BucketSet *buckets);
extern RowKinds buckets_rows(const BucketSet *buckets);

extern void buckets_count_branch(const BucketSet *buckets, int change);
extern void buckets_count_exposed(const BucketSet *buckets, int change);

/* Waits until the SERIALIZABLE branches that have committed here are final. */
extern void exposure_await_serializable(void);

extern void exposure_reset(void);

/* --- gate.c */

extern void gate_init(void);

/* A committer is inside from before the decision until every node has committed. */
extern void gate_pass(void);
extern void gate_leave(void);

/* --- vote.c */

extern void vote_init(void);

/* Whether the transaction is SERIALIZABLE, and has read anything on this node. */
extern bool has_predicate_locks(void);

/* Says that it is a branch. */
extern void vote_declare_branch(const GlobalXact *global);

/* After its last read and write on this node.  Raises 40001 to vote against the commit. */
extern void vote_cast(void);

/* Whether that has found a conflict out.  If any branch has, all must confirm their votes. */
extern bool vote_was_overtaken(void);
extern void vote_confirm(void);

/* After the commit of the transaction, or of the one that this backend has prepared. */
extern void vote_after_commit(void);
extern void vote_reset(void);

/* --- outcome.c */

extern void outcome_init(void);

/* Those of a transaction's nodes whose word about it does not count any more, and never will. */
extern NodeSet unheeded_nodes(const GlobalXact *global);

/* Rises with every fence that this node records, after which it heeds fewer notes. */
extern int64 recorded_fences(const Cluster *cluster);

/*
 * Appends the ids of the branches that the nodes have, and returns the nodes that
 * have not said, as fenced ones never do.
 */
extern NodeSet unfinished_ask(NodeSet nodes, StringInfo ids);
extern bool is_unfinished(StringInfo ids, uint64 id);

/* --- recovery.c */

extern void recovery_init(void);

#endif
