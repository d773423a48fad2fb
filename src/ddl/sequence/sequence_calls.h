/*
 * sequence_calls.h
 *	  The uses of a shared sequence that call no function which sequence.c stands in for.
 */
#ifndef COLOCATE_SEQUENCE_CALLS_H
#define COLOCATE_SEQUENCE_CALLS_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "tcop/cmdtag.h"
#include "utils/queryenvironment.h"

extern void sequence_calls_init(void);

/* For what a utility statement evaluates without planning it.  May return a copy. */
extern PlannedStmt *redirect_utility_calls(PlannedStmt *statement);

/* This node has the sequences to itself while the triggers of TRUNCATE use those it restarts. */
extern List *borrow_sequences(Node *statement);
extern void return_sequences(List *borrowed);

#endif
