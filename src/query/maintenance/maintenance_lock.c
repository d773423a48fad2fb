/*
 * maintenance_lock.c
 *	  Locks a table on several nodes for VACUUM, ANALYZE or colocate.verify().
 *
 * DDL locks the nodes in an order of its own.  If we held the lock on one node while waiting on
 * another, DDL could hold the second and be waiting for the first.  So we try all nodes without
 * waiting.  If one is busy, we let go of the others, wait for that one alone, and try the rest
 * again.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "network/link/link.h"
#include "query/maintenance/internal.h"

typedef enum LockAction
{
	LOCK_WAIT,
	LOCK_TRY,
	LOCK_RELEASE
} LockAction;

/* Replies whether the lock has been taken. */
static void
serve_lock(StringInfo body, StringInfo reply)
{
	int table_id = pq_getmsgint(body, 4);
	LOCKMODE mode = pq_getmsgbyte(body);
	LockAction action = pq_getmsgbyte(body);
	const DistTable *table = dist_table_find(table_id);
	bool locked = action == LOCK_WAIT;

	if (table == NULL)
		locked = false;
	else if (action == LOCK_RELEASE)
		UnlockRelationOid(table->relid, mode);
	else if (action == LOCK_TRY)
		locked = ConditionalLockRelationOid(table->relid, mode);
	else
		LockRelationOid(table->relid, mode);
	pq_sendbyte(reply, locked);
}

/* Returns the nodes that have taken the lock. */
static NodeSet
send_action(NodeSet nodes, int table_id, LOCKMODE mode, LockAction action)
{
	StringInfo replies[MAX_NODES];
	StringInfoData body;
	NodeSet locked = 0;

	initStringInfo(&body);
	pq_sendint32(&body, table_id);
	pq_sendbyte(&body, mode);
	pq_sendbyte(&body, action);
	fan_out(nodes, REQUEST_MAINTENANCE_LOCK, EFFECT_LOCKS, &body, replies);

	foreach_node_id (node, nodes)
		if (pq_getmsgbyte(replies[node]))
			locked |= NODE_SET(node);
	return locked;
}

static void
report_skipped(const DistTable *table, bits32 options)
{
	const char *name = get_rel_name(table->relid);

	ereport(MyBackendType == B_BG_WORKER ? DEBUG1 : WARNING, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("skipping %s of \"%s\" --- lock not available",
				   (options & VACOPT_VACUUM) ? "vacuum" : "analyze", name));
}

void
maintenance_unlock(int table_id, NodeSet nodes, LOCKMODE mode)
{
	send_action(nodes, table_id, mode, LOCK_RELEASE);
}

bool
maintenance_try_lock(int table_id, NodeSet nodes, LOCKMODE mode)
{
	bool locked = send_action(nodes, table_id, mode, LOCK_TRY) == nodes;

	return locked && dist_table_find(table_id) != NULL;
}

const DistTable *
maintenance_lock(int table_id, NodeSet nodes, LOCKMODE mode, bits32 options)
{
	NodeSet locked = 0;

	for (;;)
	{
		const DistTable *table;
		NodeSet busy;

		locked |= send_action(nodes & ~locked, table_id, mode, LOCK_TRY);

		/* Only after the locks, since a DROP may commit until we have them. */
		table = dist_table_find(table_id);
		busy = nodes & ~locked;
		if (table != NULL && busy == 0)
			return table;

		maintenance_unlock(table_id, locked, mode);
		if (table == NULL)
			return NULL;
		if (options & VACOPT_SKIP_LOCKED)
		{
			report_skipped(table, options);
			return NULL;
		}

		/* A node that lacks the table has seen a DROP commit, which soon shows here too. */
		locked = send_action(NODE_SET(node_set_next(busy, -1)), table_id, mode, LOCK_WAIT);
		if (locked == 0)
			return NULL;
	}
}

void
maintenance_lock_init(void)
{
	request_register(REQUEST_MAINTENANCE_LOCK, serve_lock);
}
