/*
 * cut.c
 *	  One snapshot per node, together showing the commits up to one time.
 *
 * A cut is found by the address of its snapshot, which it registers so that the
 * address is not reused.  It is dropped once nothing else holds the snapshot.
 *
 * Whether anything does is read from PostgreSQL's own counts, regd_count and
 * active_count.  A list of the running queries would not do: a library may keep a
 * snapshot registered between two queries, and the second would get a new cut and
 * see later commits.  A registration that we do not expect errs on the safe side.
 * The cut then covers every node, and stays until a sweep finds the snapshot free.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"
#include "transaction/snapshot/internal.h"

struct Cut
{
	uint64 number;
	Snapshot snapshot;
	bool latest;
	Snapshots *snapshots; /* its own or the transaction's */
	Snapshots own;
	Snapshot local; /* that of "snapshots", with this cut's command id */

	/* These outlast the withdrawal of an offer. */
	NodeSet offered_to;
	CommitTime first_offer;

	/* What has been written over "snapshot", and what that was before. */
	Snapshot replacement;
	SnapshotData original;
};

bool cuts_stay_local;

static uint64 next_number;

/* These last for a transaction. */
static List *cuts;
static Cut *suspended; /* not among those, and its snapshot may have been freed */
static uint32 suspended_number;
static Snapshots transaction_snapshots;
static bool settled; /* PostgreSQL's snapshot may have been read, and must not be replaced */
static bool taking;	 /* those, which may run a query */
static bool imported_without_cut;

static void
refuse_if_imported(void)
{
	if (imported_without_cut && cluster_has_peers())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the imported snapshot does not cover distributed tables"),
				errhint("Export and import it in REPEATABLE READ transactions."));
}

static void
drop_local(Cut *cut)
{
	if (cut->local != NULL)
		snapshot_release(cut->local);
	cut->local = NULL;
}

/* Leaves the snapshot as PostgreSQL took it. */
static void
let_go_of_snapshot(Cut *cut)
{
	if (cut->replacement != NULL)
	{
		snapshot_overwrite(cut->snapshot, &cut->original);
		snapshot_marks(cut->snapshot) &= ~MARK_SETTLED;
	}
	snapshot_release(cut->snapshot);
}

static void
free_cut(Cut *cut)
{
	if (cut->replacement != NULL)
		snapshot_release(cut->replacement);
	drop_local(cut);
	snapshots_clear(&cut->own);
	pfree(cut);
}

static void
drop_suspended(void)
{
	if (suspended != NULL)
		free_cut(suspended);
	suspended = NULL;
}

/*
 * A rule's statements must all see the same rows, or one that archives what another deletes would
 * lose some.  Between them, PostgreSQL changes the active snapshot, and expects that nothing has it
 * registered.  EXPLAIN even gives each a copy.  So the cut is kept until a sweep or another such.
 */
static void
drop_cut(Cut *cut)
{
	uint32 number = snapshot_marks(cut->snapshot) & MARK_NUMBER;
	bool may_go_on = (snapshot_marks(cut->snapshot) & MARK_RULES) != 0 &&
					 cut->snapshot->active_count > 0 && !cut->own.offered;

	let_go_of_snapshot(cut);
	if (may_go_on)
	{
		drop_suspended();
		suspended = cut;
		suspended_number = number;
	}
	else
		free_cut(cut);
}

static void
add_cut(Cut *cut, Snapshot snapshot)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	cut->snapshot = RegisterSnapshotOnOwner(snapshot, TopTransactionResourceOwner);
	cuts = lappend(cuts, cut);
	MemoryContextSwitchTo(caller);
}

void
snapshot_give_number(Snapshot snapshot)
{
	static uint32 last;

	while ((snapshot_marks(snapshot) & MARK_NUMBER) == 0)
	{
		last += LOWEST_BIT(MARK_NUMBER);
		if (last != suspended_number)
			snapshot_marks(snapshot) |= last;
	}
}

void
cut_resume(Snapshot snapshot)
{
	Cut *cut = suspended;

	if (cut == NULL || suspended_number != (snapshot_marks(snapshot) & MARK_NUMBER))
		return;
	add_cut(cut, snapshot);
	suspended = NULL;
	cut->original = *snapshot;
	if (cut->replacement != NULL)
		snapshot_overwrite(snapshot, cut->replacement);
	snapshot_marks(snapshot) |= MARK_SETTLED;
}

/* A snapshot has two cuts if it has been asked for with and without "latest". */
static int
count_cuts(Snapshot snapshot)
{
	ListCell *cell;
	int count = 0;

	foreach (cell, cuts)
		count += ((Cut *) lfirst(cell))->snapshot == snapshot;
	return count;
}

bool
snapshot_is_for_functions(Snapshot snapshot)
{
	return (snapshot_marks(snapshot) & MARK_SHARED) != 0;
}

/* A statement's QueryDesc and EState each register it. */
bool
snapshot_is_shared(Snapshot snapshot)
{
	return snapshot->regd_count > (uint32) count_cuts(snapshot) + 2;
}

/* Drops the cuts that nothing can ask for again.  "done" is held just by its ended query. */
static void
sweep_cuts(Snapshot done)
{
	ListCell *cell;

	foreach (cell, cuts)
	{
		Cut *cut = lfirst(cell);
		Snapshot snapshot = cut->snapshot;

		Assert(snapshot != NULL);
		if (snapshot == done ||
			(snapshot->active_count == 0 && snapshot->regd_count == count_cuts(snapshot)))
		{
			cuts = foreach_delete_current(cuts, cell);
			drop_cut(cut);
		}
	}
}

void
cuts_sweep(void)
{
	sweep_cuts(NULL);
	drop_suspended();
}

Cut *
cut_for(Snapshot snapshot, bool latest)
{
	ListCell *cell;
	Cut *cut;

	latest &= IsolationUsesXactSnapshot();
	foreach (cell, cuts)
	{
		cut = lfirst(cell);
		if (cut->snapshot == snapshot && cut->latest == latest && !cut->own.offered)
			return cut;
	}
	sweep_cuts(NULL);

	cut = MemoryContextAllocZero(TopTransactionContext, sizeof(Cut));
	cut->number = next_number++;
	cut->latest = latest;
	cut->snapshots = IsolationUsesXactSnapshot() && !latest ? &transaction_snapshots : &cut->own;
	add_cut(cut, snapshot);
	return cut;
}

NodeSet
cut_nodes(const Cut *cut)
{
	return cut->snapshots->nodes;
}

static void
check_taken_here(NodeSet nodes)
{
	const Cluster *cluster = cluster_get();

	if (!node_set_has(nodes, cluster->self))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("node \"%s\" could not be reached when the snapshot was taken",
					   cluster->members[cluster->self].name),
				errhint("Run the transaction again."));
}

static void
take_for_transaction(void)
{
	bool read_only = IsolationIsSerializable() && serializable_is_read_only();
	CutPurpose purpose = read_only ? CUT_FOR_READ_ONLY : CUT_FOR_TRANSACTION;
	NodeSet nodes = cluster_get()->nodes;

	taking = true;
	PG_TRY();
	{
		do
			snapshots_take(&transaction_snapshots, nodes, purpose);
		while (read_only && XactDeferrable &&
			   !serializable_snapshot_is_safe(transaction_snapshots.nodes));
	}
	PG_FINALLY();
	{
		taking = false;
	}
	PG_END_TRY();
	settled = true;
}

void
cut_take_for_transaction(void)
{
	if (!taking && !settled && transaction_snapshots.nodes == 0 && !imported_without_cut &&
		!is_link_backend())
		take_for_transaction();
}

void
cut_take(Cut *cut, NodeSet nodes)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots == &transaction_snapshots)
		refuse_if_imported();
	if (snapshots->nodes != 0)
		return;
	if (!cluster_has_peers())
	{
		snapshots->local.snapshot = snapshot_keep(cut->snapshot, InvalidCommandId);
		snapshots->nodes = NODE_SET(cluster_get()->self);
	}
	else if (snapshots == &transaction_snapshots)
	{
		if (!settled)
			take_for_transaction();
		if (snapshots->nodes == 0)
			check_taken_here(0);
	}
	else if (cuts_stay_local)
	{
		BucketSet reads = buckets_all();

		snapshots_take_alone(snapshots, cluster_get()->self, &reads);
		snapshots->nodes = nodes_reachable(cluster_get()->nodes);
	}
	else
	{
		exposure_await_locked();
		snapshots_take(snapshots, nodes, CUT_FOR_STATEMENT);
	}
}

void
cut_ensure(Cut *cut)
{
	cut_take(cut, cluster_get()->nodes);
}

static void
note_offer(Cut *cut, NodeSet nodes)
{
	if (cut->offered_to == 0)
		cut->first_offer = timeline_tick();
	cut->offered_to |= nodes;
	snapshot_marks(cut->snapshot) |= MARK_PARTIAL;
}

/*
 * Whoever is given a row lock must see all that its last holder wrote.  That one has committed on
 * the row's node, but may still be prepared on others, until it is final.  A link backend waits for
 * that before it replies.
 */
void
cut_offer(Cut *cut, NodeSet nodes, const BucketSet *reads)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots != &cut->own || snapshots->nodes != 0 || nodes == 0 || !cluster_has_peers() ||
		cuts_stay_local)
		cut_take(cut, nodes);
	else
	{
		exposure_await_locked();
		exposure_await_definitions();
		if (!reads_are_for_planner)
			note_offer(cut, nodes);
		snapshots_offer(snapshots, nodes, reads);
	}
}

NodeSet
cut_offers(Snapshot snapshot, CommitTime *time)
{
	NodeSet nodes = 0;
	ListCell *cell;

	*time = PG_UINT64_MAX;
	foreach (cell, cuts)
	{
		const Cut *cut = lfirst(cell);

		if (cut->snapshot == snapshot && cut->offered_to != 0)
		{
			nodes |= cut->offered_to;
			*time = Min(*time, cut->first_offer);
		}
	}
	return nodes;
}

void
cut_replace_snapshot(Snapshot snapshot, const BucketSet *reads)
{
	Cut *cut = cut_for(snapshot, false);
	Snapshot source;

	if (reads == NULL)
		cut_ensure(cut);
	source = cut->snapshots->local.snapshot;
	if (cut->replacement != NULL || (source == NULL && reads == NULL))
		return;
	cut->replacement = source != NULL ? snapshot_keep(source, InvalidCommandId)
									  : snapshot_take_alone(reads, InvalidCommandId);
	cut->original = *snapshot;
	snapshot_overwrite(snapshot, cut->replacement);
}

bool
cut_confirm(Cut *cut)
{
	if (snapshots_confirm(cut->snapshots))
		return true;
	drop_local(cut);
	return false;
}

void
cut_withdraw(Cut *cut)
{
	if (!cut->snapshots->offered)
		return;
	drop_local(cut);
	snapshots_clear(cut->snapshots);
}

void
cut_write(StringInfo out, Cut *cut)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots->nodes == 0 || snapshots->spent)
		elog(ERROR, "the cut has not been taken, or was offered and has been used");
	snapshots->spent = snapshots->id == CUT_ID_FRESH && snapshots->local.snapshot == NULL;

	pq_sendint32(out, cluster_get()->self);
	pq_sendint64(out, snapshots->nodes);
	pq_sendint64(out, cut->number);
	pq_sendint64(out, snapshots->id);
	pq_sendint32(out, cut->snapshot->curcid);
	if (snapshots->id == CUT_ID_FRESH)
		pq_sendbytes(out, (char *) &snapshots->local.reads, sizeof(BucketSet));
}

/* A cut that another node names may be one that this backend handed over to it. */
static Snapshot
lend_to_other_node(uint64 id, CommandId command)
{
	Snapshot own = transaction_snapshots.id == id ? transaction_snapshots.local.snapshot : NULL;
	ListCell *cell;

	foreach (cell, cuts)
		if (((Cut *) lfirst(cell))->own.id == id)
			own = ((Cut *) lfirst(cell))->own.local.snapshot;
	if (own != NULL)
		return snapshot_lend(own, command);
	return node_snapshot_lend(id, command);
}

Snapshot
cut_read(StringInfo in)
{
	int coordinator = pq_getmsgint(in, 4);
	NodeSet nodes = pq_getmsgint64(in);
	uint64 number = pq_getmsgint64(in);
	uint64 id = pq_getmsgint64(in);
	CommandId command = pq_getmsgint(in, 4);
	BucketSet reads;
	ListCell *cell;

	if (id == CUT_ID_FRESH)
		pq_copymsgbytes(in, (char *) &reads, sizeof(reads));
	check_taken_here(nodes);
	if (coordinator != cluster_get()->self)
		return id == CUT_ID_FRESH ? node_snapshot_lend_fresh(&reads, command)
								  : lend_to_other_node(id, command);
	foreach (cell, cuts)
		if (((Cut *) lfirst(cell))->number == number)
			return cut_local_snapshot(lfirst(cell));
	elog(ERROR, "the cut has been dropped");
}

Snapshot
cut_local_snapshot(Cut *cut)
{
	if (cut->snapshots->local.snapshot == NULL)
		elog(ERROR, "the cut was not taken on this node");
	if (cut->local != NULL && cut->local->curcid != cut->snapshot->curcid)
		drop_local(cut);
	if (cut->local == NULL)
		cut->local = snapshot_keep(cut->snapshots->local.snapshot, cut->snapshot->curcid);
	return cut->local;
}

/* Handing over */

Snapshot
cut_snapshot_here(Cut *cut)
{
	return node_set_has(cut_nodes(cut), cluster_get()->self) ? cut_local_snapshot(cut)
															 : GetTransactionSnapshot();
}

void
cut_hand_over(StringInfo out, bool statement)
{
	Snapshots *snapshots = NULL;

	if (IsolationUsesXactSnapshot() || statement)
	{
		Cut *cut = cut_for(GetActiveSnapshot(), false);

		cut_ensure(cut);
		snapshots = cut->snapshots;
	}
	pq_sendint64(out, snapshots != NULL ? snapshots->nodes : 0);
	pq_sendint64(out, snapshots != NULL ? snapshots->id : 0);
	pq_sendint32(out, statement ? GetActiveSnapshot()->curcid : InvalidCommandId);
}

Snapshot
cut_adopt(StringInfo in)
{
	NodeSet nodes = pq_getmsgint64(in);
	uint64 id = pq_getmsgint64(in);
	CommandId command = pq_getmsgint(in, 4);
	Snapshot snapshot = NULL;
	Snapshots *snapshots = &transaction_snapshots;

	if (nodes != 0)
		check_taken_here(nodes);
	if (command != InvalidCommandId)
	{
		snapshot = node_snapshot_lend(id, command);
		snapshot_marks(snapshot) |= MARK_SETTLED;
	}
	if (!IsolationUsesXactSnapshot() && snapshot != NULL)
		snapshots = cut_for(snapshot, false)->snapshots;
	if (nodes != 0 && snapshots->nodes == 0)
		snapshots_adopt(snapshots, nodes, id);
	return snapshot;
}

/* Other sessions */

bool
cut_export(StringInfo out)
{
	if (transaction_snapshots.local.snapshot == NULL || !cluster_has_peers())
		return false;
	pq_sendint64(out, pinned_epoch);
	snapshots_export(out, &transaction_snapshots);
	return true;
}

void
cut_import(StringInfo in)
{
	imported_without_cut = true;
	if (in == NULL || XactIsoLevel != XACT_REPEATABLE_READ)
		return;
	epoch_adopt(pq_getmsgint64(in));
	snapshots_import(in, &transaction_snapshots);
	imported_without_cut = false;
}

/* Hooks */

void
cut_before_start(void)
{
	epoch_begin_statement();
	if (catalog_ready())
		lock_holder_check_lease();
}

void
cut_after_end(QueryDesc *query)
{
	if (cuts == NIL)
		return;

	/* The QueryDesc holds one registration.  An idle session must not hold up moves and VACUUM. */
	if ((query->operation != CMD_SELECT || query->snapshot->active_count == 0 ||
		 !query->plannedstmt->canSetTag) &&
		query->snapshot->regd_count == count_cuts(query->snapshot) + 1)
		sweep_cuts(query->snapshot);
	else
		sweep_cuts(NULL);
}

void
cuts_release(void)
{
	ListCell *cell;

	foreach (cell, cuts)
		drop_cut(lfirst(cell));
	cuts = NIL;
	drop_suspended();
	snapshots_clear(&transaction_snapshots);
	settled = true;
}

void
cuts_reset(void)
{
	cuts = NIL;
	suspended = NULL;
	transaction_snapshots = (Snapshots){0};
	settled = imported_without_cut = false;
}
