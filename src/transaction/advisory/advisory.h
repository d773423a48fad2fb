/*
 * advisory.h
 *	  Advisory locks that span the cluster.
 */
#ifndef COLOCATE_ADVISORY_H
#define COLOCATE_ADVISORY_H

#include "base/util/node_set.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"

/* --- lock_step.c: What one node does towards an advisory lock. */

typedef enum StepKind
{
	/* On the session's node, in its own backend. */
	STEP_TAKE_AGAIN, /* takes it if the session has it already, in that mode or a stronger one */
	STEP_CLAIM,		 /* takes it for the transaction, and tells whom to ask */
	STEP_WITHDRAW,	 /* undoes that */
	STEP_KEEP,		 /* or turns it into a lock of the session */
	STEP_UNLOCK,
	STEP_UNLOCK_ALL,

	/* On the key's home. */
	STEP_BEGIN_TURN,
	STEP_END_TURN,

	/* On any node. */
	STEP_LOOK,
	STEP_AWAIT_HOLDERS,
	STEP_AWAIT_COMMITS
} StepKind;

/* In the order in which they are waited for, last first. */
typedef enum StepOutcome
{
	OUTCOME_DONE,
	OUTCOME_COMMITTING, /* a holder's transaction has not ended on this node */
	OUTCOME_HELD,		/* by another session, or awaited by one */
	OUTCOME_NOT_HELD,	/* by this session */
	OUTCOME_HELD_SHARED /* by this session, which wants more */
} StepOutcome;

/* The members, as the session's node knew them once the claim had been made. */
typedef struct Roll
{
	int64 epoch;
	NodeSet nodes;
	int64 fenced_terms[MAX_NODES]; /* zero unless it is fenced */
} Roll;

typedef struct LockStep
{
	StepKind kind;
	AdvisoryLock lock;
	bool for_session;
	bool waits;
	bool upgrades;
	int timeout; /* what is left of lock_timeout, or zero */
} LockStep;

extern void lock_step_init(void);

/* STEP_LOOK needs the roll, and STEP_CLAIM gives it.  Otherwise it is NULL. */
extern Request *lock_step_send(int node, const LockStep *step, const Roll *roll);
extern StepOutcome lock_step_wait(Request *request, Roll *roll);

/* PostgreSQL's own functions, which know only this node. */
extern bool lock_here(const AdvisoryLock *lock, bool for_session, bool waits);
extern bool unlock_here(const AdvisoryLock *lock, bool for_session);

/* A claim is the transaction's, so an error takes it back, until it is kept for the session. */
extern bool claim_here(const AdvisoryLock *lock, bool for_session, bool waits);
extern void keep_here(const AdvisoryLock *lock);

extern bool has_other_nodes(void);

/* For one that has taken a lock without asking others.  Waits while a node is being added. */
extern bool is_still_alone(void);

/* Whether it is one of the locks that serve an advisory lock. */
extern bool is_advisory_aid(const LOCKTAG *tag);

/*
 * For the transaction that removes an unfenced node.  Ends the holders there, and lets no
 * new one through until the transaction has ended.
 */
extern void advisory_locks_close(int node);

/*
 * For the transaction that adds a node.  Raises an error if a lock would then have two holders,
 * and lets no new one through that could, until the transaction has ended.
 */
extern void advisory_locks_merge(int newcomer);

extern void advisory_locks_check_prepare(void);
extern void advisory_locks_reset(void);

/* Tells nodes that are about to commit which locks the session holds. */
extern void advisory_locks_post_marks(NodeSet nodes);

#endif
