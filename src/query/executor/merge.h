/*
 * merge.h
 *	  One sorted stream of rows from several.
 */
#ifndef COLOCATE_MERGE_H
#define COLOCATE_MERGE_H

#include "executor/tuptable.h"
#include "nodes/plannodes.h"

typedef struct Merge Merge;

/* The next row of an input, valid until that input is read again; NULL at its end. */
typedef TupleTableSlot *(*MergeRead)(void *inputs, int input);

extern Merge *merge_create(const Sort *order, int count, MergeRead read, void *inputs);
extern TupleTableSlot *merge_next(Merge *merge);

#endif
