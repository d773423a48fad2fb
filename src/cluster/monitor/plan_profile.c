/*
 * plan_profile.c
 *	  Reads a finished plan's Exchanges, scans and joins into a profile.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "cluster/monitor/internal.h"
#include "query/executor/executor.h"

/* What a row takes on the wire besides its values. */
#define ROW_OVERHEAD 8

typedef struct Profiler
{
	PlannedStmt *statement;
	PlanProfile *profile;
	Index relations[PROFILE_INPUTS];   /* each input's place in the range table */
	Index first_scans[PROFILE_INPUTS]; /* and that of its first subtable, or the same */
	Bitmapset *seen_scans;
	Bitmapset *seen_subplans;
	Equalities *equalities;
} Profiler;

/* What stands above a node. */
typedef struct Position
{
	int exchange;
	bool on_nodes;
	bool below_join;
	double loops;
} Position;

static InputSet visit(Profiler *profiler, Plan *plan, Position position);

/* The subtables of a partitioned table are laid out with it, and so count as that table. */
static Oid
laid_out_table(const PlannedStmt *statement, Index relation)
{
	const RangeTblEntry *entry = rt_fetch(relation, statement->rtable);
	const DistTable *table = entry->rtekind == RTE_RELATION ? placed_table(entry->relid) : NULL;
	const DistTable *top = table != NULL ? placed_table(table->top) : NULL;

	return top != NULL && top->is_partitioned ? top->relid : entry->relid;
}

static int
table_at(const PlannedStmt *statement, Index relation)
{
	const DistTable *table = placed_table(laid_out_table(statement, relation));

	return table != NULL ? table->id : NO_TABLE;
}

/* The subtables that stand in for one relation of the query are one input. */
static Index
query_relation(const PlannedStmt *statement, Index relation)
{
	ListCell *cell;

	foreach (cell, statement->appendRelations)
	{
		const AppendRelInfo *info = lfirst(cell);

		if (info->child_relid == relation &&
			rt_fetch(info->parent_relid, statement->rtable)->relkind == RELKIND_PARTITIONED_TABLE)
			return query_relation(statement, info->parent_relid);
	}
	return relation;
}

static AttrNumber
laid_out_column(const PlannedStmt *statement, const EquatedColumn *column)
{
	Oid table = laid_out_table(statement, column->relation);

	if (!OidIsValid(table))
		return column->attnum;
	return get_attnum(table, get_attname(rt_fetch(column->relation, statement->rtable)->relid,
										 column->attnum, false));
}

/* Functions and VALUES do not count as inputs, since they can run on any node. */
static Index
input_relation(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_BitmapHeapScan:
		case T_CteScan:
		case T_ForeignScan:
		case T_IndexOnlyScan:
		case T_IndexScan:
		case T_SampleScan:
		case T_SeqScan:
		case T_TidScan:
		case T_WorkTableScan:
			return ((const Scan *) plan)->scanrelid;
		default:
			return 0;
	}
}

static Index
written_relation(const Plan *plan)
{
	return IsA(plan, ModifyTable) ? linitial_int(((const ModifyTable *) plan)->resultRelations) : 0;
}

static uint64
add_shape(uint64 shape, const PlannedStmt *statement, Plan *plan)
{
	Index relation = input_relation(plan) + written_relation(plan);
	uint32 detail = 0;
	List *inputs = plan_inputs(plan);
	ListCell *cell;

	if (relation != 0)
		detail = table_at(statement, relation);
	else if (plan_is(plan, &exchange_methods))
		detail = 1 + exchange_distribution(plan);
	shape = hash_combine64(shape, hash_bytes_uint32_extended(detail, nodeTag(plan)));
	shape = hash_combine64(shape, plan->plan_node_id);
	foreach (cell, inputs)
		shape = add_shape(shape, statement, *(Plan **) lfirst(cell));
	return shape;
}

uint64
plan_shape(PlannedStmt *statement)
{
	uint64 shape = add_shape(0, statement, statement->planTree);
	ListCell *cell;

	foreach (cell, statement->subplans)
	{
		if (lfirst(cell) != NULL)
			shape = add_shape(shape, statement, lfirst(cell));
	}
	return shape;
}

/* The second plan of an Exchange scans the same relations as its first. */
static InputSet
add_input(Profiler *profiler, const Plan *plan, Position position)
{
	PlanProfile *profile = profiler->profile;
	Index scanned = input_relation(plan);
	Index relation = query_relation(profiler->statement, scanned);
	double rows = Min(plan->plan_rows * position.loops, 1e18);
	int input = 0;

	while (input < profile->ninputs && profiler->relations[input] != relation)
		input++;
	if (relation == 0 || input == PROFILE_INPUTS)
		return 0;
	if (input == profile->ninputs)
	{
		profiler->first_scans[input] = scanned;
		profiler->relations[profile->ninputs++] = relation;
		profile->inputs[input] = (ProfiledInput){
			.table = table_at(profiler->statement, relation),
			.exchange = position.exchange,
			.joined = INPUT_SET(input),
		};
	}
	if (!bms_is_member((int) scanned, profiler->seen_scans))
	{
		profiler->seen_scans = bms_add_member(profiler->seen_scans, (int) scanned);
		profile->inputs[input].rows += (float4) rows;
		profile->inputs[input].bytes += (float4) (rows * (plan->plan_width + ROW_OVERHEAD));
	}
	return INPUT_SET(input);
}

/* Returns NULL if the node is not an Exchange that sends rows. */
static ProfiledExchange *
add_exchange(Profiler *profiler, const Plan *plan, Position *position)
{
	PlanProfile *profile = profiler->profile;
	ProfiledExchange exchange = {.plan_node_id = plan->plan_node_id,
								 .below_join = position->below_join};

	if (profile->nexchanges == PROFILE_EXCHANGES)
		return NULL;
	if (plan_is(plan, &dispatch_methods))
	{
		exchange.written_table = table_at(profiler->statement, plan_int(plan, DISPATCH_TARGET));
		exchange.distribution =
			dispatch_distribution(dist_table_by_id(exchange.written_table)->zone);
	}
	else if (plan_is(plan, &exchange_methods))
	{
		exchange.distribution = exchange_distribution(plan);

		/* A subquery inside a fragment runs on the node of its outer row. */
		if (position->on_nodes && exchange.distribution == DISTRIBUTION_SINGLE)
			return NULL;
		position->exchange = profile->nexchanges;
		position->on_nodes = true;
		position->below_join = false;
	}
	else
		return NULL;

	profile->exchanges[profile->nexchanges] = exchange;
	return &profile->exchanges[profile->nexchanges++];
}

static void
note_join(PlanProfile *profile, InputSet inputs)
{
	for (int i = 0; i < profile->ninputs; i++)
	{
		if (inputs & INPUT_SET(i))
			profile->inputs[i].joined |= inputs;
	}
}

static void
note_kept_side(PlanProfile *profile, InputSet side)
{
	for (int i = 0; i < profile->ninputs; i++)
	{
		if ((side & INPUT_SET(i)) && profile->inputs[i].kept_with == 0)
			profile->inputs[i].kept_with = side;
	}
}

static InputSet
visit_join(Profiler *profiler, Plan *plan, Position position)
{
	JoinType type = ((Join *) plan)->jointype;
	bool keeps_only_outer = type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;
	InputSet outer;
	InputSet inner;

	position.below_join = true;
	outer = visit(profiler, outerPlan(plan), position);
	if (IsA(plan, NestLoop) && ((NestLoop *) plan)->nestParams != NIL)
		position.loops *= outerPlan(plan)->plan_rows;
	inner = visit(profiler, innerPlan(plan), position);

	if (keeps_only_outer || type == JOIN_FULL)
		note_kept_side(profiler->profile, outer);
	if (!keeps_only_outer && type != JOIN_INNER)
		note_kept_side(profiler->profile, inner);
	note_join(profiler->profile, outer | inner);
	return outer | inner;
}

static bool
find_subplans(Node *node, List **found)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
		*found = lappend(*found, node);
	return expression_tree_walker(node, find_subplans, found);
}

static Node *
collect_subplans(Node *expression, void *found)
{
	(void) find_subplans(expression, found);
	return expression;
}

static InputSet
visit_subplan(Profiler *profiler, const SubPlan *subplan, Position position)
{
	Plan *plan = list_nth(profiler->statement->subplans, subplan->plan_id - 1);

	if (plan == NULL || bms_is_member(subplan->plan_id, profiler->seen_subplans))
		return 0;
	profiler->seen_subplans = bms_add_member(profiler->seen_subplans, subplan->plan_id);
	return visit(profiler, plan, position);
}

/* A subquery in an expression counts as joined to the rows that it is evaluated for. */
static InputSet
visit_subqueries(Profiler *profiler, Plan *plan, List *subplans, InputSet own, Position position)
{
	InputSet inputs = own;
	ListCell *cell;

	foreach (cell, subplans)
	{
		SubPlan *subplan = lfirst(cell);
		Position inside = position;

		if (subplan->args != NIL)
			inside.loops *= plan->plan_rows;
		inputs |= visit_subplan(profiler, subplan, inside);
		equalities_add_subplan(profiler->equalities, plan, subplan);
	}
	note_kept_side(profiler->profile, own);
	note_join(profiler->profile, inputs);
	return inputs;
}

static InputSet
visit(Profiler *profiler, Plan *plan, Position position)
{
	List *subplans = NIL;
	Position beneath;
	ProfiledExchange *exchange;
	InputSet inputs;
	ListCell *cell;

	check_stack_depth();
	plan_mutate_expressions(plan, collect_subplans, &subplans);
	position.below_join |= subplans != NIL;
	beneath = position;
	exchange = add_exchange(profiler, plan, &beneath);
	inputs = add_input(profiler, plan, position);
	equalities_add_node(profiler->equalities, plan);
	if (IsA(plan, ModifyTable) && profiler->profile->written_table == NO_TABLE)
		profiler->profile->written_table = table_at(profiler->statement, written_relation(plan));

	if (IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin))
		inputs = visit_join(profiler, plan, position);
	else
	{
		foreach (cell, plan_inputs(plan))
		{
			Plan **input = lfirst(cell);

			inputs |= visit(profiler, *input, input == &plan->lefttree ? beneath : position);
		}
	}
	if (exchange != NULL && exchange->written_table == NO_TABLE)
		exchange->inputs = inputs;

	if (subplans != NIL)
		inputs = visit_subqueries(profiler, plan, subplans, inputs, position);
	foreach (cell, plan->initPlan)
		(void) visit_subplan(profiler, lfirst(cell), (Position){.exchange = -1, .loops = 1});
	return inputs;
}

static void
add_columns(Profiler *profiler)
{
	PlanProfile *profile = profiler->profile;
	List *classes = NIL;
	ListCell *cell;

	foreach (cell, equalities_columns(profiler->equalities))
	{
		const EquatedColumn *column = lfirst(cell);
		Index relation = query_relation(profiler->statement, column->relation);
		int input = 0;
		int class_number = 0;

		while (input < profile->ninputs && profiler->relations[input] != relation)
			input++;
		if (input == profile->ninputs || profile->ncolumns == PROFILE_COLUMNS ||
			profiler->first_scans[input] != column->relation)
			continue;
		classes = list_append_unique_int(classes, column->class_number);
		while (list_nth_int(classes, class_number) != column->class_number)
			class_number++;
		profile->columns[profile->ncolumns++] = (ProfiledColumn){
			laid_out_column(profiler->statement, column), input, class_number, column->fixed};
	}
}

PlanProfile *
plan_profile(PlannedStmt *statement)
{
	Profiler profiler = {.statement = statement,
						 .profile = palloc0(sizeof(PlanProfile)),
						 .equalities = equalities_create(statement)};

	(void) visit(&profiler, statement->planTree, (Position){.exchange = -1, .loops = 1});
	add_columns(&profiler);
	return profiler.profile;
}
