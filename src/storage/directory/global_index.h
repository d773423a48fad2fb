/*
 * global_index.h
 *	  Keeps the directories of a table's global indexes in step with its rows.
 *
 * Each call follows the write of the row that it is about, and costs nothing
 * for a table without such indexes.
 */
#ifndef COLOCATE_GLOBAL_INDEX_H
#define COLOCATE_GLOBAL_INDEX_H

#include "storage/write/row_op.h"

/*
 * This one comes before new rows are written, so that their entries can still
 * be checked after one of them has failed.  "lines" may be NULL.
 */
extern void global_entries_hold(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines,
								const int *partitions, int count, CommandId cid);

/* Follows that.  Marks the results whose deferrable constraints need another check. */
extern void global_entries_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions,
								  int count, CommandId cid, RowResult *results);

extern void global_entries_delete(OpenTable *table, TupleTableSlot *row, int partition,
								  CommandId cid);
extern void global_entries_update(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new,
								  int partition, CommandId cid, RowResult *result);
extern void global_entries_move(OpenTable *table, TupleTableSlot *row, int from, int to,
								CommandId cid);

/* Sends off the entries that have been held back, once their rows are written. */
extern void global_entries_release(void);

/*
 * For use between an error and the abort.  Each call takes one index's entries
 * that are held back, and inserts or queues those up to a line of COPY.
 */
extern bool global_entries_are_held(void);
extern void global_entries_salvage(uint64 last_line);

/* Checks a deferrable constraint again, if its index is global. */
extern void global_entry_recheck(OpenTable *table, TupleTableSlot *row, int partition, Oid index);

#endif
