/*
 * explain.c
 *	  What EXPLAIN shows of an Exchange, and beneath it.
 *
 * The fragment runs in executors of its own, which EXPLAIN cannot see.  So the Exchange's lefttree
 * repeats the fragment, and is initialized only to be shown.  For ANALYZE its nodes are given the
 * instrumentation that the slowest node of the cluster has reported.
 *
 * EXPLAIN (MAPPING) adds which nodes run each fragment, and on which partitions.  PostgreSQL would
 * refuse that option, so it is taken off the statement.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"

/* The number for the next fragment, or 0 if no mapping is asked for. */
static int next_fragment;

/* If so, its totals are shown.  To predict its reach could raise an error that the run did not. */
static bool
exchange_was_executed(const ExchangeState *exchange)
{
	return (exchange->base.ss.ps.state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0;
}

/*
 * A library such as auto_explain decides only after the run that it wants the
 * plan.  Others are not to pay for that, so the input is made when it is asked for.
 */
static PlanState *
shown_input(ExchangeState *exchange)
{
	EState *estate = exchange->base.ss.ps.state;

	if (outerPlanState(exchange) == NULL && estate->es_epq_active == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
		int security_context;
		Oid user;

		/* This checks the right to call its functions, and a cursor can end under another user. */
		GetUserIdAndSecContext(&user, &security_context);
		SetUserIdAndSecContext(exchange->user, exchange->security_context);
		PushActiveSnapshot(estate->es_snapshot);
		exchange_prepare_explain(exchange);
		PopActiveSnapshot();
		SetUserIdAndSecContext(user, security_context);
		MemoryContextSwitchTo(caller);
	}
	return outerPlanState(exchange);
}

/* A subquery inside a fragment runs on the node of its outer row, so no rows cross there. */
static bool
skip_nested_exchanges(PlanState *state, void *context)
{
	ListCell *cell;

	foreach (cell, state->subPlan)
	{
		SubPlanState *subplan = lfirst(cell);
		PlanState **place = &subplan->planstate;

		while (IsA(*place, MaterialState))
			place = &outerPlanState(*place);
		if (plan_is((*place)->plan, &exchange_methods))
			*place = shown_input((ExchangeState *) *place);
	}
	return planstate_tree_walker(state, skip_nested_exchanges, context);
}

void
exchange_prepare_explain(ExchangeState *exchange)
{
	PlanState *state = &exchange->base.ss.ps;

	outerPlanState(state) =
		ExecInitNode(outerPlan(state->plan), state->state, EXEC_FLAG_EXPLAIN_ONLY);
}

static bool
show_report(PlanState *state, ExchangeState *ran)
{
	const FragmentReport *report = &ran->totals.slowest;
	ListCell *cell;

	if (state->instrument != NULL && state->plan->plan_node_id < report->nnodes)
		*state->instrument = report->nodes[state->plan->plan_node_id];
	if (!plan_is(state->plan, &exchange_methods))
		return planstate_tree_walker(state, show_report, ran);

	foreach (cell, ran->shuffles)
	{
		if (((PlanState *) lfirst(cell))->plan->plan_node_id == state->plan->plan_node_id)
			((ExchangeState *) state)->ran = lfirst(cell);
	}
	return false;
}

const char *
distribution_name(OutputDistribution distribution)
{
	static const char *const names[] = {[DISTRIBUTION_SINGLE] = "single",
										[DISTRIBUTION_HASH] = "hash",
										[DISTRIBUTION_BROADCAST] = "broadcast"};

	return names[distribution];
}

static OutputDistribution
distribution_of(const ExchangeState *exchange)
{
	return exchange_distribution(exchange->base.ss.ps.plan);
}

/* The columns are those of the input, which may have more than the Exchange passes on. */
static void
explain_hash_key(CustomScanState *node, List *ancestors, ExplainState *es)
{
	Plan *plan = node->ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, plan, ancestors);
	List *key = NIL;
	ListCell *cell;

	foreach (cell, (List *) plan_field(plan, EXCHANGE_HASHED_COLUMNS))
	{
		Var *column = makeVarFromTargetEntry(
			OUTER_VAR, list_nth(outerPlan(plan)->targetlist, lfirst_int(cell) - 1));

		key = lappend(key, deparse_expression((Node *) column, context, true, false));
	}
	if (key != NIL)
		ExplainPropertyList("Hash Key", key, es);
}

void
explain_reach(OutputDistribution distribution, int partitions, int nodes, ExplainState *es)
{
	ExplainPropertyText("Distribution", distribution_name(distribution), es);
	ExplainPropertyInteger("Partitions", NULL, partitions, es);
	ExplainPropertyInteger("Nodes", NULL, nodes, es);
}

void
explain_traffic(Traffic traffic, ExplainState *es)
{
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Rows Transferred", NULL, traffic.rows, es);
	ExplainPropertyUInteger("Bytes Transferred", NULL, traffic.bytes, es);
}

static void
explain_expected_reach(ExchangeState *exchange, ExplainState *es)
{
	const Zone *zone = exchange->zone;
	Bitmapset *partitions;
	NodeSet nodes = 0;
	int partition = -1;

	if (exchange->flags & EXCHANGE_CONFINED)
	{
		explain_reach(distribution_of(exchange), 1, 1, es);
		return;
	}

	partitions = exchange_expected_partitions(exchange);
	while ((partition = bms_next_member(partitions, partition)) >= 0)
		nodes |= NODE_SET(zone->partitions[partition].primary);
	explain_reach(distribution_of(exchange), bms_num_members(partitions), node_set_size(nodes), es);
}

static void
explain_copies(ExchangeState *exchange, ExplainState *es)
{
	int partitions = 1;
	ListCell *cell;

	foreach (cell, (List *) plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES))
		partitions = Max(partitions, zone_by_id(lfirst_int(cell))->npartitions);
	explain_reach(distribution_of(exchange), partitions, 1, es);
}

static List *
join_condition(const Plan *plan)
{
	if (IsA(plan, HashJoin))
		return ((const HashJoin *) plan)->hashclauses;
	if (IsA(plan, MergeJoin))
		return ((const MergeJoin *) plan)->mergeclauses;
	return ((const Join *) plan)->joinqual;
}

static const char *
join_reason(Plan *join, List *ancestors, ExplainState *es)
{
	List *condition = join_condition(join);

	if (condition == NIL)
		return "the join does not equate such keys on both sides";
	return psprintf("the join is on %s",
					deparse_expression((Node *) make_ands_explicit(condition),
									   set_deparse_context_plan(es->deparse_cxt, join, ancestors),
									   true, false));
}

static const char *
subquery_reason(List *ancestors)
{
	if (ancestors != NIL && IsA(linitial(ancestors), Agg))
		return "the subquery is part of an aggregation that runs on the coordinator";
	return "the subquery does not follow the outer query's key";
}

/* Why a join or subquery stands above this Exchange rather than beneath it, or NULL. */
static const char *
find_reason(ExchangeState *exchange, List *ancestors, ExplainState *es)
{
	const char *placed_by = strVal(plan_field(exchange->base.ss.ps.plan, EXCHANGE_PLACED_BY));
	ListCell *cell;

	foreach (cell, ancestors)
	{
		Node *node = lfirst(cell);
		const char *conflict;

		if (IsA(node, HashJoin) || IsA(node, MergeJoin) || IsA(node, NestLoop))
			conflict = join_reason((Plan *) node,
								   list_copy_tail(ancestors, foreach_current_index(cell) + 1), es);
		else if (IsA(node, SubPlan))
			conflict = subquery_reason(list_copy_tail(ancestors, foreach_current_index(cell) + 1));
		else
			continue;

		if (exchange->flags & EXCHANGE_PROJECTS)
			return "only the coordinator can evaluate a filter or column of these rows";
		return psprintf("rows are %s, and %s", placed_by, conflict);
	}
	return NULL;
}

/* As in exchange_start.c, a backup stands in for a primary that is down.  Returns -1 for none. */
static int
serving_node(const ExchangeState *exchange, const Partition *partition, NodeSet up)
{
	if (node_set_has(up, partition->primary))
		return partition->primary;
	if (exchange->flags & EXCHANGE_NEEDS_PRIMARY)
		return -1;
	return node_set_next(partition->copies & up, -1);
}

static char *
describe_partitions(const char *owner, const Bitmapset *partitions)
{
	StringInfo text = makeStringInfo();
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
		appendStringInfo(text, "%s%d", text->len > 0 ? ", " : "", partition);
	return psprintf("%s={%s}", owner, text->data);
}

static void
explain_assignment(ExchangeState *exchange, ExplainState *es)
{
	const Cluster *cluster = cluster_get();
	const ExchangeState *ran = exchange->ran;
	const Bitmapset *partitions = exchange_was_executed(exchange)
									  ? ran->totals.partitions
									  : exchange_expected_partitions(exchange);
	NodeSet up = nodes_reachable(cluster->nodes);
	Bitmapset *assigned[MAX_NODES] = {0};
	Bitmapset *lost = NULL;
	List *nodes = NIL;
	List *descriptions = NIL;
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
	{
		int node = serving_node(exchange, &exchange->zone->partitions[partition], up);

		if (node >= 0)
			assigned[node] = bms_add_member(assigned[node], partition);
		else
			lost = bms_add_member(lost, partition);
	}

	foreach_node_id (node, cluster->nodes)
	{
		if (assigned[node] == NULL)
			continue;
		nodes = lappend(nodes, cluster->members[node].name);
		descriptions = lappend(descriptions, describe_partitions(llast(nodes), assigned[node]));
	}
	if (lost != NULL)
		descriptions = lappend(descriptions, describe_partitions("(unavailable)", lost));

	ExplainPropertyList("Execution Nodes", nodes, es);
	ExplainPropertyText("Zone", exchange->zone->name, es);
	ExplainPropertyList("Mapping", descriptions, es);
}

static void
explain_mapping(ExchangeState *exchange, ExplainState *es)
{
	static const ExplainState *numbered;

	if (next_fragment == 0)
		return;

	/* auto_explain may have shown the statements of a function in between. */
	if (es != numbered)
		next_fragment = 1;
	numbered = es;
	ExplainPropertyInteger("Fragment", NULL, next_fragment++, es);
	if (exchange->zone != NULL)
		explain_assignment(exchange, es);
	else
		ExplainPropertyList("Execution Nodes",
							list_make1(cluster_get()->members[cluster_get()->self].name), es);
}

/* Points *statement at a copy without the option, if it has it. */
static bool
take_option(PlannedStmt **statement)
{
	List *options = ((ExplainStmt *) (*statement)->utilityStmt)->options;
	List *others = NIL;
	bool wanted = false;
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "mapping") == 0)
			wanted = defGetBoolean(lfirst(cell));
		else
			others = lappend(others, lfirst(cell));

	if (list_length(others) < list_length(options))
	{
		*statement = copyObject(*statement);
		((ExplainStmt *) (*statement)->utilityStmt)->options = others;
	}
	return wanted;
}

void
explain_mapping_utility(UtilityCall *call)
{
	int outer = next_fragment;

	next_fragment =
		IsA(call->statement->utilityStmt, ExplainStmt) && take_option(&call->statement) ? 1 : 0;
	PG_TRY();
	{
		utility_call_continue(call);
	}
	PG_FINALLY();
	{
		next_fragment = outer;
	}
	PG_END_TRY();
}

void
exchange_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	ExchangeState *exchange = (ExchangeState *) node;
	ExchangeTotals *totals = &exchange->ran->totals;
	const char *reason = find_reason(exchange, ancestors, es);

	exchange_stop(exchange);
	if (exchange->zone == NULL)
		explain_copies(exchange, es);
	else if (exchange_was_executed(exchange))
		explain_reach(distribution_of(exchange), bms_num_members(totals->partitions),
					  node_set_size(totals->nodes), es);
	else
		explain_expected_reach(exchange, es);
	explain_mapping(exchange, es);

	explain_hash_key(node, ancestors, es);
	if (reason != NULL)
		ExplainPropertyText("Reason", reason, es);
	explain_traffic(totals->traffic, es);

	if (shown_input(exchange) != NULL)
	{
		(void) skip_nested_exchanges(outerPlanState(node), NULL);
		(void) show_report(outerPlanState(node), exchange->ran);
	}
}
