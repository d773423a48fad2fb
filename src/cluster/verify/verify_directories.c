/*
 * verify_directories.c
 *	  Checks the directory of a chain or a global index against the rows that it lists.
 *
 * In a chain, every entry, parent row and child row is an occurrence of a key
 * value.  They are fetched in batches and sorted by the value's hash, on disk if
 * need be, so that those of one value meet: first the entry, then parents, then
 * children.  No plan is used, since plans take for granted what is checked here.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "base/catalog/catalog.h"
#include "base/util/compat.h"
#include "base/util/owner_rights.h"
#include "cluster/verify/internal.h"
#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/directory/directory.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

#define BATCH_BLOCKS 128

/* Positions in the list of sources.  The children follow. */
#define SOURCE_DIRECTORY 0
#define SOURCE_PARENT 1

/* The columns that are sorted. */
enum
{
	OCCURRENCE_HASH,
	OCCURRENCE_SOURCE,
	OCCURRENCE_PARTITION,
	OCCURRENCE_VALUE,
	OCCURRENCE_COLUMNS
};

typedef struct Source
{
	const DistTable *table;
	const Key *key;
} Source;

typedef struct Occurrence
{
	int source;
	int partition; /* where the row is, or for an entry where it says that rows are */
	Datum *values;
	bool *nulls;
} Occurrence;

/* What has been seen of one value. */
typedef struct Value
{
	Occurrence first;
	int parents;
	int parent_partition; /* of the first parent */
} Value;

typedef struct ChainCheck
{
	Verification *verification;
	int nsources;
	Source *sources;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	uint64 faults[FAULT_KIND_COUNT];
} ChainCheck;

/* A key with a NULL has no entry, and is left out. */
static void
write_occurrence(StringInfo out, const DistTable *table, const Key *key, TupleTableSlot *slot,
				 int partition)
{
	Datum *values = palloc(key->ncolumns * sizeof(Datum));
	bool *nulls = palloc(key->ncolumns * sizeof(bool));
	StringInfoData value;
	bool isnull;

	initStringInfo(&value);
	for (int i = 0; i < key->ncolumns; i++)
	{
		values[i] = slot_getattr(slot, key->columns[i].attnum, &nulls[i]);
		if (nulls[i])
			return;
		value_write(&value, key->columns[i].type, values[i], false);
	}
	if (table->is_directory)
		partition = DatumGetInt16(slot_getattr(slot, key->ncolumns + 1, &isnull));

	pq_sendint64(out, key_hash(key, values, nulls, NULL));
	pq_sendint32(out, partition);
	pq_sendint32(out, value.len);
	pq_sendbytes(out, value.data, value.len);
}

static void
write_batch(StringInfo out, const DistTable *table, const Key *key, TableScanDesc scan,
			int partition)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate verify row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *slot = table_slot_create(scan->rs_rd, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		write_occurrence(out, table, key, slot, partition);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextDelete(scratch);
}

/* Replies whether more blocks follow, and then with the occurrences in this batch. */
void
serve_read_keys(StringInfo body, StringInfo reply)
{
	const DistTable *table = dist_table_by_id(pq_getmsgint(body, 4));
	int key_index = pq_getmsgint(body, 4);
	int partition = pq_getmsgint(body, 4);
	BlockNumber start = pq_getmsgint(body, 4);
	Snapshot snapshot = RegisterSnapshot(cut_read(body));
	Relation leaf;
	TableScanDesc scan;
	BlockNumber nblocks;

	if (key_index >= table->nkeys)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("this node's catalog lacks part of a chain"));

	leaf = leaf_open(table, partition, AccessShareLock);
	scan = table_beginscan_strat(leaf, snapshot, 0, NULL, true, false);
	nblocks = ((HeapScanDesc) scan)->rs_nblocks;

	pq_sendbyte(reply, start + BATCH_BLOCKS < nblocks);
	if (start < nblocks)
	{
		heap_setscanlimits(scan, start, Min(BATCH_BLOCKS, nblocks - start));
		write_batch(reply, table, &table->keys[key_index], scan, partition);
	}

	table_endscan(scan);
	table_close(leaf, AccessShareLock);
	UnregisterSnapshot(snapshot);
}

static void
sort_batch(ChainCheck *check, int source, StringInfo reply)
{
	TupleTableSlot *slot = check->slot;

	while (reply->cursor < reply->len)
	{
		int length;

		ExecClearTuple(slot);
		memset(slot->tts_isnull, 0, OCCURRENCE_COLUMNS * sizeof(bool));
		slot->tts_values[OCCURRENCE_HASH] = Int64GetDatum(pq_getmsgint64(reply));
		slot->tts_values[OCCURRENCE_SOURCE] = Int32GetDatum(source);
		slot->tts_values[OCCURRENCE_PARTITION] = Int32GetDatum(pq_getmsgint(reply, 4));
		length = pq_getmsgint(reply, 4);
		slot->tts_values[OCCURRENCE_VALUE] =
			PointerGetDatum(cstring_to_text_with_len(pq_getmsgbytes(reply, length), length));
		tuplesort_puttupleslot(check->sort, ExecStoreVirtualTuple(slot));
	}
}

static void
sort_partition(ChainCheck *check, int source, int partition, Cut *cut)
{
	const DistTable *table = check->sources[source].table;
	int node = node_to_read(check->verification, table->zone, partition);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "colocate verify keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool more = true;

	for (BlockNumber start = 0; more; start += BATCH_BLOCKS)
	{
		StringInfo body = makeStringInfo();
		StringInfo reply;

		pq_sendint32(body, table->id);
		pq_sendint32(body, check->sources[source].key - table->keys);
		pq_sendint32(body, partition);
		pq_sendint32(body, start);
		cut_write(body, cut);

		reply = request_wait(request_send(node, REQUEST_READ_KEYS, EFFECT_READS, body));
		more = pq_getmsgbyte(reply);
		sort_batch(check, source, reply);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static Occurrence
read_occurrence(const ChainCheck *check, TupleTableSlot *slot)
{
	Occurrence occurrence = {DatumGetInt32(slot->tts_values[OCCURRENCE_SOURCE]),
							 DatumGetInt32(slot->tts_values[OCCURRENCE_PARTITION])};
	const Key *key = check->sources[occurrence.source].key;
	bytea *bytes = DatumGetByteaPP(slot->tts_values[OCCURRENCE_VALUE]);
	StringInfo in = makeStringInfo();

	appendBinaryStringInfo(in, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
	occurrence.values = palloc(key->ncolumns * sizeof(Datum));
	occurrence.nulls = palloc(key->ncolumns * sizeof(bool));
	for (int i = 0; i < key->ncolumns; i++)
		occurrence.values[i] = value_read(in, key->columns[i].type, &occurrence.nulls[i]);
	return occurrence;
}

static Oid
equality_function(const KeyColumn *a, const KeyColumn *b)
{
	Oid left = lookup_type_cache(a->type, TYPECACHE_HASH_OPFAMILY)->hash_opintype;
	Oid right = lookup_type_cache(b->type, TYPECACHE_HASH_OPFAMILY)->hash_opintype;
	Oid equality = get_opfamily_member(a->hash_family, left, right, HTEqualStrategyNumber);

	if (!OidIsValid(equality))
		elog(ERROR, "no equality for types %u and %u in family %u", left, right, a->hash_family);
	return get_opcode(equality);
}

static bool
same_value(const ChainCheck *check, const Occurrence *a, const Occurrence *b)
{
	const Key *first = check->sources[a->source].key;
	const Key *second = check->sources[b->source].key;

	for (int i = 0; i < first->ncolumns; i++)
	{
		Oid equality = equality_function(&first->columns[i], &second->columns[i]);

		if (!DatumGetBool(OidFunctionCall2Coll(equality, first->columns[i].collation, a->values[i],
											   b->values[i])))
			return false;
	}
	return true;
}

static void
report_occurrence(ChainCheck *check, FaultKind kind, const Occurrence *occurrence, const char *what)
{
	const Source *source = &check->sources[occurrence->source];
	Fault fault = {kind, NO_NODE, NULL, occurrence->partition};

	if (++check->faults[kind] > MAX_LISTED_FAULTS)
		return;

	fault.object = describe_table(source->table);
	if (occurrence->source != SOURCE_DIRECTORY)
		fault.node = node_to_read(check->verification, source->table->zone, fault.partition);
	else
	{
		/* An entry's columns go by the parent's names. */
		fault.partition = NO_PARTITION;
		source = &check->sources[SOURCE_PARENT];
	}
	fault.detail = psprintf(
		"%s %s", describe_key(source->table, source->key, occurrence->values, occurrence->nulls),
		what);
	report_fault(check->verification, fault);
}

/* An entry and the parent decide together where children belong; if they disagree, nothing does. */
static void
check_occurrence(ChainCheck *check, Value *value, const Occurrence *occurrence, bool is_first)
{
	const Occurrence *entry = value->first.source == SOURCE_DIRECTORY ? &value->first : NULL;
	int npartitions = check->sources[SOURCE_PARENT].table->zone->npartitions;

	if (occurrence->source == SOURCE_DIRECTORY)
	{
		if (!is_first)
			report_occurrence(check, FAULT_WRONG_ENTRY, occurrence, "has more than one entry");
		else if (occurrence->partition < 0 || occurrence->partition >= npartitions)
			report_occurrence(
				check, FAULT_WRONG_ENTRY, occurrence,
				psprintf("is listed in partition %d, which does not exist", occurrence->partition));
		return;
	}

	if (is_first)
		report_occurrence(check, FAULT_MISSING_ENTRY, occurrence, "is not in the directory");

	if (occurrence->source == SOURCE_PARENT)
	{
		if (value->parents++ == 0)
			value->parent_partition = occurrence->partition;
		else
			report_occurrence(check, FAULT_DUPLICATE_KEY, occurrence,
							  psprintf("is also in partition %d", value->parent_partition));
		if (entry != NULL && occurrence->partition != entry->partition)
			report_occurrence(check, FAULT_WRONG_ENTRY, occurrence,
							  psprintf("is listed in partition %d", entry->partition));
		return;
	}

	if (value->parents > 0 && occurrence->partition == value->parent_partition)
		return;
	if (entry != NULL ? occurrence->partition != entry->partition : value->parents > 0)
		report_occurrence(check, FAULT_MISPLACED_ROW, occurrence,
						  psprintf("belongs in partition %d", value->parents > 0
																  ? value->parent_partition
																  : entry->partition));
}

/* "values" are those with the occurrence's hash, of which there is seldom more than one. */
static Value *
find_value(const ChainCheck *check, List *values, const Occurrence *occurrence)
{
	ListCell *cell;

	foreach (cell, values)
		if (same_value(check, &((Value *) lfirst(cell))->first, occurrence))
			return lfirst(cell);
	return NULL;
}

static void
check_occurrences(ChainCheck *check, TupleTableSlot *slot)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_hash = AllocSetContextCreate(caller, "same hash", ALLOCSET_DEFAULT_SIZES);
	MemoryContext per_row = AllocSetContextCreate(caller, "occurrence", ALLOCSET_DEFAULT_SIZES);
	List *values = NIL;
	int64 hash = 0;

	while (tuplesort_gettupleslot(check->sort, true, false, slot, NULL))
	{
		Occurrence occurrence;
		Value *value;
		bool is_first;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (DatumGetInt64(slot->tts_values[OCCURRENCE_HASH]) != hash)
		{
			hash = DatumGetInt64(slot->tts_values[OCCURRENCE_HASH]);
			values = NIL;
			MemoryContextReset(per_hash);
		}

		MemoryContextSwitchTo(per_row);
		occurrence = read_occurrence(check, slot);
		value = find_value(check, values, &occurrence);
		is_first = value == NULL;
		if (is_first)
		{
			MemoryContextSwitchTo(per_hash);
			value = palloc0(sizeof(Value));
			value->first = read_occurrence(check, slot);
			values = lappend(values, value);
			MemoryContextSwitchTo(per_row);
		}
		check_occurrence(check, value, &occurrence, is_first);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_row);
	}
	MemoryContextDelete(per_hash);
	MemoryContextDelete(per_row);
}

static void
find_sources(ChainCheck *check, const DistTable *directory)
{
	List *tables = lcons(unconstify(DistTable *, directory), chain_members(directory));
	const DistTable *parent = list_nth(tables, SOURCE_PARENT);

	check->nsources = list_length(tables);
	check->sources = palloc(check->nsources * sizeof(Source));
	for (int i = 0; i < check->nsources; i++)
	{
		const DistTable *table = list_nth(tables, i);

		check->sources[i] = (Source){table, &table->keys[0]};
	}
	for (int i = 1; i < parent->nkeys; i++)
		if (parent->keys[i].directory == directory->relid)
			check->sources[SOURCE_PARENT].key = &parent->keys[i];
}

static TupleDesc
occurrence_desc(void)
{
	static const Oid types[OCCURRENCE_COLUMNS] = {INT8OID, INT4OID, INT4OID, BYTEAOID};
	TupleDesc desc = CreateTemplateTupleDesc(OCCURRENCE_COLUMNS);

	for (int i = 0; i < OCCURRENCE_COLUMNS; i++)
		TupleDescInitEntry(desc, i + 1, NULL, types[i], -1, 0);
	return desc;
}

void
verify_chain(Verification *verification, const DistTable *directory, Cut *cut)
{
	TupleDesc desc = occurrence_desc();
	TupleTableSlot *sorted = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	AttrNumber order[] = {OCCURRENCE_HASH + 1, OCCURRENCE_SOURCE + 1, OCCURRENCE_PARTITION + 1};
	Oid operators[] = {Int8LessOperator, Int4LessOperator, Int4LessOperator};
	Oid collations[lengthof(order)] = {0};
	bool nulls_first[lengthof(order)] = {0};
	ChainCheck check = {.verification = verification};

	find_sources(&check, directory);
	check.slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	check.sort = tuplesort_begin_heap(desc, lengthof(order), order, operators, collations,
									  nulls_first, work_mem, NULL, TUPLESORT_NONE);

	for (int source = 0; source < check.nsources; source++)
		for (int p = 0; p < directory->zone->npartitions; p++)
			sort_partition(&check, source, p, cut);
	tuplesort_performsort(check.sort);
	check_occurrences(&check, sorted);

	for (FaultKind kind = 0; kind < FAULT_KIND_COUNT; kind++)
		if (check.faults[kind] > MAX_LISTED_FAULTS)
			report_fault(verification,
						 (Fault){kind, NO_NODE, describe_table(directory), NO_PARTITION,
								 psprintf("and " UINT64_FORMAT " more",
										  check.faults[kind] - MAX_LISTED_FAULTS)});

	ExecDropSingleTupleTableSlot(sorted);
	ExecDropSingleTupleTableSlot(check.slot);
	tuplesort_end(check.sort);
}

/* Of the entries for a table's rows, or without a maker, of the directory's own rows. */
static Digest
entries_digest(Relation rel, const EntryMaker *maker, TupleDesc entries, EState *estate)
{
	TableScanDesc scan = table_beginscan(rel, GetActiveSnapshot(), 0, NULL);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	TupleTableSlot *entry = MakeSingleTupleTableSlot(entries, &TTSOpsVirtual);
	FmgrInfo *outputs = digest_outputs(entries);
	Digest digest = {0};

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller;
		ItemPointerData local;

		if (maker && !entry_make(maker, row, global_tid_split(&row->tts_tid, &local), entry))
			continue;
		caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
		digest_add(&digest, outputs, maker ? entry : row);
		MemoryContextSwitchTo(caller);
		ResetPerTupleExprContext(estate);
	}
	ExecDropSingleTupleTableSlot(entry);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return digest;
}

/*
 * The directory cannot hold a value twice, so if it has exactly the entries
 * that the rows call for, the rows are unique.
 */
void
verify_global_index(Verification *verification, const DistTable *directory)
{
	Relation table = table_open(directory->directory_of, AccessShareLock);
	Relation entries = table_open(directory->relid, AccessShareLock);
	OwnerRights rights = owner_rights_begin(table);
	EState *estate = CreateExecutorState();
	EntryMaker maker = entry_maker(directory->unique_index, estate);
	Digest wanted = entries_digest(table, &maker, RelationGetDescr(entries), estate);
	Digest found = entries_digest(entries, NULL, RelationGetDescr(entries), estate);

	FreeExecutorState(estate);
	owner_rights_end(rights);
	table_close(entries, AccessShareLock);
	table_close(table, AccessShareLock);

	if ((wanted.rows != found.rows || wanted.sum != found.sum) &&
		get_index_isvalid(directory->unique_index))
		report_fault(
			verification,
			(Fault){found.rows < wanted.rows ? FAULT_MISSING_ENTRY : FAULT_WRONG_ENTRY, NO_NODE,
					describe_table(directory), NO_PARTITION,
					psprintf("its " UINT64_FORMAT " entries are not those of the " UINT64_FORMAT
							 " rows; REINDEX makes them anew",
							 found.rows, wanted.rows)});
}
