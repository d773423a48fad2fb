/*
 * sequence.h
 *	  Sequences whose values are unique across the cluster.
 */
#ifndef COLOCATE_SEQUENCE_H
#define COLOCATE_SEQUENCE_H

#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "nodes/plannodes.h"
#include "tcop/cmdtag.h"
#include "utils/queryenvironment.h"
#include "utils/relcache.h"

#include "base/util/node_set.h"

/* --- sequence.c: Sequences whose values are unique across the cluster. */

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

/* --- sequence_calls.c
 * The uses of a shared sequence that call no function which sequence.c stands in for.
 */

extern void sequence_calls_init(void);

/* For what a utility statement evaluates without planning it.  May return a copy. */
extern PlannedStmt *redirect_utility_calls(PlannedStmt *statement);

/* This node has the sequences to itself while the triggers of TRUNCATE use those it restarts. */
extern List *borrow_sequences(Node *statement);
extern void return_sequences(List *borrowed);

/* --- sequence_copy.c: COPY FROM into a table whose defaults use a shared sequence. */

/* Runs a COPY FROM whose defaults use a shared sequence.  Returns false for any other. */
extern bool copy_with_shared_sequences(CopyStmt *stmt, const char *text,
									   QueryEnvironment *environment, QueryCompletion *completion);

/* --- sequence_marks.c
 * A shared sequence's high-water mark, and the blocks that are cut from it.
 */

extern void sequence_marks_init(void);

/* The caller has checked the user's rights, and holds RowExclusiveLock. */
extern int64 shared_nextval(Relation sequence);
extern void shared_setval(Relation sequence, int64 value, bool is_called);

/*
 * Keeps every node from using a shared sequence until the transaction ends,
 * and moves this node's copy past all values that have been granted.
 */
extern void sequence_reclaim(Oid relid);

/* Makes this node's position that of the others, which have just got the sequence or lent it. */
extern void sequence_publish(Oid relid, NodeSet nodes);

/* Gives a joining node the position. */
extern void sequence_extend(Oid relid, int node);

/* Gives the nodes the highest mark that any has.  Grants wait until the transaction ends. */
extern void sequence_level(Oid relid, NodeSet nodes);

#endif
