/*
 * leaf_op.h
 *	  A row operation on a leaf that this node leads.
 */
#ifndef COLOCATE_LEAF_OP_H
#define COLOCATE_LEAF_OP_H

#include "storage/write/row_op.h"

/* As primary_run(), for any operation that is not about a directory's entries as such. */
extern void leaf_op_run(const RowOp *op, RowResult *result);
extern void leaf_op_run_unanswered(const RowOp *op);

#endif
