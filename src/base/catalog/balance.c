/*
 * balance.c
 *	  Shares work evenly among nodes, at the least cost.
 *
 * This is a minimum-cost flow.  Each choice starts with its cheapest nodes.
 * A "swap" replaces one node of a choice with another, and a path of swaps
 * shifts one unit of load from its first node to its last.  Shifting along
 * cheapest paths keeps the picks the cheapest for their loads, so no cycle
 * ever has a negative cost.  When no path makes the loads more even, or as
 * even for less, the picks are the best there are.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/catalog/internal.h"

/* A swap's price is the difference of two costs, raised so that it can number a bit. */
#define PRICE_OF_NOTHING PICK_COST(true, 8)
#define NPRICES (2 * PRICE_OF_NOTHING)

#define UNREACHED PG_INT64_MAX

typedef struct Balance
{
	Choice *choices;
	int nchoices;
	NodeSet nodes;
	int load[MAX_NODES];

	/* How many choices offer each swap at each price, and a bit for each price on offer. */
	int16 offers[MAX_NODES][MAX_NODES][NPRICES];
	uint64 prices[MAX_NODES][MAX_NODES];
} Balance;

typedef struct Paths
{
	int64 distance[MAX_NODES];
	int previous[MAX_NODES]; /* -1 where a path starts */
} Paths;

static NodeSet
unpicked(const Choice *choice)
{
	return choice->allowed & ~choice->picked;
}

bool
choices_are_balanced(const Choice *choices, int nchoices)
{
	NodeSet reach[MAX_NODES] = {0};
	int load[MAX_NODES] = {0};
	NodeSet loaded = 0;

	for (const Choice *choice = choices; choice < choices + nchoices; choice++)
	{
		if ((choice->picked & ~choice->allowed) != 0 ||
			node_set_size(choice->picked) != choice->count)
			return false;
		loaded |= choice->picked;
		foreach_node_id (node, choice->picked)
		{
			load[node]++;
			reach[node] |= unpicked(choice);
		}
	}

	foreach_node_id (via, loaded)
		foreach_node_id (from, loaded)
			if (node_set_has(reach[from], via))
				reach[from] |= reach[via];

	foreach_node_id (from, loaded)
		foreach_node_id (to, reach[from])
			if (load[from] > load[to] + 1)
				return false;
	return true;
}

/* Ties go to the idlest node, and then round, so that the same nodes are not always together. */
static void
pick_cheapest(Balance *balance, Choice *choice, int turn)
{
	choice->picked = 0;
	for (int i = 0; i < choice->count; i++)
	{
		NodeSet candidates = unpicked(choice);
		int size = node_set_size(candidates);
		int64 best_rank = PG_INT64_MAX;
		int best = 0;
		int place = turn;

		Assert(size > 0);
		foreach_node_id (node, candidates)
		{
			int64 rank =
				(int64) choice->cost[node] << 32 | balance->load[node] << 8 | place++ % size;

			if (rank < best_rank)
			{
				best_rank = rank;
				best = node;
			}
		}
		choice->picked |= NODE_SET(best);
		balance->load[best]++;
	}
}

static int
swap_price(const Choice *choice, int from, int to)
{
	return PRICE_OF_NOTHING + choice->cost[to] - choice->cost[from];
}

/* Scales up the "expensive" half of a price, so that no path's reluctances add up to as much. */
static int64
price_as_distance(int price)
{
	int64 expenses = price / PICK_COST(true, 0) - 1;

	return expenses * PG_INT32_MAX + price - PRICE_OF_NOTHING;
}

static void
count_offers(Balance *balance, const Choice *choice, NodeSet givers, NodeSet takers, int change)
{
	foreach_node_id (from, givers)
		foreach_node_id (to, takers)
		{
			int price = swap_price(choice, from, to);

			balance->offers[from][to][price] += change;
			if (balance->offers[from][to][price] > 0)
				balance->prices[from][to] |= UINT64CONST(1) << price;
			else
				balance->prices[from][to] &= ~(UINT64CONST(1) << price);
		}
}

/* Picks a node, or gives it up. */
static void
toggle(Balance *balance, Choice *choice, int node)
{
	int change = node_set_has(choice->picked, node) ? -1 : 1;

	count_offers(balance, choice, NODE_SET(node), unpicked(choice) & ~NODE_SET(node), change);
	count_offers(balance, choice, choice->picked & ~NODE_SET(node), NODE_SET(node), -change);
	choice->picked ^= NODE_SET(node);
	balance->load[node] += change;
}

static void
swap_cheapest(Balance *balance, int from, int to)
{
	int price = pg_rightmost_one_pos64(balance->prices[from][to]);

	for (int i = 0; i < balance->nchoices; i++)
	{
		Choice *choice = &balance->choices[i];

		if (node_set_has(choice->picked, from) && node_set_has(unpicked(choice), to) &&
			swap_price(choice, from, to) == price)
		{
			toggle(balance, choice, from);
			toggle(balance, choice, to);
			return;
		}
	}
	elog(ERROR, "no choice can swap node %d for node %d", from, to);
}

/* Bellman-Ford, since a swap may have a negative cost. */
static void
find_paths(const Balance *balance, NodeSet sources, Paths *paths)
{
	NodeSet pending = sources;

	for (int node = 0; node < MAX_NODES; node++)
	{
		paths->distance[node] = node_set_has(sources, node) ? 0 : UNREACHED;
		paths->previous[node] = -1;
	}

	while (pending != 0)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_node_id (from, pending)
		{
			pending &= ~NODE_SET(from);
			for (int to = 0; to < MAX_NODES; to++)
			{
				uint64 prices = balance->prices[from][to];
				int64 distance;

				if (prices == 0)
					continue;
				distance =
					paths->distance[from] + price_as_distance(pg_rightmost_one_pos64(prices));
				if (distance < paths->distance[to])
				{
					paths->distance[to] = distance;
					paths->previous[to] = from;
					pending |= NODE_SET(to);
				}
			}
		}
	}
}

/* Shifts one unit off some node that has this load, if that does any good. */
static bool
relieve(Balance *balance, int load)
{
	NodeSet sources = 0;
	Paths paths;
	int best = -1;

	foreach_node_id (node, balance->nodes)
		if (balance->load[node] == load)
			sources |= NODE_SET(node);
	find_paths(balance, sources, &paths);

	foreach_node_id (node, balance->nodes)
	{
		int gap = load - balance->load[node];

		if (paths.distance[node] == UNREACHED || gap < 1 || (gap == 1 && paths.distance[node] >= 0))
			continue;
		if (best < 0 || balance->load[node] < balance->load[best] ||
			(balance->load[node] == balance->load[best] &&
			 paths.distance[node] < paths.distance[best]))
			best = node;
	}
	if (best < 0)
		return false;

	for (int node = best; paths.previous[node] >= 0; node = paths.previous[node])
		swap_cheapest(balance, paths.previous[node], node);
	return true;
}

/* The highest load below a limit, or 0. */
static int
load_below(const Balance *balance, int limit)
{
	int load = 0;

	foreach_node_id (node, balance->nodes)
		if (balance->load[node] < limit)
			load = Max(load, balance->load[node]);
	return load;
}

void
choices_balance(Choice *choices, int nchoices)
{
	Balance *balance = palloc0(sizeof(Balance));
	int load;

	Assert(nchoices <= PG_INT16_MAX);
	balance->choices = choices;
	balance->nchoices = nchoices;
	for (int i = 0; i < nchoices; i++)
	{
		CHECK_FOR_INTERRUPTS();
		balance->nodes |= choices[i].allowed;
		pick_cheapest(balance, &choices[i], i);
		count_offers(balance, &choices[i], choices[i].picked, unpicked(&choices[i]), 1);
	}

	load = load_below(balance, PG_INT32_MAX);
	while (load > 0)
		load = load_below(balance, relieve(balance, load) ? PG_INT32_MAX : load);
	pfree(balance);
}
