/*
 * branch.c
 *	  The table of this node's parts in two-phase commits.
 *
 * A branch is in the table before it can commit, and moves into the digests
 * after it has.  Under the lock, the digests and the table therefore tell
 * exactly which commits a snapshot shows.
 */
#include "postgres.h"

#include <signal.h>

#include "access/transam.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "catalog/catalog_cache.h"
#include "remote/dial.h"
#include "remote/message.h"
#include "transaction/branch.h"
#include "transaction/commit_record.h"
#include "transaction/standing.h"
#include "transaction/worker.h"

/* The database, since two nodes may share a server, and then the fields of the GlobalXact. */
#define GID_FORMAT GID_PREFIX "%u:%llx:%d:%llx:%lld:%c"

#define foreach_branch(branch)                                                                     \
	for (Branch *branch = shared->branches; branch < shared->branches + shared->nbranches; branch++)

void
global_xact_write(StringInfo out, const GlobalXact *global)
{
	pq_sendint64(out, global->id);
	pq_sendint32(out, global->coordinator);
	pq_sendint64(out, global->nodes);
	pq_sendint64(out, global->term);
	pq_sendbyte(out, global->stake);
}

GlobalXact
global_xact_read(StringInfo in)
{
	GlobalXact global;

	global.id = pq_getmsgint64(in);
	global.coordinator = pq_getmsgint(in, 4);
	global.nodes = pq_getmsgint64(in);
	global.term = pq_getmsgint64(in);
	global.stake = pq_getmsgbyte(in);
	return global;
}

char *
global_xact_gid(const GlobalXact *global)
{
	return psprintf(GID_FORMAT, MyDatabaseId, (unsigned long long) global->id, global->coordinator,
					(unsigned long long) global->nodes, (long long) global->term, global->stake);
}

static bool
parse_gid(const char *gid, Branch *branch)
{
	unsigned long long id;
	unsigned long long nodes;
	long long term;
	int coordinator;
	char stake;
	int length = 0;

	if (sscanf(gid, GID_FORMAT "%n", &branch->database, &id, &coordinator, &nodes, &term, &stake,
			   &length) != 6 ||
		gid[length] != '\0' || coordinator < 0 || coordinator >= MAX_NODES)
		return false;
	branch->global = (GlobalXact){id, coordinator, nodes, term, stake};
	return true;
}

static void
add_branch(const Branch *branch)
{
	if (shared->nbranches == shared->max_branches)
		elog(ERROR, "too many unfinished transactions");
	shared->branches[shared->nbranches++] = *branch;
}

/* The first backend to need the table enters the orphans of all databases. */
static void
load_branches(void)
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
		bool isnull;

		found[count].xid =
			DatumGetTransactionId(SPI_getbinval(row, SPI_tuptable->tupdesc, 2, &isnull));
		count += parse_gid(SPI_getvalue(row, SPI_tuptable->tupdesc, 1), &found[count]);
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
	foreach_branch (branch)
		if (branch->global.id == id && branch->database == MyDatabaseId)
			return branch;
	return NULL;
}

static void
abandon_branches(int code, Datum arg)
{
	bool any = false;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	foreach_branch (branch)
		if (branch->owner == MyProcPid)
		{
			branch->owner = 0;
			any = true;
		}
	shared_unlock();
	if (any)
		worker_wake();
}

void
branch_begin(const GlobalXact *global, const Origin *origin, bool coordinating)
{
	static bool exit_registered;
	bool fenced;
	Branch branch = {.global = *global,
					 .database = MyDatabaseId,
					 .coordinating = coordinating,
					 .owner = MyProcPid,
					 .origin = *origin};

	if (!exit_registered)
		on_shmem_exit(abandon_branches, 0);
	exit_registered = true;

	load_branches();
	commit_record_insert(global);
	branch.xid = GetTopTransactionId();
	branch.unacknowledged_until = after_milliseconds(ACKNOWLEDGE_DELAY_MS);

	/* Under the lock, since this node may have told others that it will never prepare it. */
	fenced = shared_lock(LW_EXCLUSIVE)->standing.ended_terms[global->coordinator] >= global->term;
	if (!fenced)
		add_branch(&branch);
	shared_unlock();
	if (fenced)
		report_fenced(global->coordinator);
}

static void
count_commit(uint64 *commits, uint64 *digests, const GlobalXact *global)
{
	(*commits)++;
	foreach_node_id (node, global->nodes)
		digests[node] += global->id;
}

void
branch_forget(uint64 id, bool committed)
{
	DatabaseState *state;
	Branch *branch;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(MyDatabaseId);
	branch = find_branch(id);
	if (branch != NULL)
	{
		if (committed && state != NULL)
			count_commit(&state->commits, state->digests, &branch->global);
		*branch = shared->branches[--shared->nbranches];
	}
	shared_unlock();
}

void
branch_finish_prepared(const GlobalXact *global, bool commit)
{
	FinishPreparedTransaction(global_xact_gid(global), commit);
	branch_forget(global->id, commit);
}

void
branch_set_doubt(uint64 id, Doubt doubt, Moment unacknowledged_until)
{
	Branch *branch;

	shared_lock(LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL)
	{
		branch->doubt = doubt;
		branch->unacknowledged_until = unacknowledged_until;
	}
	shared_unlock();
}

void
branch_note_committed(uint64 id)
{
	Branch *branch;

	shared_lock(LW_EXCLUSIVE);
	branch = find_branch(id);
	if (branch != NULL)
		branch->committed_elsewhere = true;
	shared_unlock();
}

void
branch_evict_owner(uint64 id)
{
	Branch *branch;

	/* The owner cannot exit while the lock is held. */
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

	load_branches();
	LWLockAcquire(shared->lock, LW_SHARED);
	foreach_branch (branch)
		if (branch->database == MyDatabaseId)
			branches = lappend(branches, memcpy(palloc(sizeof(Branch)), branch, sizeof(Branch)));
	shared_unlock();
	return branches;
}

static bool
find_doubtful_branch(Moment now, GlobalXact *global)
{
	bool found = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	foreach_branch (branch)
		if (branch->database == MyDatabaseId && !branch->coordinating &&
			branch->unacknowledged_until < now)
		{
			*global = branch->global;
			found = true;
		}
	shared_unlock();
	return found;
}

bool
branches_block_reads(void)
{
	GlobalXact global;

	load_branches();
	return find_doubtful_branch(steady_clock(), &global);
}

void
branches_await_settled(void)
{
	Moment start;
	GlobalXact global;

	load_branches();
	if (shared->nbranches == 0)
		return;

	/* What is acknowledged later than the start is none of this read's business. */
	start = steady_clock();
	for (int round = 0; find_doubtful_branch(start, &global); round++)
	{
		if (has_lasted(start, 2 * node_timeout))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("node \"%s\" cannot serve reads while a transaction is in doubt",
						   cluster_get()->members[cluster_get()->self].name),
					errdetail("Prepared transaction \"%s\" may have committed on other nodes.",
							  global_xact_gid(&global)),
					errhint("Start the nodes that colocate.in_doubt on that node names."));
		if (round == 0)
			worker_wake();
		pause_for(10);
	}
}

Snapshot
branches_snapshot(CommitDigest *digest)
{
	static SnapshotData snapshot = {.snapshot_type = SNAPSHOT_MVCC};
	DatabaseState *state;

	if (digest == NULL)
		return GetSnapshotData(&snapshot);

	load_branches();
	state = shared_lock(LW_SHARED);
	GetSnapshotData(&snapshot);
	digest->commits = state->commits;
	memcpy(digest->peers, state->digests, sizeof(digest->peers));
	foreach_branch (branch)
		if (branch->database == MyDatabaseId && !XidInMVCCSnapshot(branch->xid, &snapshot) &&
			TransactionIdDidCommit(branch->xid))
			count_commit(&digest->commits, digest->peers, &branch->global);
	shared_unlock();
	return &snapshot;
}
