/*
 * node_support.h
 *	  What our executor nodes have in common.
 */
#ifndef COLOCATE_NODE_SUPPORT_H
#define COLOCATE_NODE_SUPPORT_H

#include "executor/executor.h"
#include "nodes/extensible.h"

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

#endif
