/*
 * gaps.h
 *	  Lets a node find out that notifications were committed without it.
 */
#ifndef COLOCATE_GAPS_H
#define COLOCATE_GAPS_H

#include "lib/stringinfo.h"

#include "base/util/node_set.h"

extern void gaps_init(void);

/* "self" is this node, since some callers have no transaction in which to look it up. */

/* Before a commit whose notifications these nodes will not get.  It is on disk at return. */
extern void gaps_begin(int self, NodeSet nodes);

/* When that transaction has ended.  Raises no error. */
extern void gaps_end(int self, NodeSet nodes);

/* Both at once, for a gap that shows only after the commit.  Raises no error. */
extern void gaps_add_late(int self, NodeSet nodes);

/* All that this node knows of gaps.  Reading of a new one here ends this node's listeners. */
extern void gaps_write(StringInfo out, int self);
extern void gaps_read(StringInfo in, int self);

/* The nodes that are not worth waiting for, as they have been silent and still are. */
extern NodeSet nodes_given_up(int self);

/* The node has shown a sign of life, which the heartbeat process may not have noticed yet. */
extern void gaps_note_alive(int self, int node);

#endif
