/*
 * shell_index.h
 *	  Stands in for a shell's indexes, which stay empty.
 */
#ifndef COLOCATE_SHELL_INDEX_H
#define COLOCATE_SHELL_INDEX_H

#include "access/tableam.h"

extern void shell_index_set_methods(TableAmRoutine *methods);

extern void shell_indexes_intercept(Relation shell);

/* The same before a row or a batch is written; also forgets the previous one. */
extern void shell_indexes_prepare(Relation shell);

/* The indexes that ON CONFLICT has asked about for the row that it is inserting. */
extern List *shell_index_arbiters(void);

/* Has ON CONFLICT find a row, which has its global TID, in the way of that one. */
extern void shell_index_set_conflict(HeapTuple conflict);

/* Ends that insertion, and returns whether there was a conflict. */
extern bool shell_index_end_speculation(void);

/* Has the executor check the deferrable constraints again for a row just written. */
extern void shell_index_set_suspect(TupleTableSlot *row);

/* Forgets what was left unfinished at this nesting level or deeper. */
extern void shell_index_reset(int nest_level);

#endif
