/*
 * batch.h
 *	  A statement's writes, which the coordinator keeps back in batches.
 *
 * The access method hands over one row at a time, and a round trip for each would be slow.  So new
 * rows wait in inserts.c, or in trigger_batch.c if they fire AFTER triggers, before they go to the
 * outbox.  writes.c completes all that is waiting before anything could notice the delay.
 * unique_swaps.c and copy_from.c see to it that the errors are still those of one server.
 */
#ifndef COLOCATE_BATCH_H
#define COLOCATE_BATCH_H

#include "storage/foreign_key/foreign_key.h"
#include "storage/write/write.h"

/* --- writes.c: Begins and completes buffered writes, and ties them to their statement. */

/* How the access method enters the workspace.  It ends with workspace_leave(). */
extern OpenTable *storage_enter(Relation shell);
extern OpenTable *storage_enter_to_write(Relation shell, CommandId cid);

/*
 * Completes every buffered write and raises its errors.  Called before
 * anything reads, and at the end of each statement.
 */
extern void writes_flush(void);

/*
 * Ends a statement's writes: flushes them, relocates the descendants of chained
 * rows and closes the leaves.  Hooks call this after every statement.
 */
extern void writes_finish(void);

/* The same, before another backend coordinates: it may change any row that this one remembers. */
extern void writes_hand_over(void);

/*
 * Called after a statement that writes has run on a node (maybe this one):
 * passes the rows that it changed on to their backups.  The handler on that
 * node ends its reply with changes_write().
 */
extern void changes_write(StringInfo reply);
extern void changes_forward(int node, StringInfo reply);

/* Whether a running command's RETURNING asks for ctid, xmin or the like. */
extern bool command_returns_system_columns(CommandId cid);

/* For a write that the planner has sent to the nodes, where its executor queues no trigger. */
extern void command_set_on_nodes(CommandId cid);
extern bool command_runs_on_nodes(CommandId cid);

/* --- copy_from.c: Makes a failing COPY FROM report the line that one PostgreSQL would. */

/* Calls a function that runs a COPY FROM, and completes its writes. */
extern void copy_from_run(void (*run)(void *arg), void *arg);

/* --- directory_fill.c: Enters the rows that a table already has into a new directory. */

/* For a chain key.  Raises an error if two rows have one value. */
extern void directory_fill(const DistTable *parent, const Key *key);

/* For a global index.  Raises an error if two rows conflict. */
extern void global_index_fill(const DistTable *table, Oid index);

/* The same for some locked rows, which may have entries already.  The caller runs as the owner. */
extern void global_index_complete(Relation shell, Oid index, List *rows);

/* --- inserts.c: Takes new rows to their partitions. */

/* The partitions in which rows belong.  Chained rows keep them for the transaction. */
extern void rows_route(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
					   int *partitions);

/* With "results", it waits for them.  "lines" is NULL unless the rows come from COPY. */
extern void rows_insert(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines, int count,
						CommandId cid, RowResult *results);

/*
 * Keeps a row for a later batch.  One that an update took from another
 * partition waits for inserts_release(), so that it does not collide with a
 * row that the same statement is yet to take away.
 */
extern void insert_postpone(OpenTable *table, TupleTableSlot *row, const CopyLine *line,
							CommandId cid, ItemPointer relocated_from);

/* The same for the new row of an update that may have given way. */
extern void restore_postpone(const RowOp *update);
extern void inserts_release(void);

/* --- trigger_batch.c: Writes that will fire AFTER triggers, on their way to the primaries. */

/* Notes a write, and returns its number or NO_TRIGGER_ROW.  "old" is NULL for an insert. */
extern int trigger_batch_note(OpenTable *table, TriggerSet *triggers, CommandId cid,
							  ItemPointer old);

/*
 * Both take the new row of the write with this number, and give its slot a
 * ticket.  The first will insert it.  The second is for a row that has been
 * written or is in the outbox, with a result from trigger_batch_result().
 */
extern void trigger_batch_insert(OpenTable *table, int number, TupleTableSlot *row,
								 const CopyLine *line, ItemPointer relocated_from);
extern void trigger_batch_add(OpenTable *table, int number, TupleTableSlot *row, RowResult *result);
extern RowResult *trigger_batch_result(void);

extern bool trigger_batch_holds_inserts(void);

/* Afterwards each ticket stands for a TID, and the triggers may fire. */
extern void trigger_batch_complete(void);

/* --- unique_swaps.c
 * Finds the updates that exchange unique values among rows, which one server refuses.
 */

/* Both leave out deferrable constraints. */
extern bool table_has_unique_index(OpenTable *table);
extern bool table_has_exclusion_constraint(OpenTable *table);

/* Notes an update that the coordinator has made. */
extern void unique_swaps_note(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new,
							  bool new_key, CommandId cid);

#endif
