/*
 * branch.h
 *	  The table of this node's parts in two-phase commits.
 */
#ifndef COLOCATE_BRANCH_H
#define COLOCATE_BRANCH_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "transaction/shared.h"

#define GID_PREFIX "colocate:"

/*
 * A coordinator that cannot tell a node to commit keeps its client waiting
 * this long after the decision.  For as long after it last knew a branch to be
 * undecided, the node can thus serve reads without missing anything.
 */
#define ACKNOWLEDGE_DELAY_MS 1000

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

/* Makes the current transaction a branch that this backend owns, and inserts its record. */
extern void branch_begin(const GlobalXact *global, const Origin *origin, bool coordinating);

/* Commits or rolls back a prepared branch, in the current transaction, and forgets it. */
extern void branch_finish_prepared(const GlobalXact *global, bool commit);

/* Called when its transaction has ended.  Raises no error. */
extern void branch_forget(uint64 id, bool committed);

extern void branch_set_doubt(uint64 id, Doubt doubt, Moment unacknowledged_until);
extern void branch_note_committed(uint64 id);

/* Ends the backend that owns it, which makes it an orphan. */
extern void branch_evict_owner(uint64 id);

/* Copies of this database's branches. */
extern List *branches_list(void);

/* Whether some branch may be an acknowledged commit that reads would miss. */
extern bool branches_block_reads(void);

/* Waits until no branch can be an acknowledged commit that reads would miss. */
extern void branches_await_settled(void);

/* A new snapshot, which the next call overwrites, and optionally its digest. */
extern Snapshot branches_snapshot(CommitDigest *digest);

#endif
