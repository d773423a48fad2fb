/*
 * deadlock.c
 *	  Finds cycles of lock waits that span nodes, and breaks them.
 *
 * All backends that work for one client's transaction are one vertex.  A cycle
 * is broken at its youngest transaction, by the worker of the node on which
 * that one waits, so the workers choose one victim without talking of it.
 * A transaction that uses no links counts as the oldest, and is never the victim.
 *
 * Only waits older than deadlock_timeout count.  PostgreSQL has then dealt
 * with any cycle that it can see by itself.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/deadlock/internal.h"

/* The time that PostgreSQL's own check gets. */
#define LOCAL_CHECK_MS 50

/* Has no padding, so it can be sent and compared as bytes. */
typedef struct Wait
{
	Origin waiter;
	Origin holder;
	int32 node;
	int32 pid;
	TimestampTz since;
} Wait;

typedef struct Waits
{
	Wait *items;
	int count;
} Waits;

/* Who blocks whom on this node */

static List *
add_blocker(List *blockers, Blocker blocker)
{
	return lappend(blockers, memcpy(palloc(sizeof(Blocker)), &blocker, sizeof(Blocker)));
}

/* A prepared transaction has no process, but is known by the lock on its own xid. */
static TransactionId
prepared_xid(const LockInstanceData *holder, const LockData *locks)
{
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->pid == 0 && lock->locktag.locktag_type == LOCKTAG_TRANSACTION &&
			same_lock_holder(lock, holder))
			return lock->locktag.locktag_field1;
	}
	return InvalidTransactionId;
}

static Origin
prepared_origin(TransactionId xid)
{
	ListCell *cell;

	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		if (branch->xid == xid && branch->owner != 0)
			return branch->origin;
	}
	return (Origin){0};
}

static List *
blocking_prepared(const LockInstanceData *waiter, const LockData *locks)
{
	LOCKMASK conflicts =
		GetLockTagsMethodTable(&waiter->locktag)->conflictTab[waiter->waitLockMode];
	List *blockers = NIL;

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *holder = &locks->locks[i];
		TransactionId xid;

		if (holder->pid != 0 || (holder->holdMask & conflicts) == 0 ||
			memcmp(&holder->locktag, &waiter->locktag, sizeof(LOCKTAG)) != 0)
			continue;
		xid = prepared_xid(holder, locks);
		if (TransactionIdIsValid(xid))
			blockers = add_blocker(blockers, (Blocker){0, xid, prepared_origin(xid)});
	}
	return blockers;
}

List *
blockers_of(const LockInstanceData *waiter, const LockData *locks)
{
	ArrayType *array =
		DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(waiter->pid)));
	const int32 *pids = (int32 *) ARR_DATA_PTR(array);
	List *blockers = blocking_prepared(waiter, locks);
	List *seen = list_make1_int(0);

	/* The members of a parallel query all go by their leader's pid. */
	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
	{
		if (list_member_int(seen, pids[i]))
			continue;
		seen = lappend_int(seen, pids[i]);
		blockers =
			add_blocker(blockers, (Blocker){pids[i], InvalidTransactionId, origin_of(pids[i])});
	}
	return blockers;
}

/* This node's waits */

/*
 * PostgreSQL times waits by the wall clock.  If that has been set back, a wait seems to begin in
 * the future, and counts as long.
 */
static bool
is_long_wait(TimestampTz since, TimestampTz now)
{
	return since != 0 &&
		   (TimestampDifferenceExceeds(since, now, DeadlockTimeout + LOCAL_CHECK_MS) ||
			TimestampDifferenceExceeds(now, since, DeadlockTimeout));
}

/* A cheap test without locks.  A wait that it misses is found in the worker's next round. */
static bool
any_long_wait(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (int i = 0; i < MaxBackends; i++)
	{
		PGPROC *proc = &ProcGlobal->allProcs[i];

		if (proc->databaseId == MyDatabaseId && proc->waitLock != NULL &&
			is_long_wait(pg_atomic_read_u64(&proc->waitStart), now))
			return true;
	}
	return false;
}

static void
add_waits(StringInfo out, const LockInstanceData *waiter, const LockData *locks)
{
	ListCell *cell;

	foreach (cell, blockers_of(waiter, locks))
	{
		const Blocker *blocker = lfirst(cell);
		Wait wait = {origin_of(waiter->leaderPid), blocker->origin, cluster_get()->self,
					 waiter->pid, waiter->waitStart};

		if (blocker->origin.pid != 0)
			appendBinaryStringInfo(out, (char *) &wait, sizeof(wait));
	}
}

static void
handle_lock_waits(StringInfo body, StringInfo reply)
{
	TimestampTz now = GetCurrentTimestamp();
	LockData *locks;

	if (!any_long_wait())
		return;
	locks = GetLockStatusData();
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *waiter = &locks->locks[i];

		if (waiter->waitLockMode != NoLock && is_long_wait(waiter->waitStart, now))
			add_waits(reply, waiter, locks);
	}
}

/* The graph */

static Waits
gather_waits(void)
{
	StringInfo all = makeStringInfo();

	fan_out_gather(cluster_get()->nodes, REQUEST_LOCK_WAITS, all);
	return (Waits){(Wait *) all->data, all->len / sizeof(Wait)};
}

static void
keep_common_waits(Waits *waits, Waits others)
{
	int kept = 0;

	for (int i = 0; i < waits->count; i++)
		for (int j = 0; j < others.count; j++)
			if (memcmp(&waits->items[i], &others.items[j], sizeof(Wait)) == 0)
			{
				waits->items[kept++] = waits->items[i];
				break;
			}
	waits->count = kept;
}

/* Positive if a is the younger. */
static int
compare_origins(const Origin *a, const Origin *b)
{
	if (a->start != b->start)
		return a->start > b->start ? 1 : -1;
	return a->node != b->node ? a->node - b->node : a->pid - b->pid;
}

/* Whether a chain of waits leads to the victim through older transactions only. */
static bool
leads_to(Waits waits, bool *followed, const Origin *from, const Origin *victim)
{
	int order = compare_origins(from, victim);

	check_stack_depth();
	if (order >= 0)
		return order == 0;
	for (int i = 0; i < waits.count; i++)
		if (!followed[i] && compare_origins(&waits.items[i].waiter, from) == 0)
		{
			followed[i] = true;
			if (leads_to(waits, followed, &waits.items[i].holder, victim))
				return true;
		}
	return false;
}

/* The local wait of the oldest victim; its abort may spare the younger ones. */
static const Wait *
find_victim(Waits waits)
{
	bool *followed = palloc(waits.count * sizeof(bool));
	const Wait *victim = NULL;

	for (int i = 0; i < waits.count; i++)
	{
		const Wait *wait = &waits.items[i];

		memset(followed, 0, waits.count * sizeof(bool));
		if (wait->node == cluster_get()->self && wait->waiter.start != 0 &&
			(victim == NULL || compare_origins(&wait->waiter, &victim->waiter) < 0) &&
			leads_to(waits, followed, &wait->holder, &wait->waiter))
			victim = wait;
	}
	return victim;
}

/*
 * Does what CheckDeadLock() does, under the same locks.  RemoveFromWaitQueue() marks the wait as
 * failed, and when the latch wakes the victim in ProcSleep(), it raises the usual error by itself.
 *
 * The victim may have been granted its lock since the waits were gathered, and be in another wait
 * that is part of no cycle.  So the start of the wait is compared, under the locks that a grant
 * needs.
 */
static bool
fail_wait(const Wait *wait)
{
	PGPROC *proc = BackendPidGetProc(wait->pid);
	bool waiting;

	if (proc == NULL)
		return false;
	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
		LWLockAcquire(LockHashPartitionLockByIndex(i), LW_EXCLUSIVE);

	waiting = proc->pid == wait->pid && proc->waitLock != NULL &&
			  proc->waitStatus == PROC_WAIT_STATUS_WAITING &&
			  pg_atomic_read_u64(&proc->waitStart) == wait->since;
	if (waiting)
	{
		RemoveFromWaitQueue(proc, LockTagHashCode(&proc->waitLock->tag));
		SetLatch(&proc->procLatch);
	}

	for (int i = NUM_LOCK_PARTITIONS; --i >= 0;)
		LWLockRelease(LockHashPartitionLockByIndex(i));
	return waiting;
}

static void
break_deadlocks(void)
{
	const Wait *victim;
	Waits waits;

	if (!any_long_wait())
		return;
	waits = gather_waits();
	if (find_victim(waits) == NULL)
		return;

	/*
	 * The nodes answered at different moments, so one wait of the cycle may have ended before
	 * another began.  Waits that are in both rounds, with the same start, all existed between the
	 * rounds.
	 */
	keep_common_waits(&waits, gather_waits());
	victim = find_victim(waits);
	if (victim != NULL && fail_wait(victim))
		ereport(
			LOG, errmsg("broke a deadlock across nodes at process %d", victim->pid),
			errdetail(
				"It works for process %d of node \"%s\", and waited for process %d of node \"%s\".",
				victim->waiter.pid, cluster_get()->members[victim->waiter.node].name,
				victim->holder.pid, cluster_get()->members[victim->holder.node].name));
}

/* The victim's error lists the cycle that its own backend has found, which is none. */
void
deadlock_explain(ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED && error->detail != NULL &&
		error->detail[0] == '\0')
	{
		error->detail = pstrdup("Transactions wait for each other's locks on several nodes, and "
								"this one is the youngest.");
		error->detail_log = NULL;
		error->hint = pstrdup("Run the transaction again.");
	}
}

void
deadlock_init(void)
{
	request_register_special(REQUEST_LOCK_WAITS, handle_lock_waits,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
	worker_register_task(break_deadlocks, 0);
}
