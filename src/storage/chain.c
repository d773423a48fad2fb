/*
 * chain.c
 *	  Keeps every chained row in its parent row's partition.
 *
 * A child's writer share-locks the directory entry of its key before it
 * writes.  A parent's writer makes a claim, which is settled after the
 * statement: the entry is locked exclusively and pointed at the parent, and
 * the rows at its old partition follow, making claims of their own.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "catalog/key_hash.h"
#include "remote/request.h"
#include "storage/chain.h"
#include "storage/changes.h"
#include "storage/global_index.h"
#include "storage/global_tid.h"
#include "storage/outbox.h"
#include "storage/row_cache.h"
#include "storage/row_search.h"
#include "storage/spool.h"
#include "storage/transaction_hash.h"

/* Large, because each batch scans the partitions of a child whose key has no index. */
#define CLAIM_BATCH 25000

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

typedef struct ClaimHeader
{
	uint64 hash;
	int32 table;
	int16 key;
	int16 partition;
} ClaimHeader;

/* Claims on different values of one key. */
typedef struct Claims
{
	OpenTable *table;
	const Key *key;
	CommandId cid;
	int count;
	KeyValue values[CLAIM_BATCH];
	uint64 hashes[CLAIM_BATCH];
	int partitions[CLAIM_BATCH];
	RowResult entries[CLAIM_BATCH];
} Claims;

/* Where rows are looked for on behalf of claims. */
typedef struct Probes
{
	Claims *claims;
	OpenTable *table;
	int count;
	KeyValue values[2 * CLAIM_BATCH];
	int partitions[2 * CLAIM_BATCH];
	int claim[2 * CLAIM_BATCH];
	int found[2 * CLAIM_BATCH];
} Probes;

static TransactionHash held = {"colocate held entries", sizeof(EntryKey), sizeof(HeldEntry)};
static Spool *claim_queue;

void
chain_forget_locks(void)
{
	transaction_hash_reset(&held);
}

static void
refuse_on_link(const OpenTable *table)
{
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write a chain key of \"%s\" from here",
					   RelationGetRelationName(table->shell)),
				errdetail("The statement is running on behalf of another node's session."));
}

static void
entry_store(TupleTableSlot *entry, const Key *key, const KeyValue *value, int partition)
{
	ExecClearTuple(entry);
	memset(entry->tts_isnull, false, key->ncolumns + 1);
	memcpy(entry->tts_values, value->values, key->ncolumns * sizeof(Datum));
	entry->tts_values[key->ncolumns] = Int16GetDatum(partition);
	ExecStoreVirtualTuple(entry);
}

/* An operation for entries of a key's directory, whose partition is yet to be set. */
static RowOp
entry_op(RowOpKind kind, const Key *key, CommandId cid)
{
	OpenTable *directory = open_table(key->directory);

	return (RowOp){.kind = kind,
				   .table = directory,
				   .cid = cid,
				   .row = MakeSingleTupleTableSlot(directory->desc, &TTSOpsHeapTuple),
				   .snapshot = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : NULL};
}

/* Whether another transaction has pointed an entry elsewhere, at whatever time. */
#define entry_was_moved(result) ((result)->updated && !(result)->own)

/*
 * A move that has committed at the directory may not have at the partitions.
 * Rows added there meanwhile would pass for all of their value's rows with a
 * reader that follows a hint.  Nodes agree on a cut only once it is over.
 */
static void
await_moves(void)
{
	Snapshot latest;

	/* Then the move is in the transaction's own cut, or it has failed. */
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
	entry_store(op->row, key, value, *partition);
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
	RowOp op = entry_op(OP_SHARE_ENTRY, key, cid);
	HeldEntry **entries = palloc0(count * sizeof(HeldEntry *));
	RowResult **answers = palloc0(count * sizeof(RowResult *));
	bool asked = false;
	bool moved = false;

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
		moved |= entry_was_moved(answers[i]);
		if (answers[i]->entry >= 0)
			partitions[i] = answers[i]->entry;
		if (entries[i]->answer == answers[i])
		{
			entries[i]->answer = NULL;
			entries[i]->partition = partitions[i];
			directory_hint_set(key, entries[i]->key.hash, partitions[i]);
		}
	}
	if (moved)
		await_moves();
}

void
chain_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
{
	MemoryContext scratch =
		AllocSetContextCreate(workspace->context, "colocate chain", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	refuse_on_link(table);

	/* The locks remain.  A load in no order pays for this by asking for each entry again. */
	if (transaction_hash_size(&held) > get_hash_memory_limit())
		chain_forget_locks();
	place_rows(table, rows, count, cid, partitions);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition)
{
	RowKeyValue room;
	const KeyValue *value = key_value_of(key, row, &room);
	ClaimHeader header = {key_value_hash(key, value), table->dist->id, key - table->dist->keys,
						  partition};

	if (key_value_has_null(key, value))
		return;
	refuse_on_link(table);

	if (claim_queue == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(workspace->context);

		workspace_attach((void **) &claim_queue, sizeof(Spool));
		spool_init(claim_queue);
		MemoryContextSwitchTo(caller);
	}
	appendBinaryStringInfoNT(&claim_queue->tail, (char *) &header, sizeof(header));
	key_value_write(&claim_queue->tail, key, value);
	spool_spill(claim_queue);
	workspace->moves_descendants = true;
}

void
chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row, int partition)
{
	for (int i = 1; i < table->dist->nplacing_keys; i++)
		if (old == NULL || !key_is_unchanged(&table->dist->keys[i], old, row))
			chain_claim(table, &table->dist->keys[i], row, partition);
}

/* Reads claims up to one for another key, or a second one for a value. */
static Claims *
claims_read(StringInfo in)
{
	Claims *claims = palloc(sizeof(Claims));
	Bitmapset *hashes_seen = NULL;

	claims->count = 0;
	while (in->cursor < in->len && claims->count < CLAIM_BATCH)
	{
		ClaimHeader header;
		OpenTable *table;
		bool repeated = false;
		int bit;

		memcpy(&header, in->data + in->cursor, sizeof(header));
		table = open_table_by_id(header.table);
		bit = header.hash >> 44;
		if (bms_is_member(bit, hashes_seen))
			for (int i = 0; i < claims->count; i++)
				repeated |= claims->hashes[i] == header.hash;
		if (repeated || (claims->count > 0 && claims->key != &table->dist->keys[header.key]))
			break;

		in->cursor += sizeof(header);
		hashes_seen = bms_add_member(hashes_seen, bit);
		claims->table = table;
		claims->key = &table->dist->keys[header.key];
		claims->values[claims->count] = key_value_read(in, claims->key);
		claims->hashes[claims->count] = header.hash;
		claims->partitions[claims->count++] = header.partition;
	}
	return claims;
}

static void
claims_enter(Claims *claims)
{
	RowOp op = entry_op(OP_CLAIM_ENTRY, claims->key, claims->cid);
	bool moved = false;

	for (int i = 0; i < claims->count; i++)
	{
		EntryKey key = {claims->hashes[i], claims->key->directory};
		HeldEntry *entry = transaction_hash_find(&held, &key);

		if (entry != NULL)
			entry->is_set = false;
		directory_hint_set(claims->key, claims->hashes[i], claims->partitions[i]);

		op.partition = hash_partition(op.table->dist->zone, claims->hashes[i]);
		entry_store(op.row, claims->key, &claims->values[i], claims->partitions[i]);
		outbox_add(&op, &claims->entries[i]);
	}
	outbox_wait();

	for (int i = 0; i < claims->count; i++)
		moved |= entry_was_moved(&claims->entries[i]);
	if (moved)
		await_moves();
}

static void
probe_add(Probes *probes, int claim, int partition)
{
	probes->values[probes->count] = probes->claims->values[claim];
	probes->partitions[probes->count] = partition;
	probes->found[probes->count] = 0;
	probes->claim[probes->count++] = claim;
}

static bool
probes_search(Probes *probes, SearchPurpose purpose, const Key *key,
			  void (*visit)(const FoundRow *, void *))
{
	RowSearch search = {.purpose = purpose,
						.table = probes->table->dist,
						.key = key,
						.count = probes->count,
						.values = probes->values,
						.partitions = probes->partitions,
						.cid = probes->claims->cid + 1,
						.visit = visit,
						.arg = probes};

	if (IsolationUsesXactSnapshot())
	{
		search.cut = cut_for(GetTransactionSnapshot(), false);
		for (int i = 0; i < probes->count; i++)
			cut_ensure(search.cut, NODE_SET(primary_of(search.table, probes->partitions[i])));
	}
	return row_search(&search);
}

static int
errdetail_chain_key(Relation rel, const Key *key, const KeyValue *value)
{
	StringInfoData names;
	StringInfoData values;

	if (check_enable_rls(RelationGetRelid(rel), InvalidOid, true) == RLS_ENABLED ||
		pg_class_aclcheck(RelationGetRelid(rel), GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return 0;

	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < key->ncolumns; i++)
	{
		char *name = get_attname(RelationGetRelid(rel), key->columns[i].attnum, false);
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(value->types[i], &output, &is_varlena);
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
		appendStringInfo(&values, "%s%s", i > 0 ? ", " : "",
						 OidOutputFunctionCall(output, value->values[i]));
	}
	return errdetail("Key (%s)=(%s) already exists.", names.data, values.data);
}

static void
count_parent(const FoundRow *found, void *arg)
{
	Probes *probes = arg;
	Claims *claims = probes->claims;
	int claim = probes->claim[found->position];
	int allowed = probes->partitions[found->position] == claims->partitions[claim] ? 1 : 0;
	Relation shell = claims->table->shell;

	if (++probes->found[found->position] > allowed)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("duplicate chain key value in table \"%s\"", RelationGetRelationName(shell)),
				errdetail_chain_key(shell, claims->key, &claims->values[claim]),
				errhint("Rows of other tables are stored with the one row that has this value. "
						"To allow several, colocate those tables with COLOCATE BY HASH."),
				errtable(shell));
}

/* Another parent can only be where the entry pointed, or beside the new one. */
static void
claims_check_unique(Claims *claims, Probes *probes)
{
	probes->table = claims->table;
	probes->count = 0;
	for (int i = 0; i < claims->count; i++)
	{
		int before = claims->entries[i].entry;

		if (before >= 0)
			probe_add(probes, i, before);
		if (before >= 0 && before != claims->partitions[i])
			probe_add(probes, i, claims->partitions[i]);
	}
	if (probes->count > 0)
		probes_search(probes, SEARCH_PARENTS, claims->key, count_parent);
}

static void
move_row(const FoundRow *found, void *arg)
{
	Probes *probes = arg;
	OpenTable *table = probes->table;
	RowOp delete = {.kind = OP_DELETE, .table = table, .cid = probes->claims->cid, .moving = true};
	RowOp insert = {.kind = OP_INSERT, .table = table, .cid = delete.cid, .row = found->row};

	delete.partition = global_tid_split(&found->tid, &delete.tid);
	insert.partition = probes->claims->partitions[probes->claim[found->position]];
	outbox_add(&delete, NULL);
	chain_note_parent(table, NULL, found->row, insert.partition);
	global_entries_move(table, found->row, delete.partition, insert.partition, delete.cid);

	/* Only a row that this transaction wrote can have a trigger pending. */
	if (found->own && table->shell->trigdesc != NULL)
		moved_row_add(table, found->tid, outbox_run(&insert).tid);
	else
		outbox_add(&insert, NULL);
}

static void
move_children(Probes *probes)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate move", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool finished;

	do
	{
		finished =
			probes_search(probes, SEARCH_DESCENDANTS, &probes->table->dist->keys[0], move_row);
		global_entries_release();
		outbox_wait();
		MemoryContextReset(scratch);
	} while (!finished);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
claims_move_descendants(Claims *claims, Probes *probes)
{
	ListCell *cell;

	probes->count = 0;
	for (int i = 0; i < claims->count; i++)
		if (claims->entries[i].entry >= 0 && claims->entries[i].entry != claims->partitions[i])
			probe_add(probes, i, claims->entries[i].entry);
	if (probes->count == 0)
		return;

	row_cache_reset();
	foreach (cell, claims->table->dist->children)
	{
		probes->table = open_table(lfirst_oid(cell));
		if (probes->table->dist->keys[0].directory == claims->key->directory)
			move_children(probes);
	}
}

static void
claims_settle(Claims *claims)
{
	Probes *probes = palloc(sizeof(Probes));

	/* A command cannot move the rows, or change the entries, that it wrote itself. */
	GetCurrentCommandId(true);
	CommandCounterIncrement();
	claims->cid = GetCurrentCommandId(true);
	probes->claims = claims;

	claims_enter(claims);
	claims_check_unique(claims, probes);
	claims_move_descendants(claims, probes);
}

void
chain_settle(void)
{
	MemoryContext scratch;
	StringInfoData chunk;

	if (claim_queue == NULL || spool_is_empty(claim_queue))
		return;
	scratch = AllocSetContextCreate(workspace->context, "colocate chain", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&chunk);

	while (spool_take(claim_queue, &chunk))
	{
		while (chunk.cursor < chunk.len)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);

			CHECK_FOR_INTERRUPTS();
			claims_settle(claims_read(&chunk));
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
		resetStringInfo(&chunk);
	}

	changes_flush();
	CommandCounterIncrement();
	pfree(chunk.data);
	MemoryContextDelete(scratch);
}
