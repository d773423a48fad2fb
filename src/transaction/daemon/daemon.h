/*
 * daemon.h
 *	  Each database's background processes, and their shared memory.
 *
 * The *launcher*, of which a server has one, starts a *worker* for each database that belongs to a
 * cluster.  The worker runs the brief *tasks* that higher folders register, such as recovery and
 * the search for deadlocks.  It also starts the *services*, each a process for one job that must
 * not wait for those tasks.
 *
 * The structs of shared memory are all here, although membership/ and commit/ give most of their
 * fields a meaning.  One LWLock guards them, unless a comment says otherwise.
 */
#ifndef COLOCATE_DAEMON_H
#define COLOCATE_DAEMON_H

#include "nodes/pg_list.h"
#include "postmaster/bgworker.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "storage/lwlock.h"

#include "base/util/clock.h"
#include "network/link/link.h"

/* --- lock_holders.c
 * Ends the sessions that hold advisory locks, before the cluster can go on without their node.
 */

/* The last field of an advisory lock's tag tells the form of its key. */
#define ADVISORY_KEY_INT8 1
#define ADVISORY_KEY_INT4_PAIR 2

/* Is added to that for a lock of one node alone, which then conflicts with no user's. */
#define ADVISORY_KEY_LOCAL 4

/* The same on every node.  It has no padding, so it can be sent as bytes. */
typedef struct AdvisoryLock
{
	uint32 high;
	uint32 low;
	uint16 form;
	uint16 mode; /* ShareLock or ExclusiveLock */
} AdvisoryLock;

static inline bool
advisory_lock_spans_cluster(const AdvisoryLock *lock)
{
	return lock->form == ADVISORY_KEY_INT8 || lock->form == ADVISORY_KEY_INT4_PAIR;
}

/* Reads an entry of the lock table.  Returns whether it is a held lock that spans the cluster. */
extern bool advisory_lock_from_tag(const LOCKTAG *tag, LOCKMASK held, AdvisoryLock *lock);

/* The AdvisoryLocks that a process holds across the cluster, each in its stronger mode. */
extern List *advisory_locks_of(PGPROC *process);

/* When this returns, no holder in the database will begin another statement.  Raises no error. */
extern void lock_holders_end(Oid database);

/* Ends this session if it is a holder and the lease has run out. */
extern void lock_holder_check_lease(void);

/* --- origin.c: For which session each backend of this node works. */

/* A backend that has not used or served a link is its own origin, with a start of zero. */
extern Origin origin_of(int pid);

/* Makes committing_transactions() list this coordinator's xid until its transaction ends. */
extern void origin_publish_committing(void);
extern List *committing_transactions(void);

/* --- process.c: What the extension's background processes have in common. */

extern BackgroundWorker process_describe(const char *name, const char *function);

/* Connects as a superuser; for InvalidOid, to no database. */
extern void process_start(Oid database);
extern void process_start_in(const char *database);

/* Runs a function in a transaction of its own.  Logs its error, and then returns false. */
extern bool process_run_transaction(void (*work)(void *), void *arg);

/*
 * For a transaction that only keeps books, and writes nobody's rows.  A synchronous
 * standby that is away would otherwise stop the worker, and with it every failover.
 */
extern void process_commit_without_standby(void);

/* Keeps up with invalidations and settings.  Called between transactions. */
extern void process_catch_up(void);

/* Sleeps, or less if the latch is set, and catches up. */
extern void process_nap(long milliseconds);

/* Whether to make way for a command, such as DROP DATABASE, that has locked the database. */
extern bool database_is_locked(Oid database);

/* --- shared.c: What this server keeps in shared memory about transactions across nodes. */

#define MAX_DATABASES 64
#define MAX_SERVICES 3

/* A transaction that commits in two phases, as all of its nodes know it. */
typedef struct GlobalXact
{
	uint64 id; /* random */
	int32 coordinator;
	NodeSet nodes; /* the coordinator among them */
	int64 term;	   /* the coordinator's */
	int64 epoch;
	NodeSet sole;	 /* those of the nodes that may have the only copy of something that it wrote */
	bool placement;	 /* it changes nothing but members, replicas and targets */
	bool notifies;	 /* its coordinator's backend is to tell listeners of it */
	uint64 ordinary; /* the buckets of the ordinary tables that it wrote on this node; not sent */
} GlobalXact;

/* Why recovery has not settled a transaction. */
typedef enum Doubt
{
	DOUBT_UNEXAMINED,
	DOUBT_UNDECIDED,
	DOUBT_COORDINATOR_DOWN,
	DOUBT_COORDINATOR_WRITTEN_OFF, /* and so is not heeded any more */
	DOUBT_UNCONFIRMED
} Doubt;

/* Tables are hashed to buckets, and a few other things have one each.  See exposure.c. */
#define BUCKET_COUNT 512

typedef struct BucketSet
{
	uint64 words[BUCKET_COUNT / 64];
} BucketSet;

/* This node's part in a GlobalXact, from before it is prepared until its outcome is final here. */
typedef struct Branch
{
	GlobalXact global;
	Oid database;
	TransactionId xid;
	bool has_subxids;
	bool coordinating;
	int owner; /* the backend that will end it; zero for an orphan */
	Origin origin;
	int members;  /* how many the cluster has once it has committed */
	Moment since; /* when it began or, if it is exposed, was exposed */

	/* While it is prepared. */
	Moment unseen_until; /* it cannot be final on another node before */
	Doubt doubt;
	Moment decided;	  /* when recovery found that its owner has an outcome to learn, or zero */
	int64 examined;	  /* the epoch at which all unfenced nodes last knew of no commit */
	NodeSet told_by;  /* these have said unasked that they have committed it */
	NodeSet unheeded; /* recovery last found no commit, ignoring these nodes, */
	int64 fences;	  /* and when recorded_fences() was this */

	/* From just before it commits here. */
	BucketSet written;
	uint64 exposure; /* its place among all exposures; zero once it is final */
	Moment noted;	 /* since when enough nodes have notes of it, or zero */
	bool awaited;	 /* its owner waits to acknowledge it */
} Branch;

/* What a node has to do with etcd. */
typedef enum EtcdUse
{
	ETCD_USE_NONE,
	ETCD_USE_FAILING,
	ETCD_USE_LEASED
} EtcdUse;

#define PROBLEM_SIZE 256

/* What this node has lately heard of the others.  See heartbeat.c. */
typedef struct Peers
{
	NodeSet heard;	/* in the last round */
	NodeSet silent; /* have not been fit to serve for the length of a lease */
	Moment round_end;
	int64 epoch; /* of that round */
	NodeSet with_etcd;
	NodeSet leased;
	NodeSet elsewhere; /* have a lease, but not in this node's etcd */
} Peers;

/* This node's right to serve, and what it knows of the others'. */
typedef struct Standing
{
	int64 term;		   /* its own, */
	Moment term_known; /* and since when this server has known of that */
	bool has_peers;	   /* it needs a lease */
	bool confirmed;	   /* enough peers have been heard since it started */
	uint64 rounds;	   /* of asking them */
	Moment lease_end;
	bool disk_full;
	EtcdUse etcd;
	Moment etcd_tried;
	Peers peers;
	int64 ended_terms[MAX_NODES];
	int64 forced_terms[MAX_NODES];	/* those of them that need neither a majority nor a wait */
	int64 stopped_terms[MAX_NODES]; /* that node has itself said that it has stopped */
	Moment promise_ends[MAX_NODES]; /* this one records no fence of that node before */
} Standing;

/* A database's entry may be taken over while its worker is not wanted. */
typedef struct DatabaseState
{
	Oid database;
	bool worker_wanted;
	Latch *worker_latch; /* NULL unless it runs */
	Latch *service_latches[MAX_SERVICES];
	Standing standing;
	Identities identities;
	int latency;		/* links_latency() of the heartbeat process; read without the lock */
	Moment since;		/* when the entry was made */
	bool records_final; /* all that had committed when the server started is final */
	Moment
		recovered; /* when the worker last made a commit final, which gives it a time of its own */

	/* What keeps failover from working.  This node's entry has only what etcd has said. */
	char problems[MAX_NODES][PROBLEM_SIZE];
} DatabaseState;

/* Written by its backend alone and without the lock. */
typedef struct BackendOrigin
{
	int pid; /* zero unless it works for a transaction that uses links */
	Oid database;
	Origin origin;
	TransactionId committing; /* see commit.c's confirm_locks() */
} BackendOrigin;

#define STATEMENT_KINDS 4096

typedef struct SharedState
{
	LWLock *lock;
	bool cuts_first[STATEMENT_KINDS]; /* see late_cut.c; a hint, so it needs no lock */
	Latch *launcher_latch;
	DatabaseState databases[MAX_DATABASES];
	BackendOrigin *backends; /* MaxBackends of them */
	int64 *pins;			 /* likewise; see epoch.c */

	bool branches_loaded; /* those that were prepared when the server started */
	int nbranches;
	int max_branches;
	Branch *branches;

	uint64 exposures;
	uint32 exposed[BUCKET_COUNT]; /* exposed branches in each; read without the lock */
	uint32 ordinary_branches;	  /* any that wrote ordinary tables; likewise */
	uint32 ordinary_ended;
	ConditionVariable branch_changed;
} SharedState;

extern SharedState *shared;

/* NULL if the database has no entry. */
extern DatabaseState *shared_find_database(Oid database);

/* Takes the lock, and returns this database's entry, making it if need be. */
extern DatabaseState *shared_lock(LWLockMode mode);

static inline void
shared_unlock(void)
{
	LWLockRelease(shared->lock);
}

/* --- worker.c: The background worker of a database that has the extension. */

/*
 * Called at load time.  The task runs as a superuser in a transaction of its
 * own, and may send requests.  Its errors are logged.  Recovery waits for it,
 * so it must be brief.
 */
extern void worker_register_task(void (*task)(void), int interval_ms);

/*
 * Called at load time.  A service is a process for a task that cannot wait for the
 * worker's, or would hold them up.  It runs while "wanted" says so, which must be
 * cheap.  It rests between two runs of the task unless that returns true.
 */
extern void worker_register_service(const char *name, bool (*wanted)(void), bool (*task)(void),
									int rest_ms);

/* Starts this database's worker unless it runs. */
extern void worker_ensure(void);

/* Makes it look for orphans at once.  Raises no error. */
extern void worker_wake(void);

/* Cuts short the rest of those that run. */
extern void worker_wake_services(void);

/* For a task: ends the worker, which is not started again until it is woken. */
extern void worker_retire(void);

#endif
