/*
 * rebalance.c
 *	  colocate.rebalance(), remove_node() and accept_loss(), which take steps until none is left.
 *
 * Each step must commit before the next, which a function cannot do in its caller's transaction.
 * So the caller's backend sends *actions* over an autonomous link to a second backend on this node,
 * which carries out each in a transaction of its own.
 *
 * A rebalance sets a partition's target in the transaction that copies it.  So once it is canceled,
 * the rebalancer only finishes the moves whose rows have arrived.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "nodes/parsenodes.h"
#include "utils/inval.h"

#include "cluster/failover/failover.h"
#include "cluster/members/members.h"
#include "cluster/move/internal.h"
#include "ddl/schema/schema.h"
#include "ddl/zone/zone.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

#define FIRST_WAIT_MS 5
#define LONGEST_WAIT_MS 500
#define POLL_MS 100

typedef enum ActionKind
{
	ACTION_STEP,
	ACTION_PLAN, /* is answered with the ACTION_RETARGETs that would spread all zones evenly */
	ACTION_RETARGET,
	ACTION_REMOVE,
	ACTION_TAKE_BACK,
	ACTION_REFILL
} ActionKind;

typedef struct Action
{
	ActionKind kind;
	int rate;

	int zone;
	int partition;
	Target from;
	Target to;

	int node;
	int64 term;
	bool force;
} Action;

/* The second backend */

static void
plan_zone(const Zone *zone, StringInfo actions)
{
	Target *targets;

	if (zone_eligible_nodes(zone) == 0)
	{
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("skipping zone \"%s\" --- all nodes that pass its filter are fenced",
					   zone->name));
		return;
	}
	targets = zone_plan(zone);
	for (int number = 0; number < zone->npartitions; number++)
	{
		Action action = {.kind = ACTION_RETARGET,
						 .zone = zone->id,
						 .partition = number,
						 .from = zone->partitions[number].target,
						 .to = targets[number]};

		if (targets_equal(action.from, action.to))
			continue;
		if (zone_is_empty(zone))
		{
			zone_retarget(zone);
			return;
		}
		pq_sendbytes(actions, (char *) &action, sizeof(action));
	}
}

/*
 * The DDL lock was released since the plan was made.  If that is out of date, the next plan mends
 * it.
 */
static StepResult
retarget(const Action *action)
{
	ListCell *cell;

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);

		if (zone->id == action->zone &&
			targets_equal(zone->partitions[action->partition].target, action->from) &&
			(action->to.nodes & ~zone_eligible_nodes(zone)) == 0)
			return moves_retarget(zone, action->partition, action->to, action->rate);
	}
	return STEP_DONE;
}

/*
 * Whether it is still the member that the caller meant.  Ids are used again, but with later terms.
 */
static bool
is_member(int node, int64 term)
{
	return node_set_has(cluster_get()->roster, node) && cluster_get()->members[node].term >= term;
}

static StepResult
carry_out(const Action *action, StringInfo actions)
{
	ListCell *cell;

	switch (action->kind)
	{
		case ACTION_STEP:
			return moves_step(action->rate);
		case ACTION_RETARGET:
			return retarget(action);
		case ACTION_PLAN:
			foreach (cell, zones_all())
				plan_zone(lfirst(cell), actions);
			break;
		case ACTION_REMOVE:
			if (is_member(action->node, action->term))
				removal_begin(action->node, action->force);
			break;
		case ACTION_TAKE_BACK:
			if (node_set_has(cluster_get()->fenced, action->node))
			{
				(void) rejoin_step(NODE_SET(action->node));
				return STEP_WAITING;
			}
			break;
		case ACTION_REFILL:
			refill_directories(zone_by_id(action->zone));
			break;
	}
	return STEP_DONE;
}

static void
serve_action(StringInfo body, StringInfo reply)
{
	Action action;
	StepResult result;
	const char *lost = lost_ddl_transaction();

	if (lost != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replicas cannot move while DDL of a fenced node is in doubt"),
				errdetail("Prepared transaction \"%s\" has the DDL lock.", lost),
				errhint("Start that node. If it is gone for good, end the transaction by hand on "
						"each node."));
	pq_copymsgbytes(body, (char *) &action, sizeof(action));
	result = moves_begin() ? carry_out(&action, reply) : STEP_WAITING;
	pq_sendbyte(reply, result);
}

/* The caller */

typedef struct Caller
{
	bool may_commit; /* between actions, which frees its snapshot and its copies of the catalog */
	StringInfo reply;
} Caller;

static StepResult
send_action(Caller *caller, Action action)
{
	StringInfoData body = {.data = (char *) &action, .len = sizeof(action)};
	StepResult result;

	if (caller->reply != NULL)
	{
		pfree(caller->reply->data);
		pfree(caller->reply);
	}
	action.rate = move_rate;
	caller->reply = request_wait(request_send_autonomous(cluster_get()->self, REQUEST_MOVE, &body));
	result = (unsigned char) caller->reply->data[--caller->reply->len];
	if (caller->may_commit)
		SPI_commit();
	AcceptInvalidationMessages();
	return result;
}

static StepResult
send_until_not_waiting(Caller *caller, Action action)
{
	StepResult result;

	for (int wait = FIRST_WAIT_MS; (result = send_action(caller, action)) == STEP_WAITING;
		 wait = Min(2 * wait, LONGEST_WAIT_MS))
		pause_for(wait);
	return result;
}

static void
finish_moves(Caller *caller)
{
	while (send_until_not_waiting(caller, (Action){ACTION_STEP}) != STEP_DONE)
		;
}

/* Returns false if the zones are evenly spread already. */
static bool
follow_plan(Caller *caller)
{
	StringInfo plan;

	(void) send_until_not_waiting(caller, (Action){ACTION_PLAN});
	plan = caller->reply;
	caller->reply = NULL;
	for (size_t i = 0; i < plan->len / sizeof(Action); i++)
	{
		(void) send_until_not_waiting(caller, ((Action *) plan->data)[i]);
		while (send_action(caller, (Action){ACTION_STEP}) == STEP_TAKEN)
			;
	}
	finish_moves(caller);
	return plan->len > 0;
}

PG_FUNCTION_INFO_V1(colocate_rebalance);

Datum
colocate_rebalance(PG_FUNCTION_ARGS)
{
	Caller caller = {.may_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
								   !((CallContext *) fcinfo->context)->atomic};

	operator_begin(fcinfo, "colocate.rebalance()");
	if (node_set_size(cluster_get()->roster) == 1)
		PG_RETURN_VOID();

	SPI_connect_ext(caller.may_commit ? SPI_OPT_NONATOMIC : 0);
	while (follow_plan(&caller))
		;
	SPI_finish();
	PG_RETURN_VOID();
}

/*
 * A node cannot drop itself, and its requests are refused once it is out.  So it leaves the steps
 * to another node's rebalancer.
 */
static void
await_own_removal(void)
{
	while (!cluster_get()->removed)
	{
		require_all_nodes("Waiting for this node's removal");
		pause_for(POLL_MS);
		AcceptInvalidationMessages();
	}
}

PG_FUNCTION_INFO_V1(colocate_remove_node);

Datum
colocate_remove_node(PG_FUNCTION_ARGS)
{
	Action action = {.kind = ACTION_REMOVE};
	Caller caller = {0};

	operator_begin(fcinfo, "colocate.remove_node()");
	action.node = operator_node(fcinfo);
	if ((cluster_get()->nodes & ~cluster_get()->leaving & ~NODE_SET(action.node)) == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot remove node \"%s\", as no other would be left",
					   cluster_get()->members[action.node].name));
	action.term = cluster_get()->members[action.node].term;
	action.force = PG_GETARG_BOOL(1);

	(void) send_until_not_waiting(&caller, action);
	if (action.node == cluster_get()->self)
		await_own_removal();
	else
		finish_moves(&caller);
	if (node_set_has(cluster_get()->leaving, action.node))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" cannot be drained while nodes are fenced",
					   cluster_get()->members[action.node].name),
				errhint("See colocate.moves. Start or remove those nodes, and try again."));
	PG_RETURN_VOID();
}

/*
 * Waits for the node's failover, and returns the ids of the zones of which it still has a last
 * copy.
 */
static List *
zones_with_loss(int node)
{
	const char *name = cluster_get()->members[node].name;
	List *zones = NIL;
	Gossip round;
	ListCell *cell;

	standing_check();
	round = gossip(NODE_SET(node), 0);
	if (round.answered == 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("node \"%s\" is down", name),
				errdetail_unreachable(NODE_SET(node)),
				errhint("Start it, or give it up with colocate.remove_node()."));
	if (round.gone_back == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" has lost nothing that is left to accept", name),
				errhint("colocate.nodes shows which node has been put back from an older copy."));
	while (!node_set_has(cluster_get()->fenced, node) || failover_is_due())
	{
		epoch_unpin();
		standing_check();
		pause_for(POLL_MS);
		AcceptInvalidationMessages();
	}
	foreach (cell, zones_all())
		if (has_last_copy(lfirst(cell), node))
			zones = lappend_int(zones, ((Zone *) lfirst(cell))->id);
	epoch_unpin();
	return zones;
}

PG_FUNCTION_INFO_V1(colocate_accept_loss);

Datum
colocate_accept_loss(PG_FUNCTION_ARGS)
{
	Action action = {.kind = ACTION_TAKE_BACK};
	Caller caller = {0};
	List *zones;
	ListCell *cell;

	operator_begin(fcinfo, "colocate.accept_loss()");
	action.node = operator_node(fcinfo);
	if (action.node == cluster_get()->self)
	{
		rejoin_alone();
		PG_RETURN_VOID();
	}
	zones = zones_with_loss(action.node);
	(void) send_until_not_waiting(&caller, action);
	foreach (cell, zones)
		(void) send_until_not_waiting(&caller, (Action){ACTION_REFILL, .zone = lfirst_int(cell)});
	PG_RETURN_VOID();
}

void
rebalance_init(void)
{
	request_register(REQUEST_MOVE, serve_action);
}
