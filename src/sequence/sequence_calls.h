/*
 * sequence_calls.h
 *	  Points calls of nextval() and its relatives at our own functions.
 */
#ifndef COLOCATE_SEQUENCE_CALLS_H
#define COLOCATE_SEQUENCE_CALLS_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "tcop/cmdtag.h"
#include "utils/queryenvironment.h"

extern void sequence_calls_init(void);

/* A tree walker: whether an expression calls nextval() or a relative, on any sequence. */
extern bool calls_stock_sequence_function(Node *node, void *context);

/* For what a utility statement evaluates without planning it.  May return a copy. */
extern PlannedStmt *redirect_utility_calls(PlannedStmt *statement);

/*
 * ALTER TABLE calls PostgreSQL's own nextval(), so this node has the sequences to
 * itself meanwhile.  So it has while the triggers of TRUNCATE use those that it restarts.
 */
extern List *borrow_sequences(Node *statement);
extern void return_sequences(List *borrowed);

#endif
