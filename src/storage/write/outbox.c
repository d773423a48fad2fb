/*
 * outbox.c
 *	  Takes row operations to their primaries, in order and in batches.
 *
 * Each node works on one batch while the next is being filled, which bounds the memory of a load of
 * any size.
 *
 * A node's replies are read in the order of their batches, because each carries changes for the
 * backups.  Otherwise a backup could get the update of a row before its insert.
 *
 * Operations on the entries of chains have a batch of their own, which is sent ahead of the rows.
 * Their answers tell where further rows belong, so the coordinator waits for them.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/rel.h"

#include "network/codec/codec.h"
#include "network/link/link.h"
#include "storage/write/internal.h"
#include "transaction/snapshot/snapshot.h"

#define BATCH_SIZE (128 * 1024)

/* So many batches of this size may be on their way, if sending them takes no wait. */
#define EARLY_BATCH_SIZE (8 * 1024)
#define EARLY_BATCHES 16

typedef struct Answer
{
	OpenTable *table;
	RowResult *result;
	MemoryContext context;
} Answer;

typedef struct Batch
{
	StringInfoData ops;
	int complete; /* their length, without one that an error has cut short */
	RequestEffect effect;
	List *answers;
} Batch;

typedef struct SentBatch
{
	Request *request;
	List *answers;
} SentBatch;

typedef struct NodeQueue
{
	Batch rows;
	Batch entries; /* of directories */
	List *sent;	   /* oldest first */
} NodeQueue;

typedef struct Outbox
{
	NodeSet busy;
	NodeQueue queues[MAX_NODES];
} Outbox;

static Outbox *outbox;

static void
receive_oldest(int node)
{
	NodeQueue *queue = &outbox->queues[node];
	SentBatch *sent = linitial(queue->sent);
	StringInfo reply = request_wait(sent->request);
	ListCell *cell;

	copy_violation_raise(reply);
	foreach (cell, sent->answers)
	{
		Answer *answer = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(answer->context);

		result_read(reply, answer->table, answer->result);
		MemoryContextSwitchTo(caller);
	}
	list_free_deep(sent->answers);
	pfree(sent);
	queue->sent = list_delete_first(queue->sent);

	changes_receive(node, reply);
	destroy_string(reply);
}

/* Reads replies until no more than this many batches are on their way. */
static void
receive_until(int node, int count)
{
	while (list_length(outbox->queues[node].sent) > count)
		receive_oldest(node);
}

static bool
batch_send(int node, Batch *batch)
{
	NodeQueue *queue = &outbox->queues[node];
	MemoryContext caller;
	SentBatch *sent;

	if (batch->ops.len == 0)
		return false;

	sent = MemoryContextAlloc(workspace->context, sizeof(SentBatch));
	sent->request = request_send(node, REQUEST_WRITE_ROWS, batch->effect, &batch->ops);
	sent->answers = batch->answers;
	caller = MemoryContextSwitchTo(workspace->context);
	queue->sent = lappend(queue->sent, sent);
	MemoryContextSwitchTo(caller);

	batch->answers = NIL;
	batch->effect = EFFECT_READS;
	resetStringInfo(&batch->ops);
	batch->complete = 0;
	return true;
}

static RequestEffect
op_effect(RowOpKind kind)
{
	if (op_writes(kind))
		return EFFECT_WRITES;
	return kind == OP_LOCK || kind == OP_FIND_CONFLICT ? EFFECT_LOCKS : EFFECT_READS;
}

static Batch *
batch_for(int node, const RowOp *op, RowResult *result)
{
	MemoryContext caller = MemoryContextSwitchTo(workspace->context);
	Batch *batch;

	if (outbox == NULL)
		workspace_attach((void **) &outbox, sizeof(Outbox));
	outbox->busy |= NODE_SET(node);

	batch = op_is_on_entry(op->kind) ? &outbox->queues[node].entries : &outbox->queues[node].rows;
	if (batch->ops.data == NULL)
		initStringInfo(&batch->ops);
	batch->effect = Max(batch->effect, op_effect(op->kind));
	if (result != NULL)
	{
		Answer *answer = palloc(sizeof(Answer));

		*answer = (Answer){op->table, result, caller};
		batch->answers = lappend(batch->answers, answer);
	}
	MemoryContextSwitchTo(caller);
	return batch;
}

bool
outbox_is_local(const OpenTable *table, int partition)
{
	int node = primary_of(table->dist, partition);
	bool local = node == cluster_get()->self;

	if (!local && serving_link())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot reach a row of \"%s\" on another node from here",
					   RelationGetRelationName(table->shell)),
				errdetail("The statement is running on behalf of another node's session."));
	return local;
}

static Batch *
enqueue(int node, const RowOp *op, RowResult *result)
{
	Batch *batch = batch_for(node, op, result);

	op_write(&batch->ops, op, result != NULL);
	if (op_writes(op->kind))
	{
		Traffic *traffic = traffic_to_table(op->table->dist);

		traffic->rows++;
		traffic->bytes += batch->ops.len - batch->complete;
	}
	batch->complete = batch->ops.len;
	return batch;
}

static void
send_if_full(int node, Batch *batch)
{
	if (batch->ops.len < BATCH_SIZE)
		return;
	batch_send(node, batch);
	requests_flush();
	receive_until(node, 1);
}

/*
 * Rows are changed between two batches of locks, and seldom fill a batch by then.  The nodes would
 * idle while this one does its share, and then the other way round.
 */
static void
send_early(int node, Batch *batch)
{
	if (batch->ops.len < EARLY_BATCH_SIZE ||
		list_length(outbox->queues[node].sent) >= EARLY_BATCHES)
		return;
	batch_send(node, batch);
	requests_flush();
}

void
outbox_add(const RowOp *op, RowResult *result)
{
	int node = primary_of(op->table->dist, op->partition);
	Batch *batch;

	if (outbox_is_local(op->table, op->partition))
	{
		RowOp local = *op;

		local.snapshot = snapshot_here(op->snapshot);
		if (result != NULL)
			primary_run(&local, result);
		else
			primary_run_unanswered(&local);
		return;
	}

	batch = enqueue(node, op, result);
	send_if_full(node, batch);
	if (op->kind == OP_UPDATE || op->kind == OP_DELETE || op->kind == OP_DROP_ENTRY)
		send_early(node, batch);
}

void
outbox_queue(const RowOp *op)
{
	int node = primary_of(op->table->dist, op->partition);

	Assert(node != cluster_get()->self);
	enqueue(node, op, NULL);
}

NodeSet
outbox_busy_nodes(void)
{
	return outbox != NULL ? outbox->busy : 0;
}

void
outbox_send_full(void)
{
	foreach_node_id (node, outbox_busy_nodes())
		send_if_full(node, &outbox->queues[node].rows);
}

/* A node that has failed gives the same answer to the next request. */
void
outbox_salvage(int node)
{
	Batch *batch = &outbox->queues[node].rows;
	StringInfoData ops = {.data = batch->ops.data, .len = batch->complete};

	batch->ops.len = batch->complete = 0;
	copy_violation_raise(request_wait(
		request_send(node, REQUEST_WRITE_ROWS, EFFECT_WRITES, ops.len > 0 ? &ops : NULL)));
}

void
outbox_wait_for_entries(void)
{
	NodeSet sent_rows = 0;

	if (outbox == NULL)
		return;

	/* The nodes go on with the rows queued so far while the caller places the next ones. */
	foreach_node_id (node, outbox->busy)
	{
		batch_send(node, &outbox->queues[node].entries);
		if (batch_send(node, &outbox->queues[node].rows))
			sent_rows |= NODE_SET(node);
	}
	requests_flush();
	foreach_node_id (node, outbox->busy)
		receive_until(node, node_set_has(sent_rows, node) ? 1 : 0);
}

void
outbox_wait(void)
{
	if (outbox == NULL)
		return;
	outbox_wait_for_entries();
	foreach_node_id (node, outbox->busy)
		receive_until(node, 0);
	outbox->busy = 0;
}

RowResult
outbox_run(const RowOp *op)
{
	RowResult result;

	outbox_add(op, &result);
	if (primary_of(op->table->dist, op->partition) != cluster_get()->self)
		outbox_wait();
	return result;
}

typedef struct TableTraffic
{
	Oid table;
	Traffic traffic;
} TableTraffic;

Traffic *
traffic_to_table(const DistTable *table)
{
	static HTAB *counters;
	static TableTraffic *last;
	bool found;

	if (last != NULL && last->table == table->top)
		return &last->traffic;
	if (counters == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(TableTraffic)};

		counters = hash_create("colocate traffic", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	last = hash_search(counters, &table->top, HASH_ENTER, &found);
	if (!found)
		last->traffic = (Traffic){0};
	return &last->traffic;
}
