/*
 * finish_plan.c
 *	  The last step of planning, after PostgreSQL has resolved all references.
 *
 * Gives our nodes their final form, moves a write beneath the Exchange that
 * was chosen for it, and extracts each Exchange's fragment.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "query/executor/executor.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"
#include "transaction/snapshot/snapshot.h"

/* Under a LIMIT, the nodes make few rows ahead if each costs this much. */
#define DEAR_ROW_COST 10

typedef struct Finish
{
	PlannedStmt *statement;
	List *exchanges;
	List *first_readers;		 /* the Exchanges of the main tree that are never rescanned */
	List *stopped_early;		 /* the Exchanges that may not be read to the end */
	List *few_wanted;			 /* those whose rows are locked or dear, up to a LIMIT */
	List *subplans_with_effects; /* their ids */
	bool shares_snapshot;
} Finish;

static bool
is_ours(const Plan *plan)
{
	return plan_is(plan, &exchange_methods) || plan_is(plan, &partition_loop_methods) ||
		   plan_is(plan, &lookup_methods) || plan_is(plan, &dispatch_methods);
}

/*
 * set_plan_references() turns any expression that is also an output column into a reference to it.
 * Key restrictions are evaluated before there is a row, so they get the expression back.
 */
static Node *
undo_references(Node *node, List *scan_target)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varno == INDEX_VAR)
		return (Node *) list_nth_node(TargetEntry, scan_target, ((Var *) node)->varattno - 1)->expr;
	return expression_tree_mutator(node, undo_references, scan_target);
}

/* ModifyTable and LockRows find their junk columns by name, and only the top has the names. */
static void
pass_names_down(Plan *plan)
{
	ListCell *upper;
	ListCell *lower;

	forboth (upper, plan->targetlist, lower, plan->lefttree->targetlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(lower));

		entry->resname = ((TargetEntry *) lfirst(upper))->resname;
		entry->resjunk = ((TargetEntry *) lfirst(upper))->resjunk;
		lfirst(lower) = entry;
	}
}

static bool
passes_rows_on(const Plan *plan)
{
	if (plan_is(plan, &exchange_methods))
		return !((const PlannedExchange *) plan)->path->projects;
	if (plan_is(plan, &dispatch_methods))
		return !boolVal(plan_field(plan, DISPATCH_PROJECTS));
	return plan_is(plan, &partition_loop_methods) || IsA(plan, Limit) || IsA(plan, LockRows);
}

/* set_plan_references() matches by equal(), which takes two calls of random() for one column. */
static void
refer_by_position(CustomScan *scan)
{
	Plan *plan = &scan->scan.plan;

	scan->custom_exprs =
		(List *) undo_references((Node *) scan->custom_exprs, scan->custom_scan_tlist);
	scan->custom_scan_tlist = positional_target(scan->custom_scan_tlist, OUTER_VAR);
	if (passes_rows_on(plan))
		plan->targetlist = positional_target(plan->targetlist, INDEX_VAR);
}

static bool
is_user_code(Oid function, void *context)
{
	return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_VOLATILE &&
		   may_run_queries(function);
}

/* A function that is not VOLATILE runs its queries under the statement's snapshot. */
static bool
may_share_snapshot(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return check_functions_in_node(node, is_user_code, context) ||
		   expression_tree_walker(node, may_share_snapshot, context);
}

static Node *
note_shared_snapshot(Node *node, void *context)
{
	((Finish *) context)->shares_snapshot |= may_share_snapshot(node, NULL);
	return node;
}

/* For the Exchange that leads to a Limit, if it has not been given one of its own. */
static void
note_dear_rows(Finish *finish, Plan *plan)
{
	Plan *fragment;

	while (plan != NULL && !plan_is(plan, &exchange_methods))
		plan = plan_reads_all_input_first(plan) ? NULL : outerPlan(plan);
	fragment = plan != NULL ? outerPlan(plan) : NULL;
	if (fragment != NULL && !IsA(fragment, Limit) &&
		fragment->total_cost - fragment->startup_cost >= DEAR_ROW_COST * fragment->plan_rows)
		finish->few_wanted = lappend(finish->few_wanted, plan);
}

static void
visit(Finish *finish, Plan *plan, bool runs_once, bool stopped_early)
{
	ListCell *cell;

	if (passes_rows_on(plan))
		pass_names_down(plan);
	if (is_ours(plan))
		refer_by_position((CustomScan *) plan);
	if (plan_is(plan, &exchange_methods))
	{
		/* The inner ones come first, as a fragment needs to know of its shuffles. */
		finish->exchanges = lcons(plan, finish->exchanges);
		if (runs_once)
			finish->first_readers = lappend(finish->first_readers, plan);
		if (stopped_early)
			finish->stopped_early = lappend(finish->stopped_early, plan);
	}
	if (IsA(plan, LockRows) && stopped_early)
		finish->few_wanted = lappend(finish->few_wanted, plan->lefttree);
	if (IsA(plan, Limit) && ((Limit *) plan)->limitCount != NULL)
		note_dear_rows(finish, plan);
	if (IsA(plan, ModifyTable) && plan_is(plan->lefttree, &dispatch_methods))
		list_nth_cell(((CustomScan *) plan->lefttree)->custom_private, DISPATCH_TARGET)->ptr_value =
			makeInteger((int) ((ModifyTable *) plan)->nominalRelation);
	if (finish->statement->invalItems != NIL)
		plan_mutate_expressions(plan, note_shared_snapshot, finish);

	foreach (cell, plan_inputs(plan))
	{
		Plan **input = lfirst(cell);
		bool rescanned =
			input == &plan->righttree && (IsA(plan, NestLoop) || IsA(plan, RecursiveUnion));
		bool stops_early = IsA(plan, Limit) || IsA(plan, MergeJoin) || rescanned;

		visit(finish, *input, runs_once && !rescanned,
			  stops_early || (stopped_early && !plan_reads_all_input_first(plan)));
	}
}

/* ModifyTable(Exchange(x)) becomes Exchange(ModifyTable(x)). */
static void
push_down_write(PlannedStmt *statement)
{
	Plan *write = statement->planTree;
	Plan *exchange = write->lefttree;

	if (!IsA(write, ModifyTable) || !plan_is(exchange, &exchange_methods) ||
		!((PlannedExchange *) exchange)->path->takes_write)
		return;

	Assert(!statement->hasModifyingCTE);
	write->lefttree = exchange->lefttree;
	exchange->lefttree = write;
	exchange->initPlan = write->initPlan;
	write->initPlan = NIL;
	exchange->plan_rows = write->plan_rows;
	exchange->plan_width = write->plan_width;
	exchange->targetlist = positional_target(write->targetlist, INDEX_VAR);
	((CustomScan *) exchange)->custom_scan_tlist = positional_target(write->targetlist, OUTER_VAR);
	statement->planTree = exchange;
}

static Node *
note_failure(Node *node, void *context)
{
	*(bool *) context |= can_fail(node);
	return node;
}

/*
 * Whether a fragment can fail after some of its rows.  One that sorts or aggregates has
 * done its work by the first.
 */
static bool
may_fail_midway(Plan *plan)
{
	bool fails = false;

	for (; plan != NULL;
		 plan = IsA(plan, SubqueryScan) ? ((SubqueryScan *) plan)->subplan : outerPlan(plan))
	{
		if (plan_reads_all_input_first(plan))
			return false;
		if (!is_ours(plan))
			plan_mutate_expressions(plan, note_failure, &fails);
		fails |= IsA(plan, Append);
	}
	return fails;
}

static bool
has_node(Plan *plan, NodeTag tag)
{
	bool found = nodeTag(plan) == tag;
	ListCell *cell;

	foreach (cell, plan_inputs(plan))
		found |= has_node(*(Plan **) lfirst(cell), tag);
	return found;
}

/*
 * Whether a node must send the rows before an error, because the reader may stop short of it:
 * "SELECT 1 / v FROM d LIMIT 1" need not fail for a later row.  The node then makes each batch in a
 * subtransaction, whose end a function in SQL would not survive in the middle of a set.
 */
static bool
defers_errors(const Finish *finish, PlannedExchange *planned, const FragmentPlan *fragment)
{
	return list_member_ptr(finish->stopped_early, planned) && !planned->path->shuffles &&
		   fragment->statement->commandType == CMD_SELECT && fragment->statement->rowMarks == NIL &&
		   may_fail_midway(outerPlan(planned)) && !has_node(outerPlan(planned), T_ProjectSet);
}

static Const *
new_fragment_id(void)
{
	static int64 last_id;

	return make_int8_const(node_unique_id(++last_id));
}

/* A TID in an answer would be good only under a partition lock, which a probe must not take. */
static List *
probe_fields(const Finish *finish, PlannedExchange *planned, const FragmentPlan *fragment)
{
	const PlannedProbes *probes = planned->probes;
	PlannedStmt *statement;

	if (probes == NULL || fragment->needs_primary)
		return NIL;
	statement = fragment_plan_for_probes(finish->statement, outerPlan(planned),
										 planned->path->fragment.dist->confining_key != NULL,
										 fragment->arguments, probes->params);
	return lappend(list_make5(statement, new_fragment_id(), probes->params, probes->columns,
							  probes->irrelevant_params),
				   makeInteger(probes->read_ahead));
}

static void
fill_exchange(const Finish *finish, PlannedExchange *planned, const FragmentPlan *fragment)
{
	const ExchangePath *path = planned->path;
	const Distribution *dist = path->fragment.dist;
	void *fields[EXCHANGE_FIELD_COUNT];
	int flags = 0;

	flags |= dist->confining_key != NULL ? EXCHANGE_CONFINED : 0;
	flags |= path->projects ? EXCHANGE_PROJECTS : 0;
	flags |= path->shuffles ? EXCHANGE_IS_SHUFFLE : 0;
	flags |= dist->shuffled ? EXCHANGE_HAS_SHUFFLES : 0;
	flags |= fragment->needs_primary ? EXCHANGE_NEEDS_PRIMARY : 0;
	flags |= outerPlan(planned)->total_cost > LONG_RUNNING_COST ? EXCHANGE_LONG_RUNNING : 0;
	flags |= defers_errors(finish, planned, fragment) ? EXCHANGE_DEFERS_ERRORS : 0;
	flags |= list_member_ptr(finish->few_wanted, planned) ? EXCHANGE_FEW_WANTED : 0;
	flags |= planning.traits.calls_random && session_is_seeded() ? EXCHANGE_FIXED_ORDER : 0;

	fields[EXCHANGE_FRAGMENT] = fragment->statement;
	fields[EXCHANGE_FRAGMENT_ID] = new_fragment_id();
	fields[EXCHANGE_ARGUMENTS] = fragment->arguments;
	fields[EXCHANGE_ZONE] = makeInteger(dist->zone != NULL ? dist->zone->id : NO_ZONE);
	fields[EXCHANGE_COPIED_ZONES] = fragment->copied_zones;
	fields[EXCHANGE_FLAGS] = makeInteger(flags);
	fields[EXCHANGE_ORDER] = planned->order;
	fields[EXCHANGE_FALLBACK_AFTER] = makeInteger(path->fragment.fallback_after);
	fields[EXCHANGE_PLACED_BY] = makeString(planned->placed_by);
	fields[EXCHANGE_TARGET_ZONE] = makeInteger(path->target_zone);
	fields[EXCHANGE_HASHED_COLUMNS] = path->hashed_columns;
	fields[EXCHANGE_SUBPLANS_WITH_EFFECTS] = finish->subplans_with_effects;
	fields[EXCHANGE_PROBES] = probe_fields(finish, planned, fragment);
	fields[EXCHANGE_READ_AHEAD] = planned->read_ahead;
	Assert(planned->scan.custom_private == NIL);
	for (int i = 0; i < EXCHANGE_FIELD_COUNT; i++)
		planned->scan.custom_private = lappend(planned->scan.custom_private, fields[i]);
}

/* On the coordinator a fragment is only shown or rechecked, and neither involves leaves. */
static void
remove_loops(Plan **place)
{
	ListCell *cell;

	if (plan_is(*place, &partition_loop_methods))
		*place = (*place)->lefttree;
	foreach (cell, plan_inputs(*place))
		remove_loops(lfirst(cell));
}

/*
 * Before it shows a plan, EXPLAIN names the relations that it finds in the executor's nodes.  After
 * a run that did not expect to be explained, those beneath an Exchange may not exist, so the
 * Exchange lists their relations as its own.
 */
typedef struct NamedRelations
{
	const PlannedStmt *statement;
	Bitmapset *relids;
} NamedRelations;

static void add_named_relations(Plan *plan, NamedRelations *named);

static bool
add_subplans(Node *node, NamedRelations *named)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
		add_named_relations(list_nth(named->statement->subplans, ((SubPlan *) node)->plan_id - 1),
							named);
	return expression_tree_walker(node, add_subplans, named);
}

static Node *
add_subplans_of_field(Node *node, void *named)
{
	(void) add_subplans(node, named);
	return node;
}

static void
add_named_relations(Plan *plan, NamedRelations *named)
{
	Bitmapset *relids = NULL;
	ListCell *cell;

	if (plan_scanned_relation(plan) != 0)
		relids = bms_make_singleton(plan_scanned_relation(plan));
	else if (IsA(plan, ModifyTable))
		relids = bms_make_singleton(((ModifyTable *) plan)->nominalRelation);
	else if (IsA(plan, Append))
		relids = ((Append *) plan)->apprelids;
	else if (IsA(plan, MergeAppend))
		relids = ((MergeAppend *) plan)->apprelids;
	else if (IsA(plan, CustomScan))
		relids = ((CustomScan *) plan)->custom_relids;
	if (IsA(plan, ModifyTable) && ((ModifyTable *) plan)->exclRelRTI != 0)
		relids = bms_add_member(relids, ((ModifyTable *) plan)->exclRelRTI);
	named->relids = bms_add_members(named->relids, relids);

	if (named->statement->subplans != NIL)
	{
		(void) add_subplans((Node *) plan->initPlan, named);
		plan_mutate_expressions(plan, add_subplans_of_field, named);
	}
	if (plan_is(plan, &exchange_methods))
		add_named_relations(outerPlan(plan), named);
	else
		foreach (cell, plan_inputs(plan))
			add_named_relations(*(Plan **) lfirst(cell), named);
}

/*
 * Whether the coordinator will write or lock rows by the TIDs that it has read.  The node must keep
 * its snapshot until then, or VACUUM could give such a TID to another row.
 */
static bool
returns_to_rows(PlannedStmt *statement)
{
	if (plan_is(statement->planTree, &exchange_methods) && !statement->hasModifyingCTE)
		return false;
	return statement->hasModifyingCTE || statement->rowMarks != NIL ||
		   (statement->commandType != CMD_SELECT && statement->commandType != CMD_INSERT);
}

static void
extract_fragments(Finish *finish)
{
	List *unshipped = finish->exchanges;
	ListCell *cell;

	foreach (cell, finish->exchanges)
	{
		PlannedExchange *exchange = lfirst(cell);
		FragmentPlan fragment =
			fragment_plan_create(finish->statement, outerPlan(exchange),
								 exchange->path->fragment.dist->confining_key != NULL);

		fill_exchange(finish, exchange, &fragment);
		unshipped = list_difference_ptr(unshipped, fragment.absorbed);
	}

	/* A cursor's cut must be taken when it is declared. */
	if (list_length(unshipped) == 1 &&
		list_member_ptr(finish->first_readers, linitial(unshipped)) && !finish->shares_snapshot &&
		!planning_cursor() && !returns_to_rows(finish->statement))
	{
		foreach (cell, finish->exchanges)
			intVal(plan_field(lfirst(cell), EXCHANGE_FLAGS)) |= EXCHANGE_SOLE;
	}

	foreach (cell, finish->exchanges)
		remove_loops(&outerPlan(lfirst(cell)));
	foreach (cell, finish->exchanges)
	{
		NamedRelations named = {finish->statement};

		add_named_relations(lfirst(cell), &named);
		((CustomScan *) lfirst(cell))->custom_relids = named.relids;
	}
}

static void
finish_plan(PlannedStmt *statement)
{
	Finish finish = {statement, .shares_snapshot = planning.traits.hides_queries};
	ListCell *cell;

	visit(&finish, statement->planTree, true, planning_cursor());
	foreach (cell, statement->subplans)
	{
		int id = foreach_current_index(cell) + 1;

		if (lfirst(cell) == NULL)
			continue;
		visit(&finish, lfirst(cell), false, true);
		if (subplan_has_effects(id))
			finish.subplans_with_effects = lappend_int(finish.subplans_with_effects, id);
	}
	push_down_write(statement);
	if (finish.subplans_with_effects == NIL)
		plan_rescans(statement);
	plan_locks(statement);
	extract_fragments(&finish);
	subtable_route_add_to_plan(statement);
}

/* Planning may evaluate a function, which plans statements of its own. */
PlannedStmt *
plan_statement(Query *query, const char *text, int cursor_options, ParamListInfo params,
			   Route route, planner_hook_type planner)
{
	Planning outer = planning;
	bool nested = reads_are_for_planner;
	PlannedStmt *statement;

	planning = (Planning){cursor_options, route};
	reads_are_for_planner = true;
	PG_TRY();
	{
		statement = planner(query, text, cursor_options, params);
		if (planning.global != NULL)
			finish_plan(statement);
	}
	PG_FINALLY();
	{
		planning = outer;
		reads_are_for_planner = nested;
	}
	PG_END_TRY();
	return statement;
}
