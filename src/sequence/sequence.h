/*
 * sequence.h
 *	  Sequences whose values are unique across the cluster.
 */
#ifndef COLOCATE_SEQUENCE_H
#define COLOCATE_SEQUENCE_H

#include "nodes/pg_list.h"

#include "catalog/node_set.h"

/* False for any other relation too. */
extern bool sequence_is_shared(Oid relid);

/*
 * Keeps every node from using a shared sequence until the transaction ends,
 * and moves this node's copy past all values that have been granted.
 */
extern void sequence_reclaim(Oid relid);

/* Leaves these reclaimed sequences to PostgreSQL's own functions.  Returns the previous choice. */
extern List *sequences_set_borrowed(List *relids);

/* Makes this node's position that of the others, which have just got the sequence or lent it. */
extern void sequence_publish(Oid relid, NodeSet nodes);

/* Gives a joining node the position. */
extern void sequence_extend(Oid relid, int node);

/*
 * Gives these nodes the highest mark that any has, of every shared sequence, and
 * holds back grants until the transaction ends.
 */
extern void sequences_level(NodeSet nodes);

/* Discards what currval() would return. */
extern void sequences_discard(void);

#endif
