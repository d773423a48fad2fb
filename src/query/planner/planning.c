/*
 * planning.c
 *	  The state of the statement being planned, and small tools for the other files.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "query/planner/internal.h"

Planning planning;

Const *
make_int8_const(int64 value)
{
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
					 FLOAT8PASSBYVAL);
}

Expr *
make_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/* ModifyTable wants to see the NULL constant that stands for a dropped column. */
List *
positional_target(List *target, int varno)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, target)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		if (varno != INDEX_VAR || !IsA(entry->expr, Const))
			entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		result = lappend(result, entry);
	}
	return result;
}

void
plan_insert_above(Plan **place, Plan *node, int varno)
{
	Plan *input = *place;
	NodeTag tag = nodeTag(node);

	/* The estimates stay, and from 18 the count by which EXPLAIN tells that a node is disabled. */
	*node = *input;
	node->type = tag;
	node->parallel_aware = node->async_capable = false;
	node->qual = node->initPlan = NIL;
	node->righttree = NULL;
	node->plan_node_id = planning.global->lastPlanNodeId++;
	node->targetlist = positional_target(input->targetlist, varno);
	node->allParam = bms_copy(input->extParam);
	node->lefttree = input;
	*place = node;
}

bool
may_exchange_chain_keys(const PlannedStmt *statement)
{
	ListCell *cell;

	if (statement->commandType != CMD_UPDATE && statement->commandType != CMD_MERGE &&
		!statement->hasModifyingCTE)
		return false;
	foreach (cell, statement->resultRelations)
	{
		const DistTable *table = dist_table(rt_fetch(lfirst_int(cell), statement->rtable)->relid);

		if (table != NULL && table->nplacing_keys > 1)
			return true;
	}
	return false;
}

bool
class_is_among(EquivalenceClass *class, List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		if (find_ec_member_matching_expr(class, lfirst(cell), NULL) != NULL)
			return true;
	}
	return false;
}

bool
planning_cursor(void)
{
	return (planning.cursor_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL)) != 0;
}

bool
is_correlated(const PlannerInfo *root)
{
	for (root = root->parent_root; root != NULL; root = root->parent_root)
	{
		if (root->plan_params != NIL)
			return true;
	}
	return false;
}

bool
has_runtime_param(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return IsA(node, SubPlan) || expression_tree_walker(node, has_runtime_param, context);
}

Plan *
planned_subplan(const SubPlan *subplan)
{
	return list_nth(planning.global->subplans, subplan->plan_id - 1);
}

int
init_plan_of(const Param *param)
{
	ListCell *subquery;
	ListCell *cell;

	foreach (subquery, param->paramkind == PARAM_EXEC ? planning.global->subroots : NIL)
	{
		PlannerInfo *parent = ((PlannerInfo *) lfirst(subquery))->parent_root;

		foreach (cell, parent != NULL ? parent->init_plans : NIL)
		{
			if (list_member_int(((SubPlan *) lfirst(cell))->setParam, param->paramid))
				return ((SubPlan *) lfirst(cell))->plan_id;
		}
	}
	return 0;
}

bool
may_run_queries(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != ClanguageId && language != INTERNALlanguageId;
}
