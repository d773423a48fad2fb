/*
 * trigger_batch.c
 *	  Writes that will fire AFTER triggers, on their way to the primaries.
 *
 * The executor gets a ticket for each new row, and need not wait for its TID.  The rows' foreign
 * keys are prechecked in the round trip that writes them, unless a check may be deferred and so
 * must not lock anything yet.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "storage/batch/batch.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/write/write.h"

#define BATCH_BYTES (1024 * 1024)

typedef struct BatchedRow
{
	OpenTable *table;
	int number;
	TupleTableSlot *slot;
	CopyLine line;
	ItemPointerData origin; /* of a relocated row, if that is to be noted */
	RowResult *result;		/* NULL until it is sent */
} BatchedRow;

typedef struct TriggerBatch
{
	MemoryContext context;
	List *rows;
	Size bytes;
	bool holds_inserts;
	List *removals; /* OIDs of the foreign keys that may have lost a parent */
} TriggerBatch;

static TriggerBatch *batch;

static MemoryContext
batch_context(void)
{
	if (batch == NULL)
	{
		workspace_attach((void **) &batch, sizeof(TriggerBatch));
		batch->context = AllocSetContextCreate(workspace->context, "colocate trigger batch",
											   ALLOCSET_DEFAULT_SIZES);
	}
	return batch->context;
}

RowResult *
trigger_batch_result(void)
{
	return MemoryContextAlloc(batch_context(), sizeof(RowResult));
}

static void
add(BatchedRow row, TupleTableSlot *original)
{
	MemoryContext caller = MemoryContextSwitchTo(batch_context());
	HeapTuple tuple = ExecCopySlotHeapTuple(original);

	if (HeapTupleHasExternal(tuple))
		tuple = toast_flatten_tuple(tuple, row.table->desc);
	row.slot = MakeSingleTupleTableSlot(row.table->desc, &TTSOpsHeapTuple);
	ExecStoreHeapTuple(tuple, row.slot, true);
	if (row.line.text != NULL)
		row.line.text = memcpy(palloc(row.line.length), row.line.text, row.line.length);

	batch->rows = lappend(batch->rows, memcpy(palloc(sizeof(row)), &row, sizeof(row)));
	batch->bytes += tuple->t_len;
	trigger_row(row.number)->width += tuple->t_len;
	MemoryContextSwitchTo(caller);

	original->tts_tableOid = RelationGetRelid(row.table->shell);
	original->tts_tid = trigger_row_ticket(row.number);
	batch->holds_inserts |= row.result == NULL;
	if (list_length(batch->rows) >= ROW_BATCH || batch->bytes >= BATCH_BYTES)
		trigger_batch_complete();
}

void
trigger_batch_insert(OpenTable *table, int number, TupleTableSlot *row, const CopyLine *line,
					 ItemPointer relocated_from)
{
	BatchedRow batched = {table, number, .line = line != NULL ? *line : (CopyLine){0}};

	if (relocated_from != NULL && relocations_are_watched(table, RELOCATED_BY_UPDATE))
		batched.origin = *relocated_from;
	workspace->relocates_descendants |= table->dist->nplacing_keys > 1;
	add(batched, row);
}

void
trigger_batch_add(OpenTable *table, int number, TupleTableSlot *row, RowResult *result)
{
	add((BatchedRow){table, number, .result = result}, row);
}

int
trigger_batch_note(OpenTable *table, TriggerSet *triggers, CommandId cid, ItemPointer old)
{
	if (triggers == NULL)
		return NO_TRIGGER_ROW;
	if (triggers->actions != NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch_context());

		batch->removals = list_concat_unique_oid(batch->removals, triggers->actions);
		MemoryContextSwitchTo(caller);

		/* A precheck's lock does not keep our own transaction from removing the parent. */
		prechecks_invalidate();
	}
	return trigger_row_add(table, triggers, cid, old);
}

bool
trigger_batch_holds_inserts(void)
{
	return batch != NULL && batch->holds_inserts;
}

/* The rows to be inserted into one table by one command. */
typedef struct Inserts
{
	OpenTable *table;
	CommandId cid;
	int count;
	TupleTableSlot **rows;
	CopyLine *lines;
	RowResult *results;
} Inserts;

static Inserts *
inserts_for(List **all, OpenTable *table, CommandId cid)
{
	int room = list_length(batch->rows);
	Inserts *inserts;
	ListCell *cell;

	foreach (cell, *all)
	{
		inserts = lfirst(cell);
		if (inserts->table == table && inserts->cid == cid)
			return inserts;
	}

	inserts = palloc(sizeof(Inserts));
	*inserts = (Inserts){.table = table,
						 .cid = cid,
						 .rows = palloc(room * sizeof(TupleTableSlot *)),
						 .lines = palloc(room * sizeof(CopyLine)),
						 .results = palloc(room * sizeof(RowResult))};
	*all = lappend(*all, inserts);
	return inserts;
}

/*
 * Groups the inserts.  Chained rows are routed now, ahead of the prechecks, because that leaves the
 * hints by which those find the parents.
 */
static List *
route_inserts(void)
{
	List *all = NIL;
	ListCell *cell;

	foreach (cell, batch->rows)
	{
		BatchedRow *row = lfirst(cell);
		Inserts *inserts;

		if (row->result != NULL)
			continue;
		inserts = inserts_for(&all, row->table, trigger_row(row->number)->cid);
		inserts->rows[inserts->count] = row->slot;
		inserts->lines[inserts->count] = row->line;
		row->result = &inserts->results[inserts->count++];
	}
	foreach (cell, all)
	{
		Inserts *inserts = lfirst(cell);

		if (OidIsValid(inserts->table->dist->keys[0].directory))
			rows_route(inserts->table, inserts->rows, inserts->count, inserts->cid,
					   palloc(inserts->count * sizeof(int)));
	}
	return all;
}

static List *
request_prechecks(List **numbers)
{
	List *slots = NIL;
	ListCell *cell;

	foreach (cell, batch->rows)
	{
		const BatchedRow *row = lfirst(cell);
		const TriggerSet *set = trigger_row(row->number)->set;

		if (set->checks == NIL || set->deferrable)
			continue;
		*numbers = lappend_int(*numbers, row->number);
		slots = lappend(slots, row->slot);
	}

	/*
	 * A precheck's request overtakes what is queued in the outbox.  It would lock a parent whose
	 * delete is waiting there, and the child would pass without one.
	 */
	if (slots != NIL && batch->removals != NIL)
		outbox_wait();
	return prechecks_request(*numbers, slots, NIL);
}

static void
note_result(const BatchedRow *row)
{
	TriggerRow *write = trigger_row(row->number);

	if (row->result->status != TM_Ok)
		elog(ERROR, "unexpected status %d for a locked row of \"%s\"", row->result->status,
			 RelationGetRelationName(row->table->shell));
	write->new = row->result->tid;
	if (ItemPointerIsValid(&row->origin))
		relocated_row_add(row->table, row->origin, write->new);
	if (trigger_row_needs_no_fetch(write))
		return;
	row->result->tuple = ExecCopySlotHeapTuple(row->slot);
	trigger_row_keep(row->number, row_of_result(row->result));
}

void
trigger_batch_complete(void)
{
	MemoryContext caller;
	List *numbers = NIL;
	List *all_inserts;
	List *prechecks;
	ListCell *cell;

	if (batch == NULL || (batch->rows == NIL && batch->removals == NIL))
		return;
	caller = MemoryContextSwitchTo(batch->context);

	all_inserts = route_inserts();
	prechecks = request_prechecks(&numbers);
	foreach (cell, all_inserts)
	{
		Inserts *inserts = lfirst(cell);

		rows_insert(inserts->table, inserts->rows, inserts->lines, inserts->count, inserts->cid,
					inserts->results);
	}
	outbox_wait();
	prechecks_wait(prechecks, numbers, NIL);
	foreach (cell, batch->rows)
		note_result(lfirst(cell));

	/*
	 * After outbox_wait(): once the parents are removed, no new writer of a child can lock them.
	 * Before the triggers, whose search would miss the child of an earlier writer that is still
	 * committing.
	 */
	if (batch->removals != NIL)
		referring_writers_await(batch->removals);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->context);
	*batch = (TriggerBatch){batch->context};
}
