/*
 * matview.c
 *	  Materialized views of which every node has a copy.
 *
 * The query runs once, on the coordinator.  The other nodes get its rows in
 * the same transaction, so the copies are equal whatever the query calls.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/matview.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "ddl/schema/schema.h"
#include "ddl/share/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"

#define BATCH_BYTES (1024 * 1024)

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
	OwnerRights rights = owner_rights_begin(view);

	if (pq_getmsgbyte(body))
	{
		if (RelationIsPopulated(view))
			delete_rows(view);
		else
			SetMatViewPopulatedState(view, true);
	}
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
	pq_sendbyte(body, is_first);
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

/*
 * A REFRESH that began while the view was local does not hold the DDL lock, and could change
 * the rows here after they were read for the other nodes.  The view's lock puts it wholly before
 * the copy, or after the commit, when it finds the view shared and sends its rows itself.
 */
void
matview_copy(Oid relid, NodeSet nodes)
{
	Relation view = table_open(relid, ExclusiveLock);

	CommandCounterIncrement();
	if (nodes != 0 && RelationIsPopulated(view))
		send_rows(view, nodes);
	table_close(view, NoLock);
}

void
matview_publish(Oid relid, bool concurrently)
{
	ddl_lock_acquire();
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
}
