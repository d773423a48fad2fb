/*
 * gossip.c
 *	  Spreads the news that a node's term has ended, and records it.
 *
 * Such news is never taken back, so it needs no transaction across nodes.  A node
 * believes any peer whose own term it does not know to have ended, and any peer about
 * itself.  The news goes to shared memory first, and the worker writes it to
 * colocate.fence once this node's promises to the fenced one have run out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"

#include "cluster/etcd/etcd.h"
#include "cluster/failover/internal.h"
#include "ddl/schema/schema.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/daemon/daemon.h"
#include "transaction/membership/membership.h"
#include "transaction/notify/notify.h"

typedef struct News
{
	int32 sender;
	int32 promise_ms; /* that is asked for, or has been given */
	int64 term;
	int64 ended_terms[MAX_NODES];
	int64 forced_terms[MAX_NODES];
	NodeSet roster;
	NodeSet fenced; /* as recorded */
	NodeSet heard;
	EtcdUse etcd;
	bool serving;
	bool disk_full;
	bool in_doubt;
	bool gone_back;
	char problem[PROBLEM_SIZE];
} News;

/* A node that has gone back has stopped for certain, as one has whose fence is forced. */
static void
resign_if_gone_back(void)
{
	if (has_gone_back())
		standing_force_fence(cluster_get()->self, gone_back_term());
}

/* The others need not wait for the lease of a node that says that its term has ended. */
static void
stop_if_condemned(void)
{
	if (node_is_condemned(cluster_get()->self) && node_set_size(cluster_get()->roster) > 1)
		lock_holders_end(MyDatabaseId);
}

static News
own_news(void)
{
	const Cluster *cluster = cluster_get();
	const char *problem = node_problem(cluster->self);
	Standing standing;
	News news;

	resign_if_gone_back();
	standing = standing_get();
	news = (News){.sender = cluster->self,
				  .term = cluster->members[cluster->self].term,
				  .roster = cluster->roster,
				  .fenced = cluster->fenced,
				  .heard = standing.peers.heard,
				  .etcd = etcd_configured() ? Max(standing.etcd, ETCD_USE_FAILING) : ETCD_USE_NONE,
				  .serving = standing_is_good(),
				  .disk_full = standing.disk_full,
				  .in_doubt = has_unexamined_branch(),
				  .gone_back = has_gone_back()};
	for (int node = 0; node < MAX_NODES; node++)
	{
		news.ended_terms[node] = Max(standing.ended_terms[node], cluster->members[node].ended_term);
		news.forced_terms[node] = standing.forced_terms[node];
	}
	strlcpy(news.problem, problem != NULL ? problem : "", sizeof(news.problem));
	stop_if_condemned();
	return news;
}

static void
news_write(StringInfo out, const News *news)
{
	pq_sendbytes(out, (const char *) news, sizeof(News));
	progress_write(out, progress_position());
	gaps_write(out, news->sender);
}

static void
take_in_about(const News *news, const News *own, int node)
{
	if (news->forced_terms[node] > own->forced_terms[node])
		standing_force_fence(node, news->forced_terms[node]);
	if (news->ended_terms[node] > own->ended_terms[node])
		standing_end_term(node, news->ended_terms[node]);
}

/*
 * Returns whether it is believed.  This node's own fence goes first, so that it never
 * takes itself for a survivor of those that came after.
 */
static bool
take_in(StringInfo in, News *news, const News *own)
{
	bool believed;

	pq_copymsgbytes(in, (char *) news, sizeof(News));
	progress_note(news->sender, progress_read(in));
	gaps_read(in, own->sender);
	problem_note(news->sender, news->problem);
	standing_note_peer(news->sender, news->etcd, news->ended_terms[news->sender]);

	believed = news->term > own->ended_terms[news->sender];
	take_in_about(news, own, believed ? own->sender : news->sender);
	for (int node = 0; believed && node < MAX_NODES; node++)
		take_in_about(news, own, node);
	if (news->ended_terms[own->sender] > own->ended_terms[own->sender])
		stop_if_condemned();
	return believed;
}

static void
serve_gossip(StringInfo body, StringInfo reply)
{
	News own;
	News news;

	/* These links are never idle for long, and would be in the way of DROP DATABASE and its like.
	 */
	if (database_is_claimed(MyDatabaseId))
	{
		whereToSendOutput = DestNone;
		proc_exit(0);
	}

	own = own_news();
	if (take_in(body, &news, &own) && news.promise_ms > 0 &&
		standing_promise(news.sender, news.term, Min(news.promise_ms, LEASE_MS)))
		own.promise_ms = Min(news.promise_ms, LEASE_MS);
	news_write(reply, &own);
}

/* A node that was put back from an old copy may not know all members. */
static void
note_answer(Gossip *result, const News *news, bool believed, const Cluster *cluster)
{
	NodeSet node = NODE_SET(news->sender);
	bool in_step = (cluster->fenced & news->roster & ~news->fenced) == 0;

	result->answered |= node;
	result->in_step |= in_step ? node : 0;
	result->in_term |= believed && news->ended_terms[news->sender] < news->term ? node : 0;
	result->fit |= news->serving && !news->disk_full ? node : 0;
	result->in_doubt |= news->in_doubt ? node : 0;
	result->promised |= news->promise_ms > 0 ? node : 0;
	if (news->promise_ms > 0)
		result->promise_ms = Min(result->promise_ms, news->promise_ms);
	result->gone_back |= news->gone_back ? node : 0;
	if (in_step && !news->in_doubt && !news->disk_full &&
		(cluster->nodes & news->roster & ~news->heard) == 0)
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
	News own = own_news();

	own.promise_ms = promise_ms;
	news_write(body, &own);
	foreach_node_id (node, reachable)
		requests[node] = request_send(node, REQUEST_GOSSIP, EFFECT_READS, body);
	foreach_node_id (node, reachable)
	{
		StringInfo reply = request_try_wait_until(requests[node], deadline);
		News news;

		if (reply != NULL)
			note_answer(&result, &news, take_in(reply, &news, &own), cluster);
	}
	return result;
}

/*
 * Promises from before a restart are forgotten, and others may have been given before
 * this node's term began, but none can last longer than a lease.
 *
 * Two calls of fence_node() can cross, each with a majority that includes the other's
 * node.  Those that they leave would be a minority, and the fenced ones could serve on
 * each other's promises.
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
	 * It may never come back to tell of its gaps.  But the news may also be of its orderly
	 * removal, whose commit here the INSERT has then waited for.
	 */
	AcceptInvalidationMessages();
	if (node_set_has(cluster_get()->roster, node))
		listeners_end(MISS_FENCE);
}

static void
record_fences(void)
{
	const Cluster *cluster = cluster_get();
	Standing standing;

	/* It has no heartbeat process any more. */
	if (cluster->removed)
		listeners_end(MISS_CUT_OFF);
	resign_if_gone_back();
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
	request_register_special(REQUEST_GOSSIP, serve_gossip, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
	worker_register_task(record_fences, 0);
}
