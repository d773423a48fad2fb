/*
 * finality.c
 *	  Makes a commit final although one of its writers is missing.
 *
 * The missing writer has the transaction prepared.  It would roll that back if
 * all who have committed it were fenced, but only after asking every unfenced node.
 * So the worker leaves a *note* of the commit on enough nodes that one of them is
 * unfenced whatever happens.
 *
 * The missing writer may also be serving still, and its readers must not overlook a commit that
 * others have seen.  They pass over a prepared branch only for UNSEEN_MS after their worker has
 * found that it lacks notes (recovery.c).  So the commit is final NOTICE_MS after the notes.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/fault.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

/* An owner usually ends an exposure long before this. */
#define OWNER_PATIENCE_MS 300

/* Notes */

/*
 * Whether a transaction that takes a node back is prepared here.  That node has been given its
 * notes already, and would miss a new one.
 */
static bool
return_is_prepared(void)
{
	ListCell *cell;

	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		if (branch->global.placement && (branch->global.nodes & cluster_get()->fenced) != 0 &&
			branch->global.epoch > cluster_get()->epoch)
			return true;
	}
	return false;
}

/*
 * Returns how many notes were new, or -1 if they are refused.
 *
 * The lock comes before the checks, and is kept until the notes are committed.  It excludes two
 * others.  list_notes() may tell a node that there is no note, once this one knows of the sender's
 * fence.  take_back() copies the notes to a returning node, which the sender would not know that it
 * has to tell.  If either has come first, the checks see the fence or the new epoch, and fail.  If
 * it comes later, it sees our notes.
 */
static int
take_notes(StringInfo body, int sender)
{
	int64 epoch = pq_getmsgint64(body);
	NodeSet fenced = pq_getmsgint64(body);
	List *notes;
	int count = 0;

	commit_notes_lock(RowExclusiveLock);
	if (return_is_prepared())
		return -1;
	AcceptInvalidationMessages();
	if (cluster_get()->epoch != epoch || cluster_get()->fenced != fenced ||
		node_is_condemned(sender) || node_is_condemned(cluster_get()->self))
		return -1;

	notes = commit_records_list(COMMIT_NOTE);
	while (body->cursor < body->len)
	{
		CommitRecord note;

		note.id = pq_getmsgint64(body);
		note.nodes = pq_getmsgint64(body);
		if (commit_records_have(notes, note.id))
			continue;
		commit_note_insert(&note);

		/* The sender relies on the note as soon as we answer, so a crash must not lose it. */
		ForceSyncCommit();
		count++;
	}
	return count;
}

static void
handle_notes(StringInfo body, StringInfo reply)
{
	pq_sendbyte(reply, take_notes(body, serve_origin()->node) >= 0);
}

/*
 * Returns the nodes that have notes of these CommitRecords on disk.  This node's
 * own are there only when its transaction has committed, and so count next time.
 */
static NodeSet
spread_notes(const Cluster *cluster, List *records)
{
	NodeSet others = nodes_reachable(cluster->nodes & ~NODE_SET(cluster->self));
	StringInfo body = makeStringInfo();
	Request *requests[MAX_NODES];
	NodeSet noted = 0;
	ListCell *cell;
	int written;

	pq_sendint64(body, cluster->epoch);
	pq_sendint64(body, cluster->fenced);
	foreach (cell, records)
	{
		pq_sendint64(body, ((CommitRecord *) lfirst(cell))->id);
		pq_sendint64(body, ((CommitRecord *) lfirst(cell))->nodes);
	}
	foreach_node_id (node, others)
		requests[node] = request_send(node, REQUEST_NOTES, EFFECT_READS, body);
	foreach_node_id (node, others)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply != NULL && pq_getmsgbyte(reply))
			noted |= NODE_SET(node);
	}

	written = take_notes(body, cluster->self);
	if (written > 0)
		worker_wake();
	return written == 0 ? noted | NODE_SET(cluster->self) : noted;
}

/* A node that one of the transactions removes still counts for those that have not committed it. */
static bool
notes_suffice(const Cluster *cluster, List *records, NodeSet noted)
{
	NodeSet members = cluster->roster;
	ListCell *cell;

	foreach (cell, records)
		members |= ((CommitRecord *) lfirst(cell))->nodes;
	return (cluster->nodes & ~noted) == 0 || is_in_every_majority(noted, node_set_size(members));
}

/* Branches */

static bool
needs_help(const Branch *branch)
{
	if (TransactionIdIsInProgress(branch->xid) || !TransactionIdDidCommit(branch->xid))
		return false;
	return branch->awaited ||
		   (branch->exposure != 0 &&
			(branch->owner == 0 || has_lasted(branch->since, OWNER_PATIENCE_MS)));
}

/*
 * Such a branch must stay until the client may be answered, since branch_await_completion() takes
 * its absence for that.
 */
static bool
has_client(const Branch *branch)
{
	return branch->coordinating && branch->owner != 0;
}

/* Returns the Branches that need notes, and for each of those the nodes that have not committed. */
static List *
forget_complete(const Cluster *cluster, List *branches, NodeSet *missing)
{
	List *globals = NIL;
	List *incomplete = NIL;
	NodeSet nodes = 0;
	Outcome *outcomes;
	ListCell *cell;

	foreach (cell, branches)
	{
		globals = lappend(globals, &((Branch *) lfirst(cell))->global);
		nodes |= ((Branch *) lfirst(cell))->global.nodes;
	}
	outcomes = outcomes_ask(nodes & cluster->nodes, globals);
	for (int i = 0; i < list_length(branches); i++)
	{
		Branch *branch = list_nth(branches, i);
		NodeSet uncommitted = branch->global.nodes & ~outcomes[i].committed;

		/* This node has come back, and what it had committed is in stale replicas or nowhere. */
		if (node_set_has(outcomes[i].unheeded, cluster->self))
		{
			if (!has_client(branch))
				branch_forget(branch->global.id, true);
		}
		else if (uncommitted == 0)
			branch_forget(branch->global.id, true);
		else
		{
			missing[list_length(incomplete)] = uncommitted;
			incomplete = lappend(incomplete, branch);
		}
	}
	return incomplete;
}

/*
 * Finality needs only enough notes, but the client's answer needs more: no node that serves may
 * still have the transaction prepared, or a later read there would miss it.
 *
 * Nodes take notes only if they have recorded the same fences.  So once all unfenced nodes have, no
 * promise keeps a missing writer that is fenced serving, and it will find a note before it is taken
 * back.
 */
static void
complete_branches(void)
{
	const Cluster *cluster = cluster_get();
	List *branches = branches_list();
	List *records = NIL;
	NodeSet *missing;
	NodeSet noted;
	ListCell *cell;

	foreach (cell, branches)
		if (!needs_help(lfirst(cell)))
			branches = foreach_delete_current(branches, cell);
	if (branches == NIL || node_is_condemned(cluster->self))
		return;

	missing = palloc(list_length(branches) * sizeof(NodeSet));
	branches = forget_complete(cluster, branches, missing);
	foreach (cell, branches)
	{
		CommitRecord *record = palloc(sizeof(CommitRecord));

		record->id = ((Branch *) lfirst(cell))->global.id;
		record->nodes = ((Branch *) lfirst(cell))->global.nodes;
		records = lappend(records, record);
	}
	if (records == NIL)
		return;
	noted = spread_notes(cluster, records);
	if (!notes_suffice(cluster, records, noted))
		return;

	for (int i = 0; i < list_length(branches); i++)
	{
		Branch *branch = list_nth(branches, i);

		if ((cluster->nodes & (missing[i] | ~noted)) == 0)
			branch_forget(branch->global.id, true);
		else if (branch->noted == 0)
		{
			branch->noted = steady_clock();
			branch_store_doubt(branch);
		}
		else if (!has_lasted(branch->noted, NOTICE_MS))
			continue;
		else if (has_client(branch))
			branch_make_final(branch->global.id);
		else
			branch_forget(branch->global.id, true);
	}
}

/*
 * A restart forgets which branches were exposed, and any that has a record may have been.  No leaf
 * is opened until this has succeeded (records_are_final()).
 */
static void
make_records_final(void)
{
	static Moment noted;
	const Cluster *cluster = cluster_get();
	StringInfo unfinished = makeStringInfo();
	NodeSet nodes = 0;
	NodeSet silent;
	DatabaseState *state;
	List *records;
	ListCell *cell;

	if (shared_find_database(MyDatabaseId)->records_final || node_is_condemned(cluster->self))
		return;
	records = commit_records_list(COMMIT_RECORD);
	foreach (cell, records)
		if (node_set_has(((CommitRecord *) lfirst(cell))->nodes, cluster->self))
			nodes |= ((CommitRecord *) lfirst(cell))->nodes;
		else
			records = foreach_delete_current(records, cell);

	silent = unfinished_ask(nodes, unfinished);
	foreach (cell, records)
	{
		const CommitRecord *record = lfirst(cell);

		if ((record->nodes & silent) == 0 && !is_unfinished(unfinished, record->id))
			records = foreach_delete_current(records, cell);
	}
	if (records != NIL && !notes_suffice(cluster, records, spread_notes(cluster, records)))
		return;
	if (noted == 0)
		noted = steady_clock();
	if (records != NIL && !has_lasted(noted, NOTICE_MS))
		return;

	fault_point("before-records-final");

	/* Readers count on the branches from before the restart being in the table by then. */
	(void) branches_list();
	state = shared_lock(LW_EXCLUSIVE);
	state->records_final = true;
	state->recovered = steady_clock();
	shared_unlock();
	ConditionVariableBroadcast(&shared->branch_changed);
}

void
finality_init(void)
{
	request_register_special(REQUEST_NOTES, handle_notes,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_COMMITS);
	worker_register_task(make_records_final, 0);
	worker_register_task(complete_branches, 0);
}
