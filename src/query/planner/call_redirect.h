/*
 * call_redirect.h
 *	  Points calls of PostgreSQL's functions that know only this node at ours.
 */
#ifndef COLOCATE_CALL_REDIRECT_H
#define COLOCATE_CALL_REDIRECT_H

#include "nodes/parsenodes.h"
#include "nodes/primnodes.h"

typedef struct StockFunction
{
	Oid function;
	const char *name;
} StockFunction;

typedef struct Redirection
{
	const StockFunction *functions;
	int nfunctions;

	/* Whether one node of an expression is to be replaced.  Every node is offered. */
	bool (*applies)(const Node *node);

	/* The node is a copy, whose arguments have been dealt with. */
	Node *(*replace)(Node *node);
} Redirection;

/* Called at load time. */
extern void redirection_register(const Redirection *redirection);

/* A tree walker and a tree mutator, for expressions that do not pass the planner's hook. */
extern bool has_redirected_call(Node *node, void *context);
extern Node *redirect_calls(Node *node, void *context);

/* For hooks.c. */
extern Query *call_redirect_query(Query *query);
extern bool call_redirect_prevents_inlining(Oid function);

#endif
