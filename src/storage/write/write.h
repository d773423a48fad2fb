/*
 * write.h
 *	  A row's way from the coordinator to its primary and backups.
 *
 * A write is a RowOp (row_op.c).  The coordinator gives it to outbox.c, which runs it at once if
 * the partition's primary is this node, and otherwise sends it in a batch.  On the primary,
 * primary.c passes it to leaf_op.c or directory_entry.c, and heap_write.c changes the leaf and its
 * indexes.  changes.c records the changed row and takes it back to the coordinator, which sends it
 * to the backups.  There backup.c finds the old row by its values, and calls heap_write.c too.
 *
 * All of this runs in the workspace (workspace.c), which keeps relations open from row to row.
 */
#ifndef COLOCATE_WRITE_H
#define COLOCATE_WRITE_H

#include "access/tableam.h"
#include "executor/execdesc.h"
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "nodes/execnodes.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/resowner.h"

#include "base/catalog/catalog.h"
#include "network/codec/codec.h"
#include "storage/leaf/leaf.h"
#include "transaction/snapshot/snapshot.h"

/* --- copy_errors.c: The line of COPY's input that a row came from goes wherever the row goes. */

typedef struct CopyLine
{
	uint64 number;	  /* 0 for a row from anywhere else */
	const char *text; /* its beginning, if PostgreSQL would quote it in an error */
	int length;
	uint8 depth; /* how far the row's subtable is below the table that COPY names */
} CopyLine;

/* Errors between copy_line_enter() and copy_line_leave() are those of one line. */
typedef struct CopyLineScope
{
	ErrorContextCallback callback;
	ErrorContextCallback *replaced;
	const CopyLine *line;
	const char *table;
} CopyLineScope;

/* A COPY FROM that this backend runs. */
typedef struct RunningCopy
{
	ErrorContextCallback *callers_context;
	bool has_rows; /* some that it has given to a distributed table may be unchecked */
} RunningCopy;

extern RunningCopy *running_copy;

/*
 * For the access method's arguments: the lines of a batch or of a single row,
 * in new memory, or NULL if its caller is not COPY.
 */
extern CopyLine *copy_lines_of_batch(Relation shell, TupleTableSlot **rows, int count,
									 struct BulkInsertStateData *state);
extern CopyLine *copy_line_of_row(Relation shell);

typedef struct OpenTable OpenTable;

extern void copy_line_enter(CopyLineScope *scope, const CopyLine *line, OpenTable *table);
extern void copy_line_leave(CopyLineScope *scope);

/* --- workspace.c
 * The tables and leaves that stay open from row to row, and the memory of buffered writes.
 *
 * A workspace belongs to one subtransaction and one user.  It is closed at
 * the end of a statement, and dropped with all that it holds on an abort.
 */

/* The most rows that are inserted in one call. */
#define ROW_BATCH 1000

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
	bool is_written;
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
	List *global_indexes;	   /* kept by directory/global_index.c */
	struct UniqueSwaps *swaps; /* see batch/unique_swaps.c */

	/* The partitioned table that COPY has last named in its place */
	NameData ancestor;
	int ancestor_depth;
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
	bool relocates_descendants; /* closing it may write under new command ids */
} Workspace;

/* NULL if none is open. */
extern Workspace *workspace;

/* Tables and leaves are opened and used between these two calls, which may nest. */
extern void workspace_enter(void);
extern void workspace_leave(void);
extern bool workspace_entered(void);

extern void workspace_close(void);

/* Points *pointer at zeroed memory, and at NULL again once the workspace is gone. */
extern void workspace_attach(void **pointer, Size size);

extern OpenTable *open_table(Oid relid);

/* The caller has a writer's lock on it. */
extern OpenTable *open_table_to_write(Oid relid);
extern OpenTable *open_table_by_id(int id);
extern TupleTableSlot *open_table_slot(OpenTable *table);
extern OpenLeaf *open_leaf(OpenTable *table, int partition);
extern void leaf_prepare_writes(OpenLeaf *leaf);

#define primary_of(dist, partition) (partition_for_writes((dist)->zone->id, partition)->primary)

/* --- row_op.c: One operation on one row of a partition, its result, and their wire forms. */

typedef enum RowOpKind
{
	/* These write. */
	OP_INSERT,
	OP_INSERT_UNLESS_CONFLICT,
	OP_UPDATE,
	OP_DELETE,
	OP_RESTORE,		/* inserts the new row of an update that "gives_way" has turned into a delete */
	OP_SHARE_ENTRY, /* locks a chain's entry, or creates it, for a child's writer */
	OP_CLAIM_ENTRY, /* the same for a parent's, who points it at the parent's partition */
	OP_DROP_ENTRY,	/* of a global index */

	OP_LOCK,
	OP_FIND_CONFLICT, /* the row in the way of an insert, or the snapshot's version of it */
	OP_FETCH,
	OP_FETCH_AHEAD,		   /* may be answered without the row */
	OP_FETCH_INDEXED,	   /* follows a HOT chain, as an index scan does */
	OP_FETCH_LATEST,	   /* follows updates to the version that the snapshot sees */
	OP_RECHECK,			   /* a deferrable constraint */
	OP_CHECK_FOREIGN_KEYS, /* goes to the coordinator, among the changes */
	OP_RECHECK_ENTRY,	   /* a deferrable constraint in a global index */
	OP_CHECK_SNAPSHOT	   /* that the snapshot does not show a new entry's value elsewhere */
} RowOpKind;

#define op_writes(kind) ((kind) <= OP_DROP_ENTRY)
#define op_is_on_entry(kind) ((kind) == OP_SHARE_ENTRY || (kind) == OP_CLAIM_ENTRY)
#define op_is_on_global_entry(kind) ((kind) == OP_DROP_ENTRY || (kind) >= OP_RECHECK_ENTRY)

typedef struct RowOp
{
	RowOpKind kind;
	OpenTable *table;
	int partition;
	CommandId cid;
	TupleTableSlot *row;
	CopyLine line; /* of the row, if COPY read it */

	ItemPointerData tid;	  /* in the leaf */
	ItemPointerData replaced; /* for OP_CHECK_FOREIGN_KEYS: the version before */
	LockTupleMode mode;
	LockWaitPolicy wait;
	uint8 lock_flags;
	bool relocating;   /* the deleted row goes to another partition */
	bool with_parent;  /* for relocation_command_add() */
	bool gives_way;	   /* an update only deletes, if another row still has the new unique values */
	Snapshot snapshot; /* what a fetch sees, or what a write is checked against */
	List *indexes; /* of the shell: the arbiters (NIL for the identity), or the one to recheck */
} RowOp;

typedef enum Relocation
{
	NOT_RELOCATED,
	RELOCATED_BY_UPDATE,
	RELOCATED_WITH_PARENT,
	RELOCATED_BY_OTHER /* transaction */
} Relocation;

/* Its TIDs are global, and its transaction ids are the primary's. */
typedef struct RowResult
{
	TM_Result status; /* TM_Invisible if a fetch finds nothing, TM_Updated for a conflict */
	TM_FailureData failure;
	bool own_failure; /* failure.xmax is this transaction */
	LockTupleMode mode;
	bool suspect; /* a deferrable constraint must be checked again */

	/* The row that was written, or else the one in "tuple". */
	ItemPointerData tid;
	TransactionId xmin;
	TransactionId xmax;
	CommandId cmin;
	bool own;		 /* this transaction has written it, and not just relocated it */
	bool updated;	 /* it is not the row's first version */
	bool superseded; /* after a lock: it has a later one, if only for now */
	HeapTuple tuple;

	/* After a fetch that finds nothing, or TM_SelfModified: what became of the row at "tid". */
	Relocation relocated;

	int entry; /* the partition in a directory entry before the operation; -1 for a new entry */
} RowResult;

/* Begins every record: an operation on the wire, or a change that is meant for backups. */
typedef struct RecordHeader
{
	int32 length; /* of what follows */
	int32 table;
	CommandId cid;
	int16 partition;
	uint8 kind;
	bool answered : 1;
	bool has_line : 1;
	bool with_parent : 1;
} RecordHeader;

extern RecordHeader record_read_header(StringInfo in);

/* Moves to the end of the record whose body begins at "start". */
extern CopyLine record_read_line(StringInfo in, const RecordHeader *header, int start);

extern void op_write(StringInfo out, const RowOp *op, bool answered);
extern void op_read(StringInfo in, const RecordHeader *header, RowOp *op);

/* Whether this transaction wrote the version in a slot. */
extern bool row_is_own(TupleTableSlot *row);

/* --- changes.c
 * Carries the rows that a primary changed, through the coordinator, to the backups.
 */

extern void changes_abort(int nest_level);

/* Has the coordinator check the foreign keys of the op's row. */
extern void changes_record_check(const RowOp *op);

/* The two ends of a reply.  The reader learns whether the node updated or deleted any row. */
extern void changes_reply(StringInfo reply);
extern bool changes_receive(int node, StringInfo reply);

/* On the coordinator: sends off its own changes. */
extern void changes_flush(void);

/* --- directory_entry.c
 * An entry is a row of a directory.  It has a chain's key, or the values that a global index
 * would store, and then the partition of the rows that have them.
 */

/* The partition that an entry names, which is its last column. */
extern int entry_partition(TupleTableSlot *entry);

typedef struct EntryMaker
{
	IndexInfo *info;
	ExprState *predicate;
	EState *estate;
} EntryMaker;

/* It lives in the executor state's memory. */
extern EntryMaker entry_maker(Oid index, EState *estate);

/* Both return false if the row can conflict with none, and so has no entry. */
extern bool entry_values(const EntryMaker *maker, TupleTableSlot *row, Datum *values, bool *nulls);
extern bool entry_make(const EntryMaker *maker, TupleTableSlot *row, int partition,
					   TupleTableSlot *entry);

/* --- dirty_blocks.c
 * Notes the blocks that are written in the partition that this server is copying out.
 */

#define BLOCK_SET_WORDS (32 * 1024)

/* Of a fixed size, so beyond 16 GB it holds more blocks than were added. */
typedef struct BlockSet
{
	uint64 words[BLOCK_SET_WORDS];
} BlockSet;

/* For colocate.moves. */
typedef struct CopyProgress
{
	int32 zone;
	int32 partition;
	int32 receiver;
	int64 rows;
	int64 blocks_read;
	int64 blocks;
} CopyProgress;

extern void block_set_add(BlockSet *set, int table, BlockNumber block);

/* The first of a table's blocks from "start" on, or "end" if there is none before that. */
extern BlockNumber block_set_next(const BlockSet *set, int table, BlockNumber start,
								  BlockNumber end);

/*
 * Waits for any other database's copy.  Noting goes on until the transaction ends
 * or is prepared.  The caller keeps the result up to date.
 */
extern CopyProgress *dirty_blocks_watch(int zone, int partition);

/* Moves what has been noted to a set. */
extern void dirty_blocks_collect(BlockSet *set);

/* False unless this database is copying a partition out. */
extern bool copy_progress(CopyProgress *progress);

/* --- references.c: Foreign keys between distributed tables, and how they relate to layouts. */

typedef struct ForeignKey
{
	const DistTable *child;
	const DistTable *parent;
	bool match_full;
	bool validated;
	bool deferrable;

	int ncolumns;
	AttrNumber child_columns[INDEX_MAX_KEYS];
	AttrNumber parent_columns[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS]; /* with the parent's value on the left */

	/* What ON DELETE SET NULL sets. */
	int ncleared;
	AttrNumber cleared[INDEX_MAX_KEYS];
} ForeignKey;

/* Returns false if the constraint is gone, or one of its tables is local. */
extern bool foreign_key_get(Oid constraint, ForeignKey *key);

/* Whether a table refers to another. */
extern bool has_foreign_key(Relation table);

/* The place of a parent's column in the foreign key, or -1. */
extern int foreign_key_place(const ForeignKey *key, AttrNumber parent_column);

/* Whether each row is in the partition of the row that it refers to. */
extern bool foreign_key_is_colocated(const ForeignKey *key);

/*
 * Comes after rows that these foreign keys refer to have been deleted or
 * changed, and before anything looks for the rows that refer to them.
 */
extern void referring_writers_await(List *constraints);

/* --- relocation.c: Follows the rows that this transaction has taken to another partition. */

/* Between these two, an executor may come back to the rows that it locks or writes. */
extern void relocated_rows_watch(const QueryDesc *query);
extern void relocated_rows_unwatch(const QueryDesc *query);

/* Whether a relocation of this kind must be noted. */
extern bool relocations_are_watched(const OpenTable *table, Relocation kind);

/* Notes an update that has taken a row elsewhere. */
extern void relocated_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to);

/*
 * Notes a relocation with the parent, made by command "cid".  "written_by" is the
 * command that had written the row, or InvalidCommandId for another transaction.
 */
extern void relocated_row_add_descendant(const OpenTable *table, ItemPointerData from,
										 ItemPointerData to, CommandId cid, CommandId written_by);

/* Replaces the TID by the one that the row relocated to, if that was noted. */
extern bool relocated_row_follow(const OpenTable *table, ItemPointer tid);

/* The command id with which command "cid" must lock or change the row at a TID. */
extern CommandId relocated_row_command(const OpenTable *table, ItemPointerData tid, CommandId cid);

/*
 * Takes the outcome of locking or changing the row at a TID for command "cid".
 * Returns true, and changes the TID, if the attempt must be repeated there.
 */
extern bool relocated_row_retry(const RowOp *op, ItemPointer tid, CommandId cid, RowResult *result);

/* Raises the error for a relocation that was not noted. */
extern void relocated_row_refuse(Relation table);

/* A job notes all its relocations if its session watches any, and then reports them. */
extern bool relocated_rows_have_watchers(void);
extern void relocated_rows_begin_job(bool watched);
extern void relocated_rows_end_job(void);
extern void relocated_rows_write(StringInfo out);
extern void relocated_rows_read(StringInfo in);

/*
 * Takes three consecutive command ids for relocating rows with their parent, and returns the middle
 * one.  That one deletes the rows, and inserts the copies of those that this transaction had
 * written.
 */
extern CommandId relocation_commands_take(void);

/* The carrier inserts the copies of the other rows, which marks them as not ours. */
#define relocation_carrier(cid) ((cid) -1)

/*
 * A command that is older than a copy cannot see it, so it locks and changes the copy under this
 * id.  That sees the copy, and precedes any command that may have changed it since.
 */
#define relocation_stand_in(cid) ((cid) + 1)

/* The command that has written a row of a leaf; invalid if another transaction really did. */
extern CommandId row_written_by(HeapTupleHeader row);

/* --- outbox.c: Takes row operations to their primaries, in order and in batches. */

/*
 * Runs an operation at once if its primary is this node, and otherwise queues
 * it.  The result is there after outbox_wait(), with its tuple in the context
 * that is current now.  Without a result, anything but success is an error.
 */
extern void outbox_add(const RowOp *op, RowResult *result);
extern void outbox_wait(void);

/* outbox_add() in two steps, for an operation on another node that needs no result. */
extern void outbox_queue(const RowOp *op);
extern void outbox_send_full(void);

/*
 * For use between an error and the abort: has a node carry out all that is
 * queued for it, only to raise the first error there, if any.
 */
extern NodeSet outbox_busy_nodes(void);
extern void outbox_salvage(int node);

/* Waits only for the operations on directory entries, which overtake the others. */
extern void outbox_wait_for_entries(void);

/* Adds and waits. */
extern RowResult outbox_run(const RowOp *op);

/* Whether a partition's primary is this node.  Comes before any write to it. */
extern bool outbox_is_local(const OpenTable *table, int partition);

/* What has crossed the network. */
typedef struct Traffic
{
	uint64 rows;
	uint64 bytes;
} Traffic;

/* The rows sent so far to the tables of its hierarchy.  The counter lasts with the backend. */
extern Traffic *traffic_to_table(const DistTable *table);

/* --- primary.c: Row operations on the partitions whose primary is this node. */

/* "lines" may be NULL. */
extern void primary_insert_many(OpenTable *table, TupleTableSlot **rows, const int *partitions,
								const CopyLine *lines, int count, CommandId cid);

/* --- shell_row.c
 * A shell's rows, and a cache of those that were just fetched, locked or written on other nodes.
 *
 * The cache saves round trips, and nothing depends on it.  For a row that it lacks, the primary
 * is asked, after the buffered writes.
 */

typedef enum RowState
{
	ROW_SEEN,		/* only fetched, so it may be vacuumed away after the statement */
	ROW_KEY_SHARED, /* likewise, as the lock does not keep others from updating it */
	ROW_WRITTEN,	/* by this transaction, and still current */
	ROW_LOCKED,		/* under command "cid", and still current */
	ROW_REPLACED	/* updated or deleted by this transaction, under command "cid" */
} RowState;

typedef struct RowKey
{
	int32 table;
	ItemPointerData tid;
} RowKey;

/* Without its padding. */
#define ROW_KEY_SIZE (offsetof(RowKey, tid) + sizeof(ItemPointerData))

typedef struct CachedRow
{
	RowKey key;
	HeapTuple tuple;
	bool own; /* written by this transaction */
	RowState state;
	CommandId cid;
	LockTupleMode mode;
	uint64 statement;
} CachedRow;

/* Entries last until the next trim or reset.  Adding copies the tuple, which has its TID. */
extern CachedRow *row_cache_find(const OpenTable *table, const ItemPointerData *tid);
extern CachedRow *row_cache_add(const OpenTable *table, HeapTuple tuple);

/* Empties the cache if it has outgrown work_mem, not counting the last batch of locked rows. */
extern void row_cache_trim(void);
extern void row_cache_begin_batch(void);
extern void row_cache_end_batch(void);

extern void row_cache_reset(void);
extern void row_cache_start_statement(void);

/* For a row with this global TID. */
extern RowOp row_op_at(RowOpKind kind, OpenTable *table, const ItemPointerData *tid, CommandId cid);
extern bool row_is_remote(const OpenTable *table, const ItemPointerData *tid);

/* Gives a result's tuple the system columns that the executor expects, and returns it. */
extern HeapTuple row_of_result(const RowResult *result);

/* Copies a tuple into one of the shell's slots, along with its global TID. */
extern void row_store(Relation shell, HeapTuple tuple, TupleTableSlot *slot);

/* Gives a tuple the system columns of a result, with this xmin. */
extern void row_stamp(HeapTuple tuple, const RowResult *result, TransactionId xmin);

/* Hands over the tuple of a result, if it has one.  Returns its cache entry, if any. */
extern CachedRow *row_result_store(OpenTable *table, RowResult *result, TupleTableSlot *slot);
extern TM_Result row_result_status(const RowResult *result, TM_FailureData *failure);

/* --- heap_write.c: Writes to a leaf and its indexes. */

/* Fills a new replica, so nothing is recorded for backups. */
extern void leaf_insert_many(OpenLeaf *leaf, TupleTableSlot **rows, int count, CommandId cid);

#endif
