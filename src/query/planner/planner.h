/*
 * planner.h
 *	  Where rows are, and what may run there.
 *
 * PostgreSQL's planner makes the plan, and planner_hooks.c leads from each of its hooks to our
 * steps.  The *_paths.c files give tables, joins, upper steps and writes paths that run on the
 * nodes, as far as distribution.c says that the rows are together and shippable.c that the
 * expressions may go there.  finish_plan.c then turns the plan beneath each Exchange into a
 * fragment for the executor.  docs/planner.md has the rules.
 */
#ifndef COLOCATE_PLANNER_H
#define COLOCATE_PLANNER_H

#include "nodes/primnodes.h"

#include "base/catalog/catalog.h"

/* --- call_redirect.c: Points calls of PostgreSQL's functions that know only this node at ours. */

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

/* --- distribution.c: How a relation's rows are spread over partitions. */

extern Expr *strip_relabeling(Expr *expression);

/* --- hidden_objects.c
 * Leaves and directories are left out of what queries find in PostgreSQL's catalogs.
 */

/* colocate.show_leaves */
extern bool show_leaves;

/* --- shuffle_paths.c: Sending a fragment's rows to other nodes. */

/* Fewer rows than this are gathered before a shuffle would have begun. */
#define MIN_SHUFFLED_ROWS 5000

/* --- allow_list.c */

/* Whether a type is or contains one like regclass. */
extern bool type_holds_local_oids(Oid type);

#endif
