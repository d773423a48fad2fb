/*
 * explain_mapping.c
 *	  EXPLAIN (MAPPING): which nodes run each fragment, and on which partitions.
 *
 * PostgreSQL would refuse the option, so it is taken off the statement.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "commands/explain.h"

#include "base/util/compat.h"
#include "network/link/link.h"
#include "query/executor/internal.h"

/* The number for the next fragment, or 0 if no mapping is asked for. */
static int next_fragment;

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
describe_share(const char *owner, const Bitmapset *partitions)
{
	StringInfo text = makeStringInfo();
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
		appendStringInfo(text, "%s%d", text->len > 0 ? ", " : "", partition);
	return psprintf("%s={%s}", owner, text->data);
}

static void
explain_shares(ExchangeState *exchange, ExplainState *es)
{
	const Cluster *cluster = cluster_get();
	const ExchangeState *ran = exchange->shown;
	const Bitmapset *partitions = exchange_was_executed(exchange)
									  ? ran->totals.partitions
									  : exchange_expected_partitions(exchange);
	NodeSet up = nodes_reachable(cluster->nodes);
	Bitmapset *shares[MAX_NODES] = {0};
	Bitmapset *lost = NULL;
	List *nodes = NIL;
	List *descriptions = NIL;
	int partition = -1;

	while ((partition = bms_next_member(partitions, partition)) >= 0)
	{
		int node = serving_node(exchange, &exchange->zone->partitions[partition], up);

		if (node >= 0)
			shares[node] = bms_add_member(shares[node], partition);
		else
			lost = bms_add_member(lost, partition);
	}

	foreach_node_id (node, cluster->nodes)
	{
		if (shares[node] == NULL)
			continue;
		nodes = lappend(nodes, cluster->members[node].name);
		descriptions = lappend(descriptions, describe_share(llast(nodes), shares[node]));
	}
	if (lost != NULL)
		descriptions = lappend(descriptions, describe_share("(unavailable)", lost));

	ExplainPropertyList("Execution Nodes", nodes, es);
	ExplainPropertyText("Zone", exchange->zone->name, es);
	ExplainPropertyList("Mapping", descriptions, es);
}

void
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
		explain_shares(exchange, es);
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
