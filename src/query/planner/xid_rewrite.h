/*
 * xid_rewrite.h
 *	  Expressions that take a distributed row's xmin or xmax for a transaction of this node.
 */
#ifndef COLOCATE_XID_REWRITE_H
#define COLOCATE_XID_REWRITE_H

#include "nodes/parsenodes.h"

/* A table whose xmin or xmax goes into a value. */
typedef struct XidSource
{
	const RangeTblEntry *table;
	AttrNumber column;
	List *queries;	   /* the one that reads it, and then those around that */
	bool of_many_rows; /* by an aggregate, a window or a CTE that is read more than once */
} XidSource;

/* The queries are those around the expression, the innermost first. */
extern List *xid_sources(Node *expression, List *queries);

/* Mends them in place, or refuses the statement. */
extern void rewrite_xid_comparisons(Query *statement);

extern void xid_rewrite_init(void);

#endif
