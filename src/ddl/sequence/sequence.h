/*
 * sequence.h
 *	  Sequences whose values are unique across the cluster.
 *
 * Every node has a copy of a shared sequence, and hands out values from a block that it has been
 * granted (sequence_marks.c).  PostgreSQL's own code must therefore never advance a copy.
 * sequence.c stands in for nextval() and its relatives, sequence_calls.c catches the uses that go
 * past those functions, and sequence_guard.c refuses the ones that cannot be caught.
 */
#ifndef COLOCATE_SEQUENCE_H
#define COLOCATE_SEQUENCE_H

#include "nodes/plannodes.h"
#include "tcop/cmdtag.h"
#include "utils/queryenvironment.h"

#include "base/util/node_set.h"

/* --- sequence.c: nextval() and its relatives, for shared sequences. */

/* False for any other relation too. */
extern bool sequence_is_shared(Oid relid);

/* Their OIDs. */
extern List *shared_sequences(void);

/* Leaves these borrowed sequences to PostgreSQL's own functions.  Returns the previous choice. */
extern List *sequences_set_borrowed(List *relids);

/* Gives the nodes each sequence's highest mark.  Grants wait until the transaction ends. */
extern void sequences_level(NodeSet nodes);

/* --- sequence_calls.c
 * The uses of a shared sequence that call no function which sequence.c stands in for.
 */

/* For what a utility statement evaluates without planning it.  May return a copy. */
extern PlannedStmt *redirect_utility_calls(PlannedStmt *statement);

/*
 * TRUNCATE and ALTER TABLE may restart a sequence on this node and then draw from it, before the
 * other nodes have heard of the restart.  For such a statement this node *borrows* the sequence: no
 * other can use it, so PostgreSQL's own functions may.  Returning it tells the others its position.
 */
extern List *borrow_sequences(Node *statement);
extern void return_sequences(List *borrowed);

/* Runs a COPY FROM whose defaults use a shared sequence.  Returns false for any other. */
extern bool copy_with_shared_sequences(CopyStmt *stmt, const char *text,
									   QueryEnvironment *environment, QueryCompletion *completion);

/* --- sequence_marks.c
 * A shared sequence's high-water mark, and the blocks that are cut from it.
 */

/*
 * Keeps every node from using a shared sequence until the transaction ends,
 * and moves this node's copy past all values that have been granted.
 */
extern void sequence_reclaim(Oid relid);

/* Makes this node's position that of the others, which have just got the sequence or lent it. */
extern void sequence_publish(Oid relid, NodeSet nodes);

/* Gives a joining node the position. */
extern void sequence_extend(Oid relid, int node);

#endif
