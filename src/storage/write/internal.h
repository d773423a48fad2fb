/*
 * internal.h
 *	  What the files of write/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_WRITE_INTERNAL_H
#define COLOCATE_WRITE_INTERNAL_H

#include "storage/write/write.h"

/* --- backup.c: Applies a primary's changes to this node's copies. */

extern void backup_apply(StringInfo changes);
extern void backup_reset(void);

/* --- copy_errors.c */

/* On the primary: has "serve" carry out a batch of row operations, and writes the reply. */
extern void serve_noting_violation(void (*serve)(StringInfo body, StringInfo reply),
								   StringInfo body, StringInfo reply);

/* Whether the reply is a violation, to which nothing may be added. */
extern bool copy_violation_pending(void);

/* On the coordinator: reads the beginning of that reply, and raises its violation, if any. */
extern void copy_violation_raise(StringInfo reply);

extern void copy_violation_refuse_commit(void);
extern void copy_violation_abort(int nest_level);

/* --- leaf_op.c: A row operation on a leaf whose primary is this node. */

/* As primary_run(), for any operation that is not about a directory's entries as such. */
extern void leaf_op_run(const RowOp *op, RowResult *result);
extern void leaf_op_run_unanswered(const RowOp *op);

/* --- changes.c */

extern void changes_init(void);

/* On a primary.  A replacement is an update or delete of the row in leaf->found. */
extern void changes_record_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid);
extern void changes_record_inserts(const char *records, int length);
extern void changes_record_replacement(OpenLeaf *leaf, const RowOp *op, const Bitmapset *kept);

/* Keeps the recorded changes from filling memory.  They must all have been made by now. */
extern void changes_pass_on(void);

/* Raises an error if some recorded change has not left this node. */
extern void changes_check_sent(void);

/* --- directory_entry.c */

/*
 * Locks the entry with the key of the op's row, or stores that row if there is
 * none.  A claim also points the entry at the row's partition.  The result
 * describes the entry as it was found.
 */
extern void directory_entry_lock(const RowOp *op, RowResult *result);

/* On the primary: carries out OP_DROP_ENTRY, OP_RECHECK_ENTRY or OP_CHECK_SNAPSHOT. */
extern void global_entry_run(const RowOp *op);

/* --- dirty_blocks.c */

extern void dirty_blocks_init(void);
extern void dirty_blocks_unwatch(void);

/* Comes after the write, and before its commit. */
extern void dirty_blocks_note(const OpenLeaf *leaf, const ItemPointerData *tid);

/* --- heap_write.c
 * Writes to a leaf and its indexes, alike on primaries and backups.
 *
 * Each call leaves its garbage in the current memory context.  "suspect" tells
 * whether a deferrable constraint must be checked again.
 */

extern bool leaf_insert(OpenLeaf *leaf, TupleTableSlot *row, CommandId cid);

/*
 * Inserts rows into their partitions' leaves.  Their indexes are checked in the
 * rows' order, so the first row at fault is reported.  "lines" may be NULL.
 */
extern void leaves_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions,
						  const CopyLine *lines, int count, CommandId cid);

/*
 * Finds a row that conflicts with the op's in one of its indexes, once its writers have ended.
 * That can miss a row which is being updated.  An op with a snapshot and one index misses none that
 * the snapshot shows, and waits for nobody.
 */
extern bool leaf_find_conflict(OpenLeaf *leaf, const RowOp *op, ItemPointer conflict);

/* Whether another row has unique values that an update is about to give its own. */
extern bool leaf_update_would_conflict(OpenLeaf *leaf, const RowOp *op);

/* Returns false, and the row that is in the way, if one of the op's indexes has a conflict. */
extern bool leaf_insert_unless_conflict(OpenLeaf *leaf, const RowOp *op, bool *suspect,
										ItemPointer conflict);

/* Both expect the old row in leaf->found, and fill in status, failure, mode and suspect. */
extern void leaf_update(OpenLeaf *leaf, const RowOp *op, RowResult *result);
extern void leaf_delete(OpenLeaf *leaf, const RowOp *op, RowResult *result);

/* Checks the row in leaf->found, whose index entry points at "root".  NIL is the only index. */
extern void leaf_recheck(OpenLeaf *leaf, ItemPointerData root, List *shell_indexes);

/*
 * Carries out the unanswered inserts that start at the cursor, in one batch
 * per leaf, and stops before any other record.  Returns whether there were any.
 */
extern bool leaves_insert_records(StringInfo in);

/* Scans a B-tree without expressions for the rows whose key is the row's.  NULL matches NULL. */
extern struct IndexScanDescData *leaf_scan_equal(OpenLeaf *leaf, Relation index,
												 TupleTableSlot *row, Snapshot snapshot);

/* --- kept_values.c: The large values that an update leaves as they are. */

/* The columns, from 0, that the old row has in the TOAST table, and that are equal in the new. */
extern Bitmapset *kept_values_find(TupleTableSlot *row, TupleTableSlot *old);

/* Gives the new row the old one's values of those. */
extern void kept_values_take(TupleTableSlot *row, TupleTableSlot *old, const Bitmapset *kept);

/* --- primary.c */

extern void primary_init(void);

/* Called as a transaction ends. */
extern void primary_release_conflict(void);

/* The op's snapshot is one of this node's.  The result's tuple is in the current context. */
extern void primary_run(const RowOp *op, RowResult *result);

/* The same for a caller that has promised success.  Locking a chain's entry needs an answer. */
extern void primary_run_unanswered(const RowOp *op);

/* --- references.c */

extern void referring_writers_init(void);

/*
 * Comes before this node deletes or changes rows of a table, for the writers whose
 * locks were on a primary that has failed.
 */
extern void referring_writers_await_lockless(Relation parent);

/* --- relocation.c */

/* On a primary: notes a delete by a relocation, or an insert by its carrier. */
extern void relocation_command_add(RowOpKind kind, CommandId cid);
extern bool is_relocation_command(CommandId cid);

/* Who has taken a row of a leaf to another partition, provided that the row is gone. */
extern Relocation row_relocation(HeapTupleHeader row);

/* --- row_op.c */

/* record_end() takes what record_begin() returned. */
extern int record_begin(StringInfo out, const RowOp *op, bool answered);
extern void record_end(StringInfo out, int start);
extern void result_write(StringInfo out, OpenTable *table, const RowResult *result);
extern void result_read(StringInfo in, OpenTable *table, RowResult *result);

/* An operation's snapshot, as it applies to this node's own leaves. */
extern Snapshot snapshot_here(Snapshot snapshot);

/* The command of this transaction that wrote the version in a slot, or InvalidCommandId. */
extern CommandId row_own_cmin(TupleTableSlot *row);

/* What a line of COPY adds to a record. */
#define copy_line_size(line) ((line)->length + (int) sizeof(uint64) + 2)

/* The header of the heap tuple in a slot. */
#define slot_header(slot) (ExecFetchSlotHeapTuple(slot, false, NULL)->t_data)

/* --- workspace.c */

extern void workspace_abort(int nest_level);

#endif
