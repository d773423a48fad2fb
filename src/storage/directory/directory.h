/*
 * directory.h
 *	  Chains and global indexes, which find the partition of a key.
 */
#ifndef COLOCATE_DIRECTORY_H
#define COLOCATE_DIRECTORY_H

#include "base/util/spool.h"
#include "storage/leaf/leaf.h"
#include "storage/write/write.h"
#include "transaction/snapshot/snapshot.h"

/* --- directory.c: From the value of a chain key or a global index to its partition. */

extern void directory_init(void);

/*
 * The partitions of several values as a cut sees them, in one round trip per
 * node; remembers them as hints.  A value with no entry, or with a NULL, is
 * at its hash.  Without a cut, gives the latest state.
 */
extern void directory_lookup(const DistTable *table, const Key *key, const KeyValue *values,
							 int count, Cut *cut, int *partitions);

/* A directory is filled from the latest rows, of which a snapshot may know nothing. */
extern bool directory_is_newer(const DistTable *directory, Snapshot snapshot);

/* Where the value was last seen, or -1.  Possibly wrong. */
extern int directory_last_seen(const Key *key, const KeyValue *value);

/* The same, but for an unknown value it asks where that is listed now. */
extern int directory_hint(const Key *key, const KeyValue *value);
extern void directory_hint_set(const Key *key, uint64 hash, int partition);

/*
 * Confirms a hint on the node that it names: all rows with one value are in
 * one partition, so finding any of them there is proof.
 */
extern bool leaf_has_key(const DistTable *table, int partition, const Key *key,
						 const KeyValue *value, Snapshot snapshot);

/* --- chain_claim.c
 * Points a chain's directory at each parent, and brings its descendants there.
 */

/*
 * Notes that a row, which may be a parent, is being written to a partition.
 * "old" is the version that it replaces in that same partition, or NULL.
 */
extern void chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row,
							  int partition);
extern void chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition);

/* Enters the noted parents into their directories, and relocates their descendants. */
extern void chain_settle(void);

/* --- chain_entry.c: Locks the entries of a chain's directory, and places children by them. */

/* The partitions of a child's rows.  Their directory entries stay share-locked. */
extern void chain_place(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
						int *partitions);

/* Forgets which entries are locked, since a rollback may have released them. */
extern void chain_forget_locks(void);

/* Forgets one entry, which is about to be pointed elsewhere. */
extern void chain_forget_lock(const Key *key, uint64 hash);

/* An operation for entries of a key's directory, whose row and partition are yet to be set. */
extern RowOp chain_entry_op(RowOpKind kind, const Key *key, CommandId cid);
extern void chain_entry_store(TupleTableSlot *entry, const Key *key, const KeyValue *value,
							  int partition);

/* Whether another transaction has pointed an entry elsewhere, at whatever time. */
#define entry_was_relocated(result) ((result)->updated && !(result)->own)

/* Follows the locking of such an entry. */
extern void chain_await_relocations(void);

extern void chain_refuse_on_link(const OpenTable *table);

/* --- global_index.c
 * Keeps the directories of a table's global indexes in step with its rows.
 *
 * Each call follows the write of the row that it is about, and costs nothing
 * for a table without such indexes.
 */

/*
 * This one comes before new rows are written, so that their entries can still
 * be checked after one of them has failed.  "lines" may be NULL.
 */
extern void global_entries_hold(OpenTable *table, TupleTableSlot **rows, const CopyLine *lines,
								const int *partitions, int count, CommandId cid);

/* Follows that.  Marks the results whose deferrable constraints need another check. */
extern void global_entries_insert(OpenTable *table, TupleTableSlot **rows, const int *partitions,
								  int count, CommandId cid, RowResult *results);

extern void global_entries_delete(OpenTable *table, TupleTableSlot *row, int partition,
								  CommandId cid);
extern void global_entries_update(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new,
								  int partition, CommandId cid, RowResult *result);
extern void global_entries_relocate(OpenTable *table, TupleTableSlot *row, int from, int to,
									CommandId cid);

/* Sends off the entries that have been held back, once their rows are written. */
extern void global_entries_release(void);

/*
 * For use between an error and the abort.  Each call takes one index's entries
 * that are held back, and inserts or queues those up to a line of COPY.
 */
extern bool global_entries_are_held(void);
extern void global_entries_salvage(uint64 last_line);

/* Checks a deferrable constraint again, if its index is global. */
extern void global_entry_recheck(OpenTable *table, TupleTableSlot *row, int partition, Oid index);

/* --- global_upsert.c: ON CONFLICT with arbiters that may be global indexes. */

/* Runs OP_INSERT_UNLESS_CONFLICT, or OP_INSERT, with the arbiters' reach extended to all rows. */
extern RowResult global_upsert(const RowOp *op);

/* --- open_index.c
 * A global index while its table is being written, and its entries on their way.
 */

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

/* --- row_search.c
 * Finds the rows with given key values in given partitions, in one round trip per node.
 */

typedef enum SearchPurpose
{
	SEARCH_READ,	   /* the rows as a cut shows them, or else as each node does now */
	SEARCH_PARENTS,	   /* the latest rows, once nobody is deleting them */
	SEARCH_DESCENDANTS /* the latest rows, locked for a relocation; maybe only some of them */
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
