/*
 * rebalance.c
 *	  colocate.rebalance(), remove_node() and accept_loss(), which take steps until none is left.
 *
 * Each step is a transaction of a second backend on this node.  A rebalance sets a
 * partition's target in the transaction that copies it, so once it is canceled,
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
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

#define FIRST_WAIT_MS 5
#define LONGEST_WAIT_MS 500
#define POLL_MS 100

typedef enum OrderKind
{
	ORDER_STEP,
	ORDER_PLAN, /* is answered with the ORDER_RETARGETs that would spread all zones evenly */
	ORDER_RETARGET,
	ORDER_REMOVE,
	ORDER_TAKE_BACK,
	ORDER_REFILL
} OrderKind;

typedef struct Order
{
	OrderKind kind;
	int rate;

	int zone;
	int partition;
	Target from;
	Target to;

	int node;
	int64 term;
	bool force;
} Order;

/* The second backend */

static void
plan_zone(const Zone *zone, StringInfo orders)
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
		Order order = {.kind = ORDER_RETARGET,
					   .zone = zone->id,
					   .partition = number,
					   .from = zone->partitions[number].target,
					   .to = targets[number]};

		if (targets_equal(order.from, order.to))
			continue;
		if (zone_is_empty(zone))
		{
			zone_retarget(zone);
			return;
		}
		pq_sendbytes(orders, (char *) &order, sizeof(order));
	}
}

/* The plan may be out of date.  Then the next one sees to it. */
static StepResult
retarget(const Order *order)
{
	ListCell *cell;

	foreach (cell, zones_all())
	{
		const Zone *zone = lfirst(cell);

		if (zone->id == order->zone &&
			targets_equal(zone->partitions[order->partition].target, order->from) &&
			(order->to.nodes & ~zone_eligible_nodes(zone)) == 0)
			return moves_retarget(zone, order->partition, order->to, order->rate);
	}
	return STEP_DONE;
}

static bool
is_member(int node, int64 term)
{
	return node_set_has(cluster_get()->roster, node) && cluster_get()->members[node].term >= term;
}

static StepResult
carry_out(const Order *order, StringInfo orders)
{
	ListCell *cell;

	switch (order->kind)
	{
		case ORDER_STEP:
			return moves_step(order->rate);
		case ORDER_RETARGET:
			return retarget(order);
		case ORDER_PLAN:
			foreach (cell, zones_all())
				plan_zone(lfirst(cell), orders);
			break;
		case ORDER_REMOVE:
			if (is_member(order->node, order->term))
				removal_begin(order->node, order->force);
			break;
		case ORDER_TAKE_BACK:
			if (node_set_has(cluster_get()->fenced, order->node))
			{
				(void) rejoin_step(NODE_SET(order->node));
				return STEP_WAITING;
			}
			break;
		case ORDER_REFILL:
			refill_directories(zone_by_id(order->zone));
			break;
	}
	return STEP_DONE;
}

static void
serve_order(StringInfo body, StringInfo reply)
{
	Order order;
	StepResult result;
	const char *lost = lost_ddl_transaction();

	if (lost != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("replicas cannot move while DDL of a fenced node is in doubt"),
				errdetail("Prepared transaction \"%s\" has the DDL lock.", lost),
				errhint("Start that node. If it is gone for good, end the transaction by hand on "
						"each node."));
	pq_copymsgbytes(body, (char *) &order, sizeof(order));
	result = moves_begin() ? carry_out(&order, reply) : STEP_WAITING;
	pq_sendbyte(reply, result);
}

/* The caller */

typedef struct Driver
{
	bool may_commit; /* which lets go of its snapshot and its copies of the catalog */
	StringInfo reply;
} Driver;

static StepResult
send_order(Driver *driver, Order order)
{
	StringInfoData body = {.data = (char *) &order, .len = sizeof(order)};
	StepResult result;

	if (driver->reply != NULL)
	{
		pfree(driver->reply->data);
		pfree(driver->reply);
	}
	order.rate = move_rate;
	driver->reply = request_wait(request_send_autonomous(cluster_get()->self, REQUEST_MOVE, &body));
	result = (unsigned char) driver->reply->data[--driver->reply->len];
	if (driver->may_commit)
		SPI_commit();
	AcceptInvalidationMessages();
	return result;
}

static StepResult
send_until_not_waiting(Driver *driver, Order order)
{
	StepResult result;

	for (int wait = FIRST_WAIT_MS; (result = send_order(driver, order)) == STEP_WAITING;
		 wait = Min(2 * wait, LONGEST_WAIT_MS))
		pause_for(wait);
	return result;
}

static void
finish_moves(Driver *driver)
{
	while (send_until_not_waiting(driver, (Order){ORDER_STEP}) != STEP_DONE)
		;
}

/* Returns false if the zones are evenly spread already. */
static bool
follow_plan(Driver *driver)
{
	StringInfo plan;

	(void) send_until_not_waiting(driver, (Order){ORDER_PLAN});
	plan = driver->reply;
	driver->reply = NULL;
	for (size_t i = 0; i < plan->len / sizeof(Order); i++)
	{
		(void) send_until_not_waiting(driver, ((Order *) plan->data)[i]);
		while (send_order(driver, (Order){ORDER_STEP}) == STEP_TAKEN)
			;
	}
	finish_moves(driver);
	return plan->len > 0;
}

PG_FUNCTION_INFO_V1(colocate_rebalance);

Datum
colocate_rebalance(PG_FUNCTION_ARGS)
{
	Driver driver = {.may_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
								   !((CallContext *) fcinfo->context)->atomic};

	operator_begin(fcinfo, "colocate.rebalance()");
	if (node_set_size(cluster_get()->roster) == 1)
		PG_RETURN_VOID();

	SPI_connect_ext(driver.may_commit ? SPI_OPT_NONATOMIC : 0);
	while (follow_plan(&driver))
		;
	SPI_finish();
	PG_RETURN_VOID();
}

/* Once it is out, its orders are refused, so it leaves the steps to another node's rebalancer. */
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
	Order order = {.kind = ORDER_REMOVE};
	Driver driver = {0};

	operator_begin(fcinfo, "colocate.remove_node()");
	order.node = operator_node(fcinfo);
	if ((cluster_get()->nodes & ~cluster_get()->leaving & ~NODE_SET(order.node)) == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot remove node \"%s\", as no other would be left",
					   cluster_get()->members[order.node].name));
	order.term = cluster_get()->members[order.node].term;
	order.force = PG_GETARG_BOOL(1);

	(void) send_until_not_waiting(&driver, order);
	if (order.node == cluster_get()->self)
		await_own_removal();
	else
		finish_moves(&driver);
	if (node_set_has(cluster_get()->leaving, order.node))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" cannot be drained while nodes are fenced",
					   cluster_get()->members[order.node].name),
				errhint("See colocate.moves. Start or remove those nodes, and try again."));
	PG_RETURN_VOID();
}

/* The ids of the zones of which it has a last copy, once the failover has taken what it can. */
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
	Order order = {.kind = ORDER_TAKE_BACK};
	Driver driver = {0};
	List *zones;
	ListCell *cell;

	operator_begin(fcinfo, "colocate.accept_loss()");
	order.node = operator_node(fcinfo);
	if (order.node == cluster_get()->self)
	{
		rejoin_alone();
		PG_RETURN_VOID();
	}
	zones = zones_with_loss(order.node);
	(void) send_until_not_waiting(&driver, order);
	foreach (cell, zones)
		(void) send_until_not_waiting(&driver, (Order){ORDER_REFILL, .zone = lfirst_int(cell)});
	PG_RETURN_VOID();
}

void
rebalance_init(void)
{
	request_register(REQUEST_MOVE, serve_order);
}
