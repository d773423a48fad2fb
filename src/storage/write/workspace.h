/*
 * workspace.h
 *	  The tables and leaves that stay open from row to row, and the memory of buffered writes.
 *
 * A workspace belongs to one subtransaction and one user.  It is closed at
 * the end of a statement, and dropped with all that it holds on an abort.
 */
#ifndef COLOCATE_WORKSPACE_H
#define COLOCATE_WORKSPACE_H

#include "nodes/execnodes.h"
#include "utils/resowner.h"

#include "base/catalog/catalog_cache.h"
#include "network/codec/codec.h"
#include "storage/leaf/partition_lock.h"

/* The most rows that are inserted in one call. */
#define ROW_BATCH 1000

typedef struct OpenTable OpenTable;

typedef struct OpenLeaf
{
	OpenTable *table;
	int partition;
	Relation rel;
	bool has_backups;
	bool removes;		   /* a row of it has been deleted or updated */
	TupleTableSlot *found; /* holds a pin, so it is cleared after each use */

	/* Set by leaf_prepare_writes(). */
	ResultRelInfo *indexes;
	Relation identity; /* an index that tells rows without NULLs apart, if there is one */
} OpenLeaf;

struct OpenTable
{
	const DistTable *dist;
	Relation shell;
	const char *name; /* as users know it: a directory goes by its table's */
	TupleDesc desc;
	OpenLeaf **leaves;

	/* For rows in passing.  Each slot is read through its own codec. */
	RowCodec *codec;
	TupleTableSlot *row;
	RowCodec *old_codec;
	TupleTableSlot *old;
	TupleTableSlot **batch;
	TupleTableSlot *previous;  /* the row that is being updated or deleted */
	List *global_indexes;	   /* see open_index.h */
	struct UniqueSwaps *swaps; /* see unique_swaps.h */
};

typedef struct Workspace
{
	MemoryContext context;
	ResourceOwner owner;
	int nest_level;
	Oid user;
	int security_context;
	EState *estate;
	List *tables;

	bool has_writes;
	CommandId first_cid;
	CommandId last_cid;
	bool moves_descendants; /* closing it may write under new command ids */
} Workspace;

/* NULL if none is open. */
extern Workspace *workspace;

/* Everything below, and all of storage that uses it, runs between these two. */
extern void workspace_enter(void);
extern void workspace_leave(void);
extern bool workspace_entered(void);

extern void workspace_close(void);
extern void workspace_abort(int nest_level);

/* Points *pointer at zeroed memory, and at NULL again once the workspace is gone. */
extern void workspace_attach(void **pointer, Size size);

extern OpenTable *open_table(Oid relid);
extern OpenTable *open_table_by_id(int id);
extern TupleTableSlot *open_table_slot(OpenTable *table);
extern OpenLeaf *open_leaf(OpenTable *table, int partition);
extern void leaf_prepare_writes(OpenLeaf *leaf);

#define primary_of(dist, partition) (partition_for_writes((dist)->zone->id, partition)->primary)

#endif
