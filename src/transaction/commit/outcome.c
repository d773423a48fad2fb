/*
 * outcome.c
 *	  Asks nodes what has become of two-phase commits there.
 */
#include "postgres.h"

#include "access/transam.h"
#include "libpq/pqformat.h"
#include "storage/procarray.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/commit/internal.h"
#include "transaction/membership/membership.h"

#define ANSWER_RUNNING 0x01
#define ANSWER_COMMITTED 0x02
#define ANSWER_NOTED 0x04
#define ANSWER_GIVEN_UP 0x08
#define ANSWER_UNKNOWN 0x10
#define ANSWER_WRITTEN_OFF 0x20
#define ANSWER_ATTENDED 0x40

/*
 * A failover that writes a node off makes all its replicas stale, so the transactions that it took
 * part in before can be decided without it.  That does not hold if it has the only copy of
 * something that the transaction wrote.
 */
static bool
is_heeded(const GlobalXact *global, int node)
{
	const Cluster *cluster = cluster_get();
	const Member *member = &cluster->members[node];

	/* It has been removed, unless this node is only just joining and knows no other. */
	if (!node_set_has(cluster->roster, node))
		return member->ended_term == 0;

	/* A node that comes back takes the placement of the others. */
	if (global->placement)
		return !node_set_has(cluster->fenced, node) &&
			   (global->epoch == 0 || member->term <= global->epoch);
	return node_set_has(global->sole, node) ||
		   member->written_off < Max(global->epoch + 1, global->term);
}

NodeSet
unheeded_nodes(const GlobalXact *global)
{
	NodeSet unheeded = 0;

	foreach_node_id (node, global->nodes)
		if (!is_heeded(global, node))
			unheeded |= NODE_SET(node);
	return unheeded;
}

static const Branch *
find_branch(List *branches, uint64 id)
{
	ListCell *cell;

	foreach (cell, branches)
		if (((Branch *) lfirst(cell))->global.id == id)
			return lfirst(cell);
	return NULL;
}

int64
recorded_fences(const Cluster *cluster)
{
	int64 sum = 0;

	for (int node = 0; node < MAX_NODES; node++)
		sum += cluster->members[node].ended_term;
	return sum;
}

/*
 * Whether this node has recorded every fence that the asker has.  News in shared memory does not
 * count: a crash would forget it, but would not take back our answer.
 */
static bool
knows_of_fences(StringInfo body, const Cluster *cluster)
{
	bool knows = true;

	for (int node = 0; node < MAX_NODES; node++)
		knows &= pq_getmsgint64(body) <= cluster->members[node].ended_term;
	return knows;
}

/*
 * A fenced node learns that it is written off only when it comes back, unless we tell it.  We do so
 * only once that failover is final.  DDL is left out: it counts as its coordinator's sole copy, and
 * changes every node.
 */
static bool
asker_is_written_off(const GlobalXact *global)
{
	return serving_link() && !global->placement &&
		   !node_set_has(global->sole, global->coordinator) &&
		   !is_heeded(global, serve_origin()->node) && !placement_is_exposed();
}

/*
 * A backend in take_notes() may have accepted a note just before this node heard of its sender's
 * fence.  If we denied having one, the asker could roll back while the sender counts the note.
 * That backend holds the lock until it has committed, so we wait for it, and any later one refuses
 * the sender.
 */
static List *
list_notes(void)
{
	List *notes;

	commit_notes_lock(ShareLock);
	notes = commit_records_list(COMMIT_NOTE);
	commit_notes_unlock(ShareLock);
	return notes;
}

/*
 * An answer of "no trace" makes the asker roll back, so the order of the reads matters:
 *
 * The ended terms come before the branches, because branch_begin() adds none once its coordinator's
 * term has ended.  The other way round, a branch could be added in between, and we would say that
 * we had given up a transaction that we have prepared.
 *
 * The branches come before the records, because a committer calls branch_forget() only after its
 * record is visible, and commit_records_list() uses GetLatestSnapshot().  The other way round, a
 * commit in between would be in neither list.  Likewise TransactionIdIsInProgress() comes before
 * TransactionIdDidCommit(), or a commit between the two would look like an abort.
 *
 * Only the worker commits an orphan, and it may be doing so right now, on the word of a node that
 * the asker no longer heeds.  So an orphan counts as given up only by what the worker has stored
 * after a round in which it ignored the same nodes, knew the same fences, and found no commit.
 */
static void
handle_outcomes(StringInfo body, StringInfo reply)
{
	Standing standing = standing_get();
	const Cluster *cluster = cluster_get();
	bool knows = knows_of_fences(body, cluster);
	List *branches = branches_list();
	List *notes = list_notes();
	List *records = NIL;
	bool have_records = false;

	pq_sendint64(reply, cluster->members[cluster->self].term);
	pq_sendbyte(reply, knows);
	while (body->cursor < body->len)
	{
		GlobalXact global = global_xact_read(body);
		NodeSet unheeded = pq_getmsgint64(body);
		const Branch *branch = find_branch(branches, global.id);
		bool given_up = knows && standing.ended_terms[global.coordinator] >= global.term;
		int answer = commit_records_have(notes, global.id) ? ANSWER_NOTED : 0;

		/* Only if need be: we could queue behind a VACUUM FULL that waits for this very branch. */
		if (branch == NULL && !have_records)
		{
			records = commit_records_list(COMMIT_RECORD);
			have_records = true;
		}
		if (branch != NULL && TransactionIdIsInProgress(branch->xid))
		{
			answer |= ANSWER_RUNNING;
			given_up &= branch->doubt == DOUBT_COORDINATOR_WRITTEN_OFF &&
						(unheeded & ~branch->unheeded) == 0 &&
						branch->fences == recorded_fences(cluster);
		}
		else if (branch != NULL ? TransactionIdDidCommit(branch->xid)
								: commit_records_have(records, global.id))
			answer |= ANSWER_COMMITTED;
		else if (has_gone_back())
			answer |= ANSWER_UNKNOWN;
		if (branch != NULL && branch->coordinating && branch->owner != 0)
			answer |= ANSWER_ATTENDED;
		if (asker_is_written_off(&global))
			answer |= ANSWER_WRITTEN_OFF;
		pq_sendbyte(reply, answer | (given_up ? ANSWER_GIVEN_UP : 0));
	}
}

static void
add_answer(Outcome *outcome, int node, int answer, bool informed)
{
	if (answer & ANSWER_UNKNOWN)
		return;
	outcome->written_off |= (answer & ANSWER_WRITTEN_OFF) != 0;
	outcome->attended |= (answer & ANSWER_ATTENDED) != 0;
	if (informed)
		outcome->informed |= NODE_SET(node);
	outcome->answered |= NODE_SET(node);
	if (answer & ANSWER_COMMITTED)
		outcome->committed |= NODE_SET(node);
	if (answer & ANSWER_NOTED)
		outcome->noted |= NODE_SET(node);
	if (answer & ANSWER_RUNNING)
		outcome->running |= NODE_SET(node);
	if (answer & ANSWER_GIVEN_UP)
		outcome->given_up |= NODE_SET(node);
}

/*
 * A fenced node's notes may be of commits that were undone, so only those of a node in an open term
 * count.  The term is the one that the node itself reports, since our catalog can err both ways: a
 * node that is being taken back has its old notes until it has committed that, and a fenced asker
 * hears of nobody's return.
 */
static void
read_answers(StringInfo reply, int node, Outcome *outcomes, int count)
{
	const Member *member = &cluster_get()->members[node];
	int64 term = pq_getmsgint64(reply);
	bool informed = pq_getmsgbyte(reply);
	int ignored = term >= member->term && term > member->ended_term ? 0 : ANSWER_NOTED;

	for (int i = 0; i < count; i++)
		add_answer(&outcomes[i], node, pq_getmsgbyte(reply) & ~ignored, informed);
}

Outcome *
outcomes_ask(NodeSet nodes, List *globals)
{
	Outcome *outcomes = palloc0(list_length(globals) * sizeof(Outcome));
	StringInfo body = makeStringInfo();
	Request *requests[MAX_NODES];

	nodes = members_reachable(nodes);
	for (int node = 0; node < MAX_NODES; node++)
		pq_sendint64(body, cluster_get()->members[node].ended_term);
	for (int i = 0; i < list_length(globals); i++)
	{
		outcomes[i].unheeded = unheeded_nodes(list_nth(globals, i));
		global_xact_write(body, list_nth(globals, i));
		pq_sendint64(body, outcomes[i].unheeded);
	}

	foreach_node_id (node, nodes)
		requests[node] = request_send(node, REQUEST_OUTCOMES, EFFECT_READS, body);
	foreach_node_id (node, nodes)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply != NULL)
			read_answers(reply, node, outcomes, list_length(globals));
	}
	return outcomes;
}

/*
 * The asker has committed, and takes a branch that is gone to have committed too.  If the asker is
 * fenced, the branch may have been rolled back instead, so it gets no answer.
 */
static void
handle_unfinished(StringInfo body, StringInfo reply)
{
	NodeSet sole = body->len > 0 ? pq_getmsgint64(body) : 0;
	List *branches = branches_list();
	ListCell *cell;

	if (serving_link() && node_is_condemned(serve_origin()->node))
		report_fenced(serve_origin()->node);
	foreach (cell, branches)
	{
		const GlobalXact *global = &((Branch *) lfirst(cell))->global;

		if ((sole & ~global->sole) == 0)
			appendBinaryStringInfo(reply, (char *) &global->id, sizeof(uint64));
	}
}

NodeSet
unfinished_ask(NodeSet nodes, StringInfo ids)
{
	const Cluster *cluster = cluster_get();

	return fan_out_gather(nodes & cluster->nodes, REQUEST_UNFINISHED, ids) |
		   (nodes & cluster->roster & ~cluster->nodes);
}

char *
unfinished_with_sole_copy(NodeSet nodes, int node)
{
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	StringInfo array = makeStringInfo();

	pq_sendint64(body, NODE_SET(node));
	fan_out(nodes, REQUEST_UNFINISHED, EFFECT_READS, body, replies);
	foreach_node_id (other, nodes)
		while (replies[other]->cursor < replies[other]->len)
		{
			int64 id;

			pq_copymsgbytes(replies[other], (char *) &id, sizeof(id));
			appendStringInfo(array, "%s" INT64_FORMAT, array->len > 0 ? "," : "", id);
		}
	return psprintf("{%s}", array->data);
}

bool
is_unfinished(StringInfo ids, uint64 id)
{
	for (size_t i = 0; i < ids->len / sizeof(uint64); i++)
		if (((uint64 *) ids->data)[i] == id)
			return true;
	return false;
}

void
outcome_init(void)
{
	int flags = HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS;

	request_register_special(REQUEST_OUTCOMES, handle_outcomes, flags);
	request_register_special(REQUEST_UNFINISHED, handle_unfinished, flags);
}
