/*
 * late_cut.c
 *	  A cut for a snapshot that has been used without one.
 *
 * Any function can run a query under its caller's snapshot, and most never do.  So a statement that
 * shows no sign of it reads ordinary tables without a cut, or has one on just the nodes of its
 * Exchange.  If such a query comes after all, a cut of all nodes is taken then.  Should nothing
 * have been committed in between where the statement has read, all of its reads are as of that
 * cut.  Otherwise it fails.
 *
 * The server remembers the kind of statement either way, and from then on takes its cut first.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "base/catalog/catalog.h"
#include "network/link/link.h"
#include "transaction/snapshot/internal.h"

StaticAssertDecl(MARK_KIND / LOWEST_BIT(MARK_KIND) == STATEMENT_KINDS - 1, "a kind fills its mark");

/* Other statements share a kind by chance, so no more than this many are remembered. */
#define MAX_KINDS_KEPT (STATEMENT_KINDS / 32)

/* Whether a retry of the transaction may have made it anew, with another OID. */
static bool
is_transient(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);
	bool transient;

	/* An SQL function may drop a table for which it has planned a later statement. */
	if (!RelationIsValid(relation))
		return true;
	transient =
		RelationUsesLocalBuffers(relation) || relation->rd_createSubid != InvalidSubTransactionId;
	RelationClose(relation);
	return transient;
}

/* Statements are of a kind if they name the same functions and lasting tables.  Never zero. */
static uint32
kind_of(const PlannedStmt *plan)
{
	uint32 hash = hash_combine(MyDatabaseId, plan->commandType);
	ListCell *cell;

	/* These are locked, unlike the OID constants among plan->relationOids. */
	foreach (cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && !is_transient(entry->relid))
			hash = hash_combine(hash, entry->relid);
	}
	foreach (cell, plan->invalItems)
		hash = hash_combine(hash, lfirst_node(PlanInvalItem, cell)->hashValue);
	return 1 + murmurhash32(hash) % (STATEMENT_KINDS - 1);
}

static void
remember(uint32 kind)
{
	int count = 0;

	if (shared->cuts_first[kind])
		return;
	for (int i = 0; i < STATEMENT_KINDS; i++)
		count += shared->cuts_first[i];
	if (count >= MAX_KINDS_KEPT)
		memset(shared->cuts_first, 0, sizeof(shared->cuts_first));
	shared->cuts_first[kind] = true;
}

/*
 * A library's copy of a statement's snapshot has its marks, but not its cut.  Nothing has been read
 * by it, so it starts afresh.  CopySnapshot() clears a field that only PostgreSQL's static
 * snapshots need, which tells the two apart.  EXPLAIN makes such a copy for each statement of a
 * rule, perhaps after an argument has used the original, and those must keep its number.  Only its
 * query has registered one of those, while the original's cut has too.
 */
void
late_cut_foresee(Snapshot snapshot, const PlannedStmt *plan)
{
	uint32 kind;

	if (snapshot->snapXactCompletionCount != 0)
		return;
	snapshot->snapXactCompletionCount = 1;
	if ((snapshot_marks(snapshot) & MARK_KIND) ||
		((snapshot_marks(snapshot) & MARK_NUMBER) && (snapshot_marks(snapshot) & MARK_SETTLED) &&
		 snapshot->regd_count == 1))
		snapshot_marks(snapshot) &=
			MARK_INCOMPLETE | ((snapshot_marks(snapshot) & MARK_RULES) ? 0 : MARK_NUMBER);
	kind = kind_of(plan);
	snapshot_marks(snapshot) |= kind * LOWEST_BIT(MARK_KIND);
	if (shared->cuts_first[kind])
		snapshot_marks(snapshot) |= MARK_SHARED;
}

/*
 * Whether such rows may have been written here since the snapshot was taken, or without one since
 * the time.  Had the timeline forgotten a later commit, nearly all that it has would be later too.
 */
static bool
written_since(Snapshot snapshot, CommitTime time, RowKinds rows)
{
	StringInfoData commits;
	int later = 0;
	bool written = false;

	initStringInfo(&commits);
	(void) timeline_read(0, &commits);
	for (const TimedCommit *commit = (TimedCommit *) commits.data;
		 commit < (TimedCommit *) (commits.data + commits.len); commit++)
		if (snapshot != NULL ? !snapshot_shows(snapshot, commit->xid) : commit->time > time)
		{
			later++;
			written |= (commit->wrote & rows) != 0;
		}
	pfree(commits.data);
	return written || later > RECENT_COMMITS / 2;
}

static void
handle_check(StringInfo body, StringInfo reply)
{
	pq_sendbyte(reply, written_since(NULL, pq_getmsgint64(body), ROWS_OF_LEAVES));
}

/* The offer's request has raised each node's clock to its time before the snapshot was taken. */
static bool
offers_are_outdated(Snapshot snapshot)
{
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	CommitTime time;
	NodeSet nodes = cut_offers(snapshot, &time);
	bool outdated = false;

	pq_sendint64(body, time);
	fan_out(nodes, REQUEST_CUT_CHECK, EFFECT_READS, body, replies);
	foreach_node_id (node, nodes)
		outdated |= pq_getmsgbyte(replies[node]) != 0;
	return outdated;
}

/* All that the cut shows is final, and so is in the timelines by the time that they are asked. */
void
late_cut_take(Snapshot snapshot)
{
	if (!(snapshot_marks(snapshot) & (MARK_UNCUT | MARK_PARTIAL)))
		return;
	remember((snapshot_marks(snapshot) & MARK_KIND) / LOWEST_BIT(MARK_KIND));
	cut_ensure(cut_for(snapshot, false));
	if (((snapshot_marks(snapshot) & MARK_UNCUT) && written_since(snapshot, 0, ROWS_ORDINARY)) ||
		offers_are_outdated(snapshot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not extend the statement's snapshot to all nodes"),
				errdetail("A function has run a query under it, and rows have changed since it was "
						  "taken."),
				errhint("Run the transaction again. From now on, node \"%s\" gives this statement "
						"a snapshot of all nodes.",
						cluster_get()->members[cluster_get()->self].name));
	snapshot_marks(snapshot) &= ~(MARK_UNCUT | MARK_PARTIAL);
}

void
late_cut_init(void)
{
	request_register_special(REQUEST_CUT_CHECK, handle_check,
							 HANDLER_ANY_USER | HANDLER_ANY_EPOCH | HANDLER_NO_ROWS);
}
