/*
 * sentinel.c
 *	  Keeps this node's lease in etcd, and fences the nodes that have lost theirs.
 *
 * etcd holds two keys for a node.  "alive" goes with its lease.  "fenced" names its
 * last term that has ended, and is written by compare-and-swap, so of two nodes
 * only one can fence the other.  A node extends its right to serve only after it
 * has renewed its lease and then found its term open.  So once its term has ended
 * and its lease is gone, it has stopped.
 *
 * Without etcd, a promise from every peer stands in for the lease.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/guc.h"

#include "cluster/gossip.h"
#include "cluster/sentinel.h"
#include "remote/dial.h"
#include "schema/catalog_write.h"
#include "transaction/standing.h"
#include "transaction/worker.h"

#define TICK_MS 250
#define WARNING_INTERVAL_MS 10000

#define LEASE_MS (lease_timeout * 1000)

/* Clocks may run at slightly different rates. */
#define SERVING_MS (LEASE_MS - LEASE_MS / 10)

/* Several waits must fit into one lease. */
#define WAIT_MS (LEASE_MS / 5)

typedef struct Peer
{
	int64 term;
	int64 last_heard;
} Peer;

static int64 lease;
static int64 lease_term;
static int lease_seconds;

/* Since when every renewal has succeeded; zero if the last one has not. */
static int64 renewed_since;

static Peer peers[MAX_NODES];
static bool heard_all;

/* Clusters of one name may share an etcd. */
static char *
key_prefix(const Cluster *cluster)
{
	uint64 mark =
		hash_bytes_extended((const unsigned char *) cluster->secret, strlen(cluster->secret), 0);

	return psprintf("/colocate/%s-%016llx/", cluster->name, (unsigned long long) mark);
}

static char *
alive_key(const Cluster *cluster, int node)
{
	return psprintf("%salive/%d/" INT64_FORMAT, key_prefix(cluster), node,
					cluster->members[node].term);
}

/* An absent key has the revision zero. */
static EtcdEntry *
find_entry(List *entries, char *key)
{
	EtcdEntry *absent = palloc0(sizeof(EtcdEntry));
	ListCell *cell;

	foreach (cell, entries)
		if (strcmp(((EtcdEntry *) lfirst(cell))->key, key) == 0)
			return lfirst(cell);
	absent->key = key;
	absent->value = "0";
	return absent;
}

static EtcdEntry *
fenced_entry(const Cluster *cluster, List *entries, int node)
{
	return find_entry(entries, psprintf("%sfenced/%d", key_prefix(cluster), node));
}

static int64
ended_term(const Cluster *cluster, List *entries, int node)
{
	return strtoi64(fenced_entry(cluster, entries, node)->value, NULL, 10);
}

static bool
is_sentenced(const Cluster *cluster, List *entries, int node)
{
	return ended_term(cluster, entries, node) >= cluster->members[node].term;
}

static bool
is_alive(const Cluster *cluster, List *entries, int node)
{
	return find_entry(entries, alive_key(cluster, node))->revision != 0;
}

static EtcdResult
sentence(const Cluster *cluster, List *entries, int node)
{
	EtcdEntry *theirs = fenced_entry(cluster, entries, node);

	if (is_sentenced(cluster, entries, cluster->self))
		return ETCD_REFUSED;
	if (is_sentenced(cluster, entries, node))
		return ETCD_DONE;
	return etcd_put(theirs->key, int_argument(cluster->members[node].term), 0,
					list_make2(theirs, fenced_entry(cluster, entries, cluster->self)), WAIT_MS);
}

EtcdResult
sentence_node(int node)
{
	const Cluster *cluster = cluster_get();
	EtcdResult result;
	List *entries;

	do
	{
		if (etcd_list(key_prefix(cluster), &entries, node_timeout) != ETCD_DONE)
			return ETCD_FAILED;
		result = sentence(cluster, entries, node);
	} while (result == ETCD_REFUSED && !is_sentenced(cluster, entries, cluster->self));
	return result;
}

static bool
renew_lease(const Cluster *cluster)
{
	int64 term = cluster->members[cluster->self].term;
	EtcdResult result = ETCD_REFUSED;
	int64 granted;

	if (lease != 0 && lease_term == term && lease_seconds == lease_timeout)
		result = etcd_lease_renew(lease, WAIT_MS);
	if (result != ETCD_REFUSED)
		return result == ETCD_DONE;

	lease = 0;
	if (etcd_lease_grant(lease_timeout, &granted, WAIT_MS) != ETCD_DONE ||
		etcd_put(alive_key(cluster, cluster->self), cluster->members[cluster->self].name, granted,
				 NIL, WAIT_MS) != ETCD_DONE)
		return false;
	lease = granted;
	lease_term = term;
	lease_seconds = lease_timeout;
	return true;
}

/* The others need not wait for a lease that is not used. */
static void
stand_down(void)
{
	standing_set_lease_end(0);
	renewed_since = 0;
	if (lease != 0 && etcd_lease_revoke(lease, WAIT_MS) != ETCD_FAILED)
		lease = 0;
}

/* The warning is repeated, since the reason may change: from a timeout to a wrong password, say. */
static void
log_contact(bool reached)
{
	static bool lost;
	static int64 warned;

	if (!reached && (!lost || steady_clock() - warned >= WARNING_INTERVAL_MS))
	{
		warned = steady_clock();
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("could not use etcd"),
				errdetail_internal("%s", etcd_problem()),
				errhint("Until it is back there is no failover, and this node serves only while it "
						"reaches all others."));
	}
	if (reached && lost)
		ereport(LOG, errmsg("etcd can be used again"));
	lost = !reached;
}

/* Returns whether the right to serve has been extended. */
static bool
consult_etcd(const Cluster *cluster, List **entries)
{
	int64 start = steady_clock();
	bool reached =
		renew_lease(cluster) && etcd_list(key_prefix(cluster), entries, WAIT_MS) == ETCD_DONE;

	log_contact(reached);
	if (!reached)
		return false;

	foreach_node_id (node, cluster->roster)
		if (node_set_has(cluster->fenced, node))
			(void) sentence(cluster, *entries, node); /* etcd may have missed or lost it */
		else if (is_sentenced(cluster, *entries, node) &&
				 (node == cluster->self || !is_alive(cluster, *entries, node)))
			standing_end_term(node, ended_term(cluster, *entries, node));

	if (!is_alive(cluster, *entries, cluster->self))
		lease = 0;
	if (lease == 0 || node_is_condemned(cluster->self))
		return false;
	standing_set_lease_end(start + SERVING_MS);
	return true;
}

/* A promise holds up a fence, so none is asked for unless all are likely to give theirs. */
static NodeSet
consult_peers(const Cluster *cluster, bool needs_promises)
{
	NodeSet others = cluster->nodes & ~NODE_SET(cluster->self);
	int64 start = steady_clock();
	Gossip round = gossip(others, needs_promises && heard_all ? LEASE_MS : 0);

	heard_all = round.answered == others;
	if (needs_promises && round.promised == others)
		standing_set_lease_end(start + SERVING_MS);

	foreach_node_id (node, others)
		if (node_set_has(round.serving, node) || peers[node].term != cluster->members[node].term)
			peers[node] = (Peer){cluster->members[node].term, steady_clock()};
	return round.answered;
}

/*
 * A node that still has its lease is fenced only by one that reaches half of the
 * cluster, lest one that is cut off fence all others.  After an outage of etcd,
 * all get the time to find it again.
 */
static bool
sentence_the_silent(const Cluster *cluster, List *entries, NodeSet heard)
{
	int64 long_ago = steady_clock() - (int64) LEASE_MS;
	bool has_half = 2 * (node_set_size(heard) + 1) >= node_set_size(cluster->nodes);

	if (renewed_since > long_ago || !standing_is_good())
		return false;
	foreach_node_id (node, cluster->nodes & ~NODE_SET(cluster->self))
		if (peers[node].last_heard <= long_ago && !is_sentenced(cluster, entries, node) &&
			(has_half || !is_alive(cluster, entries, node)))
			return sentence(cluster, entries, node) == ETCD_DONE;
	return false;
}

static bool
keep_watch(void)
{
	const Cluster *cluster = cluster_get();
	List *entries = NIL;
	NodeSet heard;
	bool renewed;

	SetConfigOption("colocate.node_timeout", int_argument(WAIT_MS), PGC_SUSET, PGC_S_OVERRIDE);
	renewed = !node_is_condemned(cluster->self) && consult_etcd(cluster, &entries);
	if (node_is_condemned(cluster->self))
	{
		stand_down();
		return false;
	}

	if (!renewed)
		renewed_since = 0;
	else if (renewed_since == 0)
		renewed_since = steady_clock();
	heard = consult_peers(cluster, !renewed);
	return renewed && sentence_the_silent(cluster, entries, heard);
}

static bool
watch_is_wanted(void)
{
	return etcd_configured() && cluster_get()->secret != NULL && !cluster_get()->removed;
}

void
sentinel_init(void)
{
	lease_required_hook = etcd_configured;
	worker_register_aide("colocate sentinel", watch_is_wanted, keep_watch, TICK_MS);
}
