/*
 * internal.h
 *	  What the files of executor/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_EXECUTOR_INTERNAL_H
#define COLOCATE_EXECUTOR_INTERNAL_H

#include "access/tupdesc.h"
#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "nodes/execnodes.h"
#include "nodes/extensible.h"
#include "nodes/plannodes.h"

#include "base/util/utility_call.h"
#include "network/codec/codec.h"
#include "query/executor/executor.h"
#include "storage/write/write.h"

/* --- current_of.c: Refuses WHERE CURRENT OF for a cursor that cannot tell which row it is on. */

/* Takes the input of a write to a distributed table, before it runs. */
extern void current_of_check(PlanState *input);

/* --- explain_mapping.c
 * EXPLAIN (MAPPING): which nodes run each fragment, and on which partitions.
 */

struct ExplainState;

/* Does nothing unless the EXPLAIN that is running has the option. */
extern void explain_mapping(ExchangeState *exchange, struct ExplainState *es);

/* For hooks.c. */
extern void explain_mapping_utility(UtilityCall *call);

/* --- fragment_server.c: A link backend's side of an Exchange. */

extern void fragment_server_init(void);

/* For the runs that the coordinator has left open.  A subtransaction's pass to its parent. */
extern void fragment_runs_close(void);
extern void fragment_runs_end_level(int nest_level, bool commit);
extern void fragment_runs_reset(void);

/* --- fragment_wire.c
 * The messages by which a fragment is run on another node.
 *
 * REQUEST_FRAGMENT_START	handle, fragment id, whether the plan follows, the
 *							plan, subtransactions to outlive, the call, the cut
 * REQUEST_FRAGMENT_FETCH	handle
 * REQUEST_FRAGMENT_CLOSE	handle
 *
 * Each is answered with a BatchHeader and the rows.  A report follows them in
 * the last batch, and changes for the backups if the fragment writes.
 */

/* A node keeps this many plans per link, each in the slot that its id gives. */
#define PLAN_SLOTS 256

/* The first batch is small so that the first rows come soon, and a LIMIT wastes little. */
#define FIRST_BATCH_BYTES (16 * 1024)
#define MAX_BATCH_BYTES (256 * 1024)

typedef enum BatchStatus
{
	BATCH_MORE,
	BATCH_LAST,
	BATCH_UNKNOWN_PLAN,
	BATCH_WRONG_HINT,
	BATCH_FAILED /* an error follows the rows, and the transaction can go on */
} BatchStatus;

typedef struct BatchHeader
{
	BatchStatus status;
	int nrows;
	int rows_end; /* offset in the reply */
} BatchHeader;

/* Appends rows until the batch has about so many bytes, and counts them.  False at the end. */
extern bool batch_fill(StringInfo batch, int bytes, QueryDesc *run, RowCodec *codec, int *nrows);

/* All of a call but its fragment. */
extern void call_write(StringInfo out, const FragmentCall *call);
extern void call_read(StringInfo in, FragmentCall *call);

extern void report_write(StringInfo out, const FragmentReport *report);
extern FragmentReport report_read(StringInfo in);

/* --- What our executor nodes have in common. */

static inline Node *
custom_state_create(Size size, const CustomExecMethods *methods)
{
	CustomScanState *state = palloc0(size);

	NodeSetTag(state, T_CustomScanState);
	state->methods = methods;
	return (Node *) state;
}

/* Makes a virtual slot show the leading columns of another, for as long as that holds its row. */
static inline TupleTableSlot *
slot_borrow(TupleTableSlot *slot, TupleTableSlot *source)
{
	int count = slot->tts_tupleDescriptor->natts;

	ExecClearTuple(slot);
	slot_getsomeattrs(source, count);
	for (int i = 0; i < count; i++)
	{
		slot->tts_values[i] = source->tts_values[i];
		slot->tts_isnull[i] = source->tts_isnull[i];
	}
	return ExecStoreVirtualTuple(slot);
}

/* Applies a node's qual and target list to a row of its input; NULL if it does not pass. */
static inline TupleTableSlot *
filter_and_project(CustomScanState *node, TupleTableSlot *row)
{
	PlanState *state = &node->ss.ps;
	ExprContext *context = state->ps_ExprContext;

	ResetExprContext(context);
	context->ecxt_scantuple = slot_borrow(node->ss.ss_ScanTupleSlot, row);
	if (!ExecQual(state->qual, context))
	{
		InstrCountFiltered1(state, 1);
		return NULL;
	}
	return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : context->ecxt_scantuple;
}

/* An input whose parameters changed rescans itself when it is next read. */
static inline void
input_rescan(PlanState *input)
{
	if (input != NULL && input->chgParam == NULL)
		ExecReScan(input);
}

/* --- plan_wire.c: A plan in a form that means the same on every node. */

extern void plan_write(StringInfo out, const PlannedStmt *plan);
extern PlannedStmt *plan_read(StringInfo in);

#endif
