/*
 * branch.h
 *	  The table of this node's parts in two-phase commits.
 */
#ifndef COLOCATE_BRANCH_H
#define COLOCATE_BRANCH_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "transaction/daemon/shared.h"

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

#endif
