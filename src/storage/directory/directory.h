/*
 * directory.h
 *	  Chains and global indexes, which find the partition of a key.
 *
 * A directory is a hidden distributed table from the values of a key to their partitions.  Readers
 * consult it through directory.c.  Writers keep it up through chain.c if it serves a chain key, and
 * through global_index.c if it serves a unique index.  The operations on the entries themselves are
 * in write/.  A chain's entry outlives its rows, until reclaim.c removes it.
 */
#ifndef COLOCATE_DIRECTORY_H
#define COLOCATE_DIRECTORY_H

#include "storage/leaf/leaf.h"
#include "storage/write/write.h"
#include "transaction/snapshot/snapshot.h"

/* --- directory.c: From the value of a chain key or a global index to its partition. */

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

/*
 * Confirms a hint on the node that it names: all rows with one value are in
 * one partition, so finding any of them there is enough.
 */
extern bool leaf_has_key(const DistTable *table, int partition, const Key *key,
						 const KeyValue *value, Snapshot snapshot);

/* The tables whose rows a directory places: the parent, and then its children by that key. */
extern List *chain_members(const DistTable *directory);

/* The ids of the directories of which a table is such a member. */
extern List *chain_directories(const DistTable *table);

/* --- chain.c: Keeps each chained row in the partition of its parent. */

/*
 * Notes that a row, which may be a parent, is being written to a partition.
 * "old" is the version that it replaces in that same partition, or NULL.
 */
extern void chain_note_parent(OpenTable *table, TupleTableSlot *old, TupleTableSlot *row,
							  int partition);
extern void chain_claim(OpenTable *table, const Key *key, TupleTableSlot *row, int partition);

/* Enters the noted parents into their directories, and relocates their descendants. */
extern void chain_settle(void);

/* The partitions of a child's rows.  Their directory entries stay share-locked. */
extern void chain_route(OpenTable *table, TupleTableSlot **rows, int count, CommandId cid,
						int *partitions);

/* Forgets which entries are locked, since a rollback may have released them. */
extern void chain_forget_locks(void);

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

/* Enters rows that the table already has, by their global TIDs, into a new index. */
extern void global_entries_fill(OpenTable *table, Oid index, TupleTableSlot **rows, int count,
								CommandId cid);

/* The same for rows that are locked, of which some may have their entries already. */
extern void global_entries_complete(OpenTable *table, Oid index, List *rows, CommandId cid);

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

/* Runs OP_INSERT_UNLESS_CONFLICT, or OP_INSERT, with the arbiters' reach extended to all rows. */
extern RowResult global_upsert(const RowOp *op);

/* --- reclaim.c: Removes the entries of a chain's directory that no row needs. */

/* Zeroed at first. */
typedef struct ReclaimPosition
{
	int partition;
	BlockNumber block;
} ReclaimPosition;

/*
 * Does one batch, and returns whether another follows.  Each takes a transaction of its own at
 * READ COMMITTED, in which the directory and its members are locked on every node.
 */
extern bool directory_reclaim(const DistTable *directory, ReclaimPosition *position);

/* --- row_search.c */

/* The node to read a partition on, under a cut if any.  Raises an error if there is none. */
extern int partition_reader(const DistTable *table, int partition, Cut *cut);

#endif
