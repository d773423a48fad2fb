/*
 * row_op.h
 *	  One operation on one row of a partition, its result, and their wire forms.
 */
#ifndef COLOCATE_ROW_OP_H
#define COLOCATE_ROW_OP_H

#include "access/tableam.h"

#include "storage/write/copy_line.h"
#include "storage/write/workspace.h"
#include "transaction/snapshot/cut.h"

typedef enum RowOpKind
{
	/* These write. */
	OP_INSERT,
	OP_INSERT_UNLESS_CONFLICT,
	OP_UPDATE,
	OP_DELETE,
	OP_RESTORE, /* inserts an update's new row, if that had to give way */
	OP_SHARE_ENTRY,
	OP_CLAIM_ENTRY,
	OP_DROP_ENTRY, /* of a global index */

	OP_LOCK,
	OP_FIND_CONFLICT, /* the row that would be in the way of an insert */
	OP_FETCH,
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
	bool moving;	   /* the deleted row goes to another partition */
	bool with_parent;  /* for move_command_add() */
	bool gives_way;	   /* an update only deletes, if another row still has the new unique values */
	Snapshot snapshot; /* what a fetch sees, or what a write is checked against */
	List *indexes; /* of the shell: the arbiters (NIL for the identity), or the one to recheck */
} RowOp;

typedef enum RowMove
{
	NOT_MOVED,
	MOVED_BY_UPDATE,
	MOVED_WITH_PARENT,
	MOVED_BY_OTHER /* transaction */
} RowMove;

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
	bool own;	   /* this transaction has written it, and not just moved it */
	bool updated;  /* it is not the row's first version */
	RowMove moved; /* after a fetch that finds nothing or TM_SelfModified; "tid" is what moved */
	HeapTuple tuple;

	int entry; /* the partition in a directory entry before the operation; -1 for a new entry */
} RowResult;

/* Leads every operation on the wire, and every change that is meant for backups. */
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

/* record_end() takes what record_begin() returned. */
extern int record_begin(StringInfo out, const RowOp *op, bool answered);
extern void record_end(StringInfo out, int start);
extern RecordHeader record_read_header(StringInfo in);

/* Moves to the end of the record whose body begins at "start". */
extern CopyLine record_read_line(StringInfo in, const RecordHeader *header, int start);

extern void op_write(StringInfo out, const RowOp *op, bool answered);
extern void op_read(StringInfo in, const RecordHeader *header, RowOp *op);
extern void result_write(StringInfo out, OpenTable *table, const RowResult *result);
extern void result_read(StringInfo in, OpenTable *table, RowResult *result);

/* An operation's snapshot, as it applies to this node's own leaves. */
extern Snapshot snapshot_here(Snapshot snapshot);

/* Whether this transaction wrote the version in a slot. */
extern bool row_is_own(TupleTableSlot *row);

/* The command that did, or InvalidCommandId. */
extern CommandId row_own_cmin(TupleTableSlot *row);

#endif
