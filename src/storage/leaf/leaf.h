/*
 * leaf.h
 *	  The heaps that hold this node's partitions.
 *
 * A distributed table is a shell, which has no rows, and on each node one leaf for each partition
 * that the node holds.  leaf_upkeep.c makes the leaves and keeps them like their shell, with the
 * help of leaf_columns.c and leaf_index.c.  leaf.c finds and opens them.  A writer first takes the
 * lock of partition_lock.c, so that the partition stays where it is.  A row is named by a global
 * TID (global_tid.c) or found by its key (key_value.c).
 */
#ifndef COLOCATE_LEAF_H
#define COLOCATE_LEAF_H

#include "access/tableam.h"
#include "catalog/dependency.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"
#include "storage/itemptr.h"
#include "storage/lock.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "base/catalog/catalog.h"
#include "transaction/snapshot/snapshot.h"

/* --- leaf.c: Finds leaves, and ties hidden relations to their owners. */

#define DIRECTORY_SCHEMA "pg_colocate"

/*
 * Cached.  Both raise an error if this node does not hold the partition, and the
 * first also if this node or this transaction has no right to it any more.
 */
extern Oid leaf_oid(const DistTable *table, int partition);
extern Oid leaf_index_oid(const DistTable *table, int partition, Oid index);

/* As those two, and safe against a move that replaces the leaf meanwhile. */
extern Relation leaf_open(const DistTable *table, int partition, LOCKMODE mode);
extern Relation leaf_index_open(const DistTable *table, int partition, Oid index, LOCKMODE mode);

/* For a reader whose snapshot is a cut's, which shows nothing that is not final. */
extern Relation leaf_open_for_cut(const DistTable *table, int partition, Snapshot snapshot);

/* Looks afresh, and finds a stale leaf too.  InvalidOid if there is none. */
extern Oid leaf_find(const DistTable *table, int partition);

/* The table that a leaf belongs to, or InvalidOid for any other relation. */
extern Oid leaf_parent(Oid relid);

/* A clone is a leaf or a leaf's index, and its original is the shell or the shell's index. */
extern Oid leaf_original(Oid relid);
extern List *leaf_clones(Oid original);

/* The partition of a clone, or of a schema of leaves; -1 for any other. */
extern int leaf_partition(Oid relid);
extern int leaf_schema_partition(Oid schema);

/* Whether a schema is one of leaves, or that of directories. */
extern bool schema_is_hidden(Oid schema);

/* A schema that only superusers can use, created if need be.  It goes with the extension. */
extern Oid hidden_schema(const char *name);

/*
 * Makes a hidden relation go silently with another, and keeps it out of what
 * DROP says about types, functions, roles and the like.
 */
extern void tie_relation(Oid hidden, Oid owner, DependencyType type);

/* Drops a relation in spite of an internal tie. */
extern void drop_tied_relation(Oid relid);

/* --- digest.c: Sums up a leaf's rows, so that replicas can be compared without sending them. */

/* Does not depend on the order of the rows, or on how they are compressed. */
typedef struct Digest
{
	bool taken;
	uint64 rows;
	uint64 sum; /* of the rows' hashes */
} Digest;

/* The output functions of the columns whose bytes differ between nodes. */
extern FmgrInfo *digest_outputs(TupleDesc desc);

/* Leaves its garbage in the current memory context. */
extern void digest_add(Digest *digest, FmgrInfo *outputs, TupleTableSlot *slot);

extern Digest leaf_digest(Oid leaf, Snapshot snapshot);

/* --- empty_index.c: Builds the B-trees of empty leaves without waiting for the disk. */

/* Call it on a leaf that is about to be truncated. */
extern void empty_indexes_prepare(Relation leaf);

/* --- global_tid.c
 * A row's identity in the whole table: its partition, and its TID on the primary.
 *
 * The 48 bits are 10 of partition, 29 of block and 9 of offset.  The offset
 * stays in the low bits, so a global TID is a valid ItemPointer.
 */

extern ItemPointerData global_tid_make(int partition, const ItemPointerData *local);

/* Returns the partition. */
extern int global_tid_split(const ItemPointerData *global, ItemPointerData *local);

/* What a row gets whose write is still on its way.  It names no row. */
extern ItemPointerData global_tid_unknown(void);

/* --- key_value.c: A key's value: taken from a row, hashed, sent, and searched for in a leaf. */

/* One value per key column, in any type of the column's hash operator family. */
typedef struct KeyValue
{
	Datum *values;
	bool *nulls;
	Oid *types;
} KeyValue;

/* Room for a value in the key's own types, for which "types" is NULL. */
typedef struct RowKeyValue
{
	KeyValue value;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
} RowKeyValue;

/* The result points into the row and the room. */
extern const KeyValue *key_value_of(const Key *key, TupleTableSlot *row, RowKeyValue *room);

extern bool key_value_has_null(const Key *key, const KeyValue *value);
extern uint64 key_value_hash(const Key *key, const KeyValue *value);
extern int key_value_partition(const DistTable *table, const Key *key, const KeyValue *value);

/* Whether two rows have the very same bytes in the key's columns. */
extern bool key_is_unchanged(const Key *key, TupleTableSlot *old, TupleTableSlot *new);

/* A key of a table, by ids that do not depend on which other keys a node knows of yet. */
extern void table_key_write(StringInfo out, const DistTable *table, const Key *key);
extern const Key *table_key_read(StringInfo in, const DistTable **table);

extern void key_value_write(StringInfo out, const Key *key, const KeyValue *value);
extern KeyValue key_value_read(StringInfo in, const Key *key);

/* Gets a row and the position of the value that it has.  Returns whether to go on. */
typedef bool (*RowVisitor)(TupleTableSlot *row, int position, void *arg);

/*
 * Visits a leaf's rows that have one of the values, none of which has a NULL:
 * by an index if one fits, else in one scan.  Returns false if it was stopped.
 */
extern bool key_search(Relation leaf, const Key *key, const KeyValue *values, int count,
					   Snapshot snapshot, RowVisitor visit, void *arg);

extern bool row_has_key_value(const Key *key, TupleTableSlot *row, const KeyValue *value);

/* --- leaf_columns.c
 * Gives a leaf the columns of its shell, by writing its rows of pg_attribute.
 */

/* Sets what a column reads as in rows that are older than it. */
extern void set_missing_value(Oid relid, AttrNumber attnum, Datum value, bool isnull);

/* Called when VACUUM FULL or CLUSTER copies a shell. */
extern void missing_values_keep(Oid shell);

/* --- leaf_index.c: Gives this node's leaves the indexes of their shells. */

/*
 * Makes an index like "original" on a table with the same columns.  If it is
 * to be built concurrently, it starts out neither ready nor valid.
 */
extern Oid index_copy(Relation original, Relation table, const char *name, bool concurrently);

/* Copies the flags that come with a constraint, which a clone lacks and its original may get. */
extern void reconcile_flags(Oid clone, Oid index);

/* Each takes a transaction of its own. */
typedef enum IndexPhase
{
	PHASE_ADD_CLONES,
	PHASE_AWAIT_WRITERS,
	PHASE_BUILD,
	PHASE_VALIDATE,
	PHASE_SET_READY,
	PHASE_AWAIT_SNAPSHOTS,
	PHASE_SET_VALID,

	PHASE_CLEAR_VALID,
	PHASE_AWAIT_USERS,
	PHASE_SET_DEAD,
	PHASE_DROP
} IndexPhase;

/* Runs a phase for a shell's index and its clones on this node. */
extern void index_phase_run(IndexPhase phase, Oid shell, Oid index);

/* --- leaf_upkeep.c: Makes this node's leaves, and keeps them like their shells. */

/* Makes the leaves that this node lacks, and mends what differs from the shell in the others. */
extern void leaves_reconcile(const DistTable *table);

/* Makes or mends the clone of a shell's index on each leaf. */
extern void leaf_indexes_reconcile(Oid shell, Oid index, bool concurrently);

extern void leaves_drop(Oid shell);

/* Drops one leaf, if there is one. */
extern void leaf_drop(const DistTable *table, int partition);

/* Makes an empty leaf with its indexes, in place of any that there is. */
extern void leaf_renew(const DistTable *table, int partition);

/* An empty, hidden heap with the shell's name and columns, for the caller to drop. */
extern Oid create_stand_in(Relation shell);

/* Called when a user's schema is dropped, after its tables. */
extern void leaf_schemas_drop(Oid user_schema);

/* InvalidOid if the table has none. */
extern Oid toast_table_of(Oid relid);

/* --- partition_lock.c
 * Keeps a partition's primary and backups the same while a transaction writes to it.
 */

/*
 * Come before any use of a primary as such, and give the placement that holds
 * until the transaction ends.  One that was looked up earlier may be out of date.
 */
extern const Partition *partition_for_writes(int zone, int partition);
extern const Zone *partitions_lock(int zone, const Bitmapset *partitions);

extern bool is_partition_lock(const LOCKTAG *tag);

/* The lock itself, on this node alone.  Writers take it in RowExclusiveLock mode. */
extern void partition_lock(int zone, int partition, LOCKMODE mode);
extern void partition_unlock(int zone, int partition, LOCKMODE mode);

/* --- layout_change.c: Keeps an old snapshot from finding a table empty after a layout change. */

/* Raises a serialization failure if the cut would miss the table's rows.  It must be locked. */
extern void check_layout_change(const DistTable *table, Cut *cut);

/* --- scope.c: Narrows what statements see of one zone to one partition. */

#define NO_SCOPE (-1)

/* The caller sets NO_SCOPE again, also after an error. */
extern void scope_set(int zone, int partition);

/* The partition, or NO_SCOPE.  A foreign key's queries always see the whole zone. */
extern int scope_partition(void);
extern int scope_partition_in(int zone);

extern void scope_check_write(const DistTable *table, int partition);

/* --- sole_copy.c: Whether a transaction has written anything here that no other node has. */

/* Whether the transaction has written anything here but leaves.  May err towards true. */
extern bool wrote_sole_copy(void);

struct BucketSet;

/* Adds the buckets of that.  Returns false if they are not known. */
extern bool add_sole_writes(struct BucketSet *buckets);

#endif
