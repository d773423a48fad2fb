/*
 * fence_node.c
 *	  colocate.fence_node(), which ends a node's term and waits for the workers to act on it.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "cluster/failover/internal.h"
#include "cluster/members/members.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

#define COMMAND "colocate.fence_node()"
#define POLL_MS 20

/*
 * Without etcd, only a majority keeps both sides of a split from going on.  It is a majority of all
 * members, so those that are fenced already count against it.
 */
static void
require_majority(int node, NodeSet vouching)
{
	const Cluster *cluster = cluster_get();
	NodeSet with_etcd = standing_get().peers.with_etcd & cluster->nodes;
	int count = node_set_size(vouching & uncondemned_nodes()) + 1;

	if (with_etcd != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot fence node \"%s\" without etcd", cluster->members[node].name),
				errdetail("Node \"%s\" uses etcd, and this one does not.",
						  cluster->members[node_set_next(with_etcd, -1)].name),
				errhint("Give all nodes the same colocate.etcd_endpoints. If you are sure that the "
						"node is stopped, add force => true."));
	if (2 * count <= node_set_size(cluster->roster))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot fence node \"%s\" without a majority", cluster->members[node].name),
				errdetail("Only %d of %d nodes can vouch for it.", count,
						  node_set_size(cluster->roster)),
				errhint("If you are sure that the others are stopped, add force => true."));
}

static void
end_term(int node, bool force)
{
	const Cluster *cluster = cluster_get();
	NodeSet vouching = gossip(cluster->nodes & ~NODE_SET(node), 0).in_term;
	EtcdResult result = ETCD_FAILED;

	if (node_is_condemned(cluster->self))
		report_fenced(cluster->self);
	if (node_is_condemned(node) && !force)
		return;
	if (!force)
		refuse_to_lose_rows(node, "Start it, or add force => true: those partitions are then "
								  "unavailable until it is back.");

	if (etcd_configured())
		result = fence_in_etcd(node);
	else if (!force)
		require_majority(node, vouching);
	if (result == ETCD_REFUSED)
		report_fenced(cluster->self);
	if (result == ETCD_DONE)
		return;
	if (etcd_configured() && !force)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("cannot fence node \"%s\" without etcd", cluster->members[node].name),
				errdetail_internal("%s", etcd_problem()),
				errhint("If you are sure that the node is stopped, add force => true."));

	/* If it is alive, it stops now, and says so, which spares the wait for its lease. */
	(force ? standing_force_fence : standing_end_term)(node, cluster->members[node].term);
	(void) gossip(NODE_SET(node), 0);
}

/* Whether some node has a prepared transaction that the fenced node coordinated. */
static bool
has_left_doubts(int node)
{
	const Cluster *cluster = cluster_get();

	return command_run(nodes_reachable(cluster->nodes), EFFECT_READS,
					   "SELECT FROM colocate.in_doubt WHERE coordinator = $1 AND NOT blocks_reads",
					   1, (const char *[]){cluster->members[node].name}) != NIL;
}

/* Waits for the failover.  Returns the nodes that are down too and so hold it up, if any. */
static NodeSet
await_failover(int node, int64 term)
{
	Moment deadline = after_milliseconds(2 * ((int64) lease_timeout * 1000 + node_timeout));

	for (;; pause_for(POLL_MS))
	{
		const Cluster *cluster;
		NodeSet others;
		Gossip round;
		bool due;

		AcceptInvalidationMessages();
		cluster = cluster_get();
		others = cluster->nodes & ~NODE_SET(cluster->self) & ~NODE_SET(node);
		round = gossip(others, 0);
		due = failover_is_due();
		epoch_unpin();

		if (node_is_condemned(cluster->self))
			report_fenced(cluster->self);
		if (cluster->members[node].ended_term >= term && round.in_step == round.answered &&
			(!due || round.answered != others))
			return due ? others & ~round.answered : 0;
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("node \"%s\" is being fenced, but its backups have not taken over yet",
						   cluster->members[node].name),
					errhint("See colocate.in_doubt and the log of each node."));
		worker_wake();
	}
}

PG_FUNCTION_INFO_V1(colocate_fence_node);

Datum
colocate_fence_node(PG_FUNCTION_ARGS)
{
	Moment deadline;
	NodeSet down;
	int64 term;
	int node;

	operator_begin(fcinfo, COMMAND);
	node = operator_node(fcinfo);
	if (node == cluster_get()->self)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("node \"%s\" is this node", cluster_get()->members[node].name),
				errhint("Fence it from one that is to go on."));
	term = cluster_get()->members[node].term;
	end_term(node, PG_GETARG_BOOL(1));
	epoch_unpin();

	down = await_failover(node, term);
	if (down != 0)
	{
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("writes cannot resume while node \"%s\" is down too",
					   cluster_get()->members[node_set_next(down, -1)].name),
				errhint("Start it, or fence it as well."));
		PG_RETURN_VOID();
	}

	deadline = after_milliseconds(node_timeout);
	while (has_left_doubts(node))
	{
		if (steady_clock() > deadline)
		{
			ereport(WARNING, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
					errmsg("node \"%s\" has left transactions that only it can settle",
						   cluster_get()->members[node].name),
					errhint("See colocate.in_doubt on each node."));
			break;
		}
		pause_for(POLL_MS);
	}
	PG_RETURN_VOID();
}
