/*
 * referring_writers.c
 *	  Waits for committing transactions whose rows may refer to a row that is being removed.
 *
 * On one server, a child's writer holds its lock on the parent until the child
 * is visible.  Here the parent's node may commit first, lose the lock with the
 * writer's link, or be replaced by a backup, while the child is still on its way to
 * commit.  A search for children would then miss it.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "base/util/compat.h"
#include "network/link/link.h"
#include "storage/write/write.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

static const LockInstanceData *
find_lock(const LockData *locks, const LOCKTAG *tag, LOCKMODE mode, const LockInstanceData *holder)
{
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (memcmp(&lock->locktag, tag, sizeof(LOCKTAG)) == 0 &&
			(lock->holdMask & LOCKBIT_ON(mode)) != 0 &&
			(holder == NULL || same_lock_holder(lock, holder)))
			return lock;
	}
	return NULL;
}

static bool
has_written(const LockData *locks, TransactionId xid, List *relids)
{
	const LockInstanceData *holder;
	ListCell *cell;
	LOCKTAG tag;

	SET_LOCKTAG_TRANSACTION(tag, xid);
	holder = find_lock(locks, &tag, ExclusiveLock, NULL);
	foreach (cell, holder != NULL ? relids : NIL)
	{
		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (find_lock(locks, &tag, RowExclusiveLock, holder) != NULL)
			return true;
	}
	return false;
}

static void
await_writers_of(List *xids, List *relids)
{
	LockData *locks = xids != NIL ? GetLockStatusData() : NULL;
	ListCell *cell;

	foreach (cell, xids)
		if (has_written(locks, lfirst_oid(cell), relids))
			XactLockTableWait(lfirst_oid(cell), NULL, NULL, XLTW_None);
}

static void
serve_await_writers(StringInfo body, StringInfo reply)
{
	List *xids = committing_transactions();
	List *relids = NIL;
	ListCell *cell;

	while (body->cursor < body->len)
		relids = lappend_oid(relids, dist_table_by_id(pq_getmsgint(body, 4))->relid);
	foreach (cell, branches_list())
		if (!((Branch *) lfirst(cell))->coordinating)
			xids = lappend_oid(xids, ((Branch *) lfirst(cell))->xid);
	await_writers_of(xids, relids);
}

/* A branch that begins after this node has the barrier is refused, so none can be missed. */
void
referring_writers_await_lockless(Relation parent)
{
	int64 barrier = cluster_get()->barrier;
	List *xids = NIL;
	List *relids = NIL;
	ListCell *cell;

	if (barrier == 0 || !is_referenced(parent))
		return;
	foreach (cell, branches_list())
		if (((Branch *) lfirst(cell))->global.epoch < barrier)
			xids = lappend_oid(xids, ((Branch *) lfirst(cell))->xid);
	for (int i = 0; xids != NIL && i < parent->trigdesc->numtriggers; i++)
		if (RI_FKey_trigger_type(parent->trigdesc->triggers[i].tgfoid) == RI_TRIGGER_PK)
			relids = lappend_oid(relids, parent->trigdesc->triggers[i].tgconstrrelid);
	await_writers_of(xids, relids);
}

void
referring_writers_init(void)
{
	request_register(REQUEST_AWAIT_WRITERS, serve_await_writers);
}

/*
 * Where a search for children may read a copy that commits later than the
 * parent's primary.  A table that every node has is read on this one, and
 * any backup stands in for a primary that is down.
 */
static NodeSet
nodes_apart_from_lock(const ForeignKey *key)
{
	const Zone *zone = key->child->zone;
	NodeSet nodes = foreign_key_is_colocated(key) ? 0 : zone->primaries;

	if (!cuts_stay_local && nodes_reachable(nodes) != nodes)
		nodes = cluster_get()->nodes;
	return nodes | (zone->everywhere ? NODE_SET(cluster_get()->self) : 0);
}

void
referring_writers_await(List *constraints)
{
	NodeSet self = NODE_SET(cluster_get()->self);
	NodeSet nodes = 0;
	StringInfoData body;
	ListCell *cell;

	initStringInfo(&body);
	foreach (cell, constraints)
	{
		ForeignKey key;
		NodeSet searched;

		if (!foreign_key_get(lfirst_oid(cell), &key))
			continue;
		searched = nodes_apart_from_lock(&key);
		if (searched != 0)
			pq_sendint32(&body, key.child->id);
		nodes |= searched;
	}

	/* The search fails if it needs a node that cannot be reached. */
	nodes = nodes_reachable(cuts_stay_local ? nodes & self : nodes);
	fan_out(nodes, REQUEST_AWAIT_WRITERS, EFFECT_READS, &body, NULL);
}
