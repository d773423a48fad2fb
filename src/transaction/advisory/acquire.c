/*
 * acquire.c
 *	  Takes and releases advisory locks for the session, wherever its code runs.
 *
 * To hold an advisory lock is to hold PostgreSQL's own, in the session's own backend, and
 * nothing else.  So counts, savepoints, DISCARD ALL and pg_locks are PostgreSQL's, and
 * no lock is lost with a link or with another node.
 *
 * A session first *claims* the lock, by taking it on its node, and then *looks* for a
 * conflicting one on every unfenced node.  It withdraws the claim if it finds any.  Of two
 * that conflict, the one that claimed later finds the other, so they cannot both succeed.
 *
 * But they could both fail, and nobody would be served in order.  So those who want a key
 * take *turns*, by a lock on the key's *home* node.  One that has to wait keeps its turn, and
 * the rest queue behind it.  A turn is for order alone: no harm is done if it is lost, or if
 * two nodes take different ones for the home.
 *
 * A call that does not wait fails if it cannot have a turn at once, as PostgreSQL's fails
 * behind a waiter.  It must not fail for another such call, though, which may itself be about to.
 * Therefore these calls wait for each other first.
 *
 * A holder of a shared lock that wants it exclusive skips the queue, as in PostgreSQL, since
 * those in it are waiting for that holder.  They wait without a claim, so they are not in its way.
 *
 * docs/protocols.md has the argument for failures and changes of membership.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/advisory/internal.h"

typedef struct Wish
{
	LockStep step;
	int session_node;
	Moment deadline; /* one lock_timeout covers all of its waits */
} Wish;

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
send_step(Wish *wish, int node, StepKind kind, const Roll *roll)
{
	wish->step.kind = kind;
	wish->step.timeout =
		wish->deadline == NEVER ? 0 : (int) Max(milliseconds_until(wish->deadline), 1);
	return lock_step_send(node, &wish->step, roll);
}

static StepOutcome
run_step(Wish *wish, int node, StepKind kind)
{
	return lock_step_wait(send_step(wish, node, kind, NULL), NULL);
}

/*
 * Returns the gravest conflict, and where it is.  Holders come before their commits, since a
 * wait for a mark would hold up the commits of others who share the lock.
 */
static StepOutcome
look_everywhere(Wish *wish, const Roll *roll, int *where)
{
	NodeSet here = roll->nodes & NODE_SET(cluster_get()->self);
	StepOutcome gravest = OUTCOME_DONE;
	Request *requests[MAX_NODES];

	/* This node goes last, so that the others work meanwhile. */
	foreach_node_id (node, roll->nodes & ~here)
		requests[node] = send_step(wish, node, STEP_LOOK, roll);
	foreach_node_id (node, here)
		requests[node] = send_step(wish, node, STEP_LOOK, roll);

	foreach_node_id (node, roll->nodes)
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
claim_in_turn(Wish *wish)
{
	for (;;)
	{
		StepOutcome conflict;
		int where = -1;
		Roll roll;

		CHECK_FOR_INTERRUPTS();
		if (lock_step_wait(send_step(wish, wish->session_node, STEP_CLAIM, NULL), &roll) !=
			OUTCOME_DONE)
			return false;
		conflict = look_everywhere(wish, &roll, &where);
		if (conflict == OUTCOME_DONE)
			return true;
		(void) run_step(wish, wish->session_node, STEP_WITHDRAW);
		if (!wish->step.waits)
			return false;
		(void) run_step(wish, where,
						conflict == OUTCOME_HELD ? STEP_AWAIT_HOLDERS : STEP_AWAIT_COMMITS);
	}
}

/* Until the last step all is the transaction's, so an error or a cancel leaves nothing behind. */
static bool
acquire_in_cluster(Wish *wish)
{
	StepOutcome own = run_step(wish, wish->session_node, STEP_TAKE_AGAIN);
	int home = home_of(&wish->step.lock);
	bool granted;

	if (own == OUTCOME_DONE || own == OUTCOME_HELD)
		return own == OUTCOME_DONE;
	wish->step.upgrades = own == OUTCOME_HELD_SHARED;
	if (run_step(wish, home, STEP_BEGIN_TURN) != OUTCOME_DONE)
		return false;
	granted = claim_in_turn(wish);
	(void) run_step(wish, home, STEP_END_TURN);
	if (granted && wish->step.for_session)
		(void) run_step(wish, wish->session_node, STEP_KEEP);
	return granted;
}

bool
advisory_acquire(const AdvisoryLock *lock, bool for_session, bool waits)
{
	Wish wish = {.step = {.lock = *lock, .for_session = for_session, .waits = waits}};
	MemoryContext context;
	MemoryContext caller;
	bool granted;

	if (!advisory_lock_spans_cluster(lock))
		return lock_here(lock, for_session, waits);

	/* The holder that this waits for may be forming the cluster. */
	if (!has_other_nodes())
	{
		if (!claim_here(lock, for_session, waits))
			return false;
		if (is_still_alone())
		{
			if (for_session)
				keep_here(lock);
			return true;
		}
		(void) unlock_here(lock, false);
	}

	wish.session_node = session_node();
	wish.deadline = LockTimeout > 0 ? after_milliseconds(LockTimeout) : NEVER;
	context = AllocSetContextCreate(CurrentMemoryContext, "colocate advisory lock",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	granted = acquire_in_cluster(&wish);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return granted;
}

bool
advisory_release(const AdvisoryLock *lock)
{
	Wish wish = {.step = {.lock = *lock}, .deadline = NEVER};

	if (!is_link_backend() || !advisory_lock_spans_cluster(lock))
		return unlock_here(lock, true);
	return run_step(&wish, session_node(), STEP_UNLOCK) == OUTCOME_DONE;
}

void
advisory_release_all(void)
{
	Wish wish = {.deadline = NEVER};

	if (is_link_backend())
		(void) run_step(&wish, session_node(), STEP_UNLOCK_ALL);
	LockReleaseSession(USER_LOCKMETHOD);
}
