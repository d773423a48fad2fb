/*
 * outbox.c
 *	  Takes row operations to their primaries, in order and in batches.
 *
 * Each node works on one batch while the next is being filled, which bounds
 * the memory of a load of any size.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "remote/request.h"
#include "storage/changes.h"
#include "storage/outbox.h"
#include "storage/primary.h"
#include "transaction/cut.h"

#define BATCH_SIZE (128 * 1024)

typedef struct Answer
{
	OpenTable *table;
	RowResult *result;
	MemoryContext context;
} Answer;

typedef struct NodeQueue
{
	StringInfoData ops;
	RequestEffect effect;
	List *answers;

	Request *request; /* the batch on its way */
	List *awaited;
} NodeQueue;

typedef struct Outbox
{
	NodeSet busy;
	NodeQueue queues[MAX_NODES];
} Outbox;

static Outbox *outbox;

static void
batch_receive(int node)
{
	NodeQueue *queue = &outbox->queues[node];
	StringInfo reply;
	ListCell *cell;

	if (queue->request == NULL)
		return;
	reply = request_wait(queue->request);
	queue->request = NULL;

	foreach (cell, queue->awaited)
	{
		Answer *answer = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(answer->context);

		result_read(reply, answer->table, answer->result);
		MemoryContextSwitchTo(caller);
	}
	list_free_deep(queue->awaited);
	queue->awaited = NIL;

	changes_receive(node, reply);
	destroy_string(reply);
}

static void
batch_send(int node)
{
	NodeQueue *queue = &outbox->queues[node];

	if (queue->ops.len == 0)
		return;
	batch_receive(node);
	queue->request = request_send(node, REQUEST_WRITE_ROWS, queue->effect, &queue->ops);
	queue->awaited = queue->answers;
	queue->answers = NIL;
	queue->effect = EFFECT_READS;
	resetStringInfo(&queue->ops);
}

static RequestEffect
op_effect(RowOpKind kind)
{
	if (op_writes(kind))
		return EFFECT_WRITES;
	return kind == OP_LOCK ? EFFECT_LOCKS : EFFECT_READS;
}

static NodeQueue *
queue_for(int node, const RowOp *op, RowResult *result)
{
	MemoryContext caller = MemoryContextSwitchTo(workspace->context);
	NodeQueue *queue;

	if (outbox == NULL)
		workspace_attach((void **) &outbox, sizeof(Outbox));
	outbox->busy |= NODE_SET(node);

	queue = &outbox->queues[node];
	if (queue->ops.data == NULL)
		initStringInfo(&queue->ops);
	queue->effect = Max(queue->effect, op_effect(op->kind));
	if (result != NULL)
	{
		Answer *answer = palloc(sizeof(Answer));

		*answer = (Answer){op->table, result, caller};
		queue->answers = lappend(queue->answers, answer);
	}
	MemoryContextSwitchTo(caller);
	return queue;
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
	serializable_use_node(node);
	return local;
}

void
outbox_add(const RowOp *op, RowResult *result)
{
	int node = primary_of(op->table->dist, op->partition);
	NodeQueue *queue;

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

	queue = queue_for(node, op, result);
	op_write(&queue->ops, op, result != NULL);
	if (queue->ops.len >= BATCH_SIZE)
	{
		batch_send(node);
		requests_flush();
	}
}

void
outbox_wait(void)
{
	if (outbox == NULL)
		return;
	foreach_node_id (node, outbox->busy)
		batch_send(node);
	foreach_node_id (node, outbox->busy)
		batch_receive(node);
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
