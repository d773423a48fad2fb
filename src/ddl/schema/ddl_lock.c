/*
 * ddl_lock.c
 *	  The one lock under which the cluster's shared objects change.
 *
 * The first node's lock decides whose turn it is.  But a commit does not reach all
 * nodes at the same moment, so the next holder could get that lock and then work on
 * a node where the previous holder's change is only prepared.  It therefore takes the
 * other nodes' locks too.  PREPARE TRANSACTION keeps a lock until the commit, and
 * AcceptInvalidationMessages() then shows the change.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/inval.h"

#include "base/catalog/catalog.h"
#include "ddl/schema/internal.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

/* Tells this lock from PostgreSQL's own on the extension. */
#define DDL_LOCK_SUBID 1

#define DDL_PURPOSE "A change to objects that the nodes share"

typedef enum LockAction
{
	DDL_LOCK_WAIT,
	DDL_LOCK_TRY,
	DDL_LOCK_ASK_FOR_WAITERS,
	DDL_LOCK_RELEASE
} LockAction;

static NodeSet locked_nodes;
static bool was_locked_here;

/* It was taken for DDL, which a node that is fenced meanwhile would miss. */
static bool needs_all_members;

/* What such DDL leaves on the nodes that it changes; see schema_stamp.c. */
static int64 stamp;

static LOCKTAG
lock_tag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ExtensionRelationId,
					   get_extension_oid(EXTENSION_NAME, false), DDL_LOCK_SUBID);
	return tag;
}

bool
is_ddl_lock(const LOCKTAG *tag)
{
	LOCKTAG own = lock_tag();

	return memcmp(tag, &own, sizeof(LOCKTAG)) == 0;
}

static bool
lock_here(bool wait)
{
	LOCKTAG tag = lock_tag();
	bool locked = LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;

	AcceptInvalidationMessages();
	was_locked_here |= locked;
	return locked;
}

bool
ddl_lock_was_held_here(void)
{
	return was_locked_here;
}

bool
ddl_lock_try_here(void)
{
	return lock_here(false);
}

static void
serve_ddl_lock(StringInfo body, StringInfo reply)
{
	LockAction action = pq_getmsgbyte(body);
	int64 their_stamp = pq_getmsgint64(body);
	LOCKTAG tag = lock_tag();

	if (action == DDL_LOCK_ASK_FOR_WAITERS)
		pq_sendbyte(reply, LockHasWaiters(&tag, ExclusiveLock, false));
	else if (action == DDL_LOCK_RELEASE)
	{
		pq_sendbyte(reply, LockRelease(&tag, ExclusiveLock, false));
		was_locked_here = false;
	}
	else
		pq_sendbyte(reply, lock_here(action == DDL_LOCK_WAIT));
	if (their_stamp != 0 && serving_link())
		schema_stamp_at_commit(their_stamp);
}

static void
refuse_if_fenced(const char *purpose)
{
	const Cluster *cluster = cluster_get();

	if (cluster->fenced != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" is fenced",
					   cluster->members[node_set_next(cluster->fenced, -1)].name),
				errhint("%s needs every node. Start it, or drop it with colocate.remove_node().",
						purpose));
}

void
ddl_lock_check_members(void)
{
	if (needs_all_members && catalog_ready())
		refuse_if_fenced(DDL_PURPOSE);
}

void
ddl_lock_reset(void)
{
	locked_nodes = 0;
	was_locked_here = needs_all_members = false;
	stamp = 0;
}

/* The lock may have gone with the savepoint.  If not, taking it again does no harm. */
void
ddl_lock_abort_level(void)
{
	locked_nodes = 0;
}

void
ddl_lock_init(void)
{
	request_register(REQUEST_DDL_LOCK, serve_ddl_lock);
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

static void
refuse_if_down(const char *purpose)
{
	NodeSet down = nodes_down();

	if (down != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" is down", cluster_get()->members[node_set_next(down, -1)].name),
				errdetail_unreachable(down),
				errhint("%s needs every node. Start it and try again.", purpose));
}

void
require_all_nodes(const char *purpose)
{
	standing_check_identity();
	refuse_if_fenced(purpose);
	refuse_if_down(purpose);
}

static NodeSet
first_node(void)
{
	return NODE_SET(pg_rightmost_one_pos64(cluster_get()->nodes));
}

/* Returns whether all say yes. */
static bool
ask(NodeSet nodes, LockAction action)
{
	StringInfo body = makeStringInfo();
	StringInfo replies[MAX_NODES];
	bool yes = true;

	pq_sendbyte(body, action);
	pq_sendint64(body, stamp);
	fan_out(nodes, REQUEST_DDL_LOCK, EFFECT_LOCKS, body, replies);
	foreach_node_id (node, nodes)
		yes &= pq_getmsgbyte(replies[node]) != 0;
	return yes;
}

static bool
lock_nodes(NodeSet nodes, LockAction action)
{
	if (!ask(nodes & ~locked_nodes, action))
		return false;
	locked_nodes |= nodes;
	AcceptInvalidationMessages();
	return true;
}

static bool
lock_all_nodes(bool wait)
{
	/* This node comes second, to learn of members that joined meanwhile. */
	return lock_nodes(first_node(), wait ? DDL_LOCK_WAIT : DDL_LOCK_TRY) &&
		   lock_nodes(NODE_SET(cluster_get()->self), DDL_LOCK_WAIT) &&
		   lock_nodes(cluster_get()->nodes, DDL_LOCK_WAIT);
}

/* A link backend works under its coordinator's lock. */
static bool
ddl_lock_held(void)
{
	return serving_link() ||
		   (stamp != 0 && needs_all_members && (cluster_get()->roster & ~locked_nodes) == 0);
}

static void
lock_for_ddl(void)
{
	require_all_nodes(DDL_PURPOSE);
	if (stamp == 0)
	{
		/* Nodes that are locked for another purpose have yet to learn of it. */
		stamp = random_id();
		locked_nodes = 0;
	}
	(void) lock_all_nodes(true);
	refuse_if_fenced(DDL_PURPOSE);
	needs_all_members = true;
}

void
ddl_lock_acquire(void)
{
	if (!ddl_lock_held())
		lock_for_ddl();
	if (!serving_link())
		schema_stamp_at_commit(stamp);
}

void
ddl_lock_acquire_if_possible(void)
{
	if (!ddl_lock_held() && cluster_get()->fenced == 0 && nodes_down() == 0)
		lock_for_ddl();
}

void
ddl_lock_borrow(void (*work)(void *), void *arg)
{
	/* A transaction that has had the lock for more than this may have a stamp to store under it. */
	if (serving_link() || stamp != 0 || locked_nodes != 0)
	{
		ddl_lock_acquire();
		work(arg);
		return;
	}

	require_all_nodes(DDL_PURPOSE);
	(void) lock_all_nodes(true);
	refuse_if_fenced(DDL_PURPOSE);
	needs_all_members = true;
	work(arg);
	(void) ask(locked_nodes, DDL_LOCK_RELEASE);
	locked_nodes = 0;
}

bool
ddl_lock_acquire_for_placement(bool wait)
{
	refuse_if_down("Moving replicas");
	return lock_all_nodes(wait);
}

bool
ddl_lock_is_taken(void)
{
	return locked_nodes != 0;
}

bool
ddl_lock_is_awaited(void)
{
	return ask(first_node(), DDL_LOCK_ASK_FOR_WAITERS);
}

/* Zero stands for a prepared transaction, and -1 for nobody. */
static int
holder_here(void)
{
	const LockData *locks = GetLockStatusData();
	LOCKTAG tag = lock_tag();

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (memcmp(&lock->locktag, &tag, sizeof(LOCKTAG)) == 0 && lock->holdMask != 0)
			return lock->pid;
	}
	return -1;
}

bool
ddl_lock_is_prepared(void)
{
	return holder_here() == 0;
}

void
ddl_lock_evict_holder(void)
{
	int pid = holder_here();

	if (pid > 0 && pid != MyProcPid)
		kill(pid, SIGTERM);
}
