/*
 * exposure.c
 *	  Keeps everyone from using a commit that is visible here, but is not final.
 *
 * PostgreSQL shows a commit as soon as it is flushed, while other nodes may still have it prepared.
 * Whoever saw it here could miss it there.  And if only nodes that are then fenced know of it, the
 * others roll it back, and whatever was built on it would be left hanging.  So a branch
 * is *exposed* from before it commits until it is final, which without a fault takes one message.
 * Those who use what it wrote wait.
 *
 * A prepared branch has thus been seen by nobody, and a snapshot may leave it out.  That holds
 * until its unseen_until, after which it may have become final without this node (finality.c).
 *
 * Leaves and ordinary tables are hashed to *buckets*, and shared memory counts the exposed branches
 * that wrote in each.  Whoever opens a leaf tests its bucket's count without a lock, and searches
 * the branches only if that is not zero.  A collision costs a needless wait.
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
#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

/* The leaves have all but the first word of a BucketSet. */
enum
{
	PLACEMENT_BUCKET,
	SOLE_COPY_BUCKET,	 /* anything but leaves, such as the catalog */
	DEFINITION_BUCKET,	 /* the definition or the files of any table */
	SERIALIZABLE_BUCKET, /* predicate locks */
	RESTART_BUCKET,		 /* no branch has it; it stands for the commits from before a restart */
	FIRST_ORDINARY_BUCKET,
	FIRST_LEAF_BUCKET = 64
};

#define ORDINARY_BITS (PG_UINT64_MAX << FIRST_ORDINARY_BUCKET)
#define BUCKET_WORDS (BUCKET_COUNT / 64)

/* An exposure that lasts longer than this is waiting for the worker. */
#define NAP_MS 100

/* What somebody waits for. */
typedef struct Watch
{
	const BucketSet *buckets;
	uint64 last; /* of the exposures at the first look, so that new ones cannot keep it waiting */
	bool for_snapshot; /* prepared branches may count too */
	bool passes_over;
	bool left_out; /* this node is fenced or a copy, so nothing here will become final */
	int64 barrier; /* for SERIALIZABLE */
} Watch;

uint64 passings_over;

/* Of this transaction. */
BucketSet passed_over;
static BucketSet locked;
static BucketSet written;
static bool any_locked;
static bool any_written;
static bool any_opened;

/* Buckets */

static void
add_bucket(BucketSet *buckets, int bucket)
{
	buckets->words[bucket / 64] |= UINT64CONST(1) << (bucket % 64);
}

static BucketSet
only_bucket(int bucket)
{
	BucketSet buckets = {0};

	add_bucket(&buckets, bucket);
	return buckets;
}

/* A table's partitions have consecutive buckets, so that they never share one needlessly. */
void
buckets_add_leaf(BucketSet *buckets, int table, int partition)
{
	uint32 count = BUCKET_COUNT - FIRST_LEAF_BUCKET;

	add_bucket(buckets, FIRST_LEAF_BUCKET + (murmurhash32(table) % count + partition) % count);
}

void
buckets_add_ordinary(BucketSet *buckets, Oid relid)
{
	add_bucket(buckets, FIRST_ORDINARY_BUCKET +
							murmurhash32(relid) % (FIRST_LEAF_BUCKET - FIRST_ORDINARY_BUCKET));
}

void
buckets_add_all_ordinary(BucketSet *buckets)
{
	buckets->words[0] |= ORDINARY_BITS;
}

void
buckets_add(BucketSet *buckets, const BucketSet *more)
{
	for (int i = 0; i < BUCKET_WORDS; i++)
		buckets->words[i] |= more->words[i];
}

BucketSet
buckets_all(void)
{
	BucketSet buckets;

	memset(&buckets, 0xFF, sizeof(buckets));
	return buckets;
}

static bool
buckets_overlap(const BucketSet *a, const BucketSet *b)
{
	uint64 common = 0;

	for (int i = 0; i < BUCKET_WORDS; i++)
		common |= a->words[i] & b->words[i];
	return common != 0;
}

bool
buckets_are_empty(const BucketSet *buckets)
{
	return !buckets_overlap(buckets, buckets);
}

static bool
has_bucket(const BucketSet *buckets, int bucket)
{
	return (buckets->words[bucket / 64] >> (bucket % 64) & 1) != 0;
}

void
buckets_add_definitions(BucketSet *buckets)
{
	add_bucket(buckets, DEFINITION_BUCKET);
}

/*
 * Whoever is given one of its row locks must see all that it wrote, on any node.  So those count as
 * writes, except for the locks of foreign keys, whose next holder waits in
 * referring_writers_await().
 */
BucketSet
buckets_written(bool placement)
{
	BucketSet buckets = written;

	if (write_facts.row_locks > 0)
		buckets_add(&buckets, &locked);
	buckets.words[0] |= locked.words[0];
	if (placement)
		add_bucket(&buckets, PLACEMENT_BUCKET);
	if (IsolationIsSerializable())
		add_bucket(&buckets, SERIALIZABLE_BUCKET);
	if (upcalls.wrote_sole_copy())
	{
		add_bucket(&buckets, SOLE_COPY_BUCKET);
		if (!upcalls.add_sole_writes(&buckets))
			buckets.words[0] |= ORDINARY_BITS | UINT64CONST(1) << DEFINITION_BUCKET;
	}
	return buckets;
}

uint64
buckets_ordinary(const BucketSet *buckets)
{
	return buckets->words[0] & ORDINARY_BITS;
}

RowKinds
buckets_rows(const BucketSet *buckets)
{
	RowKinds rows = buckets_ordinary(buckets) != 0 ? ROWS_ORDINARY : 0;

	for (int i = FIRST_LEAF_BUCKET / 64; i < BUCKET_WORDS; i++)
		if (buckets->words[i] != 0)
			return rows | ROWS_OF_LEAVES;
	return rows;
}

BucketSet
buckets_of_unknown_writes(bool placement, uint64 ordinary)
{
	BucketSet buckets = buckets_all();

	buckets.words[0] &= ~(ORDINARY_BITS | UINT64CONST(1) << RESTART_BUCKET) | ordinary;
	if (!placement)
		buckets.words[0] &= ~(UINT64CONST(1) << PLACEMENT_BUCKET);
	return buckets;
}

/* The count of ends comes first, since ordinary_tables_were_in_commit() reads it last. */
void
buckets_count_branch(const BucketSet *buckets, int change)
{
	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	if (buckets_ordinary(buckets) == 0)
		return;
	shared->ordinary_ended += change < 0;
	pg_write_barrier();
	shared->ordinary_branches += change;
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

/* The count is compared with one from an earlier statement, and so from before any snapshot. */
bool
ordinary_tables_were_in_commit(void)
{
	static TimestampTz statement;
	static uint32 before;
	static uint32 latest;
	bool any;

	if (statement != GetCurrentStatementStartTimestamp())
		before = latest;
	statement = GetCurrentStatementStartTimestamp();
	pg_read_barrier();
	any = shared->ordinary_branches != 0;
	pg_read_barrier();
	latest = shared->ordinary_ended;
	return any || latest != before;
}

/* Waiting */

static int64
patience(void)
{
	return 2 * (int64) Max(node_timeout, LEASE_MS);
}

/* After a restart, any commit record may be of a branch that was exposed. */
static bool
records_are_final(void)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);

	return (state != NULL && state->records_final) || node_set_size(cluster_get()->roster) == 1;
}

/*
 * Returns since when a branch has been in the way, or zero.
 *
 * A SERIALIZABLE branch from before a failover may have had predicate locks on the lost node, which
 * its successor's writers would not find.  So no other such transaction may run beside it.
 */
static Moment
obstacle_since(const Branch *branch, const Watch *watch)
{
	Moment seen = 0;

	if (branch->database != MyDatabaseId || !buckets_overlap(&branch->written, watch->buckets))
		return 0;
	if (watch->for_snapshot && !branch->coordinating && steady_clock() >= branch->unseen_until)
		seen = branch->unseen_until;
	if (branch->global.epoch < watch->barrier && has_bucket(&branch->written, SERIALIZABLE_BUCKET))
		seen = branch->since;

	if (seen == 0 && (branch->exposure == 0 || branch->exposure > watch->last))
		return 0;
	if (TransactionIdIsInProgress(branch->xid))
		return seen;
	return branch->exposure != 0 ? branch->since : 0;
}

static bool
holds_up(Moment since, const BucketSet *buckets, const Watch *watch)
{
	if (since == 0)
		return false;
	if (!watch->passes_over || !(watch->left_out || has_lasted(since, patience())))
		return true;
	buckets_add(&passed_over, buckets);
	passings_over++;
	return false;
}

static bool
any_branch_holds_up(Watch *watch)
{
	bool found = false;

	Assert(LWLockHeldByMe(shared->lock));
	watch->last = Min(watch->last, shared->exposures);
	foreach_branch (branch)
		found = found || holds_up(obstacle_since(branch, watch), &branch->written, watch);
	return found;
}

/* Not the readers of ordinary tables; see exposure_await_records(). */
static bool
records_hold_up(const Watch *watch)
{
	BucketSet unknown;
	Moment since;

	if (likely(records_are_final()))
		return false;
	unknown = buckets_of_unknown_writes(true, 0);
	since = shared_lock(LW_SHARED)->since;
	shared_unlock();
	add_bucket(&unknown, RESTART_BUCKET);
	return buckets_overlap(&unknown, watch->buckets) && holds_up(since, &unknown, watch);
}

/* The records come first: once they are final, the table has the branches from before the restart.
 */
static bool
must_wait(Watch *watch)
{
	bool found;

	watch->left_out =
		watch->passes_over && (node_is_condemned(cluster_get()->self) || impostor_reason() != NULL);
	if (records_hold_up(watch))
		return true;
	LWLockAcquire(shared->lock, LW_SHARED);
	found = any_branch_holds_up(watch);
	shared_unlock();
	return found;
}

static void
await(Watch watch)
{
	Moment deadline = after_milliseconds(patience() + (watch.passes_over ? 2 * NAP_MS : 0));

	while (must_wait(&watch))
	{
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("node \"%s\" cannot serve reads while a transaction is in doubt",
						   cluster_get()->members[cluster_get()->self].name),
					errdetail("It reaches too few other nodes to agree on the outcome."),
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
			if (!watch.passes_over)
				standing_check();
		}
	}
	ConditionVariableCancelSleep();
}

static void
await_final(const BucketSet *buckets)
{
	if (unlikely(any_is_exposed(buckets) || !records_are_final()))
		await((Watch){buckets, PG_UINT64_MAX});
}

/* Snapshots */

/* Only buckets_all() has the bucket of the sole copies among those that a snapshot reads. */
static Watch
snapshot_watch(const BucketSet *reads)
{
	return (Watch){reads, PG_UINT64_MAX, .for_snapshot = true,
				   .passes_over = has_bucket(reads, SOLE_COPY_BUCKET),
				   .barrier = IsolationIsSerializable() ? cluster_get()->barrier : 0};
}

/* Under the lock, no exposure can end between the snapshot and the search. */
Snapshot
exposure_snapshot(const BucketSet *reads, bool *clear)
{
	static SnapshotData snapshot = {.snapshot_type = SNAPSHOT_MVCC};
	Watch watch = snapshot_watch(reads);

	*clear = !records_hold_up(&watch);
	LWLockAcquire(shared->lock, LW_SHARED);
	GetSnapshotData(&snapshot);
	*clear &= !any_branch_holds_up(&watch);
	shared_unlock();
	return &snapshot;
}

void
exposure_await_obstacles(const BucketSet *reads)
{
	await(snapshot_watch(reads));
}

void
exposure_list(StringInfo commits)
{
	LWLockAcquire(shared->lock, LW_SHARED);
	foreach_branch (branch)
		if (branch->exposure != 0)
		{
			TimedCommit commit = {branch->xid, branch->has_subxids, .time = PG_UINT64_MAX};

			appendBinaryStringInfo(commits, (char *) &commit, sizeof(commit));
		}
	shared_unlock();
}

void
exposure_check_passed_over(const BucketSet *buckets)
{
	if (likely(!buckets_overlap(buckets, &passed_over)))
		return;
	exposure_await_obstacles(buckets);
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a transaction was in doubt on node \"%s\" when the snapshot was taken",
				   cluster_get()->members[cluster_get()->self].name),
			errhint("Run the transaction again."));
}

/* Other uses */

void
exposure_await_leaf(int table, int partition, bool locks)
{
	BucketSet buckets = {0};

	buckets_add_leaf(&buckets, table, partition);
	any_opened = true;
	if (locks)
		exposure_add_locked(&buckets);
	await_final(&buckets);

	/* At READ COMMITTED, a lock leads to the latest row whatever the snapshot has shown. */
	if (!locks || IsolationUsesXactSnapshot())
		exposure_check_passed_over(&buckets);
}

void
exposure_admit_scan(int table, int partition, bool incomplete)
{
	BucketSet buckets = {0};

	any_opened = true;
	if (likely(!incomplete))
		return;
	buckets_add_leaf(&buckets, table, partition);
	exposure_check_passed_over(&buckets);
}

void
exposure_add_locked(const BucketSet *buckets)
{
	buckets_add(&locked, buckets);
	any_locked = true;
}

/*
 * Our lock on a table shows that DDL on it has committed here.  Another node may still have that
 * prepared, and a snapshot from there would show none of the rows that it has rewritten.
 */
void
exposure_await_definitions(void)
{
	BucketSet buckets;

	pg_read_barrier();
	if (likely(shared->exposed[DEFINITION_BUCKET] == 0))
		return;
	buckets = only_bucket(DEFINITION_BUCKET);
	await_final(&buckets);
}

void
exposure_await_locked(void)
{
	if (any_locked)
		await_final(&locked);
}

/*
 * Ordinary tables must stay readable after a restart, whatever has become of the other nodes.  They
 * may show a commit that is not final then.  No fence undoes it, as it wrote a sole copy here, but
 * another node may still have it prepared.  So nobody gets from here to that node's rows until it
 * is final, nor afterwards by a snapshot that has not waited.
 */
void
exposure_await_records(void)
{
	BucketSet buckets = only_bucket(RESTART_BUCKET);

	await_final(&buckets);
	exposure_check_passed_over(&buckets);
}

void
exposure_await_placement(void)
{
	BucketSet buckets = only_bucket(PLACEMENT_BUCKET);

	await_final(&buckets);
}

void
exposure_await_serializable(void)
{
	BucketSet buckets = only_bucket(SERIALIZABLE_BUCKET);

	await_final(&buckets);
}

bool
placement_is_exposed(void)
{
	BucketSet buckets = only_bucket(PLACEMENT_BUCKET);

	return must_wait(&(Watch){&buckets, PG_UINT64_MAX});
}

void
exposure_add_write(int table, int partition)
{
	buckets_add_leaf(&written, table, partition);
	any_written = true;
}

bool
wrote_leaves(void)
{
	return any_written;
}

bool
opened_leaves(void)
{
	return any_opened;
}

void
exposure_reset(void)
{
	any_opened = false;
	passed_over = (BucketSet){0};
	if (!any_locked && !any_written)
		return;
	locked = written = (BucketSet){0};
	any_locked = any_written = false;
}
