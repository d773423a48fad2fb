/*
 * standing.c
 *	  Whether this node may serve, and which nodes it takes to be fenced.
 *
 * A node serves if it has found itself at its address and heard from its peers since it started,
 * has not been told that it is fenced or has gone back, and has a lease, from etcd or by its peers'
 * promises.
 *
 * This is checked whenever a leaf is opened, which is after the snapshot was taken.  No backup
 * takes over while the lease lasts, so a snapshot from before a successful check misses no write
 * that a successor has acknowledged.  In the other order, a backend could pass the check, be paused
 * throughout a failover, and then take a snapshot of stale rows.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "base/util/upcalls.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/membership/internal.h"

#define SAVE_INTERVAL_MS 1000

int lease_timeout = 5;

Standing
standing_get(void)
{
	Standing standing = shared_lock(LW_SHARED)->standing;

	shared_unlock();
	return standing;
}

bool
term_has_ended(int node, int64 term)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);

	return state != NULL && state->standing.ended_terms[node] >= Max(term, 1);
}

bool
node_is_condemned(int node)
{
	const Member *member = &cluster_get()->members[node];

	return member->ended_term >= Max(member->term, 1) || term_has_ended(node, member->term);
}

NodeSet
uncondemned_nodes(void)
{
	NodeSet nodes = 0;

	foreach_node_id (node, cluster_get()->nodes)
		if (!node_is_condemned(node))
			nodes |= NODE_SET(node);
	return nodes;
}

bool
is_in_every_majority(NodeSet nodes, int members)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);

	return 2 * node_set_size(nodes) >= members && !upcalls.etcd_in_use() && state != NULL &&
		   (state->standing.peers.with_etcd & cluster_get()->nodes) == 0;
}

void
report_fenced(int node)
{
	const Cluster *cluster = cluster_get();

	if (node == cluster->self && has_gone_back())
		ereport(
			ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
			errmsg("node \"%s\" has been put back from an older copy", cluster->members[node].name),
			errdetail("It is made whole from the other nodes, unless it has the last copy of "
					  "a partition."),
			errhint("Connect to another node, and see colocate.nodes there."));
	if (!node_set_has(cluster->roster, node) || cluster->removed)
		ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
				errmsg("this node has been removed from cluster \"%s\"", cluster->name),
				errhint("Connect to another node."));
	ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
			errmsg("node \"%s\" has been fenced", cluster->members[node].name),
			errdetail("It comes back by itself once it reaches all other nodes."),
			errhint("Connect to another node."));
}

/*
 * Every statement comes here, so this reads without the lock.  It can miss news that is just being
 * stored, which is as if the statement had come a moment earlier.  The end of the lease needs no
 * news, since each backend compares it with the clock by itself.
 */
Verdict
standing_verdict(void)
{
	const Cluster *cluster = cluster_get();
	const DatabaseState *state;

	if (cluster->removed)
		return VERDICT_FENCED;
	state = shared_find_database(MyDatabaseId);
	if (state != NULL && state->identities.gone_back_term >= cluster->members[cluster->self].term)
		return VERDICT_GONE_BACK;
	if (cluster->roster == NODE_SET(cluster->self))
		return VERDICT_GOOD;
	if (unlikely(RecoveryInProgress()) || own_whereabouts() == WHEREABOUTS_COPY)
		return VERDICT_IMPOSTOR;
	if (node_is_condemned(cluster->self))
		return VERDICT_FENCED;
	if (state == NULL || !state->standing.confirmed)
		return VERDICT_UNCONFIRMED;
	if (steady_clock() >= state->standing.lease_end)
		return VERDICT_NO_LEASE;
	return VERDICT_GOOD;
}

bool
standing_is_good(void)
{
	return standing_verdict() == VERDICT_GOOD;
}

/*
 * Waits for the heartbeat process or the lease keeper to establish this node's standing.  The round
 * of heartbeats that is under way may have begun before the peers were up, so this gives up only
 * after the next one.
 */
static Verdict
await_verdict(void)
{
	Moment start = steady_clock();
	uint64 rounds = standing_get().rounds;

	for (;;)
	{
		Standing standing = standing_get();
		Verdict verdict;

		AcceptInvalidationMessages();
		verdict = standing_verdict();
		if (verdict < VERDICT_UNCONFIRMED ||
			(!standing.confirmed && standing.rounds >= rounds + 2) ||
			has_lasted(start, verdict == VERDICT_NO_LEASE ? node_timeout / 2 : 2 * node_timeout))
			return verdict;
		worker_wake();
		if (standing.rounds < rounds + 2)
			worker_wake_services();
		pause_for(10);
	}
}

/*
 * The worker of a copy exits, so the session itself must find out whether the node's address has
 * since come to lead here.
 */
void
standing_check_identity(void)
{
	const Cluster *cluster = cluster_get();
	const char *problem;

	if (node_set_size(cluster->roster) == 1 || own_whereabouts() == WHEREABOUTS_HOME)
		return;
	if (!RecoveryInProgress() && (problem = incarnation_find_self()) != NULL)
		ereport(
			ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
			errmsg("this database is node \"%s\" of cluster \"%s\" or a copy of it, and does not "
				   "answer at that node's address",
				   cluster->members[cluster->self].name, cluster->name),
			errdetail_internal("%s", problem),
			errhint("A node must be able to connect to itself at \"%s\". A copy cannot use "
					"distributed tables; copy those with pg_dump.",
					cluster->members[cluster->self].conninfo));
	refuse_if_impostor();
}

void
standing_check(void)
{
	const char *name;
	NodeSet refusing;
	Verdict verdict;

	if (likely(standing_verdict() == VERDICT_GOOD))
		return;
	standing_check_identity();
	if ((verdict = await_verdict()) == VERDICT_GOOD)
		return;
	refuse_if_impostor();
	if (verdict == VERDICT_FENCED || verdict == VERDICT_GONE_BACK)
		report_fenced(cluster_get()->self);

	name = cluster_get()->members[cluster_get()->self].name;
	if (verdict == VERDICT_NO_LEASE)
		ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
				errmsg("node \"%s\" has no lease", name),
				upcalls.etcd_in_use()
					? errdetail("It reaches neither etcd nor all other nodes, which may go on "
								"without it.")
					: errdetail("It reaches too few other nodes, which may go on without it."),
				errhint("Connect to another node, or see this node's log."));

	/* Nodes that refuse us are running, so the hint below to fence them would split the cluster. */
	if ((refusing = nodes_refusing(cluster_get()->nodes)) != 0)
		ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
				errmsg("node \"%s\" cannot work with the other nodes", name),
				errdetail_unreachable(refusing));
	ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
			errmsg("node \"%s\" has not heard from enough other nodes since it started", name),
			errdetail("They may have gone on without it."),
			errhint("Start them, or give them up with colocate.fence_node()."));
}

void
standing_end_term(int node, int64 term)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;
	bool is_news = term > standing->ended_terms[node];

	if (is_news)
		standing->ended_terms[node] = term;
	shared_unlock();
	if (is_news)
		worker_wake();
}

void
standing_force_fence(int node, int64 term)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;
	bool is_news = term > standing->forced_terms[node];

	standing->forced_terms[node] = Max(standing->forced_terms[node], term);
	standing->ended_terms[node] = Max(standing->ended_terms[node], term);
	shared_unlock();
	if (is_news)
		worker_wake();
}

/*
 * A node that hangs or is cut off closes no connection, so its link backends here would keep their
 * locks.
 */
void
standing_evict_sessions(int node)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		BackendOrigin backend = shared->backends[i];

		if (backend.pid != 0 && backend.pid != MyProcPid && backend.database == MyDatabaseId &&
			backend.origin.node == node && BackendPidGetProc(backend.pid) != NULL)
			kill(backend.pid, SIGTERM);
	}
}

/*
 * The test and the promise are under one hold of the lock.  Otherwise standing_end_term() could
 * come between them, the worker's may_record() would find no promise and record the fence, and the
 * node would go on serving on the promise that follows.
 */
bool
standing_promise(int node, int64 term, int milliseconds)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;
	bool promised = standing->ended_terms[node] < term;

	if (promised)
		standing->promise_ends[node] =
			Max(standing->promise_ends[node], steady_clock() + milliseconds);
	shared_unlock();
	return promised;
}

/*
 * "start" is from before the lease was asked for, so the giver counts from a later moment.  The
 * tenth allows for its clock running faster than ours.
 */
static Moment
end_of_lease(Moment start, int milliseconds)
{
	return start + milliseconds - milliseconds / 10;
}

void
standing_extend_lease(Moment start, int milliseconds)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	standing->lease_end = Max(standing->lease_end, end_of_lease(start, milliseconds));
	shared_unlock();
}

void
standing_limit_lease(int milliseconds)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	standing->lease_end = Min(standing->lease_end, end_of_lease(steady_clock(), milliseconds));
	shared_unlock();
}

/*
 * The lease goes before the holders of advisory locks.  A session in claim() takes its lock and
 * then checks the lease, so either the scan of the lock table finds it, or it finds the lease gone.
 * In the other order it could take its lock after the scan, and still find a lease.
 */
void
standing_drop_lease(void)
{
	shared_lock(LW_EXCLUSIVE)->standing.lease_end = 0;
	shared_unlock();
	if (node_set_size(cluster_get()->roster) > 1)
		lock_holders_end(MyDatabaseId);
}

static void
set_member(NodeSet *set, int node, bool is_member)
{
	*set = is_member ? *set | NODE_SET(node) : *set & ~NODE_SET(node);
}

void
standing_store_peer(int node, EtcdUse etcd, int64 ended_term)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	set_member(&standing->peers.with_etcd, node, etcd != ETCD_USE_NONE);
	set_member(&standing->peers.leased, node, etcd == ETCD_USE_LEASED);
	standing->stopped_terms[node] = Max(standing->stopped_terms[node], ended_term);
	shared_unlock();
}

void
standing_store_round(int64 epoch, NodeSet heard, NodeSet silent, bool confirmed)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	standing->peers.epoch = epoch;
	standing->peers.heard = heard;
	standing->peers.silent = silent;
	standing->peers.round_end = steady_clock();
	standing->confirmed |= confirmed;
	standing->rounds++;
	shared_unlock();
}

/*
 * The worker's first task.  A copy lists its incarnation too, since it may yet take
 * the node's place, and must then know where the last one ended.
 */
static void
take_up_term(void)
{
	static Moment last_search;
	Moment start = steady_clock();
	const Cluster *cluster = cluster_get();
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;
	int64 term = cluster->members[cluster->self].term;

	if (standing->term != term)
		standing->term_known = steady_clock();
	standing->term = term;
	standing->has_peers = node_set_size(cluster->roster) > 1;
	shared_unlock();

	/*
	 * A node that is alone needs no lease.  But the transaction that adds its first peer sees two
	 * members before any heartbeat has run, and must still be able to open leaves.
	 */
	if (cluster->roster == NODE_SET(cluster->self))
	{
		standing_extend_lease(start, LEASE_MS);
		standing_store_round(cluster->epoch, 0, 0, true);
	}

	process_commit_without_standby();
	if (progress_enroll())
		worker_wake();
	else if (own_whereabouts() != WHEREABOUTS_HOME && cluster->formed && !cluster->removed &&
			 (node_set_size(cluster->roster) > 1 || upcalls.etcd_in_use()) &&
			 (last_search == 0 || has_lasted(last_search, LEASE_WAIT_MS)))
	{
		(void) incarnation_find_self();
		last_search = steady_clock();
		if (own_whereabouts() == WHEREABOUTS_COPY && node_set_size(cluster->roster) > 1)
		{
			ereport(LOG, errmsg_internal("%s", impostor_reason()));
			worker_retire();
		}
	}
}

static void
save_progress(void)
{
	process_commit_without_standby();
	progress_save();
}

PG_FUNCTION_INFO_V1(colocate_forget_standing);

/* For a new catalog in a database that has had another. */
Datum
colocate_forget_standing(PG_FUNCTION_ARGS)
{
	DatabaseState *state;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	state = shared_find_database(MyDatabaseId);
	if (state != NULL)
	{
		state->standing = (Standing){0};
		memset(state->problems, 0, sizeof(state->problems));
		identities_forget(&state->identities);
	}
	shared_unlock();
	PG_RETURN_VOID();
}

void
standing_init(void)
{
	DefineCustomIntVariable("colocate.lease_timeout",
							"How long a node that is cut off serves, and the others wait for it.",
							NULL, &lease_timeout, lease_timeout, 2, 3600, PGC_SIGHUP, GUC_UNIT_S,
							NULL, NULL, NULL);
	worker_register_task(take_up_term, 0);
	worker_register_task(save_progress, SAVE_INTERVAL_MS);
}
