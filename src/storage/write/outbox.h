/*
 * outbox.h
 *	  Takes row operations to their primaries, in order and in batches.
 */
#ifndef COLOCATE_OUTBOX_H
#define COLOCATE_OUTBOX_H

#include "storage/write/row_op.h"

/*
 * Runs an operation at once if its primary is this node, and otherwise queues
 * it.  The result is there after outbox_wait(), with its tuple in the context
 * that is current now.  Without a result, anything but success is an error.
 */
extern void outbox_add(const RowOp *op, RowResult *result);
extern void outbox_wait(void);

/* outbox_add() in two steps, for an operation on another node that needs no result. */
extern void outbox_queue(const RowOp *op);
extern void outbox_send_full(void);

/*
 * For use between an error and the abort: has a node carry out all that is
 * queued for it, only to raise the first error there, if any.
 */
extern NodeSet outbox_busy_nodes(void);
extern void outbox_salvage(int node);

/* Waits only for the operations on directory entries, which overtake the others. */
extern void outbox_wait_for_entries(void);

/* Adds and waits. */
extern RowResult outbox_run(const RowOp *op);

/* Whether a partition's primary is this node.  Comes before any write to it. */
extern bool outbox_is_local(const OpenTable *table, int partition);

#endif
