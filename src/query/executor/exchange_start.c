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
 * Two statements that lock the same rows on several nodes at once could deadlock: one is first on
 * node 1, the other on node 2, and each waits for the other's rows.  On one server they would meet
 * the rows in the same order.  So short ones go from node to node in the order of their ids.  For a
 * long one, working on all nodes at once is worth the risk.
 */
bool
exchange_runs_in_turn(const ExchangeState *exchange)
{
	return has_effects(exchange) && list_length(exchange->streams) > 1 &&
		   (exchange->flags & EXCHANGE_LONG_RUNNING) == 0;
}

/*
 * An offered cut covers only the nodes of this run, so nothing else may read by the same snapshot:
 * neither another Exchange of the statement, nor a later statement of the transaction, nor a
 * function.  One in a node above has been announced only after this node was initialized.
 */
static bool
may_offer_cut(const ExchangeState *exchange)
{
	return (exchange->flags & EXCHANGE_SOLE) != 0 && !IsolationUsesXactSnapshot() &&
		   cut_nodes(exchange->source.cut) == 0 &&
		   !snapshot_is_for_functions(exchange->base.ss.ps.state->es_snapshot);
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
		int index = foreach_current_index(cell) + 1;

		arguments->params[index].ptype = exprType((Node *) ((ExprState *) lfirst(cell))->expr);
		arguments->params[index].value = value->value;
		arguments->params[index].isnull = value->isnull;
		if (value->error != NULL)
		{
			StringInfo error = makeStringInfo();

			error_write(error, value->error);
			fragment_argument_fail(arguments, index, error);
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

/*
 * Makes a stream for each node that is to read some of the partitions: the primary if it is up, or
 * else a backup.  A backup will not do for a fragment that uses TIDs, which differ between
 * replicas.
 */
static void
assign_partitions(ExchangeState *exchange, const Bitmapset *partitions)
{
	NodeSet cut = cut_nodes(exchange->source.cut);
	bool primaries_only = (exchange->flags & EXCHANGE_NEEDS_PRIMARY) != 0;
	const Zone *zone = exchange->zone;
	Availability state = {0};
	Bitmapset *assigned[MAX_NODES] = {0};
	NodeSet nodes = 0;
	int partition = -1;

	/* A move may hand a primary over until we have this lock, so the placement is read after it. */
	if (primaries_only)
		zone = partitions_lock(zone->id, partitions);
	while ((partition = bms_next_member(partitions, partition)) >= 0)
		nodes |= NODE_SET(zone->partitions[partition].primary);

	/* A node that was down when the cut was taken has no snapshot in it, even if it is back. */
	if (cut != 0)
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

static NodeSet
nodes_read(const ExchangeState *exchange)
{
	NodeSet nodes = 0;
	ListCell *cell;

	foreach (cell, exchange->streams)
		nodes |= NODE_SET(((Stream *) lfirst(cell))->node);
	return nodes;
}

/* Looked up once: the statement has pinned its epoch, so no move drops these before it ends. */
NodeSet
exchange_nodes_with_copied_zones(const ExchangeState *exchange)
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
	if ((nodes_read(exchange) & ~exchange->with_copied_zones) == 0)
		return;
	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a zone of this statement is no longer on every node"),
			errhint("Run the transaction again."));
}

/* A table of another zone than the Exchange's is a copied one, of which all partitions are read. */
static BucketSet
leaves_read(const ExchangeState *exchange, const Bitmapset *partitions)
{
	BucketSet buckets = {0};
	ListCell *cell;

	foreach (cell, exchange->source.call.fragment->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		const DistTable *table = entry->rtekind == RTE_RELATION ? dist_table(entry->relid) : NULL;
		int partition = -1;

		if (table == NULL)
			continue;
		if (exchange->zone != NULL && table->zone->id == exchange->zone->id &&
			!list_member_int(plan_field(exchange->base.ss.ps.plan, EXCHANGE_COPIED_ZONES),
							 table->zone->id))
			while ((partition = bms_next_member(partitions, partition)) >= 0)
				buckets_add_leaf(&buckets, table->id, partition);
		else
			while (++partition < table->zone->npartitions)
				buckets_add_leaf(&buckets, table->id, partition);
	}
	return buckets;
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

/*
 * A function that is run once per partition sees only that partition of its zone, which is its
 * scope.  Only this backend knows the scope, so a shuffle, or a copied zone read on another node,
 * would show it other rows.
 */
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
		exchange->streams = list_make1(stream_create(&exchange->source, cluster_get()->self, NULL));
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

	/*
	 * With an offer, each node takes its snapshot as the fragment arrives.  If one has committed
	 * something since the time that the offer proposes, the run starts again.  Writes and row locks
	 * cannot be taken back for that, and long work is too costly to repeat.  A single node needs no
	 * time.
	 */
	if (may_offer_cut(exchange) &&
		(list_length(exchange->streams) == 1 ||
		 !(has_effects(exchange) || (exchange->flags & EXCHANGE_LONG_RUNNING))))
	{
		BucketSet reads = leaves_read(exchange, partitions);

		cut_offer(cut, nodes_read(exchange), &reads);
		exchange->cut_offered = true;
		start_streams(exchange);

		/*
		 * No row may be returned before the snapshots are found to be exact.  The other nodes
		 * answer for theirs with their first batch, so ours is made meanwhile.
		 */
		foreach (cell, list_length(exchange->streams) > 1 ? exchange->streams : NIL)
			stream_read_ahead(lfirst(cell));
		if (cut_confirm(cut))
			return;
		close_streams(exchange);
		create_streams(exchange, partitions);
	}
	else
		cut_ensure(cut);
	start_streams(exchange);
}

/*
 * Tries the partition in which a key was last seen, to spare reading its directory under a cut on
 * all nodes.  The rows with one value of the key are all in one partition.  So if the node finds
 * such a row in the snapshot that it runs the fragment with, the hint is confirmed.  If it finds
 * none, it has run nothing, and the caller asks the directory.
 */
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

	cut_ensure(exchange->source.cut);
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

static void
prepare_run(ExchangeState *exchange)
{
	ResetExprContext(exchange->base.ss.ps.ps_ExprContext);

	/*
	 * In this order.  An argument may run a subquery that writes, and rows that wait in this
	 * backend's buffers must reach their nodes before the fragment looks for them there.
	 */
	evaluate_arguments(exchange);
	writes_flush();
	standing_check();
	exposure_await_records();
	if (!may_offer_cut(exchange))
		cut_ensure(exchange->source.cut);
}

void
exchange_create_streams(ExchangeState *exchange, const Bitmapset *partitions)
{
	Assert(!may_offer_cut(exchange));
	prepare_run(exchange);
	create_streams(exchange, partitions);
}

void
exchange_start(ExchangeState *exchange)
{
	bool uses_directory = pruner_uses_directory(exchange->pruner);
	Bitmapset *partitions = NULL;

	prepare_run(exchange);

	/* Not even a confined fragment is pruned away: it may count no rows, or insert one. */
	if (exchange->zone != NULL && scope_partition_in(exchange->zone->id) != NO_SCOPE)
	{
		start_on(exchange, bms_make_singleton(scope_partition()));
		return;
	}
	if (uses_directory && (exchange->flags & EXCHANGE_CONFINED) && start_on_hint(exchange))
		return;

	/*
	 * The directory and the rows must be read under one cut.  Otherwise a row that is relocated
	 * between the two reads would be sought in the partition that it has left.
	 */
	if (uses_directory)
		cut_ensure(exchange->source.cut);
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
