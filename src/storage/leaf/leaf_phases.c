/*
 * leaf_phases.c
 *	  The steps by which an index comes or goes without blocking writers.
 *
 * They are the steps of PostgreSQL's own CONCURRENTLY, taken for all leaves
 * at once.  The shell's index, by which plans are made, is valid only while
 * every clone is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "storage/leaf/leaf.h"

/* Waits for the transactions that hold a lock in conflict with this one. */
static void
await_lockers(Oid shell, LOCKMODE lock)
{
	List *tags = NIL;
	ListCell *cell;

	foreach (cell, lappend_oid(leaf_clones(shell), shell))
	{
		LOCKTAG *tag = palloc(sizeof(LOCKTAG));

		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, lfirst_oid(cell));
		tags = lappend(tags, tag);
	}
	InvalidateCatalogSnapshot();
	WaitForLockersMultiple(tags, lock, false);
}

/* The index lacks the rows that were deleted before it was validated. */
static void
await_snapshots(void)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TransactionId limit = snapshot->xmin;

	UnregisterSnapshot(snapshot);
	InvalidateCatalogSnapshot();
	WaitForOlderSnapshots(limit, false);
}

static void
advance(IndexPhase phase, Oid index, bool is_clone)
{
	Oid table = IndexGetRelation(index, false);

	LockRelationOid(table, ShareUpdateExclusiveLock);
	PushActiveSnapshot(GetLatestSnapshot());
	if (phase == (is_clone ? PHASE_BUILD : PHASE_PUBLISH))
		index_concurrently_build(table, index);
	CommandCounterIncrement();

	if (phase == PHASE_VALIDATE && is_clone)
		validate_index(table, index, GetActiveSnapshot());
	else if (phase == PHASE_PUBLISH)
		index_set_state_flags(index, INDEX_CREATE_SET_VALID);
	else if (phase == PHASE_WITHDRAW)
		index_set_state_flags(index, INDEX_DROP_CLEAR_VALID);
	else if (phase == PHASE_RETIRE)
		index_concurrently_set_dead(table, index);
	PopActiveSnapshot();
	CacheInvalidateRelcacheByRelid(table);
}

static void
drop_index(Oid index)
{
	ObjectAddress address;

	ObjectAddressSet(address, RelationRelationId, index);
	PushActiveSnapshot(GetLatestSnapshot());
	performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_CONCURRENT_LOCK);
	PopActiveSnapshot();
}

void
index_phase_run(IndexPhase phase, Oid shell, Oid index)
{
	ListCell *cell;

	if (phase == PHASE_AWAIT_WRITERS)
		await_lockers(shell, ShareLock);
	else if (phase == PHASE_AWAIT_USERS)
		await_lockers(shell, AccessExclusiveLock);
	else if (phase == PHASE_AWAIT_SNAPSHOTS)
		await_snapshots();
	else if (phase == PHASE_DROP)
		drop_index(index);
	else
	{
		foreach (cell, leaf_clones(index))
			advance(phase, lfirst_oid(cell), true);
		advance(phase, index, false);
	}
}
