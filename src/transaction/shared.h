/*
 * shared.h
 *	  What this server keeps in shared memory about transactions across nodes.
 */
#ifndef COLOCATE_SHARED_H
#define COLOCATE_SHARED_H

#include "storage/latch.h"
#include "storage/lwlock.h"

#include "remote/clock.h"
#include "remote/protocol.h"

#define MAX_DATABASES 64
#define MAX_AIDES 2

/* What a coordinator has written itself, which decides whether the others can do without it. */
typedef enum Stake
{
	STAKE_SOLE_COPY = 's', /* something that no other node has */
	STAKE_REPLICATED = 'r',
	STAKE_PLACEMENT = 'p' /* where replicas are, which a returning node takes from the others */
} Stake;

/* A transaction that commits in two phases, as all of its nodes know it. */
typedef struct GlobalXact
{
	uint64 id; /* random */
	int32 coordinator;
	NodeSet nodes; /* the coordinator among them */
	int64 term;	   /* the coordinator's */
	Stake stake;
} GlobalXact;

/* Why recovery has not settled a transaction. */
typedef enum Doubt
{
	DOUBT_UNEXAMINED,
	DOUBT_UNDECIDED,
	DOUBT_COORDINATOR_DOWN,
	DOUBT_SEVERAL_DOWN,
	DOUBT_DISOWNED /* the coordinator's word no longer counts */
} Doubt;

/* This node's part in one, from before it is prepared until after it has ended here. */
typedef struct Branch
{
	GlobalXact global;
	Oid database;
	TransactionId xid;
	bool coordinating;
	int owner; /* the backend that will end it; zero for an orphan */
	Origin origin;
	Moment unacknowledged_until; /* the client hears of no commit before then */
	Doubt doubt;
	bool committed_elsewhere; /* another node has said so unasked */
} Branch;

/* This node's right to serve, and what it knows of the others'.  Times are steady_clock()'s. */
typedef struct Standing
{
	int64 started;
	bool confirmed; /* enough peers have been heard since then */
	uint64 rounds;	/* of asking them */
	NodeSet heard;	/* in the last of those */
	int64 lease_end;
	int64 lone_epoch; /* one that this node may be alone in having committed, or zero */
	int64 ended_terms[MAX_NODES];
	int64 promise_ends[MAX_NODES]; /* it records no fence of that node before */
} Standing;

/* A database's entry may be taken over while its worker is not wanted. */
typedef struct DatabaseState
{
	Oid database;
	bool worker_wanted;
	Latch *worker_latch; /* NULL unless it runs */
	bool aide_runs[MAX_AIDES];
	Standing standing;

	/*
	 * The branches that have committed and left the table: their number, and
	 * for each peer a random start plus the ids of those shared with it.
	 */
	uint64 commits;
	uint64 digests[MAX_NODES];

	/* For a < b, a's digest for b less b's for a, when last proved to be in step. */
	uint64 baseline[MAX_NODES][MAX_NODES];
} DatabaseState;

/* Written by its backend alone and without the lock. */
typedef struct BackendOrigin
{
	int pid; /* zero unless it works for a transaction that uses links */
	Oid database;
	Origin origin;
} BackendOrigin;

typedef struct SharedState
{
	LWLock *lock;
	Latch *launcher_latch;
	DatabaseState databases[MAX_DATABASES];
	BackendOrigin *backends; /* MaxBackends of them */
	int64 *pins;			 /* likewise; see epoch.c */

	bool branches_loaded; /* those that were prepared when the server started */
	int nbranches;
	int max_branches;
	Branch *branches;
} SharedState;

extern SharedState *shared;

extern void shared_init(void);

/* NULL if the database has no entry. */
extern DatabaseState *shared_find_database(Oid database);

/* Takes the lock, and returns this database's entry, making it if need be. */
extern DatabaseState *shared_lock(LWLockMode mode);

static inline void
shared_unlock(void)
{
	LWLockRelease(shared->lock);
}

#endif
