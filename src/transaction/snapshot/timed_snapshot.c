/*
 * timed_snapshot.c
 *	  Makes a snapshot of this node that shows exactly the commits up to a given time.
 *
 * It takes two steps.  The first takes an ordinary snapshot, the *floor*, which keeps VACUUM from
 * removing what later commits delete.  If no commit here is later than the proposed time, that is
 * the answer already.  Otherwise the time must be at least that of all that the floor shows, and
 * the second step takes a new snapshot and hides the commits that are later.
 *
 * Either step raises the clock to the time before it takes its snapshot.  So all that commits here
 * afterwards is later, and so is a branch that is still prepared.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/util/fault.h"
#include "transaction/snapshot/internal.h"

/* The transaction's snapshot as PostgreSQL took it, if it has been replaced. */
static SnapshotData original;
static bool replaced;

Snapshot
snapshot_keep(Snapshot snapshot, CommandId command)
{
	SnapshotData copy = *snapshot;

	/* RegisterSnapshotOnOwner() makes a copy of its own unless this flag is set. */
	copy.copied = false;
	copy.curcid = command;
	return RegisterSnapshotOnOwner(&copy, TopTransactionResourceOwner);
}

void
snapshot_release(Snapshot snapshot)
{
	UnregisterSnapshotFromOwner(snapshot, TopTransactionResourceOwner);
}

bool
snapshot_is_incomplete(Snapshot snapshot)
{
	return (snapshot_marks(snapshot) & MARK_INCOMPLETE) != 0;
}

/* "passings" is passings_over from before the search for its obstacles. */
static Snapshot
keep_marked(Snapshot snapshot, CommandId command, uint64 passings)
{
	Snapshot kept = snapshot_keep(snapshot, command);

	if (passings != passings_over)
		snapshot_marks(kept) = MARK_INCOMPLETE;
	return kept;
}

bool
timed_snapshot_begin(TimedSnapshot *timed, const BucketSet *reads, CommitTime time)
{
	CommitTime latest;
	bool clear;

	fault_point("before-snapshot");
	timeline_advance(time);
	timed->reads = *reads;
	timed->position = timeline_position(NULL);
	timed->passings = passings_over;
	timed->snapshot =
		keep_marked(exposure_snapshot(reads, &clear), InvalidCommandId, timed->passings);
	(void) timeline_position(&latest);
	return clear && latest <= time;
}

bool
snapshot_shows(Snapshot snapshot, TransactionId xid)
{
	if (TransactionIdFollowsOrEquals(xid, snapshot->xmax))
		return false;
	for (uint32 i = 0; i < snapshot->xcnt; i++)
		if (snapshot->xip[i] == xid)
			return false;
	return true;
}

/*
 * The lowest xmax under which the commits up to the time show.  Most later ones lie above it, which
 * keeps the list of the hidden ones as short as PostgreSQL needs it.
 */
static TransactionId
lowest_xmax(Snapshot floor, Snapshot now, const TimedCommit *commits, int count, CommitTime time)
{
	TransactionId xmax = floor->xmax;

	for (const TimedCommit *commit = commits; commit < commits + count; commit++)
	{
		if (commit->time > time)
			continue;
		if (commit->has_subxids)
			return now->xmax;
		if (TransactionIdFollowsOrEquals(commit->xid, xmax))
		{
			xmax = commit->xid;
			TransactionIdAdvance(xmax);
		}
	}
	return xmax;
}

/*
 * The subtransactions of a hidden commit are not known any more.  Calling the snapshot overflowed
 * makes XidInMVCCSnapshot() find them through pg_subtrans.
 */
static SnapshotData
hide_later(Snapshot floor, Snapshot now, const TimedCommit *commits, int count, CommitTime time)
{
	SnapshotData result = *now;

	result.xmin = floor->xmin;
	result.xmax = lowest_xmax(floor, now, commits, count, time);
	result.xip = palloc((now->xcnt + count) * sizeof(TransactionId));
	result.xcnt = 0;
	for (uint32 i = 0; i < now->xcnt; i++)
		if (TransactionIdPrecedes(now->xip[i], result.xmax))
			result.xip[result.xcnt++] = now->xip[i];
	for (const TimedCommit *commit = commits; commit < commits + count; commit++)
		if (commit->time > time && snapshot_shows(&result, commit->xid) &&
			!snapshot_shows(floor, commit->xid))
		{
			result.xip[result.xcnt++] = commit->xid;
			result.suboverflowed |= commit->has_subxids;
		}
	return result;
}

/*
 * A branch that has committed here by now may yet get a time up to this one, so it is awaited.  One
 * that is exposed afterwards has committed since the clock was raised, or wrote nothing that is
 * read.
 */
bool
timed_snapshot_advance(TimedSnapshot *timed, CommitTime time)
{
	Snapshot floor = timed->snapshot;
	StringInfoData commits;
	SnapshotData result;
	Snapshot now;
	bool clear;
	bool possible;

	fault_point("before-advance");
	timeline_advance(time);
	exposure_await_obstacles(&timed->reads);
	now = exposure_snapshot(&timed->reads, &clear);

	initStringInfo(&commits);
	exposure_list(&commits);
	possible = timeline_read(timed->position, &commits);
	result = hide_later(floor, now, (TimedCommit *) commits.data,
						(int) (commits.len / sizeof(TimedCommit)), time);
	possible &= result.xcnt < (uint32) GetMaxSnapshotXidCount();
	if (possible)
	{
		timed->snapshot = keep_marked(&result, InvalidCommandId, timed->passings);
		snapshot_release(floor);
	}
	pfree(result.xip);
	pfree(commits.data);
	return possible;
}

/* What is visible and final on a node is a prefix of the order, so no time need be chosen for it.
 */
Snapshot
snapshot_take_alone(const BucketSet *reads, CommandId command)
{
	uint64 passings = passings_over;
	TimedSnapshot timed;
	Snapshot snapshot;
	bool clear;

	fault_point("before-snapshot");
	snapshot = exposure_snapshot(reads, &clear);
	if (likely(clear))
		return keep_marked(snapshot, command, passings);

	for (;;)
	{
		(void) timed_snapshot_begin(&timed, reads, 0);
		exposure_await_obstacles(reads);
		if (timed_snapshot_advance(&timed, timeline_tick()))
			break;
		snapshot_release(timed.snapshot);
	}
	timed.snapshot->curcid = command;
	return timed.snapshot;
}

/* PostgreSQL's own snapshots */

/* xmin stays, since snapmgr.c keeps the registered snapshots sorted by it. */
void
snapshot_overwrite(Snapshot target, const SnapshotData *source)
{
	Assert(target->copied && TransactionIdPrecedesOrEquals(target->xmin, source->xmin));
	target->xmax = source->xmax;
	target->xip = source->xip;
	target->xcnt = source->xcnt;
	target->subxip = source->subxip;
	target->subxcnt = source->subxcnt;
	target->suboverflowed = source->suboverflowed;
	snapshot_marks(target) =
		(snapshot_marks(target) & ~MARK_INCOMPLETE) | (snapshot_marks(source) & MARK_INCOMPLETE);
}

static TransactionId *
copy_for_transaction(const TransactionId *xids, int count)
{
	Size size = count * sizeof(TransactionId);

	/* A copy of an overflowed snapshot has a count of subtransactions, but not their ids. */
	return xids != NULL ? memcpy(MemoryContextAlloc(TopTransactionContext, size), xids, size)
						: NULL;
}

void
transaction_snapshot_replace(Snapshot source)
{
	Snapshot own = GetTransactionSnapshot();
	SnapshotData copy = *source;

	Assert(IsolationUsesXactSnapshot());
	if (!replaced)
		original = *own;
	replaced = true;
	copy.xip = copy_for_transaction(source->xip, (int) source->xcnt);
	copy.subxip = copy_for_transaction(source->subxip, source->subxcnt);
	snapshot_overwrite(own, &copy);
}

/* A later snapshot with the same xmax lists fewer transactions, unless it shows just the same. */
void
transaction_snapshot_update_copy(Snapshot snapshot)
{
	if (replaced && snapshot->snapshot_type == SNAPSHOT_MVCC && snapshot->copied &&
		snapshot->xmin == original.xmin && snapshot->xmax == original.xmax &&
		snapshot->xcnt == original.xcnt)
		snapshot_overwrite(snapshot, GetTransactionSnapshot());
}

void
transaction_snapshot_reset(void)
{
	replaced = false;
}
