/*
 * query_shape.c
 *	  A simple statement without the values that differ from one call to the next.
 *
 * Those are the constants that its WHERE clause compares something with, and those that it writes.
 * Parameters take their place.  Other constants stay, as an index's expression may need them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "query/planner/internal.h"

typedef struct Lifter
{
	Shape *shape;
	ParamListInfo params;
	bool may_be_false; /* a condition that has been passed, once the planner has folded it */
} Lifter;

/* Values */

/* The arguments of one of PostgreSQL's own operators or casts, or NULL. */
static List **
builtin_arguments(Node *node, Oid *function)
{
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opno < FirstUnpinnedObjectId &&
		!((OpExpr *) node)->opretset)
	{
		set_opfuncid((OpExpr *) node);
		*function = ((OpExpr *) node)->opfuncid;
		return &((OpExpr *) node)->args;
	}
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid < FirstUnpinnedObjectId &&
		(((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST ||
		 ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST))
	{
		*function = ((FuncExpr *) node)->funcid;
		return &((FuncExpr *) node)->args;
	}
	return NULL;
}

/* A copy of an operator or cast, whose arguments may be replaced. */
static Node *
copy_call(const Node *node)
{
	Size size = IsA(node, OpExpr) ? sizeof(OpExpr) : sizeof(FuncExpr);
	Node *copy = memcpy(palloc(size), node, size);
	List **arguments = IsA(copy, OpExpr) ? &((OpExpr *) copy)->args : &((FuncExpr *) copy)->args;

	*arguments = list_copy(*arguments);
	return copy;
}

static Const *
value_of_param(const Param *param, ParamListInfo params)
{
	ParamExternData workspace;
	const ParamExternData *given;
	int16 length;
	bool by_value;

	if (param->paramkind != PARAM_EXTERN || params == NULL || param->paramid < 1 ||
		param->paramid > params->numParams)
		return NULL;
	given = params->paramFetch != NULL
				? params->paramFetch(params, param->paramid, true, &workspace)
				: &params->params[param->paramid - 1];
	if (given->ptype != param->paramtype || !(given->pflags & PARAM_FLAG_CONST))
		return NULL;
	get_typlenbyval(param->paramtype, &length, &by_value);
	return makeConst(param->paramtype, param->paramtypmod, param->paramcollid, length,
					 given->isnull ? 0 : datumCopy(given->value, by_value, length), given->isnull,
					 by_value);
}

/* NULL unless the planner would fold it into a constant.  It raises the errors that this would. */
static Const *
value_of(Node *node, ParamListInfo params)
{
	List *values = NIL;
	List **arguments;
	Oid function;
	ListCell *cell;

	if (IsA(node, Const))
		return (Const *) node;
	if (IsA(node, Param))
		return value_of_param((Param *) node, params);
	if (IsA(node, RelabelType))
	{
		const RelabelType *relabel = (RelabelType *) node;
		Const *value = value_of((Node *) relabel->arg, params);

		return value == NULL
				   ? NULL
				   : (Const *) applyRelabelType((Node *) value, relabel->resulttype,
												relabel->resulttypmod, relabel->resultcollid,
												relabel->relabelformat, -1, false);
	}
	if ((arguments = builtin_arguments(node, &function)) == NULL)
		return NULL;
	check_stack_depth();
	foreach (cell, *arguments)
		if (llast(values = lappend(values, value_of(lfirst(cell), params))) == NULL)
			return NULL;
	if (func_volatile(function) != PROVOLATILE_IMMUTABLE)
		return NULL;
	node = copy_call(node);
	*builtin_arguments(node, &function) = values;
	return (Const *) evaluate_expr((Expr *) node, exprType(node), exprTypmod(node),
								   exprCollation(node));
}

/* Lifting.  These leave the statement as it is, and share what they do not change. */

/* A NULL stays, as it may decide a condition. */
static Node *
param_for(Shape *shape, Const *value)
{
	Param *param;

	if (value->constisnull)
		return (Node *) value;
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = FIRST_SHAPE_PARAM + list_length(shape->values);
	param->paramtype = value->consttype;
	param->paramtypmod = value->consttypmod;
	param->paramcollid = value->constcollid;
	param->location = -1;
	shape->values = lappend(shape->values, value);
	return (Node *) param;
}

static void
note_known(Shape *shape, AttrNumber attnum, Const *value, OpExpr *test)
{
	KnownValue *known = palloc(sizeof(KnownValue));

	*known = (KnownValue){attnum, value, test};
	shape->known = lappend(shape->known, known);
}

static Node *
lift_comparison(OpExpr *test, Lifter *lifter)
{
	Const *values[] = {value_of(linitial(test->args), lifter->params),
					   value_of(lsecond(test->args), lifter->params)};
	int side = values[0] != NULL ? 0 : 1;
	Var *other = (Var *) strip_relabeling(list_nth(test->args, 1 - side));
	OpExpr *copy;

	lifter->may_be_false =
		!IsA(other, Var) ||
		(values[side] != NULL ? values[side]->constisnull
							  : !IsA(strip_relabeling(list_nth(test->args, side)), Var));
	if ((values[0] != NULL) == (values[1] != NULL))
		return (Node *) test;
	copy = (OpExpr *) copy_call((Node *) test);
	lfirst(list_nth_cell(copy->args, side)) = param_for(lifter->shape, values[side]);
	if (IsA(other, Var) && other->varno == 1)
		note_known(lifter->shape, other->varattno, values[side], copy);
	return (Node *) copy;
}

/* A constant that is false keeps the planner from folding the conditions after it. */
static Node *
lift_condition(Node *node, Lifter *lifter)
{
	List *conditions = NIL;
	ListCell *cell;

	if (lifter->may_be_false)
		return node;
	if (is_opclause(node) && list_length(((OpExpr *) node)->args) == 2)
		return lift_comparison((OpExpr *) node, lifter);
	lifter->may_be_false = !is_andclause(node);
	if (lifter->may_be_false)
		return node;
	check_stack_depth();
	foreach (cell, ((BoolExpr *) node)->args)
		conditions = lappend(conditions, lift_condition(lfirst(cell), lifter));
	return (Node *) make_andclause(conditions);
}

/* The later arguments of a cast say its length, which must stay known. */
static Node *
lift_written(Node *node, Lifter *lifter)
{
	Const *value = value_of(node, lifter->params);
	Oid function;
	ListCell *cell;

	if (value != NULL)
		return param_for(lifter->shape, value);
	if (builtin_arguments(node, &function) == NULL)
		return node;
	node = copy_call(node);
	foreach (cell, *builtin_arguments(node, &function))
		if (IsA(node, OpExpr) || foreach_current_index(cell) == 0)
			lfirst(cell) = lift_written(lfirst(cell), lifter);
	return node;
}

static List *
lift_targets(List *targets, Lifter *lifter, bool inserts)
{
	List *lifted = NIL;
	ListCell *cell;

	foreach (cell, targets)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) lift_written((Node *) entry->expr, lifter);
		if (inserts && is_shape_param((Node *) entry->expr))
			note_known(lifter->shape, entry->resno, llast(lifter->shape->values), NULL);
		lifted = lappend(lifted, entry);
	}
	return lifted;
}

/* Shapes */

/* A rule's statement has other tables before its own. */
static bool
is_simple(const Query *query)
{
	ListCell *cell;

	if (query->commandType == CMD_MERGE || query->utilityStmt != NULL || query->hasSubLinks ||
		query->cteList != NIL || query->hasRowSecurity || query->hasTargetSRFs ||
		query->rtable == NIL || query->resultRelation > 1)
		return false;
	foreach (cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_JOIN &&
			(entry->rtekind != RTE_RELATION || entry->tablesample != NULL ||
			 !relation_is_distributed(entry->relid)))
			return false;
	}
	return true;
}

/* One that the planner cannot fold away, as it may that of COALESCE(1, v). */
static bool
has_lasting_var(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, RelabelType) || IsA(node, FuncExpr) || IsA(node, OpExpr))
		return expression_tree_walker(node, has_lasting_var, context);
	return IsA(node, Var);
}

/*
 * What inlining or running a function gives the planner may depend on the time, settings, rights
 * and catalogs that no plan is told of.  Default arguments may hide such a call.
 */
static bool
planner_may_look_into(Oid function, void *call)
{
	HeapTuple tuple;
	Form_pg_proc form;
	Oid builtin;
	bool may;

	if (builtin_arguments(call, &builtin) != NULL || IsA(call, Aggref))
		return false;
	if (!expression_tree_walker(call, has_lasting_var, NULL) &&
		func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return true;
	if (function < FirstNormalObjectId)
		return false;
	if ((tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))) == NULL)
		return true;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	may = form->prolang == SQLlanguageId || form->pronargdefaults > 0;
	ReleaseSysCache(tuple);
	return may;
}

/*
 * Statements that differ in what stays must differ in their hashes, or they would evict each other.
 * It gives up at such a function, and at a parameter that has stayed, whose value may be needed.
 */
static bool
add_to_hash(Node *node, void *hash)
{
	uint32 own;

	if (node == NULL)
		return false;
	if ((IsA(node, Param) && !is_shape_param(node)) ||
		check_functions_in_node(node, planner_may_look_into, node))
		return true;

	/* The planner leaves this out, and no plan is told when a domain beneath gets a constraint. */
	if (IsA(node, CoerceToDomain) && !DomainHasConstraints(((CoerceToDomain *) node)->resulttype))
		return true;
	own = nodeTag(node);
	if (IsA(node, Const) && !((Const *) node)->constisnull)
		own = datum_image_hash(((Const *) node)->constvalue, ((Const *) node)->constbyval,
							   ((Const *) node)->constlen);
	else if (IsA(node, Var))
		own = hash_combine(((Var *) node)->varno, ((Var *) node)->varattno);
	else if (IsA(node, Param))
		own = hash_combine(((Param *) node)->paramid, ((Param *) node)->paramtype);
	else if (IsA(node, OpExpr))
		own = ((OpExpr *) node)->opno;
	else if (IsA(node, FuncExpr))
		own = ((FuncExpr *) node)->funcid;
	else if (IsA(node, TargetEntry))
		own = ((TargetEntry *) node)->resno;
	else if (IsA(node, SortGroupClause))
		own = ((SortGroupClause *) node)->sortop;
	*(uint32 *) hash = hash_combine(*(uint32 *) hash, own);
	return expression_tree_walker(node, add_to_hash, hash);
}

static bool
set_hash(Shape *shape)
{
	ListCell *cell;

	shape->hash = hash_combine(shape->query->commandType, list_length(shape->query->rowMarks));
	foreach (cell, shape->query->rtable)
		shape->hash = hash_combine(shape->hash, ((RangeTblEntry *) lfirst(cell))->relid);
	return !query_tree_walker(shape->query, add_to_hash, &shape->hash,
							  QTW_IGNORE_RANGE_TABLE | QTW_EXAMINE_SORTGROUP);
}

bool
shape_create(Shape *shape, const Query *query, ParamListInfo params)
{
	Lifter lifter = {shape, params};
	Query *copy;

	if (!is_simple(query))
		return false;
	copy = memcpy(palloc(sizeof(Query)), query, sizeof(Query));
	*shape = (Shape){copy};
	copy->stmt_location = copy->stmt_len = 0;
	if (query->commandType != CMD_SELECT)
		copy->targetList =
			lift_targets(query->targetList, &lifter, query->commandType == CMD_INSERT);
	if (query->onConflict != NULL)
	{
		copy->onConflict =
			memcpy(palloc(sizeof(OnConflictExpr)), query->onConflict, sizeof(OnConflictExpr));
		copy->onConflict->onConflictSet =
			lift_targets(query->onConflict->onConflictSet, &lifter, false);
	}
	copy->jointree =
		makeFromExpr(query->jointree->fromlist, lift_condition(query->jointree->quals, &lifter));
	return shape->values != NIL && set_hash(shape);
}

Node *
shape_put_values(Node *node, void *shape)
{
	if (node == NULL || IsA(node, Var) ||
		(IsA(node, TargetEntry) && IsA(((TargetEntry *) node)->expr, Var)))
		return node;
	if (is_shape_param(node))
		return list_nth(((Shape *) shape)->values, ((Param *) node)->paramid - FIRST_SHAPE_PARAM);
	return expression_tree_mutator(node, shape_put_values, shape);
}
