/*
 * shippable.h
 *	  Which expressions give the same result on another node.
 */
#ifndef COLOCATE_SHIPPABLE_H
#define COLOCATE_SHIPPABLE_H

#include "planner/placement.h"

/*
 * Whether an expression, or a list of expressions or RestrictInfos, can be
 * evaluated where the rows of a placement are.
 */
extern bool is_shippable(Node *node, const Placement *placement);

/* The same for what a node reads from its own catalog, in which nothing can be replaced. */
extern bool is_shippable_as_written(Node *node);

/* Whether the coordinator evaluates this part of a shippable expression and sends its value. */
extern bool is_argument(Node *node);

#endif
