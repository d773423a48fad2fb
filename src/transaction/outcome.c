/*
 * outcome.c
 *	  Asks nodes what has become of two-phase commits there.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"

#include "remote/message.h"
#include "transaction/commit_record.h"
#include "transaction/outcome.h"
#include "transaction/standing.h"

#define ANSWER_RUNNING 0x01
#define ANSWER_COMMITTED 0x02
#define ANSWER_GIVEN_UP 0x04

static const Branch *
find_branch(List *branches, uint64 id)
{
	ListCell *cell;

	foreach (cell, branches)
		if (((Branch *) lfirst(cell))->global.id == id)
			return lfirst(cell);
	return NULL;
}

static bool
has_record(List *records, uint64 id)
{
	ListCell *cell;

	foreach (cell, records)
		if (((CommitRecord *) lfirst(cell))->id == id)
			return true;
	return false;
}

/*
 * No branch enters the table after its coordinator's term has ended, and none
 * leaves it before its record has appeared.  So the three are read in that order.
 */
static void
handle_outcomes(StringInfo body, StringInfo reply)
{
	Standing standing = standing_get();
	List *branches = branches_list();
	List *records = NIL;
	bool have_records = false;

	while (body->cursor < body->len)
	{
		GlobalXact global = global_xact_read(body);
		const Branch *branch = find_branch(branches, global.id);
		bool fenced = standing.ended_terms[global.coordinator] >= global.term;
		bool committed;

		if (branch != NULL && TransactionIdIsInProgress(branch->xid))
		{
			pq_sendbyte(reply,
						ANSWER_RUNNING | (branch->doubt == DOUBT_DISOWNED ? ANSWER_GIVEN_UP : 0));
			continue;
		}
		if (branch == NULL && !have_records)
		{
			records = commit_records_list();
			have_records = true;
		}
		committed = branch ? TransactionIdDidCommit(branch->xid) : has_record(records, global.id);
		pq_sendbyte(reply, committed ? ANSWER_COMMITTED : fenced ? ANSWER_GIVEN_UP : 0);
	}
}

static Request *
ask(int node, List *globals)
{
	StringInfo body = makeStringInfo();
	ListCell *cell;

	foreach (cell, globals)
	{
		GlobalXact *global = lfirst(cell);

		if (node_set_has(global->nodes, node))
			global_xact_write(body, global);
	}
	return request_send(node, REQUEST_OUTCOMES, EFFECT_READS, body);
}

static void
note_answers(int node, StringInfo reply, List *globals, Outcome *outcomes)
{
	for (int i = 0; i < list_length(globals); i++)
	{
		int answer;

		if (!node_set_has(((GlobalXact *) list_nth(globals, i))->nodes, node))
			continue;
		answer = pq_getmsgbyte(reply);
		outcomes[i].answered |= NODE_SET(node);
		if (answer & ANSWER_COMMITTED)
			outcomes[i].committed |= NODE_SET(node);
		if (answer & ANSWER_RUNNING)
			outcomes[i].running |= NODE_SET(node);
		if (answer & ANSWER_GIVEN_UP)
			outcomes[i].given_up |= NODE_SET(node);
	}
}

Outcome *
outcomes_ask(NodeSet nodes, List *globals)
{
	Outcome *outcomes = palloc0(list_length(globals) * sizeof(Outcome));
	Request *requests[MAX_NODES];

	nodes = members_reachable(nodes);
	foreach_node_id (node, nodes)
		requests[node] = ask(node, globals);
	foreach_node_id (node, nodes)
	{
		StringInfo reply = request_try_wait(requests[node]);

		if (reply != NULL)
			note_answers(node, reply, globals, outcomes);
	}
	return outcomes;
}

void
outcome_init(void)
{
	request_register_special(REQUEST_OUTCOMES, handle_outcomes,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}
