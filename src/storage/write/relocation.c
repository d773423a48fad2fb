/*
 * relocation.c
 *	  Follows the rows that this transaction has taken to another partition.
 *
 * A heap leads from a row to its next version, but not into another partition.
 * So the coordinator notes the relocations that somebody may have to follow:
 *
 * - An update that relocates a row is an update like any other.  Only WHERE CURRENT
 *	 OF goes on to the new version, so it is noted while a cursor locks the table's
 *	 rows.
 * - A relocation with the parent changes nothing that one server would show.  Whoever
 *	 locks or changes the row must carry on with the copy, and so must a trigger
 *	 that is pending for it.
 *
 * A note is consulted only after the row's primary has reported the relocation, so
 * one whose relocation was rolled back does no harm.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "lib/ilist.h"
#include "libpq/pqformat.h"
#include "utils/rel.h"

#include "base/util/transaction_hash.h"
#include "storage/write/internal.h"

/* An executor that is under way.  It leaves the list when its memory goes. */
typedef struct Watcher
{
	dlist_node node;
	MemoryContextCallback callback;
	const EState *estate;
	bool is_query; /* and so maybe a cursor */
	List *tables;  /* OIDs */
} Watcher;

typedef struct RelocatedRow
{
	RowKey key;
	ItemPointerData to;

	/* For a relocation with the parent. */
	CommandId cid;
	CommandId written_by; /* the row's cmin on one server, or invalid if it is not ours */
	CommandId changed_by; /* the earlier command that has since replaced the copy */
} RelocatedRow;

/* Leads back from the copy that a relocation with the parent has made. */
typedef struct Arrival
{
	RowKey key;
	RelocatedRow *relocation;
} Arrival;

static dlist_head watchers = DLIST_STATIC_INIT(watchers);
static bool watching_all;
static TransactionHash relocated_rows = {"colocate relocated rows", ROW_KEY_SIZE,
										 sizeof(RelocatedRow)};
static TransactionHash arrivals = {"colocate arrived rows", ROW_KEY_SIZE, sizeof(Arrival)};

static void
watcher_remove(void *watcher)
{
	dlist_delete(&((Watcher *) watcher)->node);
}

void
relocated_rows_watch(const QueryDesc *query)
{
	const EState *estate = query->estate;
	MemoryContext caller;
	Watcher *watcher;
	ListCell *cell;

	if (estate->es_rowmarks == NULL && estate->es_opened_result_relations == NIL)
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	watcher = palloc(sizeof(Watcher));
	*watcher = (Watcher){.callback = {watcher_remove, watcher},
						 .estate = estate,
						 .is_query = estate->es_opened_result_relations == NIL};

	for (Index i = 0; estate->es_rowmarks != NULL && i < estate->es_range_table_size; i++)
	{
		const ExecRowMark *mark = estate->es_rowmarks[i];

		if (mark != NULL && RowMarkRequiresRowShareLock(mark->markType))
			watcher->tables = lappend_oid(watcher->tables, mark->relid);
	}
	foreach (cell, estate->es_opened_result_relations)
		watcher->tables = lappend_oid(
			watcher->tables, RelationGetRelid(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc));
	MemoryContextSwitchTo(caller);

	MemoryContextRegisterResetCallback(estate->es_query_cxt, &watcher->callback);
	dlist_push_head(&watchers, &watcher->node);
}

void
relocated_rows_unwatch(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach (iter, &watchers)
	{
		Watcher *watcher = dlist_container(Watcher, node, iter.cur);

		if (watcher->estate == query->estate)
			watcher->tables = NIL;
	}
}

bool
relocations_are_watched(const OpenTable *table, Relocation kind)
{
	dlist_iter iter;

	dlist_foreach (iter, &watchers)
	{
		const Watcher *watcher = dlist_container(Watcher, node, iter.cur);

		if ((watcher->is_query || kind == RELOCATED_WITH_PARENT) &&
			list_member_oid(watcher->tables, table->dist->relid))
			return true;
	}
	return watching_all;
}

bool
relocated_rows_have_watchers(void)
{
	return !dlist_is_empty(&watchers);
}

void
relocated_rows_begin_job(bool watched)
{
	watching_all = watched;
}

/* The notes of a job that has failed must not be reported with the next, over later ones. */
void
relocated_rows_end_job(void)
{
	watching_all = false;
	transaction_hash_reset(&arrivals);
	transaction_hash_reset(&relocated_rows);
}

static void
note(const RelocatedRow *relocation)
{
	RelocatedRow *noted = transaction_hash_enter(&relocated_rows, &relocation->key);
	RowKey copy = {relocation->key.table, relocation->to};

	*noted = *relocation;
	if (relocation->cid != InvalidCommandId)
		((Arrival *) transaction_hash_enter(&arrivals, &copy))->relocation = noted;
}

/* The relocation with the parent that has brought a row to this TID, if any. */
static RelocatedRow *
relocation_to(const OpenTable *table, ItemPointerData tid)
{
	Arrival *arrival = transaction_hash_find(&arrivals, &(RowKey){table->dist->id, tid});

	/* After a rollback, the same row may have relocated again. */
	if (arrival == NULL || arrival->relocation->cid == InvalidCommandId ||
		!ItemPointerEquals(&arrival->relocation->to, &tid))
		return NULL;
	return arrival->relocation;
}

void
relocated_row_add(const OpenTable *table, ItemPointerData from, ItemPointerData to)
{
	note(&(RelocatedRow){{table->dist->id, from}, to, InvalidCommandId});
}

void
relocated_row_add_descendant(const OpenTable *table, ItemPointerData from, ItemPointerData to,
							 CommandId cid, CommandId written_by)
{
	const RelocatedRow *earlier = relocation_to(table, from);

	if (earlier != NULL && earlier->cid == written_by)
		written_by = earlier->written_by;
	note(&(RelocatedRow){{table->dist->id, from}, to, cid, written_by, InvalidCommandId});
}

bool
relocated_row_follow(const OpenTable *table, ItemPointer tid)
{
	RelocatedRow *relocated =
		transaction_hash_find(&relocated_rows, &(RowKey){table->dist->id, *tid});

	if (relocated != NULL)
		*tid = relocated->to;
	return relocated != NULL;
}

/* A command that would not see the row on one server keeps its id, and is told so by the heap. */
CommandId
relocated_row_command(const OpenTable *table, ItemPointerData tid, CommandId cid)
{
	const RelocatedRow *relocation = relocation_to(table, tid);

	if (relocation == NULL || cid > relocation->cid ||
		(relocation->written_by != InvalidCommandId && relocation->written_by >= cid))
		return cid;
	return relocation_stand_in(relocation->cid);
}

bool
relocated_row_retry(const RowOp *op, ItemPointer tid, CommandId cid, RowResult *result)
{
	RelocatedRow *relocation;

	if (result->status == TM_SelfModified && result->relocated == RELOCATED_WITH_PARENT)
	{
		*tid = result->tid;
		if (!relocated_row_follow(op->table, tid))
			relocated_row_refuse(op->table->shell);
		return true;
	}

	/* The executor compares the command that has changed a row with its own. */
	relocation = op->cid != cid ? relocation_to(op->table, *tid) : NULL;
	if (relocation != NULL && result->status == TM_Ok && op_writes(op->kind))
		relocation->changed_by = cid;
	else if (relocation != NULL && result->status == TM_SelfModified &&
			 result->failure.cmax == op->cid)
		result->failure.cmax = relocation->changed_by;
	return false;
}

void
relocated_row_refuse(Relation table)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot follow a row of \"%s\" to another partition",
				   RelationGetRelationName(table)),
			errdetail("This transaction has moved the row since it was read."),
			errhint("Find the row by its key, or read it with DECLARE ... FOR UPDATE."));
}

void
relocated_rows_write(StringInfo out)
{
	HASH_SEQ_STATUS scan;
	RelocatedRow *row;

	if (relocated_rows.table == NULL)
		return;
	hash_seq_init(&scan, relocated_rows.table);
	while ((row = hash_seq_search(&scan)) != NULL)
		appendBinaryStringInfo(out, (char *) row, sizeof(RelocatedRow));
}

void
relocated_rows_read(StringInfo in)
{
	while (in->cursor < in->len)
	{
		RelocatedRow row;

		pq_copymsgbytes(in, (char *) &row, sizeof(row));
		note(&row);
	}
}

/*
 * Rows are relocated with their parent under command ids that no other write has.  So a row's
 * header tells its primary whether the row has merely been relocated.  That costs no memory for
 * each row, and follows every rollback.
 */

typedef struct Command
{
	CommandId cid;
	TransactionId xid; /* of its subtransaction */
} Command;

static TransactionHash deleters = {"colocate relocation commands", sizeof(CommandId),
								   sizeof(Command)};
static TransactionHash carriers = {"colocate carriers", sizeof(CommandId), sizeof(Command)};

/*
 * A session never learns which ids a job took before it failed, and uses them for other writes.  So
 * an id counts only while the subtransaction that used it has not aborted.
 */
static bool
has_command(TransactionHash *commands, CommandId cid)
{
	const Command *command = transaction_hash_find(commands, &cid);

	return command != NULL && TransactionIdIsCurrentTransactionId(command->xid);
}

static CommandId
next_command(void)
{
	GetCurrentCommandId(true);
	CommandCounterIncrement();
	return GetCurrentCommandId(true);
}

/* A command cannot relocate the rows, or change the entries, that it wrote itself. */
CommandId
relocation_commands_take(void)
{
	CommandId cid;

	(void) next_command();
	cid = next_command();
	(void) next_command();
	Assert(GetCurrentCommandId(false) == relocation_stand_in(cid));
	return cid;
}

void
relocation_command_add(RowOpKind kind, CommandId cid)
{
	Command *command = transaction_hash_enter(kind == OP_DELETE ? &deleters : &carriers, &cid);

	command->xid = GetCurrentTransactionId();
}

bool
is_relocation_command(CommandId cid)
{
	return has_command(&deleters, cid);
}

CommandId
row_written_by(HeapTupleHeader row)
{
	CommandId cid;

	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row)))
		return InvalidCommandId;
	cid = HeapTupleHeaderGetCmin(row);
	return has_command(&carriers, cid) ? InvalidCommandId : cid;
}

Relocation
row_relocation(HeapTupleHeader row)
{
	/* The mark outlasts a relocation that was rolled back, and some ways of locking the row. */
	if (!HeapTupleHeaderIndicatesMovedPartitions(row) || HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
		return NOT_RELOCATED;
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row)))
		return RELOCATED_BY_OTHER;
	return is_relocation_command(HeapTupleHeaderGetCmax(row)) ? RELOCATED_WITH_PARENT
															  : RELOCATED_BY_UPDATE;
}
