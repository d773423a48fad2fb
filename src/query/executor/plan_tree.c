/*
 * plan_tree.c
 *	  Walking finished plans, for which PostgreSQL has no general function.
 */
#include "postgres.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"

static List *
add_members(List *inputs, List *members)
{
	ListCell *cell;

	foreach (cell, members)
		inputs = lappend(inputs, &lfirst(cell));
	return inputs;
}

List *
plan_inputs(Plan *plan)
{
	List *inputs = NIL;

	if (plan->lefttree != NULL)
		inputs = lappend(inputs, &plan->lefttree);
	if (plan->righttree != NULL)
		inputs = lappend(inputs, &plan->righttree);

	switch (nodeTag(plan))
	{
		case T_Append:
			return add_members(inputs, ((Append *) plan)->appendplans);
		case T_MergeAppend:
			return add_members(inputs, ((MergeAppend *) plan)->mergeplans);
		case T_BitmapAnd:
			return add_members(inputs, ((BitmapAnd *) plan)->bitmapplans);
		case T_BitmapOr:
			return add_members(inputs, ((BitmapOr *) plan)->bitmapplans);
		case T_CustomScan:
			return add_members(inputs, ((CustomScan *) plan)->custom_plans);
		case T_SubqueryScan:
			return lappend(inputs, &((SubqueryScan *) plan)->subplan);
		default:
			return inputs;
	}
}

bool
plan_reads_all_input_first(const Plan *plan)
{
	return IsA(plan, Sort) || IsA(plan, Hash) ||
		   (IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy != AGG_SORTED);
}

/*
 * A semijoin or antijoin, or one whose inner side is unique, goes on at the first match.  A hash
 * join may end at its first outer row, if its table is empty.  From 18, INTERSECT and EXCEPT end
 * with their left input.
 */
static bool
join_may_stop(const Plan *plan, const Plan *input)
{
	const Join *join = (const Join *) plan;

	if (IsA(plan, SetOp))
		return input == innerPlan(plan);
	if (IsA(plan, HashJoin))
		return input == outerPlan(plan) && join->jointype != JOIN_LEFT &&
			   join->jointype != JOIN_FULL && join->jointype != JOIN_ANTI;
	return IsA(plan, NestLoop) && input == innerPlan(plan) &&
		   (join->inner_unique || join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI);
}

bool
input_is_read_to_end(const Plan *plan, const Plan *input, bool read_to_end)
{
	return (read_to_end || plan_reads_all_input_first(plan)) && !IsA(plan, Limit) &&
		   !IsA(plan, MergeJoin) && !IsA(plan, WindowAgg) && !join_may_stop(plan, input);
}

#define MUTATE(type, field)                                                                        \
	(((type *) plan)->field = (void *) mutator((Node *) ((type *) plan)->field, context))

void
plan_mutate_expressions(Plan *plan, Node *(*mutator)(Node *, void *), void *context)
{
	MUTATE(Plan, targetlist);
	MUTATE(Plan, qual);

	switch (nodeTag(plan))
	{
		case T_Result:
			MUTATE(Result, resconstantqual);
			break;
		case T_ModifyTable:
			MUTATE(ModifyTable, withCheckOptionLists);
			MUTATE(ModifyTable, returningLists);
			MUTATE(ModifyTable, onConflictSet);
			MUTATE(ModifyTable, onConflictWhere);
			MUTATE(ModifyTable, mergeActionLists);
#if HAVE_MERGE_BY_SOURCE
			MUTATE(ModifyTable, mergeJoinConditions);
#endif
			break;
		case T_SampleScan:
			MUTATE(SampleScan, tablesample);
			break;
		case T_IndexScan:
			MUTATE(IndexScan, indexqual);
			MUTATE(IndexScan, indexqualorig);
			MUTATE(IndexScan, indexorderby);
			MUTATE(IndexScan, indexorderbyorig);
			break;
		case T_IndexOnlyScan:
			MUTATE(IndexOnlyScan, indexqual);
			MUTATE(IndexOnlyScan, recheckqual);
			MUTATE(IndexOnlyScan, indexorderby);
			break;
		case T_BitmapIndexScan:
			MUTATE(BitmapIndexScan, indexqual);
			MUTATE(BitmapIndexScan, indexqualorig);
			break;
		case T_BitmapHeapScan:
			MUTATE(BitmapHeapScan, bitmapqualorig);
			break;
		case T_FunctionScan:
			MUTATE(FunctionScan, functions);
			break;
		case T_ValuesScan:
			MUTATE(ValuesScan, values_lists);
			break;
		case T_CustomScan:
			MUTATE(CustomScan, custom_exprs);
			break;
		case T_NestLoop:
			MUTATE(Join, joinqual);
			break;
		case T_MergeJoin:
			MUTATE(Join, joinqual);
			MUTATE(MergeJoin, mergeclauses);
			break;
		case T_HashJoin:
			MUTATE(Join, joinqual);
			MUTATE(HashJoin, hashclauses);
			MUTATE(HashJoin, hashkeys);
			break;
		case T_Hash:
			MUTATE(Hash, hashkeys);
			break;
		case T_Memoize:
			MUTATE(Memoize, param_exprs);
			break;
		case T_WindowAgg:
			MUTATE(WindowAgg, startOffset);
			MUTATE(WindowAgg, endOffset);
			MUTATE(WindowAgg, runCondition);
			MUTATE(WindowAgg, runConditionOrig);
			break;
		case T_Limit:
			MUTATE(Limit, limitOffset);
			MUTATE(Limit, limitCount);
			break;
		default:
			break;
	}
}

Index
plan_scanned_relation(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_BitmapHeapScan:
		case T_BitmapIndexScan:
		case T_FunctionScan:
		case T_IndexOnlyScan:
		case T_IndexScan:
		case T_SampleScan:
		case T_SeqScan:
		case T_SubqueryScan:
		case T_ValuesScan:
			return ((const Scan *) plan)->scanrelid;
		default:
			return 0;
	}
}

bool
plan_is_rechecked(Plan *plan, EState *estate)
{
	EPQState *epq = estate->es_epq_active;
	Index relation;
	ListCell *cell;

	if (epq == NULL)
		return false;

	/* The other subtables of a write are blocked, and must give no rows. */
	relation = plan_scanned_relation(plan);
	if (relation != 0 &&
		(epq->relsubs_slot[relation - 1] != NULL || epq->relsubs_rowmark[relation - 1] != NULL ||
		 recheck_blocks(epq)[relation - 1]))
		return true;

	foreach (cell, plan_inputs(plan))
	{
		if (plan_is_rechecked(*(Plan **) lfirst(cell), estate))
			return true;
	}
	return false;
}
