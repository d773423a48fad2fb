/*
 * vote.c
 *	  Finds the dangerous structures of SERIALIZABLE that span nodes.
 *
 * Transactions on snapshots are serializable unless there is a *pivot*: one with a conflict in from
 * a reader of what it wrote, and a conflict out to a writer of what it read, where that writer is
 * the first of the three to commit.  PostgreSQL records each conflict on the node of its rows, and
 * aborts a pivot whose two conflicts are on one node.  That is not enough for two reasons.  The two
 * may be on different nodes.  And PostgreSQL goes by the order of commits on its node, while a
 * branch takes its place in the cluster's order only when it is final.
 *
 * So a writer *votes* on each node that it has used, after its last read and write there.  The
 * votes on a node are cast under one lock, and the later of two transactions finds any conflict
 * between them.  A *strict* transaction does not rely on PostgreSQL, and keeps two rules:
 *
 * 1. It is *overtaken* if it has a conflict out to one that has voted.  It then commits only if it
 *	  has no conflict in on any node, and marks itself so that later readers fail.
 * 2. Whoever votes after it, and has a conflict in from it, waits until it is final.  So only those
 *	  that have overtaken it can commit before it.
 *
 * Every branch is strict.  So is a transaction of one node with a conflict in from a strict one,
 * whose commit PostgreSQL may take for earlier than it is.  If that reader votes second, it waits
 * for the other to commit, and PostgreSQL's check of that one then finds it still running.
 *
 * Predicate locks stay on the leaf where the rows were read.  A move may stop writing that, and DDL
 * may replace it.  Both first wait until all who may have read it are decided, and a new cut waits
 * until they are final.  So only a writer that has seen the catalog change since its snapshot can
 * miss such a reader, and it assumes that it has.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/wait_event.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "base/util/predicate_lists.h"
#include "transaction/commit/internal.h"

/* PostgreSQL leaves these bits of SERIALIZABLEXACT.flags alone, and keeps them through a crash. */
#define FLAG_VOTED 0x10000000
#define FLAG_STRICT 0x20000000
#define RANK_BITS 0xCFFF0000

/*
 * Two branches can wait for each other on two nodes, and then one must fail.  So that the other
 * need not, each transaction has a random *rank*, and gives up sooner when it waits for a higher
 * one.  A pivot is lost unless its reader fails, and so waits only for a rollback on its way.
 */
#define PATIENCE_MS 1000
#define OUTRANKED_PATIENCE_MS 100
#define OUTRANKED_PIVOT_PATIENCE_MS 5

typedef struct Conflicts
{
	bool in;
	bool firm_in; /* one that no wait will remove */
	bool strict_in;
	bool outranked; /* by a reader that it awaits */
	bool overtaken;
	bool awaits_reader; /* by rule 2 */
	bool awaits_writer; /* if this one is strict */
} Conflicts;

/* Of this transaction. */
static uint64 snapshot_catalog; /* catalog_version() then */
static bool is_branch;

/* Of the last vote.  A participant needs these after PREPARE has ended its transaction. */
static SERIALIZABLEXACT *voter;
static TransactionId voter_xid;
static uint32 rank;
static bool overtaken;
static bool misses_readers;
static bool marked;

void
vote_note_snapshot(void)
{
	snapshot_catalog = catalog_version();
}

void
vote_declare_branch(const GlobalXact *global)
{
	is_branch = true;
	rank = global->id & RANK_BITS;
}

bool
has_predicate_locks(void)
{
	SERIALIZABLEXACT *own = ShareSerializableXact();

	return own != NULL && !predicate_list_is_empty(&own->predicateLocks);
}

static void
report_failure(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to read/write dependencies among transactions"),
			errdetail_internal("Reason code: %s.", reason),
			errhint("The transaction might succeed if retried."));
}

static bool
has_flag(const SERIALIZABLEXACT *transaction, uint32 flags)
{
	return (transaction->flags & flags) != 0;
}

static Conflicts
find_conflicts(void)
{
	Conflicts found = {.overtaken = has_flag(voter, SXACT_FLAG_SUMMARY_CONFLICT_OUT)};

	Assert(LWLockHeldByMe(SerializableXactHashLock));
	found.in = found.firm_in = found.strict_in =
		misses_readers || has_flag(voter, SXACT_FLAG_SUMMARY_CONFLICT_IN);
	foreach_in_predicate_list (RWConflictData, conflict, inLink, &voter->inConflicts)
	{
		const SERIALIZABLEXACT *reader = conflict->sxactOut;

		if (has_flag(reader, SXACT_FLAG_DOOMED))
			continue;
		found.in = true;
		found.strict_in |= has_flag(reader, FLAG_STRICT);
		if (has_flag(reader, FLAG_STRICT) && !has_flag(reader, SXACT_FLAG_COMMITTED))
		{
			found.awaits_reader = true;
			found.outranked |= (reader->flags & RANK_BITS) >= rank;
		}
		else
			found.firm_in = true;
	}
	foreach_in_predicate_list (RWConflictData, conflict, outLink, &voter->outConflicts)
	{
		const SERIALIZABLEXACT *writer = conflict->sxactIn;

		if (has_flag(writer, SXACT_FLAG_DOOMED) ||
			!has_flag(writer, FLAG_VOTED | SXACT_FLAG_PREPARED))
			continue;
		found.overtaken = true;
		found.awaits_writer |= !has_flag(writer, FLAG_STRICT | SXACT_FLAG_COMMITTED);
	}
	return found;
}

/*
 * These flags make PostgreSQL fail a reader that meets our rows: the first until we have committed,
 * and the second afterwards, also once it has summarized us.
 */
static void
mark_as_overtaken(void)
{
	/* It has no rows to meet, and needs SeqNo for its snapshot. */
	if (has_flag(voter, SXACT_FLAG_READ_ONLY))
		return;
	voter->flags |= SXACT_FLAG_SUMMARY_CONFLICT_OUT | SXACT_FLAG_CONFLICT_OUT;
	voter->SeqNo.earliestOutConflictCommit = FirstNormalSerCommitSeqNo;
	marked = true;
}

/* Returns false if it must wait. */
static bool
try_to_vote(Conflicts *conflicts)
{
	bool strict;
	bool pivot;
	bool waits;

	LWLockAcquire(SerializableXactHashLock, LW_EXCLUSIVE);
	*conflicts = find_conflicts();
	strict = is_branch || conflicts->strict_in;
	overtaken = strict && conflicts->overtaken;
	pivot = overtaken && conflicts->firm_in;
	waits = conflicts->awaits_reader || (strict && conflicts->awaits_writer);
	if (!pivot && !waits)
	{
		voter->flags |= FLAG_VOTED | (strict ? FLAG_STRICT : 0) | (is_branch ? rank : 0);
		if (overtaken)
			mark_as_overtaken();
	}
	LWLockRelease(SerializableXactHashLock);

	if (pivot)
		report_failure("Canceled on identification as a pivot, during commit attempt");
	return !waits;
}

/* Only the end of a branch is broadcast, so this returns soon in any case. */
static void
await_other_voter(const Conflicts *conflicts, Moment since, bool pivot)
{
	int64 patience = !conflicts->outranked ? PATIENCE_MS
					 : pivot			   ? OUTRANKED_PIVOT_PATIENCE_MS
										   : OUTRANKED_PATIENCE_MS;

	if (has_lasted(since, patience))
		report_failure("Canceled on conflict with a committing transaction, during commit attempt");
	(void) ConditionVariableTimedSleep(&shared->branch_changed, 1, PG_WAIT_EXTENSION);
}

void
vote_cast(void)
{
	Conflicts conflicts;
	Moment since;

	overtaken = false;
	if (ShareSerializableXact() == NULL || !TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!cluster_has_peers())
		return;
	voter = ShareSerializableXact();
	voter_xid = GetTopTransactionId();
	marked = false;

	/* Without a snapshot here, its readers' locks may have been cleaned up before it began. */
	misses_readers = snapshot_catalog != catalog_version();

	/* Nobody waits for a transaction of one node before it has voted, so it can afford patience. */
	if (!is_branch)
		rank = PG_UINT32_MAX;
	since = steady_clock();
	while (!try_to_vote(&conflicts))
		await_other_voter(&conflicts, since, overtaken && conflicts.in);
	ConditionVariableCancelSleep();
	if (conflicts.strict_in)
		exposure_await_serializable();
	fault_point("after-vote");
}

bool
vote_was_overtaken(void)
{
	return overtaken;
}

/* An administrator may have ended the prepared transaction, and its entry be another's. */
static bool
lock_voter(void)
{
	LWLockAcquire(SerializableXactHashLock, LW_EXCLUSIVE);
	return voter != NULL && voter->topXid == voter_xid;
}

void
vote_confirm(void)
{
	Moment since = steady_clock();

	for (;;)
	{
		Conflicts conflicts = {0};

		if (lock_voter() && !has_flag(voter, SXACT_FLAG_ROLLED_BACK))
		{
			conflicts = find_conflicts();
			if (!conflicts.in)
				mark_as_overtaken();
		}
		LWLockRelease(SerializableXactHashLock);
		if (conflicts.firm_in)
			report_failure(
				"Canceled on identification as a pivot across nodes, during commit attempt");
		if (!conflicts.in)
			break;
		await_other_voter(&conflicts, since, true);
	}
	ConditionVariableCancelSleep();
}

static void
handle_confirm(StringInfo body, StringInfo reply)
{
	vote_confirm();
}

/*
 * PostgreSQL would record the commit only after our waits for other nodes.  A pivot that committed
 * meanwhile would take this transaction for a later one, and forget its conflict.
 *
 * The first mark would also fail readers that began after the commit, and meet a dead row of ours.
 */
void
vote_after_commit(void)
{
	ReleasePredicateLocks(true, false);
	if (!marked)
		return;
	if (lock_voter() && has_flag(voter, SXACT_FLAG_COMMITTED))
	{
		voter->flags &= ~SXACT_FLAG_SUMMARY_CONFLICT_OUT;
		marked = false;
	}
	LWLockRelease(SerializableXactHashLock);
}

void
vote_reset(void)
{
	snapshot_catalog = 0;
	is_branch = false;
}

void
vote_init(void)
{
	request_register_special(REQUEST_CONFIRM_VOTE, handle_confirm, HANDLER_CONTROL);
}
