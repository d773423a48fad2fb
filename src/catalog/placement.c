/*
 * placement.c
 *	  Spreads a zone's partitions over nodes.
 */
#include "postgres.h"

#include "catalog/placement.h"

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

Target *
placement_spread(int npartitions, int replicas, NodeSet nodes)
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
