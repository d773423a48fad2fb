/*
 * standing.c
 *	  Whether this node may serve, and which nodes it takes to be fenced.
 *
 * A node serves if it has heard from its peers since it started, has not been
 * told that it is fenced, and holds a lease where those are used.  This is
 * checked whenever a leaf is opened, which is after the snapshot was taken.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/inval.h"

#include "catalog/catalog_cache.h"
#include "remote/dial.h"
#include "remote/link.h"
#include "remote/link_open.h"
#include "transaction/standing.h"
#include "transaction/worker.h"

bool (*lease_required_hook)(void);

Standing
standing_get(void)
{
	Standing standing = shared_lock(LW_SHARED)->standing;

	shared_unlock();
	return standing;
}

static bool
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

void
report_fenced(int node)
{
	const Cluster *cluster = cluster_get();

	if (!node_set_has(cluster->roster, node) || cluster->removed)
		ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
				errmsg("this node has been removed from cluster \"%s\"", cluster->name),
				errhint("Connect to another node."));
	ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
			errmsg("node \"%s\" has been fenced", cluster->members[node].name),
			errdetail("It comes back by itself once it reaches all other nodes."),
			errhint("Connect to another node."));
}

/* Every statement comes here, so this looks without the lock. */
Verdict
standing_verdict(void)
{
	const Cluster *cluster = cluster_get();
	const DatabaseState *state;

	if (cluster->removed)
		return VERDICT_FENCED;
	if (cluster->roster == NODE_SET(cluster->self))
		return VERDICT_GOOD;
	if (node_is_condemned(cluster->self))
		return VERDICT_FENCED;
	state = shared_find_database(MyDatabaseId);
	if (state == NULL || !state->standing.confirmed)
		return RecoveryInProgress() ? VERDICT_GOOD : VERDICT_UNCONFIRMED;
	if (lease_required_hook() && steady_clock() >= state->standing.lease_end)
		return VERDICT_NO_LEASE;
	return VERDICT_GOOD;
}

bool
standing_is_good(void)
{
	return standing_verdict() == VERDICT_GOOD;
}

/* The round under way may have begun before the peers were up, so the next one is awaited too. */
static Verdict
await_verdict(void)
{
	Moment start = steady_clock();
	uint64 rounds = standing_get().rounds;

	for (;;)
	{
		Verdict verdict;

		AcceptInvalidationMessages();
		verdict = standing_verdict();
		if (verdict == VERDICT_GOOD || verdict == VERDICT_FENCED ||
			(verdict == VERDICT_UNCONFIRMED && standing_get().rounds >= rounds + 2) ||
			has_lasted(start, verdict == VERDICT_NO_LEASE ? node_timeout / 2 : 2 * node_timeout))
			return verdict;
		if (verdict == VERDICT_UNCONFIRMED)
			worker_wake();
		pause_for(10);
	}
}

void
standing_check(void)
{
	const char *name;
	NodeSet refusing;
	Verdict verdict;

	if (likely(standing_verdict() == VERDICT_GOOD) || (verdict = await_verdict()) == VERDICT_GOOD)
		return;
	if (verdict == VERDICT_FENCED)
		report_fenced(cluster_get()->self);

	name = cluster_get()->members[cluster_get()->self].name;
	if (verdict == VERDICT_NO_LEASE)
		ereport(
			ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW), errmsg("node \"%s\" has no lease", name),
			errdetail("It reaches neither etcd nor all other nodes, which may go on without it."),
			errhint("Connect to another node, or see this node's log."));

	/* They are running, so giving them up would split the cluster. */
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

/* A node that hangs or is cut off closes no connection, so they would keep their locks. */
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

void
standing_set_lease_end(int64 end)
{
	shared_lock(LW_EXCLUSIVE)->standing.lease_end = end;
	shared_unlock();
}

void
standing_set_lone_epoch(int64 epoch)
{
	shared_lock(LW_EXCLUSIVE)->standing.lone_epoch = epoch;
	shared_unlock();
}

void
standing_clear_lone_epoch(int64 up_to)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	if (standing->lone_epoch <= up_to)
		standing->lone_epoch = 0;
	shared_unlock();
}

void
standing_await_company(void)
{
	const DatabaseState *state = shared_find_database(MyDatabaseId);
	const Cluster *cluster = cluster_get();
	Moment deadline = 0;

	while (state != NULL && unlikely(state->standing.lone_epoch != 0) &&
		   state->standing.lone_epoch <= cluster->epoch)
	{
		if (deadline == 0)
			deadline = after_milliseconds(node_timeout);
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_CANNOT_CONNECT_NOW),
					errmsg("node \"%s\" has moved a replica, and no other node has confirmed that",
						   cluster->members[cluster->self].name),
					errhint("See colocate.nodes, and start or fence what is down."));
		pause_for(1);
	}
}

void
standing_note_round(NodeSet heard, bool confirmed)
{
	Standing *standing = &shared_lock(LW_EXCLUSIVE)->standing;

	standing->heard = heard;
	standing->confirmed |= confirmed;
	standing->rounds++;
	shared_unlock();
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
		state->standing = (Standing){.started = steady_clock()};
	shared_unlock();
	PG_RETURN_VOID();
}

void
standing_init(void)
{
	term_has_ended_hook = term_has_ended;
}
