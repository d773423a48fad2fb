/*
 * fragment_plan.c
 *	  The plan beneath an Exchange, as a statement that can run by itself.
 *
 * It keeps the numbers of the whole statement's range table entries, subplans
 * and parameters, and leaves blank those that it does not use.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "base/util/compat.h"
#include "query/executor/executor.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"

#define NO_PARAM (-1)

typedef struct Builder
{
	const PlannedStmt *whole;
	FragmentPlan result;
	Bitmapset *relations;  /* range table indexes in use */
	Bitmapset *own_params; /* PARAM_EXEC ids that the fragment sets itself */
	int leader_param;	   /* that of the LOOP_ASSIGNED */
	int written_root;	   /* the index of the table whose subtables are written */
	bool confined;
	bool in_subplan;

	/* Of the node being worked on */
	int loop_param;
	bool is_scan;
} Builder;

static void adapt_plan(Builder *builder, Plan *plan);

static Param *
param_create(ParamKind kind, int id, Oid type, int32 typmod, Oid collation)
{
	Param *param = makeNode(Param);

	param->paramkind = kind;
	param->paramid = id;
	param->paramtype = type;
	param->paramtypmod = typmod;
	param->paramcollid = collation;
	param->location = -1;
	return param;
}

static int
loop_param_create(Builder *builder)
{
	PlannedStmt *statement = builder->result.statement;

	statement->paramExecTypes = lappend_oid(statement->paramExecTypes, INT4OID);
	return list_length(statement->paramExecTypes) - 1;
}

static Node *
argument_for(Builder *builder, Node *value)
{
	List *arguments = list_append_unique(builder->result.arguments, value);
	int position = list_length(arguments) - 1;

	while (!equal(list_nth(arguments, position), value))
		position--;
	builder->result.arguments = arguments;
	return (Node *) param_create(PARAM_EXTERN, FIRST_ARGUMENT_PARAM + position, exprType(value),
								 exprTypmod(value), exprCollation(value));
}

/* A leaf's tableoid and ctid are not what the user's table has. */
static Node *
adapt_system_column(Builder *builder, Var *column)
{
	Var *leaf;

	if (column->varattno == TableOidAttributeNumber)
		return (Node *) makeConst(
			OIDOID, -1, InvalidOid, sizeof(Oid),
			ObjectIdGetDatum(rt_fetch(column->varno, builder->whole->rtable)->relid), false, true);
	if (column->varattno != SelfItemPointerAttributeNumber || !builder->is_scan)
		return (Node *) column;

	builder->result.needs_primary = true;
	leaf = makeVar(column->varno, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
	return (Node *) make_call(
		global_tid_function(),
		list_make3(column, leaf,
				   param_create(PARAM_EXEC, builder->loop_param, INT4OID, -1, InvalidOid)));
}

static Bitmapset *
add_members(Bitmapset *set, List *ids)
{
	ListCell *cell;

	foreach (cell, ids)
		set = bms_add_member(set, lfirst_int(cell));
	return set;
}

/*
 * What a subquery has hashed or stored in one partition does not hold in the next.  Depending on
 * the loop's parameter makes the executor discard it when the partition changes.
 */
static void
mark_follower(const Builder *builder, Plan *plan)
{
	ListCell *cell;

	plan->extParam = bms_add_member(bms_copy(plan->extParam), builder->leader_param);
	plan->allParam = bms_add_member(bms_copy(plan->allParam), builder->leader_param);
	foreach (cell, plan_inputs(plan))
		mark_follower(builder, *(Plan **) lfirst(cell));
}

/* Takes a subquery's plan along, without the Exchange that it has on the coordinator. */
static void
absorb_subplan(Builder *builder, const SubPlan *subplan)
{
	ListCell *place = list_nth_cell(builder->result.statement->subplans, subplan->plan_id - 1);
	Plan *top = list_nth(builder->whole->subplans, subplan->plan_id - 1);
	Plan *exchange = IsA(top, Material) ? top->lefttree : top;
	Builder outside = *builder;
	Plan *plan;

	builder->own_params =
		add_members(add_members(builder->own_params, subplan->parParam), subplan->paramIds);
	if (lfirst(place) != NULL)
		return;
	if (!plan_is(exchange, &exchange_methods))
		elog(ERROR, "subplan %d cannot run in a fragment", subplan->plan_id);
	builder->result.absorbed = lappend(builder->result.absorbed, exchange);

	plan = copyObject(exchange->lefttree);
	for (int i = list_length(exchange->targetlist); i < list_length(plan->targetlist); i++)
		list_nth_node(TargetEntry, plan->targetlist, i)->resjunk = true;
	if (top != exchange)
	{
		Plan *material = memcpy(palloc(sizeof(Material)), top, sizeof(Material));

		material->lefttree = plan;
		plan = material;
	}

	builder->in_subplan = true;
	adapt_plan(builder, plan);
	if (((PlannedExchange *) exchange)->path->fragment.dist->zone != NULL)
		mark_follower(builder, plan);
	lfirst(place) = plan;
	builder->in_subplan = outside.in_subplan;
	builder->loop_param = outside.loop_param;
	builder->is_scan = outside.is_scan;
}

static Node *
adapt_expression(Node *node, void *context)
{
	Builder *builder = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return ((Var *) node)->varattno < 0 ? adapt_system_column(builder, (Var *) node) : node;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC &&
					   bms_is_member(((Param *) node)->paramid, builder->own_params)
				   ? node
				   : argument_for(builder, node);
	if (is_argument(node))
		return argument_for(builder, node);

	if (IsA(node, SubPlan))
		absorb_subplan(builder, (SubPlan *) node);
	node = expression_tree_mutator(node, adapt_expression, context);
	if (IsA(node, TargetEntry))
		((TargetEntry *) node)->resorigtbl = InvalidOid;
	return node;
}

static bool
scans_table(const Builder *builder, const Plan *plan)
{
	Index relation = plan_scanned_relation(plan);

	return relation != 0 && rt_fetch(relation, builder->whole->rtable)->rtekind == RTE_RELATION;
}

static bool
is_rehash(const Plan *plan)
{
	return plan_is(plan, &exchange_methods) && plan_int(plan, EXCHANGE_TARGET_ZONE) != NO_ZONE;
}

/* A shuffle runs by itself beforehand, and leaves rows of its fragment's type. */
static void
become_receiver(const Builder *builder, CustomScan *scan)
{
	ListCell *cell;

	scan->custom_scan_tlist = NIL;
	foreach (cell, outerPlan(scan)->targetlist)
	{
		TargetEntry *column = lfirst(cell);

		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
					makeTargetEntry((Expr *) makeVarFromTargetEntry(OUTER_VAR, column),
									column->resno, NULL, false));
	}
	scan->methods = &receive_methods;
	scan->custom_private =
		list_make2(plan_field(scan, EXCHANGE_TARGET_ZONE), makeInteger(builder->leader_param));
	scan->custom_exprs = NIL;
	outerPlan(scan) = NULL;
}

/*
 * Marks the nodes whose rows depend on a loop's partition, so that they start
 * over for each.  Their hash tables are sized for one partition's share.
 */
static bool
mark_dependents(const Builder *builder, Plan *plan, int param, int npartitions)
{
	bool depends = scans_table(builder, plan) || is_rehash(plan);
	ListCell *cell;

	if (plan_is(plan, &partition_loop_methods))
		return false;
	foreach (cell, plan_is(plan, &exchange_methods) ? NIL : plan_inputs(plan))
		depends |= mark_dependents(builder, *(Plan **) lfirst(cell), param, npartitions);
	if (!depends)
		return false;

	plan->extParam = bms_add_member(plan->extParam, param);
	plan->allParam = bms_add_member(plan->allParam, param);
	plan->plan_rows = clamp_row_est(plan->plan_rows / npartitions);
	if (IsA(plan, Agg))
		((Agg *) plan)->numGroups = Max(((Agg *) plan)->numGroups / npartitions, 1);
	return true;
}

static void
adapt_loop(Builder *builder, Plan *loop)
{
	int zone = plan_int(loop, LOOP_ZONE);
	int npartitions = 1;

	if (plan_int(loop, LOOP_KIND) == LOOP_ALL)
		builder->result.copied_zones = list_append_unique_int(builder->result.copied_zones, zone);
	else if (builder->in_subplan)
		plan_int(loop, LOOP_KIND) = LOOP_FOLLOWING;
	else if (!builder->confined)
		npartitions = zone_by_id(zone)->npartitions;

	builder->loop_param = plan_int(loop, LOOP_KIND) == LOOP_ASSIGNED ? builder->leader_param
																	 : loop_param_create(builder);
	plan_int(loop, LOOP_PARAM) = builder->loop_param;
	plan_int(loop, LOOP_LEADER_PARAM) = builder->leader_param;
	(void) mark_dependents(builder, loop->lefttree, builder->loop_param, npartitions);
}

static void
add_row_marks(Builder *builder, List *marks)
{
	PlannedStmt *statement = builder->result.statement;
	ListCell *cell;

	builder->result.needs_primary = true;
	statement->rowMarks = list_concat(statement->rowMarks, marks);
	foreach (cell, marks)
		builder->relations =
			bms_add_member(builder->relations, (int) ((PlanRowMark *) lfirst(cell))->rti);
}

static void
adapt_write(Builder *builder, ModifyTable *write)
{
	PlannedStmt *statement = builder->result.statement;

	statement->commandType = write->operation;
	statement->hasReturning = write->returningLists != NIL;
	statement->resultRelations = write->resultRelations;
	builder->relations = add_members(builder->relations, write->resultRelations);
	add_row_marks(builder, write->rowMarks);
	write->exclRelTlist = NIL;
	builder->written_root = (int) write->rootRelation;
	if (write->rootRelation != 0)
		builder->relations = bms_add_member(builder->relations, (int) write->rootRelation);
}

/* With one seed for all, the same pages would be drawn from every partition. */
static void
vary_seed(const Builder *builder, TableSampleClause *sample)
{
	Param *partition = param_create(PARAM_EXEC, builder->loop_param, INT4OID, -1, InvalidOid);
	Expr *value;

	if (sample->repeatable == NULL)
		return;
	value = make_call(F_HASHFLOAT8, list_make1(sample->repeatable));
	value = make_call(F_INT4XOR, list_make2(value, partition));
	sample->repeatable = make_call(F_FLOAT8_INT4, list_make1(value));
}

static void
adapt_steps(Builder *builder, List *steps)
{
	ListCell *cell;

	foreach (cell, steps)
	{
		PartitionPruneStepOp *step = lfirst(cell);

		if (IsA(step, PartitionPruneStepOp))
			step->exprs = (List *) adapt_expression((Node *) step->exprs, builder);
	}
}

/*
 * What the coordinator computes while it runs is known here from the start.  A subtable that is
 * pruned then has no scan, whose leaves would be opened.
 */
static void
adapt_pruning(Builder *builder, PartitionPruneInfo *info)
{
	ListCell *hierarchy;
	ListCell *cell;

	foreach (hierarchy, info != NULL ? info->prune_infos : NIL)
		foreach (cell, lfirst(hierarchy))
		{
			PartitionedRelPruneInfo *table = lfirst(cell);

			builder->relations = bms_add_member(builder->relations, (int) table->rtindex);
			table->execparamids = bms_intersect(table->execparamids, builder->own_params);
			if (table->exec_pruning_steps != NIL && bms_is_empty(table->execparamids))
			{
				table->initial_pruning_steps = table->exec_pruning_steps;
				table->exec_pruning_steps = NIL;
			}
			adapt_steps(builder, table->initial_pruning_steps);
			adapt_steps(builder, table->exec_pruning_steps);
		}
}

static void
adapt_plan(Builder *builder, Plan *plan)
{
	int loop_param;
	ListCell *cell;

	if (plan->initPlan != NIL)
		elog(ERROR, "a fragment cannot hold an InitPlan");
	if (plan_scanned_relation(plan) != 0)
		builder->relations = bms_add_member(builder->relations, (int) plan_scanned_relation(plan));

	if (IsA(plan, Append))
		adapt_pruning(builder,
					  take_prune_info(builder->result.statement, builder->whole, (Append *) plan));
	else if (IsA(plan, MergeAppend))
		adapt_pruning(builder, take_prune_info(builder->result.statement, builder->whole,
											   (MergeAppend *) plan));

	if (plan_is(plan, &partition_loop_methods))
		adapt_loop(builder, plan);
	else if (plan_is(plan, &exchange_methods))
		become_receiver(builder, (CustomScan *) plan);
	else if (IsA(plan, ModifyTable))
		adapt_write(builder, (ModifyTable *) plan);
	else if (IsA(plan, LockRows))
		add_row_marks(builder, ((LockRows *) plan)->rowMarks);
	else if (IsA(plan, Hash))
		((Hash *) plan)->skewTable = InvalidOid;
	else if (IsA(plan, NestLoop))
	{
		foreach (cell, ((NestLoop *) plan)->nestParams)
			builder->own_params =
				bms_add_member(builder->own_params, ((NestLoopParam *) lfirst(cell))->paramno);
	}

	builder->is_scan = scans_table(builder, plan);
	Assert(!builder->is_scan || builder->loop_param != NO_PARAM);
	plan_mutate_expressions(plan, adapt_expression, builder);
	if (IsA(plan, SampleScan))
		vary_seed(builder, ((SampleScan *) plan)->tablesample);

	loop_param = builder->loop_param;
	foreach (cell, plan_inputs(plan))
	{
		builder->loop_param = loop_param;
		adapt_plan(builder, *(Plan **) lfirst(cell));
	}
}

/*
 * The coordinator checks the user's rights, on views too, before anything is
 * sent.  A write's entry must still tell which columns it sets.
 */
static RangeTblEntry *
range_table_entry(const Builder *builder, int index)
{
	const RangeTblEntry *original = rt_fetch(index, builder->whole->rtable);
	PlannedStmt *statement = builder->result.statement;
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RESULT;
	if (!bms_is_member(index, builder->relations))
		return entry;

	entry->eref = original->eref;
	if (original->rtekind != RTE_RELATION)
		return entry;

	entry->rtekind = RTE_RELATION;
	entry->relid = original->relid;
	entry->relkind = original->relkind;
	entry->rellockmode = original->rellockmode;
	if (list_member_int(statement->resultRelations, index) || index == builder->written_root)
		copy_written_columns(statement, entry, builder->whole, original, BOOTSTRAP_SUPERUSERID);
	return entry;
}

static PlannedStmt *
blank_statement(const PlannedStmt *whole)
{
	PlannedStmt *statement = makeNode(PlannedStmt);

	statement->commandType = CMD_SELECT;
	statement->canSetTag = true;
	statement->jitFlags = whole->jitFlags;
	statement->rewindPlanIDs = whole->rewindPlanIDs;
	statement->paramExecTypes = list_copy(whole->paramExecTypes);
	statement->stmt_location = -1;
	for (int i = 0; i < list_length(whole->subplans); i++)
		statement->subplans = lappend(statement->subplans, NULL);
	return statement;
}

static FragmentPlan
build_fragment(const PlannedStmt *whole, Plan *top, bool confined, List *arguments, List *params)
{
	PlannedStmt *statement = blank_statement(whole);
	Builder builder = {.whole = whole, .confined = confined, .loop_param = NO_PARAM};
	ListCell *cell;

	builder.result.statement = statement;
	builder.result.arguments = arguments;
	builder.own_params = add_members(NULL, params);
	builder.leader_param = loop_param_create(&builder);
	statement->planTree = copyObject(top);
	adapt_plan(&builder, statement->planTree);

	for (int index = 1; index <= list_length(whole->rtable); index++)
	{
		statement->rtable = lappend(statement->rtable, range_table_entry(&builder, index));

		/* These stay this node's; see expect_coordinators_oids(). */
		if (statement->rowMarks != NIL || statement->resultRelations != NIL)
			statement->relationOids = lappend_oid(
				statement->relationOids, llast_node(RangeTblEntry, statement->rtable)->relid);
	}
	set_unprunable_relations(statement, builder.relations);

	/* Other parameters may be of types that only the coordinator has. */
	foreach (cell, statement->paramExecTypes)
	{
		int id = foreach_current_index(cell);

		if (id < builder.leader_param && !bms_is_member(id, builder.own_params))
			lfirst_oid(cell) = InvalidOid;
	}
	return builder.result;
}

FragmentPlan
fragment_plan_create(const PlannedStmt *whole, Plan *top, bool confined)
{
	return build_fragment(whole, top, confined, NIL, NIL);
}

/*
 * An argument is fixed for a whole run.  For a PARAM_EXEC, PostgreSQL has noted which nodes must
 * start over when it changes.
 */
PlannedStmt *
fragment_plan_for_probes(const PlannedStmt *whole, Plan *top, bool confined, List *arguments,
						 List *params)
{
	FragmentPlan plan = build_fragment(whole, top, confined, list_copy(arguments), params);

	Assert(list_length(plan.arguments) == list_length(arguments));
	return plan.statement;
}
