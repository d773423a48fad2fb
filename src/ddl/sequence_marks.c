/*
 * sequence_marks.c
 *	  A shared sequence's high-water mark, and the blocks that are cut from it.
 *
 * The sequence's own storage on each node holds the mark: the last value that
 * has been granted to any node.  The *owner*, which is the first member, grants
 * a block by advancing its mark, and the other nodes that are up raise theirs
 * before a value of the block is used.  A mark moves as setval() moves it,
 * outside any transaction, and is flushed at once.
 *
 * A node keeps its block in shared memory, so a restart leaves a gap.  The
 * block belongs to one file of the sequence, which ALTER SEQUENCE replaces.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "common/int.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/catalog_cache.h"
#include "ddl/ddl_lock.h"
#include "ddl/sequence.h"
#include "ddl/sequence_marks.h"
#include "remote/codec.h"
#include "remote/fan_out.h"

#define BLOCKS_NAME "colocate sequence blocks"
#define MAX_BLOCKS 4096

/* A block is a small share of what the node has used so far, which keeps gaps small too. */
#define BLOCK_SHARE 8
#define MAX_BLOCK_SIZE 4096

/* Short locks on one sequence. */
#define LOCK_MARK 1
#define LOCK_REFILL 2

typedef enum Operation
{
	OPERATION_GRANT,
	OPERATION_RAISE,
	OPERATION_SET,
	OPERATION_RESERVE
} Operation;

typedef struct Mark
{
	int64 value;
	bool is_called;
} Mark;

typedef struct BlockKey
{
	Oid database;
	Oid sequence;
	Oid file;
} BlockKey;

typedef struct ValueBlock
{
	BlockKey key;
	int64 next;
	int64 increment;
	int64 left;
	int64 used; /* from this block and the earlier ones */
} ValueBlock;

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;
static HTAB *blocks;
static LWLock *blocks_lock;

static void
lock_briefly(Relation sequence, int which)
{
	LockDatabaseObject(RelationRelationId, RelationGetRelid(sequence), which, ExclusiveLock);
}

static void
unlock(Relation sequence, int which)
{
	UnlockDatabaseObject(RelationRelationId, RelationGetRelid(sequence), which, ExclusiveLock);
}

static FormData_pg_sequence
parameters_of(Relation sequence)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(RelationGetRelid(sequence)));
	FormData_pg_sequence parameters;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "\"%s\" is not a sequence", RelationGetRelationName(sequence));
	memcpy(&parameters, GETSTRUCT(tuple), offsetof(FormData_pg_sequence, seqcycle) + sizeof(bool));
	ReleaseSysCache(tuple);
	return parameters;
}

static Mark
mark_read(Relation sequence)
{
	TableScanDesc scan = table_beginscan(sequence, SnapshotSelf, 0, NULL);
	TupleTableSlot *slot = table_slot_create(sequence, NULL);
	Mark mark;
	bool isnull;

	if (!table_scan_getnextslot(scan, ForwardScanDirection, slot))
		elog(ERROR, "sequence \"%s\" has no row", RelationGetRelationName(sequence));
	mark.value = DatumGetInt64(slot_getattr(slot, SEQ_COL_LASTVAL, &isnull));
	mark.is_called = DatumGetBool(slot_getattr(slot, SEQ_COL_CALLED, &isnull));
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	return mark;
}

/* nextval() needs no right to call setval(). */
static void
mark_write(Relation sequence, Mark mark)
{
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security_context | SECURITY_LOCAL_USERID_CHANGE);
	DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(RelationGetRelid(sequence)),
						Int64GetDatum(mark.value), BoolGetDatum(mark.is_called));
	SetUserIdAndSecContext(user, security_context);
	XLogFlush(XactLastRecEnd);
}

static void
mark_send(StringInfo out, Mark mark)
{
	pq_sendint64(out, mark.value);
	pq_sendbyte(out, mark.is_called);
}

static Mark
mark_receive(StringInfo in)
{
	Mark mark;

	mark.value = pq_getmsgint64(in);
	mark.is_called = pq_getmsgbyte(in);
	return mark;
}

static BlockKey
block_key(Relation sequence)
{
	return (BlockKey){MyDatabaseId, RelationGetRelid(sequence), sequence->rd_rel->relfilenode};
}

/* If the block is spent, gives the size of the next one in place of a value. */
static bool
block_take(Relation sequence, int64 *result)
{
	BlockKey key = block_key(sequence);
	ValueBlock *block;
	bool taken;

	LWLockAcquire(blocks_lock, LW_EXCLUSIVE);
	block = hash_search(blocks, &key, HASH_FIND, NULL);
	taken = block && block->left > 0;
	if (taken)
	{
		*result = block->next;
		block->used++;
		if (--block->left > 0)
			block->next += block->increment;
	}
	else
		*result = block ? Min(Max(block->used / BLOCK_SHARE, 1), MAX_BLOCK_SIZE) : 1;
	LWLockRelease(blocks_lock);
	return taken;
}

/* Keeps all of a new block but its first value.  Any block may be lost, so a full table is emptied.
 */
static void
block_store(Relation sequence, int64 first, int64 count, int64 increment)
{
	BlockKey key = block_key(sequence);
	ValueBlock *block;
	bool found;

	LWLockAcquire(blocks_lock, LW_EXCLUSIVE);
	if (hash_get_num_entries(blocks) >= MAX_BLOCKS)
	{
		HASH_SEQ_STATUS scan;

		hash_seq_init(&scan, blocks);
		while ((block = hash_seq_search(&scan)) != NULL)
			hash_search(blocks, &block->key, HASH_REMOVE, NULL);
	}
	block = hash_search(blocks, &key, HASH_ENTER, &found);
	block->next = count > 1 ? first + increment : first;
	block->increment = increment;
	block->left = count - 1;
	block->used = found ? block->used + 1 : 1;
	LWLockRelease(blocks_lock);
}

/* Waits for a block that is on its way, which may be from before the change. */
static void
block_forget(Relation sequence)
{
	BlockKey key = block_key(sequence);

	lock_briefly(sequence, LOCK_REFILL);
	LWLockAcquire(blocks_lock, LW_EXCLUSIVE);
	hash_search(blocks, &key, HASH_REMOVE, NULL);
	LWLockRelease(blocks_lock);
	unlock(sequence, LOCK_REFILL);
}

static int64
value_after(Relation sequence, const FormData_pg_sequence *parameters, Mark mark)
{
	bool ascends = parameters->seqincrement > 0;
	int64 value;

	if (!mark.is_called)
		return mark.value;
	if (!pg_add_s64_overflow(mark.value, parameters->seqincrement, &value) &&
		(ascends ? value <= parameters->seqmax : value >= parameters->seqmin))
		return value;
	if (!parameters->seqcycle)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("nextval: reached %s value of sequence \"%s\" (%lld)",
					   ascends ? "maximum" : "minimum", RelationGetRelationName(sequence),
					   (long long) (ascends ? parameters->seqmax : parameters->seqmin)));
	return ascends ? parameters->seqmin : parameters->seqmax;
}

/* Replies with the block's first value, its size, and the new mark. */
static void
grant_block(Relation sequence, uint64 wanted, StringInfo reply)
{
	FormData_pg_sequence parameters = parameters_of(sequence);
	uint64 increment = parameters.seqincrement;
	uint64 first = value_after(sequence, &parameters, mark_read(sequence));
	uint64 steps_left = parameters.seqincrement > 0 ? (parameters.seqmax - first) / increment
													: (first - parameters.seqmin) / -increment;
	uint64 steps = Min(wanted - 1, steps_left);
	Mark mark = {first + steps * increment, true};

	mark_write(sequence, mark);
	pq_sendint64(reply, first);
	pq_sendint64(reply, steps + 1);
	mark_send(reply, mark);
}

/* Grants to different nodes arrive in any order. */
static void
raise_mark(Relation sequence, Mark mark)
{
	FormData_pg_sequence parameters = parameters_of(sequence);
	int64 current = mark_read(sequence).value;

	if (parameters.seqcycle ||
		(parameters.seqincrement > 0 ? mark.value >= current : mark.value <= current))
		mark_write(sequence, mark);
}

static void
serve_sequence(StringInfo body, StringInfo reply)
{
	Operation operation = pq_getmsgbyte(body);
	Relation sequence =
		relation_open(object_read(body, RelationRelationId),
					  operation == OPERATION_RESERVE ? ShareRowExclusiveLock : RowExclusiveLock);

	lock_briefly(sequence, LOCK_MARK);
	if (operation == OPERATION_GRANT)
		grant_block(sequence, pq_getmsgint64(body), reply);
	else if (operation == OPERATION_RAISE)
		raise_mark(sequence, mark_receive(body));
	else if (operation == OPERATION_SET)
		mark_write(sequence, mark_receive(body));
	else
		mark_send(reply, mark_read(sequence));
	unlock(sequence, LOCK_MARK);

	if (operation == OPERATION_SET)
		block_forget(sequence);
	relation_close(sequence, NoLock);
}

static StringInfo
request_about(Oid relid, Operation operation)
{
	StringInfo request = makeStringInfo();

	pq_sendbyte(request, operation);
	object_write(request, RelationRelationId, relid);
	return request;
}

static void
send_mark(Oid relid, Operation operation, Mark mark, NodeSet nodes)
{
	StringInfo request = request_about(relid, operation);

	mark_send(request, mark);
	fan_out(nodes, REQUEST_SEQUENCE, EFFECT_READS, request, NULL);
}

static int
owner_among(NodeSet nodes)
{
	return pg_rightmost_one_pos64(nodes);
}

static int64
fetch_block(Relation sequence, int64 wanted)
{
	NodeSet nodes = cluster_get()->nodes;
	int owner = owner_among(nodes);
	StringInfo request = request_about(RelationGetRelid(sequence), OPERATION_GRANT);
	StringInfo reply;
	int64 first;
	int64 count;

	pq_sendint64(request, wanted);
	reply = request_wait(request_send(owner, REQUEST_SEQUENCE, EFFECT_READS, request));
	first = pq_getmsgint64(reply);
	count = pq_getmsgint64(reply);
	send_mark(RelationGetRelid(sequence), OPERATION_RAISE, mark_receive(reply),
			  nodes_reachable(nodes & ~NODE_SET(owner)));
	block_store(sequence, first, count, parameters_of(sequence).seqincrement);
	return first;
}

int64
shared_nextval(Relation sequence)
{
	int64 result;

	if (block_take(sequence, &result))
		return result;

	/* One backend at a time, so that a node's values never go backwards. */
	lock_briefly(sequence, LOCK_REFILL);
	if (!block_take(sequence, &result))
		result = fetch_block(sequence, result);
	unlock(sequence, LOCK_REFILL);
	return result;
}

/* The owner first, so that no node can get another block from the old position. */
void
shared_setval(Relation sequence, int64 value, bool is_called)
{
	NodeSet nodes = cluster_get()->nodes;
	NodeSet owner = NODE_SET(owner_among(nodes));
	Mark mark = {value, is_called};

	require_all_nodes("Setting a shared sequence");
	send_mark(RelationGetRelid(sequence), OPERATION_SET, mark, owner);
	send_mark(RelationGetRelid(sequence), OPERATION_SET, mark, nodes & ~owner);
}

static Mark
reserve(Oid relid, NodeSet nodes)
{
	StringInfo request = request_about(relid, OPERATION_RESERVE);
	int owner = owner_among(nodes);

	/* The owner last: a node that waits for a grant holds its own lock meanwhile. */
	fan_out(nodes & ~NODE_SET(owner), REQUEST_SEQUENCE, EFFECT_LOCKS, request, NULL);
	return mark_receive(request_wait(request_send(owner, REQUEST_SEQUENCE, EFFECT_LOCKS, request)));
}

void
sequence_reclaim(Oid relid)
{
	const Cluster *cluster = cluster_get();

	send_mark(relid, OPERATION_SET, reserve(relid, cluster->nodes), NODE_SET(cluster->self));
}

void
sequence_publish(Oid relid, NodeSet nodes)
{
	Relation sequence = relation_open(relid, ShareRowExclusiveLock);

	block_forget(sequence);
	send_mark(relid, OPERATION_SET, mark_read(sequence), nodes);
	relation_close(sequence, NoLock);
}

void
sequence_extend(Oid relid, int node)
{
	send_mark(relid, OPERATION_SET, reserve(relid, cluster_get()->nodes & ~NODE_SET(node)),
			  NODE_SET(node));
}

static void
request_memory(void)
{
	if (next_shmem_request_hook)
		next_shmem_request_hook();
	RequestAddinShmemSpace(hash_estimate_size(MAX_BLOCKS, sizeof(ValueBlock)));
	RequestNamedLWLockTranche(BLOCKS_NAME, 1);
}

static void
attach_memory(void)
{
	HASHCTL control = {.keysize = sizeof(BlockKey), .entrysize = sizeof(ValueBlock)};

	if (next_shmem_startup_hook)
		next_shmem_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	blocks = ShmemInitHash(BLOCKS_NAME, MAX_BLOCKS, MAX_BLOCKS, &control, HASH_ELEM | HASH_BLOBS);
	blocks_lock = &GetNamedLWLockTranche(BLOCKS_NAME)->lock;
	LWLockRelease(AddinShmemInitLock);
}

void
sequence_marks_init(void)
{
	request_register(REQUEST_SEQUENCE, serve_sequence);
	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}
