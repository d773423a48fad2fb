/*
 * chain_claim.h
 *	  Points a chain's directory at each parent, and brings its descendants there.
 */
#ifndef COLOCATE_CHAIN_CLAIM_H
#define COLOCATE_CHAIN_CLAIM_H

#include "storage/write/workspace.h"

/*
 * Notes that a row, which may be a parent, is being written to a partition.
 * "old" is the version that it replaces in that same partition, or NULL.
 */
extern void chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row,
							  int partition);
extern void chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition);

/* Enters the noted parents into their directories, and moves their descendants. */
extern void chain_settle(void);

#endif
