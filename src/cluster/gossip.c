/*
 * gossip.c
 *	  Spreads the news that a node's term has ended, and records it.
 *
 * Such news is never taken back, so it needs no transaction across nodes.  A node
 * believes any peer whose own term it does not know to have ended.  The news goes
 * to shared memory first, and the worker writes it to colocate.fence once this
 * node's promises to the fenced one have run out.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "cluster/etcd.h"
#include "cluster/gossip.h"
#include "remote/dial.h"
#include "remote/message.h"
#include "schema/catalog_write.h"
#include "schema/ddl_lock.h"
#include "transaction/branch.h"
#include "transaction/standing.h"
#include "transaction/worker.h"

#define TOUCH_INTERVAL_MS 10000

typedef struct News
{
	int32 sender;
	int32 promise_ms; /* that is asked for, or has been given */
	int64 term;
	int64 epoch;
	int64 ended_terms[MAX_NODES];
	NodeSet fenced; /* as recorded */
	NodeSet heard;	/* by a node that is fenced */
	bool serving;
	bool in_doubt;
} News;

int lease_timeout = 5;

static News
own_news(void)
{
	const Cluster *cluster = cluster_get();
	Standing standing = standing_get();
	News news = {.sender = cluster->self,
				 .term = cluster->members[cluster->self].term,
				 .epoch = cluster->epoch,
				 .fenced = cluster->fenced,
				 .heard = standing.heard,
				 .serving = standing_is_good(),
				 .in_doubt = branches_block_reads()};

	for (int node = 0; node < MAX_NODES; node++)
		news.ended_terms[node] = Max(standing.ended_terms[node], cluster->members[node].ended_term);
	return news;
}

/* Returns whether it is believed. */
static bool
take_in(const News *news, const News *own)
{
	if (news->term <= own->ended_terms[news->sender])
		return false;
	for (int node = 0; node < MAX_NODES; node++)
		if (news->ended_terms[node] > own->ended_terms[node])
			standing_end_term(node, news->ended_terms[node]);
	return true;
}

static void
serve_gossip(StringInfo body, StringInfo reply)
{
	News own = own_news();
	News news;

	pq_copymsgbytes(body, (char *) &news, sizeof(News));
	if (take_in(&news, &own) && news.promise_ms > 0 &&
		standing_promise(news.sender, news.term, news.promise_ms))
		own.promise_ms = news.promise_ms;
	pq_sendbytes(reply, (char *) &own, sizeof(News));
}

static void
note_answer(Gossip *result, const News *news, const Cluster *cluster)
{
	NodeSet node = NODE_SET(news->sender);
	bool in_step = (cluster->fenced & ~news->fenced) == 0;

	result->answered |= node;
	result->in_step |= in_step ? node : 0;
	result->current |= news->epoch >= cluster->epoch ? node : 0;
	result->serving |= news->serving ? node : 0;
	result->promised |= news->promise_ms > 0 ? node : 0;
	if (in_step && !news->in_doubt && (cluster->nodes & ~news->heard) == 0)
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
	Gossip result = {0};
	News own = own_news();

	own.promise_ms = promise_ms;
	pq_sendbytes(body, (char *) &own, sizeof(News));
	foreach_node_id (node, reachable)
		requests[node] = request_send(node, REQUEST_GOSSIP, EFFECT_READS, body);
	foreach_node_id (node, reachable)
	{
		StringInfo reply = request_try_wait_until(requests[node], deadline);
		News news;

		if (reply == NULL)
			continue;
		pq_copymsgbytes(reply, (char *) &news, sizeof(News));
		(void) take_in(&news, &own);
		note_answer(&result, &news, cluster);
	}
	return result;
}

/* Promises from before a restart are forgotten, but none can last longer than a lease. */
static bool
has_open_promise(const Standing *standing, int node)
{
	int64 now = steady_clock();

	return now < standing->promise_ends[node] ||
		   (etcd_configured() && now < standing->started + (int64) lease_timeout * 1000);
}

static void
record_fence(const Cluster *cluster, int node, int64 term)
{
	catalog_write_with(NODE_SET(cluster->self),
					   "INSERT INTO colocate.fence AS f VALUES ($1::int4, $2::int8) "
					   "ON CONFLICT (node) DO UPDATE SET (term, since) = (excluded.term, now()) "
					   "WHERE f.term < excluded.term",
					   int_argument(node), int_argument(term));
	if (!node_set_has(cluster->roster, node) || term < cluster->members[node].term)
		return;
	ereport(LOG, errmsg("node \"%s\" has been fenced", cluster->members[node].name));
	if (node == cluster->self)
		return;
	standing_evict_sessions(node);
	ddl_lock_evict_holder();
}

static void
record_fences(void)
{
	const Cluster *cluster = cluster_get();
	Standing standing = standing_get();

	for (int node = 0; node < MAX_NODES; node++)
	{
		int64 recorded = cluster->members[node].ended_term;

		if (recorded > standing.ended_terms[node])
			standing_end_term(node, recorded);
		else if (recorded < standing.ended_terms[node] &&
				 (node == cluster->self || !has_open_promise(&standing, node)))
			record_fence(cluster, node, standing.ended_terms[node]);
	}
}

/*
 * A fence needs a majority, so one of that many peers would know of it.  A fenced
 * node goes on asking, to show that it reaches all others.
 */
static void
ask_for_own_standing(void)
{
	const Cluster *cluster = cluster_get();
	int size = node_set_size(cluster->nodes);
	int needed = size == 1 ? 0 : Max(1, size - (size / 2 + 1));
	Standing standing = standing_get();
	bool has_company;
	Gossip round;

	if (node_set_has(cluster->fenced, cluster->self))
		round = gossip(cluster->roster, 0);
	else if (!standing.confirmed || standing.lone_epoch != 0)
		round = gossip(cluster->nodes, 0);
	else
		return;

	has_company = size == 1 || (round.current & cluster->nodes) != 0;
	if (has_company)
		standing_clear_lone_epoch(cluster->epoch);
	standing_note_round(round.answered,
						has_company && node_set_size(round.answered & cluster->nodes) >= needed);
}

/* Nobody tells a node that was cut off, and has been removed meanwhile. */
static void
keep_in_touch(void)
{
	static int peer = -1;
	NodeSet others = cluster_get()->nodes & ~NODE_SET(cluster_get()->self);

	if (others == 0 || etcd_configured())
		return;
	peer = node_set_next(others, peer);
	if (peer < 0)
		peer = node_set_next(others, -1);
	(void) gossip(NODE_SET(peer), 0);
}

void
gossip_init(void)
{
	DefineCustomIntVariable("colocate.lease_timeout",
							"How long a node that is cut off serves, and the others wait for it.",
							NULL, &lease_timeout, lease_timeout, 2, 3600, PGC_SIGHUP, GUC_UNIT_S,
							NULL, NULL, NULL);
	request_register_special(REQUEST_GOSSIP, serve_gossip, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
	worker_register_task(ask_for_own_standing, 0);
	worker_register_task(record_fences, 0);
	worker_register_task(keep_in_touch, TOUCH_INTERVAL_MS);
}
