/*
 * lock_holders.c
 *	  Ends the sessions that hold advisory locks, before the cluster can go on without their node.
 *
 * An advisory lock is kept on its holder's node alone, and whoever wants it asks every unfenced
 * node (advisory/acquire.c).  So its holder must be gone before the others can stop asking.  They
 * stop when this node's lease has run out, when it has given up the lease or said that it has
 * stopped, or when it is removed.
 *
 * The node takes part in the last three, and ends the holders first.  The first can come about
 * while it is cut off, so the launcher, which never waits for the network, watches the leases.  If
 * the whole machine was paused, a holder may wake before the launcher does, and so it also checks
 * the lease itself, at each query and before it commits a write.
 *
 * The holders are found in PostgreSQL's lock table, so it does not matter how or when they took
 * their locks.  This file thus needs nothing of advisory/, and lies below all who must end holders.
 */
#include "postgres.h"

#include <signal.h>

#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/proc.h"

#include "base/util/compat.h"
#include "transaction/daemon/internal.h"

/* The first if "previous" is NULL, and NULL after the last. */
static PROCLOCK *
next_proclock(PGPROC *process, int partition, PROCLOCK *previous)
{
	return proclock_after(&process->myProcLocks[partition],
						  previous != NULL ? &previous->procLink
										   : proclock_list_start(&process->myProcLocks[partition]));
}

bool
advisory_lock_from_tag(const LOCKTAG *tag, LOCKMASK held, AdvisoryLock *lock)
{
	*lock = (AdvisoryLock){tag->locktag_field2, tag->locktag_field3, tag->locktag_field4,
						   (held & LOCKBIT_ON(ExclusiveLock)) ? ExclusiveLock : ShareLock};
	return tag->locktag_type == LOCKTAG_ADVISORY && held != 0 && advisory_lock_spans_cluster(lock);
}

static List *
add_if_advisory(List *locks, const PROCLOCK *held)
{
	AdvisoryLock lock;

	if (!advisory_lock_from_tag(&held->tag.myLock->tag, held->holdMask, &lock))
		return locks;
	return lappend(locks, memcpy(palloc(sizeof(lock)), &lock, sizeof(lock)));
}

List *
advisory_locks_of(PGPROC *process)
{
	List *locks = NIL;

	for (int partition = 0; partition < NUM_LOCK_PARTITIONS; partition++)
	{
		LWLock *guard = LockHashPartitionLockByIndex(partition);

		/*
		 * Other backends add to our lists only in FastPathTransferRelationLocks(), which moves no
		 * advisory lock.  So a list of ours that seems empty without the partition's lock has none.
		 */
		if (process == MyProc && next_proclock(process, partition, NULL) == NULL)
			continue;
		LWLockAcquire(guard, LW_SHARED);
		for (PROCLOCK *held = next_proclock(process, partition, NULL); held != NULL;
			 held = next_proclock(process, partition, held))
			locks = add_if_advisory(locks, held);
		LWLockRelease(guard);
	}
	return locks;
}

static bool
is_holder(PGPROC *process)
{
	List *locks = advisory_locks_of(process);
	bool any = locks != NIL;

	list_free_deep(locks);
	return any;
}

bool
lock_holders_exist(Oid database)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		PGPROC *process = GetPGProcByNumber(i);

		if (process->pid != 0 && process->databaseId == database && is_holder(process))
			return true;
	}
	return false;
}

/*
 * The signal is not waited for.  It is pending once kill() returns, and die() makes the holder's
 * next CHECK_FOR_INTERRUPTS() fatal.  The pid is read twice, since the PGPROC may pass to another
 * backend while its locks are read.
 */
void
lock_holders_end(Oid database)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		PGPROC *process = GetPGProcByNumber(i);
		int pid = process->pid;

		if (pid == 0 || process->databaseId != database || !is_holder(process) ||
			process->pid != pid)
			continue;
		ereport(LOG, errmsg("terminating process %d, which holds an advisory lock", pid),
				errdetail("The other nodes may go on without this one, and give the lock to "
						  "another session."));
		kill(pid, SIGTERM);
	}
}

/*
 * A node that is alone needs no lease.  One that has had none grants no lock, and one that has
 * dropped it has ended its holders already.
 */
static Moment
holders_deadline(const Standing *standing)
{
	return standing->has_peers && standing->lease_end != 0 ? standing->lease_end : NEVER;
}

Moment
lock_holders_end_unleased(void)
{
	Moment next = NEVER;

	for (int i = 0; i < MAX_DATABASES; i++)
	{
		Moment deadline;
		Oid database;

		LWLockAcquire(shared->lock, LW_SHARED);
		database = shared->databases[i].database;
		deadline = holders_deadline(&shared->databases[i].standing);
		shared_unlock();

		if (steady_clock() >= deadline)
			lock_holders_end(database);
		else
			next = Min(next, deadline);
	}
	return next;
}

/* Every statement comes here, so this reads without the lock, as standing_verdict() does. */
void
lock_holder_check_lease(void)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);

	if (state != NULL && unlikely(steady_clock() >= holders_deadline(&state->standing)) &&
		is_holder(MyProc))
		ereport(FATAL, errcode(ERRCODE_ADMIN_SHUTDOWN),
				errmsg("terminating connection because its advisory locks may be lost"),
				errdetail("This node has no lease, so the others may go on without it."),
				errhint("Connect to another node, and take the locks again."));
}
