/*
 * placement.c
 *	  Spreads a zone's partitions over nodes.
 */
#include "postgres.h"

#include "base/catalog/internal.h"

/*
 * The nodes form a ring.  In a round, each leads one partition and backs up
 * those at the same distances, so a whole round loads all nodes alike.  The
 * distances vary between rounds, which shares a failed node's work among all
 * the others.
 */
static NodeSet
copies_in_round(const int *ring, int size, int place, int round, int replicas)
{
	NodeSet copies = NODE_SET(ring[place]);

	for (int i = 0; i < replicas - 1; i++)
	{
		Assert(size > 1);
		copies |= NODE_SET(ring[(place + 1 + (round + i) % (size - 1)) % size]);
	}
	return copies;
}

/* Adjacent copies at evenly spaced places load no node by more than one above another. */
static NodeSet
adjacent_copies(const int *ring, int size, int place, int replicas)
{
	NodeSet copies = 0;

	for (int i = 0; i < replicas; i++)
		copies |= NODE_SET(ring[(place + i) % size]);
	return copies;
}

/* Gives each node an even share of the primaries and of all copies. */
static Target *
spread_afresh(int npartitions, int replicas, NodeSet nodes)
{
	Target *partitions = palloc(npartitions * sizeof(Target));
	int ring[MAX_NODES];
	int size = 0;
	int remainder;
	int whole;

	foreach_node_id (node, nodes)
		ring[size++] = node;
	Assert(size > 0);
	replicas = Min(replicas, size);
	remainder = npartitions % size;
	whole = npartitions - remainder;

	for (int i = 0; i < whole; i++)
	{
		partitions[i].primary = ring[i % size];
		partitions[i].nodes = copies_in_round(ring, size, i % size, i / size, replicas);
	}
	for (int i = 0; i < remainder; i++)
	{
		int place = i * size / remainder;

		partitions[whole + i].primary = ring[place];
		partitions[whole + i].nodes = adjacent_copies(ring, size, place, replicas);
	}
	return partitions;
}

static bool
can_move(const Partition *partition, const PlacementGoal *goal)
{
	return goal->is_empty || (partition->copies & goal->sources) != 0;
}

/* The part of a partition's target that is not up for choice. */
static NodeSet
fixed_nodes(const Partition *partition, const PlacementGoal *goal)
{
	return partition->target.nodes & (can_move(partition, goal) ? goal->kept : ~(NodeSet) 0);
}

/* What is fixed is a choice without alternatives, so that it counts towards the loads. */
static void
choose_nothing(Choice *choice, NodeSet nodes)
{
	choice->allowed = choice->picked = nodes;
	choice->count = node_set_size(nodes);
}

static void
offer_copies(Choice *choice, const Partition *partition, int replicas, const PlacementGoal *goal)
{
	NodeSet fixed = fixed_nodes(partition, goal);
	int least = node_set_has(fixed, partition->target.primary) ? 0 : 1;

	if (!can_move(partition, goal))
	{
		choose_nothing(choice, fixed & goal->nodes);
		return;
	}
	choice->allowed = goal->nodes;
	choice->picked = partition->target.nodes & ~fixed;
	choice->count = Min(Max(replicas - node_set_size(fixed), least), node_set_size(goal->nodes));
}

/* Turns a choice of copies into the choice of a primary among them. */
static void
offer_primary(Choice *choice, const Partition *partition, const PlacementGoal *goal)
{
	NodeSet primary = NODE_SET(partition->target.primary);

	if ((fixed_nodes(partition, goal) & primary) != 0)
	{
		choose_nothing(choice, primary & goal->nodes);
		return;
	}
	choice->allowed = choice->picked;
	choice->picked = primary;
	choice->count = 1;
}

/* A new copy is expensive.  Ties go to the target, then to rows at hand, then to the primary. */
static uint8
copy_cost(const Partition *partition, int node)
{
	return PICK_COST(!node_set_has(partition->written, node),
					 4 * !node_set_has(partition->target.nodes, node) +
						 2 * !node_set_has(partition->copies | partition->stale, node) +
						 (node != partition->primary));
}

static uint8
primary_cost(const Partition *partition, int node)
{
	return PICK_COST(node != partition->primary, 2 * (node != partition->target.primary) +
													 !node_set_has(partition->copies, node));
}

static void
balance_if_needed(const Zone *zone, Choice *choices, uint8 (*cost)(const Partition *, int))
{
	if (choices_are_balanced(choices, zone->npartitions))
		return;
	for (int i = 0; i < zone->npartitions; i++)
		foreach_node_id (node, choices[i].allowed)
			choices[i].cost[node] = cost(&zone->partitions[i], node);
	choices_balance(choices, zone->npartitions);
}

static Choice *
copy_choices(const Zone *zone, const PlacementGoal *goal)
{
	Choice *choices = palloc(zone->npartitions * sizeof(Choice));

	Assert(goal->nodes != 0 && (goal->nodes & goal->kept) == 0);
	for (int i = 0; i < zone->npartitions; i++)
		offer_copies(&choices[i], &zone->partitions[i], zone->replicas, goal);
	return choices;
}

bool
placement_is_even(const Zone *zone, const PlacementGoal *goal)
{
	Choice *choices = copy_choices(zone, goal);
	bool even = choices_are_balanced(choices, zone->npartitions);

	for (int i = 0; even && i < zone->npartitions; i++)
		offer_primary(&choices[i], &zone->partitions[i], goal);
	even = even && choices_are_balanced(choices, zone->npartitions);
	pfree(choices);
	return even;
}

/*
 * Copies that are even always allow even primaries.  If each of a partition's
 * copies led an equal fraction of it, every node would be within the bounds,
 * and a flow that exists in fractions also exists in whole numbers.
 */
Target *
placement_plan(const Zone *zone, const PlacementGoal *goal)
{
	Target *targets;
	Choice *choices;

	if (goal->is_empty && goal->kept == 0 && !placement_is_even(zone, goal))
		return spread_afresh(zone->npartitions, zone->replicas, goal->nodes);

	targets = palloc(zone->npartitions * sizeof(Target));
	choices = copy_choices(zone, goal);
	balance_if_needed(zone, choices, copy_cost);
	for (int i = 0; i < zone->npartitions; i++)
	{
		targets[i].nodes = choices[i].picked | fixed_nodes(&zone->partitions[i], goal);
		offer_primary(&choices[i], &zone->partitions[i], goal);
	}

	balance_if_needed(zone, choices, primary_cost);
	for (int i = 0; i < zone->npartitions; i++)
		targets[i].primary = choices[i].picked != 0 ? node_set_next(choices[i].picked, -1)
													: zone->partitions[i].target.primary;
	pfree(choices);
	return targets;
}
