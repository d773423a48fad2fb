/*
 * shuffle_paths.c
 *	  Sending a fragment's rows to other nodes, where a larger fragment goes on with them.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/catalog/catalog.h"
#include "query/executor/executor.h"
#include "query/executor/plan_nodes.h"
#include "query/planner/internal.h"
#include "storage/leaf/leaf.h"

/* For each node: a request to write, one to read from each other node, and a file. */
#define SHUFFLE_START_COST 100.0
#define SHUFFLE_ROUND_TRIPS 2

/* For each pair of nodes, where connections are not kept. */
#define LOGIN_COST 1000.0

/* Writing and reading a file, in addition to the transfer. */
#define ROW_STAGING_COST 0.005

/* When rows go from node to node rather than to the coordinator. */
typedef enum ShufflePolicy
{
	SHUFFLE_NEVER,
	SHUFFLE_BY_COST,
	SHUFFLE_ALWAYS
} ShufflePolicy;

static int policy = SHUFFLE_BY_COST;

void
shuffle_paths_init(void)
{
	static const struct config_enum_entry policies[] = {{"never", SHUFFLE_NEVER, false},
														{"by_cost", SHUFFLE_BY_COST, false},
														{"always", SHUFFLE_ALWAYS, false},
														{NULL, 0, false}};

	DefineCustomEnumVariable(
		"colocate.shuffle",
		"When rows that are not colocated go from node to node rather than to the coordinator.",
		NULL, &policy, SHUFFLE_BY_COST, policies, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
}

/*
 * A shuffled row cannot be locked or rechecked, and a correlated subquery would
 * shuffle each time.
 */
bool
may_shuffle(PlannerInfo *root, double rows)
{
	CmdType command = root->parse->commandType;

	return (policy == SHUFFLE_ALWAYS || (policy == SHUFFLE_BY_COST && rows >= MIN_SHUFFLED_ROWS)) &&
		   node_set_size(cluster_get()->nodes) > 1 && root->rowMarks == NIL &&
		   (command == CMD_SELECT || command == CMD_INSERT) && !is_correlated(root) &&
		   scope_partition() == NO_SCOPE;
}

bool
must_shuffle(void)
{
	return policy == SHUFFLE_ALWAYS;
}

const Key *
key_for_values(List *values)
{
	Key *key = palloc0(sizeof(Key));
	ListCell *cell;

	key->columns = palloc0(sizeof(KeyColumn) * list_length(values));
	foreach (cell, values)
	{
		Node *value = lfirst(cell);
		Oid collation = exprCollation(value);

		if (key_type_objection(exprType(value)) != NULL || contain_volatile_functions(value) ||
			(OidIsValid(collation) && !get_collation_isdeterministic(collation)))
			return NULL;
		key_column_init_type(&key->columns[key->ncolumns++], exprType(value), collation);
	}
	return key;
}

static Fragment
shuffled(PlannerInfo *root, RelOptInfo *rel, const Fragment *source, Path *input, int zone,
		 List *columns, int copies)
{
	Fragment producer = {input, source->dist, source->looped};
	ExchangePath *exchange = exchange_path_create(root, rel, &producer, NIL);
	Path *path = &exchange->base.path;
	int nodes = node_set_size(cluster_get()->nodes);

	exchange->shuffles = true;
	exchange->target_zone = zone;
	exchange->hashed_columns = columns;

	/* Inside a fragment, a cost is the work of all nodes together. */
	path->parent = rel;
	path->pathtarget = source->path->pathtarget;
	path->startup_cost = input->total_cost + SHUFFLE_START_COST * nodes +
						 SHUFFLE_ROUND_TRIPS * round_trip_cost() +
						 copies * input->rows * (row_transfer_cost(input) + ROW_STAGING_COST);
	if (nodes > MAX_NODES_KEPT_CONNECTED)
		path->startup_cost += LOGIN_COST * nodes * (nodes - 1);
	path->total_cost = path->startup_cost + copies * input->rows * ROW_STAGING_COST;
	return (Fragment){.path = path, .unrepeatable = source->unrepeatable};
}

/* A value that is not among the columns yet becomes one more, which the receiver leaves out. */
static int
column_for(PathTarget *target, Expr *value)
{
	ListCell *cell;

	foreach (cell, target->exprs)
	{
		if (equal(lfirst(cell), value))
			return foreach_current_index(cell) + 1;
	}
	add_column_to_pathtarget(target, value, 0);
	return list_length(target->exprs);
}

Fragment
fragment_rehash(PlannerInfo *root, RelOptInfo *rel, const Fragment *source, const Zone *zone,
				const Key *key, List *values)
{
	PathTarget *target = copy_pathtarget(source->path->pathtarget);
	Distribution *dist = palloc0(sizeof(Distribution));
	DistributionKey *dist_key = palloc0(sizeof(DistributionKey));
	Path *input = source->path;
	List *columns = NIL;
	Fragment result;
	ListCell *cell;

	Assert(list_length(values) == key->ncolumns);
	foreach (cell, values)
	{
		columns = lappend_int(columns, column_for(target, lfirst(cell)));
		dist_key->fixed = lappend(dist_key->fixed, NULL);
	}
	if (list_length(target->exprs) > list_length(input->pathtarget->exprs))
		input = (Path *) create_projection_path(root, input->parent, input,
												set_pathtarget_cost_width(root, target));

	dist_key->key = key;
	dist_key->values = values;
	dist_key->ignore_equivalences = true;
	dist->zone = zone;
	dist->keys = list_make1(dist_key);
	dist->partitioned = rel->relids;
	dist->partitioned_rows = input->rows;
	dist->shuffled = true;

	result = shuffled(root, rel, source, input, zone->id, columns, 1);
	result.dist = dist;
	return result;
}

Fragment
fragment_broadcast(PlannerInfo *root, RelOptInfo *rel, const Fragment *source, int nodes)
{
	static const Distribution broadcast = {.shuffled = true};
	Fragment result = shuffled(root, rel, source, source->path, NO_ZONE, NIL, nodes);

	result.dist = &broadcast;
	return result;
}
