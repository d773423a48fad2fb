/*
 * heartbeat.c
 *	  Keeps this node in touch with all others.
 *
 * A few times in a second, the *heartbeat process* gossips with every unfenced node.  It finds out
 * whether this node has been fenced, collects the promises that let it serve without a lease from
 * etcd, and tells the lease keeper who has been silent.  It is a process of its own, since the
 * worker may wait long for a node, and the lease keeper for etcd.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "cluster/etcd/etcd.h"
#include "cluster/failover/internal.h"
#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/notify.h"

#define TICK_MS 250

/* One long round proves nothing, as this process may have been the one that was paused. */
#define SILENT_ROUNDS 3

typedef struct Silence
{
	int64 term;
	Moment since;
	int rounds;
} Silence;

static Silence silences[MAX_NODES];
static bool heard_all;

/*
 * The size of the cluster, for counting majorities.  A node that is being added counts once
 * add_node() has prepared here, for it may have committed there, and act as a member already.
 */
static int
member_count(const Cluster *cluster)
{
	int count = node_set_size(cluster->roster);
	ListCell *cell;

	foreach (cell, branches_list())
		count = Max(count, ((Branch *) lfirst(cell))->members);
	return count;
}

/*
 * How long to wait for a peer.  The wait is short as a rule, so that one hung peer does not let the
 * others' promises run out.  If short waits have failed and the lease is gone anyway, it is long,
 * or an overloaded machine might never get its links open.
 */
static int
round_timeout(const Standing *standing)
{
	return standing->rounds == 0 || heard_all || standing_is_good() ? LEASE_WAIT_MS : LEASE_MS;
}

/* A promise holds up a fence, so none is asked for unless it is needed and likely to help. */
static bool
wants_promises(const Cluster *cluster, const Standing *standing, int members)
{
	if (node_is_condemned(cluster->self))
		return false;
	if (etcd_configured())
		return standing->etcd != ETCD_USE_LEASED && heard_all;
	return !is_in_every_majority(NODE_SET(cluster->self), members);
}

/* The peers that have not answered, or not been fit to serve, for the length of a lease. */
static NodeSet
find_silent(const Cluster *cluster, NodeSet fit, Moment start)
{
	NodeSet silent = 0;

	foreach_node_id (node, cluster->nodes & ~NODE_SET(cluster->self))
	{
		Silence *silence = &silences[node];

		if (node_set_has(fit, node) || silence->term != cluster->members[node].term)
			*silence = (Silence){cluster->members[node].term, start};
		else if (++silence->rounds >= SILENT_ROUNDS && has_lasted(silence->since, LEASE_MS))
			silent |= NODE_SET(node);
	}
	return silent;
}

/*
 * Whether a node that has just started would have heard of a fence from while it was down.  Without
 * etcd, an unforced fence needs a majority, and among this many peers one must have been part of
 * it.
 */
static bool
has_heard_enough(const Cluster *cluster, NodeSet answered)
{
	int size = node_set_size(cluster->nodes);

	return size == 1 || node_set_size(answered & cluster->nodes) >= Max(1, size - (size / 2 + 1));
}

/* Without etcd nobody else fences a node that cannot write.  It does what fence_node() would. */
static void
fence_self_if_full(const Cluster *cluster, bool is_full, NodeSet fit)
{
	static Moment had_room;
	NodeSet others = cluster->nodes & ~NODE_SET(cluster->self);

	if (!is_full || had_room == 0)
		had_room = steady_clock();
	else if (!etcd_configured() && has_lasted(had_room, LEASE_MS) && (others & ~fit) == 0 &&
			 2 * node_set_size(others) > node_set_size(cluster->roster) &&
			 can_do_without(cluster->self))
		standing_end_term(cluster->self, cluster->members[cluster->self].term);
}

/* If another server has taken this one's address, the peers refuse its links. */
static void
look_for_self(void)
{
	static Moment last;

	if (!has_lasted(last, LEASE_MS / 2))
		return;
	(void) incarnation_find_self();
	last = steady_clock();
}

/*
 * A fenced node calls all members, to show that it reaches them.  So does one that has just
 * started, as it may be an old copy that has the wrong nodes listed as fenced.
 */
static bool
heartbeat_round(void)
{
	const Cluster *cluster = cluster_get();
	NodeSet self = NODE_SET(cluster->self);
	NodeSet others = cluster->nodes & ~self;
	Moment start = steady_clock();
	int members = member_count(cluster);
	Standing standing = standing_get();
	bool calls_all = node_set_has(cluster->fenced, cluster->self) || !standing.confirmed;
	Gossip round;

	SetConfigOption("colocate.node_timeout", int_argument(round_timeout(&standing)), PGC_SUSET,
					PGC_S_OVERRIDE);
	round = gossip(calls_all ? cluster->roster : others,
				   wants_promises(cluster, &standing, members) ? LEASE_MS : 0);
	heard_all = (others & ~round.answered) == 0;

	/*
	 * A failover needs every unfenced node to record the fence, so we may serve if any set of nodes
	 * that could go on without us has one that has promised.  We count from before we asked, and
	 * each peer from when it was asked, so our lease ends before its promise does.
	 */
	if (!node_is_condemned(cluster->self) &&
		((others & ~round.promised) == 0 || is_in_every_majority(round.promised | self, members)))
		standing_extend_lease(round.asked, round.promise_ms);
	standing_store_round(cluster->epoch, round.answered, find_silent(cluster, round.fit, start),
						 has_heard_enough(cluster, round.answered));
	shared_lock(LW_EXCLUSIVE)->latency = links_latency();
	shared_unlock();
	problems_log();
	fence_self_if_full(cluster, standing.disk_full, round.fit);
	if ((others & round.answered) == 0 && others != 0)
		look_for_self();

	/* This goes last, as there is no further round once this database has turned out a copy. */
	listeners_watch();
	return false;
}

static bool
heartbeat_is_wanted(void)
{
	return node_set_size(cluster_get()->roster) > 1 && own_whereabouts() == WHEREABOUTS_HOME;
}

void
heartbeat_init(void)
{
	worker_register_service("colocate heartbeat", heartbeat_is_wanted, heartbeat_round, TICK_MS);
}
