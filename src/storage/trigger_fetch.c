/*
 * trigger_fetch.c
 *	  Hands AFTER triggers their rows, and spares foreign keys the checks that are proven.
 *
 * PostgreSQL fetches a trigger's rows just before it fires.  A foreign key's
 * trigger then asks whether the new row is still there, and does nothing if it
 * is not.  So that is the answer for a row whose parents are locked already.
 * Any other row gets PostgreSQL's own check, and its own error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "storage/row_cache.h"
#include "storage/shell_row.h"
#include "storage/trigger_checks.h"
#include "storage/trigger_fetch.h"

/* The write whose triggers fired last, and the slot that got its new row. */
static int current = NO_TRIGGER_ROW;
static const TupleTableSlot *current_slot;

void
trigger_fetch_expect(int number)
{
	current = number;
	current_slot = NULL;
}

static void
fetch_new(OpenTable *table, TupleTableSlot *slot)
{
	const TriggerRow *row = trigger_row(current);

	current_slot = slot;
	if (!trigger_row_is_settled(row))
	{
		row_store(table->shell, trigger_row_version(table, current, true), slot);
		return;
	}
	ExecStoreAllNullTuple(slot);
	slot->tts_tid = row->new;
	slot->tts_tableOid = RelationGetRelid(table->shell);
}

/* Old rows have no tickets, but are asked for in the order of their writes. */
static bool
advance_to(const OpenTable *table, ItemPointer old)
{
	if (current == NO_TRIGGER_ROW || !trigger_row_is_on(current, table->dist))
		return false;
	if (trigger_row_replaces(current, table->dist, old))
		return true;
	if (current + 1 == trigger_rows_count() || !trigger_row_replaces(current + 1, table->dist, old))
		return false;
	current++;
	return true;
}

bool
trigger_fetch(OpenTable *table, ItemPointer tid, TupleTableSlot *slot)
{
	int number = trigger_row_of_ticket(tid);

	current_slot = NULL;
	if (number != NO_TRIGGER_ROW && trigger_row_is_on(number, table->dist))
	{
		current = number;
		fetch_new(table, slot);
		return true;
	}
	if (!advance_to(table, tid) || !row_is_remote(table, tid) || row_cache_find(table, tid) != NULL)
		return false;
	row_store(table->shell, trigger_row_version(table, current, false), slot);
	return true;
}

/* Each row gets one try, or a trigger that keeps voiding the proofs would cost a batch a row. */
static bool
is_worth_checking(const TriggerRow *row, List *deferred)
{
	int ndeferred = trigger_set_count_checks(row->set, deferred);

	return ndeferred < list_length(row->set->checks) && ItemPointerIsValid(&row->new) &&
		   !trigger_row_is_proven(row) && !(ndeferred > 0 ? row->tried_some : row->tried_all);
}

/* It cannot be told which foreign key's trigger is firing, so all that are due are checked. */
static void
check_ahead(OpenTable *table)
{
	List *deferred = checks_deferred(table->shell);
	List *numbers = NIL;
	List *slots = NIL;
	ListCell *cell;

	if (!is_worth_checking(trigger_row(current), deferred))
		return;
	foreach (cell, trigger_rows_ahead(current))
	{
		TriggerRow *row = trigger_row(lfirst_int(cell));
		TupleTableSlot *slot;

		if (!is_worth_checking(row, deferred))
			continue;
		if (trigger_set_count_checks(row->set, deferred) > 0)
			row->tried_some = true;
		else
			row->tried_all = true;
		slot = MakeSingleTupleTableSlot(table->desc, &TTSOpsHeapTuple);
		ExecStoreHeapTuple(heap_copytuple(trigger_row_version(table, lfirst_int(cell), true)), slot,
						   false);
		numbers = lappend_int(numbers, lfirst_int(cell));
		slots = lappend(slots, slot);
	}
	trigger_checks_wait(trigger_checks_request(numbers, slots, deferred), numbers, deferred);
}

bool
trigger_fetched_row_passes(OpenTable *table, TupleTableSlot *slot)
{
	TriggerRow *row;

	if (slot != current_slot)
		return false;
	current_slot = NULL;
	row = trigger_row(current);
	if (row->set->checks == NIL || !ItemPointerEquals(&slot->tts_tid, &row->new))
		return false;
	if (!trigger_row_is_proven(row) && !row->tried_all)
	{
		MemoryContext scratch =
			AllocSetContextCreate(workspace->context, "colocate checks", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		check_ahead(table);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
	return trigger_row_is_proven(row);
}
