/*
 * open_index.h
 *	  A global index while its table is being written, and its entries on their way.
 */
#ifndef COLOCATE_OPEN_INDEX_H
#define COLOCATE_OPEN_INDEX_H

#include "base/util/spool.h"
#include "storage/write/global_entry.h"

typedef struct OpenIndex
{
	const GlobalIndex *index;
	OpenTable *directory;
	EntryMaker maker;
	TupleTableSlot *entry;
	TupleTableSlot *old_entry;

	Spool held;
	bool holds_updates; /* their values may be ones that the statement is yet to free */
} OpenIndex;

/* They last as long as the workspace.  The second is NULL if the index is not global. */
extern List *open_indexes(OpenTable *table);
extern OpenIndex *open_index(OpenTable *table, Oid index);

/* An operation on an entry, in the partition of the directory that its value belongs to. */
extern RowOp open_index_op(RowOpKind kind, const OpenIndex *open, TupleTableSlot *entry,
						   CommandId cid);

/* Follows the insertion of an entry. */
extern void open_index_check_snapshot(const OpenIndex *open, RowOp op);

/*
 * Holds the rows' entries back, or for a deferrable index inserts them and marks
 * the results that need another check.  "lines" and "results" may be NULL.
 */
extern void open_index_add(OpenIndex *open, TupleTableSlot **rows, const CopyLine *lines,
						   const int *partitions, int count, CommandId cid, RowResult *results);

/* Deletes the entry in open->old_entry. */
extern void open_index_drop(const OpenIndex *open, CommandId cid);
extern void open_index_recheck(OpenIndex *open, TupleTableSlot *row, int partition);

/* The first sends off the entries that are held back; the second keeps them from filling memory. */
extern void open_index_release(OpenIndex *open);
extern void open_indexes_relieve(List *indexes);

#endif
