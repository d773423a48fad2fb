/*
 * unique_swaps.c
 *	  Finds the updates that exchange unique values among rows, which one server refuses.
 *
 * One server checks a unique index row by row, so SET k = k + 1 fails or not
 * with the order of the rows.  Here they come in another order.  So new keys
 * and global entries are stored after the old ones have gone, and an update
 * succeeds if any order would let it.  That leaves those for which there is no
 * such order: a row must come after the one whose value it takes, and these
 * rows form a cycle.  Sorting the old and new values brings each such pair
 * together.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "storage/batch/internal.h"
#include "storage/write/write.h"

#define NO_ROW (-1)

/* The values that change in one index.  Each is followed by its row's number, and if it is new. */
typedef struct IndexValues
{
	Oid index;
	EntryMaker maker;
	int nkeys;
	AttrNumber columns[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];
	Oid collations[INDEX_MAX_KEYS];
	SortSupportData order[INDEX_MAX_KEYS];
	TupleTableSlot *first;
	TupleTableSlot *second;
	Tuplesortstate *sort;
	int *givers; /* for each row, the one whose value it takes; NULL if none does */
} IndexValues;

typedef struct UniqueSwaps
{
	List *indexes; /* IndexValues */
	bool has_exclusion;
	CommandId cid;
	int nrows;
} UniqueSwaps;

static IndexValues *
index_values_create(const OpenTable *table, Relation index)
{
	IndexValues *noted = palloc0(sizeof(IndexValues));
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	TupleDesc desc = CreateTemplateTupleDesc(nkeys + 2);
	int nexpressions = 0;

	noted->index = RelationGetRelid(index);
	noted->maker = entry_maker(noted->index, workspace->estate);
	noted->nkeys = nkeys;
	for (int i = 0; i < nkeys; i++)
	{
		AttrNumber column = index->rd_index->indkey.values[i];
		Oid type = column != InvalidAttrNumber
					   ? TupleDescAttr(table->desc, column - 1)->atttypid
					   : exprType(list_nth(noted->maker.info->ii_Expressions, nexpressions++));

		noted->columns[i] = (AttrNumber) (i + 1);
		TupleDescInitEntry(desc, noted->columns[i], NULL, type, -1, 0);
		noted->operators[i] = get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
												  index->rd_opcintype[i], BTLessStrategyNumber);
		noted->collations[i] = index->rd_indcollation[i];
		noted->order[i].ssup_cxt = CurrentMemoryContext;
		noted->order[i].ssup_collation = noted->collations[i];
		PrepareSortSupportFromOrderingOp(noted->operators[i], &noted->order[i]);
	}
	TupleDescInitEntry(desc, (AttrNumber) (nkeys + 1), NULL, INT4OID, -1, 0);
	TupleDescInitEntry(desc, (AttrNumber) (nkeys + 2), NULL, BOOLOID, -1, 0);
	noted->first = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	noted->second = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	return noted;
}

static UniqueSwaps *
swaps_of(OpenTable *table)
{
	MemoryContext caller;
	UniqueSwaps *swaps;
	ListCell *cell;

	if (table->swaps != NULL)
		return table->swaps;
	caller = MemoryContextSwitchTo(workspace->context);
	swaps = palloc0(sizeof(UniqueSwaps));
	foreach (cell, RelationGetIndexList(table->shell))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (form->indimmediate && form->indisexclusion)
			swaps->has_exclusion = true;
		else if (form->indimmediate && form->indisunique && form->indisvalid)
			swaps->indexes = lappend(swaps->indexes, index_values_create(table, index));
		index_close(index, AccessShareLock);
	}
	MemoryContextSwitchTo(caller);
	table->swaps = swaps;
	return swaps;
}

bool
table_has_unique_index(OpenTable *table)
{
	return swaps_of(table)->indexes != NIL;
}

bool
table_has_exclusion_constraint(OpenTable *table)
{
	return swaps_of(table)->has_exclusion;
}

static int
value_row(const IndexValues *noted, const TupleTableSlot *value)
{
	return DatumGetInt32(value->tts_values[noted->nkeys]);
}

static bool
value_is_new(const IndexValues *noted, const TupleTableSlot *value)
{
	return DatumGetBool(value->tts_values[noted->nkeys + 1]);
}

static bool
values_are_equal(IndexValues *noted, const TupleTableSlot *a, const TupleTableSlot *b)
{
	for (int i = 0; i < noted->nkeys; i++)
		if (ApplySortComparator(a->tts_values[i], a->tts_isnull[i], b->tts_values[i],
								b->tts_isnull[i], &noted->order[i]) != 0)
			return false;
	return true;
}

/* Returns false if the row can conflict with none in this index. */
static bool
value_make(const IndexValues *noted, TupleTableSlot *row, int number, bool new,
		   TupleTableSlot *value)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	if (!entry_values(&noted->maker, row, values, nulls))
		return false;
	ExecClearTuple(value);
	memcpy(value->tts_values, values, noted->nkeys * sizeof(Datum));
	memcpy(value->tts_isnull, nulls, noted->nkeys * sizeof(bool));
	value->tts_values[noted->nkeys] = Int32GetDatum(number);
	value->tts_values[noted->nkeys + 1] = BoolGetDatum(new);
	value->tts_isnull[noted->nkeys] = value->tts_isnull[noted->nkeys + 1] = false;
	ExecStoreVirtualTuple(value);
	return true;
}

static void
value_add(IndexValues *noted, TupleTableSlot *value)
{
	if (noted->sort == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(workspace->context);
		bool nulls_first[INDEX_MAX_KEYS] = {0};

		noted->sort = tuplesort_begin_heap(value->tts_tupleDescriptor, noted->nkeys, noted->columns,
										   noted->operators, noted->collations, nulls_first,
										   work_mem, NULL, TUPLESORT_RANDOMACCESS);
		MemoryContextSwitchTo(caller);
	}
	tuplesort_puttupleslot(noted->sort, value);
}

/*
 * Goes on to the next value that one row takes from another, which it leaves in
 * noted->first.  If several rows take it, the index itself will object.
 */
static bool
next_handover(IndexValues *noted, int *taker, int *giver)
{
	for (;;)
	{
		TupleTableSlot *previous = noted->first;
		TupleTableSlot *value = noted->second;

		CHECK_FOR_INTERRUPTS();
		noted->first = value;
		noted->second = previous;
		if (!tuplesort_gettupleslot(noted->sort, true, true, value, NULL))
			return false;
		slot_getallattrs(value);
		if (TTS_EMPTY(previous) || value_is_new(noted, previous) == value_is_new(noted, value) ||
			!values_are_equal(noted, previous, value))
			continue;
		*taker = value_row(noted, value_is_new(noted, value) ? value : previous);
		*giver = value_row(noted, value_is_new(noted, value) ? previous : value);
		return true;
	}
}

static void
clear_values(IndexValues *noted)
{
	ExecClearTuple(noted->first);
	ExecClearTuple(noted->second);
}

/* Returns how many rows wait for each row, or NULL if none waits at all. */
static int *
find_givers(const UniqueSwaps *swaps)
{
	Size size = swaps->nrows * sizeof(int);
	int *takers = NULL;
	ListCell *cell;

	foreach (cell, swaps->indexes)
	{
		IndexValues *noted = lfirst(cell);
		int taker;
		int giver;

		if (noted->sort == NULL)
			continue;
		tuplesort_performsort(noted->sort);
		while (next_handover(noted, &taker, &giver))
		{
			if (takers == NULL)
				takers = palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
			if (noted->givers == NULL)
				noted->givers = memset(palloc_extended(size, MCXT_ALLOC_HUGE), NO_ROW, size);
			if (noted->givers[taker] != NO_ROW)
				continue;
			noted->givers[taker] = giver;
			takers[giver]++;
		}
		clear_values(noted);
	}
	return takers;
}

/* Puts the rows in order from the last, which nobody waits for.  Returns whether all get a turn. */
static bool
order_rows(const UniqueSwaps *swaps, int *takers)
{
	int *ordered = palloc_extended(swaps->nrows * sizeof(int), MCXT_ALLOC_HUGE);
	int count = 0;
	ListCell *cell;

	for (int row = 0; row < swaps->nrows; row++)
		if (takers[row] == 0)
			ordered[count++] = row;
	for (int i = 0; i < count; i++)
	{
		foreach (cell, swaps->indexes)
		{
			const int *givers = ((IndexValues *) lfirst(cell))->givers;
			int giver = givers != NULL ? givers[ordered[i]] : NO_ROW;

			if (giver != NO_ROW && --takers[giver] == 0)
				ordered[count++] = giver;
		}
	}
	return count == swaps->nrows;
}

/* Reports a value that a row without a turn takes, if this index has one. */
static void
report_violation(const OpenTable *table, IndexValues *noted, const int *takers)
{
	int taker;
	int giver;

	tuplesort_rescan(noted->sort);
	while (next_handover(noted, &taker, &giver))
	{
		Relation index;
		char *key;

		if (takers[taker] == 0)
			continue;
		index = index_open(noted->index, AccessShareLock);
		key = BuildIndexValueDescription(index, noted->first->tts_values, noted->first->tts_isnull);
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("duplicate key value violates unique constraint \"%s\"",
					   RelationGetRelationName(index)),
				key != NULL ? errdetail("Key %s already exists.", key) : 0,
				errtableconstraint(table->shell, RelationGetRelationName(index)));
	}
}

static void
check_table(const OpenTable *table)
{
	MemoryContext scratch =
		AllocSetContextCreate(workspace->context, "colocate swaps", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	UniqueSwaps *swaps = table->swaps;
	int *takers = swaps->nrows > 1 ? find_givers(swaps) : NULL;
	bool has_cycle = takers != NULL && !order_rows(swaps, takers);
	ListCell *cell;

	foreach (cell, swaps->indexes)
	{
		IndexValues *noted = lfirst(cell);

		if (has_cycle && noted->givers != NULL)
			report_violation(table, noted, takers);
		if (noted->sort != NULL)
			tuplesort_end(noted->sort);
		noted->sort = NULL;
		noted->givers = NULL;
	}
	swaps->nrows = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
unique_swaps_note(OpenTable *table, TupleTableSlot *old, TupleTableSlot *new, bool new_key,
				  CommandId cid)
{
	MemoryContext caller;
	UniqueSwaps *swaps;
	bool changed = false;
	ListCell *cell;

	/*
	 * The first row of a cycle collides in the leaf's own index, unless its new values are stored
	 * later.  That takes a new key, or a global index.
	 */
	if (!new_key && table->dist->global_indexes == NIL && table->swaps == NULL)
		return;
	swaps = swaps_of(table);
	if (swaps->nrows > 0 && (swaps->cid != cid || swaps->nrows == PG_INT32_MAX))
		check_table(table);
	swaps->cid = cid;

	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(workspace->estate));
	foreach (cell, swaps->indexes)
	{
		IndexValues *noted = lfirst(cell);
		bool had_value = value_make(noted, old, swaps->nrows, false, noted->first);
		bool has_value = value_make(noted, new, swaps->nrows, true, noted->second);

		if (had_value && has_value && values_are_equal(noted, noted->first, noted->second))
			had_value = has_value = false;
		if (had_value)
			value_add(noted, noted->first);
		if (has_value)
			value_add(noted, noted->second);
		changed |= had_value || has_value;
		clear_values(noted);
	}
	swaps->nrows += changed;
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(workspace->estate);
}

void
unique_swaps_check(void)
{
	ListCell *cell;

	foreach (cell, workspace->tables)
	{
		const OpenTable *table = lfirst(cell);

		if (table->swaps != NULL && table->swaps->nrows > 0)
			check_table(table);
	}
}
