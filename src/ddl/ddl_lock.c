/*
 * ddl_lock.c
 *	  The one lock under which the cluster's shared objects change.
 *
 * The first node's lock decides whose turn it is.  The other nodes' locks are
 * taken too, because a commit does not reach all nodes at the same moment:
 * whoever holds them all sees every earlier change everywhere.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/inval.h"

#include "catalog/catalog_cache.h"
#include "catalog/catalog_tables.h"
#include "ddl/ddl_lock.h"
#include "remote/fan_out.h"

/* Tells this lock from PostgreSQL's own on the extension. */
#define DDL_LOCK_SUBID 1

static NodeSet locked_nodes;

static void
serve_ddl_lock(StringInfo body, StringInfo reply)
{
	LockDatabaseObject(ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false),
					   DDL_LOCK_SUBID, ExclusiveLock);
}

static void
transaction_ended(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		locked_nodes = 0;
}

/* The lock may have gone with the savepoint.  If not, taking it again does no harm. */
static void
subtransaction_ended(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		locked_nodes = 0;
}

void
ddl_lock_init(void)
{
	request_register(REQUEST_DDL_LOCK, serve_ddl_lock);
	RegisterXactCallback(transaction_ended, NULL);
	RegisterSubXactCallback(subtransaction_ended, NULL);
}

NodeSet
other_nodes(void)
{
	const Cluster *cluster = cluster_get();

	return cluster->nodes & ~NODE_SET(cluster->self);
}

static NodeSet
nodes_down(void)
{
	NodeSet others = other_nodes();

	return others == 0 ? 0 : others & ~nodes_reachable(others);
}

void
require_all_nodes(const char *purpose)
{
	NodeSet down = nodes_down();

	if (down != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" is down", cluster_get()->members[node_set_next(down, -1)].name),
				errdetail_unreachable(down),
				errhint("%s needs every node. Start it and try again.", purpose));
}

static void
lock_nodes(NodeSet nodes)
{
	fan_out(nodes & ~locked_nodes, REQUEST_DDL_LOCK, EFFECT_LOCKS, NULL, NULL);
	locked_nodes |= nodes;
	AcceptInvalidationMessages();
}

/* A link backend works under its coordinator's lock. */
static bool
ddl_lock_held(void)
{
	return serving_link() || (cluster_get()->nodes & ~locked_nodes) == 0;
}

void
ddl_lock_acquire(void)
{
	if (ddl_lock_held())
		return;
	require_all_nodes("A change to objects that the nodes share");
	lock_nodes(NODE_SET(pg_rightmost_one_pos64(cluster_get()->nodes)));

	/* This node next, to learn of members that joined meanwhile. */
	lock_nodes(NODE_SET(cluster_get()->self));
	lock_nodes(cluster_get()->nodes);
}

void
ddl_lock_acquire_if_possible(void)
{
	if (!ddl_lock_held() && nodes_down() == 0)
		ddl_lock_acquire();
}
