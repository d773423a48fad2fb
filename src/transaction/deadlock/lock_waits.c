/*
 * lock_waits.c
 *	  Who waits for whom among this node's locks.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "base/util/compat.h"
#include "transaction/commit/commit.h"
#include "transaction/deadlock/deadlock.h"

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
