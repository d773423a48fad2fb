/*
 * hidden_calls.h
 *	  The functions that an expression reaches without naming them.
 */
#ifndef COLOCATE_HIDDEN_CALLS_H
#define COLOCATE_HIDDEN_CALLS_H

#include "nodes/nodes.h"

/* The worst that can be said of them, in rising order. */
typedef enum HiddenCalls
{
	HIDDEN_SHIPPABLE,
	HIDDEN_UNSHIPPABLE,
	HIDDEN_VOLATILE
} HiddenCalls;

/* Each of these makes the plan depend on the objects that it has looked at. */

/* Of one node of an expression, leaving aside its operands. */
extern HiddenCalls hidden_calls_of_node(Node *node);

/* Of sorting, hashing or comparing a type's values by its default operator classes. */
extern HiddenCalls hidden_calls_of_comparing(Oid type);

/* Of sorting or hashing by an operator, which is included. */
extern HiddenCalls hidden_calls_of_operator(Oid opno);

/* Of a whole expression.  The context is unused. */
extern bool has_hidden_volatile_call(Node *node, void *context);

extern void hidden_calls_init(void);

#endif
