/*
 * sequence_marks.c
 *	  A shared sequence's high-water mark, and the blocks that are cut from it.
 *
 * The sequence's own storage on each node holds the *mark*: the last value that has been granted to
 * any node.  The *owner*, which is the first node that is not fenced, grants a block by advancing
 * its mark.  All other unfenced nodes raise theirs before a value of the block is used, or the next
 * owner could grant the block again.  A majority would not do, as any one node may be the last one
 * left, or be dumped.  A mark changes as by setval(), outside any transaction.
 *
 * An owner that has been fenced may not know it yet, and could grant the same block as its
 * successor.  So each request carries the sender's *view* of the epoch and of who is fenced, and a
 * node with another view refuses it.  The old owner's grant then fails at the successor.
 *
 * A node may also have been put back from a copy of its disk, and not be found out yet.  So before
 * its first grant in a view, a node raises the owner's mark to the highest that any has.
 *
 * A node keeps its block in shared memory, so a restart leaves a gap.  The block belongs to one
 * file of the sequence, which ALTER SEQUENCE replaces.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "common/int.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog/catalog.h"
#include "base/util/shared_area.h"
#include "ddl/schema/schema.h"
#include "ddl/sequence/internal.h"
#include "network/codec/codec.h"
#include "network/dial/dial.h"
#include "network/link/link.h"
#include "transaction/membership/membership.h"

#define MAX_BLOCKS 4096

/* A block is a small share of what the node has used so far, which keeps gaps small too. */
#define BLOCK_SHARE 8
#define MAX_BLOCK_SIZE 4096

/*
 * Heavyweight locks on one sequence.  The first is held from reading the mark to writing it, and
 * the second while a backend fetches a block for its node.
 */
#define LOCK_MARK 1
#define LOCK_REFILL 2

typedef enum Operation
{
	/* These are refused in another view. */
	OPERATION_GRANT, /* advance the mark by a block */
	OPERATION_RAISE, /* take this mark if it is higher */
	OPERATION_READ,

	OPERATION_SET,	   /* take this mark in any case, and drop the node's block */
	OPERATION_RESERVE, /* READ, and keep out nextval() until the transaction ends */
	OPERATION_HOLD,	   /* READ, and keep others from changing the mark until then */
	OPERATION_LEVEL	   /* RAISE, in any view */
} Operation;

typedef struct Mark
{
	int64 value;
	bool is_called;
} Mark;

typedef struct View
{
	int64 epoch;
	NodeSet nodes;
} View;

typedef struct BlockKey
{
	Oid database;
	Oid sequence;
	Oid file;
	uint32 term; /* a machine that is put back with its memory must not use the block again */
} BlockKey;

typedef struct ValueBlock
{
	BlockKey key;
	int64 next;
	int64 increment;
	int64 left;
	int64 used; /* from this block and the earlier ones */
	View view;	/* in which it was granted */
} ValueBlock;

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

/*
 * This acts as a superuser, since a caller of nextval() may have no right to call setval().  The
 * WAL is flushed now, because setval() leaves that to the commit, and values of the block may be
 * committed on another node first.  A crash here would then forget that they were granted.
 */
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
	progress_advance(XactLastRecEnd);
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

static View
current_view(void)
{
	return (View){cluster_get()->epoch, cluster_get()->nodes};
}

static bool
views_equal(View a, View b)
{
	return a.epoch == b.epoch && a.nodes == b.nodes;
}

static BlockKey
block_key(Relation sequence)
{
	return (BlockKey){MyDatabaseId, RelationGetRelid(sequence), sequence->rd_rel->relfilenode,
					  (uint32) cluster_get()->members[cluster_get()->self].term};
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

static bool
block_is_of_view(Relation sequence, View view)
{
	BlockKey key = block_key(sequence);
	ValueBlock *block;
	bool same;

	LWLockAcquire(blocks_lock, LW_SHARED);
	block = hash_search(blocks, &key, HASH_FIND, NULL);
	same = block && views_equal(block->view, view);
	LWLockRelease(blocks_lock);
	return same;
}

/* Keeps all of a block but its first value.  Any block may be lost, so a full table is emptied. */
static void
block_store(Relation sequence, int64 first, int64 count, int64 increment, View view)
{
	BlockKey key = block_key(sequence);
	ValueBlock *block;
	bool found;

	Assert(count >= 1);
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
	block->view = view;
	block->used = found ? block->used + 1 : 1;
	LWLockRelease(blocks_lock);
}

/*
 * Another backend may have been granted a block before the mark was set, and be about to store it.
 * It holds LOCK_REFILL until it has, so that block is dropped too.
 */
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

static bool
is_beyond(const FormData_pg_sequence *parameters, Mark a, Mark b)
{
	if (a.value == b.value)
		return a.is_called && !b.is_called;
	return parameters->seqincrement > 0 ? a.value > b.value : a.value < b.value;
}

/*
 * Each node announces its own grants, so a later grant's mark may arrive before an earlier one's.
 */
static void
raise_mark(Relation sequence, Mark mark)
{
	FormData_pg_sequence parameters = parameters_of(sequence);

	if (parameters.seqcycle || is_beyond(&parameters, mark, mark_read(sequence)))
		mark_write(sequence, mark);
}

static void
operate(Relation sequence, Operation operation, StringInfo body, StringInfo reply)
{
	if (operation == OPERATION_GRANT)
		grant_block(sequence, pq_getmsgint64(body), reply);
	else if (operation == OPERATION_RAISE || operation == OPERATION_LEVEL)
		raise_mark(sequence, mark_receive(body));
	else if (operation == OPERATION_SET)
		mark_write(sequence, mark_receive(body));
	else
		mark_send(reply, mark_read(sequence));
}

static void
serve_sequence(StringInfo body, StringInfo reply)
{
	Operation operation = pq_getmsgbyte(body);
	Relation sequence =
		relation_open(object_read(body, RelationRelationId),
					  operation == OPERATION_RESERVE ? ShareRowExclusiveLock : RowExclusiveLock);
	Progress progress;
	int sender;
	View view;

	pq_copymsgbytes(body, (char *) &view, sizeof(view));
	sender = (int) pq_getmsgint(body, 4);
	progress = progress_read(body);
	if (sender != cluster_get()->self)
		progress_note(sender, progress);
	lock_briefly(sequence, LOCK_MARK);

	/*
	 * The view is compared under the lock.  sequence_level() holds it until a change of members
	 * commits, so a request that has waited for that is judged by the new view.
	 */
	if (operation <= OPERATION_READ && !views_equal(view, current_view()))
		pq_sendbyte(reply, false);
	else
	{
		pq_sendbyte(reply, true);
		operate(sequence, operation, body, reply);
	}
	if (operation != OPERATION_HOLD)
		unlock(sequence, LOCK_MARK);

	/*
	 * Only after LOCK_MARK is released: a backend that fetches a block holds LOCK_REFILL while it
	 * waits for LOCK_MARK, and the two would deadlock.
	 */
	if (operation == OPERATION_SET)
		block_forget(sequence);
	relation_close(sequence, NoLock);
}

static StringInfo
request_about(Oid relid, Operation operation, View view)
{
	StringInfo request = makeStringInfo();

	pq_sendbyte(request, operation);
	object_write(request, RelationRelationId, relid);
	pq_sendbytes(request, (char *) &view, sizeof(view));

	/*
	 * Nodes learn each other's progress from replies, but an owner that grants to itself sends
	 * none.  So the request carries the sender's.
	 */
	pq_sendint32(request, cluster_get()->self);
	progress_write(request, progress_position());
	return request;
}

/* Returns false if a node has refused it. */
static bool
send_request(NodeSet nodes, StringInfo request, RequestEffect effect, StringInfo *replies)
{
	bool accepted = true;

	fan_out(nodes, REQUEST_SEQUENCE, effect, request, replies);
	foreach_node_id (node, nodes)
		accepted &= pq_getmsgbyte(replies[node]) != 0;
	return accepted;
}

static bool
send_mark_in_view(Oid relid, Operation operation, Mark mark, NodeSet nodes, View view)
{
	StringInfo request = request_about(relid, operation, view);
	StringInfo replies[MAX_NODES];

	mark_send(request, mark);
	return send_request(nodes, request, EFFECT_READS, replies);
}

static void
send_mark(Oid relid, Operation operation, Mark mark, NodeSet nodes)
{
	(void) send_mark_in_view(relid, operation, mark, nodes, current_view());
}

static int
owner_among(NodeSet nodes)
{
	Assert(nodes != 0);
	return pg_rightmost_one_pos64(nodes);
}

/* Of a sequence that cycles, no mark is higher than another. */
static Mark
highest_mark(Relation sequence, NodeSet nodes, StringInfo *replies)
{
	FormData_pg_sequence parameters = parameters_of(sequence);
	Mark highest = mark_receive(replies[owner_among(nodes)]);

	foreach_node_id (node, parameters.seqcycle ? 0 : nodes & ~NODE_SET(owner_among(nodes)))
	{
		Mark mark = mark_receive(replies[node]);

		if (is_beyond(&parameters, mark, highest))
			highest = mark;
	}
	return highest;
}

static void
require_unfenced_nodes(Relation sequence, NodeSet nodes)
{
	NodeSet down = nodes & ~nodes_reachable(nodes);

	if (down != 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("sequence \"%s\" has no values left here, and node \"%s\" is down",
					   RelationGetRelationName(sequence),
					   cluster_get()->members[node_set_next(down, -1)].name),
				errdetail_unreachable(down),
				errhint("Start it, or go on without it by colocate.fence_node()."));
}

/* Returns false if the nodes' views differ. */
static bool
try_to_fetch_block(Relation sequence, int64 wanted, int64 *first)
{
	Oid relid = RelationGetRelid(sequence);
	View view = current_view();
	int owner = owner_among(view.nodes);
	StringInfo request = request_about(relid, OPERATION_GRANT, view);
	StringInfo replies[MAX_NODES];
	int64 count;

	require_unfenced_nodes(sequence, view.nodes);
	if (view.nodes != NODE_SET(owner) && !parameters_of(sequence).seqcycle &&
		!block_is_of_view(sequence, view))
	{
		StringInfo read = request_about(relid, OPERATION_READ, view);

		if (!send_request(view.nodes, read, EFFECT_READS, replies) ||
			!send_mark_in_view(relid, OPERATION_RAISE, highest_mark(sequence, view.nodes, replies),
							   NODE_SET(owner), view))
			return false;
	}

	pq_sendint64(request, wanted);
	if (!send_request(NODE_SET(owner), request, EFFECT_READS, replies))
		return false;
	*first = pq_getmsgint64(replies[owner]);
	count = pq_getmsgint64(replies[owner]);
	if (!send_mark_in_view(relid, OPERATION_RAISE, mark_receive(replies[owner]),
						   view.nodes & ~NODE_SET(owner), view))
		return false;

	/* Only now that every node has raised its mark may other backends take values of the block. */
	block_store(sequence, *first, count, parameters_of(sequence).seqincrement, view);
	return true;
}

static int64
fetch_block(Relation sequence, int64 wanted)
{
	Moment deadline = after_milliseconds(node_timeout);
	int64 first;

	while (!try_to_fetch_block(sequence, wanted, &first))
	{
		if (steady_clock() > deadline)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the nodes disagree about the owner of sequence \"%s\"",
						   RelationGetRelationName(sequence)),
					errhint("Run the transaction again."));
		pause_for(5);
		AcceptInvalidationMessages();
	}
	return first;
}

int64
shared_nextval(Relation sequence)
{
	int64 result;

	Assert(CheckRelationLockedByMe(sequence, RowExclusiveLock, true));
	standing_check();
	if (block_take(sequence, &result))
		return result;

	/* One backend at a time, so that a node's values never go backwards. */
	lock_briefly(sequence, LOCK_REFILL);
	if (!block_take(sequence, &result))
		result = fetch_block(sequence, result);
	unlock(sequence, LOCK_REFILL);
	return result;
}

/*
 * The owner is set first.  Otherwise a node could drop its block, and get another from the old
 * position before the owner has the new one.
 */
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
	StringInfo request = request_about(relid, OPERATION_RESERVE, current_view());
	StringInfo replies[MAX_NODES];
	int owner = owner_among(nodes);
	Relation sequence;
	Mark mark;

	/*
	 * The owner is locked last.  A backend in nextval() holds RowExclusiveLock on its own node
	 * while it asks the owner for a block.  If we had the owner's lock and waited for that node's,
	 * each would be waiting for the other.
	 */
	(void) send_request(nodes & ~NODE_SET(owner), request, EFFECT_LOCKS, replies);
	(void) send_request(NODE_SET(owner), request, EFFECT_LOCKS, replies);
	sequence = relation_open(relid, AccessShareLock);
	mark = highest_mark(sequence, nodes, replies);
	relation_close(sequence, NoLock);
	return mark;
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

void
sequence_level(Oid relid, NodeSet nodes)
{
	Relation sequence = relation_open(relid, AccessShareLock);
	StringInfo replies[MAX_NODES];

	(void) send_request(nodes, request_about(relid, OPERATION_HOLD, current_view()), EFFECT_LOCKS,
						replies);
	if (!parameters_of(sequence).seqcycle)
		send_mark(relid, OPERATION_LEVEL, highest_mark(sequence, nodes, replies), nodes);
	relation_close(sequence, NoLock);
}

static Size
blocks_size(void)
{
	return hash_estimate_size(MAX_BLOCKS, sizeof(ValueBlock));
}

static void
attach_blocks(const char *name, LWLock *lock)
{
	HASHCTL control = {.keysize = sizeof(BlockKey), .entrysize = sizeof(ValueBlock)};

	blocks = ShmemInitHash(name, MAX_BLOCKS, MAX_BLOCKS, &control, HASH_ELEM | HASH_BLOBS);
	blocks_lock = lock;
}

void
sequence_marks_init(void)
{
	static const SharedArea area = {"colocate sequence blocks", blocks_size, attach_blocks};

	shared_area_register(&area);
	request_register_special(REQUEST_SEQUENCE, serve_sequence, HANDLER_NO_ROWS);
}
