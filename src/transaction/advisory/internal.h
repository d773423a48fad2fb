/*
 * internal.h
 *	  What the files of advisory/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_ADVISORY_INTERNAL_H
#define COLOCATE_ADVISORY_INTERNAL_H

#include "network/link/link.h"
#include "transaction/advisory/advisory.h"
#include "transaction/daemon/daemon.h"

/* --- acquire.c: Takes and releases advisory locks for the session, wherever its code runs. */

extern void advisory_init(void);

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
	STEP_CHECK,
	STEP_AWAIT_HOLDERS,
	STEP_AWAIT_COMMITS
} StepKind;

/* Of two conflicts, the later one in this list is waited for first. */
typedef enum StepOutcome
{
	OUTCOME_DONE,
	OUTCOME_COMMITTING, /* a holder's transaction has not ended on this node */
	OUTCOME_HELD,		/* by another session, or awaited by one */
	OUTCOME_NOT_HELD,	/* by this session */
	OUTCOME_HELD_SHARED /* by this session, which wants more */
} StepOutcome;

/* The members, as the session's node knew them once the claim had been made. */
typedef struct MemberList
{
	int64 epoch;
	NodeSet nodes;
	int64 fenced_terms[MAX_NODES]; /* zero unless it is fenced */
} MemberList;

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

/* STEP_CHECK needs the members, and STEP_CLAIM gives them.  Otherwise they are NULL. */
extern Request *lock_step_send(int node, const LockStep *step, const MemberList *members);
extern StepOutcome lock_step_wait(Request *request, MemberList *members);

/* PostgreSQL's own functions, which know only this node. */
extern bool lock_here(const AdvisoryLock *lock, bool for_session, bool waits);
extern bool unlock_here(const AdvisoryLock *lock, bool for_session);

/* A claim is the transaction's, so an error takes it back, until it is kept for the session. */
extern bool claim_here(const LockStep *step);
extern void keep_here(const AdvisoryLock *lock);

extern bool has_other_nodes(void);

/* Called after taking a lock without asking other nodes.  Waits while a node is being added. */
extern bool is_still_alone(void);

extern void advisory_locks_check_prepare(void);
extern void advisory_locks_reset(void);

/* Tells nodes that are about to commit which locks the session holds. */
extern void advisory_post_commit_locks(NodeSet nodes);

#endif
