/*
 * branch.c
 *	  The table of this node's parts in two-phase commits.
 *
 * The table is in shared memory.  Recovery finds its orphans there, and exposure.c the commits that
 * are not final.
 *
 * A branch is in the table before it can commit, and is recorded in the timeline before its
 * exposure ends.  So whoever takes a snapshot, and then reads first the table and then the
 * timeline, finds every branch that the snapshot shows.
 */
#include "postgres.h"

#include <signal.h>

#include "access/transam.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

#define COMPLETION_POLL_MS 50

/* See commit_announce_prepare(). */
#define SUBSCRIPTION_GID_PREFIX "pg_gid_"

/*
 * The database, since two nodes may share a server, and then the fields of the
 * GlobalXact.  Its kind is 'p' for placement, 's' if the coordinator has a sole
 * copy, and else 'r'.  A name that 0.1.0 has stored ends with that.  The last two
 * parts are there only if it wrote ordinary tables on this node, and if it notifies.
 */
#define GID_HEAD GID_PREFIX "%u:%llx:%d:%llx:%lld:%c"
#define GID_TAIL ":%lld:%llx"
#define GID_ORDINARY ":ordinary=%llx"
#define GID_NOTIFIES ":notifies"

void
global_xact_write(StringInfo out, const GlobalXact *global)
{
	pq_sendint64(out, global->id);
	pq_sendint32(out, global->coordinator);
	pq_sendint64(out, global->nodes);
	pq_sendint64(out, global->term);
	pq_sendint64(out, global->epoch);
	pq_sendint64(out, global->sole);
	pq_sendbyte(out, global->placement);
	pq_sendbyte(out, global->notifies);
}

GlobalXact
global_xact_read(StringInfo in)
{
	GlobalXact global = {0};

	global.id = pq_getmsgint64(in);
	global.coordinator = pq_getmsgint(in, 4);
	global.nodes = pq_getmsgint64(in);
	global.term = pq_getmsgint64(in);
	global.epoch = pq_getmsgint64(in);
	global.sole = pq_getmsgint64(in);
	global.placement = pq_getmsgbyte(in);
	global.notifies = pq_getmsgbyte(in);
	return global;
}

char *
global_xact_gid(const GlobalXact *global)
{
	char *head =
		psprintf(GID_HEAD, MyDatabaseId, (unsigned long long) global->id, global->coordinator,
				 (unsigned long long) global->nodes, (long long) global->term,
				 global->placement								   ? 'p'
				 : node_set_has(global->sole, global->coordinator) ? 's'
																   : 'r');

	if (global->epoch == 0)
		return head;
	return psprintf(
		"%s" GID_TAIL "%s%s", head, (long long) global->epoch, (unsigned long long) global->sole,
		global->ordinary != 0 ? psprintf(GID_ORDINARY, (unsigned long long) global->ordinary) : "",
		global->notifies ? GID_NOTIFIES : "");
}

static bool
parse_gid(const char *gid, Branch *branch)
{
	unsigned long long id;
	unsigned long long nodes;
	unsigned long long sole;
	unsigned long long ordinary = 0;
	long long term;
	long long epoch = 0;
	int coordinator;
	char kind;
	int count = sscanf(gid, GID_HEAD GID_TAIL GID_ORDINARY, &branch->database, &id, &coordinator,
					   &nodes, &term, &kind, &epoch, &sole, &ordinary);

	if ((count != 6 && count < 8) || coordinator < 0 || coordinator >= MAX_NODES)
		return false;
	if (count == 6)
		sole = kind == 's' ? nodes : kind == 'r' ? nodes & ~NODE_SET(coordinator) : 0;
	branch->global = (GlobalXact){id, coordinator, nodes, term, epoch, sole, kind == 'p'};
	branch->global.notifies = strstr(gid, GID_NOTIFIES) != NULL;
	branch->global.ordinary = ordinary;

	/* Which leaves it wrote is not known any more. */
	branch->written = buckets_of_unknown_writes(branch->global.placement, ordinary);
	branch->has_subxids = true;
	branch->unseen_until = steady_clock();
	return true;
}

static void
add_branch(const Branch *branch)
{
	Assert(LWLockHeldByMeInMode(shared->lock, LW_EXCLUSIVE));
	if (shared->nbranches == shared->max_branches)
		elog(ERROR, "too many unfinished transactions");
	shared->branches[shared->nbranches++] = *branch;
	buckets_count_branch(&branch->written, 1);
}

/*
 * After a restart, the first backend to need the table enters the prepared transactions of all
 * databases, as orphans.  Several may list them at once, and only the first to get the lock adds
 * its list.  That list has no branch of a running backend, since branch_begin() comes here first.
 *
 * The flag is read without the lock.  The two memory barriers make sure that a backend which sees
 * it set also sees the entries, and does not answer that it has no trace of a prepared transaction.
 */
void
branches_load(void)
{
	Branch *found;
	int count = 0;

	if (likely(shared->branches_loaded))
	{
		pg_read_barrier();
		return;
	}

	/* A standby's prepared transactions come and go by themselves. */
	if (RecoveryInProgress())
		return;

	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (SPI_execute("SELECT gid, transaction FROM pg_catalog.pg_prepared_xact()", true, 0) < 0)
		elog(ERROR, "could not list the prepared transactions");
	PopActiveSnapshot();

	found = palloc0(SPI_processed * sizeof(Branch));
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		const char *gid = SPI_getvalue(row, SPI_tuptable->tupdesc, 1);
		bool isnull;

		found[count].xid =
			DatumGetTransactionId(SPI_getbinval(row, SPI_tuptable->tupdesc, 2, &isnull));
		if (parse_gid(gid, &found[count]))
			count++;
		else if (strncmp(gid, SUBSCRIPTION_GID_PREFIX, strlen(SUBSCRIPTION_GID_PREFIX)) == 0)
			timeline_watch(found[count].xid);
	}

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < count && !shared->branches_loaded; i++)
		add_branch(&found[i]);
	pg_write_barrier();
	shared->branches_loaded = true;
	shared_unlock();
	SPI_finish();
}

static Branch *
find_branch(uint64 id)
{
	Assert(LWLockHeldByMe(shared->lock));
	foreach_branch (branch)
		if (branch->global.id == id && branch->database == MyDatabaseId)
			return branch;
	return NULL;
}

/* Runs when a backend exits, and leaves its branches to the worker. */
static void
abandon_branches(int code, Datum arg)
{
	bool any = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	foreach_branch (branch)
		if (branch->owner == MyProcPid)
		{
			branch->owner = 0;
			branch->awaited = false;
			any = true;
		}
	shared_unlock();
	if (any)
		worker_wake();
}

XLogRecPtr
branch_begin(GlobalXact *global, const Origin *origin, bool coordinating)
{
	static bool exit_registered;
	XLogRecPtr position;
	bool fenced;
	Branch branch = {.global = *global,
					 .database = MyDatabaseId,
					 .coordinating = coordinating,
					 .owner = MyProcPid,
					 .origin = *origin,
					 .members = node_set_size(cluster_get()->roster),
					 .since = steady_clock(),
					 .unseen_until = after_milliseconds(UNSEEN_MS),
					 .written = buckets_written(global->placement)};

	Assert(node_set_has(global->nodes, global->coordinator));
	if (!exit_registered)
		on_shmem_exit(abandon_branches, 0);
	exit_registered = true;

	branches_load();
	branch.global.ordinary = global->ordinary = buckets_ordinary(&branch.written);
	commit_record_insert(global, !buckets_are_empty(&branch.written));
	position = XactLastRecEnd;
	branch.xid = GetTopTransactionId();
	branch.has_subxids = MyProc->subxidStatus.count > 0 || MyProc->subxidStatus.overflowed;
	vote_declare_branch(global);

	/*
	 * Once the coordinator's term has ended, handle_outcomes() tells others that a transaction
	 * without a branch will never be prepared here, and they roll it back.  It reads the term and
	 * then the table, so the test and the insertion must be under one hold of the lock.
	 */
	fenced = shared_lock(LW_EXCLUSIVE)->standing.ended_terms[global->coordinator] >= global->term;
	if (!fenced)
		add_branch(&branch);
	shared_unlock();
	if (fenced)
		report_fenced(global->coordinator);
	return position;
}

/* Returns a copy.  One that has left nothing here for anybody to use is not exposed. */
static Branch
expose(uint64 id)
{
	Branch copy = {0};
	Branch *branch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL && branch->exposure == 0 && !buckets_are_empty(&branch->written))
	{
		branch->exposure = ++shared->exposures;
		branch->since = steady_clock();
		buckets_count_exposed(&branch->written, 1);
	}
	if (branch != NULL)
		copy = *branch;
	shared_unlock();
	return copy;
}

void
branch_expose(uint64 id)
{
	(void) expose(id);
}

static TimedCommit
as_commit(const Branch *branch, CommitTime time)
{
	return (TimedCommit){branch->xid, branch->has_subxids, buckets_rows(&branch->written), time};
}

/*
 * Without a time from its coordinator, a commit gets the present one.  The worker has heard from
 * each node that has committed it, so that is no earlier than the coordinator's.  But the nodes
 * then differ on the time, which "recovered" tells the cuts that are being taken.
 */
static void
end_exposure(Branch *branch, bool committed, CommitTime time)
{
	DatabaseState *state = shared_find_database(MyDatabaseId);

	if (branch->exposure == 0)
		return;
	if (committed && time == 0 && state != NULL)
		state->recovered = steady_clock();
	if (committed)
		timeline_record(as_commit(branch, time != 0 ? time : timeline_tick()));
	buckets_count_exposed(&branch->written, -1);
	branch->exposure = 0;
}

static void
conclude(uint64 id, bool committed, CommitTime time, bool keep)
{
	Branch *branch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL)
		end_exposure(branch, committed, time);
	if (branch != NULL && !keep)
	{
		buckets_count_branch(&branch->written, -1);
		*branch = shared->branches[--shared->nbranches];
	}
	shared_unlock();
	ConditionVariableBroadcast(&shared->branch_changed);
}

void
branch_make_final(uint64 id)
{
	conclude(id, true, 0, true);
}

void
branch_complete(uint64 id, CommitTime time)
{
	conclude(id, true, time, false);
}

void
branch_forget(uint64 id, bool committed)
{
	conclude(id, committed, 0, false);
}

/*
 * The exposure must begin before FinishPreparedTransaction() makes the commit visible, and the
 * branch must stay until afterwards.  Otherwise handle_outcomes() could find neither it nor its
 * record.
 */
void
branch_finish_prepared(const GlobalXact *global, bool commit)
{
	char *gid = global_xact_gid(global);
	Branch branch = commit ? expose(global->id) : (Branch){0};

	if (commit)
		timeline_begin_commit(as_commit(&branch, 0), false);
	FinishPreparedTransaction(gid, commit);
	timeline_end_commit();
	if (commit)
		progress_advance(XactLastRecEnd);
	if (branch.exposure == 0)
		branch_forget(global->id, commit);
}

/* Returns false if the branch is gone. */
static bool
hand_to_worker(uint64 id, bool awaited)
{
	Branch *branch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL)
	{
		branch->awaited = awaited;
		branch->owner = awaited ? MyProcPid : 0;
	}
	shared_unlock();
	return branch != NULL;
}

/*
 * The worker forgets a branch whose owner waits only when the client may be answered
 * (complete_branches()).  So the branch's absence is the signal.  Giving up makes it an orphan
 * under the same lock, so a later removal cannot be mistaken for that signal.
 */
bool
branch_await_completion(const GlobalXact *global, Moment deadline)
{
	bool waits = true;

	while (waits)
	{
		waits = steady_clock() < deadline && !QueryCancelPending && !ProcDiePending &&
				!term_has_ended(global->coordinator, global->term);
		if (!hand_to_worker(global->id, waits))
			return true;
		worker_wake();
		if (waits)
			pause_for(COMPLETION_POLL_MS);
	}
	return false;
}

void
branch_store_doubt(const Branch *copy)
{
	Branch *branch;

	shared_lock(LW_EXCLUSIVE);
	branch = find_branch(copy->global.id);
	if (branch != NULL)
	{
		branch->unseen_until = copy->unseen_until;
		branch->noted = copy->noted;
		branch->doubt = copy->doubt;
		branch->decided = copy->decided;
		branch->examined = copy->examined;
		branch->unheeded = copy->unheeded;
		branch->fences = copy->fences;
	}
	shared_unlock();
	ConditionVariableBroadcast(&shared->branch_changed);
}

void
branch_store_teller(uint64 id, int teller)
{
	Branch *branch;

	shared_lock(LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL)
		branch->told_by |= NODE_SET(teller);
	shared_unlock();
}

void
branch_evict_owner(uint64 id)
{
	Branch *branch;

	/* An exiting owner needs the lock in abandon_branches(), so its pid is not reused meanwhile. */
	shared_lock(LW_SHARED);
	branch = find_branch(id);
	if (branch != NULL && branch->owner != 0)
		kill(branch->owner, SIGTERM);
	shared_unlock();
}

List *
branches_list(void)
{
	List *branches = NIL;

	branches_load();
	LWLockAcquire(shared->lock, LW_SHARED);
	foreach_branch (branch)
		if (branch->database == MyDatabaseId)
			branches = lappend(branches, memcpy(palloc(sizeof(Branch)), branch, sizeof(Branch)));
	shared_unlock();
	return branches;
}
