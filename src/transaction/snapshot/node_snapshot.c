/*
 * node_snapshot.c
 *	  Takes and keeps the snapshots of a session's cuts on a node.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "replication/walsender.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/internal.h"

typedef struct KeptSnapshot
{
	uint64 id;
	bool once; /* it is of an offered cut, and goes after the request that uses it */
	bool used;
	CutPurpose purpose;
	TimedSnapshot timed;
} KeptSnapshot;

/* Both in TopTransactionContext. */
static List *kept;
static List *lent;

/* The transaction's own snapshot then stands in, as COPY FREEZE tolerates no other. */
static void
use_for(CutPurpose purpose, TimedSnapshot *timed)
{
	if (purpose == CUT_FOR_STATEMENT || am_walsender)
		return;
	transaction_snapshot_replace(timed->snapshot);
	snapshot_release(timed->snapshot);
	timed->snapshot =
		RegisterSnapshotOnOwner(GetTransactionSnapshot(), TopTransactionResourceOwner);
	if (IsolationIsSerializable())
		serializable_after_snapshot();
}

/*
 * PostgreSQL drops a committed transaction's predicate locks once nothing that overlaps it runs
 * here.  So a SERIALIZABLE transaction must not take a time before that of one which has come and
 * gone, even if that wrote nothing.
 */
bool
node_snapshot_begin(TimedSnapshot *timed, const BucketSet *reads, CommitTime time,
					CutPurpose purpose)
{
	bool serializable = purpose != CUT_FOR_STATEMENT && IsolationIsSerializable();
	bool exact;

	if (purpose != CUT_FOR_STATEMENT)
		(void) GetTransactionSnapshot();
	if (serializable)
		serializable_before_snapshot(purpose == CUT_FOR_READ_ONLY);
	exact = timed_snapshot_begin(timed, reads, time) && !(serializable && timeline_now() > time);
	if (exact)
		use_for(purpose, timed);
	return exact;
}

bool
node_snapshot_advance(TimedSnapshot *timed, CommitTime time, CutPurpose purpose)
{
	if (!timed_snapshot_advance(timed, time))
		return false;
	use_for(purpose, timed);
	return true;
}

int64
milliseconds_since_recovery(void)
{
	Moment recovered = shared_lock(LW_SHARED)->recovered;

	shared_unlock();
	return recovered == 0 ? PG_INT32_MAX : steady_clock() - recovered;
}

static List *
append_for_transaction(List *list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	list = lappend(list, item);
	MemoryContextSwitchTo(caller);
	return list;
}

static void
drop_kept(KeptSnapshot *entry)
{
	snapshot_release(entry->timed.snapshot);
	pfree(entry);
	serve_release();
}

Snapshot
snapshot_lend(Snapshot snapshot, CommandId command)
{
	lent = append_for_transaction(lent, snapshot_keep(snapshot, command));
	return llast(lent);
}

Snapshot
node_snapshot_lend_fresh(const BucketSet *reads, CommandId command)
{
	lent = append_for_transaction(lent, snapshot_take_alone(reads, command));
	return llast(lent);
}

static KeptSnapshot *
find_kept(uint64 id)
{
	ListCell *cell;

	foreach (cell, kept)
		if (((KeptSnapshot *) lfirst(cell))->id == id)
			return lfirst(cell);
	elog(ERROR, "the cut was not taken on this node, or was offered and has been used");
}

Snapshot
node_snapshot_lend(uint64 id, CommandId command)
{
	KeptSnapshot *entry = find_kept(id);

	entry->used = true;
	return snapshot_lend(entry->timed.snapshot, command);
}

void
node_snapshots_end_request(void)
{
	ListCell *cell;

	foreach (cell, lent)
		snapshot_release(lfirst(cell));
	list_free(lent);
	lent = NIL;

	foreach (cell, kept)
	{
		KeptSnapshot *entry = lfirst(cell);

		if (entry->once && entry->used)
		{
			drop_kept(entry);
			kept = foreach_delete_current(kept, cell);
		}
	}
}

/* The rest of the message lists the cuts that the new one's taker still has. */
static void
drop_unlisted(StringInfo in, uint64 new_id)
{
	ListCell *cell;

	foreach (cell, kept)
	{
		KeptSnapshot *entry = lfirst(cell);
		StringInfoData ids = *in;
		bool listed = node_of_unique_id(entry->id) != node_of_unique_id(new_id);

		while (!listed && ids.cursor < ids.len)
			listed = pq_getmsgint64(&ids) == entry->id;
		if (!listed)
		{
			drop_kept(entry);
			kept = foreach_delete_current(kept, cell);
		}
	}
}

static void
keep_for_cut(KeptSnapshot entry)
{
	kept = append_for_transaction(
		kept,
		memcpy(MemoryContextAlloc(TopTransactionContext, sizeof(entry)), &entry, sizeof(entry)));
	serve_hold();
}

static void
write_outcome(StringInfo reply, bool exact)
{
	pq_sendbyte(reply, exact);
	pq_sendint64(reply, milliseconds_since_recovery());
}

/* An offer has no second step, and so need not wait. */
static void
take(StringInfo body, StringInfo reply, bool once)
{
	KeptSnapshot entry = {.id = pq_getmsgint64(body), .once = once};
	CommitTime time = pq_getmsgint64(body);
	BucketSet reads;
	bool exact;

	entry.purpose = pq_getmsgbyte(body);
	pq_copymsgbytes(body, (char *) &reads, sizeof(reads));
	drop_unlisted(body, entry.id);
	exact = node_snapshot_begin(&entry.timed, &reads, time, entry.purpose);
	keep_for_cut(entry);
	if (!exact && !once)
		exposure_await_obstacles(&reads);
	write_outcome(reply, exact);
}

static void
handle_advance(StringInfo body, StringInfo reply)
{
	KeptSnapshot *entry = find_kept(pq_getmsgint64(body));

	write_outcome(reply,
				  node_snapshot_advance(&entry->timed, pq_getmsgint64(body), entry->purpose));
}

static void
handle_take(StringInfo body, StringInfo reply)
{
	take(body, reply, false);
}

static void
handle_offer(StringInfo body, StringInfo reply)
{
	take(body, reply, true);
}

void
node_snapshot_export(StringInfo out, Snapshot snapshot)
{
	TransactionId own = GetTopTransactionIdIfAny();
	SnapshotData copy = *snapshot;
	VirtualTransactionId exporter;
	Size size;
	char *bytes;

	/*
	 * A snapshot does not list its own transaction, which the importer must see as running.
	 * Calling the snapshot overflowed makes XidInMVCCSnapshot() find its subtransactions through
	 * pg_subtrans.
	 */
	if (TransactionIdIsValid(own))
	{
		copy.xip = palloc((copy.xcnt + 1) * sizeof(TransactionId));
		for (uint32 i = 0; i < copy.xcnt; i++)
			copy.xip[i] = snapshot->xip[i];
		copy.xip[copy.xcnt++] = own;
		copy.suboverflowed = true;
	}
	size = EstimateSnapshotSpace(&copy);
	bytes = palloc0(size);
	SerializeSnapshot(&copy, bytes);

	GET_VXID_FROM_PGPROC(exporter, *MyProc);
	pq_sendbytes(out, (char *) &exporter, sizeof(exporter));
	pq_sendbytes(out, (char *) &passed_over, sizeof(passed_over));
	pq_sendbytes(out, bytes, (int) size);
}

Snapshot
node_snapshot_import(StringInfo in)
{
	VirtualTransactionId exporter;
	BucketSet refused;
	Snapshot snapshot;

	pq_copymsgbytes(in, (char *) &exporter, sizeof(exporter));
	pq_copymsgbytes(in, (char *) &refused, sizeof(refused));
	buckets_add(&passed_over, &refused);
	snapshot = RestoreSnapshot(in->data + in->cursor);
	snapshot_marks(snapshot) = buckets_are_empty(&refused) ? 0 : MARK_INCOMPLETE;

	/*
	 * Our xmin must cover the snapshot, or VACUUM could remove its rows once the exporter ends.
	 * ProcArrayInstallImportedXmin() checks under ProcArrayLock that the exporter still protects
	 * them.  It overwrites our xmin, so it is skipped if that is older.
	 */
	if ((!TransactionIdIsValid(MyProc->xmin) ||
		 TransactionIdPrecedes(snapshot->xmin, MyProc->xmin)) &&
		!ProcArrayInstallImportedXmin(snapshot->xmin, &exporter))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not import the requested snapshot"),
				errdetail("The transaction that exported it has ended on node \"%s\".",
						  cluster_get()->members[cluster_get()->self].name));
	return snapshot;
}

static void
handle_export(StringInfo body, StringInfo reply)
{
	node_snapshot_export(reply, node_snapshot_lend(pq_getmsgint64(body), InvalidCommandId));
}

static void
handle_import(StringInfo body, StringInfo reply)
{
	KeptSnapshot entry = {.id = pq_getmsgint64(body)};

	entry.timed.snapshot = snapshot_keep(node_snapshot_import(body), InvalidCommandId);
	keep_for_cut(entry);
}

void
node_snapshots_release(void)
{
	ListCell *cell;

	node_snapshots_end_request();
	foreach (cell, kept)
		drop_kept(lfirst(cell));
	kept = NIL;
}

void
node_snapshots_reset(void)
{
	kept = lent = NIL;
}

void
node_snapshot_init(void)
{
	int flags = HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS;

	request_register_special(REQUEST_CUT_TAKE, handle_take, flags);
	request_register_special(REQUEST_CUT_OFFER, handle_offer, flags | HANDLER_PRELUDE);
	request_register_special(REQUEST_CUT_ADVANCE, handle_advance, flags);
	request_register_special(REQUEST_CUT_EXPORT, handle_export, flags);
	request_register_special(REQUEST_CUT_IMPORT, handle_import, flags);
}
