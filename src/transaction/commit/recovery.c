/*
 * recovery.c
 *	  Settles the prepared transactions that a crash or a lost link has left,
 *	  and deletes the commit records that nobody can ask for any more.
 *
 * A transaction has committed if a node that is heeded says so, or an unfenced one has a note of
 * it.  It has aborted if its coordinator is heeded and has no trace of it.
 *
 * If the coordinator has been written off, its decision does not count, but a participant may have
 * obeyed it already.  The transaction has then aborted only if all *witnesses*, the nodes that
 * could make it commit, say that they have given it up.
 *
 * The worker ends only orphans.  It first terminates the backend that owns any other branch, so the
 * two never end one differently.
 */
#include "postgres.h"

#include "access/transam.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

#define CLEAN_INTERVAL_MS 1000

/* A branch with a live owner is looked into after this long, as its link may be dead. */
#define OWNER_PATIENCE_MS 500

static NodeSet
unfenced(const Cluster *cluster)
{
	return cluster->roster & ~cluster->fenced;
}

static bool
needs_attention(const Branch *branch)
{
	return !branch->coordinating &&
		   (branch->owner == 0 || has_lasted(branch->since, OWNER_PATIENCE_MS));
}

static void
settle(Branch *branch, bool commit)
{
	const GlobalXact *global = &branch->global;

	Assert(!branch->coordinating);
	if (branch->owner == 0)
	{
		branch_finish_prepared(global, commit);
		ereport(LOG, errmsg("recovery has %s prepared transaction \"%s\"",
							commit ? "committed" : "rolled back", global_xact_gid(global)));
		return;
	}

	/* Its owner is about to be told, unless the link has broken without its noticing. */
	if (branch->decided == 0)
		branch->decided = steady_clock();
	else if (has_lasted(branch->decided, node_timeout / 2))
		branch_evict_owner(global->id);
	branch_store_doubt(branch);
}

/*
 * The transaction's notifications are lost with its links, so listeners that may have missed them
 * must be told.  A session may have begun to listen and read the rows while the branch was
 * prepared, on any node.  A sender that still waits will deliver where it has its links.  Nobody
 * has read from a fenced node, which is not taken back before this.
 */
static void
settle_as_committed(Branch *branch, const Outcome *outcome)
{
	const Cluster *cluster = cluster_get();
	NodeSet nodes = outcome->attended ? NODE_SET(cluster->self) : cluster->nodes;
	bool unheard = branch->global.notifies && branch->owner == 0 && !outcome->written_off &&
				   !node_is_condemned(cluster->self);

	if (unheard)
		upcalls.note_unheard_commit(nodes, false);
	settle(branch, true);
	if (unheard)
		upcalls.note_unheard_commit(nodes, true);
}

static void
leave_in_doubt(Branch *branch, Doubt doubt)
{
	branch->doubt = doubt;
	branch_store_doubt(branch);
}

/*
 * Besides the witnesses, two things hold up the rollback.  The failover that wrote the coordinator
 * off may itself be undone while it is exposed, and then the coordinator's commit counts after all.
 * And a node for which all members are fenced has missed somebody's return, and so does not know
 * whom to ask.
 */
static void
judge_without_coordinator(Branch *branch, const Outcome *outcome, const Cluster *cluster)
{
	NodeSet witnesses =
		(cluster->nodes | (branch->global.nodes & ~outcome->unheeded)) & ~NODE_SET(cluster->self);

	Assert(branch->owner == 0);
	branch->unheeded = outcome->unheeded;
	branch->fences = recorded_fences(cluster);
	if ((witnesses & ~outcome->given_up) == 0 &&
		(branch->global.placement || (unfenced(cluster) != 0 && !placement_is_exposed())))
		settle(branch, false);
	else
		leave_in_doubt(branch, DOUBT_COORDINATOR_WRITTEN_OFF);
}

static void
judge_uncommitted(Branch *branch, const Outcome *outcome, const Cluster *cluster)
{
	NodeSet coordinator = NODE_SET(branch->global.coordinator);
	bool without_coordinator = (outcome->unheeded & coordinator) != 0;

	/* A node that has merely answered may be committing on the word of one that is not heeded. */
	if ((unfenced(cluster) & ~(without_coordinator ? outcome->given_up : outcome->answered) &
		 ~NODE_SET(cluster->self)) == 0)
		branch->examined = cluster->epoch;
	if (without_coordinator)
		judge_without_coordinator(branch, outcome, cluster);
	else if (outcome->running & coordinator)
		leave_in_doubt(branch, DOUBT_UNDECIDED);
	else if (outcome->answered & coordinator)
		settle(branch, false);
	else
		leave_in_doubt(branch, DOUBT_COORDINATOR_DOWN);
}

/*
 * On a fenced node, a change of placement may be the one that takes it back, in a term that no
 * fence must be able to undo.  So it commits only when all nodes that are heeded have, and know of
 * the fences of the others.  commit_participants() keeps the same order.
 */
static bool
commits_last(const Branch *branch, const Cluster *cluster)
{
	return branch->global.placement && node_set_has(cluster->fenced, cluster->self);
}

static void
judge(Branch *branch, const Outcome *outcome, const Cluster *cluster)
{
	NodeSet coordinator = NODE_SET(branch->global.coordinator);
	NodeSet committed = (outcome->committed | branch->told_by) & ~outcome->unheeded;
	bool without_coordinator = (outcome->unheeded & coordinator) != 0;

	/* Its owner may be in the middle of committing it on the coordinator's word. */
	if (without_coordinator && branch->owner != 0)
		branch_evict_owner(branch->global.id);
	else if (committed != 0 && commits_last(branch, cluster) &&
			 (branch->global.nodes & ~outcome->unheeded & ~(committed & outcome->informed)) != 0)
		leave_in_doubt(branch, DOUBT_UNDECIDED);
	else if (committed != 0 || (outcome->noted != 0 && !commits_last(branch, cluster)))
		settle_as_committed(branch, outcome);
	else if (outcome->written_off && node_set_has(cluster->fenced, cluster->self))
	{
		/* All that it wrote here is stale, and its locks may keep this node from coming back. */
		settle(branch, false);
	}
	else
		judge_uncommitted(branch, outcome, cluster);
}

/*
 * Whether the transaction had too few notes to become final without this node, when the nodes were
 * asked.  It takes those of all unfenced nodes, or of so many that one has answered.
 */
static bool
lacks_notes(const GlobalXact *global, const Outcome *outcome, const Cluster *cluster)
{
	NodeSet members = cluster->roster | global->nodes;

	return outcome->noted == 0 &&
		   (node_set_has(outcome->running, global->coordinator) ||
			!is_in_every_majority(members & ~(outcome->answered & cluster->nodes),
								  node_set_size(members)));
}

static void
settle_branches(void)
{
	const Cluster *cluster = cluster_get();
	List *branches = branches_list();
	List *globals = NIL;
	NodeSet nodes = node_set_has(cluster->fenced, cluster->self) ? cluster->roster : cluster->nodes;
	Moment asked = steady_clock();
	Outcome *outcomes;
	ListCell *cell;

	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);

		if (TransactionIdIsInProgress(branch->xid))
		{
			if (needs_attention(branch))
			{
				globals = lappend(globals, &branch->global);
				nodes |= branch->global.nodes & ~unheeded_nodes(&branch->global);
				continue;
			}
		}
		else if (branch->owner == 0)
		{
			/* Its owner died before preparing it or after ending it, or it was ended by hand. */
			bool committed = TransactionIdDidCommit(branch->xid);

			if (!committed || branch->exposure == 0)
				branch_forget(branch->global.id, committed);
		}
		branches = foreach_delete_current(branches, cell);
	}
	if (branches == NIL)
		return;

	/*
	 * The question said whom we heed, and whom we asked followed from the same catalog.  If a fence
	 * or failover has come since, the answers may be from too few nodes, so the next round asks
	 * again.
	 */
	outcomes = outcomes_ask(nodes, globals);
	AcceptInvalidationMessages();
	if (cluster_get()->epoch != cluster->epoch || cluster_get()->fenced != cluster->fenced)
		return;
	for (int i = 0; i < list_length(branches); i++)
	{
		Branch *branch = list_nth(branches, i);

		/* Or a reader of ordinary tables would put it after all commits from before a restart. */
		if (shared_find_database(MyDatabaseId)->records_final &&
			lacks_notes(&branch->global, &outcomes[i], cluster))
			branch->unseen_until = asked + UNSEEN_MS;
		judge(branch, &outcomes[i], cluster);
	}
}

bool
has_unexamined_branch(void)
{
	const Cluster *cluster = cluster_get();
	ListCell *cell;

	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		/* One that this node coordinates must end in the term in which it began. */
		if (branch->examined < cluster->epoch && TransactionIdIsInProgress(branch->xid) &&
			(node_is_condemned(cluster->self) ||
			 (!branch->coordinating && branch->global.epoch < cluster->epoch)))
			return true;
	}
	return false;
}

static void
handle_tell_committed(StringInfo body, StringInfo reply)
{
	branch_store_teller(pq_getmsgint64(body), serve_origin()->node);
}

/* For a node that cannot ask, such as one that learns of its peers in this very transaction. */
static void
tell_committed(NodeSet nodes, uint64 id)
{
	StringInfo body = makeStringInfo();

	pq_sendint64(body, id);
	foreach_node_id (node, nodes & ~NODE_SET(cluster_get()->self))
		request_post(node, REQUEST_TELL_COMMITTED, EFFECT_READS, body);
}

/*
 * A record may go when no node has a branch that could ask for it.  The records are listed before
 * the nodes are asked.  Every branch was prepared before any record of its transaction was
 * committed, so one that is missing afterwards has ended, and is not yet to come.  A fenced node
 * does not answer, and so keeps the records alive that it may need.
 */
static void
clean_records_of(RecordKind kind)
{
	List *records = commit_records_list(kind);
	StringInfo unfinished = makeStringInfo();
	List *obsolete = NIL;
	NodeSet nodes = 0;
	NodeSet silent;
	ListCell *cell;

	foreach (cell, records)
		nodes |= ((CommitRecord *) lfirst(cell))->nodes;
	nodes &= cluster_get()->roster;
	silent = unfinished_ask(nodes, unfinished);

	foreach (cell, records)
	{
		CommitRecord *record = lfirst(cell);

		if (!is_unfinished(unfinished, record->id))
		{
			if ((record->nodes & silent) == 0)
				obsolete = lappend(obsolete, record);
		}
		else if (kind == COMMIT_RECORD)
			tell_committed(record->nodes & nodes & ~silent, record->id);
	}
	if (obsolete != NIL)
		commit_records_delete(kind, obsolete);
}

/* A fenced node's records are left to the transaction that takes it back. */
static void
clean_records(void)
{
	fault_point("before-cleaning");
	if (node_is_condemned(cluster_get()->self))
		return;
	process_commit_without_standby();
	clean_records_of(COMMIT_RECORD);
	clean_records_of(COMMIT_NOTE);
}

static Datum
node_name(int node)
{
	const Cluster *cluster = cluster_get();

	return CStringGetTextDatum(node_set_has(cluster->roster, node) ? cluster->members[node].name
																   : psprintf("#%d", node));
}

static Datum
node_names(NodeSet nodes)
{
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	foreach_node_id (node, nodes)
		accumArrayResult(names, node_name(node), false, TEXTOID, CurrentMemoryContext);
	return makeArrayResult(names, CurrentMemoryContext);
}

PG_FUNCTION_INFO_V1(colocate_branches_in_doubt);

Datum
colocate_branches_in_doubt(PG_FUNCTION_ARGS)
{
	static const char *const reasons[] = {
		[DOUBT_UNEXAMINED] = "recovery has not asked the other nodes yet",
		[DOUBT_UNDECIDED] = "the coordinator has not decided yet",
		[DOUBT_COORDINATOR_DOWN] = "the coordinator is down, and no other node has committed",
		[DOUBT_UNCONFIRMED] = "it has committed here, but too few other nodes know that",
		[DOUBT_COORDINATOR_WRITTEN_OFF] =
			"the coordinator is fenced, and another node has not answered"};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *branches = branches_list();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);
		bool prepared = TransactionIdIsInProgress(branch->xid);
		Datum values[] = {
			CStringGetTextDatum(global_xact_gid(&branch->global)),
			node_name(branch->global.coordinator), node_names(branch->global.nodes),
			BoolGetDatum(!prepared || steady_clock() > branch->unseen_until),
			CStringGetTextDatum(reasons[prepared ? branch->doubt : DOUBT_UNCONFIRMED])};
		bool nulls[lengthof(values)] = {0};

		if (prepared
				? !branch->coordinating && (branch->owner == 0 || branch->doubt != DOUBT_UNEXAMINED)
				: branch->exposure != 0 &&
					  (branch->owner == 0 || has_lasted(branch->since, OWNER_PATIENCE_MS)))
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

void
recovery_init(void)
{
	request_register_special(REQUEST_TELL_COMMITTED, handle_tell_committed,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
	worker_register_task(settle_branches, 0);
	worker_register_task(clean_records, CLEAN_INTERVAL_MS);
}
