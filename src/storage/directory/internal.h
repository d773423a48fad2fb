/*
 * internal.h
 *	  What the files of directory/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_DIRECTORY_INTERNAL_H
#define COLOCATE_DIRECTORY_INTERNAL_H

#include "storage/directory/directory.h"

/* --- directory.c */

extern void directory_init(void);

extern void directory_hint_set(const Key *key, uint64 hash, int partition);

/* --- global_index.c */

extern void global_entries_relocate(OpenTable *table, TupleTableSlot *row, int from, int to,
									CommandId cid);

/* --- reclaim.c */

extern void reclaim_init(void);

/* --- row_search.c
 * Finds the rows with given key values in given partitions, in one round trip per node.
 */

typedef enum SearchPurpose
{
	SEARCH_READ,		 /* the rows as a cut shows them, or else as each node does now */
	SEARCH_PARENTS,		 /* the latest rows, once nobody is deleting them */
	SEARCH_DESCENDANTS,	 /* the latest rows, locked for a relocation; maybe only some of them */
	SEARCH_IDLE_ENTRIES, /* the latest rows that can be locked exclusively at once */
	SEARCH_USES /* only the positions of the values that any snapshot may show, now or later */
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

#endif
