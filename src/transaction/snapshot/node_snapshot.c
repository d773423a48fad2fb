/*
 * node_snapshot.c
 *	  Takes and keeps the snapshots of a session's cuts on a node.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/internal.h"

typedef struct KeptSnapshot
{
	uint64 id;
	bool once; /* it is of an offered cut, and goes after the request that uses it */
	bool used;
	Snapshot snapshot;
} KeptSnapshot;

/* Both in TopTransactionContext. */
static List *kept;
static List *lent;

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

Snapshot
node_snapshot_take(uint64 id, CommitDigest *digest)
{
	fault_point("before-snapshot");
	return id == CUT_ID_SERIALIZABLE ? GetTransactionSnapshot() : branches_snapshot(digest);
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
	snapshot_release(entry->snapshot);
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
node_snapshot_lend(uint64 id, CommandId command)
{
	Snapshot snapshot = NULL;
	ListCell *cell;

	if (id < FIRST_CUT_ID)
		snapshot = node_snapshot_take(id, NULL);
	foreach (cell, kept)
	{
		KeptSnapshot *entry = lfirst(cell);

		if (entry->id != id)
			continue;
		snapshot = entry->snapshot;
		entry->used = true;
	}
	if (snapshot == NULL)
		elog(ERROR, "the cut was not taken on this node, or was offered and has been used");
	return snapshot_lend(snapshot, command);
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

static void
digest_write(StringInfo out, const CommitDigest *digest, NodeSet nodes)
{
	pq_sendint64(out, digest->commits);
	foreach_node_id (node, nodes)
		pq_sendint64(out, digest->peers[node]);
}

void
digest_read(StringInfo in, CommitDigest *digest, NodeSet nodes)
{
	digest->commits = pq_getmsgint64(in);
	foreach_node_id (node, nodes)
		digest->peers[node] = pq_getmsgint64(in);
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
keep_for_cut(uint64 id, Snapshot snapshot, bool once)
{
	KeptSnapshot *entry = MemoryContextAllocZero(TopTransactionContext, sizeof(KeptSnapshot));

	entry->id = id;
	entry->once = once;
	entry->snapshot = snapshot_keep(snapshot, InvalidCommandId);
	kept = append_for_transaction(kept, entry);
	serve_hold();
}

static void
take(StringInfo body, StringInfo reply, bool once)
{
	uint64 id = pq_getmsgint64(body);
	NodeSet nodes = pq_getmsgint64(body);
	CommitDigest digest = {0};

	drop_unlisted(body, id);
	keep_for_cut(id, node_snapshot_take(id, &digest), once);
	digest_write(reply, &digest, nodes);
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
	pq_sendbytes(out, bytes, (int) size);
}

Snapshot
node_snapshot_import(StringInfo in)
{
	VirtualTransactionId exporter;
	Snapshot snapshot;

	pq_copymsgbytes(in, (char *) &exporter, sizeof(exporter));
	snapshot = RestoreSnapshot(in->data + in->cursor);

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
	uint64 id = pq_getmsgint64(body);

	keep_for_cut(id, node_snapshot_import(body), false);
}

/* Replies with the number of commits so far, and the unfinished branches. */
static void
handle_check(StringInfo body, StringInfo reply)
{
	List *branches = branches_list();
	CommitDigest digest;
	ListCell *cell;

	/*
	 * The count comes after the list.  The other way round, a branch could commit and be forgotten
	 * in between, and would be in neither.
	 */
	branches_snapshot(&digest);
	pq_sendint64(reply, digest.commits);
	foreach (cell, branches)
		global_xact_write(reply, &((Branch *) lfirst(cell))->global);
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
	int flags = HANDLER_ANY_USER | HANDLER_ANY_EPOCH;

	request_register_special(REQUEST_CUT_TAKE, handle_take, flags);
	request_register_special(REQUEST_CUT_OFFER, handle_offer, flags | HANDLER_PRELUDE);
	request_register_special(REQUEST_CUT_CHECK, handle_check, flags);
	request_register_special(REQUEST_CUT_EXPORT, handle_export, flags);
	request_register_special(REQUEST_CUT_IMPORT, handle_import, flags);
}
