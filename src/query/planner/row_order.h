/*
 * row_order.h
 *	  Whether the order in which rows arrive can show in a statement's result.
 */
#ifndef COLOCATE_ROW_ORDER_H
#define COLOCATE_ROW_ORDER_H

#include "nodes/pathnodes.h"

/* Whether the expression has an aggregate or window function that takes rows as they come. */
extern bool shows_row_order(PlannerInfo *root, Node *expression);

/* Whether the order of a relation in the query's FROM clause lasts until it can be seen. */
extern bool input_order_is_visible(PlannerInfo *root);

#endif
