/*
 * trigger_rows.c
 *	  The transaction's writes for which AFTER triggers are queued, in the order of that queue.
 *
 * PostgreSQL's queue has only TIDs, and cannot be looked into.  This list mirrors it, and so tells
 * which rows the triggers will ask for next, so that those can be fetched and prechecked in
 * batches.  AfterTriggerExecute() fetches a trigger's rows just before it fires, which tells us
 * whose turn it is.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/transaction_hash.h"
#include "network/link/link.h"
#include "storage/foreign_key/internal.h"
#include "storage/write/write.h"

#define CHUNK_ROWS 128

/* No page has that many rows, and it is not the offset of global_tid_unknown(). */
#define TICKET_OFFSET 509

/* How far to look for the next rows of one table among those of others. */
#define LOOK_AHEAD (16 * ROW_BATCH)

/* A guess for a row of this node, whose large values stay in their TOAST table. */
#define LOCAL_WIDTH 128

/* What a version that is at hand takes beyond its tuple. */
#define VERSION_OVERHEAD 128

typedef struct Version
{
	int64 key;
	HeapTuple tuple;
} Version;

#define version_key(number, new) (2 * (int64) (number) + (new))

static List *chunks; /* in TopTransactionContext */
static List *sets;	 /* of TriggerSets, likewise */
static int count;
static int current = NO_TRIGGER_ROW; /* the write whose triggers fired last */
static uint64 period = 1;
static TransactionHash versions = {"colocate trigger rows", sizeof(int64), sizeof(Version)};

TriggerRow *
trigger_row(int number)
{
	Assert(number >= 0 && number < count);
	return (TriggerRow *) list_nth(chunks, number / CHUNK_ROWS) + number % CHUNK_ROWS;
}

int
trigger_rows_count(void)
{
	return count;
}

int
trigger_row_add(OpenTable *table, TriggerSet *set, CommandId cid, ItemPointer old)
{
	TriggerRow *row;

	if (count == PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many rows have fired triggers in this transaction"),
				errhint("Write to \"%s\" in several transactions.",
						RelationGetRelationName(table->shell)));
	if (count % CHUNK_ROWS == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		chunks = lappend(chunks, palloc(CHUNK_ROWS * sizeof(TriggerRow)));
		MemoryContextSwitchTo(caller);
	}

	row = trigger_row(count++);
	*row = (TriggerRow){.set = set, .cid = cid, .subtransaction = GetCurrentSubTransactionId()};
	if (old != NULL)
	{
		CachedRow *cached = row_cache_find(table, old);

		row->old = *old;
		if (cached != NULL)
			row->width = cached->tuple->t_len;
		else
			row->width = row_is_remote(table, old) ? BLCKSZ : LOCAL_WIDTH;
	}
	set->last_row = count - 1;
	return count - 1;
}

ItemPointerData
trigger_row_ticket(int number)
{
	ItemPointerData ticket;

	ItemPointerSet(&ticket, number, TICKET_OFFSET);
	return ticket;
}

int
trigger_row_of_ticket(const ItemPointerData *tid)
{
	BlockNumber number = ItemPointerGetBlockNumberNoCheck(tid);

	if (ItemPointerGetOffsetNumberNoCheck(tid) != TICKET_OFFSET || number >= (BlockNumber) count)
		return NO_TRIGGER_ROW;
	return (int) number;
}

bool
trigger_row_is_on(int number, const DistTable *table)
{
	return trigger_row(number)->set != NULL && trigger_row(number)->set->table == table->id;
}

static bool
trigger_row_replaces(int number, const DistTable *table, ItemPointer old)
{
	ItemPointer replaced = &trigger_row(number)->old;

	return trigger_row_is_on(number, table) && ItemPointerIsValid(replaced) &&
		   ItemPointerEquals(replaced, old);
}

int
trigger_row_replacing(const DistTable *table, ItemPointer old, int hint)
{
	for (int number = hint; number != NO_TRIGGER_ROW && number < count; number++)
		if (trigger_row_replaces(number, table, old))
			return number;
	for (int number = count - 1; number >= 0; number--)
		if (trigger_row_replaces(number, table, old))
			return number;
	return NO_TRIGGER_ROW;
}

bool
trigger_rows_refer_since(Oid constraint, int since)
{
	ListCell *cell;

	foreach (cell, since < count ? sets : NIL)
	{
		const TriggerSet *set = lfirst(cell);

		if (set->last_row >= since && list_member_oid(set->checks, constraint))
			return true;
	}
	return false;
}

static Size
memory_limit(void)
{
	return (Size) work_mem * 1024;
}

/*
 * Rows of other tables are left out.  Only the table whose trigger is firing is known to have
 * triggers pending, and so to be safe from TRUNCATE and the like.
 */
List *
trigger_rows_ahead(int number)
{
	int table = trigger_row(number)->set->table;
	int end = (int) Min((int64) number + LOOK_AHEAD, count);
	List *ahead = NIL;
	Size size = 0;

	for (; number < end && list_length(ahead) < ROW_BATCH && size < memory_limit() / 4; number++)
	{
		const TriggerRow *row = trigger_row(number);

		if (row->set == NULL || row->set->table != table)
			continue;
		ahead = lappend_int(ahead, number);
		size += row->width + VERSION_OVERHEAD;
	}
	return ahead;
}

static HeapTuple
version_find(int64 key)
{
	Version *version = transaction_hash_find(&versions, &key);

	return version != NULL ? version->tuple : NULL;
}

static void
version_add(int64 key, HeapTuple tuple)
{
	Version *version = transaction_hash_enter(&versions, &key);
	MemoryContext caller = MemoryContextSwitchTo(versions.context);

	version->tuple = heap_copytuple(tuple);
	MemoryContextSwitchTo(caller);
}

/* When memory is full the earlier rows stay, since their triggers come first. */
void
trigger_row_keep(int number, HeapTuple tuple)
{
	if (transaction_hash_size(&versions) < memory_limit())
		version_add(version_key(number, true), tuple);
}

static bool
is_worth_fetching(OpenTable *table, int number, bool new)
{
	TriggerRow *row = trigger_row(number);

	if (version_find(version_key(number, new)) != NULL)
		return false;
	if (new)
		return ItemPointerIsValid(&row->new) && !trigger_row_needs_no_fetch(row);
	return ItemPointerIsValid(&row->old) &&
		   (row->set->actions != NIL || row_is_remote(table, &row->old));
}

static void
fetch_ahead(OpenTable *table, int first, bool first_new)
{
	List *ahead = trigger_rows_ahead(first);
	RowResult *results = palloc0(2 * sizeof(RowResult) * list_length(ahead));

	if (transaction_hash_size(&versions) >= memory_limit())
		transaction_hash_reset(&versions);
	for (int i = 0; i < 2 * list_length(ahead); i++)
	{
		int number = list_nth_int(ahead, i / 2);
		bool new = i % 2;
		RowOp op;

		if ((number != first || new != first_new) && !is_worth_fetching(table, number, new))
			continue;
		op = row_op_at(OP_FETCH, table, new ? &trigger_row(number)->new : &trigger_row(number)->old,
					   InvalidCommandId);
		op.snapshot = SnapshotAny;
		outbox_add(&op, &results[i]);
	}
	outbox_wait();

	for (int i = 0; i < 2 * list_length(ahead); i++)
	{
		if (results[i].tuple == NULL)
			continue;
		version_add(version_key(list_nth_int(ahead, i / 2), i % 2), row_of_result(&results[i]));
		heap_freetuple(results[i].tuple);
	}
	pfree(results);
	list_free(ahead);
}

HeapTuple
trigger_row_version(OpenTable *table, int number, bool new)
{
	HeapTuple tuple = version_find(version_key(number, new));

	/* The batch that has the write must have been completed, or its TID would be unknown. */
	Assert(!new || ItemPointerIsValid(&trigger_row(number)->new));

	if (tuple == NULL)
	{
		fetch_ahead(table, number, new);
		tuple = version_find(version_key(number, new));
	}
	if (tuple == NULL)
		elog(ERROR, "failed to fetch a row of \"%s\" for an AFTER trigger",
			 RelationGetRelationName(table->shell));
	return tuple;
}

uint64
precheck_period(void)
{
	return period;
}

void
prechecks_invalidate(void)
{
	if (count > 0)
		period++;
}

void
trigger_rows_abort(int nest_level)
{
	if (nest_level == 0)
	{
		chunks = NIL;
		count = 0;
		period = 1;
		sets = NIL;
	}

	/* Subtransaction ids only grow, so the writes of this level and those in it are the last. */
	for (int number = count - 1;
		 number >= 0 && trigger_row(number)->subtransaction >= GetCurrentSubTransactionId();
		 number--)
		trigger_row(number)->set = NULL;
}

/* Which triggers a write queues.  This repeats the rules of AfterTriggerSaveEvent(). */

bool
trigger_is_enabled(const Trigger *trigger)
{
	char own_role = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA
						? TRIGGER_FIRES_ON_REPLICA
						: TRIGGER_FIRES_ON_ORIGIN;

	return trigger->tgenabled == own_role || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

/* Most updates leave the keys alone, and then the triggers of foreign keys do not fire. */
static bool
is_queued(Relation shell, Trigger *trigger, int event, TupleTableSlot *old, TupleTableSlot *new)
{
	int side = RI_FKey_trigger_type(trigger->tgfoid);

	if (!TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER, event) ||
		!trigger_is_enabled(trigger))
		return false;
	if (event != TRIGGER_TYPE_UPDATE || side == RI_TRIGGER_NONE)
		return true;
	return side == RI_TRIGGER_PK ? RI_FKey_pk_upd_check_required(trigger, shell, old, new)
								 : RI_FKey_fk_upd_check_required(trigger, shell, old, new);
}

/* A deferred unique check and a WHEN condition on a system column cannot do with a ticket. */
static bool
needs_tid(const Trigger *trigger)
{
	return trigger->tgfoid == F_UNIQUE_KEY_RECHECK ||
		   (trigger->tgqual != NULL && strstr(trigger->tgqual, ":varattno -") != NULL);
}

static TriggerSet *
set_create(const OpenTable *table, List *triggers)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	const TriggerDesc *all = table->shell->trigdesc;
	TriggerSet *set = palloc0(sizeof(TriggerSet));

	set->table = table->dist->id;
	set->triggers = list_copy(triggers);
	for (int i = 0; i < all->numtriggers; i++)
	{
		const Trigger *trigger = &all->triggers[i];
		int side = RI_FKey_trigger_type(trigger->tgfoid);

		if (!list_member_oid(triggers, trigger->tgoid))
			continue;
		set->needs_tid |= needs_tid(trigger);
		if (side == RI_TRIGGER_PK)
			set->actions = lappend_oid(set->actions, trigger->tgconstraint);
		if (side == RI_TRIGGER_FK)
		{
			set->checks = lappend_oid(set->checks, trigger->tgconstraint);
			set->deferrable |= trigger->tgdeferrable;
		}
	}
	set->only_checks = list_length(set->checks) == list_length(triggers);

	sets = lappend(sets, set);
	MemoryContextSwitchTo(caller);
	return set;
}

TriggerSet *
trigger_set_of(const OpenTable *table, List *triggers)
{
	ListCell *cell;

	foreach (cell, sets)
	{
		TriggerSet *set = lfirst(cell);

		if (set->table == table->dist->id && equal(set->triggers, triggers))
			return set;
	}
	return set_create(table, triggers);
}

int
trigger_set_count_checks(const TriggerSet *set, List *constraints)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, constraints)
		count += list_member_oid(set->checks, lfirst_oid(cell));
	return count;
}

TriggerSet *
trigger_set_for(const OpenTable *table, int event, TupleTableSlot *old, TupleTableSlot *new)
{
	const TriggerDesc *all = table->shell->trigdesc;
	List *triggers = NIL;
	TriggerSet *set;

	/* A write that runs on another node's behalf fires no trigger. */
	if (all == NULL || serving_link())
		return NULL;
	for (int i = 0; i < all->numtriggers; i++)
	{
		Trigger *trigger = &all->triggers[i];

		if (is_queued(table->shell, trigger, event, old, new))
			triggers = lappend_oid(triggers, trigger->tgoid);

		/*
		 * A parent that is removed while its triggers are disabled is in no set's actions, so
		 * nothing else would invalidate the prechecks that have found it.
		 */
		if (event != TRIGGER_TYPE_INSERT && !trigger_is_enabled(trigger) &&
			RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK)
			prechecks_invalidate();
	}
	if (triggers == NIL)
		return NULL;

	set = trigger_set_of(table, triggers);
	list_free(triggers);
	return set;
}

List *
trigger_sets_all(void)
{
	return sets;
}

/* Handing the triggers their rows */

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

	if (!trigger_row_needs_no_fetch(row))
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

int
trigger_row_firing(void)
{
	return current;
}
