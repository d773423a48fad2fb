/*
 * plan_tree.h
 *	  Walking finished plans, for which PostgreSQL has no general function.
 */
#ifndef COLOCATE_PLAN_TREE_H
#define COLOCATE_PLAN_TREE_H

#include "nodes/execnodes.h"

/* Pointers to the places where a node keeps its inputs, so that they can be replaced. */
extern List *plan_inputs(Plan *plan);

extern bool plan_reads_all_input_first(const Plan *plan);

/*
 * Replaces the expressions of one node: all of them, if it is of a kind that a
 * fragment can hold.
 */
extern void plan_mutate_expressions(Plan *plan, Node *(*mutator)(Node *, void *), void *context);

/* The range table index that a node scans, or 0. */
extern Index plan_scanned_relation(const Plan *plan);

/* Whether EvalPlanQual is running, and supplies the rows of a scan in this tree. */
extern bool plan_is_rechecked(Plan *plan, EState *estate);

#endif
