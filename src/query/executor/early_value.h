/*
 * early_value.h
 *	  Evaluating an expression before it is known whether any row needs it.
 */
#ifndef COLOCATE_EARLY_VALUE_H
#define COLOCATE_EARLY_VALUE_H

#include "nodes/execnodes.h"

typedef struct EarlyValue
{
	Datum value;
	bool isnull;
	ErrorData *error; /* in place of a value; to be raised only if the value is needed */
} EarlyValue;

/*
 * One result for each of a node's ExprStates, in the current memory context.  The
 * expressions must not refer to a row.
 */
extern EarlyValue *evaluate_early(List *expressions, PlanState *node);

/* Whether an expression can raise an error for some values.  May err towards true. */
extern bool can_fail(Node *expression);

/* Leaves aside the parts that would fail for any row, unless CASE or COALESCE guards them. */
extern bool can_fail_for_some_rows(Node *expression);

/*
 * Runs work that changes nothing, and returns its error if that may be ignored when nobody
 * needs the result.  Others, such as a cancel, are raised.
 */
extern ErrorData *work_ahead(bool (*work)(void *), void *arg);

#endif
