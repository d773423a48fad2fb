/*
 * changes.h
 *	  Carries the rows that a primary changed, through the coordinator, to the backups.
 */
#ifndef COLOCATE_CHANGES_H
#define COLOCATE_CHANGES_H

#include "storage/write/row_op.h"

extern void changes_register(void);
extern void changes_abort(int nest_level);

/* On a primary.  A replacement is an update or delete of the row in leaf->found. */
extern void changes_record_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid);
extern void changes_record_inserts(const char *records, int length);
extern void changes_record_replacement(OpenLeaf *leaf, const RowOp *op);

/* Has the coordinator check the foreign keys of the op's row. */
extern void changes_record_check(const RowOp *op);

/* Keeps the recorded changes from filling memory.  They must all have been made by now. */
extern void changes_pass_on(void);

/* Raises an error if some recorded change has not left this node. */
extern void changes_check_sent(void);

/* The two ends of a reply.  The reader learns whether the node updated or deleted any row. */
extern void changes_reply(StringInfo reply);
extern bool changes_receive(int node, StringInfo reply);

/* On the coordinator: sends off its own changes. */
extern void changes_flush(void);

#endif
