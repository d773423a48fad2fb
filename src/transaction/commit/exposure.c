/*
 * exposure.c
 *	  Keeps everyone from using a commit that is visible here, but that a fence could still undo.
 *
 * PostgreSQL shows a commit as soon as it is flushed.  If only nodes that are then fenced know of
 * it, the others roll it back, and whatever was built on it would be left hanging.  So a branch is
 * *exposed* from before it commits until it is final, which without a fault takes one message, and
 * those who use its leaves wait.
 *
 * Leaves are hashed to *buckets*, and shared memory counts the exposed branches that wrote in each.
 * A reader tests its bucket's count without a lock, and searches the branches only if that is not
 * zero.  A collision costs a needless wait.
 *
 * The committer raises the counts, and then leaves the process array in ProcArrayEndTransaction()
 * or ProcArrayRemove().  A reader calls GetSnapshotData(), and then reads the count.  Both take
 * ProcArrayLock, so if the snapshot shows the commit, the reader finds the count raised or the
 * commit final.  With either order reversed, it could find zero and still see the rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"

#include "base/catalog/catalog.h"
#include "network/dial/dial.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

#define PLACEMENT_BUCKET 0
#define BUCKET_WORDS (BUCKET_COUNT / 64)

/* An exposure that lasts longer than this is waiting for the worker. */
#define NAP_MS 100

/* Of this transaction. */
static BucketSet locked;
static BucketSet written;
static bool any_locked;
static bool any_written;

/* A table's partitions have consecutive buckets, so that they never share one needlessly. */
static int
bucket_of_leaf(int table, int partition)
{
	return 1 + (int) ((murmurhash32(table) % BUCKET_COUNT + partition) % (BUCKET_COUNT - 1));
}

static void
add_bucket(BucketSet *buckets, int bucket)
{
	buckets->words[bucket / 64] |= UINT64CONST(1) << (bucket % 64);
}

static bool
buckets_overlap(const BucketSet *a, const BucketSet *b)
{
	uint64 common = 0;

	for (int i = 0; i < BUCKET_WORDS; i++)
		common |= a->words[i] & b->words[i];
	return common != 0;
}

void
buckets_count_exposed(const BucketSet *buckets, int change)
{
	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	for (int i = 0; i < BUCKET_WORDS; i++)
		for (uint64 rest = buckets->words[i]; rest != 0; rest &= rest - 1)
			shared->exposed[64 * i + pg_rightmost_one_pos64(rest)] += change;
}

/*
 * The memory barrier keeps the counts from being read before whatever has shown the commit to the
 * caller: its snapshot, or the status of a row's last writer.
 */
static bool
any_is_exposed(const BucketSet *buckets)
{
	pg_read_barrier();
	for (int i = 0; i < BUCKET_WORDS; i++)
		for (uint64 rest = buckets->words[i]; rest != 0; rest &= rest - 1)
			if (shared->exposed[64 * i + pg_rightmost_one_pos64(rest)] != 0)
				return true;
	return false;
}

BucketSet
buckets_written(bool placement)
{
	BucketSet buckets = written;

	if (placement)
		add_bucket(&buckets, PLACEMENT_BUCKET);
	return buckets;
}

BucketSet
buckets_of_unknown_writes(bool placement)
{
	BucketSet buckets;

	memset(&buckets, 0xFF, sizeof(buckets));
	if (!placement)
		buckets.words[0] &= ~(UINT64CONST(1) << PLACEMENT_BUCKET);
	return buckets;
}

/* After a restart, any commit record may be of a branch that was exposed. */
static bool
records_are_final(void)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);

	return (state != NULL && state->records_final) || node_set_size(cluster_get()->roster) == 1;
}

/*
 * A branch that is still in progress is in no snapshot of the caller's, and neither is one that was
 * exposed after the first call.  "last" remembers where that was, so a stream of new commits cannot
 * keep the caller waiting.
 */
static bool
must_wait(const BucketSet *buckets, uint64 *last)
{
	bool found = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	*last = Min(*last, shared->exposures);
	foreach_branch (branch)
		found = found ||
				(branch->exposure != 0 && branch->exposure <= *last &&
				 branch->database == MyDatabaseId && buckets_overlap(&branch->written, buckets) &&
				 !TransactionIdIsInProgress(branch->xid));
	shared_unlock();
	return found || !records_are_final();
}

static void
await_buckets(const BucketSet *buckets)
{
	uint64 last = PG_UINT64_MAX;
	Moment deadline;

	if (likely(!any_is_exposed(buckets) && records_are_final()))
		return;
	deadline = after_milliseconds(2 * (int64) Max(node_timeout, LEASE_MS));
	while (must_wait(buckets, &last))
	{
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("node \"%s\" cannot serve reads while a transaction is in doubt",
						   cluster_get()->members[cluster_get()->self].name),
					errdetail("It has committed here, but too few other nodes know that."),
					errhint("Start or fence the nodes that colocate.nodes shows as down."));

		/*
		 * The first call of ConditionVariableTimedSleep() only joins the queue, so must_wait() is
		 * asked again before we sleep, and no broadcast is missed.  On a fenced node the commit
		 * never becomes final, which standing_check() reports.
		 */
		if (ConditionVariableTimedSleep(&shared->branch_changed, NAP_MS, PG_WAIT_EXTENSION) ||
			!standing_is_good())
		{
			ConditionVariableCancelSleep();
			worker_wake();
			standing_check();
		}
	}
	ConditionVariableCancelSleep();
}

static void
await_bucket(int bucket)
{
	BucketSet buckets = {0};

	add_bucket(&buckets, bucket);
	await_buckets(&buckets);
}

void
exposure_await_leaf(int table, int partition, bool locks)
{
	int bucket = bucket_of_leaf(table, partition);

	if (locks)
	{
		add_bucket(&locked, bucket);
		any_locked = true;
	}
	await_bucket(bucket);
}

void
exposure_await_locked(void)
{
	if (any_locked)
		await_buckets(&locked);
}

void
exposure_await_placement(void)
{
	await_bucket(PLACEMENT_BUCKET);
}

bool
placement_is_exposed(void)
{
	uint64 last = PG_UINT64_MAX;
	BucketSet buckets = {0};

	add_bucket(&buckets, PLACEMENT_BUCKET);
	return must_wait(&buckets, &last);
}

void
exposure_add_write(int table, int partition)
{
	add_bucket(&written, bucket_of_leaf(table, partition));
	any_written = true;
}

bool
wrote_leaves(void)
{
	return any_written;
}

void
exposure_reset(void)
{
	if (!any_locked && !any_written)
		return;
	locked = written = (BucketSet){0};
	any_locked = any_written = false;
}
