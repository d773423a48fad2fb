/*
 * row_search.h
 *	  Finds the rows with given key values in given partitions, in one round trip per node.
 */
#ifndef COLOCATE_ROW_SEARCH_H
#define COLOCATE_ROW_SEARCH_H

#include "storage/leaf/key_value.h"
#include "transaction/snapshot/cut.h"

typedef enum SearchPurpose
{
	SEARCH_READ,	   /* the rows as a cut shows them, or else as each node does now */
	SEARCH_PARENTS,	   /* the latest rows, once nobody is deleting them */
	SEARCH_DESCENDANTS /* the latest rows, locked for a move; maybe only some of them */
} SearchPurpose;

typedef struct FoundRow
{
	int position; /* of its value */
	ItemPointerData tid;
	CommandId written_by; /* as row_written_by() has it */
	TupleTableSlot *row;
} FoundRow;

typedef struct RowSearch
{
	SearchPurpose purpose;
	const DistTable *table;
	const Key *key;
	int count;
	const KeyValue *values; /* without NULLs */
	const int *partitions;

	Cut *cut;	   /* what to read; when locking, what the transaction sees, if that is fixed */
	CommandId cid; /* when locking, a command that sees all of the transaction's writes */

	void (*visit)(const FoundRow *found, void *arg);
	void *arg;
} RowSearch;

extern void row_search_init(void);

/* Returns false if some rows were left out to keep the replies small. */
extern bool row_search(const RowSearch *search);

/* The node to read a partition on, under a cut if any.  Raises an error if there is none. */
extern int partition_reader(const DistTable *table, int partition, Cut *cut);

#endif
