/*
 * row_search.c
 *	  Finds the rows with given key values in given partitions.
 *
 * A search reads under a snapshot, or locks the latest rows on behalf of a claim in chain.c, or
 * tells reclaim.c which entries it can have and which are in use.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/table.h"
#include "access/tableam.h"
#include "libpq/pqformat.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/directory/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"

#define REPLY_LIMIT (4 * 1024 * 1024)
#define END_OF_ROWS (-1)

#define search_locks(purpose) ((purpose) != SEARCH_READ && (purpose) != SEARCH_USES)

/* A search in one leaf. */
typedef struct LeafSearch
{
	SearchPurpose purpose;
	const Key *key;
	CommandId cid;
	Snapshot snapshot;
	StringInfo reply;

	int partition;
	Relation leaf;
	RowCodec *codec;
	int count;
	KeyValue *values;
	int *positions;

	SnapshotData dirty;
	TransactionId prepared;
	TupleTableSlot *locked;
	bool *used; /* for each value */
} LeafSearch;

static void
serialization_failure(void)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent update"),
			errdetail("Another transaction has changed the rows with this chain key."));
}

static bool
reply_row(TupleTableSlot *row, int position, void *arg)
{
	LeafSearch *search = arg;
	ItemPointerData tid = global_tid_make(search->partition, &row->tts_tid);

	pq_sendint32(search->reply, search->positions[position]);
	appendBinaryStringInfoNT(search->reply, (char *) &tid, sizeof(tid));
	pq_sendint32(search->reply, row_written_by(ExecFetchSlotHeapTuple(row, false, NULL)->t_data));
	row_write(search->codec, search->reply, row);
	return search->purpose != SEARCH_DESCENDANTS || search->reply->len < REPLY_LIMIT;
}

/*
 * An inserter that still has a backend has yet to ask for the entry that we hold, and settles its
 * own claim afterwards.  Waiting for it would deadlock.  BackendXidGetPid() gives 0 for a prepared
 * transaction.
 */
static bool
note_prepared_inserter(TupleTableSlot *row, int position, void *arg)
{
	LeafSearch *search = arg;
	TransactionId inserter = search->dirty.xmin;

	if (TransactionIdIsValid(inserter) &&
		BackendXidGetPid(SubTransGetTopmostTransaction(inserter)) == 0)
		search->prepared = inserter;
	return !TransactionIdIsValid(search->prepared);
}

/*
 * The caller holds the values' entries exclusively, so whoever locked one before has ended on the
 * directory's node.  It may still be prepared on this one, though.  Our snapshot would then miss
 * its rows, and they would appear here after all others had been relocated.
 */
static void
await_prepared_inserters(LeafSearch *search)
{
	for (;;)
	{
		search->prepared = InvalidTransactionId;
		InitDirtySnapshot(search->dirty);
		if (key_search(search->leaf, search->key, search->values, search->count, &search->dirty,
					   note_prepared_inserter, search))
			return;
		XactLockTableWait(search->prepared, NULL, NULL, XLTW_None);
	}
}

/* Returns whether the row, in the version now in search->locked, is still there. */
static bool
lock_row(LeafSearch *search, TupleTableSlot *row, int position, bool *changed)
{
	LockTupleMode mode = search->purpose == SEARCH_PARENTS ? LockTupleShare : LockTupleExclusive;
	ItemPointerData tid = row->tts_tid;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(
		search->leaf, &tid, SnapshotAny, search->locked, search->cid, mode, LockWaitBlock,
		TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS | TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result != TM_Ok && result != TM_Deleted)
		elog(ERROR, "unexpected status %d for a chained row", result);
	*changed = result != TM_Ok || failure.traversed;
	return result == TM_Ok && (!failure.traversed || row_has_key_value(search->key, search->locked,
																	   &search->values[position]));
}

static bool
lock_and_reply(TupleTableSlot *row, int position, void *arg)
{
	LeafSearch *search = arg;
	bool changed;

	if (row_is_own(row))
		return reply_row(row, position, search);
	if (!lock_row(search, row, position, &changed))
		return true;

	/* Relocating a row that the transaction cannot see would make it visible. */
	if (search->snapshot != NULL && search->purpose == SEARCH_DESCENDANTS &&
		!table_tuple_satisfies_snapshot(search->leaf, search->locked, search->snapshot))
		serialization_failure();
	return reply_row(search->locked, position, search);
}

/*
 * A row that our snapshot shows but another transaction has replaced cannot be relocated.  We would
 * go on seeing it, in a partition to which the entry no longer leads.
 */
static bool
require_unchanged(TupleTableSlot *row, int position, void *arg)
{
	bool changed = false;

	if (!row_is_own(row))
		lock_row(arg, row, position, &changed);
	if (changed)
		serialization_failure();
	return true;
}

static bool
search_as_of(LeafSearch *search, Snapshot snapshot, RowVisitor visit)
{
	bool finished;

	PushCopiedSnapshot(snapshot);
	GetActiveSnapshot()->curcid = search->cid;
	finished = key_search(search->leaf, search->key, search->values, search->count,
						  GetActiveSnapshot(), visit, search);
	PopActiveSnapshot();
	return finished;
}

static bool
search_latest(LeafSearch *search)
{
	bool finished;

	search->locked = table_slot_create(search->leaf, NULL);

	/* Before GetLatestSnapshot(), so that the snapshot shows what they have committed. */
	await_prepared_inserters(search);
	if (search->snapshot != NULL)
		search_as_of(search, search->snapshot, require_unchanged);
	finished = search_as_of(search, GetLatestSnapshot(), lock_and_reply);
	ExecDropSingleTupleTableSlot(search->locked);
	return finished;
}

static bool
lock_if_idle(TupleTableSlot *row, int position, void *arg)
{
	LeafSearch *search = arg;
	ItemPointerData tid = row->tts_tid;
	TM_FailureData failure;

	return table_tuple_lock(search->leaf, &tid, SnapshotAny, search->locked, search->cid,
							LockTupleExclusive, LockWaitSkip, 0, &failure) != TM_Ok ||
		   reply_row(search->locked, position, search);
}

static void
search_idle(LeafSearch *search)
{
	search->locked = table_slot_create(search->leaf, NULL);
	search_as_of(search, search->snapshot, lock_if_idle);
	ExecDropSingleTupleTableSlot(search->locked);
}

static bool
reply_use(TupleTableSlot *row, int position, void *arg)
{
	LeafSearch *search = arg;

	if (!search->used[position])
		pq_sendint32(search->reply, search->positions[position]);
	search->used[position] = true;
	return true;
}

/*
 * A dirty snapshot would not do: its scan can miss a row that is updated meanwhile.  Here the old
 * version still counts, because search->snapshot keeps it from being removed.
 */
static void
search_uses(LeafSearch *search)
{
	SnapshotData unremovable;

	/* This brings the test up to date, which would otherwise heed snapshots that are gone. */
	(void) GetOldestNonRemovableTransactionId(search->leaf);
	InitNonVacuumableSnapshot(unremovable, GlobalVisTestFor(search->leaf));
	search->used = palloc0(search->count * sizeof(bool));
	key_search(search->leaf, search->key, search->values, search->count, &unremovable, reply_use,
			   search);
}

static bool
search_leaf(LeafSearch *search, const DistTable *table, StringInfo body)
{
	bool finished = true;

	search->partition = pq_getmsgint(body, 2);
	search->count = pq_getmsgint(body, 4);
	search->values = palloc(search->count * sizeof(KeyValue));
	search->positions = palloc(search->count * sizeof(int));
	for (int i = 0; i < search->count; i++)
	{
		search->positions[i] = pq_getmsgint(body, 4);
		search->values[i] = key_value_read(body, search->key);
	}

	search->leaf = leaf_open(table, search->partition,
							 search_locks(search->purpose) ? RowShareLock : AccessShareLock);
	search->codec = row_codec_create(RelationGetDescr(search->leaf));
	if (search->purpose == SEARCH_READ)
		finished = key_search(search->leaf, search->key, search->values, search->count,
							  search->snapshot, reply_row, search);
	else if (search->purpose == SEARCH_IDLE_ENTRIES)
		search_idle(search);
	else if (search->purpose == SEARCH_USES)
		search_uses(search);
	else
		finished = search_latest(search);
	table_close(search->leaf, NoLock);
	return finished;
}

static void
serve_search(StringInfo body, StringInfo reply)
{
	const DistTable *table;
	LeafSearch search = {.key = table_key_read(body, &table), .reply = reply};
	bool finished = true;

	LockRelationOid(table->relid, AccessShareLock);
	search.purpose = pq_getmsgbyte(body);
	search.cid = pq_getmsgint(body, 4);
	if (pq_getmsgbyte(body))
		search.snapshot = RegisterSnapshot(cut_read(body));
	else if (search.purpose != SEARCH_PARENTS && search.purpose != SEARCH_DESCENDANTS)
		search.snapshot = RegisterSnapshot(GetLatestSnapshot());

	while (finished && body->cursor < body->len)
		finished = search_leaf(&search, table, body);
	pq_sendint32(reply, END_OF_ROWS);
	pq_sendbyte(reply, finished);
	UnregisterSnapshot(search.snapshot);
}

void
row_search_init(void)
{
	request_register(REQUEST_SEARCH_ROWS, serve_search);
}

int
partition_reader(const DistTable *table, int partition, Cut *cut)
{
	const Partition *placement = &table->zone->partitions[partition];
	NodeSet readable =
		cut != NULL ? placement->copies & cut_nodes(cut) : nodes_reachable(placement->copies);

	if (readable == 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("partition %d of table \"%s\" has no replica that can be reached", partition,
					   get_rel_name(table->relid)),
				errhint("Start node \"%s\".", cluster_get()->members[placement->primary].name));
	return node_set_has(readable, placement->primary) ? placement->primary
													  : node_set_next(readable, -1);
}

static int
partition_compare(const void *a, const void *b, void *partitions)
{
	return ((int *) partitions)[*(const int *) a] - ((int *) partitions)[*(const int *) b];
}

static void
body_begin(StringInfo body, const RowSearch *search)
{
	initStringInfo(body);
	table_key_write(body, search->table, search->key);
	pq_sendbyte(body, search->purpose);
	pq_sendint32(body, search->cid);
	pq_sendbyte(body, search->cut != NULL);
	if (search->cut != NULL)
		cut_write(body, search->cut);
}

/* Returns the nodes that got one. */
static NodeSet
bodies_write(const RowSearch *search, StringInfoData *bodies)
{
	int *order = palloc(search->count * sizeof(int));
	NodeSet nodes = 0;

	for (int i = 0; i < search->count; i++)
		order[i] = i;
	qsort_arg(order, search->count, sizeof(int), partition_compare,
			  unconstify(int *, search->partitions));

	for (int start = 0, end = 0; start < search->count; start = end)
	{
		int partition = search->partitions[order[start]];
		int node = search->purpose == SEARCH_READ
					   ? partition_reader(search->table, partition, search->cut)
					   : partition_for_writes(search->table->zone->id, partition)->primary;

		if (!node_set_has(nodes, node))
			body_begin(&bodies[node], search);
		nodes |= NODE_SET(node);

		while (end < search->count && search->partitions[order[end]] == partition)
			end++;
		pq_sendint16(&bodies[node], partition);
		pq_sendint32(&bodies[node], end - start);
		for (int i = start; i < end; i++)
		{
			Assert(!key_value_has_null(search->key, &search->values[order[i]]));
			pq_sendint32(&bodies[node], order[i]);
			key_value_write(&bodies[node], search->key, &search->values[order[i]]);
		}
	}
	return nodes;
}

static bool
reply_visit(const RowSearch *search, StringInfo reply, RowCodec *codec, TupleTableSlot *row)
{
	FoundRow found = {.row = row};

	while ((found.position = pq_getmsgint(reply, 4)) != END_OF_ROWS)
	{
		if (search->purpose != SEARCH_USES)
		{
			pq_copymsgbytes(reply, (char *) &found.tid, sizeof(found.tid));
			found.written_by = pq_getmsgint(reply, 4);
			row_read(codec, reply, row);
		}
		search->visit(&found, search->arg);
	}
	return pq_getmsgbyte(reply);
}

bool
row_search(const RowSearch *search)
{
	RequestEffect effect = search_locks(search->purpose) ? EFFECT_LOCKS : EFFECT_READS;
	Relation shell = table_open(search->table->relid, AccessShareLock);
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(shell), &TTSOpsHeapTuple);
	RowCodec *codec = row_codec_create(RelationGetDescr(shell));
	StringInfoData bodies[MAX_NODES];
	Request *requests[MAX_NODES];
	NodeSet nodes = bodies_write(search, bodies);
	int self = cluster_get()->self;
	bool finished = true;

	/* This node serves its request inside request_send(), so the others get theirs first. */
	foreach_node_id (node, nodes & ~NODE_SET(self))
		requests[node] = request_send(node, REQUEST_SEARCH_ROWS, effect, &bodies[node]);
	if (node_set_has(nodes, self))
		requests[self] = request_send(self, REQUEST_SEARCH_ROWS, effect, &bodies[self]);

	foreach_node_id (node, nodes)
		finished &= reply_visit(search, request_wait(requests[node]), codec, row);

	ExecDropSingleTupleTableSlot(row);
	table_close(shell, NoLock);
	return finished;
}
