/*
 * recovery.c
 *	  Settles the prepared transactions that a crash or a lost link has left,
 *	  and deletes the commit records that nobody can ask for any more.
 *
 * A transaction has committed if any node says so.  It has aborted if its
 * coordinator has no trace of it.  Otherwise it stays in doubt.
 *
 * Once a fenced coordinator's own writes have become stale copies, its
 * transaction is *disowned*: its word is ignored for good, and the transaction
 * has aborted if all other nodes say that they ignore it too.
 */
#include "postgres.h"

#include "access/transam.h"
#include "funcapi.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/catalog_cache.h"
#include "remote/dial.h"
#include "remote/fan_out.h"
#include "remote/message.h"
#include "transaction/commit_record.h"
#include "transaction/fault.h"
#include "transaction/outcome.h"
#include "transaction/recovery.h"
#include "transaction/worker.h"

#define CLEAN_INTERVAL_MS 1000

/* A branch with a live owner is looked into only before it would start to block reads. */
static bool
needs_attention(const Branch *branch, Moment now)
{
	if (branch->coordinating)
		return false;
	return branch->owner == 0 || branch->doubt != DOUBT_UNEXAMINED ||
		   !(branch->unacknowledged_until - now >= ACKNOWLEDGE_DELAY_MS / 2);
}

static void
settle(const Branch *branch, bool commit, Moment now)
{
	if (branch->owner == 0)
	{
		branch_finish_prepared(&branch->global, commit);
		ereport(LOG,
				errmsg("recovery has %s prepared transaction \"%s\"",
					   commit ? "committed" : "rolled back", global_xact_gid(&branch->global)));
		return;
	}

	/* Its owner is about to be told, unless the link has broken without its noticing. */
	if (branch->unacknowledged_until > now)
		branch_set_doubt(branch->global.id, DOUBT_UNEXAMINED, now);
	else if (has_lasted(branch->unacknowledged_until, node_timeout))
		branch_evict_owner(branch->global.id);
}

static bool
is_disowned(const GlobalXact *global)
{
	const Cluster *cluster = cluster_get();
	const Member *coordinator = &cluster->members[global->coordinator];

	if (coordinator->ended_term < global->term)
		return false;
	return !node_set_has(cluster->roster, global->coordinator) ||
		   global->stake == STAKE_PLACEMENT ||
		   (global->stake == STAKE_REPLICATED && coordinator->disowned_term >= global->term);
}

/* Those whose word counts.  Nothing that a fenced node holds depends on a change of placement. */
static NodeSet
witnesses(const GlobalXact *global)
{
	const Cluster *cluster = cluster_get();

	return global->nodes & ~NODE_SET(global->coordinator) & ~NODE_SET(cluster->self) &
		   (global->stake == STAKE_PLACEMENT ? cluster->nodes : cluster->roster);
}

static void
judge_disowned(const Branch *branch, const Outcome *outcome, Moment asked)
{
	NodeSet others = witnesses(&branch->global);

	/* Its owner may be in the middle of committing it. */
	if (branch->owner != 0)
		branch_evict_owner(branch->global.id);
	else if (outcome->committed & others)
		settle(branch, true, asked);
	else if ((others & ~outcome->given_up) == 0)
		settle(branch, false, asked);
	else
		branch_set_doubt(branch->global.id, DOUBT_DISOWNED,
						 (others & ~outcome->answered) == 0
							 ? asked + ACKNOWLEDGE_DELAY_MS
							 : Min(branch->unacknowledged_until, asked));
}

static void
judge(const Branch *branch, const Outcome *outcome, Moment asked)
{
	const GlobalXact *global = &branch->global;
	NodeSet coordinator = NODE_SET(global->coordinator);

	if (is_disowned(global))
		judge_disowned(branch, outcome, asked);
	else if (outcome->committed != 0 || branch->committed_elsewhere)
		settle(branch, true, asked);
	else if (outcome->running & coordinator)
		branch_set_doubt(global->id, DOUBT_UNDECIDED, asked + ACKNOWLEDGE_DELAY_MS);
	else if (outcome->answered & coordinator)
		settle(branch, false, asked);
	else if ((outcome->answered | coordinator) == global->nodes)
	{
		/* A commit is acknowledged only after a second node has committed. */
		branch_set_doubt(global->id, DOUBT_COORDINATOR_DOWN, NEVER);
	}
	else
		branch_set_doubt(global->id, DOUBT_SEVERAL_DOWN, Min(branch->unacknowledged_until, asked));
}

static void
settle_branches(void)
{
	Moment now = steady_clock();
	List *branches = branches_list();
	List *globals = NIL;
	NodeSet nodes = 0;
	Outcome *outcomes;
	ListCell *cell;

	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);

		/* Its owner died before preparing it or after ending it, or it was ended by hand. */
		if (branch->owner == 0 && !TransactionIdIsInProgress(branch->xid))
			branch_forget(branch->global.id, TransactionIdDidCommit(branch->xid));
		else if (needs_attention(branch, now))
		{
			globals = lappend(globals, &branch->global);
			nodes |=
				is_disowned(&branch->global) ? witnesses(&branch->global) : branch->global.nodes;
			continue;
		}
		branches = foreach_delete_current(branches, cell);
	}
	if (branches == NIL)
		return;

	outcomes = outcomes_ask(nodes, globals);
	for (int i = 0; i < list_length(branches); i++)
		judge(list_nth(branches, i), &outcomes[i], now);
}

static void
handle_unfinished(StringInfo body, StringInfo reply)
{
	List *branches = branches_list();
	ListCell *cell;

	foreach (cell, branches)
		appendBinaryStringInfo(reply, (char *) &((Branch *) lfirst(cell))->global.id,
							   sizeof(uint64));
}

static bool
contains_id(StringInfo ids, uint64 id)
{
	for (size_t i = 0; i < ids->len / sizeof(uint64); i++)
		if (((uint64 *) ids->data)[i] == id)
			return true;
	return false;
}

static void
handle_note_committed(StringInfo body, StringInfo reply)
{
	branch_note_committed(pq_getmsgint64(body));
}

/* For a node that cannot ask, such as one that learns of its peers in this very transaction. */
static void
tell_committed(NodeSet nodes, uint64 id)
{
	StringInfo body = makeStringInfo();

	pq_sendint64(body, id);
	foreach_node_id (node, nodes)
		request_post(node, REQUEST_NOTE_COMMITTED, EFFECT_READS, body);
}

/* All of a record's branches existed before it did, so one that is gone afterwards has ended. */
static void
clean_records(void)
{
	List *records;
	StringInfo unfinished = makeStringInfo();
	List *obsolete = NIL;
	NodeSet nodes = 0;
	NodeSet silent;
	ListCell *cell;

	fault_point("before-cleaning");
	records = commit_records_list();
	foreach (cell, records)
		nodes |= ((CommitRecord *) lfirst(cell))->nodes;
	nodes &= cluster_get()->roster;

	/* A fenced node is not waited for, and keeps its records alive. */
	silent = fan_out_gather(nodes & cluster_get()->nodes, REQUEST_UNFINISHED, unfinished) |
			 (nodes & ~cluster_get()->nodes);

	foreach (cell, records)
	{
		CommitRecord *record = lfirst(cell);

		if (contains_id(unfinished, record->id))
			tell_committed(record->nodes & nodes & ~silent, record->id);
		else if ((record->nodes & silent) == 0)
			obsolete = lappend(obsolete, record);
	}
	if (obsolete != NIL)
		commit_records_delete(obsolete);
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
		[DOUBT_SEVERAL_DOWN] = "the coordinator and another node are down",
		[DOUBT_DISOWNED] = "the coordinator is fenced, and another node has not answered"};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *branches = branches_list();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, branches)
	{
		Branch *branch = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(global_xact_gid(&branch->global)),
						  node_name(branch->global.coordinator), node_names(branch->global.nodes),
						  BoolGetDatum(branch->unacknowledged_until < steady_clock()),
						  CStringGetTextDatum(reasons[branch->doubt])};
		bool nulls[lengthof(values)] = {0};

		if (!branch->coordinating && (branch->owner == 0 || branch->doubt != DOUBT_UNEXAMINED))
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

void
recovery_init(void)
{
	request_register_special(REQUEST_UNFINISHED, handle_unfinished,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
	request_register_special(REQUEST_NOTE_COMMITTED, handle_note_committed,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
	worker_register_task(settle_branches, 0);
	worker_register_task(clean_records, CLEAN_INTERVAL_MS);
}
