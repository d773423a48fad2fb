/*
 * serializable.c
 *	  Begins a SERIALIZABLE transaction on each node, and finds a safe snapshot for DEFERRABLE.
 *
 * PostgreSQL's record of the transaction exists on every node before the cut is taken there.  So it
 * takes more transactions for concurrent than are, but never fewer.  commit/vote.c has the rest.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "storage/predicate.h"
#include "storage/shmem.h"
#include "utils/snapmgr.h"

#include "base/util/predicate_lists.h"
#include "transaction/snapshot/internal.h"

/* An entry may be used again, so it is known by its transaction too. */
typedef struct Watched
{
	const SERIALIZABLEXACT *entry;
	VirtualTransactionId vxid;
} Watched;

/* The last of PostgreSQL's numbers for commits, before this node's snapshot. */
static SerCommitSeqNo last_before_snapshot;

/* The transaction's id, if that is older than its record and has not been entered yet. */
static TransactionId early_xid;

static PredXactList
transactions(void)
{
	static PredXactList list;
	bool found = true;

	if (list == NULL)
		list = ShmemInitStruct("PredXactList", PREDICATE_TRANSACTIONS_SIZE, &found);
	if (!found)
		elog(FATAL, "could not find the list of serializable transactions");
	return list;
}

/*
 * PostgreSQL stops watching a READ ONLY transaction once no writer on this node can harm it, but
 * one that is about to begin here still may.  So it is begun anew as a writer.  It is made READ
 * ONLY again unless another of those has come to count on its end meanwhile.
 */
static void
begin_again(bool read_only)
{
	static SnapshotData unused = {.snapshot_type = SNAPSHOT_MVCC};
	PredXactList list = transactions();
	bool declared = XactReadOnly;
	SERIALIZABLEXACT *own;

	ReleasePredicateLocks(false, false);
	XactReadOnly = false;
	PG_TRY();
	{
		(void) GetSerializableTransactionSnapshot(&unused);
		predicate_register_early_xid();
		own = ShareSerializableXact();
		LWLockAcquire(SerializableXactHashLock, LW_EXCLUSIVE);
		if (read_only && predicate_list_is_empty(&own->possibleUnsafeConflicts))
		{
			own->flags |= SXACT_FLAG_READ_ONLY;
			list->WritableSxactCount--;
		}
		LWLockRelease(SerializableXactHashLock);
	}
	PG_FINALLY();
	{
		XactReadOnly = declared;
	}
	PG_END_TRY();
}

bool
serializable_is_read_only(void)
{
	const SERIALIZABLEXACT *own = ShareSerializableXact();

	return own == NULL || (own->flags & SXACT_FLAG_READ_ONLY) != 0;
}

void
serializable_after_lock(void)
{
	if (!FirstSnapshotSet && !serving_link())
		early_xid = GetTopTransactionIdIfAny();
}

void
serializable_before_snapshot(bool read_only)
{
	PredXactList list = transactions();

	if (early_xid == GetTopTransactionIdIfAny())
		predicate_register_early_xid();
	early_xid = InvalidTransactionId;
	if (serializable_is_read_only())
		begin_again(read_only);
	while (read_only && !serializable_is_read_only())
		begin_again(read_only);

	LWLockAcquire(SerializableXactHashLock, LW_SHARED);
	last_before_snapshot = list->LastSxactCommitSeqNo;
	LWLockRelease(SerializableXactHashLock);
	vote_note_snapshot();
}

/*
 * PostgreSQL spares a reader whose snapshot is older than the commit of the pivot's writer.  That
 * may have been on another node, and counts as the first here, even if there has been none.
 */
void
serializable_after_snapshot(void)
{
	SERIALIZABLEXACT *own = ShareSerializableXact();
	PredXactList list = transactions();

	LWLockAcquire(SerializableXactHashLock, LW_EXCLUSIVE);
	own->SeqNo.lastCommitBeforeSnapshot =
		Max(list->LastSxactCommitSeqNo, FirstNormalSerCommitSeqNo);
	LWLockRelease(SerializableXactHashLock);
}

/* DEFERRABLE */

static bool
is_running_writer(const SERIALIZABLEXACT *entry)
{
	return (entry->flags & (SXACT_FLAG_READ_ONLY | SXACT_FLAG_COMMITTED | SXACT_FLAG_DOOMED)) == 0;
}

/* Whether it has committed with a conflict out to one that our snapshot may show. */
static bool
is_harmful(const SERIALIZABLEXACT *entry, const SERIALIZABLEXACT *own)
{
	return (entry->flags & SXACT_FLAG_COMMITTED) != 0 &&
		   entry->commitSeqNo > last_before_snapshot &&
		   ((entry->flags & SXACT_FLAG_SUMMARY_CONFLICT_OUT) != 0 ||
			((entry->flags & SXACT_FLAG_CONFLICT_OUT) != 0 &&
			 entry->SeqNo.earliestOutConflictCommit <= own->SeqNo.lastCommitBeforeSnapshot));
}

static bool
is_watched(const SERIALIZABLEXACT *entry, const Watched *watched, int count)
{
	for (int i = 0; i < count; i++)
		if (watched[i].entry == entry && VirtualTransactionIdEquals(watched[i].vxid, entry->vxid))
			return true;
	return false;
}

/*
 * Waits for the writers whose snapshots may be older than ours, and returns whether none of them
 * can be a pivot.  They have all begun here by now, since a writer that comes later finds the clock
 * past our time, and takes no earlier one.
 *
 * A committed writer's entry stays while we run, unless nine tenths of all entries are taken by
 * later commits.  If that many have come since the last look, one may have been missed.
 */
static bool
await_safety(void)
{
	const SERIALIZABLEXACT *own = ShareSerializableXact();
	int limit = MaxBackends + max_prepared_xacts;
	Watched *watched = palloc(limit * sizeof(Watched));
	PredXactList list = transactions();
	SerCommitSeqNo last_look = last_before_snapshot;
	int count = 0;

	for (bool first = true;; first = false)
	{
		bool safe;
		VirtualTransactionId awaited = {0};
		bool waits = false;

		LWLockAcquire(SerializableXactHashLock, LW_SHARED);
		safe = list->LastSxactCommitSeqNo - last_look < (SerCommitSeqNo) 9 * limit;
		last_look = list->LastSxactCommitSeqNo;
		foreach_in_predicate_list (ActiveTransaction, element, ACTIVE_LINK, &list->activeList)
		{
			const SERIALIZABLEXACT *entry = active_transaction(element);

			if (first && is_running_writer(entry) && count < limit)
				watched[count++] = (Watched){entry, entry->vxid};
			if (is_running_writer(entry) && is_watched(entry, watched, count))
			{
				awaited = entry->vxid;
				waits = true;
			}
			else if (is_harmful(entry, own))
				safe &= !first && !is_watched(entry, watched, count);
		}
		LWLockRelease(SerializableXactHashLock);
		if (!safe || !waits)
			return safe;

		/* We may hold locks that it wants, so the wait must be one that shows in a deadlock. */
		(void) VirtualXactLock(awaited, true);
		pause_for(1);
	}
}

static void
handle_safety(StringInfo body, StringInfo reply)
{
	if (pq_getmsgbyte(body))
		ReleasePredicateLocks(false, false);
	else
		pq_sendbyte(reply, await_safety());
}

static StringInfo
safety_body(bool established)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, established);
	return body;
}

bool
serializable_snapshot_is_safe(NodeSet nodes)
{
	StringInfo replies[MAX_NODES];

	fan_out(nodes, REQUEST_CUT_SAFETY, EFFECT_READS, safety_body(false), replies);
	foreach_node_id (node, nodes)
		if (!pq_getmsgbyte(replies[node]))
			return false;
	fan_out(nodes, REQUEST_CUT_SAFETY, EFFECT_READS, safety_body(true), NULL);
	return true;
}

void
serializable_init(void)
{
	request_register_special(REQUEST_CUT_SAFETY, handle_safety,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
}
