/*
 * chain.h
 *	  Keeps every chained row in its parent row's partition.
 */
#ifndef COLOCATE_CHAIN_H
#define COLOCATE_CHAIN_H

#include "storage/workspace.h"

/* The partitions of a child's rows.  Their directory entries stay share-locked. */
extern void chain_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
						int *partitions);

/*
 * Notes that a row, which may be a parent, is being written to a partition.
 * "old" is the version that it replaces in that same partition, or NULL.
 */
extern void chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row,
							  int partition);
extern void chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition);

/* Enters the noted parents into their directories, and moves their descendants. */
extern void chain_settle(void);

/* Forgets which entries are locked, since a rollback may have released them. */
extern void chain_forget_locks(void);

#endif
