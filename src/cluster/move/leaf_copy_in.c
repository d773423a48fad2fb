/*
 * leaf_copy_in.c
 *	  The receiver's end of a partition's copy.
 *
 * The primary names a row by its TID there, and a later round may delete a row that an earlier one
 * has inserted.  So for each table, a temporary file maps the primary's TIDs to those here.  It has
 * a *slice* for each of the primary's blocks, with an entry for each offset.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "base/util/owner_rights.h"
#include "cluster/move/internal.h"
#include "network/link/link.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

#define NO_FILE (-1)

typedef struct Sink
{
	int id;
	File map;
} Sink;

typedef struct Inflow
{
	int partition;
	int ntables;
	Sink *tables;
} Inflow;

/* The items of one batch for one table. */
typedef struct Run
{
	const Sink *sink;
	OpenLeaf *leaf;

	BlockNumber slice_block; /* InvalidBlockNumber if no slice is loaded */
	ItemPointerData slice[MaxHeapTuplesPerPage];

	/* Rows that are yet to be inserted, and where they are on the primary. */
	int count;
	TupleTableSlot *rows[ROW_BATCH];
	ItemPointerData origins[ROW_BATCH];
} Run;

static Inflow *inflow;

static void
begin(StringInfo body, StringInfo reply)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	List *tables = zone_tables(pq_getmsgint(body, 4));

	inflow = palloc0(sizeof(Inflow));
	inflow->partition = pq_getmsgint(body, 4);
	inflow->ntables = list_length(tables);
	inflow->tables = palloc(inflow->ntables * sizeof(Sink));
	MemoryContextSwitchTo(caller);

	for (int i = 0; i < inflow->ntables; i++)
	{
		const DistTable *table = list_nth(tables, i);
		Oid leaf = leaf_find(table, inflow->partition);
		Digest digest = {0};

		inflow->tables[i] = (Sink){table->id, NO_FILE};
		if (OidIsValid(leaf))
		{
			/* A writer from before the node was fenced may not have ended yet. */
			LockRelationOid(leaf, ShareLock);
			PushActiveSnapshot(GetLatestSnapshot());
			digest = leaf_digest(leaf, GetActiveSnapshot());
			PopActiveSnapshot();
		}
		pq_sendbytes(reply, (char *) &digest, sizeof(digest));
	}
}

/*
 * Replaces the leaf with an empty one.  The map must outlive this request and its subtransaction.
 */
static void
start_afresh(Sink *sink)
{
	ResourceOwner owner = CurrentResourceOwner;

	leaf_renew(dist_table_by_id(sink->id), inflow->partition);
	CurrentResourceOwner = TopTransactionResourceOwner;
	sink->map = OpenTemporaryFile(false);
	CurrentResourceOwner = owner;
}

static void
save_slice(Run *run)
{
	if (run->slice_block != InvalidBlockNumber &&
		FileWrite(run->sink->map, (char *) run->slice, sizeof(run->slice),
				  (off_t) run->slice_block * (off_t) sizeof(run->slice),
				  WAIT_EVENT_BUFFILE_WRITE) != sizeof(run->slice))
		ereport(ERROR, errcode_for_file_access(), errmsg("could not write to temporary file: %m"));
}

/* Loads the slice if need be.  A hole in the file, or its end, reads as invalid TIDs. */
static ItemPointer
map_entry(Run *run, ItemPointer origin)
{
	BlockNumber block = ItemPointerGetBlockNumber(origin);

	if (block != run->slice_block)
	{
		save_slice(run);
		run->slice_block = block;
		memset(run->slice, 0, sizeof(run->slice));
		if (FileRead(run->sink->map, (char *) run->slice, sizeof(run->slice),
					 (off_t) block * (off_t) sizeof(run->slice), WAIT_EVENT_BUFFILE_READ) < 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read from temporary file: %m"));
	}
	return &run->slice[ItemPointerGetOffsetNumber(origin) - FirstOffsetNumber];
}

static void
insert_waiting_rows(Run *run)
{
	MemoryContext caller;

	if (run->count == 0)
		return;
	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
	leaf_insert_many(run->leaf, run->rows, run->count, GetCurrentCommandId(true));
	for (int i = 0; i < run->count; i++)
	{
		*map_entry(run, &run->origins[i]) = run->rows[i]->tts_tid;
		ExecClearTuple(run->rows[i]);
	}
	run->count = 0;
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(workspace->estate);
}

static void
insert_row(Run *run, ItemPointerData origin, StringInfo batch)
{
	TupleTableSlot **row = &run->rows[run->count];

	if (*row == NULL)
		*row = open_table_slot(run->leaf->table);
	row_read(run->leaf->table->codec, batch, *row);
	ExecMaterializeSlot(*row);
	run->origins[run->count++] = origin;
	if (run->count == ROW_BATCH)
		insert_waiting_rows(run);
}

static void
delete_row(Run *run, ItemPointerData origin)
{
	ItemPointer entry = map_entry(run, &origin);

	if (!ItemPointerIsValid(entry))
		elog(ERROR, "the copy of \"%s\" lacks a row that its primary has deleted",
			 RelationGetRelationName(run->leaf->rel));
	simple_table_tuple_delete(run->leaf->rel, entry, SnapshotAny);
	ItemPointerSetInvalid(entry);
}

/* Stops before the next table. */
static void
apply_items(Run *run, StringInfo batch)
{
	BlockNumber block = InvalidBlockNumber;

	while (batch->cursor < batch->len && batch->data[batch->cursor] != COPY_TABLE)
	{
		CopyItem item = pq_getmsgbyte(batch);
		ItemPointerData origin;

		CHECK_FOR_INTERRUPTS();
		if (item == COPY_BLOCK)
		{
			block = pq_getmsgint(batch, 4);
			continue;
		}
		ItemPointerSet(&origin, block, pq_getmsgint(batch, 2));
		if (item == COPY_INSERT)
			insert_row(run, origin, batch);
		else
			delete_row(run, origin);
	}
	insert_waiting_rows(run);
	save_slice(run);
}

/* Index expressions are the owner's code, so they must not run as a superuser. */
static void
apply_as_owner(const Sink *sink, StringInfo batch)
{
	Run *run = palloc0(sizeof(Run));
	OwnerRights rights;

	workspace_enter();
	run->sink = sink;
	run->leaf = open_leaf(open_table_by_id(sink->id), inflow->partition);
	run->slice_block = InvalidBlockNumber;

	rights = owner_rights_begin(run->leaf->rel);
	leaf_prepare_writes(run->leaf);
	apply_items(run, batch);
	owner_rights_end(rights);

	workspace_leave();
	workspace_close();
	pfree(run);
}

static void
apply_batch(StringInfo batch)
{
	batch->len -= sizeof(CopyTrailer);
	while (batch->cursor < batch->len)
	{
		Sink *sink;

		(void) pq_getmsgbyte(batch);
		sink = &inflow->tables[pq_getmsgint(batch, 4)];
		if (pq_getmsgbyte(batch))
			start_afresh(sink);
		apply_as_owner(sink, batch);
	}

	/* A later round may delete these rows. */
	CommandCounterIncrement();
}

static void
serve_copy_in(StringInfo body, StringInfo reply)
{
	CopyInAction action = pq_getmsgbyte(body);

	if ((action == COPY_IN_BEGIN) != (inflow == NULL))
		elog(ERROR, "unexpected step %d in the copy of a partition", action);
	switch (action)
	{
		case COPY_IN_BEGIN:
			begin(body, reply);
			break;
		case COPY_IN_BATCH:
			apply_batch(body);
			break;
		case COPY_IN_END:
			for (int i = 0; i < inflow->ntables; i++)
				if (inflow->tables[i].map != NO_FILE)
					FileClose(inflow->tables[i].map);
			break;
	}
}

void
copy_in_reset(void)
{
	inflow = NULL;
}

void
copy_in_init(void)
{
	request_register(REQUEST_COPY_IN, serve_copy_in);
}
