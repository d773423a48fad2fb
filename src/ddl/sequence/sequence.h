/*
 * sequence.h
 *	  Sequences whose values are unique across the cluster.
 */
#ifndef COLOCATE_SEQUENCE_H
#define COLOCATE_SEQUENCE_H

#include "nodes/pg_list.h"

#include "base/util/node_set.h"

extern void sequence_functions_init(void);

/* False for any other relation too. */
extern bool sequence_is_shared(Oid relid);

/* Their OIDs. */
extern List *shared_sequences(void);

/* Leaves these reclaimed sequences to PostgreSQL's own functions.  Returns the previous choice. */
extern List *sequences_set_borrowed(List *relids);

/* sequence_level() for every shared sequence. */
extern void sequences_level(NodeSet nodes);

/* Discards what currval() would return. */
extern void sequences_discard(void);

#endif
