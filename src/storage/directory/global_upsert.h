/*
 * global_upsert.h
 *	  ON CONFLICT with arbiters that may be global indexes.
 */
#ifndef COLOCATE_GLOBAL_UPSERT_H
#define COLOCATE_GLOBAL_UPSERT_H

#include "storage/write/row_op.h"

/* Runs OP_INSERT_UNLESS_CONFLICT, or OP_INSERT, with the arbiters' reach extended to all rows. */
extern RowResult global_upsert(const RowOp *op);

#endif
