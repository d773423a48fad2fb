/*
 * trigger_rows.c
 *	  The transaction's writes for which AFTER triggers are queued, in the order of that queue.
 *
 * PostgreSQL's queue has only TIDs, and cannot be looked into.  This list tells
 * which rows its triggers will ask for next, so that they come in batches.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/util/transaction_hash.h"
#include "storage/foreign_key/foreign_key.h"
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
static int count;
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

bool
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

	foreach (cell, since < count ? trigger_sets_all() : NIL)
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

/* Only a table with triggers pending is safe from TRUNCATE and the like, so others are left out. */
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
		return ItemPointerIsValid(&row->new) && !trigger_row_is_settled(row);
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
proof_period(void)
{
	return period;
}

void
proofs_void(void)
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
		trigger_sets_forget();
	}
	for (int number = count - 1;
		 number >= 0 && trigger_row(number)->subtransaction >= GetCurrentSubTransactionId();
		 number--)
		trigger_row(number)->set = NULL;
}
