/*
 * vacuum_leaves.c
 *	  VACUUM of every node's leaves.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/cluster.h"
#include "commands/vacuum.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "query/maintenance/internal.h"
#include "storage/leaf/leaf.h"

/* Who to become again, while VACUUM runs with more rights than the session has. */
static Oid session_user_id = InvalidOid;

/*
 * AbortTransaction() restores the user that its transaction began with.  VACUUM begins many, all as
 * the superuser, so after an error the session would stay one.  xact.c calls this from the abort
 * callback, which runs after that restoring.
 */
void
vacuum_restore_user(void)
{
	if (OidIsValid(session_user_id))
		SetUserIdAndSecContext(session_user_id, 0);
	session_user_id = InvalidOid;
}

/* The user's rights are on the shell, and leaves have no grants of their own. */
static void
vacuum_as_superuser(VacuumStmt *stmt)
{
	Oid user = GetUserId();

	session_user_id = user;
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, 0);
	PG_TRY();
	{
		ExecVacuum(make_parsestate(NULL), stmt, true);

		/* The transaction that the caller goes on in must begin as the user. */
		CommitTransactionCommand();
	}
	PG_FINALLY();
	{
		SetUserIdAndSecContext(user, 0);
		if (!IsTransactionOrTransactionBlock())
			session_user_id = InvalidOid;
	}
	PG_END_TRY();
	StartTransactionCommand();
}

static void
serve_vacuum(StringInfo body, StringInfo reply)
{
	MemoryContext context = CurrentMemoryContext;
	VacuumStmt *stmt = makeNode(VacuumStmt);

	stmt->is_vacuumcmd = true;
	stmt->options = stringToNode(string_read(body));
	while (body->cursor < body->len)
	{
		const DistTable *table = dist_table_find(pq_getmsgint(body, 4));
		ListCell *cell;

		if (table == NULL)
			continue;

		/* The shell keeps its statistics, and only has its relfrozenxid advanced. */
		foreach (cell, lcons_oid(table->relid, leaf_clones(table->relid)))
			stmt->rels = lappend(stmt->rels, makeVacuumRelation(NULL, lfirst_oid(cell), NIL));
	}

	if (stmt->rels != NIL)
		vacuum_as_superuser(stmt);
	MemoryContextSwitchTo(context);
}

static List *
without_analyze(List *options)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "analyze") != 0)
			kept = lappend(kept, lfirst(cell));
	return kept;
}

void
vacuum_leaves(List *table_ids, List *options)
{
	const Cluster *cluster = cluster_get();
	NodeSet nodes = nodes_reachable(cluster->nodes);
	Request *requests[MAX_NODES];
	StringInfoData body;
	ListCell *cell;

	foreach_node_id (node, cluster->nodes & ~nodes)
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("skipping vacuum on node \"%s\" --- it cannot be reached",
					   cluster->members[node].name));

	initStringInfo(&body);
	string_write(&body, nodeToString(without_analyze(options)));
	foreach (cell, table_ids)
		pq_sendint32(&body, lfirst_int(cell));

	/* Before init_cluster() there is only this node, and no way to connect to it. */
	if (cluster->link_role == NULL)
	{
		serve_vacuum(&body, NULL);
		return;
	}

	foreach_node_id (node, nodes)
		requests[node] = request_send_autonomous(node, REQUEST_VACUUM, &body);

	/*
	 * The other backend on this node counts our xmin when it decides which rows are dead.  A
	 * catalog snapshot would keep that set for as long as we wait.
	 */
	InvalidateCatalogSnapshot();
	foreach_node_id (node, nodes)
		request_wait(requests[node]);
}

static void
serve_rewrite(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	ClusterParams params = {.options = pq_getmsgbyte(body) ? CLUOPT_VERBOSE : 0};
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
		cluster_table(lfirst_oid(cell), InvalidOid, &params);
}

/*
 * Rows get new TIDs, and a statement on any node may hold the old ones.  So the
 * shell is locked on all nodes, and the rewrite commits on all together.
 */
void
rewrite_leaves(int table_id, bits32 options)
{
	NodeSet nodes = cluster_get()->nodes;
	StringInfoData body;

	PushActiveSnapshot(GetTransactionSnapshot());
	if (maintenance_lock(table_id, nodes, AccessExclusiveLock, options) != NULL)
	{
		initStringInfo(&body);
		pq_sendint32(&body, table_id);
		pq_sendbyte(&body, (options & VACOPT_VERBOSE) != 0);
		fan_out(nodes, REQUEST_REWRITE_LEAVES, EFFECT_WRITES, &body, NULL);
		requests_catch_up();
	}
	PopActiveSnapshot();
}

void
vacuum_leaves_init(void)
{
	request_register(REQUEST_VACUUM, serve_vacuum);
	request_register(REQUEST_REWRITE_LEAVES, serve_rewrite);
}
