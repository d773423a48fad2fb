/*
 * references.c
 *	  Foreign keys between distributed tables, and the waits that removing a referenced row needs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/util/compat.h"
#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/commit/commit.h"
#include "transaction/snapshot/snapshot.h"

bool
foreign_key_get(Oid constraint, ForeignKey *key)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	key->child = dist_table(form->conrelid);
	key->parent = dist_table(form->confrelid);
	key->match_full = form->confmatchtype != FKCONSTR_MATCH_SIMPLE;
	key->validated = form->convalidated;
	key->deferrable = form->condeferrable;

	/* The key to a partitioned table has such a part for each partition. */
	if (OidIsValid(form->conparentid) && get_rel_relispartition(form->confrelid))
		key->parent = NULL;
	DeconstructFkConstraintRow(tuple, &key->ncolumns, key->child_columns, key->parent_columns,
							   key->operators, NULL, NULL, &key->ncleared, key->cleared);
	ReleaseSysCache(tuple);

	if (key->ncleared == 0)
	{
		key->ncleared = key->ncolumns;
		memcpy(key->cleared, key->child_columns, sizeof(key->cleared));
	}
	return key->child != NULL && key->parent != NULL;
}

int
foreign_key_place(const ForeignKey *key, AttrNumber parent_column)
{
	for (int i = 0; i < key->ncolumns; i++)
		if (key->parent_columns[i] == parent_column)
			return i;
	return -1;
}

static bool
equates(const ForeignKey *key, const Key *child, const Key *parent)
{
	if (child->directory != parent->directory || child->ncolumns != parent->ncolumns)
		return false;
	for (int i = 0; i < child->ncolumns; i++)
	{
		const KeyColumn *left = &child->columns[i];
		const KeyColumn *right = &parent->columns[i];
		int place = foreign_key_place(key, right->attnum);

		if (place < 0 || key->child_columns[place] != left->attnum ||
			left->hash_family != right->hash_family || left->collation != right->collation)
			return false;
	}
	return true;
}

bool
foreign_key_is_colocated(const ForeignKey *key)
{
	if (key->child->zone->id != key->parent->zone->id)
		return false;
	for (int i = 0; i < key->parent->nkeys; i++)
		if (equates(key, &key->child->keys[0], &key->parent->keys[i]))
			return true;
	return key->child->zone->npartitions == 1;
}

static bool
has_trigger_of_side(Relation table, int side)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (RI_FKey_trigger_type(table->trigdesc->triggers[i].tgfoid) == side)
			return true;
	return false;
}

bool
has_foreign_key(Relation table)
{
	return has_trigger_of_side(table, RI_TRIGGER_FK);
}

/*
 * Waiting for the writers of children
 *
 * On one server, a child's writer holds its lock on the parent until the child is visible.  So
 * whoever removes the parent, having waited for that lock, finds the child.  Here the lock can go
 * first: the parent's node may commit before the child's, lose the writer's link, or be replaced by
 * a backup.  The remover would then find no child, and the child would commit without a parent.
 *
 * So the writer first makes itself known as committing, and then confirms that it still has its
 * locks (transaction/commit/).  The remover first gets the lock, and then waits for the committing
 * writers of the child table before it searches.  Either the writer's lock was confirmed, and then
 * the remover came later and finds it committing, or the writer fails.
 */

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

/* Whether a transaction holds a writer's lock on one of the tables.  It may be a prepared one. */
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

/*
 * A backup that has taken over has none of the old primary's row locks, so the remover waits for
 * the branches from before the failover that wrote children.  None can be missed, because one that
 * begins after this node has the failover's barrier is refused.
 */
void
referring_writers_await_lockless(Relation parent)
{
	int64 barrier = cluster_get()->barrier;
	List *xids = NIL;
	List *relids = NIL;
	ListCell *cell;

	if (barrier == 0 || !has_trigger_of_side(parent, RI_TRIGGER_PK))
		return;
	foreach (cell, branches_list())
		if (((Branch *) lfirst(cell))->global.epoch < barrier)
			xids = lappend_oid(xids, ((Branch *) lfirst(cell))->xid);
	for (int i = 0; xids != NIL && i < parent->trigdesc->numtriggers; i++)
		if (RI_FKey_trigger_type(parent->trigdesc->triggers[i].tgfoid) == RI_TRIGGER_PK)
			relids = list_concat(relids, shells_of(parent->trigdesc->triggers[i].tgconstrrelid));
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
nodes_that_may_lag(const Zone *zone, bool colocated)
{
	NodeSet nodes = colocated ? 0 : zone->primaries;

	if (!cuts_stay_local && nodes_reachable(nodes) != nodes)
		nodes = cluster_get()->nodes;
	return nodes | (zone->everywhere ? NODE_SET(cluster_get()->self) : 0);
}

static List *
referring_shells(Oid constraint)
{
	HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	return row != NULL ? shells_of(((Form_pg_constraint) GETSTRUCT(row))->conrelid) : NIL;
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
		bool is_plain = foreign_key_get(lfirst_oid(cell), &key);
		ListCell *shell;

		foreach (shell,
				 is_plain ? list_make1_oid(key.child->relid) : referring_shells(lfirst_oid(cell)))
		{
			const DistTable *child = dist_table(lfirst_oid(shell));
			NodeSet searched =
				nodes_that_may_lag(child->zone, is_plain && foreign_key_is_colocated(&key));

			if (searched != 0)
				pq_sendint32(&body, child->id);
			nodes |= searched;
		}
	}

	/* The search fails if it needs a node that cannot be reached. */
	nodes = nodes_reachable(cuts_stay_local ? nodes & self : nodes);
	fan_out(nodes, REQUEST_AWAIT_WRITERS, EFFECT_READS, &body, NULL);
}
