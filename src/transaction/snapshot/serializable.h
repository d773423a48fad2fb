/*
 * serializable.h
 *	  Keeps a SERIALIZABLE transaction on one node, whose predicate locks then see all of it.
 */
#ifndef COLOCATE_SERIALIZABLE_H
#define COLOCATE_SERIALIZABLE_H

#include "nodes/plannodes.h"

/*
 * Called before a row is written or locked on its primary.  Refuses a
 * SERIALIZABLE transaction that has used another node; cuts do so themselves.
 */
extern void serializable_use_node(int node);

/* The same for this node, if the plan has one of its own tables. */
extern void serializable_use_plan(const PlannedStmt *plan);

/* The node that the transaction has used, or -1. */
extern int serializable_node(void);

extern void serializable_reset(void);

#endif
