/*
 * gossip.c
 *	  Spreads the news that a node's term has ended, and records it.
 *
 * A term that has ended never begins again, so nodes can pass the news on in any order, and need no
 * transaction across nodes.  A node believes a peer unless it knows that the peer's own term has
 * ended.  Even then it believes what the peer says of itself.
 *
 * The news goes to shared memory first, and from then on this node refuses the fenced one.  The
 * worker *records* it in colocate.fence only when the fenced node must have stopped serving
 * (may_record()), because a failover starts as soon as all have recorded it.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"

#include "cluster/etcd/etcd.h"
#include "cluster/failover/internal.h"
#include "ddl/schema/schema.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/notify.h"

/* What a node says of itself and of all terms.  A request and its reply have the same form. */
typedef struct GossipMessage
{
	int32 sender;
	int32 promise_ms; /* that is asked for, or has been given */
	int64 term;
	int64 ended_terms[MAX_NODES];
	int64 forced_terms[MAX_NODES];
	NodeSet roster;
	NodeSet fenced; /* as recorded */
	NodeSet heard;	/* in the last round of its heartbeat process */
	EtcdUse etcd;
	bool serving;
	bool disk_full;
	bool in_doubt;
	bool gone_back;
	char problem[PROBLEM_SIZE];
} GossipMessage;

/*
 * A node that has gone back to an older copy serves nothing, so its fence need not wait for a
 * lease.
 */
static void
fence_self_if_gone_back(void)
{
	if (has_gone_back())
		standing_force_fence(cluster_get()->self, gone_back_term());
}

/*
 * A peer that hears from this node that its term has ended records the fence without waiting for
 * its lease, and may then grant advisory locks without asking here.  So the sessions that hold such
 * locks here must be ended before the message is sent.
 */
static void
stop_if_condemned(void)
{
	if (node_is_condemned(cluster_get()->self) && node_set_size(cluster_get()->roster) > 1)
		lock_holders_end(MyDatabaseId);
}

static GossipMessage
own_message(void)
{
	const Cluster *cluster = cluster_get();
	const char *problem = node_problem(cluster->self);
	Standing standing;
	GossipMessage message;

	fence_self_if_gone_back();
	standing = standing_get();
	message = (GossipMessage){.sender = cluster->self,
							  .term = cluster->members[cluster->self].term,
							  .roster = cluster->roster,
							  .fenced = cluster->fenced,
							  .heard = standing.peers.heard,
							  .etcd = etcd_configured() ? Max(standing.etcd, ETCD_USE_FAILING)
														: ETCD_USE_NONE,
							  .serving = standing_is_good(),
							  .disk_full = standing.disk_full,
							  .in_doubt = has_unexamined_branch(),
							  .gone_back = has_gone_back()};
	for (int node = 0; node < MAX_NODES; node++)
	{
		message.ended_terms[node] =
			Max(standing.ended_terms[node], cluster->members[node].ended_term);
		message.forced_terms[node] = standing.forced_terms[node];
	}
	strlcpy(message.problem, problem != NULL ? problem : "", sizeof(message.problem));

	/* This comes after standing_get(), and so covers any end of our term that the message tells. */
	stop_if_condemned();
	return message;
}

static void
message_write(StringInfo out, const GossipMessage *message)
{
	pq_sendbytes(out, (const char *) message, sizeof(GossipMessage));
	progress_write(out, progress_position());
	gaps_write(out, message->sender);
}

static void
adopt_fence(const GossipMessage *message, const GossipMessage *own, int node)
{
	if (message->forced_terms[node] > own->forced_terms[node])
		standing_force_fence(node, message->forced_terms[node]);
	if (message->ended_terms[node] > own->ended_terms[node])
		standing_end_term(node, message->ended_terms[node]);
}

/*
 * Returns whether the sender is believed.
 *
 * If the message tells of this node's fence and of others, this node's goes to shared memory first.
 * The worker reads that at any time.  If it saw only the others' fences, it would take this node
 * for the survivor, and could fail over while the real survivors do the same.
 */
static bool
receive_message(StringInfo in, GossipMessage *message, const GossipMessage *own)
{
	bool believed;

	pq_copymsgbytes(in, (char *) message, sizeof(GossipMessage));
	progress_note(message->sender, progress_read(in));
	gaps_read(in, own->sender);
	problem_note(message->sender, message->problem);
	standing_store_peer(message->sender, message->etcd, message->ended_terms[message->sender]);

	believed = message->term > own->ended_terms[message->sender];
	adopt_fence(message, own, believed ? own->sender : message->sender);
	for (int node = 0; believed && node < MAX_NODES; node++)
		adopt_fence(message, own, node);
	if (message->ended_terms[own->sender] > own->ended_terms[own->sender])
		stop_if_condemned();
	return believed;
}

static void
serve_gossip(StringInfo body, StringInfo reply)
{
	GossipMessage own;
	GossipMessage message;

	/* These links are never idle for long, so DROP DATABASE and its like would never get a turn. */
	if (database_is_locked(MyDatabaseId))
	{
		whereToSendOutput = DestNone;
		proc_exit(0);
	}

	/*
	 * standing_promise() looks at the sender's term and stores the promise under one lock.  So a
	 * fence either comes first and there is no promise, or may_record() finds the promise.
	 */
	own = own_message();
	if (receive_message(body, &message, &own) && message.promise_ms > 0 &&
		standing_promise(message.sender, message.term, Min(message.promise_ms, LEASE_MS)))
		own.promise_ms = Min(message.promise_ms, LEASE_MS);
	message_write(reply, &own);
}

/* A node that was put back from an old copy may not know all members. */
static void
note_answer(Gossip *result, const GossipMessage *message, bool believed, const Cluster *cluster)
{
	NodeSet node = NODE_SET(message->sender);
	bool in_step = (cluster->fenced & message->roster & ~message->fenced) == 0;

	result->answered |= node;
	result->in_step |= in_step ? node : 0;
	result->in_term |= believed && message->ended_terms[message->sender] < message->term ? node : 0;
	result->fit |= message->serving && !message->disk_full ? node : 0;
	result->in_doubt |= message->in_doubt ? node : 0;
	result->promised |= message->promise_ms > 0 ? node : 0;
	if (message->promise_ms > 0)
		result->promise_ms = Min(result->promise_ms, message->promise_ms);
	result->gone_back |= message->gone_back ? node : 0;
	if (in_step && !message->in_doubt && !message->disk_full &&
		(cluster->nodes & message->roster & ~message->heard) == 0)
		result->ready |= node & cluster->fenced;
}

Gossip
gossip(NodeSet members, int promise_ms)
{
	const Cluster *cluster = cluster_get();
	NodeSet reachable = members_reachable(members & ~NODE_SET(cluster->self));
	Moment deadline = after_milliseconds(node_timeout);
	StringInfo body = makeStringInfo();
	Request *requests[MAX_NODES];
	Gossip result = {.asked = steady_clock(), .promise_ms = LEASE_MS};
	GossipMessage own = own_message();

	own.promise_ms = promise_ms;
	message_write(body, &own);
	foreach_node_id (node, reachable)
		requests[node] = request_send(node, REQUEST_GOSSIP, EFFECT_READS, body);
	foreach_node_id (node, reachable)
	{
		StringInfo reply = request_try_wait_until(requests[node], deadline);
		GossipMessage message;

		if (reply != NULL)
			note_answer(&result, &message, receive_message(reply, &message, &own), cluster);
	}
	return result;
}

/*
 * Whether the fence of a node, whose term is known to have ended, may take effect here.
 *
 * The node may still be serving on a promise of ours, so we wait until the last one has run out,
 * unless the node has said that it has stopped.  We have forgotten our promises from before a
 * restart, and before our own term began the node could get a lease without any from us.  So we
 * also wait for the length of a lease after either.
 *
 * Without etcd, two calls of fence_node() can cross, each with a majority that includes the node
 * that the other fences.  The nodes that are left would be a minority, and the fenced ones could go
 * on serving on each other's promises.  So such a fence is not recorded unless it is forced.
 */
static bool
may_record(const Cluster *cluster, const Standing *standing, int node, NodeSet fenced)
{
	int64 term = standing->ended_terms[node];
	NodeSet unforced = 0;

	if (node == cluster->self || !node_set_has(cluster->roster, node) ||
		term < cluster->members[node].term || standing->forced_terms[node] >= term)
		return true;
	if (standing->stopped_terms[node] < term &&
		(steady_clock() < standing->promise_ends[node] || standing->term_known == 0 ||
		 !has_lasted(standing->term_known, LEASE_MS)))
		return false;

	/* A fenced node goes by an old list of members, and takes no part in a failover. */
	if (node_is_condemned(cluster->self))
		return true;
	foreach_node_id (other, fenced | NODE_SET(node))
		if (standing->forced_terms[other] < cluster->members[other].term)
			unforced |= NODE_SET(other);
	return !is_in_every_majority(unforced, node_set_size(cluster->roster));
}

static void
record_fence(const Cluster *cluster, int node, int64 term)
{
	process_commit_without_standby();
	catalog_write_with(NODE_SET(cluster->self),
					   "INSERT INTO colocate.fence AS f VALUES ($1::int4, $2::int8) "
					   "ON CONFLICT (node) DO UPDATE SET (term, since) = (excluded.term, now()) "
					   "WHERE f.term < excluded.term",
					   int_argument(node), int_argument(term));
	worker_wake();
	if (!node_set_has(cluster->roster, node) || term < cluster->members[node].term)
		return;
	ereport(LOG, errmsg("node \"%s\" has been fenced", cluster->members[node].name));
	if (node == cluster->self)
		return;
	standing_evict_sessions(node);
	ddl_lock_evict_holder();

	/*
	 * The node may never come back to tell of notifications that it failed to deliver here, so our
	 * listeners must go.  But the term also ends in an orderly removal, which loses none.  The
	 * INSERT above has then waited for that removal to commit, and the roster shows it.
	 */
	AcceptInvalidationMessages();
	if (node_set_has(cluster_get()->roster, node))
		listeners_end(MISS_FENCE);
}

/* A task of the worker.  It also gives shared memory the recorded fences after a restart. */
static void
record_fences(void)
{
	const Cluster *cluster = cluster_get();
	Standing standing;

	/* A removed node has no heartbeat process, which would otherwise see to this. */
	if (cluster->removed)
		listeners_end(MISS_CUT_OFF);
	fence_self_if_gone_back();
	standing = standing_get();
	for (int node = 0; node < MAX_NODES; node++)
	{
		int64 recorded = cluster->members[node].ended_term;

		if (recorded > standing.ended_terms[node])
			standing_end_term(node, recorded);
		else if (recorded < standing.ended_terms[node] &&
				 may_record(cluster, &standing, node, cluster_get()->fenced))
			record_fence(cluster, node, standing.ended_terms[node]);
	}
}

void
gossip_init(void)
{
	request_register_special(REQUEST_GOSSIP, serve_gossip,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
	worker_register_task(record_fences, 0);
}
