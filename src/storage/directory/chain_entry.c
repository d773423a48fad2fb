/*
 * chain_entry.c
 *	  Locks the entries of a chain's directory, and places children by them.
 *
 * A child's writer share-locks the directory entry of its key before it writes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/transaction_hash.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/write/write.h"

typedef struct EntryKey
{
	uint64 hash;
	uint64 directory;
} EntryKey;

/* A directory entry that this transaction has locked, or is asking for. */
typedef struct HeldEntry
{
	EntryKey key;
	bool is_set;
	Datum value; /* itself if it is a single one passed by value, and else its row */
	int partition;
	RowResult *answer; /* until it has come */
} HeldEntry;

static TransactionHash held = {"colocate held entries", sizeof(EntryKey), sizeof(HeldEntry)};

void
chain_forget_locks(void)
{
	transaction_hash_reset(&held);
}

void
chain_forget_lock(const Key *key, uint64 hash)
{
	HeldEntry *entry = transaction_hash_find(&held, &(EntryKey){hash, key->directory});

	if (entry != NULL)
		entry->is_set = false;
}

void
chain_refuse_on_link(const OpenTable *table)
{
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write a chain key of \"%s\" from here",
					   RelationGetRelationName(table->shell)),
				errdetail("The statement is running on behalf of another node's session."));
}

void
chain_entry_store(TupleTableSlot *entry, const Key *key, const KeyValue *value, int partition)
{
	ExecClearTuple(entry);
	memset(entry->tts_isnull, false, key->ncolumns + 1);
	memcpy(entry->tts_values, value->values, key->ncolumns * sizeof(Datum));
	entry->tts_values[key->ncolumns] = Int16GetDatum(partition);
	ExecStoreVirtualTuple(entry);
}

RowOp
chain_entry_op(RowOpKind kind, const Key *key, CommandId cid)
{
	OpenTable *directory = open_table(key->directory);

	return (RowOp){.kind = kind,
				   .table = directory,
				   .cid = cid,
				   .row = MakeSingleTupleTableSlot(directory->desc, &TTSOpsHeapTuple),
				   .snapshot = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : NULL};
}

/*
 * A relocation that has committed at the directory may not have at the partitions.
 * Rows added there meanwhile would pass for all of their value's rows with a
 * reader that follows a hint.  Nodes agree on a cut only once it is over.
 */
void
chain_await_relocations(void)
{
	Snapshot latest;

	/* Then the relocation is in the transaction's own cut, or it has failed. */
	if (IsolationUsesXactSnapshot())
		return;
	if (cuts_stay_local)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write a chain key that has moved while all nodes run at once"),
				errhint("Pass in_turn => true."));
	latest = RegisterSnapshot(GetLatestSnapshot());
	cut_take(cut_for(latest, true), cluster_get()->nodes);
	UnregisterSnapshot(latest);
}

static bool
fits_in_datum(const OpenTable *directory)
{
	return directory->dist->keys[0].ncolumns == 1 && TupleDescAttr(directory->desc, 0)->attbyval;
}

static bool
held_entry_is(const HeldEntry *entry, const RowOp *op)
{
	OpenTable *directory = op->table;
	bool same;

	if (!entry->is_set || fits_in_datum(directory))
		return entry->is_set && entry->value == op->row->tts_values[0];
	ExecStoreHeapTuple((HeapTuple) DatumGetPointer(entry->value), directory->old, false);
	same = key_is_unchanged(&directory->dist->keys[0], directory->old, op->row);
	ExecClearTuple(directory->old);
	return same;
}

/* Sets either the partition, or the answer that will tell it. */
static HeldEntry *
share_entry(RowOp *op, const Key *key, const KeyValue *value, uint64 hash, int *partition,
			RowResult **answer)
{
	EntryKey entry_key = {hash, key->directory};
	HeldEntry *entry = transaction_hash_enter(&held, &entry_key);

	op->partition = *partition;
	chain_entry_store(op->row, key, value, *partition);
	if (!held_entry_is(entry, op))
	{
		MemoryContext caller = MemoryContextSwitchTo(held.context);

		entry->value = fits_in_datum(op->table) ? op->row->tts_values[0]
												: PointerGetDatum(ExecCopySlotHeapTuple(op->row));
		entry->is_set = true;
		MemoryContextSwitchTo(caller);
		entry->answer = palloc(sizeof(RowResult));
		entry->partition = *partition;
		outbox_add(op, entry->answer);
	}
	*partition = entry->partition;
	*answer = entry->answer;
	return entry;
}

static void
place_rows(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
{
	const Key *key = &table->dist->keys[0];
	RowOp op = chain_entry_op(OP_SHARE_ENTRY, key, cid);
	HeldEntry **entries = palloc0(count * sizeof(HeldEntry *));
	RowResult **answers = palloc0(count * sizeof(RowResult *));
	bool asked = false;
	bool relocated = false;

	for (int i = 0; i < count; i++)
	{
		RowKeyValue room;
		const KeyValue *value;
		uint64 hash;

		/* Children of one parent tend to come together. */
		if (i > 0 && key_is_unchanged(key, rows[i - 1], rows[i]))
		{
			partitions[i] = partitions[i - 1];
			entries[i] = entries[i - 1];
			answers[i] = answers[i - 1];
			continue;
		}

		value = key_value_of(key, rows[i], &room);
		hash = key_value_hash(key, value);
		partitions[i] = hash_partition(table->dist->zone, hash);
		if (!key_value_has_null(key, value))
			entries[i] = share_entry(&op, key, value, hash, &partitions[i], &answers[i]);
		asked |= answers[i] != NULL;
	}
	if (asked)
		outbox_wait_for_entries();

	for (int i = 0; i < count; i++)
	{
		if (answers[i] == NULL)
			continue;
		relocated |= entry_was_relocated(answers[i]);
		if (answers[i]->entry >= 0)
			partitions[i] = answers[i]->entry;
		if (entries[i]->answer == answers[i])
		{
			entries[i]->answer = NULL;
			entries[i]->partition = partitions[i];
			directory_hint_set(key, entries[i]->key.hash, partitions[i]);
		}
	}
	if (relocated)
		chain_await_relocations();
}

void
chain_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
{
	MemoryContext scratch =
		AllocSetContextCreate(workspace->context, "colocate chain", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	chain_refuse_on_link(table);

	/* The locks remain.  A load in no order pays for this by asking for each entry again. */
	if (transaction_hash_size(&held) > get_hash_memory_limit())
		chain_forget_locks();
	place_rows(table, rows, count, cid, partitions);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
