/*
 * shippable.h
 *	  Which expressions give the same result on another node.
 */
#ifndef COLOCATE_SHIPPABLE_H
#define COLOCATE_SHIPPABLE_H

#include "query/planner/distribution.h"

/*
 * Whether an expression, or a list of expressions or RestrictInfos, can be
 * evaluated where the rows of a distribution are.
 */
extern bool is_shippable(Node *node, const Distribution *dist);

/* The same for what a node reads from its own catalog, in which nothing can be replaced. */
extern bool is_shippable_as_written(Node *node);

/*
 * Whether a table's condition that is not shippable may be shipped nonetheless, because
 * PostgreSQL too could evaluate its value once and before the first row, to search an index.
 */
extern bool is_shippable_to_index(PlannerInfo *root, const RelOptInfo *rel,
								  const RestrictInfo *condition);

/* Whether PostgreSQL could search an index of the table by it, or fetch rows by their TIDs. */
extern bool is_index_condition(const RelOptInfo *rel, const RestrictInfo *condition);

/* Whether it is safe to compute these expressions for more rows than will be read. */
extern bool may_compute_ahead(List *expressions);

/* This leaves aside the functions that it reaches in turn. */
extern bool function_is_shippable(Oid function);

/* Whether it draws from the series that setseed() starts. */
extern bool is_random_function(Oid function);

/* Whether the coordinator evaluates this part of a shippable expression and sends its value. */
extern bool is_argument(Node *node);

#endif
