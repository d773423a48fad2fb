/*
 * lease_keeper.c
 *	  Keeps this node's lease in etcd, and fences the nodes that have lost theirs.
 *
 * etcd holds two keys for a node.  "alive" vanishes with its lease.  "fenced" names the last of its
 * terms that has ended.  A node that fences another first writes that key, but acts on it only when
 * one read shows the key written and "alive" gone.
 *
 * By then the fenced node has stopped serving.  It renews its lease, then reads the keys, and
 * extends its right to serve only if its term is open, counting from before the renewal
 * (consult_etcd()).  If that read did not show the "fenced" key, the key was written after the
 * renewal, and "alive" stays for as long as the node serves on that renewal.  If it read first, it
 * could be fenced and replaced during a pause, take a new lease, and serve on the strength of the
 * old read.
 *
 * This process waits for nothing but etcd.  The heartbeat process tells it who is silent.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "cluster/failover/internal.h"
#include "ddl/schema/schema.h"
#include "network/dial/dial.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"

#define TICK_MS 250
#define WARNING_INTERVAL_MS 10000

#define WRITE_CHECK_MS 2000

#define OTHERS_KEYS "Its keys in etcd are held by other servers, such as a copy of the cluster."

static int64 lease;
static int64 lease_term;
static int lease_seconds;

/* Since when every renewal has succeeded; zero if the last one has not. */
static Moment renewed_since;

/* Why etcd refuses writes, and so would refuse a fence; or NULL. */
static char *write_problem;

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
is_fenced_in_etcd(const Cluster *cluster, List *entries, int node)
{
	return ended_term(cluster, entries, node) >= cluster->members[node].term;
}

static bool
is_alive(const Cluster *cluster, List *entries, int node)
{
	return find_entry(entries, alive_key(cluster, node))->revision != 0;
}

/* The value of a node's "alive" key. */
static char *
signature(uint64 incarnation)
{
	return psprintf("%016llx", (unsigned long long) incarnation);
}

/*
 * A copy of the whole cluster, on a network where the same addresses lead to the
 * copies, has the same keys.  It finds those held by incarnations that are not at
 * their addresses.  So does a cluster that has just been restarted, until they lapse.
 */
static bool
keys_are_ours(const Cluster *cluster, List *entries)
{
	char *prefix = psprintf("%salive/", key_prefix(cluster));
	ListCell *cell;

	foreach_node_id (node, cluster->roster)
		if (strcmp(find_entry(entries, alive_key(cluster, node))->value,
				   signature(node == cluster->self ? own_incarnation()
												   : incarnation_at_address(node))) == 0)
			return true;
	foreach (cell, entries)
		if (strncmp(((EtcdEntry *) lfirst(cell))->key, prefix, strlen(prefix)) == 0)
			return false;
	return true;
}

/*
 * Writes on condition that neither the node's "fenced" key nor our own has changed since "entries"
 * were read.  So of two nodes that fence each other at once, only one succeeds.
 */
static EtcdResult
write_fenced_key(const Cluster *cluster, List *entries, int node)
{
	EtcdEntry *theirs = fenced_entry(cluster, entries, node);

	if (is_fenced_in_etcd(cluster, entries, cluster->self))
		return ETCD_REFUSED;
	if (is_fenced_in_etcd(cluster, entries, node))
		return ETCD_DONE;
	return etcd_put(theirs->key, int_argument(cluster->members[node].term), 0,
					list_make2(theirs, fenced_entry(cluster, entries, cluster->self)),
					LEASE_WAIT_MS);
}

EtcdResult
fence_in_etcd(int node)
{
	const Cluster *cluster = cluster_get();
	EtcdResult result;
	List *entries;

	do
	{
		if (etcd_list(key_prefix(cluster), &entries, node_timeout) != ETCD_DONE)
			return ETCD_FAILED;
		if (!keys_are_ours(cluster, entries))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot fence node \"%s\" in etcd", cluster->members[node].name),
					errdetail(OTHERS_KEYS),
					errhint("If this node has just started, try again in a few seconds."));
		result = write_fenced_key(cluster, entries, node);
	} while (result == ETCD_REFUSED && !is_fenced_in_etcd(cluster, entries, cluster->self));
	return result;
}

static bool
has_lease(const Cluster *cluster)
{
	return lease != 0 && lease_term == cluster->members[cluster->self].term &&
		   lease_seconds == lease_timeout;
}

/* Returns why it could not, or NULL. */
static const char *
take_lease(const Cluster *cluster)
{
	List *entries;
	int64 granted;

	if (etcd_list(key_prefix(cluster), &entries, LEASE_WAIT_MS) != ETCD_DONE)
		return etcd_problem();
	if (!keys_are_ours(cluster, entries))
		return OTHERS_KEYS;

	/*
	 * The put below ties our "alive" key to the new lease.  If that is shorter, the key could
	 * vanish while we still serve on the old one, so the right to serve is cut short first.
	 */
	if (lease_timeout < lease_seconds)
		standing_limit_lease(LEASE_MS);
	if (etcd_lease_grant(lease_timeout, &granted, LEASE_WAIT_MS) != ETCD_DONE ||
		etcd_put(alive_key(cluster, cluster->self), signature(own_incarnation()), granted, NIL,
				 LEASE_WAIT_MS) != ETCD_DONE)
		return etcd_problem();
	lease = granted;
	lease_term = cluster->members[cluster->self].term;
	lease_seconds = lease_timeout;
	return NULL;
}

static const char *
renew_lease(const Cluster *cluster)
{
	EtcdResult result = has_lease(cluster) ? etcd_lease_renew(lease, LEASE_WAIT_MS) : ETCD_REFUSED;

	if (result != ETCD_REFUSED)
		return result == ETCD_DONE ? NULL : etcd_problem();
	lease = 0;
	return take_lease(cluster);
}

/*
 * Spares the others the wait for our lease.  We stop serving first, as they go on once it is
 * revoked.
 */
static void
give_up_lease(void)
{
	standing_drop_lease();
	renewed_since = 0;
	if (lease != 0 && etcd_lease_revoke(lease, LEASE_WAIT_MS) != ETCD_FAILED)
		lease = 0;
}

/*
 * The warning is repeated, since the reason may change: from a timeout to a wrong
 * password, say.  The keys of the last start have a lease's time in which to lapse.
 */
static void
report_contact(const char *problem)
{
	static bool lost;
	static Moment warned;

	if (problem != NULL && strcmp(problem, OTHERS_KEYS) == 0 &&
		!has_lasted(standing_get().term_known, 2 * LEASE_MS))
		return;
	if (problem != NULL && (!lost || has_lasted(warned, WARNING_INTERVAL_MS)))
	{
		warned = steady_clock();
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE), errmsg("could not use etcd"),
				errdetail_internal("%s", problem),
				errhint("Until it is back there is no failover, and this node serves only while it "
						"reaches all others."));
	}
	if (problem == NULL && lost)
		ereport(LOG, errmsg("etcd can be used again"));
	lost = problem != NULL;

	if (problem == NULL)
		problem = write_problem;
	problem_note(cluster_get()->self,
				 problem != NULL ? psprintf("It cannot use etcd. %s", problem) : "");
}

/*
 * Finds out ahead of a fence whether etcd would take one.  An etcd that is out of space renews
 * leases, and refuses only writes.  It refuses even a write whose condition fails, so we send such
 * a one, which takes up no space.
 */
static void
check_writes(const Cluster *cluster)
{
	static Moment last;
	EtcdEntry absent = {alive_key(cluster, cluster->self)};

	if (!has_lasted(last, WRITE_CHECK_MS))
		return;
	last = steady_clock();
	if (write_problem != NULL)
		pfree(write_problem);
	write_problem = NULL;
	if (etcd_put(absent.key, signature(own_incarnation()), lease, list_make1(&absent),
				 LEASE_WAIT_MS) == ETCD_FAILED)
		write_problem = MemoryContextStrdup(TopMemoryContext, etcd_problem());
}

/* Returns whether the right to serve has been extended. */
static bool
consult_etcd(const Cluster *cluster, List **entries)
{
	Moment start = steady_clock();
	const char *problem = renew_lease(cluster);

	if (problem == NULL && etcd_list(key_prefix(cluster), entries, LEASE_WAIT_MS) != ETCD_DONE)
		problem = etcd_problem();
	report_contact(problem);
	if (problem != NULL)
		return false;

	/* Our own fence goes to shared memory before those of others, as in receive_message(). */
	if (is_fenced_in_etcd(cluster, *entries, cluster->self))
		standing_end_term(cluster->self, ended_term(cluster, *entries, cluster->self));
	if (!is_alive(cluster, *entries, cluster->self))
		lease = 0;
	if (lease != 0 && !node_is_condemned(cluster->self))
		standing_extend_lease(start, LEASE_MS);

	foreach_node_id (node, cluster->roster)
		if (node_set_has(cluster->fenced, node))
			(void) write_fenced_key(cluster, *entries, node); /* etcd may have missed or lost it */
		else if (is_fenced_in_etcd(cluster, *entries, node) && !is_alive(cluster, *entries, node))
			standing_end_term(node, ended_term(cluster, *entries, node));
	return lease != 0 && !node_is_condemned(cluster->self);
}

/*
 * The nodes that say that they have a lease, but have none here.  Each could fence
 * the other in its own etcd, so neither does.  That lasts while such a node is silent.
 */
static NodeSet
find_leased_elsewhere(const Cluster *cluster, List *entries, const Peers *peers)
{
	static Moment missing_since[MAX_NODES];
	NodeSet elsewhere = peers->elsewhere & peers->with_etcd;

	foreach_node_id (node, cluster->nodes & ~NODE_SET(cluster->self))
	{
		if (is_alive(cluster, entries, node))
			elsewhere &= ~NODE_SET(node);
		if (is_alive(cluster, entries, node) || !node_set_has(peers->leased & peers->heard, node))
			missing_since[node] = 0;
		else if (missing_since[node] == 0)
			missing_since[node] = steady_clock();
		else if (has_lasted(missing_since[node], LEASE_MS / 2))
			elsewhere |= NODE_SET(node);
	}
	return elsewhere;
}

/*
 * Returns whether it has written a key.  A node that still has its lease is fenced only by one that
 * reaches half of the cluster, or a node that is cut off from its peers would fence them all.
 * After an outage of etcd, all get a lease's time to find it again.  The heartbeat's findings count
 * only if they are recent and of this epoch, for the node may have come back since.
 */
static bool
fence_a_silent_node(const Cluster *cluster, List *entries, const Standing *standing)
{
	const Peers *peers = &standing->peers;
	bool has_half = 2 * (node_set_size(peers->heard) + 1) >= node_set_size(cluster->nodes);

	if (!has_lasted(renewed_since, LEASE_MS) || has_lasted(peers->round_end, LEASE_MS) ||
		standing->disk_full || !standing_is_good())
		return false;
	foreach_node_id (node, peers->silent & cluster->nodes & ~peers->elsewhere)
		if (!is_fenced_in_etcd(cluster, entries, node) && peers->epoch == cluster->epoch &&
			(has_half || !is_alive(cluster, entries, node)))
			return write_fenced_key(cluster, entries, node) == ETCD_DONE;
	return false;
}

static bool
lease_keeper_round(void)
{
	const Cluster *cluster = cluster_get();
	List *entries = NIL;
	bool renewed = !node_is_condemned(cluster->self) && consult_etcd(cluster, &entries);
	Standing standing = standing_get();
	Standing *stored;

	if (renewed)
		standing.peers.elsewhere = find_leased_elsewhere(cluster, entries, &standing.peers);
	stored = &shared_lock(LW_EXCLUSIVE)->standing;
	stored->etcd = renewed ? ETCD_USE_LEASED : ETCD_USE_FAILING;
	stored->etcd_tried = steady_clock();
	stored->peers.elsewhere = standing.peers.elsewhere;
	shared_unlock();

	if (node_is_condemned(cluster->self))
		give_up_lease();
	if (!renewed)
	{
		renewed_since = 0;
		return false;
	}
	if (renewed_since == 0)
		renewed_since = steady_clock();
	check_writes(cluster);
	return fence_a_silent_node(cluster, entries, &standing);
}

static bool
lease_keeper_is_wanted(void)
{
	return etcd_configured() && cluster_get()->secret != NULL && !cluster_get()->removed &&
		   own_whereabouts() == WHEREABOUTS_HOME;
}

void
lease_keeper_init(void)
{
	worker_register_service("colocate lease keeper", lease_keeper_is_wanted, lease_keeper_round,
							TICK_MS);
}
