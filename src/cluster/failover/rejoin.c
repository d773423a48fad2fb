/*
 * rejoin.c
 *	  Takes a fenced node back, for a new term.
 *
 * The node that leads placement does this, in one transaction with all unfenced nodes and the
 * returning one.  That gets the members and the placement here, and any DDL that it lacks from
 * catch_up.c.  It commits last (commit_declare_return()), so it never acts in a term that a fence
 * can undo.  Its replicas stay stale until moves have copied them like any others.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"

#include "cluster/failover/internal.h"
#include "cluster/members/members.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/sequence.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "transaction/commit/commit.h"
#include "transaction/membership/membership.h"

static void
replace_rows(NodeSet here, const char *table, const char *rows)
{
	catalog_write(here, psprintf("DELETE FROM colocate.%s", table), 0, NULL);
	catalog_write_with(
		here,
		psprintf("INSERT INTO colocate.%s SELECT * FROM unnest($1::colocate.%s[])", table, table),
		rows);
}

/*
 * This node's own notes may be of commits that were undone after it was fenced.  So may its
 * records if it was written off, and then it must not go on to make them final.  The exceptions are
 * those with a sole copy here, which stand, and must be final before anybody reads that.
 */
static void
take_over_notes(NodeSet here, const char *notes, bool written_off, const char *standing)
{
	ListCell *cell;

	replace_rows(here, "commit_note", notes);
	if (written_off)
		catalog_write_with(here,
						   "UPDATE colocate.commit_record SET nodes = nodes & ~$1::int8 "
						   "WHERE id <> ALL ($2::int8[])",
						   int_argument((int64) here), standing);

	/*
	 * A client may have been told of a commit on the strength of the notes, while it is still
	 * prepared here.  A read that passed over the branch would miss it.
	 */
	foreach (cell, branches_list())
	{
		const Branch *branch = lfirst(cell);

		if (TransactionIdIsInProgress(branch->xid) &&
			commit_records_have(commit_records_list(COMMIT_NOTE), branch->global.id))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" cannot come back before it has committed transaction \"%s\"",
					   cluster_get()->members[cluster_get()->self].name,
					   global_xact_gid(&branch->global)));
	}
}

static void
report_catalog_in_doubt(void)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("node \"%s\" cannot come back before a change of its catalog has ended",
				   cluster_get()->members[cluster_get()->self].name),
			errhint("See colocate.in_doubt on that node."));
}

static void
serve_rejoin(StringInfo body, StringInfo reply)
{
	NodeSet here = NODE_SET(cluster_get()->self);
	int64 epoch = pq_getmsgint64(body);
	int64 barrier = pq_getmsgint64(body);
	bool written_off = pq_getmsgbyte(body);
	const char *standing = string_read(body);
	const char *notes = string_read(body);
	const char *members = string_read(body);

	if (!ddl_lock_try_here())
		report_catalog_in_doubt();

	members_write(cluster_get()->self, members);
	replace_rows(here, "replica", string_read(body));
	replace_rows(here, "target", string_read(body));
	catalog_write_with(here, "UPDATE colocate.cluster SET (epoch, barrier) = ($1::int8, $2::int8)",
					   int_argument(epoch), int_argument(barrier));
	take_over_notes(here, notes, written_off, standing);
}

static void
take_back(int node)
{
	NodeSet nodes = cluster_get()->nodes;
	const Member *before = &cluster_get()->members[node];
	StringInfo body = makeStringInfo();

	Assert(ddl_lock_is_taken());

	/*
	 * The new term is numbered by the epoch.  An earlier attempt may have been undone after its
	 * term was fenced, so skip the numbers that are known to have ended.
	 */
	do
		epoch_raise(nodes);
	while (cluster_get()->epoch <= standing_get().ended_terms[node]);
	commit_declare_return(node);

	/*
	 * A note that a peer's worker gave us after we have read the notes would never reach the
	 * returning node.  The lock makes it wait until this has committed, and it is then refused for
	 * its old epoch.  The peer tries again, with the returning node among those to be told.
	 */
	commit_notes_lock(ShareLock);
	catalog_write_with(nodes,
					   "UPDATE colocate.member SET (term, since) = ($2::int8, now()) "
					   "WHERE id = $1::int4",
					   int_argument(node), int_argument(cluster_get()->epoch));

	pq_sendint64(body, cluster_get()->epoch);
	pq_sendint64(body, cluster_get()->barrier);
	pq_sendbyte(body, before->written_off >= before->term);
	string_write(body, unfinished_with_sole_copy(nodes, node));
	string_write(body, catalog_rows("commit_note"));
	string_write(body, catalog_rows("member"));
	string_write(body, catalog_rows("replica"));
	string_write(body, catalog_rows("target"));
	fan_out(NODE_SET(node), REQUEST_REJOIN, EFFECT_WRITES, body, NULL);
	catch_up(node);
	sequences_level(nodes | NODE_SET(node));
	ereport(LOG, errmsg("node \"%s\" comes back at epoch " INT64_FORMAT,
						cluster_get()->members[node].name, cluster_get()->epoch));
}

/* Those of the nodes that have gone back with rows that no other can give them. */
static NodeSet
with_lost_rows(NodeSet gone_back)
{
	NodeSet nodes = 0;
	ListCell *cell;

	foreach_node_id (node, gone_back)
		foreach (cell, zones_all())
			if (has_last_copy(lfirst(cell), node))
				nodes |= NODE_SET(node);
	return nodes;
}

bool
rejoin_step(NodeSet loss_accepted)
{
	const Cluster *cluster = cluster_get();
	NodeSet others = cluster->nodes & ~NODE_SET(cluster->self);
	Gossip round = gossip(cluster->fenced, 0);
	NodeSet ready = round.ready & (loss_accepted | ~catch_up_deferred());
	int node = node_set_next(ready & ~with_lost_rows(round.gone_back & ~loss_accepted), -1);

	if (node < 0 || failover_is_due() || nodes_reachable(cluster->nodes) != cluster->nodes ||
		!placement_begin() || cluster_get()->epoch != cluster->epoch ||
		cluster_get()->fenced != cluster->fenced || failover_is_due())
		return false;

	/*
	 * Ask again, for two answers count only now.  Whether a peer has an older branch to ask about
	 * depends on its epoch, and under the lock all have ours.  And a node finds out that it has
	 * gone back when it opens a link to a peer that remembers more, which a node that is ready has
	 * by now done with each.
	 */
	round = gossip(others | NODE_SET(node), 0);
	if ((others & ~round.answered) != 0 || round.in_doubt != 0 || has_unexamined_branch() ||
		!node_set_has(round.ready & ~with_lost_rows(round.gone_back & ~loss_accepted), node))
		return false;
	take_back(node);
	return true;
}

/*
 * This happens when the last unfenced node has gone back.  The others are then taken back
 * as usual, and so give up whatever they know that this one does not.
 */
void
rejoin_alone(void)
{
	const Cluster *cluster = cluster_get();
	NodeSet self = NODE_SET(cluster->self);
	NodeSet going_on = gossip(cluster->roster, 0).in_term | uncondemned_nodes();
	int64 term = Max(cluster->epoch, standing_get().ended_terms[cluster->self]) + 1;

	if (going_on != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("node \"%s\" cannot accept its own loss while node \"%s\" is not fenced",
					   cluster->members[cluster->self].name,
					   cluster->members[node_set_next(going_on, -1)].name),
				errhint("Run this on another node, which is not fenced."));
	if (!ddl_lock_try_here())
		report_catalog_in_doubt();
	ForceSyncCommit();
	catalog_write_with(self,
					   "WITH m AS (UPDATE colocate.member SET (term, since) = ($1::int8, now()) "
					   "WHERE id = $2::int4) "
					   "UPDATE colocate.cluster SET (epoch, barrier) = ($1::int8, $1::int8)",
					   int_argument(term), int_argument(cluster->self));
}

void
rejoin_init(void)
{
	request_register_special(REQUEST_REJOIN, serve_rejoin, HANDLER_ANY_USER | HANDLER_ANY_EPOCH);
}
