/*
 * chain.c
 *	  Keeps each chained row in the partition of its parent.
 *
 * The entry of a value in the chain's directory names the partition of all rows with that value,
 * and the row lock on the entry orders their writers.
 *
 * A child's writer share-locks the entry before it writes, and stores its row where the entry
 * points.  A parent's writer stores its row first and notes a claim, which is settled after the
 * statement: it locks the entry exclusively, points it at the parent, and relocates the rows that
 * are in the old partition.  Those may be parents too, and make claims of their own.
 *
 * So no child is left behind.  If its writer comes first, the parent's writer waits for the entry
 * and then finds the child.  If it comes second, it waits and then reads the new partition.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "base/catalog/catalog.h"
#include "base/util/spool.h"
#include "base/util/transaction_hash.h"
#include "network/link/link.h"
#include "storage/directory/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

/* Whether another transaction has pointed an entry elsewhere, at whatever time. */
#define entry_was_relocated(result) ((result)->updated && !(result)->own)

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

/* For an entry that is about to be pointed elsewhere, so that the next child asks again. */
static void
chain_forget_lock(const Key *key, uint64 hash)
{
	HeldEntry *entry = transaction_hash_find(&held, &(EntryKey){hash, key->directory});

	if (entry != NULL)
		entry->is_set = false;
}

static void
chain_refuse_on_link(const OpenTable *table)
{
	if (serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write a chain key of \"%s\" from here",
					   RelationGetRelationName(table->shell)),
				errdetail("The statement is running on behalf of another node's session."));
}

static void
chain_entry_store(TupleTableSlot *entry, const Key *key, const KeyValue *value, int partition)
{
	ExecClearTuple(entry);
	memset(entry->tts_isnull, false, key->ncolumns + 1);
	memcpy(entry->tts_values, value->values, key->ncolumns * sizeof(Datum));
	entry->tts_values[key->ncolumns] = Int16GetDatum(partition);
	ExecStoreVirtualTuple(entry);
}

/* An operation on entries of a key's directory.  The caller fills in the row and partition. */
static RowOp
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
 * Called after locking an entry that another transaction has pointed elsewhere, to wait until that
 * transaction has committed on every node.
 *
 * We got the lock because it has committed on the directory's node, but it may still be prepared in
 * the new partition.  Suppose that we added a row there and committed.  A reader that follows a
 * hint to that partition would find our row, take the hint as confirmed, and miss the relocated
 * rows.  Taking a cut prevents that, as it waits until each commit that a node shows is final.
 */
static void
chain_await_relocations(void)
{
	Snapshot latest;

	/* Then directory_entry_lock() has failed unless the transaction's own cut shows it. */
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

/* Entries are remembered by their hash, which two values may share. */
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

/* Asks for the entry's lock unless it is held.  Sets the partition, or the pending answer. */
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
route_rows(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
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
chain_route(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid, int *partitions)
{
	MemoryContext scratch =
		AllocSetContextCreate(workspace->context, "colocate chain", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	chain_refuse_on_link(table);

	/* The locks themselves remain, so forgetting them only costs asking again. */
	if (transaction_hash_size(&held) > get_hash_memory_limit())
		chain_forget_locks();
	route_rows(table, rows, count, cid, partitions);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Claims */

/* Large, because each batch scans the partitions of a child whose key has no index. */
#define CLAIM_BATCH 25000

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
	List *followed; /* FollowedRows */
} Probes;

/* A relocated row whose new TID is to be noted. */
typedef struct FollowedRow
{
	ItemPointerData from;
	CommandId written_by;
	RowResult inserted;
} FollowedRow;

/* A Spool of claims for each depth of table, from the top of a chain down. */
static List **claim_queues;

static Spool *
claim_queue_of(const DistTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(workspace->context);
	int depth = 0;

	for (; OidIsValid(table->parent); table = dist_table(table->parent))
		depth++;
	if (claim_queues == NULL)
		workspace_attach((void **) &claim_queues, sizeof(List *));
	while (list_length(*claim_queues) <= depth)
	{
		*claim_queues = lappend(*claim_queues, palloc0(sizeof(Spool)));
		spool_init(llast(*claim_queues));
	}
	MemoryContextSwitchTo(caller);
	return list_nth(*claim_queues, depth);
}

void
chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition)
{
	RowKeyValue room;
	const KeyValue *value = key_value_of(key, row, &room);
	ClaimHeader header = {key_value_hash(key, value), table->dist->id, key - table->dist->keys,
						  partition};
	Spool *queue;

	if (key_value_has_null(key, value))
		return;
	chain_refuse_on_link(table);

	queue = claim_queue_of(table->dist);
	appendBinaryStringInfoNT(&queue->tail, (char *) &header, sizeof(header));
	key_value_write(&queue->tail, key, value);
	spool_spill(queue);
	workspace->relocates_descendants = true;
}

void
chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row, int partition)
{
	for (int i = 1; i < table->dist->nplacing_keys; i++)
		if (old == NULL || !key_is_unchanged(&table->dist->keys[i], old, row))
			chain_claim(table, &table->dist->keys[i], row, partition);
}

/*
 * Reads claims up to one for another key, or a second one for a value.  A batch runs under one
 * command id, and a command cannot update an entry that it has written itself.
 */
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

/* Locks the entries exclusively, and points them at the new parents. */
static void
claims_enter(Claims *claims)
{
	RowOp op = chain_entry_op(OP_CLAIM_ENTRY, claims->key, claims->cid);
	bool relocated = false;

	for (int i = 0; i < claims->count; i++)
	{
		chain_forget_lock(claims->key, claims->hashes[i]);
		directory_hint_set(claims->key, claims->hashes[i], claims->partitions[i]);

		op.partition = hash_partition(op.table->dist->zone, claims->hashes[i]);
		chain_entry_store(op.row, claims->key, &claims->values[i], claims->partitions[i]);
		outbox_add(&op, &claims->entries[i]);
	}
	outbox_wait();

	for (int i = 0; i < claims->count; i++)
		relocated |= entry_was_relocated(&claims->entries[i]);
	if (relocated)
		chain_await_relocations();
}

static void
probe_add(Probes *probes, int claim, int partition)
{
	probes->values[probes->count] = probes->claims->values[claim];
	probes->partitions[probes->count] = partition;
	probes->found[probes->count] = 0;
	probes->claim[probes->count++] = claim;
}

/* Searches under the id after the batch's own, which hides the rows that it has deleted. */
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
		cut_ensure(search.cut);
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

/*
 * Another parent with the value can only be where the entry pointed, or in the partition of the new
 * one.  If there was no entry, there is none.
 */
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
relocate_row(const FoundRow *found, void *arg)
{
	Probes *probes = arg;
	OpenTable *table = probes->table;
	RowOp delete = {
		.kind = OP_DELETE, .table = table, .cid = probes->claims->cid, .relocating = true};
	RowOp insert = {.kind = OP_INSERT, .table = table, .cid = delete.cid, .row = found->row};

	delete.with_parent = true;
	delete.partition = global_tid_split(&found->tid, &delete.tid);
	insert.partition = probes->claims->partitions[probes->claim[found->position]];
	outbox_add(&delete, NULL);
	chain_note_parent(table, NULL, found->row, insert.partition);
	global_entries_relocate(table, found->row, delete.partition, insert.partition, delete.cid);

	/* The copy of another transaction's row must not pass for one that we have written. */
	insert.with_parent = found->written_by == InvalidCommandId;
	if (insert.with_parent)
		insert.cid = relocation_carrier(delete.cid);

	/* Only a row that this transaction wrote can have a trigger pending. */
	if ((found->written_by != InvalidCommandId && table->shell->trigdesc != NULL) ||
		relocations_are_watched(table, RELOCATED_WITH_PARENT))
	{
		FollowedRow *row = palloc(sizeof(FollowedRow));

		*row = (FollowedRow){found->tid, found->written_by};
		probes->followed = lappend(probes->followed, row);
		outbox_add(&insert, &row->inserted);
	}
	else
		outbox_add(&insert, NULL);
}

/* A search may return only some of the rows, so it is repeated after those have been relocated. */
static void
relocate_children(Probes *probes)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate relocation", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool finished;
	ListCell *cell;

	do
	{
		probes->followed = NIL;
		finished =
			probes_search(probes, SEARCH_DESCENDANTS, &probes->table->dist->keys[0], relocate_row);
		global_entries_release();
		outbox_wait();
		foreach (cell, probes->followed)
		{
			const FollowedRow *row = lfirst(cell);

			relocated_row_add_descendant(probes->table, row->from, row->inserted.tid,
										 probes->claims->cid, row->written_by);
		}
		MemoryContextReset(scratch);
	} while (!finished);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
claims_relocate_descendants(Claims *claims, Probes *probes)
{
	ListCell *cell;

	probes->count = 0;
	for (int i = 0; i < claims->count; i++)
		if (claims->entries[i].entry >= 0 && claims->entries[i].entry != claims->partitions[i])
			probe_add(probes, i, claims->entries[i].entry);
	if (probes->count == 0)
		return;

	/* Or an update would trust a cached lock, and be queued for a row that has left. */
	row_cache_reset();
	foreach (cell, claims->table->dist->children)
	{
		const DistTable *child = dist_table(lfirst_oid(cell));

		if (child != NULL && child->keys[0].directory != claims->key->directory)
			continue;

		/* Before we learn of its global indexes, since whoever adds one waits for this lock. */
		LockRelationOid(lfirst_oid(cell), RowExclusiveLock);
		probes->table = open_table_to_write(lfirst_oid(cell));
		relocate_children(probes);
	}
}

static void
claims_settle(Claims *claims)
{
	Probes *probes = palloc(sizeof(Probes));

	claims->cid = relocation_commands_take();
	probes->claims = claims;

	/*
	 * The entries come first.  A child's writer that got its share lock after our search would add
	 * a row to the old partition, where nobody would look for it again.
	 */
	claims_enter(claims);
	claims_check_unique(claims, probes);
	claims_relocate_descendants(claims, probes);
}

static bool settle_from(int depth);

static void
settle_batch(StringInfo in, void *depth)
{
	claims_settle(claims_read(in));
	(void) settle_from(*(int *) depth + 1);
}

/*
 * Settles the claims of this depth and below, and returns whether there were any.  Deeper ones
 * always come first: a claim names its row's partition, and would be wrong once the row had been
 * relocated with an ancestor.
 */
static bool
settle_from(int depth)
{
	Spool *queue;
	bool settled;

	if (depth == list_length(*claim_queues))
		return false;
	check_stack_depth();
	settled = settle_from(depth + 1);
	queue = list_nth(*claim_queues, depth);
	if (spool_is_empty(queue))
		return settled;
	spool_drain(queue, workspace->context, settle_batch, &depth);
	return true;
}

void
chain_settle(void)
{
	/* The searches read the leaves, and would miss a row that is still on its way there. */
	Assert(workspace_entered() && outbox_busy_nodes() == 0);

	if (claim_queues == NULL || !settle_from(0))
		return;
	changes_flush();
	CommandCounterIncrement();
}
