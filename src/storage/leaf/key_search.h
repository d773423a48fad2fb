/*
 * key_search.h
 *	  Finds the rows of a leaf that have given values of a key.
 */
#ifndef COLOCATE_KEY_SEARCH_H
#define COLOCATE_KEY_SEARCH_H

#include "utils/snapshot.h"

#include "storage/leaf/key_value.h"

/* Gets a row and the position of the value that it has.  Returns whether to go on. */
typedef bool (*RowVisitor)(TupleTableSlot *row, int position, void *arg);

/*
 * Visits a leaf's rows that have one of the values, none of which has a NULL:
 * by an index if one fits, else in one scan.  Returns false if it was stopped.
 */
extern bool key_search(Relation leaf, const Key *key, const KeyValue *values, int count,
					   Snapshot snapshot, RowVisitor visit, void *arg);

extern bool row_has_key_value(const Key *key, TupleTableSlot *row, const KeyValue *value);

#endif
