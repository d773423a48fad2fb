/*
 * acquire.c
 *	  Takes and releases advisory locks for the session, wherever its code runs.
 *
 * To hold an advisory lock is to hold PostgreSQL's own, in the session's own backend, and nothing
 * else.  So counts, savepoints, DISCARD ALL and pg_locks are PostgreSQL's, and no lock is lost with
 * a link or with another node.
 *
 * A session first *claims* the lock, by taking it on its node, and then *checks* every unfenced
 * node for a conflicting one.  It withdraws the claim if it finds any.  Of two sessions that
 * conflict, the one that claimed later finds the other, so they cannot both succeed.  If they
 * checked first, both could find nothing.
 *
 * But they could both fail, and nobody would be served in order.  So those who want a key take
 * *turns*, by a lock on the key's *home* node.  One that has to wait keeps its turn, and the rest
 * queue behind it.  A turn is for order alone: no harm is done if it is lost, or if two nodes take
 * different ones for the home.
 *
 * A pg_try_advisory_lock() fails if it cannot have a turn at once, as PostgreSQL's fails behind a
 * waiter.  It must not fail because of another such call, though, which may itself be about to
 * fail.  Therefore these calls wait for each other first.
 *
 * A holder of a shared lock that wants it exclusive skips the queue, as in PostgreSQL, since those
 * in it are waiting for that holder.  They wait without a claim, so they are not in its way.
 *
 * docs/protocols.md has the argument for failures and changes of membership.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "base/util/interpose.h"
#include "network/link/link.h"
#include "transaction/advisory/internal.h"

typedef struct Acquisition
{
	LockStep step;
	int session_node;
	Moment deadline; /* one lock_timeout covers all of its waits */
} Acquisition;

/* A job's requests reach the session's backend.  A part of a statement has no way there. */
static int
session_node(void)
{
	if (is_link_backend() && serving_autonomous())
		return cluster_get()->self;
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use advisory locks in work that was sent to node \"%s\"",
					   cluster_get()->members[cluster_get()->self].name),
				errhint("Mark the function that uses them VOLATILE."));
	return is_link_backend() ? serve_origin()->node : cluster_get()->self;
}

static int
home_of(const AdvisoryLock *lock)
{
	NodeSet nodes = cluster_get()->nodes;
	uint32 hash = hash_bytes((const unsigned char *) lock, offsetof(AdvisoryLock, mode));

	for (int skipped = (int) (hash % node_set_size(nodes)); skipped > 0; skipped--)
		nodes &= nodes - 1;
	return node_set_next(nodes, -1);
}

static Request *
send_step(Acquisition *acq, int node, StepKind kind, const MemberList *members)
{
	acq->step.kind = kind;
	acq->step.timeout =
		acq->deadline == NEVER ? 0 : (int) Max(milliseconds_until(acq->deadline), 1);
	return lock_step_send(node, &acq->step, members);
}

static StepOutcome
run_step(Acquisition *acq, int node, StepKind kind)
{
	return lock_step_wait(send_step(acq, node, kind, NULL), NULL);
}

/*
 * Returns the conflict to wait for, and where it is.  Holders come before commit locks: a waiter
 * for one of those would be ahead in its queue, and hold up the commits of the remaining holders.
 */
static StepOutcome
check_everywhere(Acquisition *acq, const MemberList *members, int *where)
{
	NodeSet here = members->nodes & NODE_SET(cluster_get()->self);
	StepOutcome gravest = OUTCOME_DONE;
	Request *requests[MAX_NODES];

	/* This node goes last, so that the others work meanwhile. */
	foreach_node_id (node, members->nodes & ~here)
		requests[node] = send_step(acq, node, STEP_CHECK, members);
	foreach_node_id (node, here)
		requests[node] = send_step(acq, node, STEP_CHECK, members);

	foreach_node_id (node, members->nodes)
	{
		StepOutcome outcome = lock_step_wait(requests[node], NULL);

		if (outcome > gravest)
		{
			gravest = outcome;
			*where = node;
		}
	}
	return gravest;
}

/* The turn keeps newcomers out, so there are fewer holders after each wait. */
static bool
claim_in_turn(Acquisition *acq)
{
	for (;;)
	{
		StepOutcome conflict;
		int where = -1;
		MemberList members;

		CHECK_FOR_INTERRUPTS();
		if (lock_step_wait(send_step(acq, acq->session_node, STEP_CLAIM, NULL), &members) !=
			OUTCOME_DONE)
			return false;
		conflict = check_everywhere(acq, &members, &where);
		if (conflict == OUTCOME_DONE)
			return true;
		(void) run_step(acq, acq->session_node, STEP_WITHDRAW);
		if (!acq->step.waits)
			return false;
		(void) run_step(acq, where,
						conflict == OUTCOME_HELD ? STEP_AWAIT_HOLDERS : STEP_AWAIT_COMMITS);
	}
}

/* Until the last step all is the transaction's, so an error or a cancel leaves nothing behind. */
static bool
acquire_in_cluster(Acquisition *acq)
{
	StepOutcome own = run_step(acq, acq->session_node, STEP_TAKE_AGAIN);
	int home = home_of(&acq->step.lock);
	bool granted;

	if (own == OUTCOME_DONE || own == OUTCOME_HELD)
		return own == OUTCOME_DONE;
	acq->step.upgrades = own == OUTCOME_HELD_SHARED;
	if (run_step(acq, home, STEP_BEGIN_TURN) != OUTCOME_DONE)
		return false;
	granted = claim_in_turn(acq);
	(void) run_step(acq, home, STEP_END_TURN);
	if (granted && acq->step.for_session)
		(void) run_step(acq, acq->session_node, STEP_KEEP);
	return granted;
}

/* Behaves as PostgreSQL's functions do, and is just those where there are no other nodes. */
static bool
advisory_acquire(const AdvisoryLock *lock, bool for_session, bool waits)
{
	Acquisition acq = {.step = {.lock = *lock, .for_session = for_session, .waits = waits}};
	MemoryContext context;
	MemoryContext caller;
	bool granted;

	if (!advisory_lock_spans_cluster(lock))
		return lock_here(lock, for_session, waits);

	/*
	 * A node may be added while we wait, even by the holder that we wait for.  So we ask again once
	 * we have the lock, and start over if this node is no longer alone.
	 */
	if (!has_other_nodes())
	{
		acq.step.timeout = LockTimeout;
		if (!claim_here(&acq.step))
			return false;
		if (is_still_alone())
		{
			if (for_session)
				keep_here(lock);
			return true;
		}
		(void) unlock_here(lock, false);
	}

	acq.session_node = session_node();
	acq.deadline = LockTimeout > 0 ? after_milliseconds(LockTimeout) : NEVER;
	context = AllocSetContextCreate(CurrentMemoryContext, "colocate advisory lock",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	granted = acquire_in_cluster(&acq);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return granted;
}

static bool
advisory_release(const AdvisoryLock *lock)
{
	Acquisition acq = {.step = {.lock = *lock}, .deadline = NEVER};

	if (!is_link_backend() || !advisory_lock_spans_cluster(lock))
		return unlock_here(lock, true);
	return run_step(&acq, session_node(), STEP_UNLOCK) == OUTCOME_DONE;
}

static void
advisory_release_all(void)
{
	Acquisition acq = {.deadline = NEVER};

	if (is_link_backend())
		(void) run_step(&acq, session_node(), STEP_UNLOCK_ALL);
	LockReleaseSession(USER_LOCKMETHOD);
}

/* The stand-ins for PostgreSQL's functions */

/* How a function differs from pg_advisory_lock(). */
#define CALL_SHARED 0x01
#define CALL_XACT 0x02
#define CALL_TRY 0x04
#define CALL_UNLOCK 0x08

/* For colocate's own connections, which lock servers that may or may not be in one cluster. */
static bool local_locks;

static Datum
call(AdvisoryLock lock, int flags)
{
	bool granted;

	lock.mode = (flags & CALL_SHARED) ? ShareLock : ExclusiveLock;
	if (local_locks)
		lock.form += ADVISORY_KEY_LOCAL;
	if (flags & CALL_UNLOCK)
		PG_RETURN_BOOL(advisory_release(&lock));
	granted = advisory_acquire(&lock, !(flags & CALL_XACT), !(flags & CALL_TRY));
	if (flags & CALL_TRY)
		PG_RETURN_BOOL(granted);
	PG_RETURN_VOID();
}

/* A call from C does not say which function it is of, so each needs a stand-in of its own. */
#define DEFINE_BOTH_FORMS(stock, flags)                                                            \
	static Datum own_##stock##_int8(PG_FUNCTION_ARGS)                                              \
	{                                                                                              \
		uint64 key = PG_GETARG_INT64(0);                                                           \
                                                                                                   \
		return call((AdvisoryLock){key >> 32, (uint32) key, ADVISORY_KEY_INT8}, flags);            \
	}                                                                                              \
	static Datum own_##stock##_int4(PG_FUNCTION_ARGS)                                              \
	{                                                                                              \
		return call(                                                                               \
			(AdvisoryLock){PG_GETARG_INT32(0), PG_GETARG_INT32(1), ADVISORY_KEY_INT4_PAIR},        \
			flags);                                                                                \
	}

#define INTERPOSE_BOTH_FORMS(stock)                                                                \
	(INTERPOSE(stock##_int8, own_##stock##_int8), INTERPOSE(stock##_int4, own_##stock##_int4))

DEFINE_BOTH_FORMS(pg_advisory_lock, 0)
DEFINE_BOTH_FORMS(pg_advisory_lock_shared, CALL_SHARED)
DEFINE_BOTH_FORMS(pg_advisory_xact_lock, CALL_XACT)
DEFINE_BOTH_FORMS(pg_advisory_xact_lock_shared, CALL_XACT | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_try_advisory_lock, CALL_TRY)
DEFINE_BOTH_FORMS(pg_try_advisory_lock_shared, CALL_TRY | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_try_advisory_xact_lock, CALL_TRY | CALL_XACT)
DEFINE_BOTH_FORMS(pg_try_advisory_xact_lock_shared, CALL_TRY | CALL_XACT | CALL_SHARED)
DEFINE_BOTH_FORMS(pg_advisory_unlock, CALL_UNLOCK)
DEFINE_BOTH_FORMS(pg_advisory_unlock_shared, CALL_UNLOCK | CALL_SHARED)

static Datum
unlock_all(PG_FUNCTION_ARGS)
{
	advisory_release_all();
	PG_RETURN_VOID();
}

void
advisory_init(void)
{
	INTERPOSE_BOTH_FORMS(pg_advisory_lock);
	INTERPOSE_BOTH_FORMS(pg_advisory_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_advisory_xact_lock);
	INTERPOSE_BOTH_FORMS(pg_advisory_xact_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_lock);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_xact_lock);
	INTERPOSE_BOTH_FORMS(pg_try_advisory_xact_lock_shared);
	INTERPOSE_BOTH_FORMS(pg_advisory_unlock);
	INTERPOSE_BOTH_FORMS(pg_advisory_unlock_shared);
	INTERPOSE(pg_advisory_unlock_all, unlock_all);
	DefineCustomBoolVariable("colocate.local_advisory_locks",
							 "Keeps advisory locks to one node, for internal use.", NULL,
							 &local_locks, false, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE,
							 NULL, NULL, NULL);
	lock_step_init();
}
