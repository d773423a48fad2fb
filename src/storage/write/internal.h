/*
 * internal.h
 *	  What the files of write/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_WRITE_INTERNAL_H
#define COLOCATE_WRITE_INTERNAL_H

#include "lib/stringinfo.h"

#include "storage/write/write.h"

/* --- backup.c: Applies a primary's changes to this node's copies. */

extern void backup_apply(StringInfo changes);
extern void backup_reset(void);

/* --- copy_violation.c: A primary's answer to rows of COPY that violate a constraint. */

/* On the primary: has "serve" carry out a batch of row operations, and writes the reply. */
extern void serve_noting_violation(void (*serve)(StringInfo body, StringInfo reply),
								   StringInfo body, StringInfo reply);

/* Whether the reply is a violation, to which nothing may be added. */
extern bool copy_violation_pending(void);

/* On the coordinator: reads the beginning of that reply, and raises its violation, if any. */
extern void copy_violation_raise(StringInfo reply);

extern void copy_violation_refuse_commit(void);
extern void copy_violation_abort(int nest_level);

/* --- leaf_op.c: A row operation on a leaf that this node leads. */

/* As primary_run(), for any operation that is not about a directory's entries as such. */
extern void leaf_op_run(const RowOp *op, RowResult *result);
extern void leaf_op_run_unanswered(const RowOp *op);

#endif
