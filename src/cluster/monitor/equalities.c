/*
 * equalities.c
 *	  Which columns of its tables a finished plan requires to be equal.
 *
 * Parameters and constants count as terms too, since the planner turns a join's
 * condition into "column = parameter" for a nested loop, and into the same
 * "column = constant" on both sides if it knows the value.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "cluster/monitor/internal.h"
#include "query/executor/executor.h"
#include "query/planner/planner.h"

/* Terms are searched one by one. */
#define MAX_TERMS 256

/* A column, a parameter that the plan sets, or some other value. */
typedef struct Term
{
	Index relation;
	AttrNumber attnum;
	int param;
	Expr *value;
} Term;

struct Equalities
{
	const PlannedStmt *statement;
	int nterms;
	Term terms[MAX_TERMS];
	int classes[MAX_TERMS];
};

#define NO_TERM (-1)
#define NO_PARAM (-1)

Equalities *
equalities_create(const PlannedStmt *statement)
{
	Equalities *equalities = palloc0(sizeof(Equalities));

	equalities->statement = statement;
	return equalities;
}

static int
term_number(Equalities *equalities, Term term)
{
	for (int i = 0; i < equalities->nterms; i++)
	{
		const Term *known = &equalities->terms[i];

		if (known->relation == term.relation && known->attnum == term.attnum &&
			known->param == term.param && equal(known->value, term.value))
			return i;
	}
	if (equalities->nterms == MAX_TERMS)
		return NO_TERM;
	equalities->terms[equalities->nterms] = term;
	equalities->classes[equalities->nterms] = equalities->nterms;
	return equalities->nterms++;
}

static int
param_term(Equalities *equalities, int param)
{
	return term_number(equalities, (Term){.param = param});
}

static int term_of(Equalities *equalities, Plan *plan, Expr *expression);

static int
target_term(Equalities *equalities, Plan *plan, List *target, AttrNumber column)
{
	const TargetEntry *entry = get_tle_by_resno(target, column);

	return entry != NULL ? term_of(equalities, plan, entry->expr) : NO_TERM;
}

static bool
is_among(AttrNumber column, const AttrNumber *columns, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (columns[i] == column)
			return true;
	}
	return false;
}

/* Whether a plan node could run in each partition, if this column of its input were the key. */
static bool
runs_per_partition(const Plan *plan, AttrNumber column)
{
	switch (nodeTag(plan))
	{
		case T_Limit:
			return false;
		case T_Unique:
			return is_among(column, ((Unique *) plan)->uniqColIdx, ((Unique *) plan)->numCols);
		case T_WindowAgg:
			return is_among(column, ((WindowAgg *) plan)->partColIdx,
							((WindowAgg *) plan)->partNumCols);
		default:
			return true;
	}
}

static int
output_term(Equalities *equalities, Plan *plan, AttrNumber column)
{
	return plan != NULL ? target_term(equalities, plan, plan->targetlist, column) : NO_TERM;
}

/* Then the first input stands for all, since they have the same conditions. */
static bool
appends_subtables(const PlannedStmt *statement, Plan *plan)
{
	Bitmapset *parents = IsA(plan, Append)		  ? ((Append *) plan)->apprelids
						 : IsA(plan, MergeAppend) ? ((MergeAppend *) plan)->apprelids
												  : NULL;
	int parent;

	return bms_get_singleton_member(parents, &parent) && plan_inputs(plan) != NIL &&
		   rt_fetch(parent, statement->rtable)->rtekind == RTE_RELATION;
}

static int
variable_term(Equalities *equalities, Plan *plan, const Var *var)
{
	if (var->varno == OUTER_VAR)
		return runs_per_partition(plan, var->varattno)
				   ? output_term(equalities,
								 appends_subtables(equalities->statement, plan)
									 ? *(Plan **) linitial(plan_inputs(plan))
									 : outerPlan(plan),
								 var->varattno)
				   : NO_TERM;
	if (var->varno == INNER_VAR)
		return output_term(equalities, innerPlan(plan), var->varattno);
	if (var->varno == INDEX_VAR && IsA(plan, IndexOnlyScan))
		return target_term(equalities, plan, ((IndexOnlyScan *) plan)->indextlist, var->varattno);
	if (var->varno == INDEX_VAR && IsA(plan, CustomScan))
		return target_term(equalities, plan, ((CustomScan *) plan)->custom_scan_tlist,
						   var->varattno);
	if (IsA(plan, SubqueryScan))
		return output_term(equalities, ((SubqueryScan *) plan)->subplan, var->varattno);
	if (IS_SPECIAL_VARNO(var->varno) || var->varattno <= 0)
		return NO_TERM;
	return term_number(equalities, (Term){var->varno, var->varattno, NO_PARAM});
}

static bool
may_vary(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN))
		return true;
	return expression_tree_walker(node, may_vary, context);
}

static int
term_of(Equalities *equalities, Plan *plan, Expr *expression)
{
	expression = strip_relabeling(expression);
	if (IsA(expression, Var))
		return variable_term(equalities, plan, (Var *) expression);
	if (IsA(expression, Param) && ((Param *) expression)->paramkind == PARAM_EXEC)
		return param_term(equalities, ((Param *) expression)->paramid);
	if (may_vary((Node *) expression, NULL))
		return NO_TERM;
	return term_number(equalities, (Term){.param = NO_PARAM, .value = expression});
}

static void
equate(Equalities *equalities, int a, int b)
{
	int kept;
	int merged;

	if (a == NO_TERM || b == NO_TERM)
		return;
	kept = equalities->classes[a];
	merged = equalities->classes[b];
	for (int i = 0; i < equalities->nterms; i++)
	{
		if (equalities->classes[i] == merged)
			equalities->classes[i] = kept;
	}
}

static void
add_conditions(Equalities *equalities, Plan *plan, List *conditions)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		OpExpr *call = lfirst(cell);
		int left;

		if (!IsA(call, OpExpr) || list_length(call->args) != 2 ||
			!op_hashjoinable(call->opno, exprType(linitial(call->args))))
			continue;
		left = term_of(equalities, plan, linitial(call->args));
		equate(equalities, left, term_of(equalities, plan, lsecond(call->args)));
	}
}

static List *
conditions_besides_qual(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_BitmapHeapScan:
			return ((BitmapHeapScan *) plan)->bitmapqualorig;
		case T_IndexOnlyScan:
			return ((IndexOnlyScan *) plan)->recheckqual;
		case T_IndexScan:
			return ((IndexScan *) plan)->indexqualorig;
		case T_HashJoin:
			return list_concat_copy(((Join *) plan)->joinqual, ((HashJoin *) plan)->hashclauses);
		case T_MergeJoin:
			return list_concat_copy(((Join *) plan)->joinqual, ((MergeJoin *) plan)->mergeclauses);
		case T_NestLoop:
			return ((Join *) plan)->joinqual;
		default:
			return NIL;
	}
}

void
equalities_add_node(Equalities *equalities, Plan *plan)
{
	ListCell *cell;

	add_conditions(equalities, plan, plan->qual);
	add_conditions(equalities, plan, conditions_besides_qual(plan));
	foreach (cell, IsA(plan, NestLoop) ? ((NestLoop *) plan)->nestParams : NIL)
	{
		NestLoopParam *passed = lfirst(cell);
		int param = param_term(equalities, passed->paramno);

		equate(equalities, param, term_of(equalities, plan, (Expr *) passed->paramval));
	}
}

/* Only a correlation counts: no key lets the nodes test a row against all of a subquery's. */
void
equalities_add_subplan(Equalities *equalities, Plan *plan, const SubPlan *subplan)
{
	ListCell *param;
	ListCell *argument;

	forboth (param, subplan->parParam, argument, subplan->args)
	{
		int term = param_term(equalities, lfirst_int(param));

		equate(equalities, term, term_of(equalities, plan, lfirst(argument)));
	}
}

List *
equalities_columns(Equalities *equalities)
{
	bool fixed[MAX_TERMS] = {0};
	List *columns = NIL;

	for (int i = 0; i < equalities->nterms; i++)
		fixed[equalities->classes[i]] |= equalities->terms[i].value != NULL;
	for (int i = 0; i < equalities->nterms; i++)
	{
		const Term *term = &equalities->terms[i];
		int class_number = equalities->classes[i];
		EquatedColumn *column;

		if (term->relation == 0)
			continue;
		column = palloc(sizeof(EquatedColumn));
		*column = (EquatedColumn){term->relation, term->attnum, class_number, fixed[class_number]};
		columns = lappend(columns, column);
	}
	return columns;
}
