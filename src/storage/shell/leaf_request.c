/*
 * leaf_request.c
 *	  Locks and upkeep of a table's leaves on several nodes, in the user's transaction.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "commands/cluster.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/subtransaction.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/bufmgr.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/internal.h"

typedef enum LeafAction
{
	LEAVES_LOCK,
	LEAVES_RECONCILE,
	LEAVES_DROP,
	LEAVES_TRUNCATE,
	LEAVES_REINDEX,
	LEAVES_CLUSTER,
	LEAVES_FIND_BLOCKS
} LeafAction;

void
upkeep_request(NodeSet nodes, RequestKind kind, StringInfo body)
{
	/* A buffered row would arrive after the request, and an open leaf cannot be changed. */
	writes_finish();
	fan_out(nodes, kind, EFFECT_WRITES, body, NULL);
	CommandCounterIncrement();
}

static StringInfo
begin_request(const DistTable *table, LeafAction action, LOCKMODE lock)
{
	StringInfo body = makeStringInfo();

	pq_sendint32(body, table->id);
	pq_sendbyte(body, action);
	pq_sendbyte(body, lock);
	return body;
}

static void
send_everywhere(StringInfo body)
{
	upkeep_request(cluster_get()->nodes, REQUEST_LEAVES, body);
}

void
table_lock_on(NodeSet nodes, const DistTable *table, LOCKMODE lock)
{
	upkeep_request(nodes, REQUEST_LEAVES, begin_request(table, LEAVES_LOCK, lock));
}

void
table_lock_everywhere(const DistTable *table, LOCKMODE lock)
{
	table_lock_on(cluster_get()->nodes, table, lock);
}

/* Only the coordinator evaluates the default of ADD COLUMN. */
static void
write_missing_values(StringInfo out, Oid relid, AttrNumber first)
{
	Relation shell = table_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(shell);

	for (AttrNumber attnum = first; attnum <= desc->natts; attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, attnum - 1);
		bool isnull;
		Datum value;

		if (column->attisdropped)
			continue;
		value = getmissingattr(desc, attnum, &isnull);
		pq_sendint16(out, attnum);
		value_write(out, column->atttypid, value, isnull);
	}
	table_close(shell, NoLock);
}

static void
read_missing_values(StringInfo in, Oid relid)
{
	while (in->cursor < in->len)
	{
		AttrNumber attnum = pq_getmsgint(in, 2);
		bool isnull;
		Datum value = value_read(in, get_atttype(relid, attnum), &isnull);

		set_missing_value(relid, attnum, value, isnull);
	}
}

void
leaves_reconcile_on(NodeSet nodes, const DistTable *table, AttrNumber first_new_column)
{
	StringInfo body = begin_request(table, LEAVES_RECONCILE, AccessShareLock);

	if (table->is_partitioned)
		return;
	if (first_new_column != InvalidAttrNumber)
		write_missing_values(body, table->relid, first_new_column);
	upkeep_request(nodes, REQUEST_LEAVES, body);
}

void
leaves_drop_everywhere(const DistTable *table)
{
	send_everywhere(begin_request(table, LEAVES_DROP, AccessExclusiveLock));
}

void
leaves_truncate_everywhere(const DistTable *table)
{
	send_everywhere(begin_request(table, LEAVES_TRUNCATE, AccessExclusiveLock));
}

bool
leaves_are_blank_everywhere(const DistTable *table)
{
	NodeSet nodes = cluster_get()->nodes;
	StringInfo replies[MAX_NODES];
	bool blank = true;

	writes_finish();
	fan_out(nodes, REQUEST_LEAVES, EFFECT_LOCKS,
			begin_request(table, LEAVES_FIND_BLOCKS, AccessShareLock), replies);
	foreach_node_id (node, nodes)
		blank &= replies[node]->cursor == replies[node]->len;
	return blank;
}

void
leaves_reindex_everywhere(const DistTable *table, Oid index)
{
	StringInfo body = begin_request(table, LEAVES_REINDEX, ShareLock);

	string_write(body, get_rel_name(index));
	send_everywhere(body);
}

void
leaves_cluster_everywhere(const DistTable *table, Oid index)
{
	StringInfo body = begin_request(table, LEAVES_CLUSTER, AccessExclusiveLock);

	string_write(body, get_rel_name(index));
	send_everywhere(body);
}

static Oid
read_index(StringInfo in, const DistTable *table)
{
	const char *name = string_read(in);
	Oid index = get_relname_relid(name, get_rel_namespace(table->relid));

	if (!OidIsValid(index))
		elog(ERROR, "table \"%s\" has no index \"%s\"", get_rel_name(table->relid), name);
	return index;
}

/*
 * TRUNCATE also makes good an index whose concurrent build failed, and shrinks one that has kept
 * its size while VACUUM emptied the heap.
 */
static bool
needs_truncation(Relation leaf)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(leaf))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool is_fresh = index->rd_index->indisvalid && RelationGetNumberOfBlocks(index) <= 1;

		index_close(index, AccessShareLock);
		if (!is_fresh)
			return true;
	}
	return RelationGetNumberOfBlocks(leaf) > 0;
}

static void
truncate_leaves(const DistTable *table)
{
	List *leaves = leaf_clones(table->relid);
	List *rels = NIL;
	ListCell *cell;

	foreach (cell, leaves)
	{
		Relation leaf = table_open(lfirst_oid(cell), AccessExclusiveLock);

		CheckTableNotInUse(leaf, "TRUNCATE");
		if (needs_truncation(leaf))
		{
			empty_indexes_prepare(leaf);
			rels = lappend(rels, leaf);
		}
		else
		{
			table_close(leaf, NoLock);
			leaves = foreach_delete_current(leaves, cell);
		}
	}
	if (leaves != NIL)
		truncate_relations(rels, leaves, XLogLogicalInfoActive() ? leaves : NIL);
	foreach (cell, rels)
		table_close(lfirst(cell), NoLock);
}

static bool
leaves_have_blocks(const DistTable *table)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, leaf_clones(table->relid))
	{
		Relation leaf = table_open(lfirst_oid(cell), AccessShareLock);

		found = RelationGetNumberOfBlocks(leaf) > 0;
		table_close(leaf, AccessShareLock);
		if (found)
			break;
	}
	return found;
}

static void
reindex_leaves(const DistTable *table, Oid index)
{
	ReindexParams params = {0};
	ListCell *cell;

	/* This also makes good an index whose concurrent build failed. */
	foreach (cell, lcons_oid(index, leaf_clones(index)))
	{
		rebuild_index(lfirst_oid(cell), &params);
		CommandCounterIncrement();
	}
	leaves_reconcile(table);
}

static void
cluster_leaves(const DistTable *table, Oid index)
{
	Relation shell = table_open(table->relid, NoLock);
	ClusterParams params = {0};
	ListCell *cell;

	mark_index_clustered(shell, index, true);
	table_close(shell, NoLock);
	foreach (cell, leaf_clones(index))
	{
		cluster_table(IndexGetRelation(lfirst_oid(cell), false), lfirst_oid(cell), &params);
		CommandCounterIncrement();
	}
}

static void
serve_leaves(StringInfo body, StringInfo reply)
{
	int id = pq_getmsgint(body, 4);
	LeafAction action = pq_getmsgbyte(body);
	const DistTable *table;

	/* The table is looked up again, since other DDL may commit while we wait for the lock. */
	LockRelationOid(dist_table_by_id(id)->relid, pq_getmsgbyte(body));
	table = dist_table_by_id(id);

	/* An index's expressions may need one. */
	PushActiveSnapshot(GetTransactionSnapshot());
	switch (table->is_partitioned ? LEAVES_LOCK : action)
	{
		case LEAVES_LOCK:
			break;
		case LEAVES_RECONCILE:
			read_missing_values(body, table->relid);
			leaves_reconcile(table);
			break;
		case LEAVES_DROP:
			leaves_drop(table->relid);
			break;
		case LEAVES_TRUNCATE:
			truncate_leaves(table);
			break;
		case LEAVES_REINDEX:
			reindex_leaves(table, read_index(body, table));
			break;
		case LEAVES_CLUSTER:
			cluster_leaves(table, read_index(body, table));
			break;
		case LEAVES_FIND_BLOCKS:
			if (leaves_have_blocks(table))
				pq_sendbyte(reply, true);
			break;
	}
	PopActiveSnapshot();
	CommandCounterIncrement();
}

void
leaf_request_init(void)
{
	request_register(REQUEST_LEAVES, serve_leaves);
}

/* Taking locks on several nodes, all of them soon or none */

typedef struct Attempt
{
	bool (*take_locks)(void *);
	void *arg;
	int patience_ms;
	bool succeeded;
} Attempt;

static bool
run_patiently(void *arg)
{
	Attempt *attempt = arg;
	int level = NewGUCNestLevel();

	if (attempt->patience_ms != NO_HURRY)
		(void) set_config_option("lock_timeout", psprintf("%d", attempt->patience_ms), PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	attempt->succeeded = attempt->take_locks(attempt->arg);
	AtEOXact_GUC(true, level);
	return attempt->succeeded;
}

bool
lock_attempt(bool (*take_locks)(void *), void *arg, int patience_ms)
{
	Attempt attempt = {take_locks, arg, patience_ms};
	ErrorData *error;

	/*
	 * A trigger may run DDL in the middle of a statement that writes.  Rows of that statement that
	 * were sent from the subtransaction would be rolled back with it.
	 */
	writes_finish();
	error = subtransaction_run(run_patiently, &attempt);

	/* A deadlock shows before the timeout only if deadlock_timeout is short. */
	if (error != NULL &&
		(patience_ms == NO_HURRY || (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
									 error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)))
		ReThrowError(error);
	return attempt.succeeded && error == NULL;
}
