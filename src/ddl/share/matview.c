/*
 * matview.c
 *	  Materialized views of which every node has a copy.
 *
 * The query runs once, on the coordinator.  The other nodes get its rows in
 * the same transaction, so the copies are equal whatever the query calls.
 *
 * REFRESH may take long, and changes no definition.  So it holds the view's lock on every node,
 * and the DDL lock only while it takes those.  That is enough to order it with another REFRESH,
 * with DDL on the view, and with a node that joins or returns, whose copy is made under the view's
 * lock. It must not ask for the DDL lock again at its end: the holder may by then be waiting for a
 * table that the query has read.  Nor may it ask for a stronger lock on the view then.  DDL that
 * reads the view's definition could have got a weak one on that node, and be waiting for us on
 * another.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/matview.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"

#define BATCH_BYTES (1024 * 1024)

typedef enum CopyPart
{
	COPY_STAMP,
	COPY_FIRST_ROWS,
	COPY_MORE_ROWS
} CopyPart;

typedef enum ViewLockAction
{
	VIEW_LOCK_TRY,
	VIEW_LOCK_EXCLUDE_READERS,
	VIEW_LOCK_RELEASE,
	VIEW_LOCK_OUTWAIT
} ViewLockAction;

typedef struct ViewLock
{
	const RefreshMatViewStmt *statement;
	Oid relid;		/* InvalidOid unless the name is that of a shared view */
	NodeSet busy;	/* one node at which another has the lock, or none */
	Oid busy_relid; /* as that node knows the view, whose name may change while we wait */
} ViewLock;

/* ExclusiveLock keeps every other writer out, so the latest snapshot shows all rows. */
static TableScanDesc
scan_begin(Relation view)
{
	Assert(CheckRelationLockedByMe(view, ExclusiveLock, true));
	return table_beginscan(view, RegisterSnapshot(GetLatestSnapshot()), 0, NULL);
}

static void
scan_end(TableScanDesc scan)
{
	Snapshot snapshot = scan->rs_snapshot;

	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

static void
delete_rows(Relation view)
{
	TableScanDesc scan = scan_begin(view);
	TupleTableSlot *slot = table_slot_create(view, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		simple_table_tuple_delete(view, &slot->tts_tid, scan->rs_snapshot);
	}
	ExecDropSingleTupleTableSlot(slot);
	scan_end(scan);
}

static void
insert_rows(Relation view, StringInfo rows)
{
	RowCodec *codec = row_codec_create(RelationGetDescr(view));
	TupleTableSlot *slot = table_slot_create(view, NULL);
	ResultRelInfo *result = makeNode(ResultRelInfo);
	EState *estate = CreateExecutorState();

	InitResultRelInfo(result, view, 0, NULL, 0);
	ExecOpenIndices(result, false);

	/* A byte precedes each row, which may itself have none. */
	while (rows->cursor < rows->len && pq_getmsgbyte(rows))
	{
		CHECK_FOR_INTERRUPTS();
		ResetPerTupleExprContext(estate);
		row_read(codec, rows, slot);
		simple_table_tuple_insert(view, slot);
		if (result->ri_NumIndices > 0)
			index_tuples_insert(result, slot, estate, false, NULL, NIL, INDEX_UPDATE_ALL);
	}
	ExecCloseIndices(result);
	ExecDropSingleTupleTableSlot(slot);
	FreeExecutorState(estate);
}

/* Index expressions run as the owner, as they do in REFRESH. */
static void
serve_rows(StringInfo body, StringInfo reply)
{
	Relation view = table_open(object_read(body, RelationRelationId), ExclusiveLock);
	CopyPart part = pq_getmsgbyte(body);
	OwnerRights rights = owner_rights_begin(view);

	if (part == COPY_STAMP)
		refresh_stamp_set(RelationGetRelid(view), pq_getmsgint64(body));
	else if (part == COPY_FIRST_ROWS)
	{
		if (RelationIsPopulated(view))
			delete_rows(view);
		else
			SetMatViewPopulatedState(view, true);
	}
	if (part != COPY_STAMP)
		insert_rows(view, body);
	owner_rights_end(rights);
	table_close(view, NoLock);
	CommandCounterIncrement();
}

/* Returns whether rows may be left. */
static bool
send_batch(TableScanDesc scan, TupleTableSlot *slot, bool is_first, NodeSet nodes)
{
	RowCodec *codec = row_codec_create(slot->tts_tupleDescriptor);
	StringInfo body = makeStringInfo();

	object_write(body, RelationRelationId, RelationGetRelid(scan->rs_rd));
	pq_sendbyte(body, is_first ? COPY_FIRST_ROWS : COPY_MORE_ROWS);
	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		pq_sendbyte(body, true);
		row_write(codec, body, slot);
		if (body->len >= BATCH_BYTES)
			break;
	}
	fan_out(nodes, REQUEST_MATVIEW_ROWS, EFFECT_WRITES, body, NULL);
	return !TTS_EMPTY(slot);
}

static void
send_rows(Relation view, NodeSet nodes)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate matview", ALLOCSET_DEFAULT_SIZES);
	TableScanDesc scan = scan_begin(view);
	TupleTableSlot *slot = table_slot_create(view, NULL);

	for (bool is_first = true, more = true; more; is_first = false)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		more = send_batch(scan, slot, is_first, nodes);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	scan_end(scan);
	MemoryContextDelete(scratch);
}

static void
send_stamp(Oid relid, NodeSet nodes)
{
	StringInfo body = makeStringInfo();

	object_write(body, RelationRelationId, relid);
	pq_sendbyte(body, COPY_STAMP);
	pq_sendint64(body, refresh_stamp(relid));
	fan_out(nodes, REQUEST_MATVIEW_ROWS, EFFECT_WRITES, body, NULL);
}

/*
 * A REFRESH could change the rows here after they were read for the other nodes.  The view's lock
 * puts it wholly before the copy, or after the commit, when it finds the view shared with those
 * nodes and sends its rows itself.
 */
void
matview_copy(Oid relid, NodeSet nodes)
{
	Relation view = table_open(relid, ExclusiveLock);

	CommandCounterIncrement();
	send_stamp(relid, nodes);
	if (nodes != 0 && RelationIsPopulated(view))
		send_rows(view, nodes);
	table_close(view, NoLock);
}

/* Replies to an attempt whether it has succeeded, and with the view's OID. */
static void
serve_lock(StringInfo body, StringInfo reply)
{
	ViewLockAction action = pq_getmsgbyte(body);
	Oid relid =
		action == VIEW_LOCK_OUTWAIT ? pq_getmsgint(body, 4) : object_read(body, RelationRelationId);

	if (action == VIEW_LOCK_TRY)
	{
		pq_sendbyte(reply, ConditionalLockRelationOid(relid, ExclusiveLock));
		pq_sendint32(reply, relid);
		return;
	}
	if (action == VIEW_LOCK_EXCLUDE_READERS)
	{
		LockRelationOid(relid, AccessExclusiveLock);
		return;
	}
	if (action == VIEW_LOCK_OUTWAIT)
		LockRelationOid(relid, ExclusiveLock);
	UnlockRelationOid(relid, ExclusiveLock);
}

static void
send_lock_action(NodeSet nodes, ViewLockAction action, Oid relid, StringInfo *replies)
{
	StringInfo body = makeStringInfo();

	pq_sendbyte(body, action);
	if (action == VIEW_LOCK_OUTWAIT)
		pq_sendint32(body, relid);
	else
		object_write(body, RelationRelationId, relid);
	fan_out(nodes, REQUEST_LOCK_MATVIEW, EFFECT_LOCKS, body, replies);
}

/*
 * Under the DDL lock, all nodes agree on the view's name and on who the members are.  We wait for
 * readers under it, as other DDL does, since mere attempts might never find a moment without one.
 */
static void
lock_all_or_none(void *arg)
{
	ViewLock *lock = arg;
	RangeVar *name = lock->statement->relation;
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	NodeSet nodes = cluster_get()->nodes;
	StringInfo replies[MAX_NODES];
	NodeSet locked = 0;

	*lock = (ViewLock){.statement = lock->statement};
	if (get_rel_relkind(relid) != RELKIND_MATVIEW || !object_is_shared(RelationRelationId, relid))
		return;

	/* Not just anyone may hold up a view. */
	check_may_maintain(name, relid, InvalidOid, NULL);
	lock->relid = relid;
	send_lock_action(nodes, VIEW_LOCK_TRY, relid, replies);
	foreach_node_id (node, nodes)
	{
		if (pq_getmsgbyte(replies[node]))
			locked |= NODE_SET(node);
		else
		{
			lock->busy = NODE_SET(node);
			lock->busy_relid = pq_getmsgint(replies[node], 4);
		}
	}
	if (locked != nodes)
		send_lock_action(locked, VIEW_LOCK_RELEASE, relid, NULL);
	else if (!lock->statement->concurrent)
		foreach_node_id (node, nodes)
			send_lock_action(NODE_SET(node), VIEW_LOCK_EXCLUDE_READERS, relid, NULL);
}

Oid
matview_lock(const RefreshMatViewStmt *statement)
{
	ViewLock lock = {.statement = statement};

	for (;;)
	{
		ddl_lock_borrow(lock_all_or_none, &lock);
		if (lock.busy == 0)
			return lock.relid;
		send_lock_action(lock.busy, VIEW_LOCK_OUTWAIT, lock.busy_relid, NULL);
	}
}

static List *
views_in_schema(Oid schema)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	List *views = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(row);

		if (class->relnamespace == schema && class->relkind == RELKIND_MATVIEW)
			views = lappend_oid(views, class->oid);
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return views;
}

/*
 * Two statements bear on a REFRESH without locking its view.  GRANT changes the view's row in
 * pg_class, as REFRESH does.  And a swap of schemas would give another view the qualified name
 * under which the rows travel.  A REFRESH has the lock on this node too, and the DDL lock keeps new
 * ones out.
 */
void
matviews_outwait_refreshes(const Node *statement, List *objects)
{
	List *views = NIL;
	ListCell *cell;

	if (!(IsA(statement, GrantStmt) && ((const GrantStmt *) statement)->objtype == OBJECT_TABLE) &&
		!(IsA(statement, RenameStmt) &&
		  ((const RenameStmt *) statement)->renameType == OBJECT_SCHEMA))
		return;

	foreach (cell, objects)
	{
		const ObjectAddress *object = lfirst(cell);

		if (object->classId == NamespaceRelationId)
			views = list_concat(views, views_in_schema(object->objectId));
		else if (object_relkind(object) == RELKIND_MATVIEW)
			views = lappend_oid(views, object->objectId);
	}
	foreach (cell, views)
		if (object_is_shared(RelationRelationId, lfirst_oid(cell)))
			LockRelationOid(lfirst_oid(cell), RowShareLock);
}

void
matview_publish(Oid relid, bool concurrently)
{
	refresh_stamp_set(relid, random_id());
	if (!concurrently)
		propagate_sql(psprintf("REFRESH %s WITH NO DATA",
							   object_reference(object_make(RelationRelationId, relid))),
					  NIL);
	matview_copy(relid, other_nodes());
}

void
matview_init(void)
{
	request_register(REQUEST_MATVIEW_ROWS, serve_rows);
	request_register(REQUEST_LOCK_MATVIEW, serve_lock);
}
