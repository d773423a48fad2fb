/*
 * cut.c
 *	  One snapshot per node, together showing each transaction whole or not at all.
 *
 * The snapshots are first taken with no precaution.  If they disagree, they
 * are taken again behind closed gates.
 *
 * A cut is found by the address of its snapshot, which it registers so that the
 * address is not reused.  It is dropped once nothing else holds the snapshot.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "catalog/version_check.h"
#include "remote/dial.h"
#include "remote/fan_out.h"
#include "remote/message.h"
#include "remote/protocol.h"
#include "transaction/agreement.h"
#include "transaction/cut.h"
#include "transaction/epoch.h"
#include "transaction/gate.h"
#include "transaction/node_snapshot.h"
#include "transaction/transaction.h"

/* The snapshots themselves, which the cuts of a REPEATABLE READ transaction share. */
typedef struct Snapshots
{
	uint64 id;	   /* by which the nodes know them */
	NodeSet nodes; /* none unless they have been taken or offered */
	bool offered;
	bool spent; /* offered to one node, which has been sent its request */
	Snapshot local;

	/* Until the digests have been compared. */
	CommitDigest *digests;
	Request **replies;
} Snapshots;

struct Cut
{
	uint64 number;
	Snapshot snapshot;
	bool latest;
	bool asked;			  /* SERIALIZABLE: cut_take() has been called for it */
	Snapshots *snapshots; /* its own or the transaction's */
	Snapshots own;
	Snapshot local; /* that of "snapshots", with this cut's command id */
};

static ExecutorStart_hook_type next_executor_start;
static ExecutorEnd_hook_type next_executor_end;

bool cuts_stay_local;

static uint64 next_id = FIRST_CUT_ID;

/* These last for a transaction. */
static List *cuts;
static Snapshots transaction_snapshots;
static bool started; /* it has begun a query */
static bool imported_without_cut;
static int serializable_node = -1;

static bool
has_peers(void)
{
	return node_set_size(cluster_get()->roster) > 1;
}

void
serializable_use_node(int node)
{
	const Member *members;

	if (!IsolationIsSerializable() || node == serializable_node)
		return;
	members = cluster_get()->members;
	if (serializable_node >= 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a SERIALIZABLE transaction cannot use more than one node"),
				errdetail("It uses rows on nodes \"%s\" and \"%s\".",
						  members[Min(node, serializable_node)].name,
						  members[Max(node, serializable_node)].name),
				errhint("Keep to one colocation key, or use REPEATABLE READ with row locks."));
	serializable_node = node;
}

static void
refuse_if_imported(void)
{
	if (imported_without_cut && has_peers())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the imported snapshot does not cover distributed tables"),
				errhint("Export and import it in REPEATABLE READ transactions."));
}

/* Taking snapshots */

static void
end_round(Snapshots *snapshots)
{
	if (snapshots->digests == NULL)
		return;
	for (int i = 0; i < MAX_NODES; i++)
		if (snapshots->replies[i] != NULL)
			request_discard(snapshots->replies[i]);
	pfree(snapshots->replies);
	pfree(snapshots->digests);
	snapshots->digests = NULL;
}

/* The other nodes drop theirs when they next take any. */
static void
clear_snapshots(Snapshots *snapshots)
{
	end_round(snapshots);
	if (snapshots->local != NULL)
		snapshot_release(snapshots->local);
	*snapshots = (Snapshots){0};
}

static CommitDigest *
digest_of(Snapshots *snapshots, NodeSet nodes, int node)
{
	return &snapshots->digests[node_set_size(nodes & (NODE_SET(node) - 1))];
}

static StringInfo
take_body(uint64 id, NodeSet nodes)
{
	StringInfo body = makeStringInfo();
	ListCell *cell;

	pq_sendint64(body, id);
	pq_sendint64(body, nodes);
	if (transaction_snapshots.nodes != 0)
		pq_sendint64(body, transaction_snapshots.id);
	foreach (cell, cuts)
	{
		Cut *cut = lfirst(cell);

		if (cut->own.nodes != 0)
			pq_sendint64(body, cut->own.id);
	}
	return body;
}

/* Queues the requests, and takes this node's snapshot as close to them as it can. */
static void
start_round(Snapshots *snapshots, NodeSet nodes, RequestKind kind)
{
	int self = cluster_get()->self;
	StringInfo body;

	clear_snapshots(snapshots);
	snapshots->id = node_unique_id(next_id++);
	snapshots->replies = MemoryContextAllocZero(TopTransactionContext, MAX_NODES * sizeof(void *));
	snapshots->digests =
		MemoryContextAlloc(TopTransactionContext, node_set_size(nodes) * sizeof(CommitDigest));

	body = take_body(snapshots->id, nodes);
	foreach_node_id (node, nodes & ~NODE_SET(self))
		snapshots->replies[node] = request_send(node, kind, EFFECT_READS, body);
	if (node_set_has(nodes, self))
		snapshots->local = snapshot_keep(
			node_snapshot_take(snapshots->id, digest_of(snapshots, nodes, self)), InvalidCommandId);
}

static bool
round_agrees(Snapshots *snapshots, NodeSet nodes)
{
	foreach_node_id (node, nodes)
	{
		Request *request = snapshots->replies[node];

		snapshots->replies[node] = NULL;
		if (request != NULL)
			digest_read(request_wait(request), digest_of(snapshots, nodes, node), nodes);
	}
	return node_set_size(nodes) < 2 || digests_agree(nodes, snapshots->digests);
}

/* It takes more than one attempt only while a node is failing or recovering. */
static void
retake_behind_gates(Snapshots *snapshots, NodeSet nodes)
{
	TimestampTz deadline = 0;

	for (;;)
	{
		/* A transaction on these nodes may have its coordinator on any other. */
		NodeSet gates = nodes_reachable(cluster_get()->nodes);
		bool agreed;

		gates_close(gates);
		start_round(snapshots, nodes, REQUEST_CUT_TAKE);
		agreed = round_agrees(snapshots, nodes) || prove_agreement(nodes, snapshots->digests);
		gates_open(gates);
		if (agreed)
			return;

		if (deadline == 0)
			deadline = after_milliseconds(2 * (int64) node_timeout);
		if (GetCurrentTimestamp() > deadline)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not take a snapshot that the nodes agree on"),
					errdetail("A transaction has committed on some of its nodes only."),
					errhint("See colocate.in_doubt on each node."));
		pause_for(20);
	}
}

/* The snapshots count as taken only when this returns.  Returns false if they were retaken. */
static bool
finish_taking(Snapshots *snapshots, NodeSet nodes)
{
	bool agreed;

	snapshots->nodes = 0;
	agreed = round_agrees(snapshots, nodes);
	if (!agreed)
		retake_behind_gates(snapshots, nodes);
	end_round(snapshots);
	snapshots->nodes = nodes;
	return agreed;
}

/* For a cut on one node, which has nothing to agree with.  Another node takes it when used. */
static void
take_alone(Snapshots *snapshots, int node, uint64 id)
{
	clear_snapshots(snapshots);
	snapshots->id = id;
	if (node == cluster_get()->self)
		snapshots->local = snapshot_keep(node_snapshot_take(id, NULL), InvalidCommandId);
	snapshots->nodes = NODE_SET(node);
}

static void
take_snapshots(Snapshots *snapshots, NodeSet nodes)
{
	epoch_pin();
	nodes = nodes_reachable(nodes);
	if (nodes == NODE_SET(cluster_get()->self))
		take_alone(snapshots, cluster_get()->self, CUT_ID_FRESH);
	else if (nodes != 0)
	{
		start_round(snapshots, nodes, REQUEST_CUT_TAKE);
		finish_taking(snapshots, nodes);
	}
}

/* Cuts */

static void
drop_local(Cut *cut)
{
	if (cut->local != NULL)
		snapshot_release(cut->local);
	cut->local = NULL;
}

static void
drop_cut(Cut *cut)
{
	drop_local(cut);
	clear_snapshots(&cut->own);
	snapshot_release(cut->snapshot);
	pfree(cut);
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

		if (snapshot == done ||
			(snapshot->active_count == 0 && snapshot->regd_count == count_cuts(snapshot)))
		{
			cuts = foreach_delete_current(cuts, cell);
			drop_cut(cut);
		}
	}
}

Cut *
cut_for(Snapshot snapshot, bool latest)
{
	MemoryContext caller;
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

	caller = MemoryContextSwitchTo(TopTransactionContext);
	cut = palloc0(sizeof(Cut));
	cut->number = next_id++;
	cut->snapshot = RegisterSnapshotOnOwner(snapshot, TopTransactionResourceOwner);
	cut->latest = latest;
	cut->snapshots = IsolationUsesXactSnapshot() && !latest ? &transaction_snapshots : &cut->own;
	cuts = lappend(cuts, cut);
	MemoryContextSwitchTo(caller);
	return cut;
}

NodeSet
cut_nodes(const Cut *cut)
{
	/* So that the caller asks for the nodes it needs, and is told why it cannot have them. */
	if (cut->snapshots->id == CUT_ID_SERIALIZABLE && !cut->asked)
		return 0;
	return cut->snapshots->nodes;
}

void
cut_take(Cut *cut, NodeSet nodes)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots == &transaction_snapshots)
		refuse_if_imported();
	if (snapshots == &transaction_snapshots && IsolationIsSerializable())
	{
		foreach_node_id (node, nodes)
			serializable_use_node(node);
		if (snapshots->nodes == 0 && nodes != 0)
			take_alone(snapshots, serializable_node, CUT_ID_SERIALIZABLE);
		cut->asked = true;
	}
	else if (snapshots->nodes != 0)
		return;
	else if (!has_peers())
	{
		snapshots->local = snapshot_keep(cut->snapshot, InvalidCommandId);
		snapshots->nodes = NODE_SET(cluster_get()->self);
	}
	else if (cuts_stay_local && snapshots == &cut->own)
	{
		take_alone(snapshots, cluster_get()->self, CUT_ID_FRESH);
		snapshots->nodes = nodes_reachable(cluster_get()->nodes);
	}
	else
		take_snapshots(snapshots, snapshots == &cut->own ? nodes : cluster_get()->nodes);
}

void
cut_ensure(Cut *cut, NodeSet needed)
{
	cut_take(cut, IsolationIsSerializable() ? needed : cluster_get()->nodes);
}

void
cut_offer(Cut *cut, NodeSet nodes)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots != &cut->own || snapshots->nodes != 0 || nodes == 0 || !has_peers() ||
		cuts_stay_local)
	{
		cut_take(cut, nodes);
		return;
	}
	if (node_set_size(nodes) == 1)
		take_alone(snapshots, node_set_next(nodes, -1), CUT_ID_FRESH);
	else
		start_round(snapshots, nodes, REQUEST_CUT_OFFER);
	snapshots->nodes = nodes;
	snapshots->offered = true;
}

bool
cut_confirm(Cut *cut)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots->digests == NULL || finish_taking(snapshots, snapshots->nodes))
		return true;
	snapshots->offered = true;
	drop_local(cut);
	return false;
}

void
cut_withdraw(Cut *cut)
{
	if (!cut->snapshots->offered)
		return;
	drop_local(cut);
	clear_snapshots(cut->snapshots);
}

void
cut_write(StringInfo out, Cut *cut)
{
	Snapshots *snapshots = cut->snapshots;

	if (snapshots->nodes == 0 || snapshots->spent)
		elog(ERROR, "the cut has not been taken, or was offered and has been used");
	snapshots->spent = snapshots->id == CUT_ID_FRESH && snapshots->local == NULL;

	pq_sendint32(out, cluster_get()->self);
	pq_sendint64(out, snapshots->nodes);
	pq_sendint64(out, cut->number);
	pq_sendint64(out, snapshots->id);
	pq_sendint32(out, cut->snapshot->curcid);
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

/* A cut that another node names may be one that this backend handed over to it. */
static Snapshot
lend_to_other_node(uint64 id, CommandId command)
{
	Snapshot own = transaction_snapshots.id == id ? transaction_snapshots.local : NULL;
	ListCell *cell;

	foreach (cell, cuts)
		if (((Cut *) lfirst(cell))->own.id == id)
			own = ((Cut *) lfirst(cell))->own.local;
	if (id >= FIRST_CUT_ID && own != NULL)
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
	ListCell *cell;

	check_taken_here(nodes);
	if (coordinator != cluster_get()->self)
		return lend_to_other_node(id, command);
	foreach (cell, cuts)
		if (((Cut *) lfirst(cell))->number == number)
			return cut_local_snapshot(lfirst(cell));
	elog(ERROR, "the cut has been dropped");
}

Snapshot
cut_local_snapshot(Cut *cut)
{
	if (cut->snapshots->local == NULL)
		elog(ERROR, "the cut was not taken on this node");
	if (cut->local != NULL && cut->local->curcid != cut->snapshot->curcid)
		drop_local(cut);
	if (cut->local == NULL)
		cut->local = snapshot_keep(cut->snapshots->local, cut->snapshot->curcid);
	return cut->local;
}

/* Handing over */

void
cut_hand_over(StringInfo out, int node, bool statement)
{
	Snapshots *snapshots = NULL;

	refuse_if_imported();
	if (IsolationIsSerializable())
		serializable_use_node(node);
	else if (IsolationUsesXactSnapshot())
		snapshots = &transaction_snapshots;
	else if (statement)
		snapshots = cut_for(GetActiveSnapshot(), false)->snapshots;
	if (snapshots != NULL && snapshots->nodes == 0)
		take_snapshots(snapshots, cluster_get()->nodes);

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

	serializable_use_node(cluster_get()->self);
	if (command != InvalidCommandId)
		snapshot = snapshot_lend(GetActiveSnapshot(), command);
	if (!IsolationUsesXactSnapshot() && snapshot != NULL)
		snapshots = cut_for(snapshot, false)->snapshots;
	if (nodes != 0 && snapshots->nodes == 0)
	{
		check_taken_here(nodes);
		snapshots->local = snapshot_keep(node_snapshot_lend(id, 0), InvalidCommandId);
		snapshots->id = id;
		snapshots->nodes = nodes;
	}
	return snapshot;
}

/* Other sessions */

bool
cut_export(StringInfo out)
{
	const Snapshots *snapshots = &transaction_snapshots;
	StringInfo body = makeStringInfo();
	StringInfo parts[MAX_NODES];
	int self;

	if (XactIsoLevel != XACT_REPEATABLE_READ || snapshots->local == NULL || !has_peers())
		return false;
	self = cluster_get()->self;
	pq_sendint64(body, snapshots->id);
	fan_out(snapshots->nodes & ~NODE_SET(self), REQUEST_CUT_EXPORT, EFFECT_READS, body, parts);
	parts[self] = makeStringInfo();
	node_snapshot_export(parts[self], snapshots->local);

	pq_sendint64(out, pinned_epoch);
	pq_sendint64(out, snapshots->nodes);
	foreach_node_id (node, snapshots->nodes)
	{
		pq_sendint32(out, parts[node]->len);
		pq_sendbytes(out, parts[node]->data, parts[node]->len);
	}
	return true;
}

void
cut_import(StringInfo in)
{
	Snapshots *snapshots = &transaction_snapshots;
	StringInfo bodies[MAX_NODES];
	NodeSet nodes;
	int self;

	started = imported_without_cut = true;
	if (in == NULL || XactIsoLevel != XACT_REPEATABLE_READ)
		return;
	self = cluster_get()->self;
	epoch_adopt(pq_getmsgint64(in));
	nodes = pq_getmsgint64(in);
	snapshots->id = node_unique_id(next_id++);
	foreach_node_id (node, nodes)
	{
		int length = pq_getmsgint(in, 4);

		bodies[node] = makeStringInfo();
		if (node != self)
			pq_sendint64(bodies[node], snapshots->id);
		pq_sendbytes(bodies[node], pq_getmsgbytes(in, length), length);
		if (node == self)
			snapshots->local = snapshot_keep(node_snapshot_import(bodies[node]), InvalidCommandId);
	}
	fan_out_each(nodes & ~NODE_SET(self), REQUEST_CUT_IMPORT, EFFECT_READS, bodies, NULL);
	snapshots->nodes = nodes;
	imported_without_cut = false;
}

/* Hooks */

/* Predicate locks on this node's own tables know nothing of those on another node. */
static bool
uses_ordinary_table(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, plan->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->relid >= FirstNormalObjectId &&
			(rte->relkind == RELKIND_RELATION || rte->relkind == RELKIND_PARTITIONED_TABLE) &&
			dist_table(rte->relid) == NULL &&
			get_rel_persistence(rte->relid) != RELPERSISTENCE_TEMP &&
			get_rel_namespace(rte->relid) != catalog_namespace())
			return true;
	}
	return false;
}

static void
cut_executor_start(QueryDesc *query, int flags)
{
	epoch_begin_statement();
	if (IsolationUsesXactSnapshot() && !serving_link() && !IsParallelWorker() && catalog_ready() &&
		versions_match() && has_peers())
	{
		if (IsolationIsSerializable())
		{
			if (uses_ordinary_table(query->plannedstmt))
				serializable_use_node(cluster_get()->self);
		}
		else if (!started && IsTransactionBlock())
		{
			/* Taking them may run a query. */
			started = true;
			if (transaction_snapshots.nodes == 0 && transaction_snapshots.digests == NULL)
				take_snapshots(&transaction_snapshots, cluster_get()->nodes);
		}
	}

	if (next_executor_start != NULL)
		next_executor_start(query, flags);
	else
		standard_ExecutorStart(query, flags);
}

/*
 * Between the statements that a rule adds to a write, PostgreSQL changes the
 * active snapshot, and expects that nothing has it registered.
 */
static void
cut_executor_end(QueryDesc *query)
{
	if (next_executor_end != NULL)
		next_executor_end(query);
	else
		standard_ExecutorEnd(query);
	if (cuts == NIL)
		return;

	/* The QueryDesc holds one registration.  An idle session must not hold up moves and VACUUM. */
	if ((query->operation != CMD_SELECT || query->snapshot->active_count == 0) &&
		query->snapshot->regd_count == count_cuts(query->snapshot) + 1)
		sweep_cuts(query->snapshot);
	else
		sweep_cuts(NULL);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
	{
		ListCell *cell;

		foreach (cell, cuts)
			drop_cut(lfirst(cell));
		cuts = NIL;
		clear_snapshots(&transaction_snapshots);
	}
	cuts = NIL;
	transaction_snapshots = (Snapshots){0};
	started = imported_without_cut = false;
	serializable_node = -1;
}

void
cut_init(void)
{
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = cut_executor_start;
	next_executor_end = ExecutorEnd_hook;
	ExecutorEnd_hook = cut_executor_end;
	RegisterXactCallback(on_transaction_event, NULL);
}
