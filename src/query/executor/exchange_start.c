/*
 * exchange_start.c
 *	  Starting an Exchange: which partitions, on which nodes, under which cut.
 *
 * A statement whose only reader is this Exchange offers its cut together with
 * the fragment, and only to the nodes that run it.  Any other takes the cut
 * on all nodes first, since it cannot know which it will need.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/plancache.h"

#include "query/executor/internal.h"
#include "storage/leaf/leaf.h"
#include "storage/shell/shell.h"
#include "transaction/membership/membership.h"

static bool
has_effects(const ExchangeState *exchange)
{
	const PlannedStmt *fragment = exchange->source.call.fragment;

	return fragment_writes(fragment) || fragment->rowMarks != NIL;
}

/*
 * Two statements that lock the same rows on several nodes at once would each
 * get some and deadlock.  Short ones go from node to node in one order, as they
 * would go through one table.
 */
bool
exchange_runs_in_turn(const ExchangeState *exchange)
{
	return has_effects(exchange) && list_length(exchange->streams) > 1 &&
		   (exchange->flags & EXCHANGE_LONG_RUNNING) == 0;
}

/* SERIALIZABLE is confined to one node, so its cut must wait to learn which. */
void
exchange_take_cut(ExchangeState *exchange)
{
	if (!IsolationIsSerializable())
		cut_take(exchange->source.cut, cluster_get()->nodes);
}

static bool
may_offer_cut(const ExchangeState *exchange)
{
	return (exchange->flags & EXCHANGE_SOLE) != 0 && !IsolationUsesXactSnapshot() &&
		   cut_nodes(exchange->source.cut) == 0;
}

static void
evaluate_arguments(ExchangeState *exchange)
{
	EarlyValue *values = evaluate_early(exchange->arguments, &exchange->base.ss.ps);
	ParamListInfo arguments = fragment_arguments_create(list_length(exchange->arguments));
	ListCell *cell;

	foreach (cell, exchange->arguments)
	{
		const EarlyValue *value = &values[foreach_current_index(cell)];
		int place = foreach_current_index(cell) + 1;

		arguments->params[place].ptype = exprType((Node *) ((ExprState *) lfirst(cell))->expr);
		arguments->params[place].value = value->value;
		arguments->params[place].isnull = value->isnull;
		if (value->error != NULL)
		{
			StringInfo error = makeStringInfo();

			error_write(error, value->error);
			fragment_argument_fail(arguments, place, error);
		}
	}
	exchange->source.call.arguments = arguments;
}

static void
report_lost_partition(const Zone *zone, int partition, NodeSet needed)
{
	StringInfoData names;

	initStringInfo(&names);
	foreach_node_id (node, needed)
		appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? ", " : "",
						 cluster_get()->members[node].name);
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg_plural("partition %d of zone \"%s\" is unavailable: node %s cannot be reached",
						  "partition %d of zone \"%s\" is unavailable: nodes %s cannot be reached",
						  node_set_size(needed), partition, zone->name, names.data),
			errdetail_unreachable(needed), errhint("See colocate.nodes, and start what is down."));
}

/* Asks only about the nodes that matter, and about each once. */
typedef struct Availability
{
	NodeSet known;
	NodeSet up;
} Availability;

static NodeSet
available(Availability *state, NodeSet nodes)
{
	if ((nodes & ~state->known) != 0)
		state->up |= nodes_reachable(nodes & ~state->known);
	state->known |= nodes;
	return nodes & state->up;
}

static void
assign_partitions(ExchangeState *exchange, const Bitmapset *partitions)
{
	NodeSet cut = cut_nodes(exchange->source.cut);
	bool primaries_only = (exchange->flags & EXCHANGE_NEEDS_PRIMARY) || IsolationIsSerializable();
	const Zone *zone =
		primaries_only ? partitions_lock(exchange->zone->id, partitions) : exchange->zone;
	Availability state = {0};
	Bitmapset *assigned[MAX_NODES] = {0};
	NodeSet nodes = 0;
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
		nodes |= NODE_SET(zone->partitions[partition].primary);
	if (cut != 0 && !IsolationIsSerializable())
		state.known = ~cut;
	(void) available(&state, nodes);

	nodes = 0;
	partition = -1;
	while ((partition = bms_next_member(partitions, partition)) >= 0)
	{
		const Partition *copies = &zone->partitions[partition];
		NodeSet usable = primaries_only ? NODE_SET(copies->primary) : copies->copies;
		int node = copies->primary;

		if (!node_set_has(state.up, node))
			node = node_set_next(available(&state, usable), -1);
		if (node < 0)
			report_lost_partition(zone, partition, usable);
		assigned[node] = bms_add_member(assigned[node], partition);
		nodes |= NODE_SET(node);
	}

	foreach_node_id (node, nodes)
		exchange->streams =
			lappend(exchange->streams, stream_create(&exchange->source, node, assigned[node]));
}

/* The nodes whose rows the fragment reads, which for SERIALIZABLE are not those of a backup. */
static NodeSet
nodes_read(const ExchangeState *exchange)
{
	NodeSet nodes = 0;
	ListCell *cell;

	foreach (cell, exchange->streams)
		nodes |= NODE_SET(((Stream *) lfirst(cell))->node);
	if (IsolationIsSerializable())
	{
		foreach (cell, (List *) plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES))
			nodes |= zone_by_id(lfirst_int(cell))->primaries;
	}
	return nodes;
}

/* Looked up once, since the statement's pin keeps those replicas readable until it ends. */
NodeSet
exchange_nodes_with_copies(const ExchangeState *exchange)
{
	NodeSet nodes = ~(NodeSet) 0;
	ListCell *cell;

	foreach (cell, (List *) plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES))
	{
		const Zone *zone = zone_by_id(lfirst_int(cell));

		for (int partition = 0; partition < zone->npartitions; partition++)
			nodes &= zone->partitions[partition].copies;
	}
	return nodes;
}

/* A node that has joined or come back since the plan was made matters only if it is to run it. */
static void
check_copied_zones(const ExchangeState *exchange)
{
	if ((nodes_read(exchange) & ~exchange->with_copies) == 0)
		return;
	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a zone of this statement is no longer on every node"),
			errhint("Run the transaction again."));
}

/* A fragment that needs no partitions runs here, unless SERIALIZABLE must see its primaries. */
static int
node_for_copies(const ExchangeState *exchange)
{
	List *zones = plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES);

	if (IsolationIsSerializable() && zones != NIL)
		return node_set_next(zone_by_id(linitial_int(zones))->primaries, -1);
	return cluster_get()->self;
}

static void
start_streams(ExchangeState *exchange)
{
	ListCell *cell;

	if (exchange_runs_in_turn(exchange))
		return;
	foreach (cell, exchange->streams)
		stream_request(lfirst(cell));
	requests_flush();
}

static void
close_streams(ExchangeState *exchange)
{
	ListCell *cell;

	foreach (cell, exchange->streams)
		stream_close(lfirst(cell));
	exchange->streams = NIL;
}

/* Only this backend knows the scope, and shuffled rows would fall outside it. */
static void
check_scope(const ExchangeState *exchange)
{
	NodeSet others = nodes_read(exchange) & ~NODE_SET(cluster_get()->self);
	bool escapes = (exchange->flags & EXCHANGE_IS_SHUFFLE) != 0;
	ListCell *cell;

	foreach (cell, (List *) plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES))
		escapes |= others != 0 && scope_partition_in(lfirst_int(cell)) != NO_SCOPE;
	if (escapes)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the run for one partition cannot join its rows on another node"),
				errhint("Read them in a MATERIALIZED common table expression first."));
}

static void
create_streams(ExchangeState *exchange, const Bitmapset *partitions)
{
	if (exchange->zone != NULL)
		assign_partitions(exchange, partitions);
	else
		exchange->streams =
			list_make1(stream_create(&exchange->source, node_for_copies(exchange), NULL));
	check_copied_zones(exchange);
	if (scope_partition() != NO_SCOPE)
		check_scope(exchange);
}

static void
start_on(ExchangeState *exchange, const Bitmapset *partitions)
{
	Cut *cut = exchange->source.cut;
	ListCell *cell;

	create_streams(exchange, partitions);
	if (exchange->streams == NIL)
		return;

	/* A cut that turns out torn means starting again, which work that locks or lasts cannot. */
	if (may_offer_cut(exchange) &&
		(list_length(exchange->streams) == 1 ||
		 !(has_effects(exchange) || (exchange->flags & EXCHANGE_LONG_RUNNING))))
	{
		cut_offer(cut, nodes_read(exchange));
		exchange->cut_offered = true;
		start_streams(exchange);

		/* The nodes answer for the cut with their first batch, so ours is made meanwhile. */
		foreach (cell, list_length(exchange->streams) > 1 ? exchange->streams : NIL)
			stream_read_ahead(lfirst(cell));
		if (cut_confirm(cut))
			return;
		close_streams(exchange);
		create_streams(exchange, partitions);
	}
	else
		cut_take(cut, IsolationIsSerializable() ? nodes_read(exchange) : cluster_get()->nodes);
	start_streams(exchange);
}

/* Tries the partition in which a key was last seen, to spare taking a cut on all nodes. */
static bool
start_on_hint(ExchangeState *exchange)
{
	TableKeyValue *hinted = pruner_only_value(exchange->pruner);
	int partition = hinted != NULL ? directory_hint(hinted->key, &hinted->value) : -1;
	Stream *stream;

	if (partition < 0)
		return false;

	exchange->source.call.hinted = hinted;
	start_on(exchange, bms_make_singleton(partition));
	stream = linitial(exchange->streams);
	stream_await_start(stream);
	exchange->source.call.hinted = NULL;
	if (!stream->wrong_hint)
		return true;

	close_streams(exchange);
	if (exchange->cut_offered)
		cut_withdraw(exchange->source.cut);
	exchange->cut_offered = false;
	return false;
}

/*
 * The value that confines a fragment has raised an error, so no row can equal it.  Whether
 * PostgreSQL would raise that error too depends on whether any row is compared with the
 * value, which a run on all partitions finds out.  If none is, every partition gives the
 * same result, such as a count of zero, and one of them is to be read.
 */
static void
start_without_key(ExchangeState *exchange, const Bitmapset *partitions)
{
	ShuffleSpec *shuffle = exchange->source.call.shuffle;
	ListCell *cell;

	exchange_take_cut(exchange);
	exchange->source.call.shuffle = NULL;
	start_on(exchange, partitions);
	foreach (cell, exchange->streams)
	{
		while (stream_next(lfirst(cell)) != NULL)
			CHECK_FOR_INTERRUPTS();
	}
	close_streams(exchange);
	exchange->source.call.shuffle = shuffle;
	start_on(exchange, bms_make_singleton(0));
}

void
exchange_start(ExchangeState *exchange)
{
	bool uses_directory = pruner_uses_directory(exchange->pruner);
	Bitmapset *partitions = NULL;

	ResetExprContext(exchange->base.ss.ps.ps_ExprContext);
	evaluate_arguments(exchange);
	writes_flush();
	standing_check();
	if (!may_offer_cut(exchange))
		exchange_take_cut(exchange);

	/* Not even a confined fragment is pruned away: it may count no rows, or insert one. */
	if (exchange->zone != NULL && scope_partition_in(exchange->zone->id) != NO_SCOPE)
	{
		start_on(exchange, bms_make_singleton(scope_partition()));
		return;
	}
	if (uses_directory && (exchange->flags & EXCHANGE_CONFINED) && start_on_hint(exchange))
		return;
	if (uses_directory)
		exchange_take_cut(exchange);
	if (exchange->zone != NULL)
		partitions = pruner_select(exchange->pruner, exchange->zone, exchange->source.cut);
	if ((exchange->flags & EXCHANGE_CONFINED) && bms_membership(partitions) == BMS_MULTIPLE)
		start_without_key(exchange, partitions);
	else
		start_on(exchange, partitions);
}

static bool
has_unknown_param(Node *node, EState *estate)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN || estate->es_param_list_info == NULL;
	return expression_tree_walker(node, has_unknown_param, estate);
}

Bitmapset *
exchange_expected_partitions(ExchangeState *exchange)
{
	CustomScan *plan = (CustomScan *) exchange->base.ss.ps.plan;

	if (has_unknown_param((Node *) plan->custom_exprs, exchange->base.ss.ps.state))
		return bms_add_range(NULL, 0, exchange->zone->npartitions - 1);
	return pruner_select(exchange->pruner, exchange->zone, NULL);
}
