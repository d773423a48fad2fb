/*
 * timeline.c
 *	  The clock that orders the commits of all nodes, and this server's recent commits.
 *
 * The clock never goes back.  Every message carries its sender's, and raises its receiver's.  A
 * commit gets a time above the clock once it is visible.  So it comes after every commit that its
 * transaction or session has seen, on whichever node.  The clock also keeps up with the wall clock,
 * which puts unrelated commits in the order of real time as far as the machines agree on that.
 * Nothing else rests on the wall clock.
 *
 * PostgreSQL calls us only some time after it has made a commit visible.  Meanwhile another backend
 * could read the rows, and then commit or send a message with a time that is too low.  So a
 * committer announces itself beforehand, and whoever reads the clock first gives a time to the
 * announced commits that have become visible.  The times are thus in the order of visibility, and
 * any snapshot of this server shows the commits up to some time.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/twophase.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "base/util/compat.h"
#include "base/util/shared_area.h"
#include "network/protocol/internal.h"

typedef struct Committer
{
	TimedCommit commit;
	const volatile PGPROC *process; /* NULL for COMMIT PREPARED */
	bool recorded;					/* it goes among the recent commits when it gets its time */
	bool visible;
	struct Committer *next; /* among those without a time */
} Committer;

typedef struct Timeline
{
	pg_atomic_uint64 clock;

	/* The lock guards the rest. */
	Committer *volatile untimed;
	CommitTime latest; /* of the recent commits */
	uint64 count;
	TimedCommit recent[RECENT_COMMITS];
	Committer committers[FLEXIBLE_ARRAY_MEMBER]; /* one for each backend, then the watched */
} Timeline;

static Timeline *timeline;
static LWLock *lock;

static Committer *announced;
static CommitTime own_commit;

void
timeline_advance(CommitTime time)
{
	uint64 clock = pg_atomic_read_u64(&timeline->clock);

	while (clock < time && !pg_atomic_compare_exchange_u64(&timeline->clock, &clock, time))
		continue;
}

static CommitTime
next_time(void)
{
	TimestampTz wall = GetCurrentTimestamp();

	timeline_advance(Max(wall, 0));
	return pg_atomic_add_fetch_u64(&timeline->clock, 1);
}

static void
record(TimedCommit commit)
{
	timeline->recent[timeline->count++ % RECENT_COMMITS] = commit;
	timeline->latest = Max(timeline->latest, commit.time);
}

static bool
note_newly_visible(void)
{
	bool any = false;

	for (Committer *other = timeline->untimed; other != NULL; other = other->next)
		if (!other->visible &&
			(other->process != NULL ? other->process->xid != other->commit.xid
									: !TransactionIdIsInProgress(other->commit.xid)))
			any = other->visible = true;
	return any;
}

/*
 * One pass could find A still running, and then B visible, although A has committed before B.  So
 * the passes go on until one finds nothing new.  What has been found was then all that was visible
 * at one instant, and may share a time.
 *
 * The clock is raised before the list is shortened, as timeline_now() reads them without the lock
 * in the opposite order.
 */
static void
time_visible_commits(void)
{
	Committer *volatile *place = &timeline->untimed;
	CommitTime time;

	Assert(LWLockHeldByMeInMode(lock, LW_EXCLUSIVE));
	if (!note_newly_visible())
		return;
	do
		pg_read_barrier();
	while (note_newly_visible());

	time = next_time();
	while (*place != NULL)
	{
		Committer *other = *place;

		if (!other->visible)
		{
			place = &other->next;
			continue;
		}
		other->commit.time = time;
		if (other->recorded)
			record(other->commit);
		*place = other->next;
	}
}

CommitTime
timeline_now(void)
{
	pg_read_barrier();
	if (timeline->untimed != NULL)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		time_visible_commits();
		LWLockRelease(lock);
	}
	pg_read_barrier();
	return pg_atomic_read_u64(&timeline->clock);
}

CommitTime
timeline_tick(void)
{
	(void) timeline_now();
	return next_time();
}

/* Committing */

void
timeline_begin_commit(TimedCommit commit, bool recorded)
{
	Assert(announced == NULL);
	announced = &timeline->committers[my_proc_number()];
	LWLockAcquire(lock, LW_EXCLUSIVE);
	*announced = (Committer){.commit = commit,
							 .process = MyProc->xid == commit.xid ? MyProc : NULL,
							 .recorded = recorded,
							 .next = timeline->untimed};
	timeline->untimed = announced;
	LWLockRelease(lock);
}

void
timeline_end_commit(void)
{
	if (announced == NULL)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	time_visible_commits();

	/* It is still there only if the commit has failed. */
	for (Committer *volatile *place = &timeline->untimed; *place != NULL; place = &(*place)->next)
		if (*place == announced)
		{
			*place = announced->next;
			break;
		}
	own_commit = announced->commit.time;
	LWLockRelease(lock);
	announced = NULL;
}

/* Those that are prepared, and those that are about to be. */
static int
max_watched(void)
{
	return max_prepared_xacts + MaxBackends;
}

/*
 * It counts as announced for as long as it runs or is prepared, which costs each reader of the
 * clock a look at it.  If it is rolled back it gets a time too, which does no harm.
 */
void
timeline_watch(TransactionId xid)
{
	Committer *watched = timeline->committers + MaxBackends;
	Committer *vacant = NULL;
	bool known = false;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	time_visible_commits();
	for (Committer *other = watched; other < watched + max_watched(); other++)
		if (other->visible || !TransactionIdIsValid(other->commit.xid))
			vacant = other;
		else
			known |= other->commit.xid == xid;
	if (!known && vacant != NULL)
	{
		*vacant = (Committer){
			.commit = {xid, true, ROWS_ANY}, .recorded = true, .next = timeline->untimed};
		timeline->untimed = vacant;
	}
	LWLockRelease(lock);
	if (vacant == NULL)
		elog(ERROR, "too many prepared transactions");
}

CommitTime
timeline_own_commit(void)
{
	return own_commit;
}

void
timeline_record(TimedCommit commit)
{
	timeline_advance(commit.time);
	LWLockAcquire(lock, LW_EXCLUSIVE);
	record(commit);
	LWLockRelease(lock);
}

/* Reading */

uint64
timeline_position(CommitTime *latest)
{
	uint64 count;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	time_visible_commits();
	count = timeline->count;
	if (latest != NULL)
		*latest = timeline->latest;
	LWLockRelease(lock);
	return count;
}

bool
timeline_read(uint64 position, StringInfo commits)
{
	bool complete;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	time_visible_commits();
	complete = timeline->count - position <= RECENT_COMMITS;
	if (!complete)
		position = timeline->count - RECENT_COMMITS;
	for (; position < timeline->count; position++)
		appendBinaryStringInfo(commits, (char *) &timeline->recent[position % RECENT_COMMITS],
							   sizeof(TimedCommit));
	LWLockRelease(lock);
	return complete;
}

static Size
timeline_size(void)
{
	return offsetof(Timeline, committers) + (MaxBackends + max_watched()) * sizeof(Committer);
}

static void
attach_timeline(const char *name, LWLock *own_lock)
{
	bool found;

	lock = own_lock;
	timeline = ShmemInitStruct(name, timeline_size(), &found);
	if (!found)
	{
		memset(timeline, 0, timeline_size());
		pg_atomic_init_u64(&timeline->clock, 0);
	}
}

void
timeline_init(void)
{
	static const SharedArea area = {"colocate timeline", timeline_size, attach_timeline};

	shared_area_register(&area);
}
