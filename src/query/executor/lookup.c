/*
 * lookup.c
 *	  The node that answers many rescans from one transfer.
 *
 * A correlated subquery that would go to the nodes for every outer row reads
 * its table once into this node instead.  Equalities between a column and a
 * parameter in the qual are served by a hash index, which stays in memory.
 * The rows themselves go to a file once they exceed work_mem.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "storage/buffile.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/util/compat.h"
#include "query/executor/internal.h"

#define NO_ROW (-1)

typedef struct HashKey
{
	ExprState *expression;
	FmgrInfo hash;
	Oid collation;
} HashKey;

typedef struct StoredRow
{
	uint32 hash;
	int next; /* in its bucket */
	union
	{
		MinimalTuple tuple;
		int64 position; /* file number * 2^32 + offset */
	} at;
} StoredRow;

typedef struct LookupState
{
	CustomScanState base;
	List *column_keys;
	List *probe_keys;
	TupleTableSlot *stored_slot;

	MemoryContext store;
	bool loaded;
	StoredRow *rows;
	int nrows;
	int nrows_in_memory;
	BufFile *file;
	int *buckets;
	uint32 bucket_mask;

	bool probed;
	uint32 probe_hash;
	int next_row;
} LookupState;

static HashKey *
hash_key_create(Expr *expression, Oid function, Oid collation, PlanState *parent)
{
	HashKey *key = palloc(sizeof(HashKey));

	key->expression = ExecInitExpr(expression, parent);
	fmgr_info(function, &key->hash);
	key->collation = collation;
	return key;
}

static bool
is_column(Node *node)
{
	return IsA(node, Var) || (IsA(node, RelabelType) && IsA(((RelabelType *) node)->arg, Var));
}

static void
add_key(LookupState *lookup, OpExpr *clause, int column_side)
{
	Node *column = list_nth(clause->args, column_side);
	Node *probe = list_nth(clause->args, 1 - column_side);
	PlanState *state = &lookup->base.ss.ps;
	Oid functions[2];

	if (!is_column(column) || contain_var_clause(probe) || contain_volatile_functions(probe) ||
		!op_hashjoinable(clause->opno, exprType(column)) || !op_strict(clause->opno) ||
		!get_op_hash_functions(clause->opno, &functions[0], &functions[1]))
		return;

	lookup->column_keys =
		lappend(lookup->column_keys, hash_key_create((Expr *) column, functions[column_side],
													 clause->inputcollid, state));
	lookup->probe_keys =
		lappend(lookup->probe_keys, hash_key_create((Expr *) probe, functions[1 - column_side],
													clause->inputcollid, state));
}

/* False if a key is NULL, which equals nothing. */
static bool
hash_keys(List *keys, ExprContext *context, uint32 *hash)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool isnull = false;
	ListCell *cell;

	*hash = 0;
	foreach (cell, keys)
	{
		HashKey *key = lfirst(cell);
		Datum value = ExecEvalExpr(key->expression, context, &isnull);

		if (isnull)
			break;
		*hash = hash_combine(*hash,
							 DatumGetUInt32(FunctionCall1Coll(&key->hash, key->collation, value)));
	}
	MemoryContextSwitchTo(caller);
	return !isnull;
}

static void
store_row(LookupState *lookup, StoredRow *row, TupleTableSlot *slot)
{
	MinimalTuple tuple = ExecCopySlotMinimalTuple(slot);
	int file_number;
	off_t offset;

	if (lookup->file == NULL &&
		MemoryContextMemAllocated(lookup->store, false) < (Size) work_mem * 1024)
	{
		row->at.tuple = tuple;
		lookup->nrows_in_memory++;
		return;
	}

	if (lookup->file == NULL)
		lookup->file = BufFileCreateTemp(false);
	BufFileTell(lookup->file, &file_number, &offset);
	row->at.position = ((int64) file_number << 32) + offset;
	BufFileWrite(lookup->file, tuple, tuple->t_len);
	pfree(tuple);
}

static TupleTableSlot *
fetch_row(LookupState *lookup, int number)
{
	const StoredRow *row = &lookup->rows[number];
	MinimalTuple tuple;
	uint32 length;

	if (number < lookup->nrows_in_memory)
		return ExecStoreMinimalTuple(row->at.tuple, lookup->stored_slot, false);

	if (BufFileSeek(lookup->file, (int) (row->at.position >> 32), (uint32) row->at.position,
					SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in a temporary file"));
	buffile_read_exactly(lookup->file, &length, sizeof(length));
	tuple = palloc(length);
	tuple->t_len = length;
	buffile_read_exactly(lookup->file, (char *) tuple + sizeof(length), length - sizeof(length));
	return ExecStoreMinimalTuple(tuple, lookup->stored_slot, true);
}

/* Rows are linked from the last to the first, so that a bucket returns them in input order. */
static void
build_buckets(LookupState *lookup)
{
	uint32 count = lookup->column_keys != NIL ? pg_nextpower2_32(lookup->nrows + 1) : 1;

	lookup->buckets = MemoryContextAllocHuge(lookup->store, sizeof(int) * count);
	lookup->bucket_mask = count - 1;
	for (uint32 i = 0; i < count; i++)
		lookup->buckets[i] = NO_ROW;
	for (int i = lookup->nrows - 1; i >= 0; i--)
	{
		int *bucket = &lookup->buckets[lookup->rows[i].hash & lookup->bucket_mask];

		lookup->rows[i].next = *bucket;
		*bucket = i;
	}
}

static void
load(LookupState *lookup)
{
	ExprContext *context = lookup->base.ss.ps.ps_ExprContext;
	Size capacity = 256;
	TupleTableSlot *input;

	lookup->rows = MemoryContextAlloc(lookup->store, sizeof(StoredRow) * capacity);
	for (input = ExecProcNode(outerPlanState(lookup)); !TupIsNull(input);
		 input = ExecProcNode(outerPlanState(lookup)))
	{
		MemoryContext caller;
		StoredRow *row;

		if ((Size) lookup->nrows == capacity)
		{
			capacity *= 2;
			lookup->rows = repalloc_huge(lookup->rows, sizeof(StoredRow) * capacity);
		}
		row = &lookup->rows[lookup->nrows];

		ResetExprContext(context);
		context->ecxt_scantuple = slot_borrow(lookup->base.ss.ss_ScanTupleSlot, input);
		if (!hash_keys(lookup->column_keys, context, &row->hash))
			continue;
		caller = MemoryContextSwitchTo(lookup->store);
		store_row(lookup, row, context->ecxt_scantuple);
		MemoryContextSwitchTo(caller);
		lookup->nrows++;
	}
	build_buckets(lookup);
	lookup->loaded = true;
}

static void
unload(LookupState *lookup)
{
	ExecClearTuple(lookup->stored_slot);
	if (lookup->file != NULL)
		BufFileClose(lookup->file);
	MemoryContextReset(lookup->store);
	lookup->file = NULL;
	lookup->loaded = false;
	lookup->nrows = lookup->nrows_in_memory = 0;
}

static TupleTableSlot *
lookup_exec(CustomScanState *node)
{
	LookupState *lookup = (LookupState *) node;

	if (!lookup->loaded)
		load(lookup);
	if (!lookup->probed)
	{
		lookup->probed = true;
		lookup->next_row = NO_ROW;
		if (lookup->nrows > 0 &&
			hash_keys(lookup->probe_keys, node->ss.ps.ps_ExprContext, &lookup->probe_hash))
			lookup->next_row = lookup->buckets[lookup->probe_hash & lookup->bucket_mask];
	}

	while (lookup->next_row != NO_ROW)
	{
		int number = lookup->next_row;
		TupleTableSlot *row;

		CHECK_FOR_INTERRUPTS();
		lookup->next_row = lookup->rows[number].next;
		if (lookup->rows[number].hash != lookup->probe_hash)
			continue;
		row = filter_and_project(node, fetch_row(lookup, number));
		if (row != NULL)
			return row;
	}
	return NULL;
}

static void
lookup_begin(CustomScanState *node, EState *estate, int eflags)
{
	LookupState *lookup = (LookupState *) node;
	Plan *plan = node->ss.ps.plan;
	ListCell *cell;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, eflags & ~EXEC_FLAG_REWIND);
	lookup->store = AllocSetContextCreate(CurrentMemoryContext, "Lookup", ALLOCSET_DEFAULT_SIZES);
	lookup->stored_slot = ExecInitExtraTupleSlot(
		estate, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	foreach (cell, plan->qual)
	{
		OpExpr *clause = lfirst(cell);

		if (IsA(clause, OpExpr) && list_length(clause->args) == 2)
		{
			add_key(lookup, clause, 0);
			add_key(lookup, clause, 1);
		}
	}
}

static void
lookup_rescan(CustomScanState *node)
{
	LookupState *lookup = (LookupState *) node;

	if (outerPlanState(node)->chgParam != NULL)
		unload(lookup);
	lookup->probed = false;
}

static void
lookup_end(CustomScanState *node)
{
	unload((LookupState *) node);
	ExecEndNode(outerPlanState(node));
}

DEFINE_CUSTOM_SCAN(lookup_methods, "Lookup", LookupState, .BeginCustomScan = lookup_begin,
				   .ExecCustomScan = lookup_exec, .ReScanCustomScan = lookup_rescan,
				   .EndCustomScan = lookup_end);
