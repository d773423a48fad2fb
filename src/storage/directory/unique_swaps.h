/*
 * unique_swaps.h
 *	  Finds the updates that exchange unique values among rows, which one server refuses.
 */
#ifndef COLOCATE_UNIQUE_SWAPS_H
#define COLOCATE_UNIQUE_SWAPS_H

#include "storage/write/workspace.h"

/* Both leave out deferrable constraints. */
extern bool table_has_unique_index(OpenTable *table);
extern bool table_has_exclusion_constraint(OpenTable *table);

/* Notes an update that the coordinator has made. */
extern void unique_swaps_note(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new,
							  bool new_key, CommandId cid);

/* Raises a unique violation if the noted updates have one in every order, and forgets them. */
extern void unique_swaps_check(void);

#endif
