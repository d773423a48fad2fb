/*
 * explain_exchange.c
 *	  What EXPLAIN shows of an Exchange, and beneath it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"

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
			((ExchangeState *) state)->shown = lfirst(cell);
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

void
exchange_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	ExchangeState *exchange = (ExchangeState *) node;
	ExchangeTotals *totals = &exchange->shown->totals;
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
		(void) show_report(outerPlanState(node), exchange->shown);
	}
}
