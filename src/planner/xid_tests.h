/*
 * xid_tests.h
 *	  Expressions that take a distributed row's xmin or xmax for a transaction of this node.
 */
#ifndef COLOCATE_XID_TESTS_H
#define COLOCATE_XID_TESTS_H

#include "nodes/parsenodes.h"

/* Mends them in place, or refuses the statement. */
extern void xid_tests_adapt(Query *statement);

extern void xid_tests_init(void);

#endif
