/*
 * trigger_fetch.c
 *	  Hands AFTER triggers their rows, and spares foreign keys the checks that are proven.
 *
 * PostgreSQL fetches a trigger's rows just before it fires, which tells us whose
 * turn it is.  We stand in for the function of a foreign key's trigger, as
 * referential_actions.c does on the referenced side, and return at once if that
 * very key is proven for that very row.  In any other case PostgreSQL's function
 * gets the true row, and raises its own error.  So if PostgreSQL fires a check
 * that we have not foreseen, or at another time, that only costs round trips.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "commands/trigger.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/interpose.h"
#include "storage/foreign_key/foreign_key.h"
#include "storage/shell/shell.h"
#include "storage/write/write.h"

/* The write whose triggers fired last. */
static int current = NO_TRIGGER_ROW;

void
trigger_fetch_expect(int number)
{
	current = number;
}

/* A row that no trigger will look at is not fetched.  The slot gets its TID and NULLs. */
static void
fetch_new(OpenTable *table, TupleTableSlot *slot)
{
	const TriggerRow *row = trigger_row(current);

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

/* Checks all the foreign keys that are due, since their triggers are about to fire too. */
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

static bool
check_is_proven(OpenTable *table, Oid constraint, ItemPointer tid)
{
	TriggerRow *row;

#ifdef COLOCATE_FAULT_POINTS
	if (GetConfigOption("fault_point.ignore_proofs", true, false) != NULL)
		return false;
#endif
	if (current == NO_TRIGGER_ROW || !trigger_row_is_on(current, table->dist))
		return false;
	row = trigger_row(current);
	if (!ItemPointerIsValid(&row->new) || !ItemPointerEquals(tid, &row->new) ||
		!list_member_oid(row->set->checks, constraint))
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

	/* A partial proof leaves out the keys that check_timing.c takes to be deferred. */
	return trigger_row_is_proven(row) &&
		   !(row->partial && list_member_oid(checks_deferred(table->shell), constraint));
}

static Datum
run_check(PGFunction stock, FunctionCallInfo fcinfo)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	TupleTableSlot *slot;
	ItemPointerData tid;
	bool proven;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(event->tg_event) || !OidIsValid(event->tg_trigger->tgconstraint) ||
		dist_table_of(event->tg_relation) == NULL)
		return stock(fcinfo);

	slot = TRIGGER_FIRED_BY_UPDATE(event->tg_event) ? event->tg_newslot : event->tg_trigslot;
	tid = slot->tts_tid;
	Assert(trigger_row_of_ticket(&tid) == NO_TRIGGER_ROW);
	proven =
		check_is_proven(storage_enter(event->tg_relation), event->tg_trigger->tgconstraint, &tid);
	workspace_leave();
	if (proven)
		return PointerGetDatum(NULL);

	/* The NULLs of fetch_new() would pass any check. */
	slot_getallattrs(slot);
	if (memchr(slot->tts_isnull, false, slot->tts_nvalid) == NULL &&
		!table_tuple_fetch_row_version(event->tg_relation, &tid, SnapshotAny, slot))
		elog(ERROR, "failed to fetch a row of \"%s\" for a foreign key",
			 RelationGetRelationName(event->tg_relation));
	return stock(fcinfo);
}

static Datum
check_insert(PG_FUNCTION_ARGS)
{
	return run_check(RI_FKey_check_ins, fcinfo);
}

static Datum
check_update(PG_FUNCTION_ARGS)
{
	return run_check(RI_FKey_check_upd, fcinfo);
}

void
trigger_fetch_init(void)
{
	INTERPOSE(RI_FKey_check_ins, check_insert);
	INTERPOSE(RI_FKey_check_upd, check_update);
}
