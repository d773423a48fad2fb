/*
 * receive.c
 *	  The node that stands for a shuffle in the fragment that reads it.
 *
 * Under a partition loop it returns the rows that were hashed to the current
 * partition, much as a scan returns those of a leaf.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "network/codec/codec.h"
#include "query/executor/internal.h"
#include "query/executor/plan_nodes.h"

typedef struct ReceiveState
{
	CustomScanState base;
	RowCodec *codec;
	List *files; /* NIL until the first row is asked for */

	bool started;
	int partition;
	int file; /* position in the list */
	int64 next_chunk;
	StringInfoData chunk;
	int rows_left;
} ReceiveState;

static void
fetch(ReceiveState *receive)
{
	PlanState *state = &receive->base.ss.ps;
	FragmentCall *call = fragment_call(state->state);
	int zone = plan_int(state->plan, RECEIVE_ZONE);
	ListCell *cell;

	foreach (cell, call->inputs)
	{
		ShuffleInput *input = lfirst(cell);

		if (input->plan_node_id == state->plan->plan_node_id)
			receive->files =
				shuffle_fetch(input, shuffle_partition_count(zone),
							  zone == NO_ZONE ? bms_make_singleton(0) : call->partitions);
	}
}

static void
start(ReceiveState *receive)
{
	PlanState *state = &receive->base.ss.ps;

	if (receive->files == NIL)
		fetch(receive);
	receive->started = true;
	receive->partition = 0;
	if (plan_int(state->plan, RECEIVE_ZONE) != NO_ZONE)
		receive->partition = DatumGetInt32(
			state->state->es_param_exec_vals[plan_int(state->plan, RECEIVE_PARAM)].value);
	receive->file = -1;
	receive->next_chunk = NO_CHUNK;
	receive->rows_left = 0;
}

static bool
read_chunk(ReceiveState *receive)
{
	ChunkHeader header;

	CHECK_FOR_INTERRUPTS();
	while (receive->next_chunk == NO_CHUNK)
	{
		if (receive->file + 1 == list_length(receive->files))
			return false;
		receive->next_chunk =
			((ChunkFile *) list_nth(receive->files, ++receive->file))->last[receive->partition];
	}
	resetStringInfo(&receive->chunk);
	header =
		chunk_read(list_nth(receive->files, receive->file), receive->next_chunk, &receive->chunk);
	receive->next_chunk = header.previous;
	receive->rows_left = header.nrows;
	return true;
}

static TupleTableSlot *
receive_exec(CustomScanState *node)
{
	ReceiveState *receive = (ReceiveState *) node;

	if (!receive->started)
		start(receive);
	if (receive->rows_left == 0 && !read_chunk(receive))
		return NULL;
	receive->rows_left--;
	row_read(receive->codec, &receive->chunk, node->ss.ss_ScanTupleSlot);
	return slot_borrow(node->ss.ps.ps_ResultTupleSlot, node->ss.ss_ScanTupleSlot);
}

static void
receive_begin(CustomScanState *node, EState *estate, int eflags)
{
	ReceiveState *receive = (ReceiveState *) node;

	receive->codec = row_codec_create(node->ss.ss_ScanTupleSlot->tts_tupleDescriptor);
	initStringInfo(&receive->chunk);
}

static void
receive_rescan(CustomScanState *node)
{
	((ReceiveState *) node)->started = false;
}

static void
receive_end(CustomScanState *node)
{
	ListCell *cell;

	foreach (cell, ((ReceiveState *) node)->files)
		FileClose(((ChunkFile *) lfirst(cell))->file);
}

static const CustomExecMethods receive_exec_methods = {
	.CustomName = "Receive",
	.BeginCustomScan = receive_begin,
	.ExecCustomScan = receive_exec,
	.ReScanCustomScan = receive_rescan,
	.EndCustomScan = receive_end,
};

static Node *
receive_create(CustomScan *plan)
{
	return custom_state_create(sizeof(ReceiveState), &receive_exec_methods);
}

const CustomScanMethods receive_methods = {
	.CustomName = "Receive",
	.CreateCustomScanState = receive_create,
};
