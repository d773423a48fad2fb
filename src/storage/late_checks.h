/*
 * late_checks.h
 *	  Queues the foreign keys' triggers for a row that was updated on its node.
 */
#ifndef COLOCATE_LATE_CHECKS_H
#define COLOCATE_LATE_CHECKS_H

#include "storage/row_op.h"

/* Takes an OP_CHECK_FOREIGN_KEYS, before the statement that made it fires its triggers. */
extern void late_checks_queue(const RowOp *op);

#endif
